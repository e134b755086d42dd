"""A comparison's tables, before any markup."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lightning_hdr.comparison.entrants import STAND_IN
from lightning_hdr.comparison.scoring import COSTS, Column
from lightning_hdr.comparison.settings import PaperTable, Quote
from lightning_hdr.comparison.statistics import Interval, Results, Summary

LEAST_SCENES = 10
"""With fewer scenes, a bootstrap's intervals are too narrow to call a difference significant."""

_ABOUT_STAND_INS = " A small stand-in has a paper's design, but not its size, its training or its results."


class Cell(NamedTuple):
    """A cell's text, the number that it sorts by, a note in smaller print, and whether it stands out."""

    text: str = ""
    value: float = math.nan
    note: str = ""
    bold: bool = False


class Table(NamedTuple):
    """A table whose first `words` columns hold text and the others numbers.

    `signs` has, for each column of numbers, 1 if higher is better and -1 if lower is. It may be empty.
    """

    title: str
    caption: str
    headings: list[str]
    rows: list[list[Cell]]
    words: int = 1
    signs: tuple[int, ...] = ()


def score_cell(interval: Interval, column: Column, sign: str = "") -> Cell:
    """Return a mean with its interval; `sign` is `+` for a difference."""
    if math.isnan(interval.mean):
        return Cell()
    mean, low, high = (f"{value:{sign}z.{column.decimals}f}" for value in interval)
    return Cell(mean, interval.mean, "" if math.isnan(interval.low) else f"[{low}, {high}]")


def _cost_cell(summary: Summary, name: str) -> Cell:
    value = summary.costs()[name]
    return Cell() if math.isnan(value) else Cell(f"{value:,.0f}" if value >= 100 else f"{value:.3g}", value)


def label_cell(label: str, summary: Summary) -> Cell:
    """Return a method's name, marked if it only stands in for a paper's network."""
    return Cell(label, note=STAND_IN if summary.stand_in else "")


def failure_cell(summary: Summary) -> Cell:
    """Return what a method that failed on some scenes has in place of a mean."""
    return Cell("failed", note=f"({summary.failed} of {len(summary.scenes)})")


def _rows(summaries: Mapping[str, Summary], names: list[str], cell: Callable[[Summary, str], Cell]) -> list[list[Cell]]:
    return [
        [
            label_cell(label, summary),
            *(failure_cell(summary) if summary.failed else cell(summary, name) for name in names),
        ]
        for label, summary in summaries.items()
    ]


def with_best_in_bold(rows: list[list[Cell]], signs: tuple[int, ...]) -> list[list[Cell]]:
    """Mark the best figure of each column after the first, in place."""
    for index, sign in enumerate(signs, 1):
        measured = [row[index] for row in rows if not math.isnan(row[index].value)]
        best = max(measured, key=lambda cell: sign * cell.value, default=None)
        for row in rows:
            row[index] = row[index]._replace(bold=best is not None and row[index].text == best.text)
    return rows


def _scores(results: Results, names: list[str], quoted: list[Quote], cell: Callable[[Summary, str], Cell]) -> Table:
    """Return the measured and the quoted rows for these scores and costs."""
    columns = [results.columns.get(name) or Column(COSTS[name], 0, -1) for name in names]
    signs = tuple(column.sign for column in columns)
    rows = with_best_in_bold(_rows(results.summaries, names, cell), signs)
    for quote in quoted:
        figures = (Interval(quote.scores.get(name, math.nan)) for name in names)
        rows.append([Cell(f"{quote.method} (quoted)"), *map(score_cell, figures, columns)])
    caption = "The best measured figure is bold."
    if any(summary.stand_in for summary in results.summaries.values()):
        caption += _ABOUT_STAND_INS
    return Table("Scores", caption, ["Method", *(column.title for column in columns)], rows, signs=signs)


def paper_table(results: Results, quoted: list[Quote], wanted: PaperTable) -> Table:
    """Return the one table of a paper, with the spread over seeds beside each mean."""

    def cell(summary: Summary, name: str) -> Cell:
        if name in COSTS:
            return _cost_cell(summary, name)
        mean = score_cell(summary.score(name), results.columns[name])
        spread = score_cell(Interval(summary.spread(name)), results.columns[name]).text
        notes = [spread and f"\N{PLUS-MINUS SIGN} {spread}", mean.note * wanted.intervals]
        return mean._replace(note=" ".join(filter(None, notes)))

    table = _scores(results, wanted.columns or list(results.columns), quoted, cell)
    caption = f"Means over {len(results.scenes)} scenes"
    if any(len(summary.runs) > 1 for summary in results.summaries.values()):
        caption += ", \N{PLUS-MINUS SIGN} the standard deviation over training seeds"
    if wanted.intervals:
        caption += ", with 95% intervals"
    return table._replace(title="", caption=wanted.caption or f"{caption}. {table.caption}")


def scene_table(results: Results, name: str) -> Table:
    """Return one score of each method's first seed, with a row for each scene."""
    column = results.columns[name]
    rows = []
    for scene in results.scenes:
        scores = (summary.runs[0].outcomes[scene].scores.get(name, math.nan) for summary in results.summaries.values())
        rows.append([Cell(scene), *(score_cell(Interval(score), column) for score in scores)])
    labels = (f"{label} {STAND_IN * summary.stand_in}".strip() for label, summary in results.summaries.items())
    return Table(f"{column.title} by scene", "Each method's first seed.", ["Scene", *labels], rows)


def _differences(results: Results) -> Table:
    baseline = results.summaries[results.baseline]

    def cell(summary: Summary, name: str) -> Cell:
        interval = summary.score(name, baseline)
        scenes = sum(not math.isnan(value) for value in summary.values(name)[0])
        is_clear = scenes >= LEAST_SCENES and (interval.low > 0 or interval.high < 0)
        return score_cell(interval, results.columns[name], "+")._replace(bold=is_clear)

    caption = "Means of the differences on each scene. Bold where the 95% interval excludes zero."
    if len(results.scenes) < LEAST_SCENES:
        caption = f"Means of the differences on each scene. With under {LEAST_SCENES} scenes, none is marked as clear."
    if baseline.failed:
        caption = f"{results.baseline} failed, so there are none."
    others = {label: each for label, each in results.summaries.items() if label != results.baseline}
    headings = ["Method", *(column.title for column in results.columns.values())]
    return Table(f"Differences from {results.baseline}", caption, headings, _rows(others, list(results.columns), cell))


def _spreads(results: Results) -> Table:
    def cell(summary: Summary, name: str) -> Cell:
        return score_cell(Interval(summary.spread(name)), results.columns[name])

    summaries = results.summaries.items()
    seeded = {f"{label} ({len(each.runs)} seeds)": each for label, each in summaries if len(each.runs) > 1}
    headings = ["Method", *(column.title for column in results.columns.values())]
    rows = _rows(seeded, list(results.columns), cell)
    return Table("Spread over seeds", "Standard deviation of the seeds' means.", headings, rows)


def _costs(results: Results) -> Table:
    on_gpu = any(summary.costs()["gpu_mb"] >= 0 for summary in results.summaries.values())
    names = [name for name in COSTS if name != "gpu_mb" or on_gpu]
    caption = "Median seconds and greatest memory for one scene; operations on the first scene."
    rows = _rows(results.summaries, names, _cost_cell)
    return Table("Costs", caption, ["Method", *(COSTS[name] for name in names)], rows, signs=(-1,) * len(names))


def _failures(results: Results) -> Table:
    rows = [
        [Cell(label), Cell(run.entrant.source), Cell(scene), Cell(outcome.error)]
        for label, summary in results.summaries.items()
        for run in summary.runs
        for scene, outcome in run.outcomes.items()
        if outcome.error
    ]
    caption = "A method that failed on any scene has no mean."
    return Table("Failures", caption, ["Method", "Source", "Scene", "Cause"], rows, words=4)


def build_tables(results: Results, quoted: list[Quote]) -> list[Table]:
    """Return the scores and costs, and the differences, seeds and failures where there are any."""
    columns = results.columns
    scores = _scores(results, list(columns), quoted, lambda each, name: score_cell(each.score(name), columns[name]))
    scores = scores._replace(caption=f"Means over the scenes, with 95% intervals. {scores.caption}")
    tables = [scores, _differences(results), _spreads(results), _costs(results), _failures(results)]
    return [table for table in tables if table.rows]
