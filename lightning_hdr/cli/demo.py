"""`demo`: train both papers' networks briefly on built-in scenes, and compare them with the other methods."""

import time
from pathlib import Path

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import require
from lightning_hdr.inference.catalogue import METHODS

_STEPS = {"unmodnet": 400, "attendense": 200}
_COMPARED = (("unwrap", "compare/modulo"), ("merge", "compare/brackets"))
# In a minute, UnModNet only learns anything if it is narrow, sees many rollovers and favours the first mask.
_HURRY = {
    "unmodnet": [
        "--model.network.width=8",
        "--model.network.threshold=0.5",
        "--data.crop=64",
        "--data.batch_size=6",
        "--data.over_exposed=[0.15,0.4]",
        "--model.level_bias=10",
    ]
}


def run(command: str, arguments: list[str]) -> int:
    """Train, compare and say where the reports are."""
    parser = command_parser(command)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder; default: runs/demo-DATE-TIME")
    parser.add_argument("--steps", type=int, help="training steps of each network; default: about a minute on a CPU")
    options = parser.parse_args(arguments)
    out = options.out or Path("runs", time.strftime("demo-%Y%m%d-%H%M%S"))

    from lightning_hdr.cli import compare, train

    for name in _STEPS:
        require(not (out / name).exists(), f"{out}: holds an earlier demo; choose a new --out")
    for name, steps in _STEPS.items():
        print(f"Training {name}", flush=True)
        budget = ["--trainer.max_steps", str(options.steps or steps), "--trainer.devices", "1"]
        train.run("fit", ["--config", name, "--out", str(out / name), *budget, *_HURRY.get(name, [])])
    status = 0
    for name, (task, config) in zip(_STEPS, _COMPARED, strict=True):
        print(f"\nComparing the methods for {task}", flush=True)
        methods = [*(label for label, entry in METHODS.items() if entry.task == task), f"{name}-demo={out / name}"]
        settings = ["--config", config, "--out", str(out / task), "--methods", *methods]
        status |= compare.run("compare", settings)
    print(f"\nRows that end in -demo were trained just now; their attention maps are in {out}/*/pictures.")
    print(f"Open {out / 'unwrap' / 'report.html'} and {out / 'merge' / 'report.html'}")
    return status
