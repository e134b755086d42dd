"""Rebuild a network from its file, without letting the file choose what code runs."""

import importlib
import sys
from pathlib import Path
from typing import Any

from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.files.weights import Weights, read_weights
from lightning_hdr.networks.base import Network

_plugins: set[str] = set()


def load_plugin(plugin: str) -> None:
    """Import a user's module, by name or as a `.py` path, and let checkpoints name its networks."""
    path = Path(plugin)
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), plugin)
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"plugin {plugin}: {error}") from error
    if (folder / f"{name}.py").is_file():
        hidden = Path(module.__file__ or "").resolve() != (folder / f"{name}.py").resolve()
        require(not hidden, f"plugin {plugin}: an installed module is also called '{name}'; rename the file")
    _plugins.add(name)


def network_class(spec: dict[str, Any]) -> type[Network]:
    """Return the class that a stored spec names, if it is one of ours or of a loaded plugin."""
    module, _, name = str(spec["class_path"]).rpartition(".")
    trusted = any(f"{module}.".startswith(f"{prefix}.") for prefix in ("lightning_hdr.networks", *_plugins))
    require(trusted, f"its network is defined in '{module}'; if you trust that code, add --plugin {module}")
    try:
        found = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError:
        found = None
    if not (isinstance(found, type) and issubclass(found, Network)):
        raise InputError(f"{spec['class_path']} is not a known network")
    return found


def fill(network: Network, weights: Weights) -> None:
    """Load stored weights into a network of the same shape."""
    try:
        network.load_state_dict(weights.state)
    except RuntimeError as error:
        raise InputError(f"the weights of {weights.spec} do not fit {network.spec()}") from error


def load_network(path: Path, **settings: Any) -> Network:
    """Return the network of a `.ckpt` or `.safetensors` file, on the CPU and ready to estimate.

    `settings` replace the stored arguments of its constructor.
    """
    weights = read_weights(path)
    with naming(path):
        try:
            network = network_class(weights.spec)(**weights.spec["init_args"] | settings)
        except TypeError as error:
            raise InputError(f"its network's settings are not valid: {error}") from error
        fill(network, weights)
    return network.eval()
