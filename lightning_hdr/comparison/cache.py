"""Finished results on disk, named by a digest of all that could change them."""

import hashlib
import json
import platform
import sys
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import lightning_hdr
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.digests import file_digest
from lightning_hdr.inference.loading import plugins


def _code() -> list[str]:
    """Return digests of our source, of the files beside each plugin, and of what has been imported from below it."""
    files = set(Path(lightning_hdr.__file__).parent.rglob("*.py"))
    loaded = [
        Path(file) for module in list(sys.modules.values()) if (file := getattr(module, "__dict__", {}).get("__file__"))
    ]
    for plugin in plugins():
        files |= set(plugin.parent.glob("**/*.py" if plugin.stem == "__init__" else "*.py"))
        own = (file for file in loaded if file.is_relative_to(plugin.parent) and "site-packages" not in file.parts)
        files |= set(own)
    return sorted(file_digest(file) for file in files if file.is_file())


class Cache:
    """A result is reused only with the same code, installed packages, machine and `conditions`."""

    def __init__(self, folder: Path, conditions: object) -> None:
        packages = sorted({f"{each.name} {each.version}" for each in distributions()})
        self.folder = folder
        self._common = json.dumps([_code(), packages, platform.uname(), conditions])

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256((self._common + json.dumps(key)).encode()).hexdigest()[:32]}.json"

    def __contains__(self, key: object) -> bool:
        return self._path(key).is_file()

    def get(self, key: object, compute: Callable[[], Any]) -> Any:
        """Return the stored value for a key, or compute and store it. Keys and values are what JSON can hold."""
        if key in self:
            return json.loads(self._path(key).read_text())
        value = compute()
        write_text(self._path(key), json.dumps(value))
        return value
