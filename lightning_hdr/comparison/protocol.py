"""The conditions that a comparison's figures were taken under, in words."""

from importlib.metadata import version

import torch

from lightning_hdr import __version__
from lightning_hdr.comparison.runner import Case, Run
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.statistics import RESAMPLES
from lightning_hdr.inference.devices import device_name, pick_device
from lightning_hdr.inference.methods import precision_of

_SCALE = (
    "which makes its median ratio to an ordinary sensor's image 1 where that lies between 5% and 95% of white. "
    "No other result is scaled."
)
_JUDGED = (
    "Each result is exposed as the stack's left-out frames were, through the one rising curve that fits them best, and "
    "compared with them after a blur of a pixel. The brightest of them judges the shadows and the darkest the "
    "highlights. The viewer's target and errors are those of a plain merge, and enter no score."
)


def _scores(task: str, settings: Settings) -> str:
    unit = "after division by the peak count" if task == "unwrap" else "on the darkest frame's scale"
    own = (
        "Wrong is the share of the samples that are off by half a count or more."
        if task == "unwrap"
        else "Moving regions are where a frame differs from the target by over 0.05 in coded value, in 7 x 7 means."
    )
    return (
        f"Per image, on the whole image, clipped to [0, 1] {unit}. PSNRs are capped at 80 dB. The mu-law has mu 5000; "
        f"SSIM and MS-SSIM follow it. PU21 shows 1 at {settings.peak_luminance:g} cd/m^2. {own} "
        "Scenes on which a score is not defined are left out of its mean for all methods."
    )


def describe(
    task: str, data: str, cases: list[Case], runs: list[Run], settings: Settings, display: str
) -> dict[str, str]:
    """Return the protocol by topic; `data` describes the data module, and `display` that of ColorVideoVDP."""
    device, entrants = pick_device(settings.device), [run.entrant for run in runs]
    sizes = sorted({case.size for case in cases}, key=lambda size: size[0] * size[1])
    span = " to ".join(dict.fromkeys(f"{width} x {height}" for height, width in (sizes[0], sizes[-1])))
    scaled = ", ".join(
        dict.fromkeys(each.label for each in entrants if each.single_image or each.label in settings.rescale)
    )
    vdp = display and f"Version {version('cvvdp')}; 1 is {settings.peak_luminance:g} cd/m^2. Display: {display}."
    memory = "above an idle worker's, sampled every 5 ms" + "; GPU memory is torch's" * (device.type == "cuda")
    scenes = "Scenes" if settings.split == "test" else "Validation scenes"
    outcomes = [outcome for run in runs for outcome in run.outcomes.values()]
    topics = {
        "Data": f"{scenes}: {len(cases)}, of {span} pixels. {data}",
        "Scores": _JUDGED if any("psnr_judged" in each.scores for each in outcomes) else _scores(task, settings),
        "Intervals": f"Percentiles of {RESAMPLES:,} bootstrap resamples of the scenes, after averaging over seeds.",
        "Scale": scaled and f"Each result of {scaled} is multiplied by one factor, {_SCALE}",
        "ColorVideoVDP": vdp,
        "Costs": f"{device_name(device)}, threads: {torch.get_num_threads()}, networks in "
        f"{str(precision_of(settings.precision, device)).removeprefix('torch.')}. Each method runs in its own process, "
        f"after a warm-up, from and to main memory. Memory is the peak {memory}. Operations are those of convolutions, "
        "matrix products and attention, with a multiply-add as two; flow and solvers are not counted.",
        "Weights": "; ".join(
            f"{each.label}: {each.source}, SHA-256 {each.digest[:12]}" for each in entrants if each.kind == "network"
        ),
        "Stored results": "; ".join(f"{each.label}: {each.source}" for each in entrants if each.kind == "results"),
        "Quoted": " ".join(
            f"{', '.join(quote.method for quote in settings.quoted if quote.source == source)}: {source.rstrip('.')}."
            for source in dict.fromkeys(quote.source for quote in settings.quoted)
        ),
        "Software": f"lightning-hdr {__version__}, torch {torch.__version__}.",
    }
    return {name: text for name, text in topics.items() if text}
