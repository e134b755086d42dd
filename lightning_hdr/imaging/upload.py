"""Send small values to a device without making the host wait."""

from typing import Any

import torch
from torch import Tensor


def upload(values: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return numbers, a list or an array as a tensor on `device`.

    `torch.tensor(values, device=...)` would wait for all the work that is queued on a GPU.
    """
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")
