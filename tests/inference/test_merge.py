from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from helpers import photograph, psnr_mu, write_jpeg

import lightning_hdr
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.inference.methods import method_for
from lightning_hdr.inputs.bracket import bracket_of
from lightning_hdr.inputs.calibration import calibrate

SCENE = procedural_scene(3, 160, 224)
SCENE = (SCENE / np.quantile(SCENE, 0.995)).clip(0, 1)
FRAMES = photograph(SCENE, [0, 2, 4])


def write_scene(folder, frames=FRAMES, text="0\n2\n4\n"):
    for index, frame in enumerate(frames):
        write_image(Path(folder, f"img{index + 9}.tif"), frame)
    if text:
        Path(folder, "exposure.txt").write_text(text)


def srgb(linear):
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def s_curve(linear):
    coded = linear ** (1 / 2.2)
    return 0.3 * coded + 0.7 * coded**2 * (3 - 2 * coded)


@pytest.mark.parametrize("stops", [[0, 3], [4, 0, 1.5], [0, 1, 3, 6, 7], list(range(9))])
def test_any_number_order_and_spacing_of_frames(stops):
    assert psnr_mu(lightning_hdr.merge(photograph(SCENE, stops), ev=np.subtract(stops, 2)), SCENE) > 48


def test_arrays_tensors_and_paths_give_the_same_image():
    write_scene("scene")
    expected = lightning_hdr.merge(FRAMES, [0, 2, 4])
    assert np.array_equal(lightning_hdr.merge("scene"), expected)
    assert np.array_equal(lightning_hdr.merge([f"scene/img{index}.tif" for index in (11, 9, 10)]), expected)
    hdr, maps = lightning_hdr.merge(
        torch.tensor(np.stack(FRAMES) / np.float32(65535)).permute(0, 3, 1, 2), [0, 2, 4], with_maps=True
    )
    assert np.array_equal(hdr.permute(1, 2, 0), expected)
    assert torch.allclose(sum(maps.values()), torch.tensor(1.0), atol=1e-4)


@pytest.mark.parametrize("reference", [0, 1, 2])
def test_the_reference_sets_the_pose(reference):
    poses = [np.roll(SCENE, shift, 1) for shift in (-4, 0, 4)]
    frames = [photograph(pose, [stop])[0] for pose, stop in zip(poses, (2, 0, 1), strict=True)]
    assert psnr_mu(lightning_hdr.merge(frames, [2, 0, 1], reference)[:, 8:-8], poses[reference][:, 8:-8]) > 42


@pytest.mark.parametrize("shake", [0, 6])
@pytest.mark.parametrize(("encode", "scale_error"), [(srgb, 1e-3), (lambda linear: linear, 1e-3), (s_curve, 0.1)])
def test_other_response_curves_are_recovered(encode, scale_error, shake):
    frames = photograph(SCENE, [0, 2, 4], encode)
    shaken = [np.roll(frame, shake * (index - 1), (0, 1)) for index, frame in enumerate(frames)]
    hdr = lightning_hdr.merge(shaken, [0, 2, 4], method="flow")
    # The last step of a recovered curve, up to clipping, is extrapolated; that scales the whole image.
    scale = np.median(hdr / SCENE)
    assert scale == pytest.approx(1, abs=scale_error)
    assert np.quantile(np.abs(hdr / scale / SCENE - 1), 0.95) < 0.03


def test_a_films_coloured_fog_is_taken_off():
    fog, scene = np.array([0.06, 0.1, 0.07]), SCENE**3
    frames = photograph(scene, [0, 3, 6, 9], lambda linear: fog + (1 - fog) * s_curve(linear))
    assert calibrate(bracket_of(frames, list("abcd"), [0, 3, 6, 9])).black == pytest.approx(fog, abs=2e-3)
    ratio = (lightning_hdr.merge(frames, [0, 3, 6, 9]) / scene)[(scene < 1e-3).all(-1)]
    assert np.median(np.ptp(ratio, axis=1) / ratio.mean(1).clip(1e-9)) < 0.15


def test_missing_exposures_are_estimated_and_said_to_be(cli):
    with pytest.warns(UserWarning, match="estimated 0.00, 2.00, 4.00 stops"):
        assert psnr_mu(lightning_hdr.merge(FRAMES[::-1], method="triangle"), SCENE) > 55
    write_scene("scene", text=None)
    assert "EV 0 2 4 from the pixels (estimated, so the scale is a guess)" in cli("merge", "scene", "--out", "out").out


@pytest.mark.parametrize(
    ("ev", "message"),
    [
        ([4, 2, 0], "is the darker one"),
        ([0, 3, 6], "given as 3 stops above frame 0, but looks 2.0"),
        ([-1, 0, 1], "given as 1 stops"),
        ([0, 0, 0], "given as 0 stops"),
        ([0, 2, 8], "frame 2 is given as 6 stops"),
        ([0, 2], r"2 EVs are given for 3 frames \(frame 0"),
        ([0, 2, np.nan], "finite"),
    ],
)
def test_wrong_exposures_are_refused(ev, message):
    with pytest.raises(lightning_hdr.InputError, match=message):
        lightning_hdr.merge(FRAMES, ev)


@pytest.mark.parametrize("text", ["1 3 5", "1 4 16"])
def test_the_pixels_tell_stops_from_seconds(cli, text):
    write_scene("scene", text=text)
    assert "EV 0 2 4 from exposure.txt" in cli("merge", "scene", "--out", "out", "--method", "middle").out


def test_stops_or_seconds_that_the_pixels_cannot_settle(cli):
    write_scene("scene", [np.zeros((8, 8, 3), np.uint8)] * 3, "1 2 4")
    assert "could be stops or seconds" in cli("merge", "scene", "--out", "out", status=1).err


def test_12_bit_data_in_16_bit_frames():
    frames = [
        np.rint(frame * (4095 / 65535)).astype(np.uint16)
        for frame in photograph(SCENE, [0, 2, 4], lambda linear: linear)
    ]
    assert psnr_mu(lightning_hdr.merge(frames, [0, 2, 4], method="triangle"), SCENE) > 50
    with pytest.raises(lightning_hdr.InputError, match=r"reach only \d+ of 65535"):
        lightning_hdr.merge(photograph(procedural_scene(3) / 1e5, [0, 2, 4], lambda linear: linear), [0, 2, 4])


def test_stray_files_are_skipped_or_named(cli):
    write_scene("scene", text=None)
    Path("scene/info.txt").write_text("Shot in the garden, 3 May\n")
    cli("merge", "scene", "--out", "first", "--method", "middle")
    write_image(Path("scene/other.tif"), FRAMES[1][::-1, ::-1])
    assert "scene/other.tif: a bracket has 2 to 32 frames" in cli("merge", "scene", "--out", "parted", status=1).err
    Path("scene/list.txt").write_text("img9.tif 0\nimg10.tif 2\nimg11.tif 4")
    assert (
        "EV 0 2 4 from list.txt" in cli("merge", *Path("scene").glob("img*"), "--out", "out", "--method", "middle").out
    )


def test_exposures_from_exif(cli):
    Path("scene").mkdir()
    for name, frame, seconds, iso in zip("cab", FRAMES, (0.01, 0.04, 0.04), (100, 100, 400), strict=True):
        write_jpeg(
            f"scene/{name}.JPG",
            np.uint8(frame / 257 + 0.5),
            ExposureTime=seconds,
            **{"Exif:PhotographicSensitivity": iso},
        )
    assert "EV 0 2 4 from EXIF; gamma 2.2; pose of a.JPG" in cli("merge", "scene", "--out", "out").out
    assert psnr_mu(read_image(Path("out/scene.exr")), SCENE) > 35
    write_jpeg("scene/edited.jpg", np.uint8(FRAMES[1] >> 8))
    assert "edited.jpg: has no EXIF exposure" in cli("merge", "scene", "--out", "new", status=1).err


def test_camera_raw(cli):
    pytest.importorskip("rawpy")
    Path("scene").mkdir()
    grey = SCENE.mean(-1)
    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (50717, "I", 1, 65535),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    for index, frame in enumerate(photograph(grey, [0, 2, 4], lambda linear: linear)):
        seconds = (33434, "2I", 1, (4**index, 100))
        tifffile.imwrite(f"scene/{index}.dng", frame, photometric="cfa", extratags=[*tags, seconds], metadata=None)
    assert "EV 0 2 4 from EXIF; linear frames" in cli("merge", "scene", "--out", "out").out
    assert np.median(read_image(Path("out/scene.exr"))[..., 1] / grey) == pytest.approx(1, abs=0.02)


def test_the_command_takes_scenes_folders_of_scenes_and_frames(cli):
    write_scene("set/one")
    write_scene("set/deeper/two", FRAMES[::-1], "1/4 1/16 1/64")
    Path("set/one/Thumbs.db").touch()
    cli("merge", "set", "--out", "out", "--format", "npy")
    frames = sorted(Path("set/one").glob("*.tif"))
    cli("merge", *frames, "--ev", "0", "+6/3", "-6/3", "--reference", "img10.tif", "--out", "out", "--format", "npy")
    assert psnr_mu(np.load("out/one.npy"), SCENE) > 48
    assert np.array_equal(np.load("out/one.npy"), np.load("out/two.npy"))
    assert np.array_equal(np.load("out/one.npy"), np.load("out/img10.npy"))


@pytest.mark.parametrize(
    ("frames", "text", "message"),
    [
        (FRAMES[:1], "0", "2 to 32 frames, not 1 (img9.tif)"),
        ([FRAMES[0], FRAMES[1][1:]], "0 2", "img9.tif is 224 x 160, img10.tif is 224 x 159"),
        (FRAMES, "0 2", "2 exposures for 3 frames (img9.tif, img10.tif, img11.tif)"),
    ],
)
def test_a_bad_scene_names_its_files_and_the_rest_go_on(cli, frames, text, message):
    write_scene("set/bad", frames, text)
    write_scene("set/good")
    (line,) = cli("merge", "set", "--out", "out", "--method", "middle", status=1).err.splitlines()
    assert line.startswith("error: set/bad")
    assert message in line
    assert Path("out/good.exr").exists()


@pytest.mark.parametrize("seed", range(6))
def test_flowmerge_is_never_far_below_the_middle_frame(seed):
    data = BracketSynthesis(stops=(1, 4), gain=(3e-6, 2e-3), read_noise=(5e-5, 6e-3), speed=45)
    sample = data.bracket_of(procedural_scene(seed, 128, 192), seed, variety=True)
    ours, middle = (
        psnr_mu(method_for("merge", name, "cpu")(sample).hdr, sample.target) for name in ("flowmerge", "middle")
    )
    assert ours > middle - 0.5


def test_flowmerge_beats_the_weighted_merge_on_a_still_noisy_scene():
    sample = BracketSynthesis(shake=0, objects=0, gain=(1e-3, 1e-3), read_noise=(3e-3, 3e-3)).bracket_of(SCENE, 0)
    ours, plain = (
        psnr_mu(method_for("merge", name, "cpu")(sample).hdr, sample.target) for name in ("flowmerge", "triangle")
    )
    assert ours > plain


@pytest.mark.parametrize(
    ("name", "remark"),
    [
        ("pingpong", "EV 0 2 4.06 from EXIF; recovered response curve"),
        ("memorial", "EV 0 3 6 9 12 from times.txt; recovered response curve"),
        ("kalantari_002", "EV 0 3 6 from exposure.txt; gamma 2.2"),
    ],
)
def test_real_brackets_are_understood(cli, real_data, name, remark):
    assert remark in cli("merge", real_data / "brackets" / name, "--out", "out", "--method", "middle").out
