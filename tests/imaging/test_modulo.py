import numpy as np
import pytest
import torch
from helpers import hill, modulo_sample
from scipy import ndimage

from lightning_hdr import InputError
from lightning_hdr.imaging import exposure, modulo
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.noise import add_noise
from lightning_hdr.networks.unmodnet import unwrap_iteratively
from lightning_hdr.solvers.least_squares import least_squares
from lightning_hdr.solvers.trivial import single_exposure


@pytest.mark.parametrize("bits", range(10, 17))
@pytest.mark.parametrize(("sensor_bits", "channels"), [(8, 3), (6, 1), (9, 3)])
def test_the_sensor_matches_integer_arithmetic(bits, sensor_bits, channels):
    period, peak = modulo.sensor_range(bits, sensor_bits)
    charge = torch.rand(2, channels, 9, 7) * 1.2 * peak
    whole = np.minimum(charge.numpy().astype(np.int64), 2**bits - 1)
    counts = modulo.quantise(charge, peak)
    image, rollovers = modulo.wrap(counts, period), modulo.rollovers(counts, period)
    assert np.array_equal(image, whole & (period - 1))
    assert np.array_equal(rollovers, whole >> sensor_bits)
    assert np.array_equal(modulo.clipped(counts, period), np.minimum(whole, period - 1))
    masks = [modulo.rollover_mask(rollovers, level) for level in range(1, peak // period + 1)]
    assert torch.equal(sum(masks), rollovers)
    assert torch.equal(modulo.updated_modulo(image, rollovers, 1, period), image + period * masks[0])


@pytest.mark.parametrize(("bits", "sensor_bits"), [(8, 8), (17, 8), (12, 0)])
def test_impossible_depths_are_refused(bits, sensor_bits):
    with pytest.raises(InputError, match="bits"):
        modulo.sensor_range(bits, sensor_bits)


def test_laplacian_and_modulo_edges_follow_scipy():
    counts = hill()[..., 0]
    of_truth, of_modulo = (ndimage.laplace(image, mode="mirror") for image in (counts, counts % 256))
    tensor = torch.tensor(counts)[None, None]
    assert np.array_equal(modulo.laplacian(tensor)[0, 0], of_truth)
    assert np.array_equal(modulo.modulo_edges(modulo.rollovers(tensor, 256))[0, 0], of_modulo != of_truth)


def algorithm_1(irradiance, value):
    low, high = 0, 1
    for _ in range(15):
        rate = np.mean(irradiance >= value)
        if 0.05 <= rate <= 0.3:
            return value
        low, high = (value, high) if rate > 0.3 else (low, value)
        value = (low + high) / 2
    return None


def test_batched_search_is_algorithm_1():
    images = exposure.scale_to_unit((torch.randn(40, 3, 10, 11) * torch.linspace(0, 8, 40).view(-1, 1, 1, 1)).exp())
    start = torch.rand(40)
    levels, found = exposure.search_level(images, start)
    expected = [algorithm_1(image, value) for image, value in zip(images.numpy(), start.numpy(), strict=True)]
    assert found.tolist() == [value is not None for value in expected]
    assert 5 < found.sum() < 40
    assert levels[found].tolist() == pytest.approx([value for value in expected if value is not None])
    rates = (exposure.collect_charge(images, levels, 256) >= 256).float().mean((1, 2, 3))[found]
    assert ((rates >= 0.05) & (rates <= 0.3)).all()


def test_quantile_exposure_rolls_over_the_asked_share():
    images, rates = torch.rand(2, 3, 20, 20), torch.tensor([0.1, 0.25])
    charge = exposure.collect_charge(images, exposure.quantile_level(images, rates), 256)
    assert torch.allclose((charge >= 256).float().mean((1, 2, 3)), rates, atol=1e-3)


def test_noise_has_the_stated_variance_and_follows_each_seed():
    noisy = add_noise(torch.full((2, 200, 200), 50.0), 2.0, 5.0, Draws([1, 2]))
    assert noisy.var().item() == pytest.approx(2 * 50 + 25, rel=0.03)
    assert torch.equal(noisy[1:], add_noise(torch.full((1, 200, 200), 50.0), 2.0, 5.0, Draws([2])))


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("nested", [True, False])
def test_the_loop_is_exact_with_true_masks(bits, nested):
    truth = torch.randint(2**bits, (2, 3, 16, 16))
    truth[0, 0, 0, 0], truth[1] = 2**bits - 1, truth[1] // 9
    sample = modulo_sample(truth, bits)
    assert torch.equal(unwrap_iteratively(sample, lambda image: image < truth, nested), sample.target)


def test_the_loop_stops_at_the_bit_depth():
    result = unwrap_iteratively(modulo_sample(torch.zeros(1, 1, 2, 2)), lambda image: image >= 0)
    assert (result == 15 * 256).all()


def test_least_squares_recovers_a_smooth_image():
    sample = modulo_sample(hill(96, 96).transpose(2, 0, 1)[None])
    assert torch.equal(least_squares(sample).hdr, sample.target)


def test_the_clipped_image_needs_the_truth():
    sample = modulo_sample([[[[10, 300]]]])
    assert single_exposure(sample).hdr.flatten().tolist() == [10, 255]
    with pytest.raises(InputError, match="ordinary sensor"):
        single_exposure(sample._replace(target=None))
