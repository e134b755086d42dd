"""`lightning_hdr.fit`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningDataModule, Trainer

from lightning_hdr.errors import require
from lightning_hdr.files.flags import as_flags, listed
from lightning_hdr.modules.base import HDRModule
from lightning_hdr.modules.optimizer import SHARED_SETTINGS, OptimizerSettings
from lightning_hdr.modules.stored import module_spec
from lightning_hdr.networks.base import Network
from lightning_hdr.recorded import Recorded
from lightning_hdr.training.run import Request, TrainingCLI, carry_out

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. Give it as `method=` to use its best checkpoint.

    Attributes:
        folder: Holds its config, metrics, pictures and checkpoints.
        module: The module as the last step left it; `module.network` is the network.
        trainer: Its Trainer.
        scores: The last validation's scores by name, such as `psnr_mu`.
    """

    folder: Path
    module: HDRModule
    trainer: Trainer
    scores: dict[str, float]

    @property
    def checkpoint(self) -> Path:
        """Return the file of the best checkpoint."""
        return self.folder / "checkpoints" / "best.ckpt"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run(folder='{self.folder}', scores={self.scores})"


def _importable(spec: dict[str, Any]) -> dict[str, Any]:
    path = spec["class_path"]
    require("<locals>" not in path, f"{path}: define this class outside any function, so that a config can name it")
    return {"class_path": path, "init_args": spec["init_args"]}


def _optimizer_settings(given: Any) -> dict[str, Any]:
    """Return an optimiser as settings. A dict changes only what it names, so the config's other values stay."""
    settings = OptimizerSettings.of(given)
    require(not settings.is_callers, "a config cannot name this optimiser: give it to a module, and that as model=")
    named = asdict(settings)
    if isinstance(given, Mapping) and "class_path" not in given:
        return {name: value for name, value in named.items() if name in given or (name == "arguments" and value)}
    return {name: named[name] for name in ("name", *SHARED_SETTINGS, "arguments")}


def _model_settings(model: Any) -> Any:
    """Return the `model` section of the config that stands for a network, a module or settings."""
    if isinstance(model, Network):
        return {"network": _importable(model.spec())}
    if isinstance(model, Mapping) and "optimizer" in model:
        return {**model, "optimizer": _optimizer_settings(model["optimizer"])}
    if not isinstance(model, HDRModule):
        return model
    spec = module_spec(model)
    network = {"network": _importable(model.network.spec())} if spec["takes_network"] else {}
    return _importable(spec | {"init_args": spec["init_args"] | network})


def fit(
    config: PathLike | Sequence[PathLike] = (),
    *,
    model: HDRModule | Network | Mapping[str, Any] | None = None,
    data: LightningDataModule | Mapping[str, Any] | None = None,
    trainer: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    weights: PathLike | None = None,
    resume: PathLike | None = None,
    callbacks: Sequence[Callback] = (),
    **settings: Any,
) -> Run:
    """Train as the command `fit` does, with a run folder, pictures, checkpoints and mixed precision.

    Args:
        config: One or more YAML files or shipped names, such as `attendense`.
        model: Settings such as `{"optimizer": {"lr": 1e-3}}`; or a network or a module, which is trained in place.
            Without a config, a network gets its task's plain loss.
        data: Settings such as `{"root": "hdr"}`, or one of the suite's data modules.
        trainer: Arguments of Lightning's Trainer, such as `{"max_steps": 500}`.
        out: The run's folder, which must be new. The default is `runs/ID`.
        weights: A method's name, a weights file or a run to start from.
        resume: The folder of a run to go on with.
        callbacks: More callbacks.
        **settings: Any other setting, such as `seed_everything`.

    Raises:
        InputError: A setting or a file cannot be used.

    Example:
        ```python
        run = lightning_hdr.fit("attendense", data={"root": "hdr"}, trainer={"max_steps": 500})
        hdr = lightning_hdr.merge("scene", method=run)
        ```
    """
    configs = [os.fspath(each) for each in listed(config)]
    if isinstance(model, HDRModule | Network) and not configs and not resume:
        configs = [f"tasks/{model.task}"]
    sections = {
        "model": _model_settings(model),
        "data": _importable(data.spec()) if isinstance(data, Recorded) else data,
        "trainer": trainer,
    }
    flags = as_flags({name: section for name, section in sections.items() if section is not None} | settings)
    request = Request(
        "fit",
        arguments=[*(f"--config={name}" for name in configs), *flags],
        configs=configs,
        settings=flags,
        out=Path(out) if out else None,
        weights=weights if isinstance(weights, str | None) else os.fspath(weights),
        resume=Path(resume) if resume else None,
    )

    def use_given_objects(cli: TrainingCLI) -> None:
        cli.trainer.callbacks[1:1] = callbacks  # type: ignore[attr-defined]
        if isinstance(data, LightningDataModule):
            for name in ("seed", "seen", "kept_split"):  # What the run has decided.
                setattr(data, name, getattr(cli.datamodule, name))
            cli.datamodule = data
        if isinstance(model, HDRModule | Network):
            network = model if isinstance(model, Network) else model.network
            if weights:
                stored = cli.model.network
                alike = as_flags(stored.settings) == as_flags(network.settings)
                require(alike, f"{weights}: needs a network with the settings {stored.settings}")
                network.load_state_dict(stored.state_dict())
                network.seen = stored.seen
            if isinstance(model, Network):
                cli.model = type(cli.model)(**cli.model.settings | {"network": model})
            else:
                cli.model = model

    cli = carry_out(request, use_given_objects)
    logged = cli.trainer.callback_metrics.items()
    scores = {name.removeprefix("val/"): float(value) for name, value in logged if name.startswith("val/")}
    return Run(Path(cli.folder), cli.model, cli.trainer, scores)
