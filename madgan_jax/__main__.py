"""`python -m madgan_jax` is the `madgan` command."""

import sys

from madgan_jax.cli import main

sys.exit(main())
