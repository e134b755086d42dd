"""`fit`, `validate` and `test`: LightningCLI with shipped configs and a folder per run."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import wandb
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.configs import checked_yaml, find_config
from lightning_hdr.files.digests import file_digest
from lightning_hdr.files.locks import locked
from lightning_hdr.imaging.precision import fast_dtype, true_float32
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.inference.devices import NO_MPS, cuda_usable, unused_gpu
from lightning_hdr.inference.loading import fill, rebuild, stored_weights
from lightning_hdr.modules.base import HDRModule
from lightning_hdr.tasks import require_task
from lightning_hdr.training.cluster import end_other_ranks, end_with_the_sweep, requeued, take_over_from_slurm
from lightning_hdr.training.config_parser import ConfigParser, own_messages
from lightning_hdr.training.folder import check_free, last_checkpoint, new_run_id, read_record
from lightning_hdr.training.migration import flags_for_saved_config, flags_for_weights
from lightning_hdr.training.record import AtomicCheckpointIO, RunRecord, metrics_logger, name_project, wandb_messages

CALLBACKS = ("checkpoints", "pictures", "progress", "throughput")
_NOISE = (
    "does not have many workers",
    "exists and is not empty",
    "LeafSpec",
    "The `srun` command is available",
    "sync_dist=True",
    "smaller than the logging interval",
    "dataloader is not resumable",
)
_PRECISIONS = {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", torch.float32: "32-true"}


@dataclass
class Request:
    """What a run is asked to do.

    Attributes:
        command: `fit`, `validate` or `test`.
        arguments: The whole command line after that, for the record.
        configs: YAML files or shipped names.
        settings: Flags, which override them.
        out: The run's folder.
        ckpt_path: The checkpoint to score or to go on from.
        weights: The weights to start from, by name or file.
        resume: The folder of the run to go on with.
    """

    command: str
    arguments: list[str]
    configs: list[str]
    settings: list[str]
    out: Path | None = None
    ckpt_path: Path | None = None
    weights: str | None = None
    resume: Path | None = None

    def line(self) -> list[str]:
        """Return the command line."""
        return ["lightning-hdr", self.command, *self.arguments]


class TrainingCLI(LightningCLI):
    """Builds the trainer, module and data of one run."""

    def __init__(self, request: Request, arguments: list[str], origin: dict[str, Any], fits_float16: bool) -> None:
        self.origin = origin
        self.request = request
        self.fits_float16 = fits_float16
        super().__init__(
            HDRModule,
            subclass_mode_model=True,
            save_config_callback=None,
            seed_everything_default=0,
            parser_class=ConfigParser,
            parser_kwargs={"prog": f"lightning-hdr {request.command}", "description": "The settings"},
            args=arguments,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        """Give the default callbacks keys of their own, so that `trainer.callbacks` cannot drop them."""
        for name in CALLBACKS:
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
        request, trainer = self.request, self.config.trainer
        runs = Path(trainer.default_root_dir or "runs")
        identity = new_run_id(request.line(), runs)
        self.folder = request.resume or request.out or runs / identity
        for logger in trainer.logger:
            if "save_dir" in logger.init_args:
                logger.init_args.save_dir = str(self.folder)
            name_project(logger)

    def instantiate_classes(self) -> None:
        """Build the objects."""
        with own_messages():
            super().instantiate_classes()

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        """Add the run's logger and callbacks, and fit the other settings to the device."""
        settings = self.config_init.trainer
        accelerator = _accelerator(settings.accelerator)
        on_gpu = accelerator == "cuda" and cuda_usable()
        dtype = fast_dtype(torch.device("cuda" if on_gpu else "cpu"))
        dtype = torch.float32 if dtype == torch.float16 and not self.fits_float16 else dtype
        several = settings.strategy == "ddp" or (settings.strategy == "auto" and torch.cuda.device_count() > 1)
        if on_gpu and several and not torch.distributed.is_nccl_available():  # As on Windows.
            kwargs["strategy"] = DDPStrategy(process_group_backend="gloo")
        if on_gpu and settings.benchmark is None and not settings.deterministic:
            kwargs["benchmark"] = self.request.command == "fit"  # Crops have one size, so tuning cuDNN pays.
        callbacks = [
            self.config_init[name]
            for name in CALLBACKS
            if name != "progress" or settings.enable_progress_bar is not False
        ]
        callbacks = [callback for callback in callbacks if callback]
        return super().instantiate_trainer(
            default_root_dir=self.folder,
            logger=[metrics_logger(self.folder), *_listed(settings.logger)],
            callbacks=[
                RunRecord(self.dumped, self.origin, bool(self.request.resume)),
                *callbacks,
                *_listed(settings.callbacks),
            ],
            plugins=[AtomicCheckpointIO(), *_listed(settings.plugins)],
            precision=settings.precision or _PRECISIONS[dtype],
            accelerator=accelerator,
            sync_batchnorm=settings.sync_batchnorm and on_gpu,
            enable_checkpointing=self.config_init.checkpoints is not None,
            enable_progress_bar=self.config_init.progress in callbacks,
            **kwargs,
        )


def _accelerator(wanted: Any) -> Any:
    """Return CUDA or the CPU for `auto`, where Lightning would prefer Apple's MPS. Say if a GPU goes unused."""
    require(wanted != "mps", NO_MPS)
    if wanted not in ("auto", "gpu", "cuda"):
        return wanted
    if cuda_usable():
        return "cuda"
    note = unused_gpu()
    require(wanted == "auto", note or "no NVIDIA GPU is visible: use --trainer.accelerator cpu")
    if note:
        print(f"Running on the CPU: {note}", file=sys.stderr)
    return "cpu"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or isinstance(value, bool) else [value]


def _quieten() -> None:
    """Silence advertisements and advice that does not apply to these loaders."""
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="lightning")
    for message in _NOISE:
        warnings.filterwarnings("ignore", f"(?s).*{message}")


def _resumed(request: Request, folder: Path) -> Request:
    """Return the request that goes on with a folder's run: from its checkpoint, or anew if it never saved one."""
    record = read_record(folder)
    require(record and (folder / "config.yaml").is_file(), f"{folder}: holds no run, and no checkpoints/last.ckpt")
    os.environ.update(WANDB_RUN_ID=record["id"], WANDB_RESUME="allow")
    request = replace(request, resume=folder, configs=[str(folder / "config.yaml"), *request.configs], weights=None)
    if last := last_checkpoint(folder):
        return replace(request, ckpt_path=last)
    require(not record.get("finished"), f"{folder}: has ended, with no checkpoints/last.ckpt to resume from")
    if "weights" not in record:
        return request
    start = Path(record["weights"]["path"])
    require(start.is_file() and file_digest(start) == record["weights"]["sha256"], f"{start}: has gone or changed")
    went_on = any(word.startswith("--ckpt_path") for word in record["command"])
    return replace(request, ckpt_path=start) if went_on else replace(request, weights=str(start))


def parser_arguments(configs: list[Path], settings: list[str]) -> list[str]:
    """Return what the parser reads: the defaults, each config with what migrates it, and then the flags."""
    arguments = []
    for path in [find_config("defaults"), *configs]:
        arguments += [f"--config={path}", *flags_for_saved_config(path)]
    return [*arguments, *settings]


def _assemble(request: Request) -> TrainingCLI:
    configs = [find_config(name) for name in request.configs]
    settings = request.settings
    for flag in settings:  # A section can be given as a file too.
        if (path := flag.rpartition("=")[2]).endswith((".yaml", ".yml")) and Path(path).is_file():
            checked_yaml(Path(path))
    stored = request.ckpt_path or (weights_path(request.weights) if request.weights else None)
    origin: dict[str, Any] = {"command": request.line()}
    if stored:
        weights = stored_weights(request.ckpt_path or request.weights or "")
        with naming(stored):
            network = rebuild(weights)
        origin["weights"] = {"path": str(stored.resolve()), "sha256": file_digest(stored)}
        if request.command != "fit" or not configs:
            # The file decides the network, so that it can be used without the config that trained it.
            configs.insert(0, find_config(network.task, "tasks"))
            settings = [f"--model.network={json.dumps(network.spec())}", *settings]
    elif not any(flag.endswith(("-h", "help")) or flag.startswith("--print_config") for flag in settings):
        require(request.command == "fit", f"{request.command} needs --ckpt_path FILE or --weights NAME")
        require(configs or settings, "fit needs a method, such as --config unmodnet or --config attendense")
    fits_float16 = not stored or network.fits_float16()
    cli = TrainingCLI(request, parser_arguments(configs, settings), origin, fits_float16)
    if stored and (flags := flags_for_weights(cli.model.network, network)):
        # They follow any flag that picks a class, and come before those that set single values.
        classes = [flag for flag in settings if flag.startswith(("--model=", "--model.network="))]
        settings = [*classes, *flags, *(flag for flag in settings if flag not in classes)]
        cli = TrainingCLI(request, parser_arguments(configs, settings), origin, fits_float16)
    data_task = getattr(cli.datamodule, "task", cli.model.task)
    require_task(cli.model.task, data_task, type(cli.model.network).__name__)
    if request.resume:
        cli.datamodule.kept_split = read_record(request.resume).get("split")
    if stored:
        cli.datamodule.seen = set(weights.scenes)
        with naming(stored):
            fill(cli.model.network, weights)
    return cli


def assemble(request: Request) -> TrainingCLI:
    """Build a run's trainer, module and data. A job that SLURM has requeued goes on where it stopped."""
    _quieten()
    take_over_from_slurm()
    cli = _assemble(_resumed(request, request.resume) if request.resume else request)
    if request.command == "fit" and not request.resume and requeued() and read_record(cli.folder):
        return _assemble(_resumed(request, cli.folder))
    return cli


@contextmanager
def _own_environment() -> Iterator[None]:
    """Keep a run's id and seed from reaching the next run of this process."""
    saved = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


@contextmanager
def _reporting_to_wandb(trainer: Trainer) -> Iterator[None]:
    """Tell W&B how the run ended. By itself, it records every run as finished."""
    status = 1
    try:
        with wandb_messages():
            yield
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) and stop.code else 1
        raise
    finally:
        if wandb.run and any(isinstance(logger, WandbLogger) for logger in trainer.loggers):
            wandb.finish(exit_code=status)


def _start(cli: TrainingCLI) -> None:
    request, trainer = cli.request, cli.trainer
    path = request.ckpt_path
    checkpoint = path if path and path.suffix.lower() != ".safetensors" else None
    with ExitStack() as stack:
        first = rank_zero_only.rank == 0  # type: ignore[attr-defined]
        if first:
            stack.enter_context(locked(cli.folder))
        if not request.resume:  # All ranks check, before any has written, so that all of them refuse.
            check_free(cli.folder, request.line())
        if first and read_record(cli.folder) and not last_checkpoint(cli.folder):
            (cli.folder / "metrics.csv").unlink(missing_ok=True)  # Those steps are taken again.
        if trainer.precision == "32-true":
            stack.enter_context(true_float32())
        stack.enter_context(_reporting_to_wandb(trainer))
        quiet = {} if request.command == "fit" else {"verbose": False}
        try:
            getattr(trainer, request.command)(cli.model, datamodule=cli.datamodule, ckpt_path=checkpoint, **quiet)
        except torch.OutOfMemoryError as error:
            raise InputError("out of GPU memory: lower --data.batch_size, --data.crop or --data.case_size") from error


def carry_out(request: Request, adjust: Callable[[TrainingCLI], None] | None = None) -> TrainingCLI:
    """Train or score, and return the run's objects. `adjust` may change them before the run starts."""
    cli = None
    with _own_environment():
        end_with_the_sweep()
        try:
            cli = assemble(request)
            if adjust:
                adjust(cli)
            _start(cli)
        except Exception:
            end_other_ranks(cli.trainer if cli else None)
            raise
    return cli
