"""Read every scene as training would, and report on it."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.evaluation.pictures import to_bytes
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.files.layouts import layout_of
from lightning_hdr.files.scenes import scene_files
from lightning_hdr.imaging.blocks import full_scale
from lightning_hdr.imaging.preview import preview
from lightning_hdr.inputs.bracket import read_bracket
from lightning_hdr.inputs.calibration import calibrate

from .hdr_images import HDRImages
from .kalantari import Kalantari
from .modulo_pairs import ModuloPairs
from .splits import Splits

_CELL = (192, 128)
_SAME_SCENE = 0.995  # Correlation of thumbnails from which two scenes count as one.


class _Report(NamedTuple):
    row: dict[str, object]
    thumbnail: np.ndarray


def _describe(stored: np.ndarray, linear: np.ndarray, **columns: object) -> _Report:
    small = cv2.resize(np.float32(linear), _CELL, interpolation=cv2.INTER_AREA).reshape(*_CELL[::-1], -1)
    picture = to_bytes(preview(torch.from_numpy(small).permute(2, 0, 1)[None])[0])
    return _Report({"size": f"{stored.shape[1]} x {stored.shape[0]}", "type": str(stored.dtype), **columns}, picture)


def _hdr_image(data: Any, name: str) -> _Report:
    stored, image = read_image(data.root / name), data.load(name).numpy()
    low, high = np.quantile(image[image > 0], [0.01, 1])
    return _describe(
        stored,
        image,
        stops=float(np.log2(high / low)),
        clipped=f"{np.mean(stored >= stored.max()):.1%}",
        replaced=f"{np.mean(~(np.isfinite(stored) & (stored >= 0))):.1%}",
    )


def _modulo_pair(data: Any, name: str) -> _Report:
    counts = data.load(name).permute(1, 2, 0).numpy()
    return _describe(counts, counts, peak=int(counts.max()), rolled_over=f"{np.mean(counts >= data.period):.1%}")


def _bracket(data: Any, name: str, with_targets: bool) -> _Report:
    files = scene_files(data.root / name)
    if with_targets:
        data.load(name)  # A set with targets must have one for every scene, of the frames' size.
    bracket = read_bracket(files)
    order, stops, response, *_ = calibrate(bracket)
    frames = [bracket.frames[index] / np.float32(full_scale(bracket.frames[index])) for index in order]
    return _describe(
        bracket.frames[0],
        frames[len(frames) // 2] ** 2.2,
        EV=" ".join(f"{stop:.3g}" for stop in stops),
        source=bracket.source,
        response=response,
        clipped=" ".join(f"{np.mean(frame >= 0.99):.0%}" for frame in frames),
        target=files.target.name if files.target else "none",
    )


def _layout(root: Path) -> tuple[str, Any, Any]:
    """Return the layout's description, its data module, and the function that reports on a scene."""
    layout = layout_of(root)
    if layout == "hdr":
        return "HDR images (--data.root of the synthesisers)", HDRImages(str(root)), _hdr_image
    if layout == "modulo-pairs":
        data = ModuloPairs(str(root), bits=16)
        return "modulo images and their originals (--config data/modulo-pairs)", data, _modulo_pair
    describe = partial(_bracket, with_targets=layout == "kalantari")
    return "exposure brackets (merge, or --config data/kalantari)", Kalantari(str(root)), describe


def _overlaps(reports: dict[str, _Report], splits: dict[str, str]) -> list[InputError]:
    """Find scenes that look the same and lie in different splits."""
    names = list(reports)
    thumbnails = [cv2.resize(each.thumbnail, (32, 24), interpolation=cv2.INTER_AREA) for each in reports.values()]
    small = np.array(thumbnails, np.float32).reshape(len(names), -1)
    small -= small.mean(1, keepdims=True)
    small /= np.linalg.norm(small, axis=1, keepdims=True) + 1e-9
    pairs = ((names[first], names[second]) for first, second in np.argwhere(np.triu(small @ small.T, 1) > _SAME_SCENE))
    return [
        InputError(f"{a} ({splits[a]}) and {b} ({splits[b]}) show the same scene")
        for a, b in pairs
        if splits[a] != splits[b]
    ]


def _contact_sheet(reports: dict[str, _Report]) -> np.ndarray:
    columns = min(len(reports), max(6, int(len(reports) ** 0.5)))
    width, height = _CELL[0] + 4, _CELL[1] + 20
    sheet = np.full((-(-len(reports) // columns), columns, height, width, 3), 255, np.uint8)
    for cell, (name, each) in zip(sheet.reshape(-1, height, width, 3), reports.items(), strict=False):
        cell[2 : 2 + _CELL[1], 2:-2] = each.thumbnail
        cv2.putText(
            cell,
            name[-30:].encode(errors="replace").decode(),
            (2, height - 5),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.36,
            (0, 0, 0),
            1,
            cv2.LINE_AA,
        )
    return sheet.swapaxes(1, 2).reshape(-1, columns * width, 3)


class Inspection(NamedTuple):
    """A folder's layout in words, its splits, a row for each scene that can be read, and its faults."""

    layout: str
    splits: Splits
    rows: dict[str, dict[str, object]]
    faults: list[Exception]


def inspect_folder(root: Path, sheet: Path) -> Inspection:
    """Read every scene, and write the contact sheet if any can be read."""
    require(sheet.suffix == ".png", f"{sheet}: the contact sheet must end in .png")
    require(not sheet.exists(), f"{sheet} exists: choose another --sheet")
    layout, data, describe = _layout(root)
    found = data.find()
    splits = {name: split for split in ("train", "val", "test") for name in getattr(found, split)}
    reports = {}
    faults: list[Exception] = []
    for name in splits:
        try:
            with naming(root / name):
                reports[name] = describe(data, name)
        except (InputError, OSError) as error:
            faults.append(error)
    if reports:
        faults += _overlaps(reports, splits)
        write_image(sheet, _contact_sheet(reports))
    return Inspection(
        layout, found, {name: {"split": splits[name], **each.row} for name, each in reports.items()}, faults
    )
