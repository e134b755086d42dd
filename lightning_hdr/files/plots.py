"""Write a matplotlib figure."""

from pathlib import Path
from typing import Any

from lightning_hdr.files.atomic import atomic

_DOTS_PER_INCH = 200


def save_plot(figure: Any, path: Path) -> None:
    """Write a figure in the format of the path's suffix, whole or not at all."""
    import matplotlib

    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with atomic(path) as partial, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=_DOTS_PER_INCH)
