import csv
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import torch
import yaml

from lightning_hdr.contracts import BracketSample, ModuloSample
from lightning_hdr.files.configs import shipped_configs

REPO = Path(__file__).parent.parent
PROGRAM = [sys.executable, str(REPO / "train.py")]
SMOKE = shipped_configs("sweeps")["smoke"].read_text()
SMALL = {
    "unmodnet": ["--model.network.width=4"],
    "attendense": ["--model.network.width=4"],
    **{
        name: ["--model.network.width=4"]
        for name in ("wu", "ahdrnet", "kalantari", "safnet-s", "hdrcnn", "expandnet", "drtmo")
    },
    "safnet": ["--model.network.width=4", "--model.network.refiner=4"],
    "jumpnet": ["--model.network.widths=[8,8]"],
    "jumpnet-quick": ["--model.network.widths=[8,8]"],
    "flowmerge": ["--model.network.widths=[8,8]"],
}


def tiny(name, root, steps=2, batch=2):
    """Arguments of a short, small float32 run on the CPU."""
    sizes = [f"--trainer.max_steps={steps}", f"--data.batch_size={batch}", "--data.crop=32", *SMALL[name]]
    return ["--config", name, "--config", "trainer/cpu", f"--data.root={root}", *sizes]


def run_process(*arguments, status=0, **options):
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def column(path, name):
    return [float(row[name]) for row in read_csv(path) if row.get(name)]


def checkpoint(run, name="last"):
    return torch.load(Path(run, "checkpoints", f"{name}.ckpt"), weights_only=True)


def modulo_sample(counts, bits=12, period=256):
    counts = torch.as_tensor(counts).float()
    return ModuloSample(counts % period, period, torch.full((len(counts), 1, 1, 1), 2.0**bits - 1), counts)


def random_bracket(frames=3, size=(32, 32), batch=1):
    exposures = 2.0 ** torch.arange(frames).expand(batch, -1)
    return BracketSample(torch.rand(batch, frames, 3, *size), exposures, frames // 2, torch.rand(batch, 3, *size))


def hill(height=48, width=64, top=1500):
    """(H, W, 3) counts: a smooth bump that rolls over several times, on a dark ground."""
    y, x = np.indices((height, width))
    bump = np.exp(-((x - width / 2) ** 2 + (y - height / 2) ** 2) / 128)
    return np.floor((20 + top * bump)[..., None] * (1, 0.8, 0.6)).astype(np.float32)


def photograph(radiance, stops, encode=lambda linear: linear ** (1 / 2.2)):
    """Clean 16-bit frames of a still scene."""
    return [np.round(encode((radiance * 2.0**stop).clip(0, 1)) * 65535).astype(np.uint16) for stop in stops]


def psnr_mu(result, truth):
    first, second = (np.log1p(5000 * np.clip(np.float64(image), 0, 1)) / np.log(5001) for image in (result, truth))
    return -10 * np.log10(np.mean((first - second) ** 2) + 1e-12)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(handler):
    """Yield the address of a loopback server."""
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def with_command_on_path(folder):
    """An environment in which `lightning-hdr` runs this checkout."""
    script = Path(folder, "bin", "lightning-hdr")
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{REPO / "train.py"}" "$@"\n')
    script.chmod(0o755)
    return os.environ | {"PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}"}


def offline_records(folder):
    """The records of each offline W&B run below a folder."""
    from wandb.proto.wandb_internal_pb2 import Record

    runs = []
    for path in sorted(Path(folder).rglob("run-*.wandb")):
        if "latest-run" in path.parts:
            continue
        data, place, piece, records = path.read_bytes(), 7, b"", []
        while place + 7 <= len(data):  # LevelDB's log format: 32 kB blocks of 7-byte headers and fragments.
            if (left := -place % 32768) and left < 7:
                place += left
                continue
            length, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
            piece, place = piece + data[place + 7 : place + 7 + length], place + 7 + length
            if kind in (1, 4):
                records.append(Record.FromString(piece))
                piece = b""
        runs.append(records)
    return runs


def write_jpeg(path, pixels, **attributes):
    spec = oiio.ImageSpec(*pixels.shape[1::-1], 3, "uint8")
    for key, value in attributes.items():
        spec[key] = value
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec)
    assert file.write_image(pixels)
    file.close()


def write_sweep(**changes):
    Path("sweep.yaml").write_text(yaml.safe_dump(yaml.safe_load(SMOKE) | changes))
    return Path("sweep.yaml")
