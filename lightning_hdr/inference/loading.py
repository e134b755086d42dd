"""Rebuild a network from its file, without letting the file choose what code runs."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from torch import nn

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.folders import TORCH_SUFFIXES, list_files
from lightning_hdr.files.weights import NOT_STORED, Weights, read_weights
from lightning_hdr.inference.catalogue import catalogued, weights_path
from lightning_hdr.networks.base import Network

Kind = TypeVar("Kind")
_SPARE_PARAMETERS = 30_000_000  # A constructor may build a backbone and keep a part of it.
_LAYER_COST = 10_000  # A tensor counts as this many more, so that millions of tiny layers are stopped too.
_plugins: set[str] = set()


def load_plugins(names: Iterable[str]) -> None:
    """Import users' modules, by name or as `.py` paths, and let checkpoints name their networks."""
    for name in names:
        load_plugin(name)


def _check_neighbours(plugin: str, folder: Path) -> None:
    """Refuse a plugin beside a file such as `model.py`, if another plugin's file of that name has been imported."""
    others = {file.resolve().parent for file in plugins()} - {folder.resolve()}
    for path in folder.iterdir() if others else ():
        module = sys.modules.get(path.stem) if path.suffix == ".py" or path.is_dir() else None
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", [])]
        clashes = any(Path(place).resolve().parent in others for place in places if place)
        require(not clashes, f"plugin {plugin}: another folder's '{path.stem}' is imported already; use a new process")


def load_plugin(plugin: str, first: bool = False) -> ModuleType:
    """Do as `load_plugins` for one module, and return it. With `first`, the files beside it win over other modules."""
    path = Path(plugin)
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), plugin)
    require(path.suffix != ".py" or path.is_file(), f"plugin {plugin}: no such file")
    if name not in sys.modules:
        _check_neighbours(plugin, folder)
    if first and name not in sys.modules:
        sys.path.insert(0, str(folder.resolve()))
    elif str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"plugin {plugin}: {error}") from error
    if (folder / f"{name}.py").is_file():
        hidden = Path(module.__file__ or "").resolve() != (folder / f"{name}.py").resolve()
        require(not hidden, f"plugin {plugin}: another module is also called '{name}'; rename the file")
    _plugins.add(name)
    return module


def plugins() -> list[Path]:
    """Return the file of each loaded plugin, and of its top package."""
    names = {".".join(parts[:end]) for parts in (name.split(".") for name in _plugins) for end in (1, len(parts))}
    return [Path(file) for name in sorted(names) if (file := getattr(sys.modules.get(name), "__file__", None))]


def is_importable(module: str, package: str) -> bool:
    """Tell whether a file may make us import a module: if it lies in our `package` or in a plugin."""
    return any(f"{module}.".startswith(f"{prefix}.") for prefix in (package, *_plugins))


def known_class(class_path: str, base: type[Kind], package: str) -> type[Kind]:
    """Return a subclass of `base` that a file names.

    It must be in our `package` or in a plugin, or have been defined already. A file cannot make us import other code.
    """
    module, _, name = class_path.rpartition(".")
    if is_importable(module, package):
        try:
            found = getattr(importlib.import_module(module), name, None)
        except ModuleNotFoundError:
            found = None
    else:  # Looking at the subclasses runs no code, while a module's attributes may import lazily.
        defined = {f"{each.__module__}.{each.__qualname__}": each for each in _descendants(base)}
        found = defined.get(class_path)
        if found:
            found = vars(sys.modules.get(module, found)).get(name, found)  # A notebook may have defined it twice.
        hint = "define it first" if module == "__main__" else f"import it, or add --plugin {module}"
        require(found, f"its class {name} is defined in '{module}'; if you trust that code, {hint}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{class_path} is not a known {base.__name__.lower()}")
    return found


def _descendants(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [each for child in children for each in (child, *_descendants(child))]


def network_class(spec: dict[str, Any]) -> type[Network]:
    """Return the network class that a stored spec names."""
    return known_class(str(spec["class_path"]), Network, "lightning_hdr.networks")


def fill(network: Network, weights: Weights) -> None:
    """Load stored weights into a network of the same shape."""
    try:
        network.load_state_dict(weights.state)
    except RuntimeError as error:
        raise InputError(f"the weights of {weights.spec} do not fit {network.spec()}") from error
    network.seen = frozenset(weights.scenes)


def stored_weights(name: str | Path) -> Weights:
    """Read the weights that `weights_path` finds, with the settings that a shipped method gives them."""
    path = weights_path(name)
    weights = read_weights(path)
    if weights.release and Path(name).is_dir():
        alone = len(weights.files) == len(list_files(path.parent, TORCH_SUFFIXES))
        require(alone, f"{name}: holds the files of several networks; name one of them")
    if (entry := catalogued(name)) and entry.settings:
        return weights._replace(spec=weights.spec | {"init_args": weights.spec["init_args"] | dict(entry.settings)})
    return weights


@contextmanager
def _no_larger_than(weights: Weights) -> Iterator[None]:
    """Stop a constructor once it has asked for far more parameters than the file holds, before it fills them."""
    room = _SPARE_PARAMETERS + 2 * sum(tensor.numel() for tensor in weights.state.values())

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal room
        room -= parameter.numel() + _LAYER_COST if not nn.parameter.is_lazy(parameter) else 0
        require(room > 0, f"its weights are far fewer than its settings ask for: {weights.spec['init_args']}")

    room += 2 * _LAYER_COST * len(weights.state)
    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield


def rebuild(weights: Weights) -> Network:
    """Return the network of stored weights, on the CPU and ready to estimate."""
    try:
        kind = network_class(weights.spec)
        settings = dict(weights.spec["init_args"])
        missing = ", ".join(name for name, value in settings.items() if value == NOT_STORED)
        require(not missing, f"its network's {missing} could not be stored: build it, and give it as network=")
        # A subclass inherits `added_settings`, but need not take those arguments.
        taken = inspect.signature(kind.__init__).parameters
        older = {name: value for name, value in kind.added_settings.items() if name in taken}
        with _no_larger_than(weights):
            network = kind(**older | settings)
    except (IndexError, OverflowError, RuntimeError, TypeError) as error:
        raise InputError(f"its network's settings are not valid: {error}") from error
    fill(network, weights)
    if weights.release:  # Published weights were trained and scored in float32.
        network.half_precision = False
    return network.eval()


def load_network(name: str | Path) -> Network:
    """Return the network of a shipped method, a `.ckpt` or `.safetensors` file, or a run's folder."""
    weights = stored_weights(name)
    with naming(weights_path(name)):
        return rebuild(weights)
