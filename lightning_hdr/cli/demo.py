"""`demo`: train both papers' networks briefly on built-in scenes, and compare them with the other methods."""

import time
from pathlib import Path

from lightning_hdr.cli.batch import command_parser


def run(command: str, arguments: list[str]) -> int:
    """Train, compare and say where the reports are."""
    parser = command_parser(command)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder; default: runs/demo-DATE-TIME")
    parser.add_argument("--steps", type=int, help="training steps of each network; default: 30 and 60")
    options = parser.parse_args(arguments)
    out = options.out or Path("runs", time.strftime("demo-%Y%m%d-%H%M%S"))

    from lightning_hdr.cli.compare import print_comparison
    from lightning_hdr.comparison.demo import run_demo

    status = 0
    for comparison in run_demo(out, options.steps):
        print_comparison(comparison)
        status |= bool(comparison.failures)
    print(f"\nRows that end in -demo were fine-tuned just now; their attention maps are in {out}/*/pictures.")
    print(f"Open {out / 'unwrap' / 'report.html'} and {out / 'merge' / 'report.html'}")
    return status
