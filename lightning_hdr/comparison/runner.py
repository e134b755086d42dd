"""Run every entrant on every case."""

import hashlib
import math
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from lightning_hdr.comparison.cache import Cache
from lightning_hdr.comparison.entrants import Entrant
from lightning_hdr.comparison.saved import SavedResults
from lightning_hdr.comparison.scoring import Scorer
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.stored import find_results, read_result
from lightning_hdr.comparison.thumbnails import result_pictures
from lightning_hdr.comparison.worker import Assignment, Worker, read_case
from lightning_hdr.contracts import Sample, target_of
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.imaging.scale import match_scale
from lightning_hdr.inference.devices import device_name, pick_device
from lightning_hdr.tasks import task_of


class Case(NamedTuple):
    """A scene's name, the temporary file of its sample, a digest of that, and its (height, width)."""

    name: str
    path: Path
    digest: str
    size: tuple[int, ...]


@dataclass
class Outcome:
    """One entrant on one scene. With an `error` it failed; NaN stands for what was not measured.

    `pictures` names the file in the cache that holds the viewer's pictures, if there are any.
    """

    scores: dict[str, float] = field(default_factory=dict)
    seconds: float = math.nan
    peak_mb: float = math.nan
    gpu_mb: float = math.nan
    pictures: str = ""
    error: str = ""


class Run(NamedTuple):
    """An entrant's outcomes by scene, its parameters, and its operations on the first scene."""

    entrant: Entrant
    outcomes: dict[str, Outcome]
    parameters: float = math.nan
    flops: float = math.nan


def store_cases(samples: Iterable[Sample], folder: Path) -> list[Case]:
    """Make each case once and keep it on disk, so that memory holds one at a time."""
    folder.mkdir(exist_ok=True)
    cases: list[Case] = []
    for sample in samples:
        require(len(sample.names) == 1, "each case must be a batch of one, with its scene's name in `names`")
        digest, path = hashlib.sha256(), folder / f"{len(cases)}.case"
        for part in sample:
            digest.update(ascii(getattr(part, "shape", part)).encode())
            digest.update(part.contiguous().numpy().data if isinstance(part, torch.Tensor) else b"")
        path.write_bytes(pickle.dumps(sample))
        cases.append(Case(sample.names[0], path, digest.hexdigest(), tuple(target_of(sample).shape[2:])))
    require(len({case.name for case in cases}) == len(cases), "two scenes have the same name")
    return cases


class MethodRunner:
    """Scores entrants, and reuses what the cache's `folder` holds of an earlier comparison."""

    def __init__(self, task: str, settings: Settings, scorer: Scorer, plugins: list[str], folder: Path) -> None:
        device = device_name(pick_device(settings.device))
        threads = torch.get_num_threads()
        self.settings = settings
        self.scorer = scorer
        self.assignment = Assignment(task, "", settings.device, settings.precision, plugins, threads)
        self.reused = 0
        self.cache = Cache(folder, [device, threads, settings.precision, settings.peak_luminance, settings.vdp_display])

    def run(self, entrant: Entrant, groups: list[list[Case]], pictured: bool, saved: SavedResults | None) -> list[Run]:
        """Return an entrant's run on each group of cases. Only the first group is `pictured` and `saved`."""
        assignment = self.assignment._replace(source=entrant.pickled or entrant.source, digest=entrant.digest)
        save = partial(saved.write_result, entrant) if saved else None
        with closing(Worker(assignment)) as worker:
            counts = (math.nan, math.nan)
            if entrant.kind in ("network", "code"):  # First, so that the count also warms it up at full size.
                first = groups[0][0]
                key = [entrant.source, entrant.digest, first.digest]
                with suppress(InputError):  # The outcomes will say why.
                    counts = self.cache.get(key, partial(worker.count, first.path), entrant.kind == "network")
            main = self._outcomes(entrant, worker, groups[0], pictured, save)
            others = [self._outcomes(entrant, worker, cases, False, None) for cases in groups[1:]]
        return [Run(entrant, outcomes, *counts) for outcomes in (main, *others)]

    def _outcomes(
        self, entrant: Entrant, worker: Worker, cases: list[Case], pictured: bool, save: Callable[..., None] | None
    ) -> dict[str, Outcome]:
        is_stored = entrant.kind == "results"
        files = find_results(Path(entrant.source), [case.name for case in cases]) if is_stored else {}
        rescale = entrant.label in self.settings.rescale
        # A user's code may read files that no digest covers.
        reuse = entrant.kind != "code" and not self.scorer.metrics and save is None

        def measure(case: Case, key: list[Any]) -> dict[str, Any]:
            sample = read_case(case.path)
            measured: dict[str, Any] = {}
            if is_stored:
                hdr = read_result(files[case.name], sample, rescale)
            else:
                hdr, measured = worker.run(case.path)
                hdr = match_scale(hdr, *task_of(sample).recorded(sample)) if rescale else hdr
            measured["scores"] = self.scorer(hdr, sample)
            if pictured:  # Of every scene, since the hardest are known only at the end.
                name = [key, "pictures", None if reuse else entrant.label]
                measured["pictures"] = self.cache.put(name, result_pictures(hdr, sample)).name
            if save:
                save(case.name, hdr)
            return measured

        outcomes = {}
        for case in track(cases, escape(entrant.label), console=Console(stderr=True), disable=not sys.stderr.isatty()):
            try:
                digests = list(map(file_digest, files.get(case.name, [])))
                key = [entrant.source, entrant.digest, rescale, case.digest, pictured, digests]
                self.reused += reuse and key in self.cache
                outcomes[case.name] = Outcome(**self.cache.get(key, partial(measure, case, key), reuse))
            except (InputError, OSError) as error:
                outcomes[case.name] = Outcome(error=str(error))
        return outcomes
