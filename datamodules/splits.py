"""Divide scenes into training, validation and test."""

import hashlib
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lightning_hdr.errors import require
from lightning_hdr.files.scenes import frames_in

_WORDS = {
    "train": r"train(ing)?(set|data)?",
    "test": r"(test(s|ing)?|eval(uation)?)(set|data)?",
    "val": r"val(id(ation)?)?(set|data)?",
}


class Splits(NamedTuple):
    """Scene names by split; a name is a path below the root."""

    train: list[str]
    val: list[str]
    test: list[str]

    def __str__(self) -> str:
        return f"{len(self.train)} training, {len(self.val)} validation, {len(self.test)} test"

    def thinned(self, share: float) -> "Splits":
        """Keep a share of the training scenes, in their order; their names alone decide which."""
        kept = set(sorted(self.train, key=stable_hash)[: max(1, round(share * len(self.train)))])
        return self._replace(train=[name for name in self.train if name in kept])


def stable_hash(name: str) -> int:
    """Return a number that depends on a scene's last name only, on every machine."""
    return zlib.crc32(Path(name).stem.encode(errors="replace"))


def scene_id(path: Path) -> str:
    """Return what identifies an image, or a folder of frames, wherever it is moved: its name, size and middle."""
    file = frames_in(path)[0] if path.is_dir() else path
    size = file.stat().st_size
    with file.open("rb") as stream:
        stream.seek(size // 2)
        return hashlib.blake2b(ascii((file.name, size)).encode() + stream.read(2**16), digest_size=8).hexdigest()


def first_word(name: str) -> str:
    """Return the part of a name that photographs of one site tend to share."""
    return re.split(r"[\W_]", Path(name).stem.casefold())[0]


def _without_take(name: str) -> str:
    """Return a name without the number of its take: Tel's `scene_0001_1` and `scene_0001_2` are one scene."""
    return re.sub(r"(?<=\d)[_-]\d\d?(?=(\.\w+)?$)", "", name)


def hold_out(names: list[str], share: float) -> tuple[list[str], list[str]]:
    """Return training and validation names; the seed plays no part.

    Names with the same first word stay on one side, unless so many have it that it cannot be a site.
    Takes of one scene always do.
    """
    by_word: dict[str, list[str]] = {}
    for name in names:
        by_word.setdefault(first_word(name), []).append(name)
    groups: dict[str, list[str]] = {}
    for word, group in by_word.items():
        is_site = len(group) <= max(2, 2 * share * len(names)) < len(names)
        for name in group:
            groups.setdefault(word if is_site else _without_take(name), []).append(name)
    if len(groups) == 1:  # Takes of one scene are all that there is to validate on.
        groups = {name: [name] for name in names}
    held: set[str] = set()
    for key in sorted(groups, key=stable_hash)[: max(1, len(groups) - 1)]:
        if len(held) >= max(1, round(share * len(names))):
            break
        held.update(groups[key])
    return [name for name in names if name not in held], [name for name in names if name in held]


def _split_of(folder: Path) -> str:
    """Return the split that the outermost telling part of a relative path names."""
    for part in folder.parts:
        if part in ("EXTRA", "PAPER"):  # Kalantari's two test folders.
            return "test"
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)
        named = [split for split, name in _WORDS.items() if any(re.fullmatch(name, word.lower()) for word in words)]
        if len(named) == 1:
            return named[0]
    return "train"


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
    for path in paths:
        folder = path if path.is_dir() else path.parent
        found[_split_of(folder.relative_to(root))].append(path.relative_to(root).as_posix())
    train, val = (found["train"], found["val"]) if found["val"] else hold_out(found["train"], share)
    return Splits(train, val, found["test"])
