"""Finished results on disk, named by a digest of all that could change them."""

import hashlib
import json
import platform
import site
import sys
import sysconfig
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import lightning_hdr
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.digests import file_digest
from lightning_hdr.inference.loading import plugins


def _source_files() -> list[Path]:
    """Return our source and, with plugins, their packages, the files beside them, and all uninstalled imports."""
    files = set(Path(lightning_hdr.__file__).parent.rglob("*.py"))
    for plugin in plugins():
        files |= set(plugin.parent.glob("**/*.py" if plugin.stem == "__init__" else "*.py"))
    installed = {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")}
    for module in list(sys.modules.values()) if plugins() else ():
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if file.is_file() and not any(map(file.is_relative_to, installed)):
            files.add(file)
    return sorted(files)


class Cache:
    """A result is reused only with the same code, installed packages, machine and `conditions`."""

    def __init__(self, folder: Path, conditions: object) -> None:
        packages = sorted({f"{each.name} {each.version}" for each in distributions()})
        self.folder = folder
        self._code = {file: (file.stat().st_mtime_ns, file_digest(file)) for file in _source_files()}
        digests = sorted(digest for _, digest in self._code.values())
        self._common = json.dumps([digests, packages, platform.uname(), conditions])

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256((self._common + json.dumps(key)).encode()).hexdigest()[:32]}.json"

    def __contains__(self, key: object) -> bool:
        return self._path(key).is_file()

    def put(self, key: object, value: Any) -> Path:
        """Store a value, and return its JSON file."""
        write_text(self._path(key), json.dumps(value))
        return self._path(key)

    def get(self, key: object, compute: Callable[[], Any], reuse: bool = True) -> Any:
        """Return the stored value for a key, or compute and store it. Keys and values are what JSON can hold."""
        if not reuse:
            return compute()
        if key in self:
            return json.loads(self._path(key).read_text())
        value = compute()
        # A worker imports the code later than it was hashed.
        if all(file.stat().st_mtime_ns == written for file, (written, _) in self._code.items()):
            self.put(key, value)
        return value
