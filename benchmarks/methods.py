"""Every method at each size, through the Python call and the command."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

import lightning_hdr
from benchmarks.inputs import SIZES, Setup, frame_arrays, modulo_array, photo_array, resized, usual_sample
from benchmarks.timing import Rows, command, measure
from lightning_hdr.files.configs import find_config
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.samples import bracket_names, write_bracket, write_modulo
from lightning_hdr.files.weights import Weights, write_weights
from lightning_hdr.inference.catalogue import METHODS, UNTRAINED
from lightning_hdr.inference.loading import network_class
from lightning_hdr.inference.methods import method_for

_ARRAYS = {"unwrap": modulo_array, "merge": frame_arrays, "expand": photo_array}


def _random_weights(name: str, folder: Path) -> str:
    spec = yaml.safe_load(find_config(name).read_text())["model"]["init_args"]["network"]
    network = network_class(spec)(**spec.get("init_args", {}))
    write_weights(folder / f"{name}.safetensors", Weights(network.spec(), network.state_dict()))
    return str(folder / f"{name}.safetensors")


def python_call(task: str, method: str, path: Path, needs_truth: bool = False) -> Callable[[], object]:
    """Return the call on a stored input, after one on a corner of it, which compiles and loads."""

    def call(given: Any) -> Callable[[], object]:
        if needs_truth:
            return partial(method_for(task, method), given)
        if task != "merge":
            return partial(getattr(lightning_hdr, task), given, method=method)
        return partial(lightning_hdr.merge, *given, method=method)

    corner, whole = pickle.loads(path.read_bytes())
    call(corner)()
    return call(whole)


def store_input(path: Path, task: str, sample: Any, needs_truth: bool = False) -> None:
    """Store what `python_call` reads."""
    convert: Any = (lambda same: same) if needs_truth else _ARRAYS[task]
    path.write_bytes(pickle.dumps([convert(resized(sample, (256, 256))), convert(sample)]))


def methods(setup: Setup) -> Rows:
    """Methods; those with no shipped weights have random ones, at their CPU size."""
    rows: Rows = {}
    for task, sizes in SIZES.items():
        usual, names = usual_sample(task, setup.scenes[-1]), METHODS | UNTRAINED
        for size in setup.sizes:
            sample: Any = resized(usual, sizes[size])
            given, stored = setup.folder / f"{task}-{size}", setup.folder / "input.pickle"
            if task == "unwrap":
                write_modulo(given / "scene.png", sample)
            elif task == "expand":
                write_image(given / "scene.png", photo_array(sample))
            else:
                write_bracket([given / name for name in bracket_names(3)], sample)
            for name in (name for name in setup.methods if names[name].task == task):
                method = _random_weights(name, setup.folder) if name in UNTRAINED else name
                needs_truth = name == "clipped"
                store_input(stored, task, sample, needs_truth)
                row = rows[f"{name}, {size}"] = measure(python_call, task, method, stored, needs_truth)
                if size == "10x" and f"{name}, usual" in rows:
                    row["over usual"] = row["seconds"] / rows[f"{name}, usual"]["seconds"]
                if not needs_truth:
                    cold = command(task, given, "--method", method, "--out", setup.folder / "out", "--overwrite")
                    row |= {f"command {key}": value for key, value in cold.items()}
    return dict(sorted(rows.items(), key=lambda item: setup.methods.index(item[0].partition(",")[0])))
