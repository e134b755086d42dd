"""LightningModules: a base class per task and a loss per network."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on its first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
