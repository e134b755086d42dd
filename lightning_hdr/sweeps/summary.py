"""A finished sweep's ranked table, plot and best config."""

import shutil
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lightning_hdr.errors import require
from lightning_hdr.evaluation.rows import write_csv
from lightning_hdr.sweeps.space import Sweep
from lightning_hdr.sweeps.trials import Trial


def _plot(sweep: Sweep, ranked: list[Trial], varied: list[str], path: Path) -> None:
    """Draw the score against the trial's number and against each parameter, with the best trial marked."""
    figure = Figure((3.2 * (1 + len(varied)), 3.2), layout="constrained")
    panels = figure.subplots(1, 1 + len(varied), sharey=True, squeeze=False)[0]
    trials = sorted(ranked, key=lambda trial: trial.number)
    for panel, name in zip(panels, ["trial", *varied], strict=True):
        values = [trial.parameters.get(name, trial.number) for trial in trials]
        places = [value.replace("$", r"\$") if isinstance(value, str) else value for value in values]
        colours = ["tab:red" if trial is ranked[0] else "tab:blue" for trial in trials]
        panel.scatter(places, [trial.score or 0.0 for trial in trials], c=colours)
        panel.set_xlabel(name, parse_math=False)
        if getattr(sweep.space.get(name), "log", False):
            panel.set_xscale("log")
    panels[0].set_ylabel(sweep.metric, parse_math=False)
    figure.savefig(path, dpi=120)


def summarise(sweep: Sweep, trials: list[Trial], out: Path) -> tuple[list[Trial], dict[str, dict[str, Any]]]:
    """Write `ranking.csv`, `sweep.png` and `best.yaml`. Return the finished trials, best first, and every row."""
    finished = [trial for trial in trials if trial.state == "finished"]
    require(finished, f"all {len(trials)} trials failed; their logs are in {out}")
    ranked = sorted(finished, key=lambda trial: trial.score or 0.0, reverse=sweep.goal == "maximize")
    varied = [name for name, each in sweep.space.items() if not each.single()]
    rows = {
        trial.name: {sweep.metric: trial.state if trial.score is None else trial.score}
        | {name: trial.parameters[name] for name in varied}
        for trial in ranked + [trial for trial in trials if trial.state != "finished"]
    }
    write_csv(out / "ranking.csv", "trial", rows)
    _plot(sweep, ranked, varied, out / "sweep.png")
    shutil.copyfile(out / ranked[0].name / "config.yaml", out / "best.yaml")
    return ranked, rows
