"""Exposure tables with named columns, as a spreadsheet or exiftool writes them."""

import csv
import re

from lightning_hdr.errors import require

_COLUMNS = {
    "file": r"(source ?)?(file|image|frame|photo) ?(name)?|name",
    "stops": r"(relative |exposure )?(evs?|stops?)( offset)?|(exposure ?)?(bias|compensation)( ?value)?",
    "time": r"(exposure ?time|shutter ?(speed|time)?|time|seconds)( \(?(s|ms|sec|seconds)\)?)?",
    "exposure": r"exposures?( \(?\w+\)?)?",
    "iso": r"iso\b.*|isospeed\w*|(photographic ?)?sensitivity",
    "aperture": r"aperture|f[ /-]?(number|stop)?",
}
_EXPOSURES = ("time", "stops", "exposure")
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


def _table(lines: list[str]) -> tuple[list[str], list[list[str]]] | None:
    """Return the titles and rows under the first header that names an exposure and another column."""
    for start, separator in ((start, each) for start in range(len(lines)) for each in "\t;, "):
        titles = _cells(lines[start], separator)
        kinds = set(map(_kind, titles))
        # A sentence also splits at spaces, so there each word must be a column's name.
        if not kinds & set(_EXPOSURES) or len(kinds - {None}) < 2 or (separator == " " and None in kinds):
            continue
        rows = [_cells(line, separator) for line in lines[start + 1 :] if not re.match(r"\s*(#|//|%)", line)]
        rows = [row for row in rows if len(row) > 1]
        if not rows or (separator == " " and any(len(row) != len(titles) for row in rows)):
            return None
        for row in rows:
            message = f"the row '{separator.join(row)}' has more cells than the header; put decimal commas in quotes"
            require(len(row) <= len(titles), message)
        return titles, [row + [""] * (len(titles) - len(row)) for row in rows]
    return None


def split_columns(text: str) -> dict[str, str] | None:
    """Return the columns of a lower-case table that tell of exposure, or None if it has no header that names one.

    The first key is `time`, `stops` or `exposure`; `iso` and `aperture` follow if they add to it. Each value is a plain
    exposure list: the column's title, then a line per row with the file's name, if there is one, and the cell.
    """
    lines = text.splitlines()
    if not (table := _table(lines)):
        ambiguous = re.search(_UNQUOTED_PAIR, "\n".join(lines))
        message = "may hold two columns or a decimal comma: add a header such as file,ev,iso"
        require(not ambiguous, f"'{ambiguous and ambiguous[0]}' {message}")
        return None
    titles, rows = table
    places: dict[str | None, int] = {}
    for place, title in enumerate(titles):
        if _kind(title) == "file" or not any(":" in row[place] for row in rows):  # That would be the time of day.
            places.setdefault(_kind(title), place)
    names = [f"{row[places['file']]};" if "file" in places else "" for row in rows]
    if all(name[:-1].isdecimal() for name in names):  # The frames are numbered, not named.
        rows, names = sorted(rows, key=lambda row: int(row[places["file"]])), [""] * len(rows)

    def varies(kind: str) -> bool:
        return len({row[places[kind]] for row in rows}) > 1

    stated = [kind for kind in _EXPOSURES if kind in places]
    require(stated, "none of its columns holds exposures")
    main = next(filter(varies, stated), stated[0])
    # Stops that vary are the whole exposure.
    gains = [kind for kind in ("iso", "aperture") if kind in places and not (main == "stops" and varies(main))]
    columns = {}
    for kind in (main, *gains):
        cells = (re.sub(r"^(iso|f/?) ?", "", row[places[kind]]) for row in rows)
        title = titles[places[kind]] if kind in ("time", "exposure") else "stops"  # Stops are read as they are.
        columns[kind] = "\n".join([title, *map(str.__add__, names, cells)])
    return columns
