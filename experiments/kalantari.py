"""Train the three networks of the AttenDense paper's Tables 1 and 2, and compare them with Sen and Hu."""

import argparse
import sys

from lightning_hdr.cli.main import main as command


def main(arguments: list[str]) -> int:
    """Run the sweep, or go on with it, and then the comparison; return the exit status."""
    parser = argparse.ArgumentParser("python -m experiments.kalantari", description=__doc__, allow_abbrev=False)
    parser.epilog = "Other options go to the sweep. To resume, repeat the command."
    parser.add_argument("root", help="Kalantari's data set, with its Training and Test folders")
    parser.add_argument("--out", required=True, metavar="DIR")
    options, extra = parser.parse_known_args(arguments)
    root, sweep = f"--data.root={options.root}", f"{options.out}/sweep"
    return command(
        ["sweep", "experiments/attendense-paper", f"--out={sweep}", "--config=data/kalantari", root, *extra]
    ) or command(["compare", "--config=compare/attendense-paper", root, "--add", sweep, f"--out={options.out}/tables"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
