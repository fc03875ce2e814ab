"""GANs that keep every mode of their data: MAD-GAN, CES-GAN and their baselines, in JAX.

The public names are listed in `__init__.pyi`, and each is imported when it is first used.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
