"""Scores that another program took, from a CSV file with a row per method and scene."""

import csv
import math
import re
from pathlib import Path, PurePosixPath

from lightning_hdr.comparison.entrants import Entrant
from lightning_hdr.comparison.saved import result_folders, scene_stems
from lightning_hdr.comparison.stored import stem_of
from lightning_hdr.errors import InputError, naming, require, unknown

_HEADER = r"(?i)^(?=.*\bmethod\b)(?=.*\bscene\b).*[,;\t]"  # A title may stand above it.

Scores = dict[tuple[int, str], dict[str, float]]
"""By an entrant's index and a scene's name, then by the score's name."""


def _rows(path: Path) -> list[list[str]]:
    """Return the header and the lines below it that are not empty, cut at the separator that the header has."""
    require(path.is_file(), "no such file")
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip(" \t,;")]
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text") from error
    start = next((number for number, line in enumerate(lines) if re.search(_HEADER, line)), None)
    require(start is not None, "no line names the columns method and scene")
    lines = lines[start:]
    require(len(lines) > 1, "it holds no scores")
    rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count), skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _number(text: str) -> float:
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if text else math.nan
    except ValueError:
        raise InputError(f"'{text}' is not a number") from None
    require(not math.isinf(value), f"'{text}' is not finite")
    return value


def _scene_names(scenes: list[str]) -> dict[str, str]:
    """Return the scenes by every name that fits one alone: with or without its folders and its suffix."""
    claims: dict[str, set[str]] = {}
    for scene, saved in scene_stems(scenes).items():
        for stem in (str(stem_of(scene)), saved):
            for name in (stem, PurePosixPath(stem).name):
                claims.setdefault(name, set()).add(scene)
    return {name: min(fits) for name, fits in claims.items() if len(fits) == 1}


def read_scores(path: Path, entrants: list[Entrant], scenes: list[str]) -> tuple[list[str], Scores]:
    """Return a file's score names and values. A method is named by its label, or by its folder of saved results."""
    with naming(path):
        header, *rows = _rows(path)
        keys = [name.casefold() for name in header]
        require("method" in keys and "scene" in keys, "its header must name the columns method and scene")
        names = [name for name in header if name and name.casefold() not in ("method", "scene")]
        require(names and len(set(names)) == len(names), "it needs one column for each score, each with its own name")
        methods = {folder: index for index, folder in enumerate(result_folders(entrants))}
        methods |= {entrant.label: index for index, entrant in reversed(list(enumerate(entrants)))}
        known, scores = _scene_names(scenes), Scores()
        for row in rows:
            require(not any(row[len(header) :]), f"the line of {', '.join(row[:2])} has more cells than the header")
            row += [""] * (len(header) - len(row))
            method, given = row[keys.index("method")].removeprefix("'"), row[keys.index("scene")]
            if method not in methods:
                raise unknown("method", method, methods)
            scene = given if given in scenes else known.get(str(stem_of(given.replace("\\", "/") or ".")))
            if scene is None:
                raise unknown("scene", given, scenes)
            require((methods[method], scene) not in scores, f"it scores {method} on {given} twice")
            scores[methods[method], scene] = {name: _number(row[header.index(name)]) for name in names}
        for name in names:  # A mean over some scenes would not compare with the others' means.
            scored = {key for key, values in scores.items() if not math.isnan(values[name])}
            labels = {entrants[index].label for index, _ in scored}
            for index, folder in enumerate(result_folders(entrants)):
                missing = [scene for scene in scenes if (index, scene) not in scored]
                if missing and entrants[index].label in labels:
                    raise InputError(f"{folder} has no {name} on {missing[0]}")
    return names, scores
