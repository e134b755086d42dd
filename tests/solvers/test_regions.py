import numpy as np
import pytest
import torch
from helpers import hill, modulo_sample

from lightning_hdr.modules.jumpnet import class_labels
from lightning_hdr.networks.jump_scorer import solve
from lightning_hdr.networks.tiles import tiled
from lightning_hdr.solvers.polish import polish


def true_scores(sample, strength):
    return (torch.nn.functional.one_hot(class_labels(sample), 7).movedim(-1, 1) * strength).to(torch.int8)


@pytest.mark.parametrize("strength", [8, 60])
@pytest.mark.parametrize("size", [(1, 2), (1, 9), (9, 1), (23, 31)])
def test_true_scores_give_true_counts(strength, size):
    sample = modulo_sample(torch.randint(700, (2, 3, *size)))
    assert torch.equal(solve(sample, true_scores(sample, strength))[0], sample.target)


def test_counts_far_above_the_classes_are_reached_through_jumps():
    y, x = np.indices((64, 64))
    cone = (30 - np.hypot(x - 32, y - 32)).clip(0) * 450 + 9
    sample = modulo_sample(cone.round()[None, None], bits=16)
    assert sample.target.max() > 50 * 256
    assert torch.equal(solve(sample, true_scores(sample, 60))[0], sample.target)


def test_summed_evidence_outvotes_confident_mistakes():
    sample = modulo_sample(hill().transpose(2, 0, 1)[None])
    scores = true_scores(sample, 40)
    wrong = torch.rand(scores[:, :1].shape) < 0.02
    result = solve(sample, torch.where(wrong, scores.roll(1, 1), scores))[0]
    assert (result != sample.target).float().mean() < 0.002


def test_a_clipped_area_goes_to_the_peak_whatever_its_jumps():
    counts = torch.full((1, 1, 30, 30), 40)
    counts[..., 8:22, 8:22] = 4095
    sample = modulo_sample(counts)
    assert torch.equal(solve(sample, true_scores(sample, 40))[0], sample.target)


@pytest.mark.parametrize("seed", range(5))
def test_any_scores_give_an_image_that_agrees_with_the_measurement(seed):
    torch.manual_seed(seed)
    sample = modulo_sample(torch.randint(1024, (1, 3, 20, 17)), bits=10)
    result, leads = solve(sample, torch.randint(-127, 128, (1, 7, 3, 3, 20, 17), dtype=torch.int8))
    assert torch.equal(result % 256, sample.modulo)
    assert result.min() >= 0
    assert result.max() <= 1023
    assert (leads >= 0).all()


@pytest.mark.parametrize("size", [(5, 5), (41, 100), (97, 33)])
def test_tiles_join_exactly(size):
    image = torch.rand(2, 3, *size)

    def blur(part):
        return torch.nn.functional.avg_pool2d(part, 9, 1, 4)

    assert torch.equal(tiled(lambda window: blur(image[..., *window]), size, tile=16, halo=4), blur(image))


def test_polishing_mends_lone_mistakes_where_the_solver_was_in_doubt():
    sample = modulo_sample(hill().transpose(2, 0, 1)[None, :1])
    truth = (sample.target[0, 0] // 256).int().numpy()
    counts, leads = truth.copy(), np.zeros(truth.shape, np.float32)
    counts[3:-3:4, 3:-3:4] += 2
    leads[3, 3] = 10
    scores = true_scores(sample, 8)[0, :, :, 0].permute(2, 3, 0, 1).numpy()
    polish(counts, leads, sample.modulo[0, 0].int().numpy(), scores, 256, 15)
    assert np.argwhere(counts != truth).tolist() == [[3, 3]]
