"""Tables as Markdown and as LaTeX. Whatever a name holds, it stays text."""

import re
from collections.abc import Callable

from lightning_hdr.comparison.tables import Cell, Table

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
        rows = [table.headings, rule, *(_cells(row, markdown_text, "**%s**", str) for row in table.rows)]
        lines += [f"## {markdown_text(table.title)}", "", markdown_text(table.caption), ""]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    items = (f"- **{name}.** {markdown_text(text)}" for name, text in protocol.items())
    return "\n".join([*lines, "## Protocol", "", *items, ""])


def latex(tables: list[Table], protocol: dict[str, str]) -> str:
    r"""Return the tables and the protocol, to `\input` in a document that loads booktabs and graphicx."""

    def note(text: str) -> str:
        return rf"{{\scriptsize {text.replace('-', '$-$')}}}"

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        rows = [_cells(row, latex_text, r"\textbf{%s}", note) for row in table.rows]
        rows = [
            row[: table.words] + [re.sub(r"^(\\textbf\{)?-", r"\1$-$", each) for each in row[table.words :]]
            for row in rows
        ]
        head, *body = (" & ".join(row) + r" \\" for row in [list(map(latex_text, table.headings)), *rows])
        lines += [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{latex_text(table.title)}. {latex_text(table.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * table.words:r<{len(table.headings)}}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    items = (rf"\item[{name}] {latex_text(text)}" for name, text in protocol.items())
    return "\n".join([*lines, r"\begin{description}", *items, r"\end{description}", ""])
