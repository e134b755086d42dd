"""Robustness: every method's scores as one setting of the test data changes."""

from pathlib import Path
from typing import Any, NamedTuple

from lightning_hdr.comparison.entrants import STAND_IN
from lightning_hdr.comparison.scoring import Column
from lightning_hdr.comparison.statistics import Summary
from lightning_hdr.comparison.tables import Table, failure_cell, label_cell, score_cell, with_best_in_bold
from lightning_hdr.errors import InputError, naming, require, unknown
from lightning_hdr.files.plots import save_plot
from lightning_hdr.recorded import argument_names

FILES = ("curves.csv", "curves.png", "curves.pdf")
_SHOWN = ("wrong_percent", "psnr_judged", "psnr_mu", "psnr_mu_clean")  # The scores that get a table and a panel.
_WIDE_RANGE = 30  # Values that span a greater ratio get a logarithmic axis.
_MARKERS = "osD^vP*X"  # With ten colours, they tell forty methods apart, also in grey.


def varied_data(data: Any, vary: dict[str, list[Any]]) -> list[Any]:
    """Return a copy of a data module for each value of the one setting in `vary`."""
    require(len(vary) <= 1, "vary takes one setting")
    copies = []
    for given, values in vary.items():
        name = given.removeprefix("data.")
        if name not in argument_names(type(data)):
            raise unknown("data setting", name, argument_names(type(data)))
        require(len(values) > 1, f"vary needs two values or more for {name}")
        for value in values:
            is_range = isinstance(getattr(data, name, None), tuple | list) and not isinstance(value, tuple | list)
            with naming(f"{name} {value}"):
                try:
                    copies.append(type(data)(**data.settings | {name: (value, value) if is_range else value}))
                except TypeError as error:
                    raise InputError("is not a value that this setting takes") from error
    return copies


class Curves(NamedTuple):
    """The name of a setting, its values, the methods' summaries at each, and the scores that they have."""

    setting: str
    values: list[Any]
    summaries: list[dict[str, Summary]]
    columns: dict[str, Column]

    def _shown(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if name in _SHOWN}

    def rows(self) -> list[tuple[str, dict[str, object]]]:
        """Return a row for each method and value, with every score's mean and interval."""
        rows = []
        for label in self.summaries[0]:
            for value, summaries in zip(self.values, self.summaries, strict=True):
                errors = (each.error for run in summaries[label].runs for each in run.outcomes.values() if each.error)
                row = {f"test_{self.setting}": value, "error": next(errors, "")}
                for name in self.columns:
                    row |= dict(zip((name, f"{name}_low", f"{name}_high"), summaries[label].score(name), strict=True))
                rows.append((label, row))
        return rows

    def tables(self) -> list[Table]:
        """Return a table for each main score, with a column for each value."""
        headings = ["Method", *(f"Tested at {self.setting} {value}" for value in self.values)]
        caption = "Means with 95% intervals. Only the test data change; no method is trained again."
        tables = []
        for name, column in self._shown().items():
            rows = []
            for label, first in self.summaries[0].items():
                along = (summaries[label] for summaries in self.summaries)
                cells = (failure_cell(each) if each.failed else score_cell(each.score(name), column) for each in along)
                rows.append([label_cell(label, first), *cells])
            signs = (column.sign,) * len(self.values)
            title = f"{column.title} against {self.setting}"
            tables.append(Table(title, caption, headings, with_best_in_bold(rows, signs), signs=signs))
        return tables

    def plot(self, paths: list[Path]) -> None:
        """Draw a panel for each main score, with a line and a band for each method."""
        from matplotlib.figure import Figure  # Slow to import, and most comparisons draw no curves.

        shown = self._shown()
        figure = Figure((4.2 * max(1, len(shown)) + 2, 3.4), layout="constrained")
        are_numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in self.values)
        order = sorted(range(len(self.values)), key=lambda index: self.values[index] if are_numbers else index)
        places = [self.values[index] if are_numbers else index for index in order]
        lines = {}
        for number, (name, column) in enumerate(shown.items(), 1):
            panel = figure.add_subplot(1, len(shown), number)
            for index, (label, first) in enumerate(self.summaries[0].items()):
                means, lows, highs = zip(*(self.summaries[each][label].score(name) for each in order), strict=True)
                (line,) = panel.plot(places, means, marker=_MARKERS[index % len(_MARKERS)], markersize=4)
                panel.fill_between(places, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
                lines[f"{label} {STAND_IN}" if first.stand_in else label] = line
            if are_numbers and places[0] > 0 and places[-1] / places[0] > _WIDE_RANGE:
                panel.set_xscale("log")
            panel.set_xticks(places, [str(self.values[index]) for index in order], parse_math=False)
            panel.minorticks_off()
            panel.set_xlabel(f"{self.setting} of the test data", parse_math=False)
            panel.set_ylabel(column.title.replace("-mu", "-\N{GREEK SMALL LETTER MU}"))
            panel.grid(alpha=0.25)
        legend = figure.legend(lines.values(), list(lines), loc="outside right upper", frameon=False, fontsize=8)
        for text in legend.get_texts():
            text.set_parse_math(False)
        for path in paths:
            save_plot(figure, path)
