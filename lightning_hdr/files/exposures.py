"""Exposure files as people type them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.exposure_tables import split_columns

MAX_BYTES = 65536
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_VALUE = re.compile(rf"(?:ev)?({_NUMBER})(?:/({_NUMBER}))?(ev|stops?|s|sec|secs|seconds?|ms)?")
_UNIT_WORDS = {
    "stops": r"\b(evs?|stops?)\b",
    "seconds": r"\b(s|secs?|seconds?|shutter)\b",
    "ms": r"\b(ms|milliseconds?)\b",
}
_IMAGE_NAME = re.compile(r"[^\s,;:=]+\.(?:tiff?|png|jpe?g|bmp|exr|hdr|npy|dng|cr[23]|nef|arw|raf|orf|rw2|pef)\b")
_COMMENT_SIGN = r"#|//|%"
_PLAIN_CHARACTERS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NO-BREAK SPACE}": " ", "\N{PLUS-MINUS SIGN}": "", '"': "", "'": ""}
)
_SPACES_IN_A_VALUE = re.compile(
    r"(?<=\d) *(/) *(?=\d)"  # 1 / 250
    r"|(?<=\d) +(?=[a-z])"  # 2 s
    r"|(?<=\bev) +(?=[-+\d])(?<!\d ev )(?<!\dev )"  # EV -2, unless that EV is the unit of the value before it
)
_SEPARATORS = r"[\s,;:=|\[\]()]+"


def _unit(text: str) -> str | None:
    """Return the unit that some words name, if they name just one."""
    units = [unit for unit, pattern in _UNIT_WORDS.items() if re.search(pattern, re.sub(r"[_\d]", " ", text))]
    return units[0] if len(units) == 1 else None


def _take_name(line: str, names: Sequence[str]) -> tuple[int | None, str]:
    """Return the index of the frame that a line names, and the line without that name.

    A line about an image that is not in the bracket gets index -1.
    """
    for spelling in (lambda name: name, lambda name: Path(name).stem):
        for index, name in enumerate(names):
            label = spelling(name.casefold())
            found = re.search(rf"(?:^|(?<=[\s,;])|^\S*[/\\]){re.escape(label)}(?=$|[\s,;:=])", line)
            if found and not _VALUE.fullmatch(label):
                return index, f"{line[: found.start()]} {line[found.end() :]}"
    return (-1, "") if _IMAGE_NAME.search(line) else (None, line)


def _values(lines: list[str], decimal_commas: bool) -> list[re.Match[str]] | None:
    """Return the values on the lines, or None if this reading of their commas leaves something else."""
    text = "\n".join(lines)
    if decimal_commas:
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = _SPACES_IN_A_VALUE.sub(r"\1", text)
    matches = [_VALUE.fullmatch(token) for token in re.split(_SEPARATORS, text) if token]
    return [match for match in matches if match] if all(matches) else None


def _split_label(line: str) -> tuple[str, str]:
    """Return the label and the values of a line such as `Stops: -2 0 2`. Other lines have no label."""
    label, separator, rest = line.rpartition(":" if ":" in line else "=")
    is_label = separator and re.search(r"[a-z]|^\d+$", label) and _values([rest], decimal_commas=False)
    return (label, rest) if is_label else ("", line)


def _holds_values(line: str) -> bool:
    """Tell whether a line is meant as values, even if they are mistyped."""
    only_figures = re.fullmatch(r"[-+\d\s.,;/]+", line) and re.search(r"\d", line)
    return _values([line], decimal_commas=False) is not None or bool(only_figures)


def _sort_lines(text: str, names: Sequence[str]) -> tuple[list[str], str]:
    """Return the lines that hold values, in the order of `names` if they name frames, and all other words."""
    by_frame: dict[int, str] = {}
    unnamed: list[str] = []
    prose: list[str] = []
    for typed in text.casefold().translate(_PLAIN_CHARACTERS).splitlines():
        is_comment = re.match(rf"\s*({_COMMENT_SIGN})", typed)
        frame, line = _take_name("" if is_comment else typed.strip(), names)
        line = re.split(_COMMENT_SIGN, line)[0]
        if frame is not None and (frame < 0 or not re.search(r"\d", line)):  # A title, or a frame that was left out.
            continue
        prose += re.findall(rf"(?:{_COMMENT_SIGN}).*", typed)
        if frame is not None:
            require(frame not in by_frame, f"it names {names[frame]} twice")
            by_frame[frame] = line
            continue
        label, line = _split_label(line)
        prose.append(label)
        (unnamed if _holds_values(line) else prose).append(line)
    if not by_frame:
        return unnamed, "\n".join(prose)
    missing = [name for index, name in enumerate(names) if index not in by_frame]
    require(not missing, f"it gives no exposure for {', '.join(missing)}")
    return [by_frame[index] for index in range(len(names))], "\n".join(prose)


def _one_per_frame(lines: list[str], names: Sequence[str]) -> list[re.Match[str]]:
    """Return the values on the lines, under the reading of their commas that gives each frame one."""
    if bracketed := re.search(r"\([\d.]+\)", " ".join(lines)):  # Spreadsheets write negative numbers so.
        raise InputError(f"{bracketed[0]} may or may not be negative: write it without brackets")
    readings = [_values(lines, decimal_commas) for decimal_commas in (False, True)]
    for values in readings:
        if values is not None and len(values) == len(names):
            return values
    counts = sorted({len(values) for values in readings if values is not None})
    odd = next((line for line in lines if _values([line], decimal_commas=False) is None), "")
    require(counts, f"'{odd.strip(' ,;')}' is not an exposure; give one number per frame")
    commas = ", depending on whether a comma separates values or marks decimals," if len(counts) > 1 else ""
    raise InputError(
        f"it holds {' or '.join(map(str, counts))} exposures{commas} for {len(names)} frames ({', '.join(names)})"
    )


def parse_exposures(text: str, names: Sequence[str], file_name: str = "") -> list[list[float]]:
    """Return what a text can mean: one list of stops, in the order of the frames' `names`, or two.

    There are two, as stops and then as seconds, when nothing in the text or its file's name tells them apart.

    >>> parse_exposures("1/4; 1; 4 s", ["a.tif", "b.tif", "c.tif"])
    [[-2.0, 0.0, 2.0]]
    """
    columns = split_columns(text.casefold())
    if columns is None:
        return _parse_list(text, names, file_name)
    readings = _parse_list(next(iter(columns.values())), names, file_name)
    for kind, power in (("iso", 1), ("aperture", -2)):
        if kind in columns:
            (values,) = _parse_list(columns[kind], names, "")
            require(min(values) > 0, f"its {kind} must be above 0")
            gains = [power * math.log2(value) for value in values]
            readings[-1] = [stop + gain for stop, gain in zip(readings[-1], gains, strict=True)]
    return readings


def _parse_list(text: str, names: Sequence[str], file_name: str) -> list[list[float]]:
    """Do as `parse_exposures` for a text with one value per frame."""
    lines, prose = _sort_lines(text, names)
    matches = _one_per_frame(lines, names)
    require(all(float(match[2] or 1) for match in matches), "it holds a fraction with a zero below")
    values = [float(match[1]) / float(match[2] or 1) for match in matches]
    require(all(map(math.isfinite, values)), "it holds a number that is too large")
    marked = [_unit(match[0].replace("ev", " ev ")) for match in matches]
    stated = set(filter(None, marked))
    require("stops" not in stated or len(stated) == 1, "it mixes stops and seconds")
    signed = min(values) <= 0 or any(match[1].startswith("+") for match in matches)
    if signed or stated == {"stops"}:
        require(stated <= {"stops"}, "an exposure time must be above 0")
        return [values]
    unit = next(iter(stated), None) or _unit(prose) or _unit(Path(file_name).stem.casefold())
    has_fractions = any(match[2] for match in matches)
    speaks_of_time = re.search(r"\btimes?\b", f"{prose} {file_name.casefold()}".replace("_", " "))
    if unit is None and (has_fractions or speaks_of_time):
        unit = "seconds"
    as_times = [
        math.log2(value / 1000 if (own or unit) == "ms" else value) for value, own in zip(values, marked, strict=True)
    ]
    if unit is None or (unit == "stops" and has_fractions):  # "2 stops apart" may stand above shutter speeds.
        return [values, as_times]
    return [values if unit == "stops" else as_times]


def read_exposures(path: Path, names: Sequence[str]) -> list[list[float]]:
    """Return `parse_exposures` of a UTF-8 file."""
    with naming(path):
        require(path.stat().st_size <= MAX_BYTES, f"an exposure file cannot be above {MAX_BYTES // 1024} kB")
        try:
            return parse_exposures(path.read_text(encoding="utf-8-sig"), names, path.name)
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text") from error
