"""A comparison's tables, before any markup."""

import math
from collections.abc import Callable
from typing import NamedTuple

from lightning_hdr.comparison.scoring import COLUMNS
from lightning_hdr.comparison.settings import Quote
from lightning_hdr.comparison.statistics import Interval, Summary

_COSTS = {
    "seconds": "Seconds",
    "peak_mb": "Peak memory (MB)",
    "gpu_mb": "GPU memory (MB)",
    "parameters": "Parameters",
    "gflops": "GFLOP",
}


class Cell(NamedTuple):
    """A cell's text, the number that it sorts by, an interval in smaller print, and whether it stands out."""

    text: str = ""
    value: float = math.nan
    note: str = ""
    bold: bool = False


class Table(NamedTuple):
    """A table whose first `words` columns hold text and the others numbers."""

    title: str
    caption: str
    headings: list[str]
    rows: list[list[Cell]]
    words: int = 1


def score_names(summaries: dict[str, Summary]) -> list[str]:
    """Return the scores that are defined on any scene, the leading one first."""
    outcomes = [each for summary in summaries.values() for run in summary.runs for each in run.outcomes.values()]
    return [name for name in COLUMNS if any(not math.isnan(each.scores.get(name, math.nan)) for each in outcomes)]


def _cell(interval: Interval, name: str, sign: str = "") -> Cell:
    mean, low, high = (f"{value:{sign}z.{COLUMNS[name].decimals}f}" for value in interval)
    if math.isnan(interval.mean):
        return Cell()
    return Cell(mean, interval.mean, "" if math.isnan(interval.low) else f"[{low}, {high}]")


def _rows(summaries: dict[str, Summary], names: list[str], cell: Callable[[Summary, str], Cell]) -> list[list[Cell]]:
    def row(summary: Summary) -> list[Cell]:
        failed = Cell("failed", note=f"({summary.failed} of {len(summary.scenes)})")
        return [failed if summary.failed else cell(summary, name) for name in names]

    return [[Cell(label), *row(summary)] for label, summary in summaries.items()]


def _scores(summaries: dict[str, Summary], names: list[str], quoted: list[Quote]) -> list[list[Cell]]:
    rows = _rows(summaries, names, lambda summary, name: _cell(summary.score(name), name))
    for index, name in enumerate(names, 1):
        measured = [row[index] for row in rows if not math.isnan(row[index].value)]
        best = max(measured, key=lambda cell: COLUMNS[name].sign * cell.value, default=None)
        for row in rows:
            row[index] = row[index]._replace(bold=best is not None and row[index].text == best.text)
    for quote in quoted:
        cells = (_cell(Interval(quote.scores.get(name, math.nan)), name) for name in names)
        rows.append([Cell(f"{quote.method} (quoted)"), *cells])
    return rows


def _cost(value: float) -> Cell:
    return Cell() if math.isnan(value) else Cell(f"{value:,.0f}" if value >= 100 else f"{value:.3g}", value)


def build_tables(summaries: dict[str, Summary], baseline: str, quoted: list[Quote]) -> list[Table]:
    """Return the scores and costs, and the differences, seeds and failures where there are any."""
    shown = {*score_names(summaries), *(name for quote in quoted for name in quote.scores)}
    names = [name for name in COLUMNS if name in shown]
    headings = ["Method", *(COLUMNS[name].title for name in names)]

    def difference(summary: Summary, name: str) -> Cell:
        interval = summary.score(name, summaries[baseline])
        return _cell(interval, name, "+")._replace(bold=interval.low > 0 or interval.high < 0)

    def spread(summary: Summary, name: str) -> Cell:
        return _cell(Interval(summary.spread(name)), name)

    on_gpu = any(summary.costs()["gpu_mb"] >= 0 for summary in summaries.values())
    costs = [name for name in _COSTS if name != "gpu_mb" or on_gpu]
    others = {label: each for label, each in summaries.items() if label != baseline}
    seeded = {f"{label} ({len(each.runs)} seeds)": each for label, each in summaries.items() if len(each.runs) > 1}
    failures = [
        [Cell(label), Cell(run.entrant.source), Cell(scene), Cell(outcome.error)]
        for label, summary in summaries.items()
        for run in summary.runs
        for scene, outcome in run.outcomes.items()
        if outcome.error
    ]
    tables = [
        Table(
            "Scores",
            "Means over the scenes, with 95% intervals. The best measured score is bold.",
            headings,
            _scores(summaries, names, quoted),
        ),
        Table(
            f"Differences from {baseline}",
            f"{baseline} failed, so there are none."
            if summaries[baseline].failed
            else "Means of the differences on each scene. Bold where the 95% interval excludes zero.",
            headings,
            _rows(others, names, difference),
        ),
        Table("Spread over seeds", "Standard deviation of the seeds' means.", headings, _rows(seeded, names, spread)),
        Table(
            "Costs",
            "Median seconds and greatest memory for one scene; operations on the first scene.",
            ["Method", *(_COSTS[name] for name in costs)],
            _rows(summaries, costs, lambda summary, name: _cost(summary.costs()[name])),
        ),
        Table(
            "Failures",
            "A method that failed on any scene has no mean.",
            ["Method", "Source", "Scene", "Cause"],
            failures,
            4,
        ),
    ]
    return [table for table in tables if table.rows]
