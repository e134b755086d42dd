"""A user's own function or network, named on the command line as `FILE.py`, `FILE.py:NAME` or `MODULE:NAME`."""

import inspect
import re
from pathlib import Path
from typing import Any

from lightning_hdr.errors import InputError, require, unknown
from lightning_hdr.inference.loading import load_plugin

_REFERENCE = re.compile(r"(.+\.py)(?::(\w+))?|(\w[\w.]+):(\w+)")


def names_code(source: object) -> bool:
    """Tell whether a method's or a metric's name points at Python code."""
    return isinstance(source, str | Path) and bool(_REFERENCE.fullmatch(str(source))) and not Path(source).is_dir()


def check_exists(source: str) -> None:
    """Refuse a name whose file is missing, without running any code."""
    match = _REFERENCE.fullmatch(source)
    if match and (file := match[1]):
        require(Path(file).is_file(), f"{file}: no such file")


def load_code(source: str | Path, usual_name: str) -> Any:
    """Import and return the callable that a name points at; a class is built with no arguments.

    Args:
        source: With no `:NAME`, the file's `usual_name` is taken, or else the only function or class that it defines.
        usual_name: Such as `method`.
    """
    match = _REFERENCE.fullmatch(str(source))
    if match is None:
        raise InputError(f"{source}: name Python code as FILE.py, FILE.py:NAME or MODULE:NAME")
    module = load_plugin(match[1] or match[3], first=bool(match[1]))
    public = {name: each for name, each in vars(module).items() if callable(each) and not name.startswith("_")}
    name = match[2] or match[4] or usual_name
    if name not in public and (match[2] or match[4]):
        raise unknown(f"name in {module.__name__},", name, public)
    if name not in public:
        own = [
            name
            for name, each in public.items()
            if (inspect.isfunction(each) or inspect.isclass(each)) and each.__module__ == module.__name__
        ]
        require(len(own) == 1, f"{source}: say what to run, as {source}:NAME, or call it '{usual_name}'")
        name = own[0]
    return built(public[name])


def built(code: Any) -> Any:
    """Return an instance of a class, made with no arguments; anything else stays as it is."""
    if not inspect.isclass(code):
        return code
    try:
        inspect.signature(code).bind()
    except TypeError as error:
        raise InputError(f"{code.__name__} takes arguments: build it yourself, and name the result") from error
    return code()
