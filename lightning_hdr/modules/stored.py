"""A module's own settings in its checkpoint, so that `load_from_checkpoint` needs only the path."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lightning_hdr.errors import naming
from lightning_hdr.inference.catalogue import weights_path
from lightning_hdr.inference.loading import fill, known_class, rebuild, stored_weights

_GENERIC = {"unwrap": "UnwrapModule", "merge": "MergeModule", "expand": "ExpandModule"}


def _is_plain(value: object) -> bool:
    """Tell whether a value holds only numbers, text, lists and dicts, which are all that a checkpoint may hold."""
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True


def plain_entries(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that a checkpoint may hold."""
    return {name: json.loads(json.dumps(value)) for name, value in settings.items() if _is_plain(value)}


def module_spec(module: Any) -> dict[str, Any]:
    """Return a module's class path and plain arguments, without its network."""
    settings = dict(module.settings)
    optimizer = module.optimizer_settings
    if "optimizer" in settings and not optimizer.is_callers:
        settings["optimizer"] = asdict(optimizer)
    return module.spec() | {
        "init_args": plain_entries(settings),
        "takes_network": "network" in settings,
        "callers_optimizer": optimizer.is_callers,
    }


def load_module(kind: Any, source: str | Path, overrides: dict[str, Any]) -> Any:
    """Return a module of the class `kind` with stored weights; for `HDRModule`, of the class that trained them."""
    weights = stored_weights(source)
    stored = weights.module or {"class_path": "", "init_args": {}}
    with naming(weights_path(source)):
        network = overrides["network"] if "network" in overrides else rebuild(weights)
        if not hasattr(kind, "task"):
            path = stored["class_path"] or f"lightning_hdr.modules.tasks.{_GENERIC[network.task]}"
            kind = known_class(path, kind, "lightning_hdr.modules")
        same_class = stored["class_path"].rpartition(".")[2] == kind.__name__
        settings = (stored["init_args"] if same_class else {}) | overrides
        # A subclass may build its network itself.
        takes_network = stored.get("takes_network", True) or not same_class
        module = kind(**settings | {"network": network}) if takes_network else kind(**settings)
        fill(module.network, weights)
    if same_class:
        module.load_state_dict(weights.others or {}, strict=False)
    return module.train()
