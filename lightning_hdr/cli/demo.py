"""`demo`: train both papers' networks briefly on built-in scenes, and compare them with the other methods."""

import time
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import require
from lightning_hdr.inference.catalogue import METHODS

_STEPS = {"unmodnet": 500, "attendense": 250}
# In a minute, UnModNet only learns anything if it is narrow, sees many rollovers and favours the first mask.
_HURRY = {
    "unmodnet": [
        "--model.network.width=8",
        "--data.exposure=quantile",
        "--data.over_exposed=[0.15,0.4]",
        "--model.level_bias=10",
        "--model.own_masks_from=0.7",
    ]
}


def _compare(data: Any, methods: dict[str, str | Path], folder: Path) -> None:
    """Print and write the methods' mean scores on the test scenes, and draw the first scene."""
    from lightning_hdr.evaluation.pictures import draw_estimate
    from lightning_hdr.evaluation.scoreboard import Scoreboard, means
    from lightning_hdr.evaluation.tables import print_table, write_csv
    from lightning_hdr.files.images import write_image
    from lightning_hdr.inference.methods import load_method

    data.setup("test")
    cases, rows = list(data.test_dataloader()), {}
    for label, name in methods.items():
        method, scores, seconds = load_method(data.task, name), Scoreboard(), []
        for case in cases:
            start = time.perf_counter()
            estimate = method(case)
            estimate = estimate._replace(hdr=estimate.hdr.cpu())
            seconds.append(time.perf_counter() - start)
            scores.add(estimate.hdr, case)
            for kind, picture in draw_estimate(estimate, case).items() if case is cases[0] else ():
                write_image(folder / label / f"{kind}.png", picture)
        rows[label] = means(scores.rows()) | {"seconds": sorted(seconds)[len(seconds) // 2]}
    write_csv(folder / "scores.csv", "method", rows)
    print_table(f"\n{data.task}: means over {len(cases)} built-in test scenes", "method", rows)


def run(command: str, arguments: list[str]) -> None:
    """Train, compare and say where the pictures are."""
    parser = command_parser(command)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder; default: runs/demo-DATE-TIME")
    parser.add_argument("--steps", type=int, help="training steps of each network; default: about a minute on a CPU")
    options = parser.parse_args(arguments)
    out = options.out or Path("runs", time.strftime("demo-%Y%m%d-%H%M%S"))

    from lightning_hdr.cli import train
    from lightning_hdr.datamodules.brackets import BracketSynthesis
    from lightning_hdr.datamodules.modulo import ModuloSynthesis

    for name in _STEPS:
        require(not (out / name).exists(), f"{out}: holds an earlier demo; choose a new --out")
    for name, steps in _STEPS.items():
        print(f"Training {name}", flush=True)
        budget = ["--trainer.max_steps", str(options.steps or steps), "--trainer.devices", "1"]
        train.run("fit", ["--config", name, "--out", str(out / name), *budget, *_HURRY.get(name, [])])
    for name, data in zip(_STEPS, (ModuloSynthesis(), BracketSynthesis()), strict=True):
        named: dict[str, str | Path] = {label: label for label, entry in METHODS.items() if entry.task == data.task}
        _compare(data, named | {f"{name}-demo": out / name}, out / data.task)
    print(f"\nRows that end in -demo were trained just now. Pictures and attention maps: {out}/unwrap and {out}/merge")
