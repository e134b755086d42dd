"""HDR imaging: unwrap modulo images and merge moving exposure brackets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning_hdr.errors import InputError

if TYPE_CHECKING:
    from lightning_hdr.inference.api import merge, unwrap

__all__ = ["InputError", "merge", "unwrap"]
__version__ = "0.3.0"

# In a checkout, datamodules/, callbacks/ and configs/ lie beside this package, not inside it.
_checkout = Path(__file__).resolve().parent.parent
if (_checkout / "pyproject.toml").is_file():
    __path__.append(str(_checkout))


def __getattr__(name: str) -> Any:
    """Import torch only on first use, so that `--help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lightning_hdr.inference import api

    return getattr(api, name)
