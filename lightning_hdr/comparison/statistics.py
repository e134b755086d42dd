"""From outcomes to means, intervals and paired differences."""

import math
from typing import NamedTuple

import numpy as np

from lightning_hdr.comparison.runner import Run
from lightning_hdr.comparison.scoring import Column

RESAMPLES = 10_000


class Interval(NamedTuple):
    """A mean and its 95% interval; NaN where there are too few values."""

    mean: float
    low: float = math.nan
    high: float = math.nan


def bootstrap(values: np.ndarray) -> Interval:
    """Return the mean of the values that are not NaN, with its seeded percentile interval (Efron, 1979)."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else math.nan)
    rng = np.random.default_rng(0)
    means = [rng.choice(values, (RESAMPLES // 100, len(values))).mean(1) for _ in range(100)]
    return Interval(float(values.mean()), *np.quantile(means, [0.025, 0.975]).tolist())


class Summary:
    """The runs of one label: one for each seed."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.stand_in = runs[0].entrant.stand_in
        self.scenes = list(runs[0].outcomes)
        self.failed = sum(any(run.outcomes[scene].error for run in runs) for scene in self.scenes)

    def values(self, score: str) -> np.ndarray:
        """Return (seeds, scenes) scores. All are NaN if any scene failed: a mean of the others would flatter."""
        rows = [[each.scores.get(score, math.nan) for each in run.outcomes.values()] for run in self.runs]
        return np.array(rows) + (math.nan if self.failed else 0)

    def score(self, score: str, baseline: "Summary | None" = None) -> Interval:
        """Return the mean over seeds and scenes, or its difference from a baseline's, resampling the scenes."""
        return bootstrap(self.values(score).mean(0) - (baseline.values(score).mean(0) if baseline else 0))

    def spread(self, score: str) -> float:
        """Return the sample standard deviation of the seeds' means."""
        values = self.values(score)
        values = values[:, ~np.isnan(values).any(0)]
        return float(values.mean(1).std(ddof=1)) if len(values) > 1 and values.size else math.nan

    def costs(self) -> dict[str, float]:
        """Return the median seconds, the greatest memory, and the seeds' mean parameters and operations."""
        outcomes = [each for run in self.runs for each in run.outcomes.values()]
        return {
            "seconds": float(np.median([each.seconds for each in outcomes])),
            "peak_mb": float(np.max([each.peak_mb for each in outcomes])),
            "gpu_mb": float(np.max([each.gpu_mb for each in outcomes])),
            "parameters": float(np.mean([run.parameters for run in self.runs])),
            "gflops": float(np.mean([run.flops for run in self.runs])) / 1e9,
        }


class Results(NamedTuple):
    """The methods' summaries by label, the scores that any of them has, and the label of the baseline."""

    summaries: dict[str, Summary]
    columns: dict[str, Column]
    baseline: str

    @property
    def scenes(self) -> list[str]:
        """Return the scenes' names."""
        return self.summaries[self.baseline].scenes


def defined_columns(runs: list[Run], columns: dict[str, Column]) -> dict[str, Column]:
    """Return the columns whose score is defined on any scene, the leading one first."""
    outcomes = [outcome for run in runs for outcome in run.outcomes.values()]
    return {
        name: column
        for name, column in columns.items()
        if any(not math.isnan(outcome.scores.get(name, math.nan)) for outcome in outcomes)
    }


def summarise(runs: list[Run]) -> dict[str, Summary]:
    """Group runs by label, in their order."""
    labels = dict.fromkeys(run.entrant.label for run in runs)
    return {label: Summary([run for run in runs if run.entrant.label == label]) for label in labels}
