"""Find a YAML file by path or by its shipped name."""

from importlib.resources import files
from pathlib import Path

from lightning_hdr.errors import unknown


def shipped_configs(folder: str = "") -> dict[str, Path]:
    """Return the shipped files in and below a folder of `configs`, by name."""
    root = Path(str(files("lightning_hdr.configs")), folder)
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.yaml"))}


def find_config(name: str, folder: str = "") -> Path:
    """Return the file at this path, or else the shipped one of this name."""
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_configs(folder)
    key = name.removesuffix(".yaml").removeprefix(f"{folder}/")
    if key not in shipped:
        raise unknown("config", name, shipped)
    return shipped[key]
