"""Turn the user's list of methods into things that can be run or read."""

import glob
import json
import os
import pickle
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cloudpickle

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.folders import TORCH_SUFFIXES
from lightning_hdr.files.weights import weights_digest
from lightning_hdr.inference.catalogue import catalogued, holds_weights, weights_path
from lightning_hdr.inference.loading import is_importable, load_network, network_class, stored_weights
from lightning_hdr.inference.methods import load_method, name_of
from lightning_hdr.inference.user_code import check_exists, names_code
from lightning_hdr.sweeps.trials import read_trials
from lightning_hdr.tasks import require_task

STAND_IN = "(small stand-in)"
"""Follows the label of shipped weights that are far smaller than their paper's."""

_WEIGHTS_SUFFIXES = (".ckpt", ".safetensors", *TORCH_SUFFIXES)


class Entrant(NamedTuple):
    """One seed of one method.

    Attributes:
        label: The method's row in the tables.
        source: A name from the catalogue, a weights file, the name of a user's code, or a folder of results.
        kind: What the source is.
        digest: SHA-256 of a network's files.
        seen: Ids of the scenes that a network was trained on.
        single_image: Whether it is a network that starts from one clipped image.
        spec: A network's class and arguments.
        stand_in: Whether it is a small, shipped version of a paper's network.
        pickled: A network or function that was given in Python, for the process that runs it.
    """

    label: str
    source: str
    kind: Literal["solver", "network", "code", "results"]
    digest: str = ""
    seen: Collection[str] = ()
    single_image: bool = False
    spec: object = None
    stand_in: bool = False
    pickled: bytes | None = None


def _of_code(label: str, code: Any, task: str) -> Entrant:
    """Return the entrant of an object in Python."""
    loaded = load_method(code, "cpu")
    require_task(loaded.task, task, loaded.name)
    try:
        pickled = cloudpickle.dumps(code)
    except (pickle.PicklingError, RuntimeError, TypeError) as error:
        raise InputError(f"{label}: cannot be sent to the process that times it: {error}") from error
    network = getattr(loaded.network, "network", loaded.network)
    return Entrant(label, loaded.name, "code", seen=getattr(network, "seen", ()), pickled=pickled)


def _entrant(label: str, source: str, task: str) -> Entrant:
    entry = catalogued(source)
    if names_code(source):  # Only its own process imports it, as two projects may have files of one name.
        check_exists(source)
        return Entrant(label, source, "code")
    if entry and entry.solver:
        require_task(entry.task, task, source)
        return Entrant(label, source, "solver")
    if not entry and Path(source).is_dir() and not holds_weights(Path(source)):
        return Entrant(label, source, "results")
    path, weights = weights_path(source), stored_weights(source)
    with naming(path):
        network = network_class(weights.spec)
    require_task(network.task, task, source)
    if not is_importable(network.__module__, "lightning_hdr.networks"):  # The worker would not know the class.
        sent = _of_code(label, load_network(source), task)
        return sent._replace(source=str(path), seen=weights.scenes, spec=weights.spec)
    return Entrant(
        label,
        source if entry else str(path),
        "network",
        weights_digest(weights),
        weights.scenes,
        single_image=network.task == "expand",
        spec=weights.spec,
        stand_in=bool(entry and entry.stand_in),
    )


def _trials(folder: Path, label: str) -> Iterator[tuple[str, str]]:
    """Yield a sweep's finished trials, labelled by the settings that differ between them, but for the seed."""
    trials = read_trials(folder)
    require(trials, f"{folder}: has no trials")
    names = [name for name in trials[0].parameters if name != "seed_everything"]
    varied = [name for name in names if len({json.dumps(trial.parameters[name]) for trial in trials}) > 1]
    short = [name.rpartition(".")[2] for name in varied]
    shown = dict(zip(varied, short if len(set(short)) == len(short) else varied, strict=True))
    # All trials are tested on the comparison's data, so a row must not seem to be tested at its own setting.
    shown = {name: f"trained with {text}" if name.startswith("data.") else text for name, text in shown.items()}
    for trial in trials:
        require(trial.state == "finished", f"{folder}: {trial.name} is {trial.state}; name the other trials one by one")
        words = (f"{shown[name]} {trial.parameters[name]}".removeprefix("config ") for name in varied)
        yield ", ".join(filter(None, [label, *words])) or folder.resolve().name, str(folder / trial.name)


def _labelled(label: str, source: str) -> Iterator[tuple[str, str, str]]:
    """Yield the label, the source and the sweep, if any, of all that one item of the list stands for."""
    require(source, f"'{label}=' names no method")
    source = os.path.expanduser(source)  # noqa: PTH111 (a Path would turn ./wu into the name wu)
    matches = [source]
    if "*" in source and not Path(source).exists():
        found = sorted(glob.glob(source))  # noqa: PTH207
        matches = [each for each in found if Path(each).is_dir() or each.lower().endswith(_WEIGHTS_SUFFIXES)]
    require(matches, f"{source}: matches no folder or weights file")
    for match in matches:
        if not catalogued(match) and Path(match, "sweep.json").is_file():
            yield from ((*pair, match) for pair in _trials(Path(match), label))
        else:
            yield (
                label or (match.replace(".py:", ":").removesuffix(".py") if names_code(match) else match),
                match,
                "",
            )


def _split(given: Any) -> tuple[str, Any]:
    """Return the label, if any, and the source of an item: `LABEL=SOURCE`, a pair, or a source alone."""
    if type(given) is tuple:
        return str(given[0]), given[1]
    if isinstance(given, str) and "=" in given and not Path(given).exists():
        label, _, source = given.partition("=")
        return label, source
    return "", given


def resolve(methods: Sequence[Any], task: str) -> list[Entrant]:
    """Return the entrants in the order given; one that is named twice counts once."""
    require(methods, "no methods to compare: give --methods, or a config such as compare/modulo")
    entrants: dict[tuple[str, str], Entrant] = {}
    sweeps: dict[str, str] = {}
    for given_label, given in map(_split, methods):
        if not isinstance(given, str | os.PathLike):
            label = given_label or name_of(given)
            entrant = _of_code(label, given, task)
            seeds = [each for each in entrants.values() if each.label == label]
            are_seeds = given_label and all(each.pickled and each.source == entrant.source for each in seeds)
            require(not seeds or are_seeds, f"two methods are called '{label}': give each its own label, in a dict")
            entrants[label, f"object {len(seeds)}"] = entrant
            sweeps[label] = "an object"
            continue
        for label, source, sweep in _labelled(given_label, os.fspath(given)):
            entrant = _entrant(label, source, task)
            entrants.setdefault((label, source if catalogued(source) else str(Path(entrant.source).resolve())), entrant)
            first = next(each for each in entrants.values() if each.label == label)
            alike = (first.kind, first.spec) == (entrant.kind, entrant.spec)
            is_seed = alike and sweeps.get(label, sweep) == sweep and not any(map(catalogued, (first.source, source)))
            require(
                first.source == entrant.source or is_seed,
                f"{first.source} and {source} would count as seeds of '{label}', but are different methods: "
                "give each its own label, as LABEL=SOURCE",
            )
            sweeps[label] = sweep
    return list(entrants.values())
