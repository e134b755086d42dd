"""Find images in folders."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from lightning_hdr.errors import require

HDR_SUFFIXES = frozenset({".exr", ".hdr", ".pic", ".pfm"})
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef"})
CODED_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp"})
UNREAD_SUFFIXES = frozenset(
    {
        ".heic",
        ".heif",
        ".avif",
        ".webp",
        ".jxl",
        ".jp2",
        ".gif",
        ".tga",
        ".ppm",
        ".pgm",
        ".psd",
        ".crw",
        ".srw",
        ".nrw",
        ".3fr",
        ".iiq",
        ".x3f",
    }
)
"""Images that are not taken as frames. A folder of them is named, so that it is not skipped without a word."""
TORCH_SUFFIXES = frozenset({".pth", ".pt"})
LINEAR_SUFFIXES = HDR_SUFFIXES | {".tif", ".tiff", ".npy"}


def natural_key(path: Path) -> list[str | int]:
    """Order paths as people do: `img2` before `img10`, whatever the case."""
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [*(int(part) if index % 2 else part for index, part in enumerate(parts)), -1, path.as_posix()]


def _visible(folder: Path) -> list[Path]:
    require(folder.exists(), f"{folder}: no such folder")
    require(folder.is_dir(), f"{folder}: not a folder")
    return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))), key=natural_key)


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Return a folder's visible files with one of the lower-case suffixes, in natural order."""
    return [path for path in _visible(folder) if path.suffix.lower() in suffixes and not path.is_dir()]


def list_folders(folder: Path) -> list[Path]:
    """Return a folder's visible subfolders, in natural order."""
    return [path for path in _visible(folder) if path.is_dir()]


def walk(folder: Path) -> list[Path]:
    """Return a folder and all visible folders below it, parents first."""
    return [folder, *(below for child in list_folders(folder) for below in walk(child))]


def distinct_names(stems: Sequence[str]) -> list[str]:
    """Number repeated stems, also those that differ only in case, which some file systems ignore."""
    taken, wanted, result = set(), {stem.casefold() for stem in stems}, []
    for stem in stems:
        name, number = stem, 1
        while name.casefold() in taken or (number > 1 and name.casefold() in wanted):
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        result.append(name)
    return result
