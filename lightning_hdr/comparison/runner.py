"""Run every entrant on every case."""

import hashlib
import math
import pickle
import sys
from collections.abc import Iterable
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
from lightning_hdr.comparison.scoring import Scorer
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.stored import find_results, read_result
from lightning_hdr.comparison.thumbnails import result_pictures
from lightning_hdr.comparison.worker import Task, Worker, read_case
from lightning_hdr.contracts import Sample, target_of
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.inference.devices import device_name, pick_device


class Case(NamedTuple):
    """A scene's name, the temporary file of its sample, a digest of that, and its (height, width)."""

    name: str
    path: Path
    digest: str
    size: tuple[int, ...]


@dataclass
class Outcome:
    """One entrant on one scene. With an `error` it failed; NaN stands for what was not measured."""

    scores: dict[str, float] = field(default_factory=dict)
    seconds: float = math.nan
    peak_mb: float = math.nan
    gpu_mb: float = math.nan
    pictures: dict[str, str] = field(default_factory=dict)
    error: str = ""


class Run(NamedTuple):
    """An entrant's outcomes by scene, its parameters, and its operations on the first scene."""

    entrant: Entrant
    outcomes: dict[str, Outcome]
    parameters: float = math.nan
    flops: float = math.nan


def store_cases(samples: Iterable[Sample], folder: Path) -> list[Case]:
    """Make each case once and keep it on disk, so that memory holds one at a time."""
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
    """Scores entrants, and reuses what `folder` holds of an earlier comparison."""

    def __init__(self, task: str, settings: Settings, plugins: list[str], folder: Path) -> None:
        device, threads = pick_device(settings.device), torch.get_num_threads()
        self.settings = settings
        self.scorer = Scorer(settings)
        self.task = Task(task, "", str(device), settings.precision, plugins, threads)
        conditions = [device_name(device), threads, settings.precision, settings.peak_luminance, settings.vdp_display]
        self.reused = 0
        self.cache = Cache(folder, conditions)

    def run(self, entrant: Entrant, cases: list[Case], pictured: list[Case]) -> Run:
        """Return an entrant's run, with pictures of the `pictured` cases."""
        stored = entrant.kind == "results"
        files = find_results(Path(entrant.source), [case.name for case in cases]) if stored else {}
        rescale = entrant.label in self.settings.rescale
        outcomes: dict[str, Outcome] = {}
        identity = [entrant.source, entrant.digest, rescale]

        def measure(case: Case) -> dict[str, Any]:
            sample = read_case(case.path)
            costs: dict[str, float] = {}
            if stored:
                hdr = read_result(files[case.name], sample, rescale)
            else:
                hdr, costs = worker.run(case.path)
            require(hdr.shape == target_of(sample).shape, f"its result has the shape {tuple(hdr.shape)}")
            scores = self.scorer(hdr, sample)
            return {"scores": scores, "pictures": result_pictures(hdr, sample) if case in pictured else {}, **costs}

        with closing(Worker(self.task._replace(source=entrant.source, digest=entrant.digest))) as worker:
            run = Run(entrant, outcomes)
            if entrant.kind == "network":  # First, so that the count also warms the network up at full size.
                with suppress(InputError):  # The outcomes will say why.
                    count = self.cache.get([identity, cases[0].digest], partial(worker.count, cases[0].path))
                    run = Run(entrant, outcomes, *count)
            for case in track(
                cases, escape(entrant.label), console=Console(stderr=True), disable=not sys.stderr.isatty()
            ):
                try:
                    key = [identity, case.digest, case in pictured, list(map(file_digest, files.get(case.name, [])))]
                    self.reused += key in self.cache
                    outcomes[case.name] = Outcome(**self.cache.get(key, partial(measure, case)))
                except (InputError, OSError) as error:
                    outcomes[case.name] = Outcome(error=str(error))
        return run
