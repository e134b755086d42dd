import math

import pytest
import torch

from lightning_hdr.networks import AttentionMask, ModuloSensor, MuLaw


def test_the_sensor_wraps_exactly_and_passes_the_gradient_where_it_does_not_clip():
    charge = torch.tensor([-3.0, 10.7, 255.9, 256.0, 1000.2, 5000.0], requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        counts = ModuloSensor(12, 8)(charge)
    assert counts.tolist() == [0, 10, 255, 0, 232, 255]
    assert torch.autograd.grad(counts.sum(), charge)[0].tolist() == [0, 1, 1, 1, 1, 0]


def test_the_mu_law_and_its_inverse():
    assert MuLaw()(torch.tensor(0.2)).item() == pytest.approx(math.log(1001) / math.log(5001))
    assert MuLaw().inverse(MuLaw()(torch.tensor(0.2))).item() == pytest.approx(0.2, rel=1e-5)


def test_the_mask_marks_a_change_of_colour_but_not_of_brightness():
    frames = torch.tensor([0.2, 0.4, 0.8]).view(1, 3, 1, 1, 1).repeat(1, 1, 3, 24, 24)
    frames[0, 0, 0, :10, :10] = 1
    mask = AttentionMask()(frames)[0]
    assert (mask[:6, :6].min(), mask[14:].max()) == (1, 0)
