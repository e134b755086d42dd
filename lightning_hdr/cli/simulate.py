"""`simulate`: sensor data from HDR images."""

import argparse
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import Job, add_output_options, command_parser, files_in, run_jobs
from lightning_hdr.cli.unwrap import add_sensor_options, add_stream_size
from lightning_hdr.files.folders import LINEAR_SUFFIXES


def _parser(command: str) -> argparse.ArgumentParser:
    parser = command_parser(command)
    kinds = parser.add_subparsers(dest="kind", required=True)
    modulo = kinds.add_parser("modulo", help="NAME.png, with the true counts in truth/NAME.npy")
    bracket = kinds.add_parser("bracket", help="NAME/ in the layout of Kalantari's data set")
    spikes = kinds.add_parser("spikes", help="NAME.dat, a spike stream")
    for each in (modulo, bracket, spikes):
        each.add_argument("inputs", nargs="+", type=Path, metavar="HDR", help="linear images, or folders of them")
        add_output_options(each)
        each.add_argument("--seed", type=int, default=0, help="with a file's name, decides all random draws")
    add_sensor_options(modulo)
    modulo.add_argument("--grey", action="store_true", help="one channel, the mean of the three")
    modulo.add_argument("--exposure", choices=["search", "quantile"], default="quantile", help="default: quantile")
    modulo.add_argument("--same-exposure", action="store_true", help="expose all images as the first, for a sequence")
    modulo.add_argument("--gain", type=float, default=0.0, help="counts per electron, for shot noise; default: none")
    modulo.add_argument("--read-noise", type=float, default=0.0, help="standard deviation in counts; default: none")
    bracket.add_argument("--frames", type=int, default=3, help="default: 3")
    bracket.add_argument("--stops", type=float, default=2.0, help="between neighbouring frames; default: 2")
    bracket.add_argument("--still", action="store_true", help="no camera shake and no moving objects")
    spikes.add_argument("--frames", type=int, default=1000, help="readouts; default: 1000")
    add_stream_size(spikes)
    return parser


def run(command: str, arguments: list[str]) -> int:
    """Simulate one sensor on each image."""
    options = _parser(command).parse_args(arguments)
    paths = [path for given in options.inputs for path in files_in(given, LINEAR_SUFFIXES, "HDR images")]

    from lightning_hdr.datamodules.simulators import SIMULATORS
    from lightning_hdr.files.images import read_hdr

    common = ("kind", "inputs", "out", "overwrite", "seed")
    settings = {name: value for name, value in vars(options).items() if name not in common and value is not None}
    simulator = SIMULATORS[options.kind](**settings)

    def read(path: Path) -> Any:
        return read_hdr(path, dither=True), zlib.crc32(f"{options.seed} {path.stem}".encode(errors="replace"))

    jobs = [Job(path, path.stem, [path], partial(read, path)) for path in paths]
    return run_jobs(jobs, options, simulator.outputs, lambda given: simulator.record(*given), simulator.write)
