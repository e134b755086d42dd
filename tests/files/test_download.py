import hashlib
import io
import json
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import serving

BODY = np.random.default_rng(0).bytes(100_000)
ARCHIVES = ["/SIGGRAPH17_HDR_Trainingset.zip", "/SIGGRAPH17_HDR_Testset.zip"]


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, BODY)
    return buffer.getvalue()


@pytest.fixture
def site():
    state = SimpleNamespace(cut=set(), requests=[], ranges=True, md5=hashlib.md5(BODY).hexdigest())
    state.files = dict(zip(ARCHIVES, map(zipped, ["Training/001/a.tif", "Test/EXTRA/001/a.tif"]), strict=True))
    state.files |= {"/assets?type=hdris": b'{"one": {}, "two": {}, "three": {}}', "/image": BODY}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append((self.path, self.headers["Range"], self.headers["User-Agent"]))
            file = {"url": f"{state.url}/image", "md5": state.md5}
            listing = json.dumps({"hdri": {"1k": {"hdr": file, "exr": file}, "2k": {"hdr": file}}}).encode()
            body = listing if self.path.startswith("/files/") else state.files.get(self.path)
            if body is None:
                self.send_error(404)
                return
            start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and state.ranges else 0
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            self.wfile.write(body[start : 60_000 if self.path in state.cut else None])

    with serving(Handler) as state.url:
        yield state


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_leaves_nothing_and_resumes(cli, site, ranges):
    command = ["data", "download", "kalantari", "--out", "set", "--url", site.url]
    site.cut, site.ranges = {ARCHIVES[1]}, ranges
    assert "repeat the command to resume" in cli(*command, status=1).err
    assert not Path("set").exists()
    site.cut, site.requests = set(), []
    cli(*command)
    ((path, asked, agent),) = site.requests
    assert (path, asked[:6], agent[:13]) == (ARCHIVES[1], "bytes=", "lightning-hdr")
    assert Path("set/Test/EXTRA/001/a.tif").read_bytes() == Path("set/Training/001/a.tif").read_bytes() == BODY
    assert [path.name for path in Path().iterdir()] == ["set"]
    assert "not empty" in cli(*command, status=1).err


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "HTTP 404"), (b"<html>", "damaged"), (zipped("../../a"), "outside the folder")],
    ids=range(3),
)
def test_a_bad_archive_is_refused(cli, site, content, message):
    site.files[ARCHIVES[1]] = content
    assert message in cli("data", "download", "kalantari", "--out", "set", "--url", site.url, status=1).err
    assert [path.name for path in Path().iterdir()] == [".set.download"]


def test_polyhaven_by_count_verifies_checksums(cli, site):
    command = ["data", "download", "polyhaven", "--count", 2, "--resolution", "2k", "--out", "set", "--url", site.url]
    good, site.md5 = site.md5, "0" * 32
    assert "checksum" in cli(*command, status=1).err
    assert not Path("set").exists()
    site.md5 = good
    assert "Poly Haven" in cli(*command).out
    assert [path.read_bytes() for path in Path("set").glob("*_2k.hdr")] == [BODY] * 2


def test_polyhaven_gives_our_split_by_default(cli, site):
    cli("data", "download", "polyhaven", "--url", site.url)
    assert [len(list(Path("data/polyhaven", split).iterdir())) for split in ("train", "test")] == [73, 13]
