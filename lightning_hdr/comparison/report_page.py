"""Fill the report page's template."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from lightning_hdr.comparison import markup
from lightning_hdr.comparison.entrants import STAND_IN
from lightning_hdr.comparison.runner import Case
from lightning_hdr.comparison.statistics import Results, Summary
from lightning_hdr.comparison.tables import Table, scene_table
from lightning_hdr.comparison.thumbnails import scene_pictures
from lightning_hdr.comparison.worker import read_case
from lightning_hdr.evaluation.maps import palette
from lightning_hdr.evaluation.pictures import ERROR_SCALE, MAX_SIDE
from lightning_hdr.imaging.tone import GAMMA, MU


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def pictured_scenes(results: Results, count: int) -> list[str]:
    """Return the viewer's scenes. Half are those with the worst mean of the leading score, and the rest are spread."""
    scenes = results.scenes
    goodness = np.zeros(len(scenes))
    for name, column in list(results.columns.items())[:1]:
        for summary in results.summaries.values():
            goodness += column.sign * np.nan_to_num(summary.values(name).mean(0))
    hardest = set(np.argsort(goodness, kind="stable")[: (count + 1) // 2].tolist())
    others = [index for index in range(len(scenes)) if index not in hardest]
    spread = np.linspace(0, len(others) - 1, min(count - len(hardest), len(others)))
    return [scenes[index] for index in sorted(hardest | {others[round(place)] for place in spread})]


def _shown_label(label: str, summary: Summary) -> str:
    return f"{label} {STAND_IN}" if summary.stand_in else label


def _scene(results: Results, case: Case, is_pictured: bool, cache: Path) -> dict[str, Any]:
    """Return a scene's scores for each method's first seed, and if it is in the viewer, its pictures."""
    methods = []
    for summary in results.summaries.values():
        outcome = summary.runs[0].outcomes[case.name]
        methods.append(
            {
                "scores": [_number(outcome.scores.get(name, math.nan)) for name in results.columns],
                "failure": outcome.error,
                "pictures": json.loads((cache / outcome.pictures).read_text())
                if is_pictured and outcome.pictures
                else {},
            }
        )
    return (scene_pictures(read_case(case.path)) if is_pictured else {"name": case.name}) | {"results": methods}


def _downloads(table: Table) -> dict[str, str]:
    return {"title": table.title, "csv": markup.csv_table(table), "tex": markup.latex_table(table)}


def render(
    results: Results, tables: list[Table], protocol: dict[str, str], cases: list[Case], pictures: int, out: Path
) -> str:
    """Return the page, with `pictures` scenes in its viewer. `out` holds the cache, and the curves if there are any."""
    pictured = pictured_scenes(results, pictures)
    points = [
        {
            "label": _shown_label(label, summary),
            "seconds": seconds,
            "scores": [list(map(_number, summary.score(name))) for name in results.columns],
        }
        for label, summary in results.summaries.items()
        if not math.isnan(seconds := summary.costs()["seconds"])
    ]
    data = {
        "columns": [
            {"name": name, "scenes": _downloads(scene_table(results, name)), **column._asdict()}
            for name, column in results.columns.items()
        ],
        "methods": [_shown_label(*pair) for pair in results.summaries.items()],
        "points": points,
        "scenes": [_scene(results, case, case.name in pictured, out / "cache") for case in cases],
        "tables": list(map(_downloads, tables)),
        "mu": MU,
        "gamma": GAMMA,
    }
    curves = out / "curves.png"
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")), autoescape=True)
    return pages.get_template("report.html").render(
        tables=tables,
        protocol=protocol,
        data=data,
        has_viewer=bool(pictured),
        curves=base64.b64encode(curves.read_bytes()).decode() if curves.is_file() else "",
        number=_number,
        max_side=MAX_SIDE,
        error_scale=ERROR_SCALE,
        colours=", ".join(f"#{bytes(colour).hex()}" for colour in palette()[::17]),
    )
