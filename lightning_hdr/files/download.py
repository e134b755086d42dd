"""Fetch files so that an interruption can be resumed and never looks like success."""

import hashlib
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from lightning_hdr import __version__
from lightning_hdr.errors import InputError, require

_HEADERS = {"User-Agent": f"lightning-hdr/{__version__}", "Accept-Encoding": "identity"}
_TIMEOUT = 60


@contextmanager
def _get(url: str, start: int = 0) -> Iterator[requests.Response]:
    headers = _HEADERS | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
            require(response.ok or (start and response.status_code == 416), f"{url}: HTTP {response.status_code}")
            yield response
    except requests.JSONDecodeError as error:
        raise InputError(f"{url}: the answer is not JSON") from error
    except requests.RequestException as error:
        raise InputError(
            f"{url}: the connection failed ({type(error).__name__}); repeat the command to resume"
        ) from error


def fetch_json(url: str) -> Any:
    """Return a JSON answer."""
    with _get(url) as response:
        return response.json()


def fetch(url: str, path: Path, md5: str | None = None) -> None:
    """Download to `path` unless it is there, going on from an earlier attempt's `.part` file."""
    if path.exists():
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    with _get(url, part.stat().st_size if part.exists() else 0) as response:
        if response.status_code == 416:  # The part is no start of this file.
            part.unlink()
            return fetch(url, path, md5)
        bar = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True, markup=False))
        with part.open("ab" if response.status_code == 206 else "wb") as file, bar:
            left = response.headers.get("Content-Length")
            task = bar.add_task(path.name, completed=file.tell(), total=file.tell() + int(left) if left else None)
            for chunk in response.iter_content(2**14):
                bar.advance(task, file.write(chunk))
    if md5:
        with part.open("rb") as stored:
            matches = hashlib.file_digest(stored, "md5").hexdigest() == md5.lower()
        if not matches:
            part.unlink()
            raise InputError(f"{url}: the checksum does not match; repeat the command to try again")
    part.replace(path)
    return None


def unpack(archive: Path, folder: Path) -> None:
    """Extract a zip file inside `folder`. A damaged one is deleted, so that it is fetched again."""
    try:
        with zipfile.ZipFile(archive) as members:
            for name in members.namelist():
                inside = (folder / name).resolve().is_relative_to(folder.resolve())
                require(inside, f"{archive.name}: its member {name} would land outside the folder")
            size = sum(member.file_size for member in members.infolist())
            require(
                size < shutil.disk_usage(archive).free, f"{archive.name}: its {size / 1e9:.1f} GB do not fit the disk"
            )
            members.extractall(folder)
    except zipfile.BadZipFile as error:
        archive.unlink()
        raise InputError(f"{archive.name}: the archive is damaged; repeat the command to fetch it again") from error


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a hidden work folder that outlives a failure. Its subfolder `set` becomes `folder` on success."""
    require(not folder.exists() or not any(folder.iterdir()), f"{folder}: is not empty")
    folder = folder.resolve()
    work = folder.with_name(f".{folder.name}.download")
    (work / "set").mkdir(parents=True, exist_ok=True)
    yield work
    (work / "set").replace(folder)
    shutil.rmtree(work)
