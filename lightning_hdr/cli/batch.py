"""What `unwrap`, `merge` and `simulate` share: work through inputs, and lose nothing on the way."""

import argparse
import sys
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lightning_hdr.cli.main import COMMANDS, report
from lightning_hdr.errors import InputError, naming, require, within_memory
from lightning_hdr.files.folders import distinct_names, list_files

_OWN_PICTURES = (".preview.png", ".counts.png", ".confidence.png")


class Job(NamedTuple):
    """One input: how messages name it, the stem of its outputs, its files, and how to read it."""

    label: Path
    stem: str
    files: Sequence[Path]
    read: Callable[[], Any]


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line."""

    def error(self, message: str) -> Any:
        """Exit with status 2."""
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def command_parser(command: str) -> Parser:
    """Return an empty parser for a command."""
    return Parser(f"lightning-hdr {command}", description=COMMANDS[command])


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    """Add `--plugin`."""
    parser.add_argument("--plugin", action="append", default=[], metavar="MODULE", help="your module or .py file")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Add `--out` and `--overwrite`."""
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder of the results")
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already there")


def files_in(given: Path, suffixes: Collection[str], kind: str) -> list[Path]:
    """Return a file, or a folder's files with these suffixes, without the pictures that an earlier run wrote."""
    if not given.is_dir():
        return [given]
    found = [path for path in list_files(given, suffixes) if not path.name.endswith(_OWN_PICTURES)]
    require(found, f"{given}: holds no {kind}")
    return found


def run_jobs(
    jobs: Sequence[Job],
    options: argparse.Namespace,
    patterns: Sequence[str],
    compute: Callable[[Any], Any],
    write: Callable[[Any, dict[str, Path]], str],
) -> int:
    """Read, compute and write each job; reading and writing overlap the work. Return the exit status.

    Args:
        jobs: The inputs. One that fails is reported and the rest go on.
        options: Holds `out` and `overwrite`.
        patterns: Each output's path below `out`, with `{}` for the stem; the main one first.
        compute: Maps what was read to a result.
        write: Writes a result to the paths, by pattern, and returns a remark for the user.
    """
    from rich.console import Console
    from rich.progress import track

    require(options.out.is_dir() or not options.out.exists(), f"{options.out}: is a file, but --out is a folder")
    inputs = {path.resolve() for job in jobs for path in job.files}
    outputs = [
        {pattern: options.out / pattern.format(stem) for pattern in patterns}
        for stem in distinct_names([job.stem for job in jobs])
    ]
    failed = []

    def read(index: int) -> Any:
        for path in outputs[index].values():
            require(path.resolve() not in inputs, f"{path} is an input and would be overwritten: choose another --out")
            require(options.overwrite or not path.exists(), f"{path} exists: add --overwrite to replace it")
        return jobs[index].read()

    @contextmanager
    def reporting(job: Job) -> Any:
        try:
            with naming(job.label), within_memory():
                yield
        except (InputError, OSError) as error:
            failed.append(job)
            report(error)

    def finish(index: int, result: Any) -> None:
        with reporting(jobs[index]):
            remark = write(result, outputs[index])
            print(f"{jobs[index].label} -> {outputs[index][patterns[0]]}{remark and '  '}{remark}", flush=True)

    with ThreadPoolExecutor(2) as pool:
        reading = pool.submit(read, 0)
        writing: Future[None] = pool.submit(lambda: None)
        for index in track(range(len(jobs)), "", console=Console(stderr=True), disable=not sys.stderr.isatty()):
            current, reading = reading, pool.submit(read, index + 1) if index + 1 < len(jobs) else reading
            with reporting(jobs[index]):
                result = compute(current.result())
                writing.result()
                writing = pool.submit(finish, index, result)
        writing.result()
    return int(bool(failed))
