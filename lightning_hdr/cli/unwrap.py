"""`unwrap`: modulo images and spike streams to HDR images."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import Job, command_parser, run_jobs
from lightning_hdr.cli.results import add_method_options, chosen_method, result_patterns, write_result
from lightning_hdr.errors import require
from lightning_hdr.files.folders import list_files

_COUNTS, _CONFIDENCE = "{}.counts.png", "{}.confidence.png"


def add_sensor_options(parser: argparse.ArgumentParser) -> None:
    """Add the depths of the HDR image and of the modulo sensor."""
    parser.add_argument("--bits", type=int, default=12, help="depth of the HDR image, at most 16; default: 12")
    parser.add_argument("--sensor-bits", type=int, default=8, help="depth of the modulo sensor; default: 8")


def add_stream_size(parser: argparse._ActionsContainer) -> None:
    """Add the size of a spike stream's frames."""
    parser.add_argument(
        "--size", nargs=2, type=int, default=(400, 250), metavar=("WIDTH", "HEIGHT"), help="default: 400 250"
    )


def _images(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folder = path / "modulo" if (path / "modulo").is_dir() else path  # UnModNet's layout.
    found = list_files(folder, {".png", ".tif", ".tiff", ".npy", ".dat"})
    found = [each for each in found if not each.name.endswith((".preview.png", ".counts.png", ".confidence.png"))]
    require(found, f"{folder}: holds no modulo images (PNG, TIFF or .npy) or spike streams (.dat)")
    return found


def run(command: str, arguments: list[str]) -> int:
    """Unwrap each input."""
    parser = command_parser(command)
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="PNG, TIFF, .npy or .dat files, or folders"
    )
    add_method_options(parser, command)
    add_sensor_options(parser)
    parser.add_argument("--counts", action="store_true", help="also write the rollover counts, as NAME.counts.png")
    parser.add_argument("--confidence", action="store_true", help="also write NAME.confidence.png; white is sure")
    spikes = parser.add_argument_group("spike streams")
    add_stream_size(spikes)
    spikes.add_argument("--frames", nargs=2, type=int, metavar=("START", "STOP"), help="frames to count; default: all")
    spikes.add_argument("--threshold", type=int, help="spikes per rollover; default: 5 to 30%% of the pixels roll over")
    options = parser.parse_args(arguments)
    paths = [path for given in options.inputs for path in _images(given)]

    import torch

    from lightning_hdr.files.samples import write_tensor
    from lightning_hdr.imaging.modulo import rollovers, sensor_range
    from lightning_hdr.imaging.spikes import spike_counts
    from lightning_hdr.inputs.modulo import read_recording

    sensor_range(options.bits, options.sensor_bits)
    method = chosen_method(options, command)

    def read(path: Path) -> Any:
        stream = tuple(options.size[::-1]), options.frames, options.threshold
        return read_recording(path, options.bits, options.sensor_bits, *stream)

    def write(result: Any, outputs: dict[str, Path]) -> str:
        (hdr, maps), sample, threshold = result
        require(not options.confidence or "confidence" in maps, f"{options.method} gives no confidence map")
        write_result(spike_counts(hdr, threshold) if threshold else hdr, outputs, options.format)
        if options.counts:
            write_tensor(outputs[_COUNTS], rollovers(hdr, sample.period).to(torch.uint16))
        if options.confidence:
            write_tensor(outputs[_CONFIDENCE], (255 * maps["confidence"][:, None]).round().byte())
        remarks = [f"in spikes, counted modulo {threshold}"] if threshold else []
        return "; ".join(remarks + ["Radiance files round the counts"] * (options.format == "hdr"))

    patterns = [*result_patterns(options.format), *[_COUNTS] * options.counts, *[_CONFIDENCE] * options.confidence]
    jobs = [Job(path, path.stem, [path], partial(read, path)) for path in paths]
    return run_jobs(jobs, options, patterns, lambda given: (method(given[0]), *given), write)
