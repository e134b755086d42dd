"""LightningCLI's parser, with mistakes told in one line."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightning_hdr.errors import InputError, unknown
from lightning_hdr.modules.optimizer import OptimizerSettings

_BAD_KEY = r"[Oo]ption '([\w.+]+)' is not|not accept option '([\w.+]+)'|[Uu]nrecognized arguments: --([\w.+]+)"
_CLASS = r"Problem with given class_path '([\w.]+)':"
_CLUTTER = (
    r"Does not validate against any of the Union subtypes Subtypes: \[.*?\] Errors: -",
    r"- Expected a <class 'NoneType'>",
    r"Given value type: .*",
    _CLASS,
)


def _settings_of(class_path: str) -> set[str]:
    """Return the arguments of a class that the parser has already imported, with its bases'."""
    try:
        classes = pkgutil.resolve_name(class_path).__mro__
    except (AttributeError, ImportError, ValueError):
        return set()
    names = {name for each in classes for name in inspect.signature(each.__init__).parameters} - {
        "self",
        "args",
        "kwargs",
    }
    return names | {f"optimizer.{field.name}" for field in fields(OptimizerSettings) if "optimizer" in names}


@contextmanager
def own_messages() -> Iterator[None]:
    """Report what a constructor refuses by its own message, which the parser wraps in its list of types."""
    try:
        yield
    except (MisconfigurationException, ModuleNotFoundError, ValueError) as error:
        raise InputError(str(error.__cause__ or error)) from error


class ConfigParser(LightningArgumentParser):
    """Suggests the nearest key, and leaves out the usage and the list of types that were tried."""

    def error(self, message: str, ex: Exception | None = None) -> Any:
        """Exit with status 2."""
        if not self.exit_on_error:
            super().error(message, ex)
        message = " ".join(message.split())
        if found := re.search(_BAD_KEY, message):
            key, classes = next(filter(None, found.groups())), re.findall(_CLASS, message)
            known = _settings_of(classes[-1]) if classes else {action.dest for action in self._actions}
            # A key in a file is reported without its section, so last parts are offered too.
            sections = [name for name in known if name.endswith(f".{key}")]
            known = known if "." in key else {name.rpartition(".")[2] for name in known} - {key}
            message = (
                f"unknown key '{key}': did you mean '{sections[0]}'?" if sections else str(unknown("key", key, known))
            )
        for clutter in _CLUTTER:
            message = re.sub(clutter, "", message)
        self.exit(2, f"error: {' '.join(message.replace('Parser key ', '').split())}\n")
