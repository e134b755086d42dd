"""Let what an earlier version stored mean today what it meant then."""

import json
import pkgutil
from pathlib import Path
from typing import Any

import yaml

from lightning_hdr.networks.base import Network

_FREE_SETTINGS = ("dropout", "threshold", "nested", "passes", "transposed")  # They leave the weights' meaning alone.


def _network_flags(settings: dict[str, Any]) -> list[str]:
    return [f"--model.network.{name}={json.dumps(value)}" for name, value in settings.items()]


def flags_for_saved_config(path: Path) -> list[str]:
    """Return flags for the network's arguments that are newer than a run's `config.yaml`.

    A run saves every setting, so a missing one did not exist then. A config that someone wrote gets no flags.
    """
    config = yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    try:
        is_saved = "num_nodes" in config["trainer"] and "throughput" in config
        spec = config["model"]["init_args"]["network"]
        if not (is_saved and spec["class_path"].startswith("lightning_hdr.networks.")):
            return []
        added = pkgutil.resolve_name(spec["class_path"]).added_settings
        return _network_flags({name: value for name, value in added.items() if name not in spec["init_args"]})
    except (AttributeError, ImportError, KeyError, TypeError):
        return []


def flags_for_weights(configured: Network, stored: Network) -> list[str]:
    """Return the flags that turn a config's network into one that computes with stored weights what they were made for.

    Settings that leave the weights' meaning alone, such as dropout, stay as the config has them.
    """

    def shapes(network: Network) -> dict[str, Any]:
        return {name: value.shape for name, value in network.state_dict().items()}

    if type(configured) is not type(stored) or shapes(configured) != shapes(stored):
        return [f"--model.network={json.dumps(stored.spec())}"]
    if not type(stored).__module__.startswith("lightning_hdr."):  # Only its author knows what each setting does.
        return []
    changed = (name for name, value in stored.settings.items() if value != configured.settings[name])
    return _network_flags({name: stored.settings[name] for name in changed if name not in _FREE_SETTINGS})
