"""LightningCLI's parser, with mistakes told in one line."""

import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightning_hdr.errors import InputError, UsageError, unknown
from lightning_hdr.modules.optimizer import OptimizerSettings
from lightning_hdr.recorded import argument_names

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
        names = argument_names(pkgutil.resolve_name(class_path))
    except (AttributeError, ImportError, ValueError):
        return set()
    return names | {f"optimizer.{field.name}" for field in fields(OptimizerSettings) if "optimizer" in names}


@contextmanager
def own_messages() -> Iterator[None]:
    """Report what a constructor refuses by its own message, which the parser wraps in its list of types."""
    try:
        yield
    except (MisconfigurationException, ModuleNotFoundError, ValueError) as error:
        raise InputError(str(error.__cause__ or error)) from error


class _Refusal(BaseException):
    """Carries a message out of the parser, which would catch and reword an ordinary exception."""


class ConfigParser(LightningArgumentParser):
    """Suggests the nearest key, and leaves out the usage and the list of types that were tried."""

    def error(self, message: str, ex: Exception | None = None) -> Any:
        """Stop parsing."""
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
        raise _Refusal(" ".join(message.replace("Parser key ", "").split()))

    def parse_args(self, *args: Any, **kwargs: Any) -> Any:
        """Return the settings, or raise `UsageError`."""
        try:
            return super().parse_args(*args, **kwargs)
        except _Refusal as refusal:
            raise UsageError(str(refusal)) from None
