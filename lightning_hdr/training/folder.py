"""Choose a run's folder, and decide whether the run starts there or goes on."""

import hashlib
import json
import os
import secrets
import time
from pathlib import Path
from typing import Any

from lightning_hdr.errors import InputError
from lightning_hdr.training.cluster import requeued


def read_record(folder: Path) -> dict[str, Any]:
    """Return a folder's `run.json`, or nothing if it holds no run."""
    path = folder / "run.json"
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path}: is damaged") from error


def last_checkpoint(folder: Path) -> Path | None:
    """Return the checkpoint that a run goes on from, if it has saved one."""
    path = folder / "checkpoints" / "last.ckpt"
    return path if path.is_file() else None


def new_run_id(command: list[str], runs: Path) -> str:
    """Return the id that names a new run's folder in `runs`, and its W&B run.

    A sweep agent sets one. Otherwise it is made here and exported, so that the ranks started later agree.
    """
    identity = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    if job := os.environ.get("SLURM_JOB_ID"):  # A requeued job must find its folder again.
        lasting = f"job{job}-{hashlib.sha256(ascii(command).encode()).hexdigest()[:6]}"
        identity = lasting if requeued() or not (runs / lasting).exists() else identity
    return os.environ.setdefault("WANDB_RUN_ID", identity)


def check_free(folder: Path, command: list[str]) -> None:
    """Refuse a folder that holds another run, unless that one ended before it had saved anything."""
    record = read_record(folder)
    unfinished = record.get("finished") is False or ("finished" not in record and record.get("command") == command)
    if record and not (unfinished and not any(folder.glob("checkpoints/*.ckpt"))):
        raise InputError(f"{folder}: holds another run; choose a new --out, or go on with fit --resume")
