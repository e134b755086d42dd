"""Run a sweep's trials as processes. Each trial's folder is the whole record, so a sweep resumes from disk."""

import csv
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna

from lightning_hdr.errors import require
from lightning_hdr.files.atomic import write_text
from lightning_hdr.files.configs import program
from lightning_hdr.files.locks import LIFELINE, locked
from lightning_hdr.sweeps.space import Sweep
from lightning_hdr.sweeps.trials import Trial, read_trials

_NOT_INHERITED = ("WANDB_RUN_ID", "SLURM_", "MASTER_ADDR", "MASTER_PORT")  # Trials would share a run and a port.
_SAVING = 120.0  # Seconds that the trial of a killed sweep may need to save and leave its folder.


class TrialRunner:
    """Keeps one trial going on each slot.

    Args:
        sweep: What to run.
        out: The sweep's folder.
        extra: More arguments for every trial's `fit`.
        slots: The environment variables of each trial that runs at one time.
    """

    def __init__(self, sweep: Sweep, out: Path, extra: Sequence[str], slots: Sequence[dict[str, str]]) -> None:
        self.sweep = sweep
        self.out = out
        self.extra = list(extra)
        self.slots = slots
        for name in (name for name, each in sweep.space.items() if name != "config" and not each.single()):
            require(
                f"--{name}" not in (word.partition("=")[0] for word in extra), f"--{name} is swept, so it cannot be set"
            )
        self._identity = repr((sweep._replace(run_cap=None), self.extra))
        self.trials: list[Trial] = []

    def run(self, count: int | None, retry: bool = False) -> None:
        """Run until `count` trials have ended, or the grid has; with `retry`, failed trials go on too.

        A signal lets running trials save, then exits.
        """
        require(count or self.sweep.method == "grid", "a random or Bayesian sweep needs `run_cap` or --count")
        with locked(self.out):
            if (self.out / "sweep.json").exists():
                record = json.loads((self.out / "sweep.json").read_text())
                require(record["sweep"] == self._identity, f"{self.out}: holds a different sweep; choose a new --out")
                self.trials = read_trials(self.out)
            for trial in self.trials:
                trial.state = "running" if retry and trial.state == "failed" else trial.state
            self._keep_busy(count)

    def _keep_busy(self, count: int | None) -> None:
        waiting = itertools.chain([trial for trial in self.trials if trial.state == "running"], self._new_trials(count))
        running: dict[int, tuple[Trial, subprocess.Popen[bytes]]] = {}
        in_main = threading.current_thread() is threading.main_thread()
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_main else None
        try:
            while True:
                for slot, variables in enumerate(self.slots):
                    if slot in running and running[slot][1].poll() is not None:
                        self._finish(*running.pop(slot))
                    if slot not in running and (trial := next(waiting, None)):
                        running[slot] = trial, self._start(trial, variables)
                if not running:
                    return
                time.sleep(0.1)
        finally:
            for _, process in running.values():
                process.terminate()
            for _, process in running.values():
                process.wait()
            if in_main:
                signal.signal(signal.SIGTERM, previous)

    def _new_trials(self, count: int | None) -> Iterator[Trial]:
        grid = self.sweep.grid() if self.sweep.method == "grid" else {}
        points = itertools.islice(itertools.product(*grid.values()), len(self.trials), None)
        while count is None or len(self.trials) < count:
            if grid and (point := next(points, None)) is None:
                return
            parameters = dict(zip(grid, point or (), strict=True)) if grid else self._suggest()
            self.trials.append(Trial(len(self.trials), parameters))
            self._save()
            yield self.trials[-1]

    def _suggest(self) -> dict[str, Any]:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction=self.sweep.goal, sampler=self.sweep.sampler(seed=len(self.trials)))
        for trial in self.trials:
            if trial.state == "finished":
                study.add_trial(
                    optuna.create_trial(params=trial.parameters, distributions=self.sweep.space, value=trial.score)
                )
        return study.ask(self.sweep.space).params

    def _start(self, trial: Trial, variables: dict[str, str]) -> "subprocess.Popen[bytes]":
        folder = self.out / trial.name
        settings = (f"--{name}={value}" for name, value in trial.parameters.items())
        # The user's options come last, so that they win over the file's fixed values and its configs.
        flags = [*self.sweep.arguments, *settings, *self.extra]
        with locked(folder, _SAVING):
            resumable = (folder / "run.json").exists()
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        environment = inherited | variables | {LIFELINE: "1"}
        command = [*program(), "fit", "--resume" if resumable else "--out", str(folder), *flags]
        with (self.out / f"{trial.name}.log").open("ab") as log:
            # The pipe closes however this process ends, and that stops the trial.
            return subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def _finish(self, trial: Trial, process: "subprocess.Popen[bytes]") -> None:
        metrics = self.out / trial.name / "metrics.csv"
        rows = csv.DictReader(metrics.read_text().splitlines()) if metrics.exists() else []
        scores = [float(row[self.sweep.metric]) for row in rows if row.get(self.sweep.metric)]
        if process.returncode == 0 and scores and math.isfinite(scores[-1]):
            trial.state, trial.score = "finished", scores[-1]
            print(f"{trial.name}: {self.sweep.metric} {trial.score:.4g}", flush=True)
        else:
            trial.state = "failed"
            log = self.out / f"{trial.name}.log"
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            cause = last_line if process.returncode else f"it did not log {self.sweep.metric}"
            print(f"{trial.name} failed ({log}): {cause}", file=sys.stderr, flush=True)
        self._save()

    def _save(self) -> None:
        record = {"sweep": self._identity, "trials": list(map(asdict, self.trials))}
        write_text(self.out / "sweep.json", json.dumps(record, indent=2))
