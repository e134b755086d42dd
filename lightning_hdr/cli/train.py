"""`fit`, `validate` and `test`: LightningCLI with shipped configs and a folder per run."""

import argparse
import json
import logging
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities import rank_zero_only

from lightning_hdr.cli.batch import add_plugin_option
from lightning_hdr.cli.config_parser import ConfigParser, own_messages
from lightning_hdr.cli.main import COMMANDS
from lightning_hdr.cli.runs import AtomicCheckpointIO, RunRecord, metrics_logger, run_id, wandb_messages
from lightning_hdr.cli.shipped import find_config
from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.inference.loading import fill, load_plugins, rebuild, stored_weights
from lightning_hdr.modules.base import HDRModule

_CALLBACKS = ("checkpoints", "pictures", "progress", "throughput")
_NOISE = (
    "does not have many workers",
    "exists and is not empty",
    "LeafSpec",
    "sync_dist=True",
    "smaller than the logging interval",
    "dataloader is not resumable",
)
_PRECISIONS = {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", torch.float32: "32-true"}


def _run_options(command: str) -> argparse.ArgumentParser:
    """Return the parser of the options that belong to one run, and so are not saved in its config."""
    parser = argparse.ArgumentParser(f"lightning-hdr {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[], help="a YAML file or a shipped name; repeatable")
    parser.add_argument("--out", type=Path, help="the run's folder, which must be new (default: runs/ID)")
    add_plugin_option(parser)
    parser.add_argument("--ckpt_path", type=Path, metavar="FILE", help="the checkpoint to score or to go on from")
    parser.add_argument("--weights", metavar="NAME|FILE", help="start from these weights alone: to fine-tune or score")
    parser.set_defaults(resume=None)
    if command == "fit":
        parser.add_argument("--resume", type=Path, metavar="FOLDER", help="go on with the run in this folder")
    return parser


class TrainingCLI(LightningCLI):
    """Builds the trainer, module and data of one run."""

    def __init__(self, command: str, options: argparse.Namespace, arguments: list[str], origin: dict[str, Any]) -> None:
        self.origin = origin
        self.options = options
        super().__init__(
            HDRModule,
            subclass_mode_model=True,
            save_config_callback=None,
            seed_everything_default=0,
            parser_class=ConfigParser,
            parser_kwargs={"prog": f"lightning-hdr {command}", "description": COMMANDS[command]},
            args=arguments,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        """Give the default callbacks keys of their own, so that `trainer.callbacks` cannot drop them."""
        for name in _CALLBACKS:
            parser.add_argument(f"--{name}", type=Callback | None, help="a callback; null turns it off")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Parse the prepared arguments; `sys.argv` stays as it is, for DDP to start the other ranks."""
        self.config = parser.parse_args(args)

    def before_instantiate_classes(self) -> None:
        """Choose the run's folder and point the loggers at it."""
        require(self.config.get("data"), "the config names no data: add a `data` section or --config data/NAME")
        loggers = {logger.class_path: logger for logger in _listed(self.config.trainer.logger)}
        self.config.trainer.logger = list(loggers.values())  # A resumed run's config already holds its overlays.
        self.dumped = self.parser.dump(self.config, skip_unset=False)
        options, trainer = self.options, self.config.trainer
        identity = run_id(options.resume)
        self.folder = options.resume or options.out or Path(trainer.default_root_dir or "runs", identity)
        taken = rank_zero_only.rank == 0 and not options.resume and (self.folder / "run.json").exists()  # type: ignore[attr-defined]
        require(not taken, f"{self.folder}: holds another run; choose a new --out, or go on with fit --resume")
        for logger in trainer.logger:
            if "save_dir" in logger.init_args:
                logger.init_args.save_dir = str(self.folder)

    def instantiate_classes(self) -> None:
        """Build the objects."""
        with own_messages():
            super().instantiate_classes()

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        """Add the run's logger and callbacks, and fit precision and batch norm to the device."""
        settings = self.config_init.trainer
        on_gpu = settings.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
        callbacks = [
            self.config_init[name]
            for name in _CALLBACKS
            if name != "progress" or settings.enable_progress_bar is not False
        ]
        callbacks = [callback for callback in callbacks if callback]
        return super().instantiate_trainer(
            default_root_dir=self.folder,
            logger=[metrics_logger(self.folder), *_listed(settings.logger)],
            callbacks=[RunRecord(self.dumped, self.origin), *callbacks, *_listed(settings.callbacks)],
            plugins=[AtomicCheckpointIO(), *_listed(settings.plugins)],
            precision=settings.precision or _PRECISIONS[fast_dtype(torch.device("cuda" if on_gpu else "cpu"))],
            sync_batchnorm=settings.sync_batchnorm and on_gpu,
            enable_checkpointing=self.config_init.checkpoints is not None,
            enable_progress_bar=self.config_init.progress in callbacks,
            **kwargs,
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or isinstance(value, bool) else [value]


def _quieten() -> None:
    """Silence advertisements and advice that does not apply to these loaders."""
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="lightning")
    for message in _NOISE:
        warnings.filterwarnings("ignore", f"(?s).*{message}")


def build(command: str, arguments: list[str]) -> TrainingCLI:
    """Parse a command line and build its objects."""
    _quieten()
    own = _run_options(command)
    options, rest = own.parse_known_args(arguments)
    if {"-h", "--help"} & set(rest):
        print(own.format_help())
    load_plugins(options.plugin)
    configs = [find_config(name) for name in options.config]
    if options.resume:
        configs.insert(0, options.resume / "config.yaml")
        options.ckpt_path = options.resume / "checkpoints" / "last.ckpt"
        require(options.ckpt_path.is_file(), f"{options.resume}: no checkpoints/last.ckpt to resume from")
    stored = options.ckpt_path or (options.weights and weights_path(options.weights))
    origin: dict[str, Any] = {"command": ["lightning-hdr", command, *arguments]}
    if stored:
        weights = stored_weights(options.ckpt_path or options.weights)
        with naming(stored):
            network = rebuild(weights)
        origin["weights"] = {"path": str(stored.resolve()), "sha256": file_digest(stored)}
        if command != "fit":
            # The file decides the network, so that it can be scored without the config that trained it.
            configs.insert(0, find_config(network.task, "tasks"))
            rest = [f"--model.network={json.dumps(network.spec())}", *rest]
    elif not any(flag.endswith(("-h", "help")) or flag.startswith("--print_config") for flag in rest):
        require(command == "fit", f"{command} needs --ckpt_path FILE or --weights NAME")
        require(configs or rest, "fit needs a method, such as --config unmodnet or --config attendense")
    cli = TrainingCLI(
        command, options, [*(f"--config={path}" for path in [find_config("defaults"), *configs]), *rest], origin
    )
    data_task = getattr(cli.datamodule, "task", cli.model.task)
    require(data_task == cli.model.task, f"the model is for '{cli.model.task}' but the data are for '{data_task}'")
    if stored:
        cli.datamodule.seen = set(weights.scenes)
        with naming(stored):
            fill(cli.model.network, weights)
    return cli


def run(command: str, arguments: list[str]) -> None:
    """Train or score."""
    with patch.dict(os.environ):  # The run's id and seed must not reach the next run of this process.
        cli = build(command, arguments)
        path = cli.options.ckpt_path
        checkpoint = path if path and path.suffix.lower() != ".safetensors" else None
        quiet = {} if command == "fit" else {"verbose": False}
        try:
            with wandb_messages():
                getattr(cli.trainer, command)(cli.model, datamodule=cli.datamodule, ckpt_path=checkpoint, **quiet)
        except torch.OutOfMemoryError as error:
            raise InputError("out of GPU memory: lower --data.batch_size, --data.crop or --data.case_size") from error
        finally:
            with suppress(OSError):
                cli.folder.rmdir()  # Only if it is empty: the run stopped before it began.
