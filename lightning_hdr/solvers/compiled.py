"""The decorators of the solvers' compiled loops."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a loop on its first call, and keep the result on disk if there is a folder to write to."""
    try:
        return njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # Neither the package's folder nor the home folder is writable.
        return njit(function, nogil=True, **options)


compiled_fast: Any = partial(compiled, fastmath=True, error_model="numpy")
"""For loops over finite floats whose sums may be reordered."""

inlined: Any = partial(compiled, inline="always")
"""For small functions in inner loops."""
