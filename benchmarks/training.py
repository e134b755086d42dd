"""Training steps, data modules and callbacks."""

import contextlib
import io
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from lightning.pytorch.profilers import SimpleProfiler

from benchmarks import numpy_batches
from benchmarks.inputs import Setup, resized, usual_sample
from benchmarks.timing import Rows, in_fresh_process, measure, race
from lightning_hdr.cli import train
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.kalantari import Kalantari
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.datamodules.modulo_pairs import ModuloPairs
from lightning_hdr.files.configs import shipped_configs
from lightning_hdr.files.samples import bracket_names, write_bracket, write_tensor
from lightning_hdr.imaging.precision import fast_dtype
from lightning_hdr.inference.devices import pick_device


def _crops(usual: int) -> dict[str, int]:
    return {"small": 256, "usual": usual, "10x": round(usual * 10**0.5)}


def first_batch(data: Any, device: torch.device, step: int = 0) -> Any:
    """Return a finished training batch on the device."""
    batch = data.batch((step, range(step * data.batch_size, (step + 1) * data.batch_size)))
    return data.on_after_batch_transfer(data.transfer_batch_to_device(batch, device, 0), 0)


def build(name: str, *arguments: str) -> Any:
    """Return a shipped config's objects, with its data set up."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        built = train.build("fit", ["--config", name, "--trainer.devices=1", *arguments])
        built.datamodule.setup("fit")
    return built


def training_step(module: Any, sample: Any, dtype: torch.dtype) -> Callable[..., object]:
    """Return one step of the module's own loss and optimiser."""
    device = sample[0].device
    optimizer = module.optimizer_settings.build(module.to(device).network)

    def step(*_: object) -> None:
        optimizer.zero_grad()
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            loss = module.losses(sample)["loss"]
        loss.backward()
        optimizer.step()

    return step


def _step(name: str, size: str) -> Callable[[], object]:
    built, device = build(name), pick_device(None)
    built.datamodule.crop = _crops(built.datamodule.crop)[size]
    return training_step(built.model, first_batch(built.datamodule, device), fast_dtype(device))


def steps(setup: Setup) -> Rows:
    """A training step of each network at its CPU size, on its config's batch. "Small" crops have 256 pixels a side."""
    names = [name for name in setup.methods if name in shipped_configs()]
    return {
        name: {f"{size} {key}": value for size in setup.sizes for key, value in measure(_step, name, size).items()}
        for name in names
    }


def _batches(setup: Setup) -> Rows:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for index, scene in enumerate(setup.scenes[-2:] * 2):
        modulo, bracket = (usual_sample(task, scene) for task in ("unwrap", "merge"))
        bracket, folder = resized(bracket, (512, 512)), setup.folder / "kalantari" / "abcd"[index]
        write_bracket([folder / name for name in bracket_names(3)], bracket)  # type: ignore[arg-type]
        images: Any = {folder / "HDRImg.hdr": bracket.target}
        images |= {
            setup.folder / f"pairs/{name}/{index}.npy": each
            for name, each in (("modulo", modulo[0]), ("origin", modulo.target))
        }
        for path, image in images.items():
            write_tensor(path, image)
    modules = [
        (ModuloSynthesis(crop=64), numpy_batches.modulo_sample),
        (BracketSynthesis(crop=96), numpy_batches.bracket_sample),
        (Kalantari(str(setup.folder / "kalantari"), crop=96), None),
        (ModuloPairs(str(setup.folder / "pairs"), crop=64), None),
    ]
    rows: Rows = {}
    for data, plain in modules:
        with contextlib.redirect_stdout(io.StringIO()):
            data.setup("fit")
        for crop in map(_crops(data.crop).get, setup.sizes):
            data.crop = crop
            runners = {"ours": partial(first_batch, data, torch.device("cpu"))}
            if plain:
                runners["NumPy"] = partial(_plain_batch, data, plain)
            timed = race(runners, range(15))
            speedup = {"NumPy over ours": timed["NumPy"]["ratio"]} if plain else {}
            rows[f"{type(data).__name__}, {data.crop} pixels"] = {"seconds": timed["ours"]["seconds"], **speedup}
    return rows


def _plain_batch(data: Any, make: Callable[..., tuple[np.ndarray, np.ndarray]], step: int) -> list[torch.Tensor]:
    rng = np.random.default_rng(step)
    samples = [make(data.random_scene(rng).numpy(), data.crop, rng) for _ in range(data.batch_size)]
    return [
        torch.from_numpy(np.stack(part)).float().movedim(-1, -3).contiguous() for part in zip(*samples, strict=True)
    ]


def batches(setup: Setup) -> Rows:
    """A batch of 8 from each data module, on one core."""
    return in_fresh_process(_batches, setup)


def _callbacks(name: str, out: str) -> Rows:
    built, profiler = build(name, "--out", out, "--trainer.max_steps=100"), SimpleProfiler()
    trainer, spent = built.trainer, Counter[str]()
    trainer.profiler, profiler.summary = profiler, str  # type: ignore[method-assign]
    for logger in trainer.loggers:
        logger.save = partial(_profiled, profiler, logger.save)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        trainer.fit(built.model, datamodule=built.datamodule)
    # The run is short and validates once. Hooks that run once an interval are scaled to the config's interval.
    share = trainer.max_steps / build(name).trainer.val_check_interval
    for action, times in profiler.recorded_durations.items():
        if action.startswith("[Callback]"):
            each_step = len(times) >= trainer.max_steps
            spent[action[10:].partition(".")[0]] += sum(times) * (1 if each_step else share)
    spent["metrics.csv"] = sum(profiler.recorded_durations["logger"])
    total = sum(profiler.recorded_durations["run_training_batch"])
    return {name: {part: 100 * seconds / total for part, seconds in (spent | {"all": spent.total()}).items()}}


def _profiled(profiler: SimpleProfiler, function: Callable[..., object], *args: Any, **kwargs: Any) -> object:
    with profiler.profile("logger"):
        return function(*args, **kwargs)


def callbacks(setup: Setup) -> Rows:
    """Each default callback's and the logger's time, in percent of the training steps'."""
    rows = (
        in_fresh_process(_callbacks, name, str(setup.folder / f"run-{name}")) for name in ("attendense", "unmodnet")
    )
    return {name: row for each in rows for name, row in each.items()}
