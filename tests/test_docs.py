"""The docs' `bash`, `python` and `yaml` blocks run in order, beside a folder `hdr` of HDR images."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from helpers import REPO, run_process

PAGES = [
    REPO / "README.md",
    *sorted((REPO / "docs").glob("*.md")),
    *sorted((REPO / "lightning_hdr/weights").glob("*.md")),
]


def blocks(page):
    return re.findall(r"^```(bash|python|yaml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, hdr_root, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("hdr").symlink_to(hdr_root)
    for language, code in blocks(page):
        if named := re.match(r"# (\w+\.(?:py|yaml))\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "lightning-hdr"
                cli(*arguments)
    if page.name == "plugins.md":
        assert list(Path("blended/pictures").glob("*/short_frame_*.png"))
        assert (
            "add --plugin blender" in run_process("merge", "scenes", "--method=blended", "--out=new", status=1).stderr
        )
        run_process("merge", "scenes", "--method=blended", "--out=new", "--plugin=blender.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in re.findall(r"^#+-(.*)", path.read_text().lower().replace(" ", "-"), re.MULTILINE)
