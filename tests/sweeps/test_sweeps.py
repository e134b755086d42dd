import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import optuna
import pytest
import yaml
from helpers import (
    PROGRAM,
    SMOKE,
    checkpoint,
    offline_records,
    read_csv,
    run_process,
    serving,
    tiny,
    with_command_on_path,
    write_sweep,
)

from lightning_hdr.cli import train
from lightning_hdr.files.configs import shipped_configs
from lightning_hdr.files.images import read_image
from lightning_hdr.sweeps.api import _slots
from lightning_hdr.sweeps.runner import TrialRunner
from lightning_hdr.sweeps.space import read_sweep


def logged(records, kind):
    updates = (
        item for record in records for item in (record.config.update if kind == "config" else record.history.item)
    )
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in updates}


@pytest.mark.parametrize("name", shipped_configs("sweeps"))
def test_shipped_sweeps_build_and_rank_by_a_logged_metric(name, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    sweep = read_sweep(shipped_configs("sweeps")[name])
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(3):
        flags = [f"--{key}={value}" for key, value in study.ask(sweep.space).params.items()]
        score, mode = train.build("fit", [*sweep.arguments, *flags]).model.monitor
        assert (sweep.metric, sweep.goal[:3]) == (f"val/best_{score}", mode)


def test_a_sweep_resumes_counts_failures_and_ranks(cli, hdr_root):
    parameters = yaml.safe_load(SMOKE)["parameters"] | {"model.alpha": {"values": [0.0, 2.0, 0.4]}}
    command = ["sweep", write_sweep(parameters=parameters), "--out=out", f"--data.root={hdr_root}", "--data.crop=32"]
    process = subprocess.Popen([*PROGRAM, *command])
    while not Path("out/trial-001.log").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) != 0
    first = Path("out/trial-000/checkpoints/last.ckpt").stat().st_mtime_ns

    printed = cli(*command)
    assert "2 finished, 1 failed" in printed.out
    assert "alpha must be from 0 to 1" in printed.err
    assert Path("out/trial-000/checkpoints/last.ckpt").stat().st_mtime_ns == first
    best, second, failed = read_csv("out/ranking.csv")
    assert float(best["val/best_psnr_mu"]) >= float(second["val/best_psnr_mu"])
    assert failed["val/best_psnr_mu"] == "failed"
    assert yaml.safe_load(Path("out/best.yaml").read_text())["model"]["init_args"]["alpha"] == float(
        best["model.alpha"]
    )
    assert read_image(Path("out/sweep.png")).std() > 0
    assert not list(Path().rglob("wandb"))
    assert "a different sweep" in cli(*command, "--data.crop=48", status=1).err


def test_a_sweep_whose_trials_all_fail_exits_non_zero(cli):
    assert "all 1 trials failed" in cli("sweep", "smoke", "--count=1", "--data.root=gone", status=1).err


@pytest.mark.parametrize(
    ("gpus", "per_trial", "parallel", "groups", "threads"),
    [
        (0, 1, 1, [None], None),
        (0, 1, 2, [None, None], "4"),
        (5, 2, 1, ["0,1", "2,3"], None),
        (2, 1, 2, ["0", "1", "0", "1"], "2"),
    ],
)
def test_trials_share_out_the_gpus_and_threads(monkeypatch, gpus, per_trial, parallel, groups, threads):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    slots = _slots(per_trial, parallel)
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots] == groups
    assert {slot.get("OMP_NUM_THREADS") for slot in slots} == {threads}


def test_bayesian_search_homes_in_and_slots_are_not_shared(monkeypatch):
    parameters = {"x": {"distribution": "log_uniform_values", "min": "1e-4", "max": 1}, "n": {"min": 1, "max": 3}}
    slots = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in "01"]
    runner = TrialRunner(read_sweep(write_sweep(method="bayes", parameters=parameters)), Path("out"), [], slots)
    devices = []

    class Done:
        returncode = 0

        def poll(self):
            return 0

    def start(trial, device):
        devices.append(device)
        Path("out", trial.name).mkdir()
        Path("out", trial.name, "metrics.csv").write_text(f"val/best_psnr_mu\n{-abs(trial.parameters['x'] - 0.01)}\n")
        return Done()

    monkeypatch.setattr(runner, "_start", start)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    runner.run(40)
    assert devices == slots * 20
    assert {trial.parameters["n"] for trial in runner.trials} == {1, 2, 3}
    assert sum(0.003 < trial.parameters["x"] < 0.03 for trial in runner.trials[20:]) >= 10  # Chance gives 5.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"early_terminate": {"type": "hyperband"}}, "'early_terminate'"),
        ({"metric": {"name": "a", "target": 1}}, "'target'"),
        ({"parameters": {"a": {"distribution": "normal"}}}, "'normal'"),
        ({"parameters": {"a": {"values": [1, 2], "probabilities": [0.1, 0.9]}}}, "'probabilities'"),
        ({"parameters": {"a": {"parameters": {}}}}, "flat keys"),
        ({"parameters": {"a": {"min": 0.0, "max": 1.0}}}, "a grid needs"),
        ({"command": ["train.py", "fit", "${args_json}"]}, "must end in ${args}"),
        ({"method": "random"}, "--count"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(cli, changes, message):
    assert message in cli("sweep", write_sweep(**changes), status=1).err


def test_a_swept_option_cannot_be_set(cli):
    assert "--model.alpha is swept" in cli("sweep", "smoke", "--model.alpha=0.1", status=1).err


def test_wandb_gets_everything_and_a_resume_keeps_the_run(hdr_root):
    run_process("fit", *tiny("attendense", hdr_root), "--config=logger/wandb", "--out=run")
    run_process("fit", "--resume=run", "--trainer.max_steps=3")
    runs = offline_records("run")
    identity = json.loads(Path("run/run.json").read_text())["id"]
    assert [{record.run.run_id for record in records if record.HasField("run")} for records in runs] == [{identity}] * 2
    assert logged(runs[0], "config")["resolved"]["data"]["init_args"]["crop"] == 32
    assert {"val/psnr_mu", "val/best_psnr_mu"} <= set(logged(runs[0], "history"))
    assert any(entry.path == "best.ckpt" for record in runs[0] for entry in record.artifact.manifest.contents)
    run_process("test", "--config=run/config.yaml", "--ckpt_path=run/checkpoints/best.ckpt", "--out=test")
    (table,) = Path("test/wandb").glob("offline-run-*/files/media/table/test/scenes*.json")
    assert [row[0] for row in json.loads(table.read_text())["data"]] == [
        "test/oak.exr",
        "test/pine.exr",
        "test/yew.exr",
    ]


def test_the_real_agent_runs_two_trials_on_two_ranks(hdr_root, tmp_path):
    sweep = yaml.safe_load(SMOKE)
    sweep["command"][-1:-1] = ["--config", "trainer/ddp-cpu", f"--data.root={hdr_root}"]
    fixed = {name: each for name, each in sweep["parameters"].items() if "value" in each}
    trials = [
        {
            "type": "run",
            "run_id": f"trial{alpha}",
            "program": "",
            "args": fixed | {"model.alpha": {"value": alpha / 10}},
        }
        for alpha in (0, 4)
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            busy = json.loads((request.get("variables") or {}).get("runState") or "{}")
            beat = "Heartbeat" in request["query"] and not busy
            commands = [trials.pop(0) if trials else {"type": "exit"}] if beat else []
            found = {
                "id": "1",
                "name": "smoke",
                "state": "RUNNING",
                "config": yaml.safe_dump(sweep),
                "runs": {"edges": []},
            }
            data = {
                "viewer": {"id": "1", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}},
                "project": {"sweep": found},
                "createAgent": {"agent": {"id": "1"}},
                "agentHeartbeat": {"agent": {"id": "1"}, "commands": json.dumps(commands)},
            }
            body = json.dumps({"data": data}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with serving(Handler) as url:
        environment = with_command_on_path(tmp_path) | {"WANDB_BASE_URL": url, "WANDB_API_KEY": "0" * 40}
        subprocess.run(
            [sys.executable, "-m", "wandb", "agent", "--count=2", "me/hdr/smoke"],
            env=environment,
            check=True,
            timeout=280,
        )
    assert sorted(path.name for path in Path("runs").iterdir()) == ["trial0", "trial4"]
    configs = [logged(records, "config")["resolved"] for records in offline_records(".")]
    assert sorted((config["model"]["init_args"]["alpha"], config["trainer"]["devices"]) for config in configs) == [
        (0, 2),
        (0.4, 2),
    ]
    for run in Path("runs").iterdir():
        assert checkpoint(run, "best")["global_step"] == 4
        pictures = list(run.glob("wandb/offline-run-*/files/media/images/**/*.png"))
        assert any("attention_mask" in path.name for path in pictures)
        assert all(read_image(path).max() > 50 for path in pictures)
