"""Tell what kind of data set a folder holds."""

from pathlib import Path
from typing import Literal, TypeAlias

from lightning_hdr.files.folders import HDR_SUFFIXES, list_files, walk
from lightning_hdr.files.images import read_tags
from lightning_hdr.files.scenes import scene_files, scene_folders, target_in

Layout: TypeAlias = Literal["modulo-pairs", "kalantari", "brackets", "hdr"]
"""UnModNet's pairs, brackets of which half or more have a target, other brackets, or HDR images."""


def original_folders(root: Path) -> list[Path]:
    """Return the `origin` folders of UnModNet's layout, in and below a root."""
    return [folder for folder in walk(root) if folder.name == "origin" and folder.with_name("modulo").is_dir()]


def _is_bracket(folder: Path) -> bool:
    """Tell frames from TIFFs that are HDR images, and from previews beside HDR images."""
    frames, exposures, target = scene_files(folder)
    if len(frames) < 2 or (list_files(folder, HDR_SUFFIXES) and not target):
        return False
    is_tiff = frames[0].suffix.lower() in (".tif", ".tiff")
    return bool(target or exposures or not is_tiff or read_tags(frames[0]).seconds)


def layout_of(root: Path) -> Layout:
    """Return the layout of the data in and below a folder."""
    if original_folders(root):
        return "modulo-pairs"
    folders = scene_folders(root)
    targets = sum(target_in(folder) is not None for folder in folders)
    if targets and 2 * targets >= len(folders):
        return "kalantari"
    return "brackets" if targets or any(map(_is_bracket, folders)) else "hdr"
