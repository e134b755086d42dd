"""`fit`, `validate` and `test`."""

from pathlib import Path

from lightning_hdr.cli.batch import Parser, add_plugin_option
from lightning_hdr.cli.main import COMMANDS
from lightning_hdr.inference.loading import load_plugins
from lightning_hdr.training.run import Request, TrainingCLI, assemble, carry_out
from lightning_hdr.training.summary import describe_settings

_MORE = "--print_config shows every setting."
_WITHOUT_CONFIG = "Add --config NAME, such as unmodnet or attendense, to see its --model and --data settings."


def _request(command: str, arguments: list[str]) -> Request:
    """Take out the options that belong to one run, and so are not saved in its config."""
    parser = Parser(f"lightning-hdr {command}", description=COMMANDS[command], add_help=False, allow_abbrev=False)
    parser.usage = "%(prog)s --config NAME [OPTION ...] [--SETTING VALUE ...]"
    parser.add_argument("-c", "--config", action="append", default=[], help="a YAML file or a shipped name; repeatable")
    parser.add_argument("--out", type=Path, help="the run's folder, which must be new (default: runs/ID)")
    add_plugin_option(parser)
    parser.add_argument("--ckpt_path", type=Path, metavar="FILE", help="the checkpoint to score or to go on from")
    parser.add_argument("--weights", metavar="NAME|FILE", help="start from these weights alone: to fine-tune or score")
    parser.set_defaults(resume=None)
    if command == "fit":
        parser.add_argument("--resume", type=Path, metavar="FOLDER", help="go on with the run in this folder")
    options, settings = parser.parse_known_args(arguments)
    load_plugins(options.plugin)
    flags = [flag for flag in settings if flag not in ("-h", "--help")]
    request = Request(
        command, arguments, options.config, flags, options.out, options.ckpt_path, options.weights, options.resume
    )
    if flags != settings:
        print(parser.format_help())
        print(*describe_settings(request), _MORE if options.config else _WITHOUT_CONFIG, sep="\n")
        parser.exit()
    return request


def build(command: str, arguments: list[str]) -> TrainingCLI:
    """Parse a command line and build its objects."""
    return assemble(_request(command, arguments))


def run(command: str, arguments: list[str]) -> None:
    """Train or score."""
    carry_out(_request(command, arguments))
