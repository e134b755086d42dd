"""`lightning_hdr.compare`."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import wandb
import yaml
from lightning.pytorch import LightningDataModule
from lightning.pytorch.loggers import WandbLogger

from lightning_hdr.comparison.compare import FILES, Comparison, run_comparison
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.errors import require
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.configs import find_config
from lightning_hdr.files.flags import as_flags, listed
from lightning_hdr.inference.loading import load_plugins
from lightning_hdr.inference.methods import name_of
from lightning_hdr.inference.user_code import built, load_code
from lightning_hdr.training.config_parser import ConfigParser, own_messages
from lightning_hdr.training.record import name_project, wandb_messages

_RECORD = "comparison.yaml"
_MARK = "# Written by lightning-hdr compare, which replaces it. Repeat it with --config.\n"
_WITHOUT_OBJECTS = (
    "# Methods and metrics that were Python objects are not listed. Give them again to keep their rows.\n"
)


def settings_parser() -> ConfigParser:
    """Return the parser of a comparison's config."""
    parser = ConfigParser(prog="lightning-hdr compare", description="The settings")
    parser.add_argument("--config", action="config")
    parser.add_class_arguments(Settings, as_group=False)
    parser.add_argument("--data", type=LightningDataModule | None, help="a data module, as for training")
    parser.add_argument("--trainer.logger", type=list[WandbLogger], default=[], help="as --config logger/wandb sets it")
    return parser


def _items(methods: Any) -> list[Any]:
    """Return methods as `resolve` takes them. In a dict, a list holds the seeds of one method."""
    if not isinstance(methods, Mapping):
        return listed(methods)
    return [(label, source) for label, sources in methods.items() for source in listed(sources)]


def _as_text(item: Any) -> str | None:
    """Return a method as a config names it; an object has no such name."""
    label, source = item if type(item) is tuple else ("", item)
    return f"{label}=" * bool(label) + os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _metrics(given: Sequence[Any]) -> dict[str, Callable[..., Any]]:
    metrics = {}
    for item in given:
        label, source = item if type(item) is tuple else ("", item)
        metric = load_code(source, "metric") if isinstance(source, str | Path) else built(source)
        name = label or name_of(metric)
        require(name not in metrics, f"two metrics are called '{name}'")
        metrics[name] = metric
    return metrics


def _check_folder(out: Path) -> None:
    require(out.is_dir() or not out.exists(), f"{out}: is a file, but --out is a folder")
    is_rerun = (out / _RECORD).is_file() and (out / _RECORD).read_bytes().startswith(_MARK.encode())
    for path in () if is_rerun else (out / name for name in (_RECORD, *FILES)):
        require(not path.exists(), f"{path}: is not from a comparison and would be lost: choose a new --out")


def _log(logger: WandbLogger, record: dict[str, Any], comparison: Comparison) -> None:
    with wandb_messages():
        logger.log_hyperparams(record)
        for name, rows in comparison.sheets.items():
            cells = [[label, *row.values()] for label, row in rows]
            logger.log_table(f"compare/{name}", ["method", *rows[0][1]], cells)
        wandb.teardown()


def compare(
    methods: Sequence[Any] | Mapping[str, Any] = (),
    *,
    config: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    data: LightningDataModule | Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    add: Sequence[Any] | Mapping[str, Any] = (),
    metrics: Sequence[Any] | Mapping[str, Any] = (),
    plugins: Sequence[str] = (),
    flags: Sequence[str] = (),
    **settings: Any,
) -> Comparison:
    """Score methods on the same scenes, and write tables and a report page, as the command `compare` does.

    Args:
        methods: In place of the config's: a list, or a dict by label. Each is what `load_method` takes, a run, a
            sweep, or a folder of results. In a dict, a list holds the training seeds of one method.
        config: One or more YAML files or shipped names, such as `compare/brackets`.
        data: Settings for the config's data, such as `{"root": "hdr"}`, or one of the suite's data modules.
        out: The comparison's folder; a rerun there reuses results. The default is `runs/compare-DATE-TIME`.
        add: Methods beside the config's.
        metrics: More scores, in a list or in a dict by name: functions or torchmetrics of a result and its target.
            Both are (1, C, H, W) and linear, in [0, 1].
        plugins: Modules that define the networks of checkpoints, as `--plugin` takes them.
        flags: More settings, as words of the command line.
        **settings: Any other setting, such as `baseline`, `vary` or `save_results`.

    Raises:
        InputError: A setting or a file cannot be used. A method that fails on a scene is listed in `failures`.

    Example:
        ```python
        comparison = lightning_hdr.compare(["flowmerge", my_network], config="compare/brackets", data={"root": "hdr"})
        print(comparison.scores["flowmerge"]["psnr_mu"])
        ```
    """
    load_plugins(plugins)
    is_object = isinstance(data, LightningDataModule)
    vary = {
        name: list(values) if isinstance(values, Iterable) else [values]
        for name, values in settings.pop("vary", {}).items()
    }
    parser = settings_parser()
    configs = [f"--config={find_config(os.fspath(name))}" for name in listed(config)]
    parsed = parser.parse_args(
        [*configs, *flags, *as_flags(settings | ({} if is_object or not data else {"data": data}))]
    )
    require(is_object or parsed.data, "compare needs data: add a config such as compare/modulo or compare/brackets")
    entries = (_items(methods) or parsed.methods) + _items(add)
    scores = parsed.metrics + _items(metrics)
    parsed.methods = list(filter(None, map(_as_text, entries)))
    parsed.metrics = [each for each in scores if isinstance(each, str)]
    parsed.vary = vary or parsed.vary
    folder = Path(out or Path("runs", time.strftime("compare-%Y%m%d-%H%M%S")))
    _check_folder(folder)

    # W&B and the inputs are asked for anew, so that repeating a saved comparison sends and replaces nothing.
    record = yaml.safe_load(parser.dump(parsed, skip_unset=False))
    del record["trainer"], record["save_inputs"]
    record["save_results"] = bool(record["save_results"])
    if is_object:
        parsed.data = None
        record["data"] = yaml.safe_load(as_flags({"data": data})[0].partition("=")[2])
    for logger in parsed.trainer.logger:
        logger.init_args.save_dir = str(folder)
        name_project(logger)
    with own_messages():
        made = parser.instantiate(parsed)

    def write_record() -> None:
        has_objects = len(parsed.methods) < len(entries) or len(parsed.metrics) < len(scores)
        note = _WITHOUT_OBJECTS if has_objects else ""
        write_text(folder / _RECORD, _MARK + note + yaml.safe_dump(record, sort_keys=False, allow_unicode=True))

    chosen = Settings(**{each.name: made[each.name] for each in fields(Settings)})
    scenes = copy.copy(data) if is_object else made.data
    comparison = run_comparison(scenes, entries, _metrics(scores), chosen, list(plugins), folder, write_record)
    for logger in made.trainer.logger:
        _log(logger, record, comparison)
    return comparison
