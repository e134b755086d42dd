"""A sweep's record of its trials."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Trial:
    """One training run. `state` is `running`, `finished` or `failed`."""

    number: int
    parameters: dict[str, Any]
    state: str = "running"
    score: float | None = None

    @property
    def name(self) -> str:
        """Return the name of its folder."""
        return f"trial-{self.number:03d}"


def read_trials(folder: Path) -> list[Trial]:
    """Return the trials of the sweep in a folder."""
    return [Trial(**trial) for trial in json.loads((folder / "sweep.json").read_text())["trials"]]
