"""Pick the command. Nothing heavy is imported until one runs."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from lightning_hdr import __version__
from lightning_hdr.errors import InputError, UsageError, unknown, within_memory

COMMANDS = {
    "demo": "Train both papers' networks briefly and compare them with the other methods",
    "unwrap": "Turn modulo images or spike streams into HDR images",
    "merge": "Turn exposure brackets into HDR images without ghosts",
    "expand": "Guess HDR images from ordinary photographs",
    "fit": "Train a network",
    "validate": "Score a checkpoint on the validation scenes",
    "test": "Score a checkpoint on the test scenes",
    "compare": "Score methods side by side, and write tables and a report page",
    "figure": "Draw a comparison's results side by side, with enlarged crops",
    "sweep": "Run a W&B sweep file on this machine, with no account",
    "simulate": "Make modulo images, brackets or spike streams from HDR images",
    "data": "Check a data folder, or download a public data set",
    "export": "Turn a checkpoint into a safetensors or an ONNX file",
    "methods": "List the methods",
    "doctor": "Check that training and the shipped models work on this machine's devices",
}
_SHARED_MODULES = {"fit": "train", "validate": "train", "test": "train"}


def _usage() -> str:
    lines = (f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    return "\n".join(["usage: lightning-hdr COMMAND [--help] ...", "", *lines])


def report(error: Exception) -> None:
    """Print a user's mistake as one line. A loader worker's error ends with the original message."""
    message = str(error).strip().rpartition("InputError: ")[2]
    print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(__version__ if command == "--version" else _usage())
        return 0
    # Huge pages spare torch a page fault for every 4 kB of every large tensor.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be text that the terminal can show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        module = importlib.import_module(f"lightning_hdr.cli.{_SHARED_MODULES.get(command, command)}")
        with within_memory():
            return module.run(command, rest) or 0
    except (InputError, OSError) as error:
        report(error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
