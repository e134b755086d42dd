"""`unwrap`: modulo images and spike streams to HDR images."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lightning_hdr.cli.batch import Job, command_parser, files_in, run_jobs
from lightning_hdr.cli.results import add_method_options, chosen_method, result_patterns, write_result
from lightning_hdr.errors import require
from lightning_hdr.inference.catalogue import FOR_MOSAICS

if TYPE_CHECKING:
    from lightning_hdr.contracts import Estimate
    from lightning_hdr.inputs.modulo import Recording

_COUNTS = "{}.counts.png"
_CONFIDENCE = "{}.confidence.png"
_SUFFIXES = {".png", ".tif", ".tiff", ".npy", ".dat"}


def add_sensor_options(parser: argparse.ArgumentParser) -> None:
    """Add the depths of the HDR image and of the modulo sensor, and its Bayer pattern."""
    parser.add_argument("--bits", type=int, help="depth of the HDR image, at most 16; default: 12")
    parser.add_argument("--sensor-bits", type=int, help="depth of the modulo sensor; default: 8")
    parser.add_argument(
        "--bayer", type=str.upper, choices=["RGGB", "GRBG", "GBRG", "BGGR"], help="a mosaic's top left 2 x 2 colours"
    )


def add_stream_size(parser: argparse._ActionsContainer) -> None:
    """Add the size of a spike stream's frames."""
    parser.add_argument(
        "--size", nargs=2, type=int, default=(400, 250), metavar=("WIDTH", "HEIGHT"), help="default: 400 250"
    )


def _parser(command: str) -> argparse.ArgumentParser:
    parser = command_parser(command)
    parser.epilog = (
        f"A file from `simulate modulo` states its own depths and pattern. A mosaic's default method is {FOR_MOSAICS}."
    )
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="PNG, TIFF, .npy or .dat files, or folders"
    )
    add_method_options(parser, command)
    add_sensor_options(parser)
    parser.add_argument("--counts", action="store_true", help="also write the rollover counts, as NAME.counts.png")
    parser.add_argument("--confidence", action="store_true", help="also write NAME.confidence.png; white is sure")
    parser.add_argument(
        "--force", action="store_true", help="also write a result that is mostly a guess, or contradicts the options"
    )
    spikes = parser.add_argument_group("spike streams")
    add_stream_size(spikes)
    spikes.add_argument("--frames", nargs=2, type=int, metavar=("START", "STOP"), help="frames to count; default: all")
    spikes.add_argument("--threshold", type=int, help="spikes per rollover; default: 5 to 30%% of the pixels roll over")
    return parser


def _images(given: Path) -> list[Path]:
    inner = given / "modulo"  # UnModNet's layout keeps the originals beside it.
    return files_in(
        inner if inner.is_dir() else given, _SUFFIXES, "modulo images (PNG, TIFF or .npy) or spike streams (.dat)"
    )


def _read(path: Path, options: argparse.Namespace) -> "Recording":
    from lightning_hdr.files.sensor_tags import Sensor
    from lightning_hdr.inputs.modulo import read_recording, read_stream

    if path.suffix.lower() == ".dat":
        width, height = options.size
        return read_stream(path, options.bits, (height, width), options.frames, options.threshold)
    return read_recording(path, Sensor(options.bits, options.sensor_bits, options.bayer), options.force)


def _write(result: tuple["Recording", "Estimate"], outputs: dict[str, Path], options: argparse.Namespace) -> str:
    import torch

    from lightning_hdr.files.samples import write_tensor
    from lightning_hdr.imaging.modulo import rollovers
    from lightning_hdr.imaging.mosaic import to_colour
    from lightning_hdr.imaging.preview import calmed
    from lightning_hdr.inference.plausibility import UNSURE, unsure_share

    recording, estimate = result
    confidence = estimate.maps.get("confidence")
    require(not options.confidence or confidence is not None, f"{options.method} gives no confidence map")
    shown = to_colour(estimate.hdr)
    remarks = []
    if confidence is not None:
        shown = calmed(shown, confidence < UNSURE)
        remarks.append(f"{unsure_share(estimate):.1%} unsure")
    write_result(recording.finish(estimate.hdr), outputs, options.format, shown=shown)
    if options.counts:
        counts = rollovers(estimate.hdr, recording.sample.period)
        write_tensor(outputs[_COUNTS], recording.laid_out(counts).to(torch.uint16))
    if options.confidence and confidence is not None:
        write_tensor(outputs[_CONFIDENCE], recording.laid_out(255 * confidence[:, None]).round().byte())
    if recording.threshold:
        remarks.append(f"in spikes, counted modulo {recording.threshold}")
    if options.format == "hdr":
        remarks.append("Radiance files round the counts")
    return "; ".join(remarks)


def run(command: str, arguments: list[str]) -> int:
    """Unwrap each input."""
    options = _parser(command).parse_args(arguments)
    paths = [path for given in options.inputs for path in _images(given)]

    from lightning_hdr.inference.api import default_unwrapper, unwrap_checked

    chosen = chosen_method(options, command)
    patterns = result_patterns(options.format)
    if options.counts:
        patterns.append(_COUNTS)
    if options.confidence:
        patterns.append(_CONFIDENCE)

    def compute(recording: "Recording") -> tuple["Recording", "Estimate"]:
        method = chosen if options.method else default_unwrapper(recording, options.device, options.precision)
        return recording, unwrap_checked(method, recording, options.force)

    jobs = [Job(path, path.stem, [path], partial(_read, path, options)) for path in paths]
    return run_jobs(jobs, options, patterns, compute, partial(_write, options=options))
