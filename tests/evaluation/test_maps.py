import numpy as np
import pytest
import torch
from helpers import random_bracket
from skimage.metrics import structural_similarity

from lightning_hdr import Estimate
from lightning_hdr.evaluation import SSIMLinear, pictures
from lightning_hdr.evaluation.maps import BAR_HEIGHT, draw_map, palette, shown_range

BLACK = np.zeros((40, 100, 3), np.uint8)
RAMP = torch.linspace(0, 1, 100).expand(40, -1)


@pytest.mark.parametrize(("low", "high", "shown"), [(0.1, 0.9, (0, 1)), (0.5, 0.501, (0.5, 0.501)), (-3, 8, (-3, 8))])
def test_a_flat_or_outlying_map_is_stretched(low, high, shown):
    assert shown_range(low + (high - low) * RAMP) == pytest.approx(shown)


def test_a_map_lies_over_the_image_above_a_bar_that_states_its_range():
    plain, flat, lit = draw_map(RAMP, BLACK), draw_map(0.5 + RAMP / 1000, BLACK), draw_map(RAMP, BLACK + 200)
    assert plain.shape == (40 + BAR_HEIGHT, 100, 3)
    assert np.allclose(plain[20, [0, -1]], 0.7 * palette()[[0, -1]], atol=1)
    assert np.allclose(flat[:40], plain[:40].astype(int), atol=3)
    assert not np.array_equal(flat[-12:], plain[-12:])
    assert np.allclose(lit[:40].astype(int) - plain[:40], 60, atol=1)


@pytest.mark.parametrize(("channels", "rows", "columns"), [(1, 1, 1), (3, 1, 3), (64, 2, 4)])
def test_channels_get_panels(channels, rows, columns):
    assert draw_map(torch.rand(channels, 5, 9), BLACK).shape == (40 * rows + BAR_HEIGHT, 100 * columns, 3)


def test_large_images_are_drawn_smaller(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_SIDE", 128)
    sample = random_bracket(size=(101, 301))
    drawn = pictures.draw_estimate(Estimate(sample.target, {"map": sample.target[:, 0]}), sample)
    assert {drawn[name].shape for name in ("result", "target", "error")} == {(34, 101, 3)}
    assert (drawn["error"] == palette()[0]).all()


def test_ssim_l_is_scikit_images():
    first = torch.rand(1, 3, 40, 50)
    second = (first + 0.1 * torch.randn_like(first)).clamp(0, 1)
    settings = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 0}
    expected = structural_similarity(first[0].numpy(), second[0].numpy(), **settings)
    assert SSIMLinear()(first, second).item() == pytest.approx(expected, abs=1e-4)
