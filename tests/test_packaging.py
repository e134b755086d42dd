import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from helpers import REPO

from lightning_hdr.inference.catalogue import METHODS, WEIGHTS

FOLDERS = ("lightning_hdr", "datamodules", "callbacks", "configs")


def test_every_folder_is_in_the_package_list():
    listed = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(REPO).parts) for folder in FOLDERS for path in (REPO / folder).rglob("*.py")
    }
    assert {name if name.startswith("lightning_hdr") else f"lightning_hdr.{name}" for name in found} == set(listed)


def test_shipped_weights_are_small_and_have_cards():
    for name in (name for name, entry in METHODS.items() if not entry.solver and not entry.base):
        assert (WEIGHTS / f"{name}.safetensors").stat().st_size <= 4e6
        assert f"--config {name}" in (WEIGHTS / f"{name}.md").read_text()


def test_the_wheel_works_from_another_folder(hdr_root):
    for folder in FOLDERS:
        shutil.copytree(REPO / folder, Path("source", folder), ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPO / name, "source")
    subprocess.run(
        [sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('..')"],
        cwd="source",
        check=True,
        capture_output=True,
    )
    zipfile.ZipFile(next(Path().glob("*.whl"))).extractall("site")
    Path("callbacks.py").write_text("raise SystemExit('a file of the user hid ours')")
    arguments = ["test", "--weights=attendense", "--config=trainer/cpu", f"--data.root={hdr_root}", "--out=run"]
    script = f"from lightning_hdr.cli.main import main; assert main({arguments}) == 0"
    script += "; import lightning_hdr.callbacks as c; print(c.__file__)"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"}, capture_output=True, text=True
    )
    assert done.stdout.strip().endswith("site/lightning_hdr/callbacks/__init__.py"), done.stderr
