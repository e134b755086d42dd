"""Turn the user's list of methods into things that can be run or read."""

import glob
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from lightning_hdr.errors import naming, require
from lightning_hdr.files.digests import file_digest
from lightning_hdr.files.weights import read_weights
from lightning_hdr.inference.catalogue import catalogued, weights_path
from lightning_hdr.inference.loading import network_class
from lightning_hdr.networks.single_image import SingleImage
from lightning_hdr.sweeps.trials import read_trials


class Entrant(NamedTuple):
    """One seed of one method.

    Attributes:
        label: The method's row in the tables.
        source: A name from the catalogue, a weights file, or a folder of results.
        kind: What the source is.
        digest: SHA-256 of a network's file.
        seen: Ids of the scenes that a network was trained on.
        single_image: Whether it is a network that starts from the clipped image.
        spec: A network's class and arguments.
    """

    label: str
    source: str
    kind: Literal["solver", "network", "results"]
    digest: str = ""
    seen: Collection[str] = ()
    single_image: bool = False
    spec: object = None


def _entrant(label: str, source: str, task: str) -> Entrant:
    path, entry = Path(source), catalogued(source)
    if entry and entry.solver:
        entrant, own_task = Entrant(label, source, "solver"), entry.task
    elif not entry and path.is_dir() and not (path / "run.json").exists():
        entrant, own_task = Entrant(label, source, "results"), task
    else:
        path = weights_path(source)
        weights = read_weights(path)
        with naming(path):
            network = network_class(weights.spec)
        source, single = source if entry else str(path), issubclass(network, SingleImage)
        entrant = Entrant(label, source, "network", file_digest(path), weights.scenes, single, weights.spec)
        own_task = network.task
    require(own_task == task, f"{source}: is a method for '{own_task}', but the data are for '{task}'")
    return entrant


def _trials(folder: Path, label: str) -> Iterator[tuple[str, str]]:
    """Yield a sweep's finished trials, labelled by the settings that differ between them, but for the seed."""
    trials = read_trials(folder)
    require(trials, f"{folder}: has no trials")
    names = [name for name in trials[0].parameters if name != "seed_everything"]
    varied = [name for name in names if len({json.dumps(trial.parameters[name]) for trial in trials}) > 1]
    short = [name.rpartition(".")[2] for name in varied]
    shown = dict(zip(varied, short if len(set(short)) == len(short) else varied, strict=True))
    for trial in trials:
        require(trial.state == "finished", f"{folder}: {trial.name} is {trial.state}; name the other trials one by one")
        words = (f"{shown[name]} {trial.parameters[name]}".removeprefix("config ") for name in varied)
        yield ", ".join(filter(None, [label, *words])) or folder.resolve().name, str(folder / trial.name)


def _labelled(given: str) -> Iterator[tuple[str, str, str]]:
    """Yield the label, the source and the sweep, if any, of all that one item of the list stands for."""
    label, source = given.split("=", 1) if "=" in given and not Path(given).exists() else ("", given)
    require(source, f"'{given}' names no method")
    source = os.path.expanduser(source)  # noqa: PTH111 (a Path would turn ./wu into the name wu)
    matches = [source]
    if "*" in source and not Path(source).exists():
        found = sorted(glob.glob(source))  # noqa: PTH207
        matches = [each for each in found if Path(each).is_dir() or each.lower().endswith((".ckpt", ".safetensors"))]
    require(matches, f"{source}: matches no folder or weights file")
    for match in matches:
        if not catalogued(match) and Path(match, "sweep.json").is_file():
            yield from ((*pair, match) for pair in _trials(Path(match), label))
        else:
            yield label or match, match, ""


def resolve(methods: list[str], task: str) -> list[Entrant]:
    """Return the entrants in the order given; one that is named twice counts once."""
    require(methods, "no methods to compare: give --methods, or a config such as compare/modulo")
    entrants: dict[tuple[str, str], Entrant] = {}
    owners: dict[str, str] = {}
    for label, source, sweep in (each for given in methods for each in _labelled(given)):
        entrant = _entrant(label, source, task)
        entrants.setdefault((label, source if catalogued(source) else str(Path(entrant.source).resolve())), entrant)
        first = next(each for each in entrants.values() if each.label == label)
        alike = (first.kind, first.spec) == (entrant.kind, entrant.spec) and not any(
            map(catalogued, (first.source, source))
        )
        require(
            first.source == entrant.source or (alike and owners.get(label, sweep) == sweep),
            f"{first.source} and {source} would count as seeds of '{label}', but are different methods: "
            "give each its own label, as LABEL=SOURCE",
        )
        owners[label] = sweep
    return list(entrants.values())
