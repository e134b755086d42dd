"""Divide scenes into training, validation and test."""

import hashlib
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lightning_hdr.errors import require

_HELD_OUT = {"test": r"(.*[\W_])?test(ing)?(.?set)?|extra|paper", "val": r"val(id(ation)?)?(.?set)?"}


class Splits(NamedTuple):
    """Scene names by split; a name is a path below the root.

    `fingerprint` identifies the training and validation scenes, wherever their folder is moved.
    """

    train: list[str]
    val: list[str]
    test: list[str]
    fingerprint: str = ""


def stable_hash(name: str) -> int:
    """Return a number that depends on a scene's last name only, on every machine."""
    return zlib.crc32(Path(name).stem.encode(errors="replace"))


def first_word(name: str) -> str:
    """Return the part of a name that photographs of one site tend to share."""
    return re.split(r"[\W_]", Path(name).stem.casefold())[0]


def hold_out(names: list[str], share: float) -> tuple[list[str], list[str]]:
    """Return training and validation names; the seed plays no part.

    Names with the same first word stay on one side, unless one word covers most of the scenes.
    """
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(first_word(name), []).append(name)
    if any(len(group) > len(names) / 2 for group in groups.values()):
        groups = {name: [name] for name in names}
    held: set[str] = set()
    for key in sorted(groups, key=stable_hash)[: max(1, len(groups) - 1)]:
        if len(held) >= max(1, round(share * len(names))):
            break
        held.update(groups[key])
    return [name for name in names if name not in held], [name for name in names if name in held]


def _split_of(folder: Path) -> str:
    """Return the split that any part of a relative path names."""
    named = (split for split, name in _HELD_OUT.items() for part in folder.parts if re.fullmatch(name, part.casefold()))
    return next(named, "train")


def split_folder(root: Path, scenes_in: Callable[[Path], list[Path]], share: float, wanted: str) -> Splits:
    """Split a data set by its `train`, `val` and `test` folders, where it has them.

    Args:
        root: The data set's folder.
        scenes_in: Lists the scenes in and below a folder.
        share: Share of the training scenes to hold out if there is no validation folder.
        wanted: Describes a scene, for the message when there is none.
    """
    paths = scenes_in(root)
    require(paths, f"{root}: holds no {wanted}")
    found: dict[str, list[str]] = {"train": [], "val": [], "test": []}
    digest = hashlib.sha256()
    for path in paths:
        name = path.relative_to(root).as_posix()
        kind = _split_of((path if path.is_dir() else path.parent).relative_to(root))
        found[kind].append(name)
        if kind != "test":
            files = [path] if path.is_file() else path.iterdir()
            digest.update(ascii((path.name, sum(file.stat().st_size for file in files if file.is_file()))).encode())
    train, val = (found["train"], found["val"]) if found["val"] else hold_out(found["train"], share)
    return Splits(train, val, found["test"], digest.hexdigest())
