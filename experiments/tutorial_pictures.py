"""Draw the tutorial's two pictures: `python -m experiments.tutorial_pictures IMAGE.hdr --out docs/plots`."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from lightning_hdr import load_method
from lightning_hdr.contracts import target_of
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.evaluation.pictures import draw_input, to_bytes
from lightning_hdr.files.images import read_hdr
from lightning_hdr.imaging.preview import preview


def _save(pictures: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure((2.4 * len(pictures), 2.7), layout="constrained")
    for panel, (title, picture) in zip(figure.subplots(1, len(pictures)), pictures.items(), strict=True):
        panel.imshow(picture)
        panel.set_title(title, size=10)
        panel.set_axis_off()
    figure.savefig(path, dpi=100)


def main() -> None:
    """Write `modulo.jpg` and `ghost.jpg`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    image = read_hdr(options.image, dither=True)
    scene = cv2.resize(image[:, : len(image)], (384, 384), interpolation=cv2.INTER_AREA)

    counts = ModuloSynthesis(exposure="quantile", over_exposed=(0.25, 0.3)).modulo_of(lambda _: scene, 0)
    pictures = {
        "An ordinary sensor clips": to_bytes(target_of(counts)[0] / 255),
        "A modulo sensor starts again": to_bytes(counts.modulo[0] / 255),
        "Unwrapped and tone-mapped": to_bytes(preview(load_method("jumpnet", "cpu")(counts).hdr)[0]),
    }
    _save(pictures, options.out / "modulo.jpg")

    bracket = BracketSynthesis(speed=60).bracket_of(scene, 1)
    pictures = draw_input(bracket)
    for title, method in {"A plain merge has ghosts": "triangle", "FlowMerge": "flowmerge"}.items():
        pictures[title] = to_bytes(preview(load_method(method, "cpu")(bracket).hdr)[0])
    _save(pictures, options.out / "ghost.jpg")


if __name__ == "__main__":
    main()
