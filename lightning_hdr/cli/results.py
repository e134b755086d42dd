"""The options and output files that `unwrap`, `merge` and `expand` share."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from lightning_hdr.cli.batch import add_output_options, add_plugin_option
from lightning_hdr.inference.catalogue import DEFAULTS, catalogued, weights_path

if TYPE_CHECKING:
    from torch import Tensor

    from lightning_hdr.contracts import Method


def result_patterns(kind: str) -> list[str]:
    """Return the names of a result in the format `kind`, and of its preview."""
    return [f"{{}}.{kind}", "{}.preview.png"]


def add_method_options(parser: argparse.ArgumentParser, task: str) -> None:
    """Add the options that pick a method and say where its results go."""
    add_output_options(parser)
    parser.add_argument("--format", choices=["exr", "hdr", "tif", "npy"], default="exr", help="default: exr")
    parser.add_argument("--method", metavar="NAME|FILE", help=f"default: {DEFAULTS[task]}")
    add_plugin_option(parser)
    parser.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")
    parser.add_argument("--precision", choices=["auto", "float32"], default="auto", help="default: half where native")


def chosen_method(options: argparse.Namespace, task: str) -> "Method":
    """Load the method that the options name."""
    from lightning_hdr.inference.devices import unused_gpu
    from lightning_hdr.inference.loading import load_plugins
    from lightning_hdr.inference.methods import method_for

    load_plugins(options.plugin)
    method = method_for(task, options.method, options.device, options.precision)
    if options.method and not catalogued(options.method) and Path(options.method).is_dir():
        print(f"Weights: {weights_path(options.method)}", flush=True)
    if options.device is None and (note := unused_gpu()):
        print(f"Running on the CPU: {note}", file=sys.stderr)
    return method


def write_result(
    hdr: "Tensor",
    paths: dict[str, Path],
    kind: str,
    credits: dict[str, str] | None = None,
    shown: "Tensor | None" = None,
) -> None:
    """Write a (1, C, H, W) result in the format `kind`, with its credits, and a preview of it or of `shown`."""
    from lightning_hdr.files.samples import write_tensor
    from lightning_hdr.imaging.preview import preview

    hdr = hdr.cpu()  # The device is busy with the next input.
    result, picture = result_patterns(kind)
    write_tensor(paths[result], hdr, credits)
    write_tensor(paths[picture], preview(hdr if shown is None else shown.cpu()).mul_(255).round_().byte())
