"""Plot the scores of finished comparisons, one panel each."""

import argparse
import csv
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_hdr.comparison.scoring import COLUMNS


def draw(panel: Axes, rows: list[dict[str, str]], column: str) -> None:
    """Draw a column of `summary.csv` as a dot per method, with its 95% interval."""
    for place, row in enumerate(rows):
        mean, low, high = (float(row[column + end] or "nan") for end in ("", "_low", "_high"))
        panel.errorbar(mean, place, xerr=[[mean - low], [high - mean]], fmt="o", color="tab:blue", capsize=2)
    panel.set_yticks(range(len(rows)), [row["method"] for row in rows], parse_math=False)
    score = column.removesuffix("_difference")
    panel.set_xlabel(COLUMNS[score].title + ("" if score == column else ", from the baseline"))
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.grid(axis="x", alpha=0.3)


def main() -> None:
    """Write the plot."""
    parser = argparse.ArgumentParser("python -m experiments.plot", description=__doc__)
    parser.add_argument("panels", nargs="+", metavar="FOLDER:COLUMN", help="a comparison and a column of its summary")
    parser.add_argument("--out", type=Path, required=True, help="the plot's file")
    options = parser.parse_args()
    figure, longest = Figure(layout="constrained"), 0
    for panel, given in zip(figure.subplots(1, len(options.panels), squeeze=False)[0], options.panels, strict=True):
        folder, _, column = given.rpartition(":")
        rows = list(csv.DictReader(Path(folder, "summary.csv").read_text(encoding="utf-8-sig").splitlines()))
        draw(panel, rows, column)
        panel.set_title(Path(folder).name, parse_math=False)
        longest = max(longest, len(rows))
    figure.set_size_inches(4.6 * len(options.panels), 1.1 + 0.26 * longest)
    figure.savefig(options.out, dpi=100)


if __name__ == "__main__":
    main()
