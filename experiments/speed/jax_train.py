"""The `madgan` command, followed by a line of facts that only its own process can tell."""

import json
import sys

from madgan_jax import cli

if __name__ == "__main__":
    status = cli.main(sys.argv[1:])
    import jax

    memory = jax.devices()[0].memory_stats() or {}
    print(json.dumps({"version": jax.__version__, "device_bytes": memory.get("peak_bytes_in_use")}))
    sys.exit(status)
