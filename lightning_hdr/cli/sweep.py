"""`sweep`: run a W&B sweep file on this machine."""

import os
from pathlib import Path

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import InputError, require
from lightning_hdr.files.configs import find_config


def _slots(gpus_per_trial: int, parallel: int) -> list[dict[str, str]]:
    """Return the environment of each trial that runs at one time: its group of GPUs, and its share of the threads."""
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else [str(index) for index in range(1024)])[: torch.cuda.device_count()]
    require(not gpus or 0 < gpus_per_trial <= len(gpus), f"--gpus-per-trial must be from 1 to {len(gpus)}")
    starts = range(0, len(gpus) - gpus_per_trial + 1, max(1, gpus_per_trial))
    groups = [{"CUDA_VISIBLE_DEVICES": ",".join(gpus[start : start + gpus_per_trial])} for start in starts]
    slots = (groups if gpus else [{}]) * parallel
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // len(slots)))} if parallel > 1 else {}
    return [slot | threads for slot in slots]


def run(command: str, arguments: list[str]) -> None:
    """Run the trials that have not ended yet, and rank all of them."""
    parser = command_parser(command)
    parser.allow_abbrev = False
    parser.epilog = "Other options, such as --data.root DIR, go to every trial. To resume, repeat the command."
    parser.add_argument("file", help="a sweep file, or a shipped name such as smoke")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the sweep's folder; default: runs/sweep-NAME")
    parser.add_argument("--count", type=int, help="number of trials; default: the file's run_cap, or the whole grid")
    parser.add_argument("--gpus-per-trial", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--parallel", type=int, default=1, help="trials at once on each group of GPUs, or on the CPU; default: 1"
    )
    parser.add_argument("--retry", action="store_true", help="also run the failed trials again")
    options, extra = parser.parse_known_args(arguments)
    require(options.count is None or options.count > 0, "--count must be positive")
    require(options.parallel > 0, "--parallel must be positive")
    path = find_config(options.file, "sweeps")
    try:
        from lightning_hdr.sweeps.runner import TrialRunner
        from lightning_hdr.sweeps.space import read_sweep
        from lightning_hdr.sweeps.summary import summarise
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: sweep needs the "sweep" extra: pip install ".[sweep]"') from error

    sweep, out = read_sweep(path), options.out or Path("runs", f"sweep-{path.stem}")
    runner = TrialRunner(sweep, out, extra, _slots(options.gpus_per_trial, options.parallel))
    runner.run(options.count or sweep.run_cap, options.retry)
    summarise(sweep, runner.trials, out)
