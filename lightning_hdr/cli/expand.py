"""`expand`: ordinary photographs to HDR images."""

from functools import partial
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import Job, command_parser, files_in, run_jobs
from lightning_hdr.cli.results import add_method_options, chosen_method, result_patterns, write_result
from lightning_hdr.files.folders import CODED_SUFFIXES


def run(command: str, arguments: list[str]) -> int:
    """Expand each photograph."""
    parser = command_parser(command)
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="JPEG, PNG, TIFF or BMP files, or folders"
    )
    add_method_options(parser, command)
    options = parser.parse_args(arguments)
    paths = [path for given in options.inputs for path in files_in(given, CODED_SUFFIXES, "photographs")]

    from lightning_hdr.files.images import read_tags
    from lightning_hdr.inputs.photo import read_photo

    method = chosen_method(options, command)

    def read(path: Path) -> tuple[Any, dict[str, str]]:
        return read_photo(path), dict(read_tags(path).credits)

    def compute(given: tuple[Any, dict[str, str]]) -> tuple[Any, dict[str, str]]:
        sample, credits = given
        return method(sample).hdr, credits

    def write(result: tuple[Any, dict[str, str]], outputs: dict[str, Path]) -> str:
        hdr, credits = result
        write_result(hdr, outputs, options.format, credits)
        return f"highlights reach {hdr.max():.3g} times white"

    jobs = [Job(path, path.stem, [path], partial(read, path)) for path in paths]
    return run_jobs(jobs, options, result_patterns(options.format), compute, write)
