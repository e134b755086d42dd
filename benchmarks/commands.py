"""Start-up, folders, and the commands other than `unwrap` and `merge`."""

import os
import subprocess
import sys
from typing import Any

import numpy as np

from benchmarks.inputs import SIZES, Setup, modulo_array, resized, usual_sample
from benchmarks.timing import Rows, command
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.samples import bracket_names, write_bracket, write_modulo

_WARM = """
import sys, time, numpy, lightning_hdr
images = numpy.load(sys.argv[1])
lightning_hdr.unwrap(images[0])
start = time.perf_counter()
for image in images:
    lightning_hdr.unwrap(image)
print((time.perf_counter() - start) / len(images))
"""


def start(setup: Setup) -> Rows:
    """Cold starts: the quickest of three."""
    modulo, bracket, out = (
        setup.folder / "start.png",
        setup.folder / "start",
        ["--out", setup.folder / "out", "--overwrite"],
    )
    samples: Any = [usual_sample(task, setup.scenes[-1]) for task in SIZES]
    write_modulo(modulo, samples[0])
    write_bracket([bracket / name for name in bracket_names(3)], samples[1])
    lines = {
        "import torch": lambda: command("-c", "import torch", program=[sys.executable]),
        "--help": lambda: command("--help"),
        "methods": lambda: command("methods"),
        "unwrap": lambda: command("unwrap", modulo, *out),
        "merge": lambda: command("merge", bracket, *out),
    }
    return {name: {"seconds": min(line()["seconds"] for _ in range(3))} for name, line in lines.items()}


def folder(setup: Setup) -> Rows:
    """`unwrap` on 100 images: its seconds per image beyond the first, and those of the warm Python call."""
    samples: Any = [usual_sample("unwrap", setup.scenes[seed % len(setup.scenes)], seed) for seed in range(100)]
    for index, sample in enumerate(samples):
        write_modulo(setup.folder / "hundred" / f"{index}.png", sample)
    images = [modulo_array(sample) for sample in samples]
    np.save(setup.folder / "hundred.npy", images)
    # With the huge pages that the command turns on, or they would hide its overhead.
    huge_pages = os.environ | {"THP_MEM_ALLOC_ENABLE": os.environ.get("THP_MEM_ALLOC_ENABLE", "1")}
    warm = float(subprocess.check_output([sys.executable, "-c", _WARM, setup.folder / "hundred.npy"], env=huge_pages))
    one, hundred = (
        command("unwrap", setup.folder / name, "--out", setup.folder / "out", "--overwrite")["seconds"]
        for name in ("hundred/0.png", "hundred")
    )
    seconds = {"Python call": warm, "command": (hundred - one) / 99, "command, with its start": hundred / 100}
    return {name: {"seconds": each, "ratio": each / warm} for name, each in seconds.items()}


def commands(setup: Setup) -> Rows:
    """Other commands from a cold start, on four HDR images of each size."""
    rows: Rows = {}
    for size in setup.sizes:
        root, out, side = setup.folder / f"hdr-{size}", setup.folder / f"commands-{size}", SIZES["unwrap"][size][0]
        for index, scene in enumerate((setup.scenes * 4)[:4]):
            counts: Any = resized(usual_sample("unwrap", scene), (side, side)).target
            write_image(root / f"{'abcd'[index]}.exr", counts[0].permute(1, 2, 0).numpy())
        data = ["--data.root", root, "--data.case_size", side]
        compare = [
            "compare",
            "--config=compare/modulo",
            *data,
            "--methods",
            "jumpnet",
            "none",
            "--out",
            out / "compare",
        ]
        lines: dict[str, list[object]] = {
            "simulate modulo": ["simulate", "modulo", root, "--out", out / "modulo"],
            "simulate bracket": ["simulate", "bracket", root, "--out", out / "bracket"],
            "data check": ["data", "check", root, "--sheet", out / "sheet.png"],
            "fit, 10 steps": ["fit", "--config=attendense", *data, "--trainer.max_steps=10", "--out", out / "fit"],
            "test": ["test", "--weights=attendense", *data, "--out", out / "test"],
            "compare, 2 methods": compare,
            "compare again": compare,
            "compare, saving results": [*compare, "--save_results"],
            "figure": ["figure", out / "compare"],
            "compare, 3 noise levels": [*compare, "--vary", "read_noise", 0, 1, 4],
        }
        rows |= {f"{name}, {size}": command(*line) for name, line in lines.items()}
    return rows
