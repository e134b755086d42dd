"""`methods`: list what `--method` accepts by name."""

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.inference.catalogue import DEFAULTS, METHODS, UNTRAINED

_STAND_IN = "; a small stand-in"


def run(command: str, arguments: list[str]) -> None:
    """Print the methods of each task."""
    command_parser(command).parse_args(arguments)
    for task, default in DEFAULTS.items():
        print(f"{task} --method")
        for name, entry in METHODS.items():
            if entry.task == task:
                print(f"  {name:15}{entry.summary}{_STAND_IN * entry.stand_in}{' (default)' * (name == default)}")
    print("To train first, with fit --config")
    for name, entry in UNTRAINED.items():
        print(f"  {name:15}{entry.summary}")
    print("--method also takes a weights file, a run's folder, the authors' own checkpoints, or FILE.py:NAME.")
