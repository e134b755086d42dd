"""`lightning_hdr.figure`: a paper's figure of results side by side, with enlarged crops."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor

from lightning_hdr.comparison.entrants import STAND_IN
from lightning_hdr.comparison.saved import INDEX, INPUT, TARGET
from lightning_hdr.errors import require, unknown
from lightning_hdr.evaluation.pictures import to_bytes
from lightning_hdr.files.images import as_rgb, read_image
from lightning_hdr.files.plots import save_plot
from lightning_hdr.imaging.flow import box_mean
from lightning_hdr.imaging.mosaic import to_colour, to_planes
from lightning_hdr.imaging.tone import mu_law

_BOX_COLOURS = ("#e6194b", "#3cb44b", "#4363d8", "#f58231")
_DEFAULT_SCENES = 2
_SHADOW_ROOM = 0.1  # After the mu-law. With black at 0, most scenes would look pale.
_CROPS_ACROSS = 6  # A crop's default side is this share of the image's shorter one.
# Sizes on the page, in inches.
_CELL = 1.25
_GAP = 0.05
_CAPTION = 0.5


class Box(NamedTuple):
    """A square of an image: its left column, its top row and its side, in pixels."""

    x: int
    y: int
    side: int


def differing_boxes(images: Sequence[np.ndarray], count: int, side: int) -> list[Box]:
    """Return up to `count` squares, none overlapping, in which (H, W, 3) pictures differ most from each other."""
    mean = sum(image.astype(np.float32) for image in images) / len(images)
    spread = torch.from_numpy(sum(np.square(image - mean).mean(2) for image in images))
    height, width = spread.shape
    half = side // 2
    within = box_mean(spread[None, None], max(1, half))[
        0, 0, half : half + height - side + 1, half : half + width - side + 1
    ]
    boxes: list[Box] = []
    while len(boxes) < count and within.max() > -math.inf:
        y, x = divmod(int(within.argmax()), within.shape[1])
        boxes.append(Box(x, y, side))
        within[max(0, y - side + 1) : y + side, max(0, x - side + 1) : x + side] = -math.inf
    return boxes


class _Saved:
    """The saved results of a comparison."""

    def __init__(self, out: Path) -> None:
        require((out / INDEX).is_file(), f"{out}: has no saved results; run compare there with --save_results")
        index = json.loads((out / INDEX).read_text())
        self.folder = out / index["folder"]
        self.scenes: dict[str, Any] = index["scenes"]
        self.methods: dict[str, Any] = index["methods"]
        self.columns: dict[str, Any] = index["columns"]

    def scene_named(self, name: str) -> str:
        """Return the scene of this name, which may lack its folders and its suffix."""
        fits = [scene for scene in self.scenes if name == scene] or [
            scene for scene, about in self.scenes.items() if name in (about["stem"], Path(scene).name, Path(scene).stem)
        ]
        if not fits:
            raise unknown("scene", name, self.scenes)
        require(len(fits) == 1, f"'{name}' fits several scenes: {', '.join(fits)}")
        return fits[0]

    def score(self, label: str, scene: str, name: str) -> float:
        """Return a method's score on a scene, or NaN."""
        return self.methods[label]["scores"][scene].get(name, math.nan)

    def _file(self, folder: str, scene: str, suffix: str) -> np.ndarray:
        return read_image(self.folder / folder / f"{self.scenes[scene]['stem']}{suffix}")

    def input_picture(self, scene: str) -> np.ndarray:
        """Return the picture of a scene's input, as (H, W, 3) uint8."""
        return as_rgb(self._file(INPUT, scene, ".png"))

    def _hdr(self, folder: str, scene: str) -> Tensor:
        """Return a result or the target, as (C, H, W) linear values."""
        hdr = torch.from_numpy(self._file(folder, scene, ".exr")).permute(2, 0, 1)[None]
        return (to_colour(to_planes(hdr)) if self.scenes[scene]["mosaic"] else hdr)[0]

    def pictures(self, folders: list[str], scene: str, stops: float) -> list[np.ndarray]:
        """Return the target and each folder's result as (H, W, 3) uint8, with black just below the target's shadows."""
        target, top = self._hdr(TARGET, scene), self.scenes[scene]["top"]
        shadows = np.quantile(mu_law(target[:, ::4, ::4] * (1 / top)).numpy(), 0.01)
        black = float(np.clip(shadows - _SHADOW_ROOM, 0, 1 - _SHADOW_ROOM))

        def shown(hdr: Tensor) -> np.ndarray:
            return to_bytes((mu_law(hdr * (2**stops / top)) - black) / (1 - black))

        return [shown(target), *(shown(self._hdr(folder, scene)) for folder in folders)]


class _Strip(NamedTuple):
    """One scene of the figure: its name, its target, its boxes, and each column's caption and crops."""

    name: str
    overview: np.ndarray
    boxes: list[Box]
    columns: list[tuple[str, list[np.ndarray]]]


def _caption(saved: _Saved, label: str, scene: str, score: str) -> str:
    title, decimals, _ = saved.columns[score]
    unit = next((sign for mark, sign in (("(dB)", " dB"), ("(%)", "%")) if mark in title), "")
    value = saved.score(label, scene, score)
    lines = [
        label,
        STAND_IN * saved.methods[label]["stand_in"],
        "" if math.isnan(value) else f"{value:.{decimals}f}{unit}",
    ]
    return "\n".join(filter(None, lines))


def _draw(strips: list[_Strip], title: str) -> Figure:
    """Lay the scenes out one below the other: the whole target on the left, and a row of crops for each box."""
    heights = [len(strip.boxes) * (_CELL + _GAP) - _GAP for strip in strips]
    left = max(
        min(2, each.overview.shape[1] / each.overview.shape[0]) * tall
        for each, tall in zip(strips, heights, strict=True)
    )
    width = left + len(strips[0].columns) * (_CELL + _GAP) + 2 * _GAP
    height = sum(heights) + len(strips) * _CAPTION + _GAP
    figure = Figure((width, height))

    def place(image: np.ndarray, x: float, top: float, wide: float, tall: float, colour: str) -> Any:
        panel = figure.add_axes((x / width, 1 - (top + tall) / height, wide / width, tall / height))
        panel.imshow(image, interpolation="none" if wide == tall == _CELL else "antialiased")
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set(color=colour, linewidth=1.5)
        return panel

    def write(text: str, x: float, top: float) -> None:
        figure.text(x / width, 1 - (top + _GAP) / height, text, ha="center", va="top", size=8, parse_math=False)

    top = _GAP
    for strip, tall in zip(strips, heights, strict=True):
        overview = place(strip.overview, _GAP, top, left, tall, "none")
        write(f"{strip.name}\nScores: {title}", _GAP + left / 2, top + tall)
        for row, box in enumerate(strip.boxes):
            colour = _BOX_COLOURS[row % len(_BOX_COLOURS)]
            overview.add_patch(
                Rectangle((box.x - 0.5, box.y - 0.5), box.side, box.side, fill=False, color=colour, lw=1.5)
            )
            for number, (caption, crops) in enumerate(strip.columns):
                x = left + 2 * _GAP + number * (_CELL + _GAP)
                place(crops[row], x, top + row * (_CELL + _GAP), _CELL, _CELL, colour)
                if row == 0:
                    write(caption, x + _CELL / 2, top + tall)
        top += tall + _CAPTION
    return figure


def figure(
    comparison: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    scenes: Sequence[str] = (),
    methods: Sequence[str] = (),
    boxes: Sequence[Sequence[int]] | Mapping[str, Sequence[Sequence[int]]] = (),
    crops: int = 2,
    side: int | None = None,
    score: str | None = None,
    stops: float = 0.0,
) -> Figure:
    """Draw results side by side. All pass through the same mu-law, with enlarged crops, labels and scores.

    Args:
        comparison: What `compare` returned, or its folder. It must have run with `save_results`.
        out: A `.png` or `.pdf` file; with no suffix, both are written. The default is `figure` in that folder.
        scenes: Their names. The default is the two on which the methods' scores differ most.
        methods: Their labels, in order. The default is all.
        boxes: The crops as (x, y, side) in pixels, for all scenes or in a dict by scene. The default is where the
            methods differ most.
        crops: How many crops are picked, where no boxes are given.
        side: Their side in pixels. The default is a sixth of the image's shorter side.
        score: The name of the score in the captions. The default is the comparison's first.
        stops: Brightens or darkens all HDR images alike.

    Returns:
        The matplotlib figure, which a notebook shows.
    """
    saved = _Saved(Path(comparison))
    path = Path(out or Path(comparison, "figure"))
    require(path.suffix.lower() in ("", ".png", ".pdf"), f"{path}: must end in .png or .pdf, or have no suffix")
    require(crops > 0 and (side is None or side > 0), "crops and side must be positive")
    for label in set(methods) - set(saved.methods):
        raise unknown("method", label, saved.methods)
    labels = list(methods or (label for label, about in saved.methods.items() if all(about["scores"].values())))
    require(labels and saved.columns, "no method has a result for every scene")
    score = score or next(iter(saved.columns))
    if score not in saved.columns:
        raise unknown("score", score, saved.columns)
    by_scene = {saved.scene_named(name): each for name, each in boxes.items()} if isinstance(boxes, Mapping) else {}

    def disagreement(scene: str) -> float:
        return float(np.nan_to_num(np.std([saved.score(label, scene, score) for label in labels])))

    chosen = list(map(saved.scene_named, scenes)) or list(by_scene)
    strips = []
    for scene in chosen or sorted(saved.scenes, key=disagreement, reverse=True)[:_DEFAULT_SCENES]:
        for label in labels:
            require(saved.methods[label]["scores"][scene], f"{label} failed on {scene}, so it has no result to show")
        folders = [saved.methods[label]["folder"] for label in labels]
        target, *results = saved.pictures(folders, scene, stops)
        height, width = target.shape[:2]
        squares = [Box(*box) for box in (by_scene.get(scene, ()) if isinstance(boxes, Mapping) else boxes)]
        usual = min(side or max(1, min(height, width) // _CROPS_ACROSS), height, width)
        squares = squares or differing_boxes(results if len(results) > 1 else [*results, target], crops, usual)
        for x, y, extent in squares:
            inside = extent > 0 and 0 <= x <= width - extent and 0 <= y <= height - extent
            require(inside, f"the box {x} {y} {extent} does not lie inside {scene}, which is {width} x {height}")
        captions = ["Input", *(_caption(saved, label, scene, score) for label in labels), "Target"]
        pictures = [saved.input_picture(scene), *results, target]
        cut = [[picture[y : y + extent, x : x + extent].copy() for x, y, extent in squares] for picture in pictures]
        strips.append(_Strip(Path(scene).stem, target, squares, list(zip(captions, cut, strict=True))))
    drawn = _draw(strips, saved.columns[score][0].replace("-mu", "-\N{GREEK SMALL LETTER MU}"))
    for each in [path] if path.suffix else [path.with_suffix(".png"), path.with_suffix(".pdf")]:
        save_plot(drawn, each)
    return drawn
