"""An endless, seeded training stream and fixed validation and test cases."""

import os
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.utilities import rank_zero_only
from torch.utils.data import DataLoader, Dataset, DistributedSampler, Sampler

from lightning_hdr.contracts import Sample
from lightning_hdr.errors import naming, require
from lightning_hdr.recorded import Recorded

from .sampler import StepSampler
from .splits import Splits, scene_id

Scene = TypeVar("Scene")
_say = rank_zero_only(print)


class _Computed(Dataset[Any]):
    def __init__(self, compute: Callable[[Any], Any], length: int = 0) -> None:
        self.compute = compute
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, key: Any) -> Any:
        return self.compute(key)


def _start_worker(_: int) -> None:
    """Outlive a signal to the whole process group, so that the trainer can finish its step and save."""
    for number in (signal.SIGTERM, signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        signal.signal(number, signal.SIG_IGN)


def _own_cores(trainer: Trainer) -> int:
    """Return the cores of one rank. `os.cpu_count` would give the node's, of which a job has only some."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if "SLURM_CPUS_PER_TASK" in os.environ and "SLURM_PROCID" in os.environ:  # Each rank is a task.
        return min(cores, int(os.environ["SLURM_CPUS_PER_TASK"]))
    return cores // trainer.num_devices


class SceneDataModule(Recorded, LightningDataModule, Generic[Scene]):
    """Draws training batches from scenes, and makes one fixed case of each held-out scene.

    A subclass implements `find`, `load`, `draw` and `case`.

    Args:
        root: Folder of the data.
        batch_size: Samples per step on each device.
        crop: Side of a training sample, in pixels.
        val_share: Share of the training scenes held out for validation.
        workers: Loader processes per device. The default is 0 on a CPU and up to 4 on a GPU.
        cache_gb: Decoded scenes kept in memory, per device. The others are decoded at each use.
        subset: Share of the training scenes to train on, whatever the seed. Validation and test stay as they are.
        epoch_batches: Batches in an epoch, for a Trainer with `max_epochs` or a loop of your own.
    """

    task: ClassVar[str]

    def __init__(
        self,
        root: str | None = None,
        batch_size: int = 8,
        crop: int = 64,
        val_share: float = 0.1,
        workers: int | None = None,
        cache_gb: float = 4.0,
        subset: float = 1.0,
        epoch_batches: int = 100,
    ) -> None:
        super().__init__()
        require(min(batch_size, crop, epoch_batches) > 0, "batch_size, crop and epoch_batches must be positive")
        require(0 < val_share < 1, f"val_share must lie between 0 and 1, not {val_share}")
        require(0 < subset <= 1, f"subset must be above 0 and at most 1, not {subset}")
        require(root != "", "root is empty: give a folder, or null for the built-in scenes")
        self.root = None if root is None else Path(root).expanduser()
        self.batch_size = batch_size
        self.crop = crop
        self.val_share = val_share
        self.workers = workers
        self.cache_gb = cache_gb
        self.subset = subset
        self.epoch_batches = epoch_batches
        self._stage: str | None = None
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        self._cache: dict[str, Scene] = {}
        self.left_out = 0
        self.seen: set[str] = set()
        """The `scene_id` of each scene that the weights were trained on; checkpoints carry it."""
        self.kept_split: dict[str, list[str]] | None = None
        """The `train` and `val` names of the run that is resumed."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave the Trainer out of what spawned loader workers are sent; it holds locks and open files."""
        return self.__dict__ | {"trainer": None}

    def find(self) -> Splits:
        """Return the names of the scenes in each split."""
        raise NotImplementedError

    def load(self, name: str) -> Scene:
        """Decode a scene to a tensor, or to a tuple that holds tensors."""
        raise NotImplementedError

    def check(self, scene: Scene) -> None:
        """Raise `InputError` if a scene cannot be trained on."""

    def draw(self, rngs: Sequence[np.random.Generator], step: int) -> Any:
        """Return a training batch with one sample from each generator; `step` may decide what they share."""
        raise NotImplementedError

    def case(self, name: str) -> Sample:
        """Return the scene's fixed case, as a batch of one."""
        raise NotImplementedError

    def setup(self, stage: str) -> None:
        """Decode the scenes before any worker starts, so that all workers share one copy."""
        self.splits = self.find().thinned(self.subset)
        self._cache = {}
        self._stage = stage
        if self.trainer:  # Weights that a module was loaded with may have been trained on some of the scenes.
            self.seen |= getattr(getattr(self.trainer.lightning_module, "network", None), "seen", set())
        if stage != "fit":
            return
        self.splits = self._lasting_split()
        require(self.splits.train, f"{self.root}: training needs two scenes or more, one of them for validation")
        _say(f"Scenes: {self.splits}")
        self.seen |= {scene_id(self.root / name) for name in self.splits.train} if self.root else set()
        room = self.cache_gb * 2**30
        for name in self.splits.train + self.splits.val:
            scene = self.load(name)  # Also past the cache: a bad file must stop the run now, not hours in.
            with naming(name):
                self.check(scene)
            room -= sum(getattr(part, "nbytes", 0) for part in (scene if isinstance(scene, tuple) else [scene]))
            if room >= 0:
                self._cache[name] = scene

    def _lasting_split(self) -> Splits:
        """Return a split on whose validation scenes the weights were never trained, and that a resumed run keeps."""
        train, val, test = self.splits
        if self.kept_split is None:
            unseen = [name for name in val if not (self.root and self.seen and scene_id(self.root / name) in self.seen)]
            return Splits(train + [name for name in val if name not in unseen], unseen, test) if unseen else self.splits
        found = self.find()
        present, train, val = {*found.train, *found.val}, self.kept_split["train"], self.kept_split["val"]
        gone = ", ".join(name for name in val if name not in present)
        require(not gone, f"{self.root}: lacks {gone}, which this run validates on; start a new run with --ckpt_path")
        if {*self.splits.train, *self.splits.val} != {*train, *val}:
            _say(
                "The data have changed. This run keeps its split: it uses no new scenes, and does without missing ones."
            )
        return Splits([name for name in train if name in present], val, test)

    def scene(self, name: str) -> Scene:
        """Return a decoded scene, which must not be changed."""
        return self._cache[name] if name in self._cache else self.load(name)

    def random_scene(self, rng: np.random.Generator) -> Scene:
        """Return one of the training scenes."""
        return self.scene(self.splits.train[rng.integers(len(self.splits.train))])

    def batch(self, key: tuple[int, Sequence[int]] | int) -> Any:
        """Return the training batch for a step and its sample numbers; nothing else but the seed decides it."""
        # With `overfit_batches`, Lightning puts its own sampler in place of ours, and that gives only the step.
        step, numbers = (
            (key, range(key * self.batch_size, (key + 1) * self.batch_size)) if isinstance(key, int) else key
        )
        return self.draw([np.random.default_rng([self.seed, number]) for number in numbers], step)

    def finished_batch(self, key: tuple[int, Sequence[int]]) -> Any:
        """Do as `batch`, and also what a Trainer would leave to the training device."""
        return self.on_after_batch_transfer(self.batch(key), 0)

    def _running_trainer(self) -> Trainer | None:
        return self.trainer if self.trainer and self.trainer.state.status == "running" else None

    def _ensure_setup(self, stage: str) -> None:
        """Call `setup` where no Trainer has."""
        if self._stage is None or (stage == "fit" and self._stage != "fit"):
            self.setup(stage)

    def train_dataloader(self) -> DataLoader[Any]:
        """Return a loader of fresh batches. Without a Trainer, each pass over it gives `epoch_batches` new ones."""
        self._ensure_setup("fit")
        trainer = self._running_trainer()
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        workers = self.workers
        if workers is None:
            workers = min(4, _own_cores(trainer)) if trainer and on_gpu else 0
        attached = trainer is not None and trainer.datamodule is self  # type: ignore[attr-defined]
        sampler = StepSampler(trainer, self.batch_size, self.epoch_batches)
        return DataLoader(
            _Computed(self.batch if attached else self.finished_batch, len(sampler)),
            batch_size=None,
            sampler=sampler,
            num_workers=workers,
            pin_memory=on_gpu,
            worker_init_fn=_start_worker,
            collate_fn=_unchanged,
            generator=torch.Generator(),
        )

    def _cases(self, names: list[str]) -> DataLoader[Any]:
        cases = _Computed(lambda index: self.case(names[index]), len(names))
        ranks = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        # The sampler repeats scenes to fill the ranks; the scoreboard drops the repeats.
        sampler: Sampler[int] = DistributedSampler(cases, *ranks, shuffle=False)
        return DataLoader(cases, batch_size=None, sampler=sampler, collate_fn=_unchanged)

    def val_dataloader(self) -> DataLoader[Any]:
        """Return the validation cases."""
        self._ensure_setup("validate")
        require(self.splits.val, f"{self.root}: has no training scenes to take validation scenes from")
        training = self.trainer and self.trainer.state.fn == "fit"
        return self._cases(self.splits.val if training else self._unseen(self.splits.val))

    def test_dataloader(self) -> DataLoader[Any]:
        """Return the test cases; without a test split, those of all scenes."""
        self._ensure_setup("test")
        return self._cases(self._unseen(self.splits.test or self.splits.train + self.splits.val))

    def predict_dataloader(self) -> DataLoader[Any]:
        """Return the test cases."""
        return self.test_dataloader()

    def _unseen(self, names: list[str]) -> list[str]:
        """Leave out, and say so, the scenes that the weights were trained on."""
        kept = [name for name in names if not (self.root and self.seen and scene_id(self.root / name) in self.seen)]
        require(kept, f"{self.root}: the weights were trained on every scene that would be scored")
        self.left_out = len(names) - len(kept)
        if self.left_out:
            _say(f"Left out {self.left_out} of {len(names)} scenes, because the weights were trained on them.")
        return kept


def _unchanged(batch: Any) -> Any:
    return batch
