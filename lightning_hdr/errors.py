"""The error that stands for a user's mistake."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or array cannot be used. The message names it and the cause."""


class UsageError(InputError):
    """A setting has a name or a type that does not exist. The command line ends with status 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {kind} '{name}': {hint}")


def require(condition: object, message: str) -> None:
    """Raise `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's or scene's name before any `InputError` that lacks it."""
    try:
        yield
    except InputError as error:
        if str(source) in str(error):
            raise
        raise InputError(f"{source}: {error}") from None


@contextmanager
def within_memory() -> Iterator[None]:
    """Report a lack of main memory as an `InputError`. torch and OpenCV each have their own way to say it."""
    try:
        yield
    except Exception as error:
        lacking = ("can't allocate memory", "not enough memory", "Insufficient memory", "bad_alloc")
        if isinstance(error, MemoryError) or any(words in str(error) for words in lacking):
            raise InputError("there is not enough memory for it") from error
        raise
