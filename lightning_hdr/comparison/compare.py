"""A whole comparison: from methods and a data module to the files of its report."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from lightning_hdr.comparison.entrants import Entrant, resolve
from lightning_hdr.comparison.protocol import describe
from lightning_hdr.comparison.report import Sheets, build_sheets, write_report
from lightning_hdr.comparison.runner import Run, MethodRunner, store_cases
from lightning_hdr.comparison.scoring import COLUMNS
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.statistics import summarise
from lightning_hdr.comparison.stored import write_input
from lightning_hdr.comparison.tables import Table, build_tables
from lightning_hdr.comparison.worker import read_case
from lightning_hdr.errors import require, unknown

_NO_TEST_SPLIT = (
    "The data have no test folder, so all scenes that no weights were trained on are scored. "
    "Those include any validation scenes that picked a checkpoint."
)


class Comparison(NamedTuple):
    """The rows of the CSV files, the tables, and how many results an earlier run had left."""

    sheets: Sheets
    tables: list[Table]
    reused: int


def _check(settings: Settings, entrants: list[Entrant]) -> None:
    """Refuse what would only show after the methods have run."""
    labels = [entrant.label for entrant in entrants]
    if settings.baseline is not None and settings.baseline not in labels:
        raise unknown("baseline", settings.baseline, labels)
    stored = [entrant.label for entrant in entrants if entrant.kind == "results"]
    for label in settings.rescale:
        require(label in stored, f"rescale names '{label}', which is not the label of a folder of results")
    for name in (name for quote in settings.quoted for name in quote.scores if name not in COLUMNS):
        raise unknown("quoted score", name, COLUMNS)
    taken = settings.save_inputs and Path(settings.save_inputs).exists()
    require(not taken, f"{settings.save_inputs}: exists, but --save_inputs takes a new folder")
    require(settings.pictures >= 0 and settings.peak_luminance > 0, "pictures and peak_luminance must be positive")


def compare(data: Any, about_data: str, settings: Settings, plugins: list[str], out: Path) -> Comparison:
    """Score the methods on a `SceneDataModule`, which `about_data` describes, and write the report into `out`."""
    entrants = resolve(settings.methods, data.task)
    _check(settings, entrants)
    runner = MethodRunner(data.task, settings, plugins, out / "cache")
    data.seen = {scene for entrant in entrants for scene in entrant.seen}
    data.setup("test")
    loader = data.test_dataloader() if settings.split == "test" else data.val_dataloader()
    if left_out := data.left_out:
        about_data += f" Scenes left out for all methods, because weights were trained on them: {left_out}."
    if settings.split == "test" and not data.splits.test:
        about_data += f" {_NO_TEST_SPLIT}"
        print(_NO_TEST_SPLIT)
    runs: list[Run] = []
    with TemporaryDirectory() as folder:
        cases = store_cases(loader, Path(folder))
        if settings.save_inputs:
            for case in cases:
                write_input(Path(settings.save_inputs), read_case(case.path))
        spread = np.linspace(0, len(cases) - 1, min(settings.pictures, len(cases)))
        pictured = [cases[round(place)] for place in spread]
        for entrant in entrants:
            first_seed = all(run.entrant.label != entrant.label for run in runs)
            runs.append(runner.run(entrant, cases, pictured if first_seed else []))
        summaries, baseline = summarise(runs), settings.baseline or entrants[0].label
        sheets, tables = build_sheets(summaries, baseline), build_tables(summaries, baseline, settings.quoted)
        display = runner.scorer.vdp.display if runner.scorer.vdp else ""
        protocol = describe(data.task, about_data, cases, runs, settings, display)
        write_report(out, summaries, sheets, tables, protocol, pictured)
    return Comparison(sheets, tables, runner.reused)
