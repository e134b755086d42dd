"""HDR imaging: unwrap modulo images and merge moving exposure brackets."""

from pathlib import Path

import lazy_loader

__version__ = "0.5.0"

# In a checkout, datamodules/, callbacks/ and configs/ lie beside this package, not inside it.
_checkout = Path(__file__).resolve().parent.parent
if (_checkout / "pyproject.toml").is_file():
    __path__.append(str(_checkout))

# The names are listed in __init__.pyi. Each is imported on its first use, so that `--help` does without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
