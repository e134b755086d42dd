import math

import cv2
import numpy as np
import pytest
import torch
from helpers import psnr_mu

from lightning_hdr.contracts import BracketSample
from lightning_hdr.imaging import attention, tone
from lightning_hdr.imaging.alignment import align
from lightning_hdr.imaging.brackets import linearise, photograph
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.flow import box_mean, estimate_flow
from lightning_hdr.imaging.modulo import laplacian
from lightning_hdr.imaging.motion import _mirrored, moving_scene
from lightning_hdr.imaging.preview import preview
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.imaging.warp import from_knots, sample_at, warp
from lightning_hdr.solvers.trivial import single_exposure
from lightning_hdr.solvers.weighted_merge import flow_merge, triangle_merge


def radiance(seed=0, size=(128, 160)):
    scene = torch.tensor(procedural_scene(seed, *size)).permute(2, 0, 1)[None]
    return (scene / scene.quantile(0.97)).clamp(0, 1)


def bracket(instants, stops):
    exposures = 2 ** torch.tensor([stops]).float()
    frames = photograph(torch.stack(instants, 1), exposures, torch.zeros(1), torch.zeros(1), Draws([0]))
    return BracketSample(frames, exposures, len(stops) // 2, instants[len(stops) // 2])


def test_tone_curves_match_numpy():
    values = torch.cat([torch.zeros(1), torch.logspace(-6, 0, 50)])
    assert np.allclose(tone.mu_law(values), np.log(1 + 5000 * values.double().numpy()) / np.log(5001), atol=1e-6)
    assert torch.allclose(tone.inverse_mu_law(tone.mu_law(values)), values, rtol=1e-5)
    assert torch.allclose(tone.power(values, 1 / 2.2), values ** (1 / 2.2), rtol=1e-5, atol=0)
    assert tone.mu_law(torch.tensor(-0.01)) == 0
    assert tone.pu21(torch.tensor([0.005, 10000])).tolist() == pytest.approx([0, 595.4], abs=0.1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_imaging_is_exact_under_autocast(dtype):
    image, flow = radiance(size=(48, 64)), torch.randn(1, 2, 48, 64)
    sample = bracket([image.roll(1, 3), image, image], [0, 2, 4])

    def results():
        return [
            laplacian((image * 4095).floor()),
            tone.mu_law(image * 20),
            warp(image, flow),
            attention.bracket_angle(sample.frames, 7),
            align(*sample[:3]).flows[0],
            moving_scene(image, image[None], 3, 1, torch.ones(1), torch.ones(1), torch.ones(1, 1), Draws([0]))[0],
            flow_merge(sample).hdr,
        ]

    with torch.autocast("cpu", dtype):
        mixed = results()
    assert all(map(torch.equal, mixed, results()))


def test_spectral_angle_is_the_angle_between_patches():
    first, second = torch.rand(2, 1, 3, 9, 9)
    a, b = (image[0, :, 3:6, 3:6].flatten().double() for image in (first, second))
    assert attention.spectral_angle(first, second, 3)[0, 4, 4] == pytest.approx(
        math.acos(a @ b / a.norm() / b.norm()), abs=1e-5
    )
    assert attention.spectral_angle(first, 0.3 * first, 3).max() < 1e-3
    assert attention.spectral_angle(first, 0 * first, 3).max() == 0


def test_three_frames_use_neighbours_and_more_use_all_pairs():
    angles = torch.tensor([0.1, 0.3, 0.5, 0.7])
    frames = torch.stack([angles.cos(), angles.sin(), 0 * angles], 1)[None, :, :, None, None].expand(-1, -1, -1, 4, 4)
    assert attention.bracket_angle(frames[:, :3], 3).mean() == pytest.approx(0.2, abs=1e-4)
    assert attention.bracket_angle(frames, 3).mean() == pytest.approx(0.6, abs=1e-4)
    assert attention.soften(torch.tensor([0.0, 1.0]), 0.4).tolist() == pytest.approx([0.6, 1.0])


def test_clipping_alike_keeps_a_still_scene_still():
    sample = bracket([radiance()] * 3, [0, 2, 4])
    assert attention.bracket_angle(sample.frames, 7).max() > 0.1
    assert attention.bracket_angle(sample.frames, 7, sample.exposures).max() < 0.01


def test_linearise_undoes_the_camera_until_it_clips():
    sample = bracket([radiance()] * 2, [0, 3])
    expected = torch.stack([sample.target, sample.target.clamp_max(1 / 8)], 1)
    assert torch.allclose(linearise(sample.frames, sample.exposures), expected, atol=1e-5)


def test_box_mean_matches_opencv():
    image = torch.rand(1, 1, 12, 9)
    assert np.allclose(
        box_mean(image, 2)[0, 0], cv2.blur(image[0, 0].numpy(), (5, 5), borderType=cv2.BORDER_REPLICATE), atol=1e-6
    )


def test_flow_finds_the_camera_and_an_object():
    fixed, patch = (radiance(seed).mean(1, keepdim=True) ** 0.45 for seed in (0, 1))
    matrix = np.float32([[1, 0, 2.4], [0, 1, -1.3]])
    moving = torch.tensor(
        cv2.warpAffine(fixed[0, 0].numpy(), matrix, (160, 128), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    )[None, None]
    fixed[..., 40:84, 50:94] = moving[..., 46:90, 41:85] = patch[..., 20:64, 20:64]
    dense, camera = estimate_flow(fixed, moving)
    assert (camera[0] - torch.tensor([2.4, -1.3])[:, None, None]).abs().mean() < 0.1
    assert dense[0, :, 48:76, 58:86].flatten(1).median(1).values.tolist() == pytest.approx([-9, 6], abs=0.2)


def test_flows_are_chained_across_exposures():
    scene = radiance(2) * 0.6
    sample = bracket([scene.roll(3 * shift, 3) for shift in range(-2, 3)], [0, 1, 2, 3, 4])
    alignment = align(*sample[:3])
    shifts = [alignment.factor * flows[0, 1, 0].median().item() for flows in alignment.flows.values()]
    assert shifts == pytest.approx([-6, -3, 3, 6], abs=0.3)


def test_baselines_rank_as_expected():
    scene = radiance()
    still, shaken = (bracket([scene.roll(shift, 3), scene, scene.roll(-shift, 2)], [0, 2, 4]) for shift in (0, 3))
    assert psnr_mu(triangle_merge(still).hdr, scene) > 80
    assert torch.allclose(single_exposure(still).hdr, scene.clamp_max(0.25), atol=1e-5)
    assert psnr_mu(flow_merge(shaken).hdr, scene) > 8 + max(
        psnr_mu(other(shaken).hdr, scene) for other in (triangle_merge, single_exposure)
    )


def test_objects_hide_the_background_and_move():
    background, texture = torch.zeros(1, 3, 64, 64), torch.ones(1, 1, 3, 64, 64)
    scene = moving_scene(
        background, texture, 3, 1, torch.zeros(1), torch.zeros(1), torch.full((1, 1), 6.0), Draws([3])
    )[0]
    assert 0.03 < (scene[:, 1] == 1).float().mean() < 0.8
    assert (scene[:, 0] - scene[:, 1]).abs().max() == pytest.approx(1)
    scene = moving_scene(
        radiance(), torch.ones(1, 1, 3, 128, 160), 3, 1, torch.zeros(1), torch.zeros(1), torch.zeros(1, 1), Draws([3])
    )[0]
    assert torch.allclose(scene, radiance()[:, None], atol=1e-4)


def test_the_cameras_flow_undoes_its_shake():
    still = radiance()
    scene, knots = moving_scene(
        still,
        torch.ones(1, 0, 3, 128, 160),
        2,
        1,
        torch.full((1,), 4.0),
        torch.full((1,), 3.0),
        torch.zeros(1, 0),
        Draws([0]),
    )
    undone = warp(scene[:, 0], from_knots(knots[:, 0], (128, 160)), "bicubic")
    assert (undone - still)[..., 16:-16, 16:-16].abs().mean() < 0.15 * (scene[:, 0] - still).abs().mean()


def test_the_preview_is_well_exposed_at_any_scale():
    scene = torch.tensor(procedural_scene(0)).permute(2, 0, 1)[None]
    shown = preview(scene)
    assert 0.35 < shown.median() < 0.6
    assert (shown > 0.99).float().mean() < 0.02
    assert torch.allclose(preview(scene * 4096), shown, atol=0.01)
    assert preview(torch.zeros(1, 3, 1, 1)).tolist() == [[[[0.0]]] * 3]


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (20, 13)])
def test_quick_resampling_is_pytorchs(size):
    image, places, knots = torch.rand(2, 3, *size), 60 * torch.randn(2, 2, 9, 9), torch.rand(2, 2, 3, 4)
    expected = sample_at(image, places, "bicubic", "reflection")
    assert torch.allclose(_mirrored(image, places), expected, atol=1e-3)
    expected = torch.nn.functional.interpolate(knots, size, mode="bilinear", align_corners=True)
    assert torch.allclose(from_knots(knots, size), expected, atol=1e-6)
