"""`merge`: exposure brackets to HDR images."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import Job, command_parser, run_jobs
from lightning_hdr.cli.results import add_method_options, chosen_method, result_patterns, write_result
from lightning_hdr.errors import require, unknown
from lightning_hdr.files.scenes import frame_files, frames_in, scene_files, scene_folders

_RESPONSES = {
    "gamma": "gamma 2.2",
    "srgb": "sRGB curve",
    "linear": "linear frames",
    "recover": "recovered response curve",
}


def stops(text: str) -> float:
    """Parse `2`, `-0.7` or `+2/3`."""
    try:
        return float(Fraction(text))
    except ZeroDivisionError:
        raise ValueError(text) from None


def _reference(given: str | None, names: list[str]) -> int | None:
    if given is None or given.isdecimal():
        return None if given is None else int(given)
    if Path(given).name not in names:
        raise unknown("reference", given, names)
    return names.index(Path(given).name)


def run(command: str, arguments: list[str]) -> int:
    """Merge each bracket."""
    parser = command_parser(command)
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="scene folders, folders of them, or one bracket's frames"
    )
    add_method_options(parser, command)
    parser.add_argument(
        "--ev", nargs="+", type=stops, help="stops of each frame, higher is brighter; default: text file, EXIF, pixels"
    )
    parser.add_argument(
        "--reference",
        metavar="FILE|INDEX",
        help="frame whose pose is kept, counted from 0; default: the middle exposure",
    )
    parser.add_argument("--response", choices=["auto", *_RESPONSES], default="auto", help="how the frames are coded")
    # A leading space keeps a negative fraction from being taken for an option.
    options = parser.parse_args(
        [f" {each}" if each[:1] == "-" and each[1:].replace("/", "", 1).isdecimal() else each for each in arguments]
    )
    inputs: list[Path] = options.inputs
    for path in inputs:
        require(path.exists(), f"{path}: no such file or folder")
    require(len({path.is_dir() for path in inputs}) == 1, "give either folders or the frames of one bracket, not both")

    from lightning_hdr.inference.bracket_input import calibration_of, read_bracket, to_sample

    def read(folder: Path | None) -> Any:
        bracket = read_bracket(scene_files(folder) if folder else frame_files(inputs), options.ev)
        calibration = calibration_of(bracket, options.response)
        sample = to_sample(bracket, calibration, _reference(options.reference, bracket.names))
        steps = " ".join(f"{stop:.3g}" for stop in calibration.stops)
        pose = bracket.names[calibration.order[sample.reference]]
        return sample, f"EV {steps} from {bracket.source}; {_RESPONSES[calibration.response]}; pose of {pose}"

    def write(result: Any, outputs: dict[str, Path]) -> str:
        write_result(result[0], outputs, options.format)
        return result[1]

    jobs = [] if inputs[0].is_dir() else [Job(inputs[0], inputs[0].stem, inputs, partial(read, None))]
    for root in inputs if not jobs else ():
        folders = scene_folders(root)
        require(folders, f"{root}: holds no frames (TIFF, PNG, JPEG or RAW)")
        jobs += [Job(each, each.resolve().name, frames_in(each), partial(read, each)) for each in folders]
    method = chosen_method(options, command)
    return run_jobs(
        jobs, options, result_patterns(options.format), lambda given: (method(given[0]).hdr, given[1]), write
    )
