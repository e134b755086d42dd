"""A dilated convolution whose gradient is right on every CPU."""

import torch
from torch import Tensor, nn


class DilatedConv(nn.Conv2d):
    """A 3 x 3 convolution, padded to keep the size.

    In bfloat16 and channels-last, torch 2.13 gives a dilated kernel a garbage gradient on a CPU unless its input
    channels divide by 16. Such layers train in the plain layout.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, dilation, dilation, groups)
        self._fragile = dilation > 1 and inputs % 16 > 0

    def forward(self, features: Tensor) -> Tensor:
        """Map (B, inputs, H, W) to (B, outputs, H / stride, W / stride)."""
        if self._fragile and features.is_cpu and torch.is_grad_enabled():
            plain = self._conv_forward(features.contiguous(), self.weight.contiguous(), self.bias)
            return plain.contiguous(memory_format=torch.channels_last)
        return super().forward(features)
