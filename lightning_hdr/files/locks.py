"""Keep two processes out of one folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lightning_hdr.errors import InputError

LIFELINE = "LIGHTNING_HDR_LIFELINE"
"""Set for a process that must end, and so free its folder, when its standard input closes."""


@contextmanager
def locked(folder: Path, patience: float = 0.0) -> Iterator[None]:
    """Hold a folder, after waiting up to `patience` seconds for it. The system frees it however the process ends.

    A folder that this made, and that stayed empty, is removed again.
    """
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise InputError(f"{folder}: another process is using it; wait for that one, or choose a new --out") from None
    try:
        yield
    finally:
        if is_new and [path.name for path in folder.iterdir()] == [".lock"]:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
                folder.rmdir()
        lock.release()
