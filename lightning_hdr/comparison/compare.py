"""A whole comparison: from methods and a data module to the files of its report."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightning_hdr.comparison import curves, markup, report_page
from lightning_hdr.comparison.entrants import Entrant, resolve
from lightning_hdr.comparison.outside_scores import Scores, read_scores
from lightning_hdr.comparison.protocol import describe, describe_data
from lightning_hdr.comparison.runner import Case, MethodRunner, Run, store_cases
from lightning_hdr.comparison.saved import INDEX, SavedResults
from lightning_hdr.comparison.scoring import COSTS, Scorer
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.sheets import Sheets, build_sheets
from lightning_hdr.comparison.statistics import Results, defined_columns, summarise
from lightning_hdr.comparison.stored import write_input
from lightning_hdr.comparison.tables import Table, build_tables, paper_table
from lightning_hdr.comparison.worker import read_case
from lightning_hdr.errors import require, unknown
from lightning_hdr.evaluation.rows import write_csv
from lightning_hdr.files.atomic import write_text

FILES = ("report.html", "tables.md", "tables.tex", "table.tex", "scenes.csv", "summary.csv", INDEX, *curves.FILES)
"""What a comparison may write into its folder."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """A finished comparison. A notebook shows its tables.

    Attributes:
        folder: Holds its files.
        sheets: The rows of `scenes.csv`, `summary.csv` and `curves.csv` by stem, each with its method's label.
        tables: The tables of the report.
        protocol: How the figures were taken, by topic.
        reused: How many results an earlier run had left.
    """

    folder: Path
    sheets: Sheets
    tables: list[Table]
    protocol: dict[str, str]
    reused: int

    @property
    def scores(self) -> dict[str, dict[str, Any]]:
        """Return each method's row of `summary.csv`, as in `scores["flowmerge"]["psnr_mu"]`."""
        return dict(self.sheets["summary"])

    @property
    def failures(self) -> list[str]:
        """Return a line for each scene on which a method failed."""
        lines = [f"{label} on {row['scene']}: {row['error']}" for label, row in self.sheets["scenes"] if row["error"]]
        return lines + [f"{label}: {row['error']}" for label, row in self.sheets.get("curves", []) if row["error"]]

    @property
    def report(self) -> Path:
        """Return the file of the report page."""
        return self.folder / "report.html"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Comparison(folder='{self.folder}', methods={list(self.scores)})"

    def _repr_markdown_(self) -> str:
        return markup.markdown(self.tables, self.protocol)


def _check_methods(settings: Settings, entrants: list[Entrant]) -> None:
    """Refuse what would only show after the methods have run."""
    labels = [entrant.label for entrant in entrants]
    if settings.baseline is not None and settings.baseline not in labels:
        raise unknown("baseline", settings.baseline, labels)
    scalable = [entrant.label for entrant in entrants if entrant.kind in ("results", "code")]
    for label in settings.rescale:
        require(label in scalable, f"rescale names '{label}', which is not the label of a folder of results or of code")
    has_stored = any(entrant.kind == "results" for entrant in entrants)
    require(not (settings.vary and has_stored), "vary makes new inputs, for which a folder holds no results")
    taken = settings.save_inputs and Path(settings.save_inputs).exists()
    require(not taken, f"{settings.save_inputs}: exists, but --save_inputs takes a new folder")
    require(settings.pictures >= 0 and settings.peak_luminance > 0, "pictures and peak_luminance must be positive")
    require(
        re.fullmatch(r"[\w:.-]*", settings.latex.label, re.ASCII), "a LaTeX label holds letters, digits and : . - _"
    )


def _named_scores(settings: Settings, scorer: Scorer) -> set[str]:
    """Return the scores that quotes and the paper's table name, all of which must exist."""
    quoted = {name for quote in settings.quoted for name in quote.scores}
    wanted = set(settings.latex.columns) - set(COSTS)
    for kind, names in {"quoted score": quoted, "column": wanted, "score": set(settings.lower_is_better)}.items():
        for name in names - set(scorer.columns):
            raise unknown(kind, name, scorer.columns)
    return quoted | wanted


def _cases(data: Any, entrants: list[Entrant], split: str, folder: Path) -> list[Case]:
    data.seen = data.seen | {scene for entrant in entrants for scene in entrant.seen}
    data.setup("test")
    return store_cases(data.test_dataloader() if split == "test" else data.val_dataloader(), folder)


def _outside_scores(paths: list[str], entrants: list[Entrant], cases: list[Case], scorer: Scorer) -> list[Scores]:
    """Read the files of scores, and add their columns."""
    found = []
    for path in paths:
        names, scores = read_scores(Path(path), entrants, [case.name for case in cases])
        for name in names:
            scorer.add_column(name)
        found.append(scores)
    return found


def _save_scenes(settings: Settings, entrants: list[Entrant], cases: list[Case], out: Path) -> SavedResults | None:
    """Write the inputs and the targets that were asked for, and return what takes the results."""
    saved = None
    if settings.save_results:
        folder = out / "results" if settings.save_results is True else Path(settings.save_results)
        saved = SavedResults(folder, entrants, [case.name for case in cases])
    for case in cases if saved or settings.save_inputs else ():
        sample = read_case(case.path)
        if saved:
            saved.write_scene(sample)
        if settings.save_inputs:
            write_input(Path(settings.save_inputs), sample)
    return saved


def _write_tables(comparison: Comparison, results: Results, settings: Settings) -> None:
    out = comparison.folder
    for name, rows in comparison.sheets.items():
        write_csv(out / f"{name}.csv", "method", rows)
    write_text(out / "tables.md", markup.markdown(comparison.tables, comparison.protocol))
    write_text(out / "tables.tex", markup.latex(comparison.tables, comparison.protocol))
    table = markup.latex_table(paper_table(results, settings.quoted, settings.latex), settings.latex.label)
    write_text(out / "table.tex", f"{markup.PACKAGES}\n{table}")


def run_comparison(
    data: Any,
    methods: Sequence[Any],
    metrics: Mapping[str, Callable[..., Any]],
    settings: Settings,
    plugins: list[str],
    out: Path,
    on_start: Callable[[], None],
) -> Comparison:
    """Score the methods on a `SceneDataModule`, and write the report into `out`. `on_start` follows the checks."""
    entrants = resolve(methods, data.task)
    _check_methods(settings, entrants)
    scorer = Scorer(settings, metrics)
    sources = [data, *curves.varied_data(data, settings.vary)]
    with TemporaryDirectory() as folder:
        groups = [_cases(each, entrants, settings.split, Path(folder, str(n))) for n, each in enumerate(sources)]
        cases = groups[0]
        distinct = {tuple(case.digest for case in group) for group in groups[1:]}
        require(len(distinct) != 1, f"{', '.join(settings.vary)} does not change the test data")
        outside = _outside_scores(settings.scores, entrants, cases, scorer)
        named = _named_scores(settings, scorer)
        runner = MethodRunner(data.task, settings, scorer, plugins, out / "cache")
        saved = _save_scenes(settings, entrants, cases, out)
        on_start()
        for stale in (INDEX, *curves.FILES):
            (out / stale).unlink(missing_ok=True)

        runs: list[list[Run]] = []  # By entrant, then by group of cases.
        for entrant in entrants:
            is_first_seed = all(earlier[0].entrant.label != entrant.label for earlier in runs)
            runs.append(runner.run(entrant, groups, is_first_seed and settings.pictures > 0, saved))
        main, *varied = map(list, zip(*runs, strict=True))
        for scores in outside:
            for (index, scene), taken in scores.items():
                main[index].outcomes[scene].scores |= taken if not main[index].outcomes[scene].error else {}

        shown = {*defined_columns(main, scorer.columns), *named}
        columns = {name: column for name, column in scorer.columns.items() if name in shown}
        results = Results(summarise(main), columns, settings.baseline or entrants[0].label)
        sheets = build_sheets(results)
        tables = build_tables(results, settings.quoted)
        for setting, values in settings.vary.items():
            everywhere = defined_columns([run for group in varied for run in group], scorer.columns)
            lines = curves.Curves(setting.removeprefix("data."), values, list(map(summarise, varied)), everywhere)
            sheets["curves"] = lines.rows()
            tables[1:1] = lines.tables()
            lines.plot([out / "curves.png", out / "curves.pdf"])
        display = scorer.vdp.display if scorer.vdp else ""
        protocol = describe(data.task, describe_data(data, settings.split), cases, main, settings, display)
        comparison = Comparison(out, sheets, tables, protocol, runner.reused)
        _write_tables(comparison, results, settings)
        write_text(comparison.report, report_page.render(results, tables, protocol, cases, settings.pictures, out))
    if saved:
        first_seeds = {label: summary.runs[0].outcomes for label, summary in results.summaries.items()}
        by_scene = {label: {scene: each.scores for scene, each in own.items()} for label, own in first_seeds.items()}
        saved.write_index(out, by_scene, columns)
    return comparison
