"""`compare`: methods and data to tables and a report page."""

import json
from pathlib import Path
from typing import Any

from lightning_hdr.cli.batch import Parser, add_plugin_option
from lightning_hdr.cli.main import COMMANDS, report
from lightning_hdr.comparison.api import compare, settings_parser
from lightning_hdr.comparison.compare import Comparison
from lightning_hdr.comparison.protocol import NO_TEST_SPLIT
from lightning_hdr.errors import InputError
from lightning_hdr.evaluation.rows import print_table

_LISTS = {
    "methods": ("[LABEL=]SOURCE", "methods in place of the config's"),
    "add": ("[LABEL=]SOURCE", "methods beside the config's"),
    "rescale": ("LABEL", "methods whose results have no fixed scale"),
    "metrics": ("FILE.py[:NAME]", "more scores: functions of a result and its target"),
    "scores": ("CSV", "scores from elsewhere, by method and scene"),
    "lower_is_better": ("NAME", "which of the added scores are errors"),
    "latex.columns": ("NAME", "the scores and costs in table.tex"),
    "vary": ("SETTING VALUE", "a data setting, and the values to score every method at"),
}


def _own_options() -> Parser:
    """Return the parser of what is not saved with the settings, and of the lists, which it takes word for word."""
    parser = Parser("lightning-hdr compare", description=COMMANDS["compare"], add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[], help="a YAML file or a shipped name; repeatable")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a rerun here reuses results; default: runs/compare-DATE"
    )
    add_plugin_option(parser)
    for name, (metavar, meaning) in _LISTS.items():
        parser.add_argument(f"--{name}", nargs="+", action="extend", default=[], metavar=metavar, help=meaning)
    parser.add_argument(
        "--save_results", nargs="?", const="true", metavar="DIR", help="write results and targets as EXR"
    )
    return parser


def _value(word: str) -> Any:
    """Return a number, a list or a truth value, or else the word itself."""
    try:
        return json.loads(f"0{word}" if word.startswith(".") else word)
    except ValueError:
        return word


def print_comparison(comparison: Comparison) -> None:
    """Print the scores, the curves and the costs, and each failure as a mistake."""
    if NO_TEST_SPLIT in comparison.protocol["Data"]:
        print(NO_TEST_SPLIT)
    for table in comparison.tables:
        if table.signs:
            headings = table.headings[1:]
            rows = [
                (
                    f"{name.text} {name.note}".strip(),
                    {key: cell.text for key, cell in zip(headings, cells, strict=True)},
                )
                for name, *cells in table.rows
            ]
            print_table(f"\n{table.title}", "Method", rows)
    for failure in comparison.failures:
        report(InputError(failure))
    print(f"\nReport: {comparison.report}" + f" ({comparison.reused} results reused)" * bool(comparison.reused))


def run(command: str, arguments: list[str]) -> int:
    """Compare; the status is 1 if any method failed on any scene."""
    own = _own_options()
    options, flags = own.parse_known_args(arguments)
    if {"-h", "--help"} & set(flags):
        print(own.format_help(), settings_parser().format_help(), sep="\n")
        return 0
    settings = {name: value for name, value in vars(options).items() if value}
    for name in {"rescale", "scores", "lower_is_better"} & set(settings):  # These add to the config's lists.
        settings[f"{name}+"] = settings.pop(name)
    if options.vary:
        settings["vary"] = {options.vary[0]: list(map(_value, options.vary[1:]))}
    comparison = compare(flags=flags, plugins=settings.pop("plugin", []), **settings)
    print_comparison(comparison)
    return int(bool(comparison.failures))
