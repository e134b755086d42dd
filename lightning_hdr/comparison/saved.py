"""A comparison's results and targets as EXR files, and the index that `figure` finds them by."""

import json
import re
from pathlib import Path
from typing import Any

from torch import Tensor

from lightning_hdr.comparison.entrants import Entrant
from lightning_hdr.comparison.stored import stem_of
from lightning_hdr.contracts import Sample, target_of
from lightning_hdr.errors import require
from lightning_hdr.evaluation.pictures import to_bytes
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.folders import distinct_names
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.samples import write_tensor
from lightning_hdr.imaging.mosaic import to_colour, to_mosaic
from lightning_hdr.tasks import task_of

INDEX = "results.json"
TARGET = "target"
INPUT = "input"
_MARK = ".lightning-hdr-results"  # An empty file that tells our folder from a user's.


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).strip("._")[:100] or "_"


def result_folders(entrants: list[Entrant]) -> list[str]:
    """Return the name of each entrant's folder. Further seeds of a method are numbered."""
    return distinct_names([TARGET, INPUT, *(_file_name(entrant.label) for entrant in entrants)])[2:]


def scene_stems(scenes: list[str]) -> dict[str, str]:
    """Return the path of each scene's file below a method's folder, without a suffix."""
    stems = ["/".join(map(_file_name, stem_of(scene).parts)) for scene in scenes]
    return dict(zip(scenes, distinct_names(stems), strict=True))


class SavedResults:
    """Writes `METHOD/SCENE.exr` and `target/SCENE.exr` in the target's unit, and a picture as `input/SCENE.png`."""

    def __init__(self, folder: Path, entrants: list[Entrant], scenes: list[str]) -> None:
        is_free = not folder.exists() or (folder / _MARK).exists() or (folder.is_dir() and not any(folder.iterdir()))
        require(is_free, f"{folder}: holds other files; give --save_results a new folder")
        self.folder = folder
        self._folders = list(zip(entrants, result_folders(entrants), strict=True))
        self._stems = scene_stems(scenes)
        self._scenes: dict[str, dict[str, Any]] = {}
        for entrant in entrants:
            is_inside = entrant.kind == "results" and Path(entrant.source).resolve().is_relative_to(folder.resolve())
            require(not is_inside, f"{entrant.source}: would be replaced; give --save_results another folder")
        write_text(folder / _MARK, "")

    def _write(self, folder: str, scene: str, hdr: Tensor) -> None:
        write_tensor(self.folder / folder / f"{self._stems[scene]}.exr", to_mosaic(hdr) if hdr.shape[1] == 4 else hdr)

    def write_scene(self, sample: Sample) -> None:
        """Write a case's target, and the picture of its input: of a bracket, the reference frame."""
        (scene,), task = sample.names, task_of(sample)
        self._write(TARGET, scene, target_of(sample))
        shown = list(task.inputs(sample).values())[getattr(sample, "reference", 0)]
        write_image(self.folder / INPUT / f"{self._stems[scene]}.png", to_bytes(to_colour(shown)[0]))
        is_mosaic = target_of(sample).shape[1] == 4
        self._scenes[scene] = {"stem": self._stems[scene], "top": float(task.top(sample)), "mosaic": is_mosaic}

    def write_result(self, entrant: Entrant, scene: str, hdr: Tensor) -> None:
        """Write one entrant's (1, C, H, W) result."""
        self._write(next(folder for each, folder in self._folders if each is entrant), scene, hdr)

    def write_index(self, out: Path, scores: dict[str, Any], columns: dict[str, Any]) -> None:
        """Write `INDEX`, with the `scores` of each label's first seed by scene, and their `columns` by name."""
        methods: dict[str, dict[str, Any]] = {}
        for entrant, folder in self._folders:
            about = {"folder": folder, "stand_in": entrant.stand_in, "scores": scores[entrant.label]}
            methods.setdefault(entrant.label, about)
        place = self.folder.resolve()
        place = place.relative_to(out.resolve()) if place.is_relative_to(out.resolve()) else place
        index = {"folder": str(place), "scenes": self._scenes, "methods": methods, "columns": columns}
        write_text(out / INDEX, json.dumps(index))
