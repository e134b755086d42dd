"""The conditions that a comparison's figures were taken under, in words."""

from importlib.metadata import version
from typing import Any

import torch

from lightning_hdr import __version__
from lightning_hdr.comparison.runner import Case, Run
from lightning_hdr.comparison.settings import Settings
from lightning_hdr.comparison.statistics import RESAMPLES
from lightning_hdr.inference.devices import device_name, pick_device
from lightning_hdr.inference.methods import precision_of
from lightning_hdr.tasks import TASKS

NO_TEST_SPLIT = (
    "The data have no test folder, so all scenes that no weights were trained on are scored. "
    "Those include any validation scenes that picked a checkpoint."
)
_FOR_TRAINING = ("batch_size", "crop", "workers", "cache_gb", "candidates", "augment", "subset", "epoch_batches")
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
    about = TASKS[task]
    return (
        f"Per image, on the whole image, clipped to [0, 1] {about.unit}. PSNRs are capped at 80 dB. "
        f"The mu-law has mu 5000; SSIM-mu and MS-SSIM follow it. "
        f"PU21 shows 1 at {settings.peak_luminance:g} cd/m^2. "
        f"{about.about_scores} "
        "Scenes on which a score is not defined are left out of its mean for all methods."
    )


def describe_data(data: Any, split: str) -> str:
    """Return a data module's settings, and which of its scenes were scored."""
    settings = (f"{name} {value}" for name, value in data.settings.items() if name not in _FOR_TRAINING)
    text = f"{type(data).__name__}: {', '.join(settings).replace('root None', 'built-in scenes')}."
    if data.left_out:
        text += f" Scenes left out for all methods, because weights were trained on them: {data.left_out}."
    return f"{text} {NO_TEST_SPLIT}" if split == "test" and not data.splits.test else text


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
        f"{str(precision_of(settings.precision, device)).removeprefix('torch.')}, but the authors' checkpoints "
        "and plain functions in float32. Each method runs in its own process, "
        f"after a warm-up, from and to main memory. Memory is the peak {memory}. Operations are those of convolutions, "
        "matrix products and attention, with a multiply-add as two; flow and solvers are not counted.",
        "Weights": "; ".join(
            f"{each.label}: {each.source}, SHA-256 {each.digest[:12]}" for each in entrants if each.kind == "network"
        ),
        "Own code": "; ".join(f"{each.label}: {each.source}" for each in entrants if each.kind == "code"),
        "Outside scores": "; ".join(settings.scores),
        "Stored results": "; ".join(f"{each.label}: {each.source}" for each in entrants if each.kind == "results"),
        "Quoted": " ".join(
            f"{', '.join(quote.method for quote in settings.quoted if quote.source == source)}: {source.rstrip('.')}."
            for source in dict.fromkeys(quote.source for quote in settings.quoted)
        ),
        "Software": f"lightning-hdr {__version__}, torch {torch.__version__}.",
    }
    return {name: text for name, text in topics.items() if text}
