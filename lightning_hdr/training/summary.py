"""The settings of a config, each with its value and one line on its meaning: what `fit --help` prints."""

import inspect
import json
import pkgutil
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

import docstring_parser
from lightning.pytorch import Callback, LightningDataModule, Trainer

from lightning_hdr.files.configs import find_config
from lightning_hdr.modules.base import HDRModule
from lightning_hdr.modules.optimizer import OptimizerSettings
from lightning_hdr.training.config_parser import ConfigParser
from lightning_hdr.training.run import CALLBACKS, Request, parser_arguments

_WIDTH = 118
_MEANING_FROM = 44  # The column in which the meanings start.
_TRAINER = {
    "max_steps": "Optimiser steps, which the schedule follows",
    "val_check_interval": "Steps between validations and checkpoints",
    "devices": "How many GPUs; auto takes all",
    "precision": "32-true turns mixed precision off",
}


def _meanings(kind: type) -> dict[str, str]:
    """Return the first sentence on each argument of a class and of its bases."""
    documented = (docstring_parser.parse(inspect.getdoc(base) or "").params for base in reversed(kind.__mro__))
    return {
        each.arg_name: " ".join((each.description or "").split()).split(". ")[0] for ones in documented for each in ones
    }


def _line(flag: str, value: Any, meaning: str) -> str:
    start = f"  --{flag} {value if isinstance(value, str) else json.dumps(value, default=str)}  ".ljust(_MEANING_FROM)
    return (start + shorten(meaning.rstrip("."), max(20, _WIDTH - len(start)), placeholder=" ...")).rstrip()


def _section(prefix: str, values: Any, kind: type) -> Iterator[str]:
    meanings = _meanings(kind)
    for name, value in vars(values).items() if values else ():
        if name == "optimizer":
            yield from _section(f"{prefix}.{name}", value, OptimizerSettings)
        elif hasattr(value, "class_path"):
            yield from _section(f"{prefix}.{name}", value.get("init_args"), pkgutil.resolve_name(value.class_path))
        else:
            yield _line(f"{prefix}.{name}", value, meanings.get(name, ""))


def describe_settings(request: Request) -> list[str]:
    """Return a line for each `--model` and `--data` setting of the configs, and for the main `--trainer` ones."""
    parser = ConfigParser()
    parser.add_argument("--config", action="config")
    parser.add_argument("--seed_everything", type=int | bool)
    parser.add_class_arguments(Trainer, "trainer")
    for name, kind in {"model": HDRModule, "data": LightningDataModule, **dict.fromkeys(CALLBACKS, Callback)}.items():
        parser.add_argument(f"--{name}", type=kind | None)
    config = parser.parse_args(parser_arguments([find_config(name) for name in request.configs], request.settings))
    lines = []
    for name in ("model", "data"):
        if section := config[name]:
            lines.append(f"{name}: {section.class_path.rpartition('.')[2]}")
            lines += _section(name, section.get("init_args"), pkgutil.resolve_name(section.class_path))
    lines.append("trainer: any argument of Lightning's Trainer")
    return lines + [_line(f"trainer.{name}", config.trainer[name], meaning) for name, meaning in _TRAINER.items()]
