"""The demo: train both papers' networks briefly on built-in scenes, and compare them with the other methods."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lightning_hdr.comparison.api import compare
from lightning_hdr.comparison.compare import Comparison
from lightning_hdr.errors import require
from lightning_hdr.training.api import fit

_CASE_SIZE = 160  # Pixels. Large enough to see the maps, and small enough for UnModNet's many passes.
_RATE = 3e-4  # Low, so that a few steps do not undo what the shipped weights know.


class _Part(NamedTuple):
    """A network that is trained, its steps, its task, the config and the methods that it is compared with."""

    network: str
    steps: int
    task: str
    config: str
    methods: list[str]


# `sen`, `hu` and `mrf` are left out because compiling them would take longer than all the rest.
_PARTS = (
    _Part("unmodnet", 30, "unwrap", "compare/modulo", ["jumpnet", "phase-unwrap", "least-squares", "hdrcnn", "none"]),
    _Part("attendense", 60, "merge", "compare/brackets", ["flowmerge", "kalantari", "wu", "flow", "debevec", "middle"]),
)


def run_demo(out: Path, steps: int | None = None) -> Iterator[Comparison]:
    """Fine-tune each shipped network for a few `steps`, and yield its comparison."""
    for part in _PARTS:
        require(not (out / part.network).exists(), f"{out}: holds an earlier demo; choose a new --out")
    data: dict[str, Any] = {"case_size": _CASE_SIZE}
    for part in _PARTS:
        run = fit(
            part.network,
            weights=part.network,
            model={"optimizer": {"lr": _RATE}},
            data=data,
            trainer={"max_steps": steps or part.steps, "devices": 1},
            out=out / part.network,
        )
        yield compare(
            part.methods, add={f"{part.network}-demo": run}, config=part.config, data=data, out=out / part.task
        )
