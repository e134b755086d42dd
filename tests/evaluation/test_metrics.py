import math

import numpy as np
import pytest
import torch
from helpers import modulo_sample, psnr_mu, read_csv
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

from lightning_hdr.evaluation import metrics
from lightning_hdr.evaluation.rows import write_csv
from lightning_hdr.evaluation.scoreboard import Scoreboard, means
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.imaging.tone import mu_law


@pytest.fixture(scope="module")
def pair():
    target = torch.tensor(procedural_scene(0, 192, 192) / 8).permute(2, 0, 1)[None].clamp(0, 1)
    noise = torch.randn(target.shape, generator=torch.Generator().manual_seed(0))
    return (target * (1 + 0.2 * noise)).clamp(0, 1), target


def compressed(pair):
    return [np.log1p(5000 * image[0].double().numpy()) / np.log(5001) for image in pair]


def test_psnr_and_ssim_match_scikit_image(pair):
    assert metrics.PSNRLinear()(*pair) == pytest.approx(
        peak_signal_noise_ratio(*(image.numpy() for image in pair), data_range=1), abs=1e-3
    )
    assert metrics.PSNRMu()(*pair) == pytest.approx(psnr_mu(*pair), abs=1e-3)
    wang = structural_similarity(
        *compressed(pair), data_range=1, channel_axis=0, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.SSIM()(*pair) == pytest.approx(wang, abs=1e-4)


def test_ms_ssim_matches_the_formula(pair):
    def blur(image):
        return ndimage.gaussian_filter(image, (0, 1.5, 1.5), truncate=3.5)[:, 5:-5, 5:-5]

    (x, y), product = compressed(pair), 1.0
    for scale, weight in enumerate([0.0448, 0.2856, 0.3001, 0.2363, 0.1333]):
        mx, my = blur(x), blur(y)
        term = (2 * (blur(x * y) - mx * my) + 0.03**2) / (blur(x * x + y * y) - mx**2 - my**2 + 0.03**2)
        product *= np.mean(term * ((2 * mx * my + 1e-4) / (mx**2 + my**2 + 1e-4)) ** (scale == 4)) ** weight
        x, y = (image.reshape(3, len(image[0]) // 2, 2, -1, 2).mean((2, 4)) for image in (x, y))
    assert metrics.MSSSIM()(*pair) == pytest.approx(product, abs=1e-5)
    theirs = multiscale_structural_similarity_index_measure(*map(mu_law, pair), data_range=1.0)
    assert metrics.MSSSIM()(*pair) == pytest.approx(theirs.item(), abs=1e-3)


def test_pu21_uses_the_stated_peak():
    # 100 and 1000 cd/m^2 are 256.4 and 420.1 units.
    score = metrics.PU21PSNR(peak_luminance=1000)(torch.full((1, 3, 2, 2), 0.1), torch.ones(1, 3, 2, 2))
    assert score == pytest.approx(20 * math.log10(256 / (420.1 - 256.4)), abs=0.01)


def test_scores_are_per_image_capped_and_counted_once():
    target, metric = torch.zeros(3, 1, 2, 2), metrics.PSNRLinear()
    result = torch.tensor([0.1, 0.001, 0]).view(3, 1, 1, 1) + target
    metric.update(result, target, [1, 2, 3])
    metric.update(result[:1], target[:1], [1])
    assert metric.per_image() == pytest.approx({1: 20, 2: 60, 3: 80})
    assert metric.compute() == pytest.approx(160 / 3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_no_score(pair, dtype):
    kinds = (metrics.PSNRMu, metrics.PU21PSNR, metrics.SSIM, metrics.MSSSIM)
    with torch.autocast("cpu", dtype):
        mixed = [kind()(*pair) for kind in kinds]
    assert mixed == [kind()(*pair) for kind in kinds]


def test_the_scoreboard_sorts_scenes_and_leaves_undefined_scores_empty(tmp_path):
    board = Scoreboard()
    for name, wrong in (("img10", 1), ("img2", 0), ("=1+1", 2)):
        sample = modulo_sample(torch.full((1, 1, 2, 2), 300))._replace(names=(name,))
        board.add(sample.target - 256 * (torch.arange(4).view(2, 2) < wrong), sample)
    rows = board.rows()
    assert {name: row["wrong_percent"] for name, row in rows.items()} == {"=1+1": 50, "img2": 0, "img10": 25}
    assert means(rows)["wrong_percent"] == 25
    write_csv(tmp_path / "rows.csv", "scene", rows)
    assert [(row["scene"], row["ssim"]) for row in read_csv(tmp_path / "rows.csv")] == [
        ("'=1+1", ""),
        ("img2", ""),
        ("img10", ""),
    ]


@pytest.mark.parametrize("name", ["PSNRLinear", "PSNRMu", "PU21PSNR", "SSIM", "MSSSIM"])
def test_scoring_in_bands_equals_scoring_whole(pair, name, monkeypatch):
    batch = [torch.cat([image, image.flip(2) / 2]) for image in pair]
    whole = getattr(metrics, name)().score(*batch)
    monkeypatch.setattr(metrics, "_BAND", 192 * 7)
    torch.testing.assert_close(getattr(metrics, name)().score(*batch), whole)
