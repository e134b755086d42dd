"""Tables as Markdown, LaTeX and CSV. Whatever a name holds, it stays text."""

import math
import re
from collections.abc import Callable

from lightning_hdr.comparison.tables import Cell, Table
from lightning_hdr.evaluation.rows import csv_text

PACKAGES = r"% Needs \usepackage{booktabs,graphicx}."
_ONE_COLUMN = 4  # A table with more columns spans both columns of a page.

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a row's end or an \item, these would be read as arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{GREEK SMALL LETTER MU}": r"$\mu$",
    "\N{MICRO SIGN}": r"$\mu$",
}


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def markdown_text(text: str) -> str:
    """Escape text for a Markdown cell, heading or list item."""
    return re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.)", r"\\\1", _one_line(text))


def latex_text(text: str) -> str:
    """Escape text for LaTeX, and keep its hyphens from joining into dashes."""
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))


def _cells(row: list[Cell], escape: Callable[[str], str], bold: str, note: Callable[[str], str]) -> list[str]:
    return [
        (bold % escape(cell.text) if cell.bold else escape(cell.text)) + (f" {note(cell.note)}" if cell.note else "")
        for cell in row
    ]


def markdown(tables: list[Table], protocol: dict[str, str]) -> str:
    """Return a document of the tables and the protocol."""
    lines = []
    for table in tables:
        rule = ["---" if index < table.words else "--:" for index in range(len(table.headings))]
        rows = [
            list(map(markdown_text, table.headings)),
            rule,
            *(_cells(row, markdown_text, "**%s**", str) for row in table.rows),
        ]
        lines += [f"## {markdown_text(table.title)}", "", markdown_text(table.caption), ""]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    items = (f"- **{name}.** {markdown_text(text)}" for name, text in protocol.items())
    return "\n".join([*lines, "## Protocol", "", *items, ""])


def _latex_note(text: str) -> str:
    is_figure = not re.search("[a-z]", text)
    return rf"{{\scriptsize {latex_text(text).replace('-', '$-$') if is_figure else latex_text(text)}}}"


def _latex_heading(text: str, sign: int) -> str:
    arrow = {1: r" $\uparrow$", -1: r" $\downarrow$", 0: ""}[sign]
    return re.sub(r"\b(PSNR|SSIM)-mu\b", r"\1-$\\mu$", latex_text(text)) + arrow


def latex_table(table: Table, label: str = "") -> str:
    r"""Return one floating table, to `\input` in a document that loads booktabs and graphicx."""
    signs = [0] * table.words + list(table.signs or [0] * (len(table.headings) - table.words))
    rows = [list(map(_latex_heading, table.headings, signs))]
    for row in table.rows:
        cells = _cells(row, latex_text, r"\textbf{%s}", _latex_note)
        figures = [re.sub(r"^(\\textbf\{)?-", r"\1$-$", cell) for cell in cells[table.words :]]
        rows.append(cells[: table.words] + figures)
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    caption = ". ".join(filter(None, [table.title, table.caption]))
    environment = "table" if len(table.headings) <= _ONE_COLUMN else "table*"
    lines = [
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\caption{{{latex_text(caption)}}}" + rf"\label{{{label}}}" * bool(label),
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * table.words:r<{len(table.headings)}}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join([*lines, ""])


def latex(tables: list[Table], protocol: dict[str, str]) -> str:
    """Return all tables and the protocol."""
    items = (rf"\item[{name}] {latex_text(text)}" for name, text in protocol.items())
    return "\n".join([PACKAGES, *map(latex_table, tables), r"\begin{description}", *items, r"\end{description}", ""])


def csv_table(table: Table) -> str:
    """Return a table's names and its figures at full precision."""
    rows = [
        [f"{cell.text} {cell.note}".strip() if math.isnan(cell.value) else cell.value for cell in row]
        for row in table.rows
    ]
    return csv_text([table.headings, *rows])
