"""`lightning_hdr.sweep`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lightning_hdr.errors import InputError, require
from lightning_hdr.files.configs import find_config
from lightning_hdr.files.flags import as_flags
from lightning_hdr.sweeps.trials import Trial


class SweepResult(NamedTuple):
    """A finished sweep. Give its folder to `compare` to score all its trials.

    Attributes:
        folder: Holds `ranking.csv`, `sweep.png`, `best.yaml` and each trial's run.
        ranking: The finished trials, best first, each with its `parameters` and its `score`.
        rows: Every trial's score or state, and the parameters that vary, by the trial's name.
    """

    folder: Path
    ranking: list[Trial]
    rows: dict[str, dict[str, Any]]

    @property
    def best(self) -> Path:
        """Return the folder of the best trial's run."""
        return self.folder / self.ranking[0].name

    def __fspath__(self) -> str:
        return str(self.folder)


def _slots(gpus_per_trial: int, parallel: int) -> list[dict[str, str]]:
    """Return the environment of each trial that runs at one time: its group of GPUs, and its share of the threads."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else [str(index) for index in range(1024)])[: torch.cuda.device_count()]
    require(not gpus or 0 < gpus_per_trial <= len(gpus), f"--gpus-per-trial must be from 1 to {len(gpus)}")
    starts = range(0, len(gpus) - gpus_per_trial + 1, max(1, gpus_per_trial))
    groups = [{"CUDA_VISIBLE_DEVICES": ",".join(gpus[start : start + gpus_per_trial])} for start in starts]
    slots = (groups if gpus else [{}]) * parallel
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // len(slots)))} if parallel > 1 else {}
    return [slot | threads for slot in slots]


def sweep(
    definition: str | os.PathLike[str] | Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    count: int | None = None,
    gpus_per_trial: int = 1,
    parallel: int = 1,
    retry: bool = False,
    flags: Sequence[str] = (),
    **settings: Any,
) -> SweepResult:
    """Run a W&B sweep on this machine, with no account. Each trial is a process. Call it again to resume.

    Args:
        definition: A sweep file, a shipped name such as `smoke`, or a dict of what such a file holds. A dict needs
            no `command`.
        out: The sweep's folder; the default is `runs/sweep-NAME`.
        count: Number of trials; the default is the definition's `run_cap`, or its whole grid.
        gpus_per_trial: GPUs that each trial trains on.
        parallel: Trials at once on each group of GPUs, or on the CPU.
        retry: Whether failed trials run again.
        flags: Words of the command line for every trial, such as `["--plugin", "mine.py"]`.
        **settings: Settings of `fit` for every trial, such as `config="wu"` or `data={"root": "hdr"}`.

    Raises:
        InputError: The definition cannot be used, or every trial failed.
    """
    require(count is None or count > 0, "--count must be positive")
    require(parallel > 0, "--parallel must be positive")
    try:
        from lightning_hdr.sweeps.runner import TrialRunner
        from lightning_hdr.sweeps.space import parse_sweep, read_sweep
        from lightning_hdr.sweeps.summary import summarise
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: sweep needs the "sweep" extra: pip install ".[sweep]"') from error

    if isinstance(definition, Mapping):
        name, parsed = "python", parse_sweep({"command": ["fit", "${args}"], **definition})
    else:
        path = find_config(os.fspath(definition), "sweeps")
        name, parsed = path.stem, read_sweep(path)
    folder = Path(out or Path("runs", f"sweep-{name}"))
    if "config" in settings:  # A config is the base that the swept flags change, so it goes before them.
        parsed = parsed._replace(arguments=[*parsed.arguments, *as_flags({"config": settings.pop("config")})])
    runner = TrialRunner(parsed, folder, [*flags, *as_flags(settings)], _slots(gpus_per_trial, parallel))
    runner.run(count or parsed.run_cap, retry)
    return SweepResult(folder, *summarise(parsed, runner.trials, folder))
