"""`compare`: methods and data to tables and a report page."""

import time
from pathlib import Path
from typing import Any

import wandb
import yaml
from lightning.pytorch.loggers import WandbLogger

from lightning_hdr.cli.batch import Parser, add_plugin_option
from lightning_hdr.cli.main import COMMANDS, report
from lightning_hdr.comparison.compare import Comparison, compare
from lightning_hdr.comparison.report import FILES
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.datamodules.base import SceneDataModule
from lightning_hdr.errors import InputError, require
from lightning_hdr.evaluation.rows import print_table
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.configs import find_config
from lightning_hdr.inference.loading import load_plugins
from lightning_hdr.training.config_parser import ConfigParser, own_messages
from lightning_hdr.training.record import name_project, wandb_messages

_RECORD = "comparison.yaml"
_MARK = "# Written by lightning-hdr compare, which replaces it. Repeat it with --config.\n"
_FOR_TRAINING = ("batch_size", "crop", "workers", "cache_gb", "candidates", "augment", "subset")


def _own_options() -> Parser:
    """Return the parser of what is not saved with the settings, and of the lists, which it takes word for word."""
    parser = Parser("lightning-hdr compare", description=COMMANDS["compare"], add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[], help="a YAML file or a shipped name; repeatable")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a rerun here reuses results; default: runs/compare-DATE"
    )
    add_plugin_option(parser)
    lists: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--methods", **lists, metavar="[LABEL=]SOURCE", help="methods in place of the config's")
    parser.add_argument("--add", **lists, metavar="[LABEL=]SOURCE", help="methods beside the config's")
    parser.add_argument("--rescale", **lists, metavar="LABEL", help="result folders with no fixed scale")
    return parser


def _settings_parser() -> ConfigParser:
    parser = ConfigParser(prog="lightning-hdr compare", description=COMMANDS["compare"])
    parser.add_argument("--config", action="config")
    parser.add_class_arguments(Settings, as_group=False)
    parser.add_argument("--data", type=SceneDataModule | None, help="a data module, as for training")
    parser.add_argument("--trainer.logger", type=list[WandbLogger], default=[], help="as --config logger/wandb sets it")
    return parser


def _about(data: Any) -> str:
    settings = (f"{key} {value}" for key, value in vars(data.init_args).items() if key not in _FOR_TRAINING)
    return f"{data.class_path.rpartition('.')[2]}: {', '.join(settings).replace('root None', 'built-in scenes')}."


def _print(comparison: Comparison) -> None:
    """Print the scores and costs, and each failure as a mistake."""
    for table in comparison.tables:
        if table.title in ("Scores", "Costs"):
            rows = [
                (name.text, {key: cell.text for key, cell in zip(table.headings[1:], cells, strict=True)})
                for name, *cells in table.rows
            ]
            print_table(f"\n{table.title}", "Method", rows)
    for label, row in comparison.sheets["scenes"]:
        if row["error"]:
            report(InputError(f"{label} on {row['scene']}: {row['error']}"))


def run(command: str, arguments: list[str]) -> int:
    """Compare; the status is 1 if any method failed on any scene."""
    own, parser = _own_options(), _settings_parser()
    options, rest = own.parse_known_args(arguments)
    if {"-h", "--help"} & set(rest):
        print(own.format_help())
    load_plugins(options.plugin)
    config = parser.parse_args([*(f"--config={find_config(name)}" for name in options.config), *rest])
    require(config.data, "compare needs data: add --config compare/modulo or --config compare/brackets")
    config.methods = (options.methods or config.methods) + options.add
    config.rescale += options.rescale
    out = options.out or Path("runs", time.strftime("compare-%Y%m%d-%H%M%S"))
    require(out.is_dir() or not out.exists(), f"{out}: is a file, but --out is a folder")
    rerun = (out / _RECORD).is_file() and (out / _RECORD).read_bytes().startswith(_MARK.encode())
    for name in () if rerun else (_RECORD, *FILES):
        require(
            not (out / name).exists(), f"{out / name}: is not from a comparison and would be lost: choose a new --out"
        )
    # W&B and the inputs are asked for anew, so that repeating a saved comparison sends and replaces nothing.
    record = yaml.safe_load(parser.dump(config, skip_unset=False))
    del record["trainer"], record["save_inputs"]
    for logger in config.trainer.logger:
        logger.init_args.save_dir = str(out)
        name_project(logger)
    with own_messages():
        built = parser.instantiate(config)
    settings = Settings(**{key: built[key] for key in Settings.__dataclass_fields__})
    comparison = compare(built.data, _about(config.data), settings, options.plugin, out)
    write_text(out / _RECORD, _MARK + yaml.safe_dump(record, sort_keys=False, allow_unicode=True))
    _print(comparison)
    print(f"\nReport: {out / FILES[0]}" + f" ({comparison.reused} results reused)" * bool(comparison.reused))
    for logger in built.trainer.logger:
        with wandb_messages():
            logger.log_hyperparams(record)
            for name, rows in comparison.sheets.items():
                columns = ["method", *rows[0][1]]
                logger.log_table(f"compare/{name}", columns, [[label, *row.values()] for label, row in rows])
            wandb.teardown()
    return int(any(row["error"] for _, row in comparison.sheets["scenes"]))
