"""Settings from Python, as the flags that the command line takes."""

import json
import os
from collections.abc import Mapping
from typing import Any

from lightning_hdr.errors import InputError
from lightning_hdr.recorded import Recorded


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Recorded):
        return value.spec()
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays.
        return value.tolist()
    raise InputError(f"a {type(value).__name__} cannot be a setting: give plain values, or class_path and init_args")


def as_flags(settings: Mapping[str, Any], prefix: str = "--") -> list[str]:
    """Return one flag for each value of nested settings.

    >>> as_flags({"data": {"root": "hdr", "stops": (2, 3)}, "trainer.max_steps": 5})
    ['--data.root=hdr', '--data.stops=[2, 3]', '--trainer.max_steps=5']
    """
    flags = []
    for name, value in settings.items():
        if isinstance(value, Mapping) and "class_path" not in value:
            flags += as_flags(value, f"{prefix}{name}.")
        else:
            text = os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=_plain)
            flags.append(f"{prefix}{name}={text}")
    return flags


def listed(given: Any) -> list[Any]:
    """Return a list or a plain tuple as a list, and anything else as a list of one."""
    return list(given) if isinstance(given, list) or type(given) is tuple else [given]
