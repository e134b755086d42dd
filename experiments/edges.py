"""How much stronger are modulo edges than intensity edges? (UnModNet supplement, section 6 and figure 7)."""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from lightning_hdr.contracts import ModuloSample, target_of
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.evaluation.rows import print_table
from lightning_hdr.imaging.modulo import laplacian


def magnitudes(sample: ModuloSample) -> dict[str, Tensor]:
    """Return (B, 2) means of |E_l - E_n| and of E_n, for each way to scale the two edge maps.

    E_l and E_n are the absolute Laplacians of the modulo and of the HDR image. The supplement scales them to
    [0, 255] but does not say how.
    """
    hdr = target_of(sample)
    modulo_map, hdr_map = laplacian(sample.modulo).abs(), laplacian(hdr).abs()

    def stretch(like: Tensor) -> Tensor:
        return 255 / like.amax((1, 2, 3), keepdim=True).clamp_min(1)

    scaled = {
        "Each edge map by its maximum": (modulo_map * stretch(modulo_map), hdr_map * stretch(hdr_map)),
        "Each image by its maximum": (modulo_map * stretch(sample.modulo), hdr_map * stretch(hdr)),
        "Both in sensor counts": (modulo_map, hdr_map),
    }
    return {
        name: torch.stack([(both - intensity).abs(), intensity], 1).mean((2, 3, 4))
        for name, (both, intensity) in scaled.items()
    }


def plot(means: dict[str, np.ndarray], path: Path) -> None:
    """Draw each image's two means, with lines at ratios of 1 and 4."""
    figure = Figure((10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(means), sharex=True, sharey=True)
    for panel, (name, pairs) in zip(panels, means.items(), strict=True):
        panel.loglog(pairs[:, 1], pairs[:, 0], ".", markersize=2, alpha=0.3)
        for ratio, style in ((4, "-"), (1, ":")):
            panel.axline((1, ratio), (10, 10 * ratio), color="black", linestyle=style, linewidth=1, label=f"{ratio} x")
        panel.set(title=name, xlabel="Intensity edges", xlim=(0.2, 500), ylim=(0.2, 500))
    panels[0].set_ylabel("Modulo edges")
    panels[0].legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    """Print the ratios over 12-bit crops of 256 x 256 pixels, exposed by the supplement's Algorithm 1."""
    parser = argparse.ArgumentParser("python -m experiments.edges", description=__doc__)
    parser.add_argument("--root", help="a folder of HDR images; default: the built-in scenes")
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--out", type=Path, required=True, help="the plot's file")
    options = parser.parse_args()
    data = ModuloSynthesis(root=options.root, crop=256)
    data.setup("fit")
    each = [magnitudes(data.finished_batch((number, [number]))) for number in range(options.images)]
    means = {name: torch.cat([image[name] for image in each]).numpy() for name in each[0]}
    rows = {}
    for name, pairs in means.items():
        (modulo, intensity), ratios = pairs.mean(0).tolist(), pairs[:, 0] / pairs[:, 1]
        rows[name] = {"modulo": modulo, "intensity": intensity, "ratio": modulo / intensity}
        rows[name] |= {f"images, {share}%": float(np.percentile(ratios, share)) for share in (5, 50, 95)}
    print_table("Mean edge magnitudes, and percentiles of the images' own ratios", "scaling", rows)
    plot(means, options.out)


if __name__ == "__main__":
    main()
