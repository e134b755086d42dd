"""Brackets as cameras save them, and folders as people keep them."""

import os
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import OpenImageIO as oiio
import pytest
import tifffile
from cameras import as_it_is, gamma, save, save_dng, scene, score, shoot, srgb
from helpers import hill, psnr_mu

import lightning_hdr
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_hdr, read_image
from lightning_hdr.files.tags import Tags
from lightning_hdr.inputs.bracket import tagged_stops

SCENE, STOPS = scene(), (0, 2, 4)
QUICK = ("--method=triangle", "--out=out")


def save_bracket(folder, radiance=SCENE, first=0, minute=None, suffix="jpg", timed=True, **tags):
    for index, (frame, stop) in enumerate(zip(shoot(radiance, STOPS), STOPS, strict=True)):
        own = {"ExposureTime": 2**stop / 1000} if timed else {}
        own |= {} if minute is None else {"Exif_DateTimeOriginal": f"2021:03:04 05:{minute:02}:0{index}"}
        save(Path(folder, f"IMG_{first + index:04}.{suffix}"), frame, **own, **tags)


@pytest.mark.parametrize(
    ("tags", "steps"),
    [
        ([Tags(0.01, 4, 100), Tags(0.01, 2, 100), Tags(0.01, 2, 400)], [2, 2]),
        ([Tags(0.01, 8, 800), Tags(0.04), Tags(0.16, 8, 800)], [2, 2]),
        ([Tags(bias=-1.0), Tags(bias=0.0), Tags(bias=2.0)], [1, 2]),
        ([Tags(0.01, bias=-1.0), Tags(0.01, bias=1.0)], [2]),
    ],
)
def test_stops_from_tags(tags, steps):
    assert np.diff(tagged_stops(tags)).tolist() == pytest.approx(steps)


@pytest.mark.parametrize(
    "tags",
    [
        lambda stop: {"Exif_ExposureBiasValue": stop - 2.0},
        lambda stop: {"Exif_ShutterSpeedValue": 9.0 - stop},
        lambda stop: {"ExposureTime": 2**stop / 1000, "FNumber": 8.0 if stop else 0.0},
    ],
)
def test_lesser_exposure_tags_are_used(cli, tags):
    for frame, stop in zip(shoot(SCENE, STOPS), STOPS, strict=True):
        save(Path(f"scene/{stop}.jpg"), frame, **tags(stop))
    assert "EV 0 2 4 from EXIF; sRGB" in cli("merge", "scene", *QUICK).out


@pytest.mark.parametrize(("tags", "turns"), [((1, 1, 6), (0, 0, 0)), ((3, 1, 1), (0, 0, 0)), ((3, 1, 6), (2, 0, 1))])
def test_the_pixels_settle_orientation_tags(tags, turns):
    for frame, stop, tag, turn in zip(shoot(SCENE, STOPS), STOPS, tags, turns, strict=True):
        save(Path(f"scene/{stop}.jpg"), np.rot90(frame, turn), ExposureTime=2**stop / 1000, Orientation=tag)
    assert psnr_mu(lightning_hdr.merge("scene", method="triangle"), SCENE) > 42


def test_one_time_copied_to_all_frames_counts_as_absent(cli):
    save_bracket("scene", timed=False, ExposureTime=0.01)
    assert "from the pixels (estimated" in cli("merge", "scene", *QUICK).out


def test_an_icc_profile_gives_the_curve_and_the_primaries():
    to_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])  # BT.2407
    primaries = [0.708, 0.292, 1, 0.17, 0.797, 1, 0.131, 0.046, 1]
    profile = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.8)
    Path("scene").mkdir()
    frames = shoot(SCENE @ np.linalg.inv(to_709).T, STOPS, lambda light: light ** (1 / 1.8), 65535)
    for frame, stop in zip(frames, STOPS, strict=True):
        tifffile.imwrite(f"scene/{stop}.tif", frame, photometric="rgb", iccprofile=profile)
    assert psnr_mu(lightning_hdr.merge("scene", STOPS, method="triangle"), SCENE) > 52
    assert psnr_mu(read_hdr(Path("scene/0.tif")) / 65535, SCENE) > 40


def smooth(image):
    return image.reshape(20, 8, 28, 8, 3).mean((1, 3))


@pytest.mark.parametrize("fault", ["none", "white level", "white balance", "gain map", "dark"])
def test_raw_frames_are_developed_together(fault):
    truth = np.kron(scene(size=(20, 28)), np.ones((8, 8, 1))) * (0.01 if fault == "dark" else 0.9)
    gains = np.linspace(1, 2, 224)[:, None] if fault == "gain map" else 1
    body = struct.pack(">10I4dI4f", 0, 0, 160, 224, 0, 1, 1, 1, 2, 2, 1, 1, 0, 0, 1, 1, 2, 1, 2)
    for stop in STOPS:
        save_dng(
            Path(f"scene/{stop}.dng"),
            truth / gains * 2**stop,
            2**stop / 1000,
            clip=15000 if fault == "white level" else 16383,
            neutral=(0.6 - 0.05 * stop, 1, 2 / 3) if fault == "white balance" else (0.5, 1, 2 / 3),
            opcodes=struct.pack(">5I", 1, 9, 0x01030000, 0, len(body)) + body if fault == "gain map" else b"",
        )
    ratios = np.log2(lightning_hdr.merge("scene", method="triangle") / truth)[4::8, 4::8]
    ratios = ratios[truth[4::8, 4::8].min(2) > 0.002]  # Below that, a count is too coarse.
    assert np.quantile(np.abs(ratios - np.median(ratios)), 0.95) < 0.04


@pytest.mark.parametrize(("clock", "timed", "reason"), [(1, 1, "times"), (0, 1, "views"), (0, 0, "views")])
def test_a_cards_folder_gives_a_result_per_bracket(cli, clock, timed, reason):
    views = [SCENE if clock else scene(seed) for seed in range(3)]
    for number, view in enumerate(views):
        save_bracket("card", view, 3 * number, number if clock else None, timed=timed)
    assert f"split into 3 brackets by their {reason}: IMG_0000.jpg to IMG_0002.jpg" in cli("merge", "card", *QUICK).out
    for number, view in enumerate(views):
        assert score(read_image(Path(f"out/card-IMG_{3 * number:04}.exr")), view) > 40
    with pytest.raises(lightning_hdr.InputError, match="are 3 brackets"):
        lightning_hdr.merge("card")


@pytest.mark.parametrize(
    ("stops", "pause"),
    [
        ((0, 1, 2, 3, 3, 4, 5), 1),
        ((2, 0, 4, 1, 3), 1),
        ((0, 1, 2, 3, 4), 9),
        ((2, 1, 3, 0, 4), 4),
        ((0, 0, 2, 2, 4, 4), 2),
    ],
)
def test_one_long_bracket_stays_whole(cli, stops, pause):
    for index, (frame, stop) in enumerate(zip(shoot(SCENE, stops), stops, strict=True)):
        taken = f"2021:03:04 05:06:{pause * index + 12 * (pause > 1 and index > 2):02}"
        save(Path(f"scene/{index}.jpg"), frame, ExposureTime=2**stop / 1000, Exif_DateTimeOriginal=taken)
    cli("merge", "scene", *QUICK)
    assert score(read_image(Path("out/scene.exr")), SCENE) > 42


def test_bmp_is_read_and_other_folders_of_images_are_named(cli):
    save_bracket("set/bitmaps", suffix="bmp", timed=False)
    Path("set/phone").mkdir()
    for name in "ab":
        Path(f"set/phone/{name}.HEIC").write_bytes(b"?")
    assert "set/phone: left out, as .HEIC frames are not read" in cli("merge", "set", *QUICK).err
    assert score(read_image(Path("out/bitmaps.exr")), SCENE) > 42


@pytest.mark.parametrize("note", ["2021-03-04\n", "Garden\n4.3.2021 17:30\nv1.2\n", "2021\n"])
def test_an_earlier_result_and_a_dated_note_are_passed_over(cli, note):
    save_bracket("scene", suffix="tif")
    Path("scene/notes.txt").write_text(note)
    results = []
    for _ in range(2):
        cli("merge", "scene", "--method=triangle", "--out=scene", "--format=tif", "--overwrite")
        results.append(read_image(Path("scene/scene.tif")))
        Path("scene/scene.preview.png").unlink()
    assert np.array_equal(*results)


@pytest.mark.parametrize("kind", ["exr", "tif"])
def test_results_keep_their_credits_and_state_their_primaries(cli, kind):
    credits = {"Model": "Box 2", "Artist": "Åsa", "Copyright": "CC BY", "Exif_LensModel": "50 mm"}
    save_bracket("scene", minute=6, **credits)
    cli("merge", "scene", *QUICK, "--format", kind)
    spec = oiio.ImageBuf(f"out/scene.{kind}").spec()
    assert {spec.getattribute(key.replace("_", ":")) for key in credits} == set(credits.values())
    assert spec.getattribute("DateTime") == "2021:03:04 05:06:01"
    assert spec.getattribute("chromaticities" if kind == "exr" else "ICCProfile") is not None
    assert psnr_mu(read_hdr(Path(f"out/scene.{kind}")), SCENE) > 42


@pytest.mark.parametrize("contrast", [0, 0.7])
def test_the_reference_scale_is_as_bright_as_that_frame(contrast):
    frames = shoot(SCENE, STOPS, lambda light: (1 - contrast) * (s := srgb(light)) + contrast * s**2 * (3 - 2 * s))
    shown = srgb(lightning_hdr.merge(frames, STOPS, method="triangle", scale="reference")) * 255
    grey = abs(frames[1] - 118.0) < 4
    assert np.median(shown[grey]) == pytest.approx(118, abs=2)


def test_files_that_would_be_misread_are_refused(cli):
    modulo = (hill() % 256).astype(np.uint8)
    save(Path("photo.jpg"), modulo)
    Path("photo.jpg").rename("renamed.png")
    tifffile.imwrite("inside.tif", modulo, compression="jpeg")
    tifffile.imwrite("lab.tif", modulo, photometric="cielab")
    tifffile.imwrite("pages.tif", np.stack([modulo[..., 0]] * 2), photometric="minisblack")
    for name, cause in {"renamed.png": "JPEG", "inside.tif": "JPEG", "lab.tif": "Lab", "pages.tif": "pages"}.items():
        assert cause in cli("unwrap", name, "--method=none", "--out=out", status=1).err


@pytest.mark.parametrize("kind", ["packed", np.uint32, np.int32, np.int16])
def test_tiffs_of_sensor_counts_keep_their_values(kind):
    counts = hill()[..., 0].astype(np.uint16) % 1024
    if kind == "packed":
        save(Path("counts.tif"), counts[..., None] * 64 + (counts[..., None] >> 4), oiio_BitsPerSample=10)
    else:
        tifffile.imwrite("counts.tif", counts.astype(kind))
    assert np.array_equal(lightning_hdr.unwrap("counts.tif", 12, 10, method="none")[..., 0], counts)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(cli):
    folder = Path(os.fsdecode(b"gr\xfcn"))
    for frame, stop in zip(shoot(SCENE, STOPS, gamma), STOPS, strict=True):
        write_image(folder / os.fsdecode(b"\xe9t\xe9%d.tif" % stop), frame)
    cli("merge", folder, "--method=triangle", "--out", folder)
    assert psnr_mu(read_image(folder / f"{folder}.exr"), SCENE) > 45


def test_a_stored_sets_exposures_never_stop_training(cli):
    for name, text in (("a", "0 2 4"), ("b", "0 3.5 7"), ("c", "4 2 0")):
        for frame, stop in zip(shoot(SCENE, STOPS, gamma, 65535), STOPS, strict=True):
            write_image(Path(f"set/{name}/{stop}.tif"), frame)
        write_image(Path(f"set/{name}/HDRImg.hdr"), SCENE)
        Path(f"set/{name}/exposure.txt").write_text(text)
    small = ["--trainer.max_steps=1", "--data.crop=32", "--model.network.width=4"]
    cli("fit", "--config=attendense", "--config=data/kalantari", "--data.root=set", *small)
    assert "Faults: 0" not in cli("data", "check", "set", status=1).out


def test_linear_float_tiffs_with_a_profile_need_no_exposures():
    for frame, stop in zip(shoot(SCENE, [0, 1.5, 3], as_it_is, 65535), "abc", strict=True):
        tifffile.imwrite(
            f"{stop}.tif", frame, photometric="rgb", iccprofile=lightning_hdr.files.colour.linear_profile()
        )
    with pytest.warns(UserWarning, match="0.00, 1.50, 3.00"):
        lightning_hdr.merge(["a.tif", "b.tif", "c.tif"], method="middle")
