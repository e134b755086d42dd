"""Exposure tables with named columns, as a spreadsheet or exiftool writes them."""

import csv
import re

from lightning_hdr.errors import require

_COLUMNS = {
    "file": r"(source ?)?(file|image|frame|photo) ?(name)?|name",
    "stops": r"(relative |exposure )?(evs?|stops?)( offset)?|(exposure ?)?(bias|compensation)( ?value)?",
    "time": r"(exposure ?time|shutter ?(speed|time)?|time|seconds)( \(?(s|ms|sec|seconds)\)?)?",
    "exposure": r"exposures?( \(?\w+\)?)?",
    "iso": r"iso( ?speed)?|sensitivity",
    "aperture": r"aperture|f[ -]?(number|stop)?",
}
_UNQUOTED_PAIR = r"(?m)^[^\";\t\n]*\.[a-z]\w{1,3} *, *[-+]?\d+,\d+[ ,]*$"


def _cells(line: str, separator: str) -> list[str]:
    cells = [
        cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _kind(title: str) -> str | None:
    words = title.lstrip("# ").replace("_", " ")
    return next((kind for kind, pattern in _COLUMNS.items() if re.fullmatch(pattern, words)), None)


def split_columns(text: str) -> dict[str, str] | None:
    """Return the columns of a lower-case table that tell of exposure, or None if it has no header that names one.

    The keys are `stops`, `time` or `exposure`, and beside a time maybe `iso` and `aperture`. Each value is a plain
    exposure list: the column's title, then a line per row with the file's name, if there is one, and the cell.
    """
    lines = text.splitlines()
    for start, separator in ((start, each) for start in range(len(lines)) for each in "\t;, "):
        titles = _cells(lines[start], separator)
        places = {_kind(title): place for place, title in reversed(list(enumerate(titles)))}
        main = next((kind for kind in ("stops", "time", "exposure") if kind in places), None)
        # A sentence also splits at spaces, so there each word must be a column's name.
        if not main or len(places.keys() - {None}) < 2 or (separator == " " and None in places):
            continue
        rows = [_cells(line, separator) for line in lines[start + 1 :] if not re.match(r"\s*(#|//|%)", line)]
        rows = [row for row in rows if len(row) > 1]
        if separator == " " and any(len(row) != len(titles) for row in rows):
            return None
        for row in rows:
            require(
                len(row) <= len(titles),
                f"the row '{separator.join(row)}' has more cells than the header; put decimal commas in quotes",
            )
            row += [""] * (len(titles) - len(row))
        names = [f"{row[places['file']]};" if "file" in places else "" for row in rows]
        kinds = [main, *(kind for kind in ("iso", "aperture") if kind in places and main != "stops")]
        columns: dict[str, str] = {}
        for kind in kinds:
            cells = (re.sub(r"^(iso|f/?) ?", "", row[places[kind]]) for row in rows)
            title = "stops" if kind in ("stops", "iso", "aperture") else titles[places[kind]]  # Those stay as they are.
            columns[kind] = "\n".join([title, *map(str.__add__, names, cells)])
        return columns if rows else None
    ambiguous = re.search(_UNQUOTED_PAIR, "\n".join(lines))
    require(
        not ambiguous,
        f"'{ambiguous and ambiguous[0]}' may hold two columns or a decimal comma: add a header such as file,ev,iso",
    )
    return None
