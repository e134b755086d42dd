"""`data check` and `data download`."""

import argparse
import time
from pathlib import Path

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.cli.main import report
from lightning_hdr.files.configs import find_config


def _download(options: argparse.Namespace) -> None:
    import yaml

    from lightning_hdr.files import public_sets

    source = {"url": options.url.rstrip("/")} if options.url else {}
    out = options.out or Path("data", options.name)
    if options.name == "kalantari":
        public_sets.download_kalantari(out, **source)
    elif options.count is None:
        split = yaml.safe_load(find_config("polyhaven", "splits").read_text())
        public_sets.download_polyhaven(out, split, options.resolution, **source)
    else:
        picked = {".": {"hdr": public_sets.pick_polyhaven(options.count, **source)}}
        public_sets.download_polyhaven(out, picked, options.resolution, **source)
    print(f"Use it with --data.root {out}")


def _check(root: Path, sheet: Path) -> int:
    from lightning_hdr.datamodules.inspection import inspect_folder
    from lightning_hdr.evaluation.rows import print_table

    found = inspect_folder(root, sheet)
    print(f"Layout: {found.layout}\nScenes: {found.splits}")
    if found.rows:
        print_table("", "scene", found.rows)
        print(f"Contact sheet: {sheet}")
    for fault in found.faults:
        report(fault)
    print(f"Faults: {len(found.faults)}")
    return int(bool(found.faults))


def run(command: str, arguments: list[str]) -> int:
    """Check a folder or fetch a public set."""
    parser = command_parser(command)
    actions = parser.add_subparsers(dest="action", required=True)
    check = actions.add_parser("check", help="what a folder holds, and what is wrong with it")
    check.add_argument("root", type=Path, metavar="DIR")
    check.add_argument("--sheet", type=Path, metavar="PNG", help="the contact sheet; default: runs/check-DATE-TIME.png")
    sets = actions.add_parser("download", help="fetch a public data set").add_subparsers(dest="name", required=True)
    kalantari = sets.add_parser("kalantari", help="Kalantari and Ramamoorthi's brackets")
    polyhaven = sets.add_parser("polyhaven", help="HDR panoramas; by default those of our training and test split")
    for each in (kalantari, polyhaven):
        each.add_argument("--out", type=Path, metavar="DIR", help="a new folder; default: data/NAME")
        each.add_argument("--url", help="address of a mirror")
    polyhaven.add_argument("--count", type=int, help="this many panoramas from the whole catalogue")
    polyhaven.add_argument("--resolution", default="1k", choices=["1k", "2k", "4k", "8k", "16k"], help="default: 1k")
    options = parser.parse_args(arguments)
    if options.action == "download":
        _download(options)
        return 0
    return _check(options.root, options.sheet or Path("runs", time.strftime("check-%Y%m%d-%H%M%S.png")))
