"""Which device runs, and why a GPU that is there does not."""

import os
import shutil
import subprocess
import warnings

import torch

from lightning_hdr.errors import InputError, require

NO_MPS = (
    "Apple's MPS cannot run the optical flow, which pools to sizes that do not divide, nor float64 scores: use the CPU"
)
_OLDER_BUILD = "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126"


def _has_kernels(index: int) -> bool:
    """Tell whether this torch was built for a card; code for an older one also runs on it."""
    major, minor = torch.cuda.get_device_capability(index)
    built = [int(name.partition("_")[2].rstrip("af")) for name in torch.cuda.get_arch_list() if "_" in name]
    return not built or 10 * major + minor >= min(built)


def cuda_usable() -> bool:
    """Tell whether this torch can run on the visible GPUs."""
    with warnings.catch_warnings(action="ignore"):  # `unused_gpu` says it in plainer words.
        return torch.cuda.is_available() and all(map(_has_kernels, range(torch.cuda.device_count())))


def _first_card() -> str:
    """Return the first card that NVIDIA's driver lists, unless the user has hidden all of them."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return listed.partition(" (")[0].strip() if listed.startswith("GPU") else ""


def unused_gpu() -> str:
    """Say why an NVIDIA card that is present cannot be used, and how to mend that; empty if there is none."""
    if cuda_usable():
        return ""
    if torch.cuda.is_available():
        cause = f"{torch.cuda.get_device_name(0)} is too old for this build of torch {torch.__version__}"
    elif card := _first_card():
        why = f"needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "is built without CUDA"
        cause = f"{card} is present, but torch {torch.__version__} {why}"
    else:
        return ""
    return f"{cause}. The build for CUDA 12.6 runs on older cards and drivers too: {_OLDER_BUILD}"


def pick_device(name: str | torch.device | None) -> torch.device:
    """Return the named device, or for None the first GPU if torch can use it."""
    if name is None:
        return torch.device("cuda" if cuda_usable() else "cpu")
    require(not str(name).startswith("mps"), NO_MPS)
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"device '{name}' is not available. {unused_gpu()}".strip(". ")) from error


def device_name(device: torch.device) -> str:
    """Return the model of a GPU, or the kind of a CPU."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()})" if device.type == "cpu" else str(device)
