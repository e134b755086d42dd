"""Time every feature: `python -m benchmarks [SECTION ...]`. It uses a GPU if there is one."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import commands, methods, paper_width, parts, speed, training
from benchmarks.inputs import SIZES, Setup, read_scenes
from lightning_hdr.evaluation.rows import print_table, write_csv
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.inference.catalogue import METHODS, UNTRAINED
from lightning_hdr.inference.devices import device_name, pick_device

SECTIONS = {
    section.__name__: section
    for section in (
        *(speed.peers, speed.large, methods.methods, paper_width.paper_width, paper_width.agreement),
        *(training.steps, training.batches, training.callbacks, parts.parts),
        *(commands.start, commands.folder, commands.commands),
    )
}


def main() -> None:
    """Print a table per section."""
    parser, names = argparse.ArgumentParser("python -m benchmarks", description=__doc__), [*METHODS, *UNTRAINED]
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--root", type=Path, help="a folder of HDR images; default: procedural scenes")
    parser.add_argument("--sizes", nargs="+", choices=SIZES["merge"], default=list(SIZES["merge"]))
    parser.add_argument("--methods", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write SECTION.csv files")
    options, device = parser.parse_args(), pick_device(None)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    print(f"{device_name(device)}, {torch.get_num_threads()} threads; half precision is {fast_dtype(device)}")
    scenes = read_scenes(options.root)
    for name in options.sections or SECTIONS:
        with TemporaryDirectory() as folder:
            rows = SECTIONS[name](Setup(scenes, Path(folder), options.sizes, options.methods))
        print(f"\n{SECTIONS[name].__doc__}")
        print_table("", name, rows)
        if options.out:
            write_csv(options.out / f"{name}.csv", name, rows)


if __name__ == "__main__":
    main()
