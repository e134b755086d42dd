"""The decorators of the solvers' compiled loops."""

from typing import Any

from numba import njit

compiled: Any = njit(cache=True, nogil=True)
compiled_fast: Any = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""For loops over finite floats whose sums may be reordered."""
