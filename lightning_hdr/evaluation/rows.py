"""Rows of named values as CSV and on the terminal."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from lightning_hdr.files.atomic import atomic

NamedRows: TypeAlias = Mapping[str, Mapping[str, object]] | Sequence[tuple[str, Mapping[str, object]]]
"""Rows by name, or as pairs where names repeat."""


def _pairs(rows: NamedRows) -> Sequence[tuple[str, Mapping[str, object]]]:
    return list(rows.items()) if isinstance(rows, Mapping) else rows


def _labels(rows: NamedRows) -> list[str]:
    return list(dict.fromkeys(label for _, row in _pairs(rows) for label in row))


def _cell(value: object, digits: int) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{digits}g}"
    return str(value)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from reading text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def csv_text(lines: Sequence[Sequence[object]]) -> str:
    """Return lines of cells as CSV. An undefined score is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(_as_text(value), 7) for value in line] for line in lines)
    return text.getvalue()


def write_csv(path: Path, heading: str, rows: NamedRows) -> None:
    """Write a row per name, under `heading`."""
    labels = _labels(rows)
    lines = [[name, *(row.get(label, "") for label in labels)] for name, row in _pairs(rows)]
    with atomic(path) as partial:
        partial.write_bytes(csv_text([[heading, *labels], *lines]).encode(errors="replace"))


def print_table(title: str, heading: str, rows: NamedRows) -> None:
    """Print a row per name, with four significant digits."""
    labels = _labels(rows)
    columns = (Column(Text(label), justify="right", overflow="fold") for label in labels)
    table = Table(Column(heading, overflow="fold"), *columns, title=Text(title), box=None, title_justify="left")
    for name, row in _pairs(rows):
        table.add_row(Text(name), *(Text(_cell(row.get(label, ""), 4)) for label in labels))
    console = Console()
    Console(width=console.width if console.is_terminal else 200).print(table)
