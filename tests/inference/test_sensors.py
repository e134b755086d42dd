"""Mosaics, wrong depths and guesses: what `unwrap` takes, and what it refuses."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import hill

import lightning_hdr
from lightning_hdr import InputError
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_hdr, read_image
from lightning_hdr.imaging.mosaic import PATTERNS
from lightning_hdr.imaging.preview import calmed
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.inputs.modulo_evidence import check_not_mosaic, check_sensor_bits


def mosaic_of(image, pattern):
    colours = np.array(["RGB".index(colour) for colour in pattern]).reshape(2, 2)
    rows, columns = np.indices(image.shape[:2])
    return image[rows, columns, colours[rows % 2, columns % 2]]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_mosaic_of_any_pattern_and_odd_size_comes_back_as_a_mosaic(pattern):
    truth = mosaic_of(hill(47, 63, top=600), pattern)
    assert np.array_equal(lightning_hdr.unwrap(truth % 256, bayer=pattern), truth)
    with pytest.raises(InputError, match="--bayer RGGB"):
        lightning_hdr.unwrap(truth % 256)


def test_four_planes_are_no_alpha_and_alpha_is_no_plane():
    truth = mosaic_of(hill(top=600), "GRBG")
    planes = np.dstack([truth[row::2, column::2] for row in (0, 1) for column in (0, 1)]) % 256
    write_image(Path("a.tif"), planes.astype(np.uint8))
    for given in (planes, "a.tif"):
        with pytest.raises(InputError, match=r"packed planes.*--bayer"):
            lightning_hdr.unwrap(given)
        assert np.array_equal(lightning_hdr.unwrap(given, bayer="GRBG").squeeze(), truth)
    assert np.array_equal(lightning_hdr.unwrap(np.dstack([hill() % 256, np.full((48, 64), 255)])), hill())


def test_simulated_files_state_their_sensor(cli, hdr_root):
    sensor = ["--bits=11", "--sensor-bits=7", "--bayer=bggr"]
    cli("simulate", "modulo", hdr_root / "test/oak.exr", "--out=in", *sensor)
    assert "% unsure" in cli("unwrap", "in", "--out=out", "--format=npy", "--counts", "--confidence", "--force").out
    truth, result = np.load("in/truth/oak.npy"), np.load("out/oak.npy")
    assert np.array_equal(result % 128, truth % 128)
    assert np.mean(result != truth) < 0.7 * np.mean(truth > 127)
    assert np.array_equal(read_image(Path("out/oak.counts.png")), result // 128)
    assert read_image(Path("out/oak.preview.png")).shape[2] == 3
    assert "its header says --bits 11, not 12" in cli("unwrap", "in", "--out=other", "--bits=12", status=1).err


def test_a_sequence_keeps_one_exposure_and_noise_comes_with_the_clean_counts(cli):
    for number in (1, 2):
        write_image(Path(f"hdr/{number}.exr"), number * procedural_scene(1, 32, 48))
    cli("simulate", "modulo", "hdr", "--out=in", "--same-exposure", "--bits=16", "--read-noise=3")
    first, second = (np.load(f"in/clean/{number}.npy") for number in (1, 2))
    assert abs(second - 2 * first)[second < 65535].max() <= 2
    assert (np.load("in/truth/1.npy") - first)[first > 20].std() == pytest.approx(3, abs=0.3)


def test_a_shallower_sensor_is_refused_but_a_dark_picture_is_not():
    counts = np.floor(hill() / 4)
    with pytest.raises(InputError, match="--sensor-bits 6"):
        lightning_hdr.unwrap(counts % 64)
    assert np.array_equal(lightning_hdr.unwrap(counts % 64, sensor_bits=6, bits=10), counts)
    dark = np.floor(hill(top=40))
    assert np.array_equal(lightning_hdr.unwrap(dark), dark)


def test_a_scene_beyond_the_bit_depth_is_refused():
    truth = hill(top=1800)
    with pytest.raises(InputError, match="more than 10 bits: raise --bits"):
        lightning_hdr.unwrap(truth % 256, bits=10)
    assert np.array_equal(lightning_hdr.unwrap(truth.clip(max=1023) % 256, bits=10), truth.clip(max=1023))


def test_real_images_pass_the_checks_unless_they_are_mosaics_or_shallow(real_data):
    for path in sorted((real_data / "hdr/train").glob("*.hdr"))[::6]:
        scene = read_hdr(path, dither=True)
        scene = scene / np.quantile(scene, 0.85)
        check_not_mosaic(np.floor(256 * scene.mean(2, keepdims=True)).clip(max=4095) % 256, 256)
        check_sensor_bits(np.floor(63.9 * scene / scene.max()), 8)
        with pytest.raises(InputError, match="--sensor-bits 6"):
            check_sensor_bits(np.floor(64 * scene).clip(max=1023) % 64, 8)


def test_a_result_that_is_mostly_a_guess_must_be_asked_for():
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3))
    with pytest.raises(InputError, match=r"is a guess.*--force"):
        lightning_hdr.unwrap(noise)
    assert np.array_equal(lightning_hdr.unwrap(noise, force=True) % 256, noise)


def test_the_preview_calms_only_what_is_unsure():
    hdr, unsure = 256 * torch.randint(1, 9, (1, 3, 40, 80)).float(), torch.zeros(1, 40, 80, dtype=torch.bool)
    unsure[..., :40] = True
    shown = calmed(hdr, unsure)
    assert torch.equal(shown[..., 45:], hdr[..., 45:])
    assert shown[..., :40].std(1).mean() < 0.1 * hdr.std(1).mean()


@pytest.mark.parametrize(
    ("count", "unsure", "refused"), [(0, 0.4, False), (0, 0.6, True), (2, 0.4, True), (2, 0.2, False)]
)
def test_less_doubt_is_allowed_where_everything_rolled_over(count, unsure, refused):
    def method(sample):
        confidence = (torch.arange(100) >= 100 * unsure).float().view(1, 10, 10)
        return sample.modulo + 256 * count, {"confidence": confidence}

    with pytest.raises(InputError, match="is a guess") if refused else nullcontext():
        assert lightning_hdr.unwrap(np.full((10, 10), 7), method=method).max() == 7 + 256 * count


def test_a_mosaic_gets_the_network_that_was_trained_on_mosaics(cli):
    mosaic = np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8)
    default, quick, full = (
        lightning_hdr.unwrap(mosaic, bayer="RGGB", force=True, method=method)
        for method in (None, "jumpnet-quick", "jumpnet")
    )
    assert np.array_equal(default, quick)
    assert not np.array_equal(default, full)
    write_image(Path("a.png"), mosaic[..., None])
    cli("unwrap", "a.png", "--bayer=RGGB", "--force", "--format=npy", "--out=out")
    assert np.array_equal(np.load("out/a.npy").squeeze(), quick)
