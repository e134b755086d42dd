"""Which files make up a bracket, in the layouts of the public data sets."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lightning_hdr.errors import InputError, require
from lightning_hdr.files.folders import CODED_SUFFIXES, HDR_SUFFIXES, RAW_SUFFIXES, UNREAD_SUFFIXES, list_files, walk
from lightning_hdr.files.images import read_tags

_TARGETS = ("hdrimg", "ref_hdr_aligned_linear", "ref_hdr_aligned", "ref_hdr", "hdr", "gt", "target")
_EXPOSURE_LINE = r"(?m)^(?:.*\.[a-z]\w{1,3}\W|\W*evs?\W)?(?:[^\w\n]|\d)*\d(?: ?(?:ev|m?s))?[^\w\n]*$"
_DATE_OR_TIME = (
    r"\b(?:\d{4}[-./:]\d\d?[-./:]\d\d?|\d\d?[-./]\d\d?[-./]\d{2,4}|\d\d?:\d\d(?::\d\d)?|(?:19|20)\d\d(?<!/....))\b"
)
_PROSE = r"(?i)read ?me|licen[cs]e|copy(ing|right)|credits"


class SceneFiles(NamedTuple):
    """A bracket's frames, and its exposure file and target where it has them."""

    frames: list[Path]
    exposures: Path | None = None
    target: Path | None = None


def _is_result(path: Path) -> bool:
    """Tell whether a file is an earlier run's preview, or its result as a TIFF."""
    if path.suffix.lower() != ".tif":
        return path.name.endswith(".preview.png")
    with suppress(InputError):  # A damaged frame is reported when it is read.
        tags = read_tags(path)
        return tags.ours or (tags.floats and path.with_suffix(".preview.png").exists() and not tags.seconds)
    return False


def frames_in(folder: Path) -> list[Path]:
    """Return a folder's frames: RAW over the JPEGs beside it, `input_*` over static `ref_*`, TIFFs over previews."""
    coded = [path for path in list_files(folder, CODED_SUFFIXES) if not _is_result(path)]
    inputs = [path for path in coded if path.name.casefold().startswith("input")]
    tiffs = [path for path in inputs or coded if path.suffix.lower() in (".tif", ".tiff")]
    return next((paths for paths in (list_files(folder, RAW_SUFFIXES), tiffs, inputs) if len(paths) > 1), coded)


def _start_of(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(4096).casefold()


def _lists_exposures(path: Path) -> bool:
    """Tell whether a text holds exposures: two lines of them, or one with enough. A date or a place is none."""
    lines = re.findall(_EXPOSURE_LINE, re.sub(_DATE_OR_TIME, "date", _start_of(path)))
    return len(lines) > 1 or any(
        len(re.findall(r"[\d./]+", line)) >= max(2, len(frames_in(path.parent))) for line in lines
    )


def _exposure_file(folder: Path) -> Path | None:
    """Return the text file that is named like an exposure file, or else holds lines like one's."""
    texts = list_files(folder, {".txt", ".csv", ".tsv"})
    likely = [path for path in texts if re.search(r"(?i)exp(os|s?\b)|^evs?\b|stops|times(?!tamp)|shutter", path.stem)]
    likely = likely or [path for path in texts if not re.match(_PROSE, path.stem) and _lists_exposures(path)]
    likely = [path for path in likely if path.name.casefold().startswith("input")] or likely
    require(len(likely) < 2, f"{folder}: any of {', '.join(path.name for path in likely)} could hold the exposures")
    return likely[0] if likely else None


def target_in(folder: Path) -> Path | None:
    """Return the HDR image that a scene's frames should merge to, if it has one."""
    linear = {path.stem.casefold(): path for path in list_files(folder, HDR_SUFFIXES)}
    return next((linear[name] for name in _TARGETS if name in linear), None)


def scene_files(folder: Path) -> SceneFiles:
    """Return the files of the scene in a folder."""
    return SceneFiles(frames_in(folder), _exposure_file(folder), target_in(folder))


def frame_files(paths: list[Path]) -> SceneFiles:
    """Return the bracket of these frames, with their folder's exposure file if that is about them.

    It is if it names them all, or if they are all the folder's frames.
    """
    folder = paths[0].parent
    exposures = _exposure_file(folder) if folder.is_dir() and {path.parent for path in paths} == {folder} else None
    if exposures is None:
        return SceneFiles(paths)
    alike = set(list_files(folder, {paths[0].suffix.lower()})) - {target_in(folder)}
    text = _start_of(exposures)
    named = all(path.name.casefold() in text for path in paths)
    return SceneFiles(paths, exposures if named or set(paths) in (alike, set(frames_in(folder))) else None)


def scene_folders(root: Path) -> list[Path]:
    """Return the folders, in and below a root, that hold frames; one stray image above the scenes makes none."""
    counts = {folder: len(frames_in(folder)) for folder in walk(root)}
    above = {parent for folder, count in counts.items() if count for parent in folder.parents}
    return [folder for folder, count in counts.items() if count > 1 or (count and folder not in above)]


def left_out(root: Path) -> list[str]:
    """Describe each folder, in and below a root, that holds images that are in no scene."""
    scenes, notes = scene_folders(root), []
    for folder in scenes:
        used = frames_in(folder)
        stems, suffix = {path.stem for path in used}, used[0].suffix
        others = [
            path for path in list_files(folder, CODED_SUFFIXES) if path.stem not in stems and path.suffix != suffix
        ]
        if len(names := [path.name for path in others if not _is_result(path)]) > 1:
            notes.append(f"{folder}: its {suffix} files are the frames, so {names[0]} to {names[-1]} are left out")
    for folder in (folder for folder in walk(root) if folder not in scenes):
        unread = list_files(folder, UNREAD_SUFFIXES)
        # HDR images beside their previews are results.
        linear = list_files(folder, HDR_SUFFIXES | {".npy"})
        linear = [path for path in linear if not path.with_suffix(".preview.png").exists()]
        if len(unread) > 1:
            notes.append(f"{folder}: left out, as {unread[0].suffix} frames are not read; convert them to TIFF or PNG")
        elif len(linear) > 1:
            notes.append(f"{folder}: left out, as it holds HDR images; if they are frames, name them one by one")
    return notes
