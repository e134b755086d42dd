"""The methods that have a name. Imports nothing heavy, so that `methods` is quick."""

from pathlib import Path
from typing import NamedTuple

from lightning_hdr.errors import require, unknown
from lightning_hdr.files.folders import TORCH_SUFFIXES, list_files

WEIGHTS = Path(__file__).parent.parent / "weights"


class Shipped(str):
    """A name that means the catalogue's method, whatever folders there are. The defaults are such."""


DEFAULTS = {"unwrap": Shipped("jumpnet"), "merge": Shipped("flowmerge"), "expand": Shipped("hdrcnn")}
FOR_MOSAICS = Shipped("jumpnet-quick")
"""The default unwrapper of Bayer mosaics, which `jumpnet` was not trained on."""


class Entry(NamedTuple):
    """A method's task and summary, and its function below `solvers`.

    Without a function it is a shipped network: its own, or that of the method `base` with other `settings`.
    A `stand_in` has a paper's design, but is far smaller and was trained far less than the paper's network.
    """

    task: str
    summary: str
    solver: str | None = None
    base: str | None = None
    settings: tuple[tuple[str, int], ...] = ()
    stand_in: bool = False


METHODS = {
    "jumpnet": Entry("unwrap", "Our network: scores jumps between neighbours, then solves for whole counts"),
    "jumpnet-fine": Entry(
        "unwrap", "JumpNet on the image and its transpose", base="jumpnet", settings=(("transposed", True),)
    ),
    "jumpnet-quick": Entry("unwrap", "A half-size JumpNet: quicker, better on Bayer mosaics, worse on most others"),
    "unmodnet": Entry("unwrap", "UnModNet (Zhou et al., 2020)", stand_in=True),
    "mrf": Entry("unwrap", "PUMA-style graph cuts (Zhao et al., 2015)", "mrf.mrf"),
    "phase-unwrap": Entry("unwrap", "scikit-image's unwrap_phase", "phase_unwrap.phase_unwrap"),
    "least-squares": Entry("unwrap", "Poisson integration of the wrapped differences", "least_squares.least_squares"),
    "none": Entry("unwrap", "The modulo image as it is", "trivial.no_unwrapping"),
    "clipped": Entry("unwrap", "An ordinary sensor's image; for scoring only", "trivial.single_exposure"),
    "flowmerge": Entry("merge", "Our network: optical flow, learned blend weights and a bounded correction"),
    "attendense": Entry("merge", "AttenDense (Metwaly and Monga)", stand_in=True),
    "kalantari": Entry("merge", "Flow, then learned weights (Kalantari and Ramamoorthi, 2017)", stand_in=True),
    "wu": Entry("merge", "A ResNet with no flow (Wu et al., 2018)", stand_in=True),
    "flow": Entry("merge", "Optical flow; darker frames fill what the reference clips", "weighted_merge.flow_merge"),
    "sen": Entry("merge", "Patch-based reconstruction (Sen et al., 2012)", "sen.sen"),
    "hu": Entry("merge", "Latent images by patches and gradients (Hu et al., 2013)", "hu.hu"),
    "debevec": Entry("merge", "Debevec and Malik's log-domain merge, no alignment", "weighted_merge.debevec_merge"),
    "triangle": Entry("merge", "Triangle weights, no alignment", "weighted_merge.triangle_merge"),
    "middle": Entry("merge", "The reference frame alone", "trivial.single_exposure"),
    "hdrcnn": Entry("expand", "HDRCNN (Eilertsen et al., 2017)", stand_in=True),
    "drtmo": Entry("expand", "DrTMO (Endo et al., 2017)", stand_in=True),
    "expandnet": Entry("expand", "ExpandNet (Marnerides et al., 2018)", stand_in=True),
    "unexpanded": Entry("expand", "The photograph itself, decoded with gamma 2.2", "trivial.single_exposure"),
}

UNTRAINED = {
    "ahdrnet": Entry("merge", "AHDRNet (Yan et al., 2019)"),
    "safnet-s": Entry("merge", "SAFNet-S (Kong et al., 2024)"),
    "safnet": Entry("merge", "The full SAFNet (Kong et al., 2024)"),
}
"""The baselines that have a config of their name, but no shipped weights."""


def catalogued(name: str | Path) -> Entry | None:
    """Return the entry that a name stands for. A run's folder of the same name wins over it."""
    hidden = not isinstance(name, Shipped) and Path(name, "run.json").is_file()
    return METHODS.get(name) if isinstance(name, str) and not hidden else None


def holds_weights(folder: Path) -> bool:
    """Tell whether a folder is a run's, or holds the authors' checkpoints."""
    return (folder / "run.json").exists() or bool(list_files(folder, TORCH_SUFFIXES))


def weights_path(name: str | Path) -> Path:
    """Return the file of a shipped network, or the given file; a run's folder stands for its best checkpoint."""
    if entry := catalogued(name):
        require(entry.solver is None, f"'{name}' needs no training and has no weights")
        return WEIGHTS / f"{entry.base or name}.safetensors"
    path = Path(name)
    hint = (
        f"'{name}' ships no weights: train it with fit --config {name}, and give the run's folder or the authors' file"
    )
    require(name not in UNTRAINED or path.exists(), hint)
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        raise unknown("method", str(name), METHODS | UNTRAINED)
    if not path.is_dir():
        return path
    released = [] if (path / "run.json").exists() else list_files(path, TORCH_SUFFIXES)
    return released[0] if released else path / "checkpoints" / "best.ckpt"
