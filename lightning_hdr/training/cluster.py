"""Who starts a run's processes, and how they all end together."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from lightning.pytorch import Trainer
from lightning.pytorch.utilities import rank_zero_only

from lightning_hdr.files.locks import LIFELINE

_TASK_VARIABLES = ("SLURM_NTASKS", "SLURM_NTASKS_PER_NODE", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID")


def slurm_started_the_ranks() -> bool:
    """Tell whether this process is one of several tasks of `srun` that make up one run."""
    in_batch_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    # Tasks that are W&B agents each train trials of their own.
    return int(os.environ.get("SLURM_NTASKS", 1)) > 1 and not in_batch_script and "WANDB_SWEEP_ID" not in os.environ


def take_over_from_slurm() -> None:
    """Hide SLURM's tasks unless they are the ranks. Lightning would take its word, and use one GPU of several."""
    if "SLURM_NTASKS" in os.environ and not slurm_started_the_ranks():
        for name in _TASK_VARIABLES:
            os.environ.pop(name, None)
        rank_zero_only.rank = int(os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or 0)  # type: ignore[attr-defined]


def requeued() -> bool:
    """Tell whether SLURM is repeating this job's command, after a time limit or a failed node."""
    return int(os.environ.get("SLURM_RESTART_COUNT") or 0) > 0


def end_other_ranks(trainer: Trainer | None) -> None:
    """After an error, end the run's other processes, which would wait for this one and keep their GPUs.

    `torchrun` does that itself, and so does Lightning when one of the ranks that it started fails.
    """
    for process in getattr(trainer and trainer.strategy.launcher, "procs", []):
        process.kill()
    if slurm_started_the_ranks() and "SLURM_STEP_ID" in os.environ and shutil.which("scancel"):
        own_step = f"{os.environ['SLURM_JOB_ID']}.{os.environ['SLURM_STEP_ID']}"
        # After a moment, in which this process can still say what went wrong.
        subprocess.Popen(["sh", "-c", 'sleep 3; scancel --signal=KILL "$0"', own_step])


def end_with_the_sweep() -> None:
    """In a sweep's trial, save and stop once the sweep has gone. Its end of our standard input then closes."""

    def wait() -> None:
        with suppress(OSError):
            os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)

    if os.environ.pop(LIFELINE, None):
        threading.Thread(target=wait, daemon=True).start()
