"""Put an HDR image that is known only up to a factor on the scale of its input."""

import torch
from torch import Tensor


def match_scale(hdr: Tensor, recorded: Tensor, white: Tensor | float) -> Tensor:
    """Scale each (B, C, H, W) image so that its median ratio to `recorded` is 1.

    Only samples recorded between 5% and 95% of `white` count; an image without any stays as it is.

    >>> match_scale(torch.tensor([[[[1.0, 2.0, 9.0]]]]), torch.tensor([[[[40.0, 80.0, 255.0]]]]), 255).tolist()
    [[[[40.0, 80.0, 360.0]]]]
    """
    usable = (recorded > 0.05 * white) & (recorded < 0.95 * white) & (hdr > 0)
    ratios = (recorded / hdr).where(usable, torch.nan).flatten(1).nanmedian(1).values
    return hdr * ratios.nan_to_num(1.0).view(-1, 1, 1, 1)
