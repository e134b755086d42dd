"""Find what the package ships: its program, and a YAML file by path or by name."""

import sys
from importlib.resources import files
from pathlib import Path

from lightning_hdr.errors import InputError, naming, require, unknown


def program() -> list[str]:
    """Return the command that runs this copy of the suite, also from a checkout that is not installed."""
    entry = Path(__file__).parents[2] / "train.py"
    return [sys.executable, *([str(entry)] if entry.with_name("pyproject.toml").is_file() else ["-m", "lightning_hdr"])]


def shipped_configs(folder: str = "") -> dict[str, Path]:
    """Return the shipped files in and below a folder of `configs`, by name."""
    root = Path(str(files("lightning_hdr.configs")), folder)
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.yaml"))}


def checked_yaml(path: Path) -> Path:
    """Return the path of a YAML file that is UTF-8 and repeats no key. A parser would let the last one win."""
    import yaml

    with naming(path):
        try:
            nodes, seen = [yaml.compose(path.read_text(encoding="utf-8-sig"), yaml.SafeLoader)], set()
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text") from error
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {error}") from error
        while nodes:
            node = nodes.pop()
            if id(node) in seen:  # An alias.
                continue
            seen.add(id(node))
            if isinstance(node, yaml.SequenceNode):
                nodes += node.value
            elif isinstance(node, yaml.MappingNode):
                keys = set()
                for key, value in node.value:
                    repeated = str(key.value) in keys and key.value != "<<"
                    require(not repeated, f"line {key.start_mark.line + 1} repeats the key '{key.value}'")
                    keys.add(str(key.value))
                    nodes.append(value)
    return path


def find_config(name: str, folder: str = "") -> Path:
    """Return the file at this path, or else the shipped one of this name."""
    if Path(name).is_file():
        return checked_yaml(Path(name))
    shipped = shipped_configs(folder)
    key = name.removesuffix(".yaml").removeprefix(f"{folder}/")
    if key not in shipped:
        raise unknown("config", name, shipped)
    return shipped[key]
