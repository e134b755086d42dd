"""Where the public data sets are, and how they are laid out once fetched."""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from lightning_hdr.errors import InputError, require
from lightning_hdr.files.download import fetch, fetch_json, staged, unpack

KALANTARI_URL = "https://cseweb.ucsd.edu/~viscomp/projects/SIG17HDR/PaperData"
POLYHAVEN_URL = "https://api.polyhaven.com"
_CREDIT = "HDR panoramas from Poly Haven (polyhaven.com), CC0.\n"


def download_kalantari(folder: Path, url: str = KALANTARI_URL) -> None:
    """Fetch and unpack both archives. No checksums are published; the zip files' own are verified."""
    with staged(folder) as work:
        for name in ("SIGGRAPH17_HDR_Trainingset.zip", "SIGGRAPH17_HDR_Testset.zip"):
            fetch(f"{url}/{name}", work / name)
            unpack(work / name, work / "set")


def pick_polyhaven(count: int, url: str = POLYHAVEN_URL) -> list[str]:
    """Return ids spread over the catalogue; a larger count keeps the ids of a smaller one."""
    ids = sorted(fetch_json(f"{url}/assets?type=hdris"), key=lambda name: zlib.crc32(name.encode()))
    require(0 < count <= len(ids), f"the count must be from 1 to {len(ids)}")
    return ids[:count]


def download_polyhaven(
    folder: Path, ids: Mapping[str, Mapping[str, list[str]]], resolution: str, url: str = POLYHAVEN_URL
) -> None:
    """Fetch panoramas, given by subfolder and then by format, as `ID_RESOLUTION.FORMAT`."""
    wanted = {
        Path(split, f"{name}_{resolution}.{kind}"): (name, kind)
        for split, kinds in ids.items()
        for kind, names in kinds.items()
        for name in names
    }
    with staged(folder) as work:
        for path, (name, kind) in wanted.items():
            require(re.fullmatch(r"\w[\w-]*", name), f"{url}: '{name}' is not a usable id")
            if (work / "set" / path).exists():
                continue
            try:
                file = fetch_json(f"{url}/files/{name}")["hdri"][resolution][kind]
                address, md5 = file["url"], file.get("md5")
            except (KeyError, TypeError) as error:
                raise InputError(f"Poly Haven has no {resolution} .{kind} file of {name}") from error
            fetch(address, work / "set" / path, md5)
        for path in (work / "set").rglob("*"):  # Left by an interrupted download of another selection.
            if path.is_file() and path.relative_to(work / "set") not in wanted:
                path.unlink()
        (work / "set" / "CREDIT.txt").write_text(_CREDIT)
    print(_CREDIT, end="")
