"""The rows of a comparison's CSV files."""

import math
from typing import Any, TypeAlias

from lightning_hdr.comparison.statistics import Results, Summary

Sheets: TypeAlias = dict[str, list[tuple[str, dict[str, Any]]]]
"""By a file's stem, its rows as pairs of a method's label and the other cells."""


def _scene_rows(summaries: dict[str, Summary], names: list[str]) -> list[tuple[str, dict[str, object]]]:
    return [
        (
            label,
            {"source": run.entrant.source, "scene": scene}
            | {name: outcome.scores.get(name, math.nan) for name in names}
            | {
                "seconds": outcome.seconds,
                "peak_mb": outcome.peak_mb,
                "gpu_mb": outcome.gpu_mb,
                "error": outcome.error,
            },
        )
        for label, summary in summaries.items()
        for run in summary.runs
        for scene, outcome in run.outcomes.items()
    ]


def _summary_row(summary: Summary, baseline: Summary, names: list[str]) -> dict[str, object]:
    row: dict[str, object] = {"seeds": len(summary.runs), "scenes": len(summary.scenes), "failed": summary.failed}
    for name in names:
        for prefix, interval in ((name, summary.score(name)), (f"{name}_difference", summary.score(name, baseline))):
            row |= {prefix: interval.mean, f"{prefix}_low": interval.low, f"{prefix}_high": interval.high}
        row[f"{name}_seed_sd"] = summary.spread(name)
    return row | summary.costs() | {"stand_in": summary.stand_in}


def build_sheets(results: Results) -> Sheets:
    """Return a row per method and scene, as `scenes`, and a row per method, as `summary`."""
    summaries, columns, baseline = results
    rows = [(label, _summary_row(summary, summaries[baseline], list(columns))) for label, summary in summaries.items()]
    return {"scenes": _scene_rows(summaries, list(columns)), "summary": rows}
