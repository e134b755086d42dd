"""A bracket's response, exposures, black and white, from its pixels."""

import numpy as np
import pytest
from cameras import as_it_is, gamma, scene, score, shoot, srgb, turned
from helpers import photograph, psnr_mu

import lightning_hdr
from lightning_hdr.files.scenes import scene_files
from lightning_hdr.inputs.bracket import bracket_of, read_bracket
from lightning_hdr.inputs.calibration import calibrate

SCENE = scene()


def calibrated(frames, ev=None, response="auto"):
    return calibrate(bracket_of(frames, [f"frame {index}" for index in range(len(frames))], ev), response)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", [1, 2, 3, 4])
@pytest.mark.parametrize(("name", "encode"), [("linear", as_it_is), ("gamma", gamma), ("srgb", srgb)])
def test_simple_curves_are_told_apart(name, encode, step, seed):
    stops = [0, step, 2 * step]
    found = calibrated(shoot(scene(seed) * 2.0 ** min(0, 2 - step), stops, encode, 65535), stops)
    assert (found.response, found.white, found.black.max()) == (name, 1, pytest.approx(0, abs=1e-3))


@pytest.mark.parametrize("degrees", [2, 4])
@pytest.mark.parametrize(("name", "encode"), [("gamma", gamma), ("srgb", srgb)])
def test_a_turn_between_frames_does_not_change_the_curve(name, encode, degrees):
    large = scene(5, (320, 480))
    frames = [shoot(turned(large, side * degrees, 9 * side), [2 * side + 2], encode)[0] for side in (-1, 0, 1)]
    assert calibrated(frames, [0, 2, 4]).response == name


@pytest.mark.parametrize(
    ("encode", "black", "white"),
    [
        (gamma, 0, 235),
        (gamma, 16, 235),
        (srgb, 16, 235),
        (srgb, 0, 64000),
        (as_it_is, 0, 32768),
        (as_it_is, 0, 3900),
        (as_it_is, 512, 65535),
        (as_it_is, 2048, 15400),
    ],
)
def test_black_and_white_are_found_in_the_pixels(encode, black, white):
    frames = shoot(SCENE, [0, 2, 4], encode, white, black)
    assert psnr_mu(lightning_hdr.merge(frames, [0, 2, 4], method="triangle"), SCENE) > 48


@pytest.mark.parametrize("seed", range(3))
def test_shadows_below_a_black_point_come_from_the_brighter_frames(seed):
    truth, black = scene(seed), 0.015
    frames = shoot(truth, range(5), lambda light: srgb((light - black).clip(0) / (1 - black)))
    assert calibrated(frames, range(5)).response == "recover"
    shadows = (truth.min(2) * 4 < 1.2 * black) & (truth.min(2) * 16 > 2 * black)
    assert score(lightning_hdr.merge(frames, range(5)), truth, shadows) > 33


def test_a_shutters_error_leaves_no_seam():
    frames = shoot(SCENE, [0.15, 2, 4.2], gamma, 65535)
    assert psnr_mu(lightning_hdr.merge(frames, [0, 2, 4], method="triangle"), SCENE) > 52


@pytest.mark.parametrize("level", [0.002, 0.04])
@pytest.mark.parametrize("shake", [0, 6])
def test_an_even_wall_is_no_clipping(level, shake):
    wall = 0.8 * level * SCENE
    wall[30:70, 40:120] = level
    frames = [np.roll(frame, shake * index, 1) for index, frame in enumerate(shoot(wall, [0, 2, 4]))]
    assert calibrated(frames, [0, 2, 4]).white == 1


def test_hot_pixels_and_a_date_stamp_do_not_hide_the_clipping():
    frames = shoot(SCENE, [0, 2, 4], as_it_is, 50_000)
    for frame in frames:
        frame[::30, ::30] = frame[2:10, 10:50] = 65535
    assert calibrated(frames, [0, 2, 4]).white == pytest.approx(50_000 / 65535, abs=1e-3)


def test_another_gamma_is_not_taken_for_2_2():
    frames = shoot(SCENE, [0, 2, 4], lambda light: light ** (1 / 2.4))
    assert score(lightning_hdr.merge(frames, [0, 2, 4], method="triangle"), SCENE) > 48


def test_frames_of_one_stated_exposure_keep_the_default_curve():
    assert calibrated(shoot(SCENE, [2, 2, 2], gamma), [0, 0, 0]).response == "gamma"


@pytest.mark.parametrize("kind", [np.uint32, np.int32])
def test_counts_of_more_than_16_bits(kind):
    frames = [frame.astype(kind) * 4 + 3 for frame in shoot(SCENE, [0, 2, 4], as_it_is, 65535)]
    assert psnr_mu(lightning_hdr.merge(frames, [0, 2, 4], method="triangle"), SCENE) > 50


def test_colours_that_clip_apart_leave_no_tint():
    frames = [
        np.minimum(frame, (65535, 40000, 52000)).astype("u2") for frame in shoot(SCENE, [0, 2, 4], as_it_is, 65535)
    ]
    hdr = lightning_hdr.merge(frames, [0, 2, 4], method="triangle")
    assert score(hdr, SCENE.clip(max=40000 / 65535)) > 48


@pytest.mark.parametrize(("encode", "step"), [(as_it_is, 1), (as_it_is, 2), (as_it_is, 2.6), (gamma, 2), (srgb, 1.7)])
def test_steps_are_estimated_under_the_right_curve(encode, step):
    frames = shoot(SCENE, [0, step, 2 * step], encode, 65535)
    assert calibrated(frames).stops == pytest.approx([0, step, 2 * step], abs=0.05)


def test_two_readings_that_fit_are_refused():
    frames = photograph(SCENE, [0, 1.5, 3], as_it_is)
    with pytest.raises(lightning_hdr.InputError, match=r"linear and 1.5 stops apart, .* 3.3 stops .*--response"):
        calibrated(frames)
    assert calibrated(frames, response="linear").stops == pytest.approx([0, 1.5, 3], abs=0.01)


def test_frames_of_one_exposure_or_of_other_things_are_refused():
    with pytest.raises(lightning_hdr.InputError, match="look equally exposed"):
        calibrated(shoot(SCENE, [2, 2, 2]))
    dark, bright = shoot(SCENE, [1, 3])
    with pytest.raises(lightning_hdr.InputError, match="show different things"):
        calibrated([dark, bright[::-1, ::-1]])


def test_32_frames_with_repeated_exposures():
    small, stops = scene(size=(48, 64)), np.arange(32) // 4
    assert psnr_mu(lightning_hdr.merge(shoot(small, stops, gamma), stops), small) > 44


def test_frames_from_minus_one_to_one_are_refused():
    with pytest.raises(lightning_hdr.InputError, match="far below 0"):
        lightning_hdr.merge([frame / 127.5 - 1 for frame in shoot(SCENE, [0, 2, 4])], [0, 2, 4])


def test_real_cameras_steps_are_estimated_to_a_tenth(real_data):
    errors = []
    for folder in (real_data / "cameras/val").iterdir():
        stack = read_bracket(scene_files(folder))
        estimated = calibrated(stack.frames[1:6:2]).stops[-1]
        errors.append(abs(estimated / np.ptp(stack.readings[0][1:6:2]) - 1))
    assert np.median(errors) < 0.1


def test_real_motion_does_not_pass_for_another_curve(real_data):
    folders = (real_data / "kalantari-patches").iterdir()
    assert {calibrate(read_bracket(scene_files(folder))).response for folder in folders} == {"gamma"}
