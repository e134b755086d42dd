"""`sweep`: run a W&B sweep file on this machine."""

from pathlib import Path

from lightning_hdr.cli.batch import command_parser


def run(command: str, arguments: list[str]) -> None:
    """Run the trials that have not ended yet, and rank all of them."""
    parser = command_parser(command)
    parser.allow_abbrev = False
    parser.epilog = "Other options, such as --data.root DIR, go to every trial. To resume, repeat the command."
    parser.add_argument("file", help="a sweep file, or a shipped name such as smoke")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the sweep's folder; default: runs/sweep-NAME")
    parser.add_argument("--count", type=int, help="number of trials; default: the file's run_cap, or the whole grid")
    parser.add_argument("--gpus-per-trial", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--parallel", type=int, default=1, help="trials at once on each group of GPUs, or on the CPU; default: 1"
    )
    parser.add_argument("--retry", action="store_true", help="also run the failed trials again")
    options, extra = parser.parse_known_args(arguments)

    from lightning_hdr.evaluation.rows import print_table
    from lightning_hdr.sweeps.api import sweep

    settings = vars(options)
    folder, ranking, rows = sweep(settings.pop("file"), flags=extra, **settings)
    print_table(f"{len(ranking)} finished, {len(rows) - len(ranking)} failed", "trial", rows)
    print(f"Best config: {folder / 'best.yaml'}")
