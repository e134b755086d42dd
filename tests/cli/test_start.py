"""What keeps the commands quick to start."""

import subprocess
import sys

import pytest
from helpers import REPO


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["methods"], {"torch", "numpy"}),
        *(([task, "given", "--out=out"], {"torch._dynamo", "lightning"}) for task in ("unwrap", "merge")),
    ],
)
def test_slow_imports_stay_out(cli, hdr_root, arguments, unwanted):
    cli("simulate", "bracket" if "merge" in arguments else "modulo", hdr_root / "test/oak.exr", "--out=given")
    script = f"import sys; sys.path.insert(0, {str(REPO)!r}); from lightning_hdr.cli.main import main"
    script += f"; assert main({arguments}) == 0; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted & set(loaded)
