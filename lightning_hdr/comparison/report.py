"""Write a comparison's files."""

import math
from pathlib import Path
from typing import TypeAlias

import jinja2

from lightning_hdr.comparison import markup
from lightning_hdr.comparison.runner import Case
from lightning_hdr.comparison.scoring import COLUMNS
from lightning_hdr.comparison.statistics import Summary
from lightning_hdr.comparison.tables import Table, score_names
from lightning_hdr.comparison.thumbnails import MAX_SIDE, scene_pictures
from lightning_hdr.comparison.worker import read_case
from lightning_hdr.evaluation.pictures import ERROR_SCALE, palette
from lightning_hdr.evaluation.rows import write_csv
from lightning_hdr.files.atomic import write_text
from lightning_hdr.imaging.tone import GAMMA, MU

FILES = ("report.html", "tables.md", "tables.tex", "scenes.csv", "summary.csv")
Sheets: TypeAlias = dict[str, list[tuple[str, dict[str, object]]]]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def _scene_rows(summaries: dict[str, Summary], names: list[str]) -> list[tuple[str, dict[str, object]]]:
    return [
        (
            label,
            {"source": run.entrant.source, "scene": scene}
            | {name: outcome.scores.get(name, math.nan) for name in names}
            | {
                "seconds": outcome.seconds,
                "peak_mb": outcome.peak_mb,
                "gpu_mb": outcome.gpu_mb,
                "error": outcome.error,
            },
        )
        for label, summary in summaries.items()
        for run in summary.runs
        for scene, outcome in run.outcomes.items()
    ]


def _summary_row(summary: Summary, baseline: Summary, names: list[str]) -> dict[str, object]:
    row: dict[str, object] = {"seeds": len(summary.runs), "scenes": len(summary.scenes), "failed": summary.failed}
    for name in names:
        for prefix, interval in ((name, summary.score(name)), (f"{name}_difference", summary.score(name, baseline))):
            row |= {prefix: interval.mean, f"{prefix}_low": interval.low, f"{prefix}_high": interval.high}
        row[f"{name}_seed_sd"] = summary.spread(name)
    return row | summary.costs()


def _page(tables: list[Table], protocol: dict[str, str], summaries: dict[str, Summary], pictured: list[Case]) -> str:
    names, scenes = score_names(summaries), []
    for case in pictured:
        results = []
        for label, summary in summaries.items():
            outcome = summary.runs[0].outcomes[case.name]
            scores = [_number(outcome.scores.get(name, math.nan)) for name in names]
            results.append({"label": label, "scores": scores, "failure": outcome.error, "pictures": outcome.pictures})
        scenes.append(scene_pictures(read_case(case.path)) | {"results": results})
    points = [
        {"label": label, "seconds": seconds, "scores": [list(map(_number, summary.score(name))) for name in names]}
        for label, summary in summaries.items()
        if not math.isnan(seconds := summary.costs()["seconds"])
    ]
    data = {"columns": [COLUMNS[name]._asdict() for name in names], "points": points, "scenes": scenes}
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")), autoescape=True)
    return pages.get_template("report.html").render(
        tables=tables,
        protocol=protocol,
        data=data | {"mu": MU, "gamma": GAMMA},
        number=_number,
        max_side=MAX_SIDE,
        error_scale=ERROR_SCALE,
        colours=", ".join(f"#{bytes(colour).hex()}" for colour in palette()[::17]),
    )


def build_sheets(summaries: dict[str, Summary], baseline: str) -> Sheets:
    """Return a row per method and scene, as `scenes`, and a row per method, as `summary`."""
    names = score_names(summaries)
    rows = [(label, _summary_row(summary, summaries[baseline], names)) for label, summary in summaries.items()]
    return {"scenes": _scene_rows(summaries, names), "summary": rows}


def write_report(
    out: Path,
    summaries: dict[str, Summary],
    sheets: Sheets,
    tables: list[Table],
    protocol: dict[str, str],
    pictured: list[Case],
) -> None:
    """Write `FILES` into a folder."""
    for name, rows in sheets.items():
        write_csv(out / f"{name}.csv", "method", rows)
    write_text(out / "tables.md", markup.markdown(tables, protocol))
    write_text(out / "tables.tex", markup.latex(tables, protocol))
    write_text(out / "report.html", _page(tables, protocol, summaries, pictured))
