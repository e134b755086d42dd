"""`merge`: exposure brackets to HDR images."""

import argparse
import sys
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lightning_hdr.cli.batch import Job, command_parser, run_jobs
from lightning_hdr.cli.results import add_method_options, chosen_method, result_patterns, write_result
from lightning_hdr.errors import InputError, require, unknown

if TYPE_CHECKING:
    from lightning_hdr.files.scenes import SceneFiles
    from lightning_hdr.inputs.merging import Prepared

_RESPONSES = {
    "gamma": "gamma 2.2",
    "srgb": "sRGB curve",
    "linear": "linear frames",
    "profile": "the ICC profile's curve",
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


class _Read(NamedTuple):
    """A bracket that is ready to merge, the tags that its result keeps, and how it was understood."""

    prepared: "Prepared"
    credits: dict[str, str]
    remark: str


def _read(files: "SceneFiles", options: argparse.Namespace) -> _Read:
    from lightning_hdr.inputs.bracket import read_bracket
    from lightning_hdr.inputs.calibration import calibrate
    from lightning_hdr.inputs.merging import prepare

    bracket = read_bracket(files, options.ev)
    calibration = calibrate(bracket, options.response)
    prepared = prepare(bracket, calibration, _reference(options.reference, bracket.names), options.scale)
    pose = calibration.order[prepared.sample.reference]
    steps = " ".join(f"{stop:.3g}" for stop in calibration.stops)
    remarks = [f"EV {steps} from {bracket.source}", _RESPONSES[calibration.response]]
    if calibration.black.any():
        remarks.append(f"black at {calibration.black.mean():.1%}")
    if calibration.white < 1:
        remarks.append(f"clipping at {calibration.white:.1%}")
    return _Read(prepared, dict(bracket.tags[pose].credits), "; ".join([*remarks, f"pose of {bracket.names[pose]}"]))


def _folder_jobs(folder: Path, options: argparse.Namespace) -> list[Job]:
    """Return a job for each bracket in a folder."""
    from lightning_hdr.files.scenes import SceneFiles, frames_in, scene_files
    from lightning_hdr.inputs.cards import split_brackets

    frames, name = frames_in(folder), folder.resolve().name
    whole = Job(folder, name, frames, lambda: _read(scene_files(folder), options))
    try:
        brackets, reason = split_brackets(scene_files(folder), options.ev)
    except InputError:  # The job reports it.
        return [whole]
    if len(brackets) == 1:
        return [whole]
    parts = ", ".join(f"{each[0].name} to {each[-1].name}" if each[1:] else each[0].name for each in brackets)
    print(f"{folder}: split into {len(brackets)} brackets by {reason}: {parts}", flush=True)
    return [
        Job(each[0], f"{name}-{each[0].stem}", each, partial(_read, SceneFiles(each), options)) for each in brackets
    ]


def _jobs(options: argparse.Namespace) -> list[Job]:
    from lightning_hdr.files.scenes import frame_files, left_out, scene_folders

    inputs: list[Path] = options.inputs
    if not inputs[0].is_dir():
        return [Job(inputs[0], inputs[0].stem, inputs, lambda: _read(frame_files(inputs), options))]
    jobs = []
    for root in inputs:
        for note in left_out(root):
            print(note, file=sys.stderr)
        folders = scene_folders(root)
        require(folders, f"{root}: holds no frames (TIFF, PNG, JPEG, BMP or RAW)")
        jobs += [job for folder in folders for job in _folder_jobs(folder, options)]
    return jobs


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
    parser.add_argument(
        "--response",
        choices=["auto", "gamma", "srgb", "linear", "recover"],
        default="auto",
        help="how the frames are coded",
    )
    parser.add_argument(
        "--scale", choices=["shortest", "reference"], default="shortest", help="the frame whose brightness is kept"
    )
    # A leading space keeps a negative fraction from being taken for an option.
    options = parser.parse_args(
        [f" {each}" if each[:1] == "-" and each[1:].replace("/", "", 1).isdecimal() else each for each in arguments]
    )
    inputs: list[Path] = options.inputs
    for path in inputs:
        require(path.exists(), f"{path}: no such file or folder")
    require(len({path.is_dir() for path in inputs}) == 1, "give either folders or the frames of one bracket, not both")

    jobs, method = _jobs(options), chosen_method(options, command)

    def compute(given: _Read) -> tuple[Any, dict[str, str], str]:
        return given.prepared.finish(method(given.prepared.sample).hdr), given.credits, given.remark

    def write(result: Any, outputs: dict[str, Path]) -> str:
        hdr, credits, remark = result
        write_result(hdr, outputs, options.format, credits)
        return remark

    return run_jobs(jobs, options, result_patterns(options.format), compute, write)
