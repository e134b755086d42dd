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
    text = re.sub(r"(?<=\d) *(/) *(?=\d)|(?<=\d) +(?=[a-z])|(?<=\bev) +(?=[-+\d])(?<!\d ev )(?<!\dev )", r"\1", text)
    matches = [_VALUE.fullmatch(token) for token in re.split(r"[\s,;:=|\[\]()]+", text) if token]
    return [match for match in matches if match] if all(matches) else None


def _readings(text: str, names: Sequence[str]) -> tuple[list[re.Match[str]], str]:
    """Return one value per frame, in the order of `names`, and the text of titles and comments."""
    named: dict[int, str] = {}
    plain, prose = [], []
    for raw in (
        text.casefold().translate({0x2212: "-", 0x2013: "-", 0xA0: " ", 0xB1: None, 34: None, 39: None}).splitlines()
    ):
        index, line = _take_name(raw.strip() if not re.match(r"\s*(#|//|%)", raw) else "", names)
        line = re.split(r"#|//|%", line)[0]
        if index is not None and (index < 0 or not re.search(r"\d", line)):  # A title, or a frame that was left out.
            continue
        prose += re.findall(r"(?:#|//|%).*", raw)
        label, separator, rest = line.rpartition(":") if ":" in line else line.rpartition("=")
        if index is None and separator and re.search(r"[a-z]|^\d+$", label) and _values([rest], False):
            prose.append(label)
            line = rest
        if index is not None:
            require(index not in named, f"it names {names[index]} twice")
            named[index] = line
        elif _values([line], False) is not None or (re.fullmatch(r"[-+\d\s.,;/]+", line) and re.search(r"\d", line)):
            plain.append(line)
        else:
            prose.append(line)
    if named:
        missing = [name for index, name in enumerate(names) if index not in named]
        require(not missing, f"it gives no exposure for {', '.join(missing)}")
        plain = [named[index] for index in range(len(names))]
    if bracketed := re.search(r"\([\d.]+\)", " ".join(plain)):
        raise InputError(f"{bracketed[0]} may or may not be negative: write it without brackets")
    options = [_values(plain, decimal_commas) for decimal_commas in (False, True)]
    fitting = [values for values in options if values is not None and len(values) == len(names)]
    if not fitting:
        counts = sorted({len(values) for values in options if values is not None})
        odd = next((line for line in plain if _values([line], False) is None), "")
        require(counts, f"'{odd.strip(' ,;')}' is not an exposure; give one number per frame")
        commas = ", depending on whether a comma separates values or marks decimals," if len(counts) > 1 else ""
        raise InputError(
            f"it holds {' or '.join(map(str, counts))} exposures{commas} for {len(names)} frames ({', '.join(names)})"
        )
    return fitting[0], "\n".join(prose)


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
    matches, prose = _readings(text, names)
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
    if unit is None and (
        any(match[2] for match in matches)
        or re.search(r"\btimes?\b", f"{prose} {file_name.casefold()}".replace("_", " "))
    ):
        unit = "seconds"
    seconds = [
        math.log2(value / (1000 if (own or unit) == "ms" else 1)) for value, own in zip(values, marked, strict=True)
    ]
    if unit == "stops" and any(match[2] for match in matches):  # "2 stops apart" may stand above shutter speeds.
        unit = None
    return [values] if unit == "stops" else [seconds] if unit else [values, seconds]


def read_exposures(path: Path, names: Sequence[str]) -> list[list[float]]:
    """Return `parse_exposures` of a UTF-8 file."""
    with naming(path):
        require(path.stat().st_size <= MAX_BYTES, f"an exposure file cannot be above {MAX_BYTES // 1024} kB")
        try:
            return parse_exposures(path.read_text(encoding="utf-8-sig"), names, path.name)
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text") from error
