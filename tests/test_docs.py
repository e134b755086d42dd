"""The docs' `bash`, `python` and `yaml` blocks run in order, beside a folder `hdr` of HDR images."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest
from helpers import REPO, run_process

PAGES = [
    REPO / "README.md",
    REPO / "CONTRIBUTING.md",
    *sorted((REPO / "docs").rglob("*.md")),
    *sorted((REPO / "lightning_hdr/weights").glob("*.md")),
]


def blocks(page):
    return re.findall(r"^```(bash|python|yaml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, hdr_root, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("hdr").symlink_to(hdr_root)
    notebook = types.ModuleType("__main__")  # A page's Python blocks share their names, as a notebook's cells do.
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    for language, code in blocks(page):
        if named := re.match(r"# (\w+\.(?:py|yaml))\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, vars(notebook))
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


@pytest.mark.parametrize(
    "command",
    [
        *(
            "demo",
            "unwrap",
            "merge",
            "expand",
            "figure",
            "compare",
            "sweep",
            "export",
            "doctor",
            "data check",
            "data download polyhaven",
        ),
        *(f"simulate {kind}" for kind in ("modulo", "bracket", "spikes")),
    ],
)
def test_the_reference_has_every_option(cli, command):
    section = (REPO / "docs/commands.md").read_text().split(f"## {command.split()[0]}\n")[1].split("\n## ")[0]
    options = set(
        re.findall(r"^  (?:-\w[^,\n]*, )?(--[\w-]+)(?![\w.+-])", cli(*command.split(), "--help").out, re.MULTILINE)
    )
    assert options - {"--help", "--print_config"} <= set(re.findall(r"--[\w-]+", section))
