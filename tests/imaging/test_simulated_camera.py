"""The simulated camera, and the score on a real camera's stacks."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from cameras import scene, shoot, srgb
from helpers import column, psnr_mu, read_csv

from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.cameras import calibrated_camera
from lightning_hdr.evaluation.judges import prediction_errors
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.imaging.camera import Camera, streak, tone_curve
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.jpeg import jpeg
from lightning_hdr.inference.methods import method_for

SCENE = scene()


@pytest.mark.parametrize("quality", [60, 90])
def test_jpeg_harms_an_image_as_libjpeg_does(quality):
    codes = shoot(SCENE[:150, :210], [2])[0]
    theirs = cv2.imdecode(cv2.imencode(".jpg", codes[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)[..., ::-1]
    image = torch.from_numpy(codes).permute(2, 0, 1)[None] / 255
    ours = jpeg(image, torch.tensor([float(quality)]))[0].permute(1, 2, 0).numpy() * 255
    assert np.std(ours - codes) == pytest.approx(np.std(theirs - np.float32(codes)), rel=0.15)


def test_a_camera_without_a_style_has_the_srgb_curve():
    light = torch.linspace(0, 1, 50)
    assert np.allclose(tone_curve(light, Camera(*torch.zeros(7))), srgb(light.numpy()), atol=1e-5)


@pytest.mark.parametrize("number", range(8))
def test_calibration_undoes_a_cameras_curve(number):
    camera, table, scale = calibrated_camera(number)
    light = torch.logspace(-1.2, -0.3, 20)
    seen = table[(255 * tone_curve(light, camera).flatten()).round().long()] ** 2.2
    assert (seen / scale / light).log2().abs().max() < 0.3


def test_motion_blur_keeps_the_light_and_spreads_it_one_way():
    point = torch.zeros(8, 3, 15, 15)
    point[..., 7, 7] = 1
    blurred = streak(point, Draws(range(8)))
    assert torch.allclose(blurred.sum((2, 3)), torch.tensor(1.0))
    assert torch.allclose(blurred, blurred.flip(2, 3))
    assert blurred[..., 7, 7].max() < 0.8


def test_a_samples_camera_does_not_depend_on_its_batch():
    data = BracketSynthesis(crop=32, camera=0.5, night=0.5, vivid=0.5, harsh=0.5, blurred=0.5, turn=4, variety=True)
    data.splits = data.find().thinned(0.03)
    whole, last = (data.finished_batch((0, numbers)) for numbers in (range(8), range(5, 8)))
    assert (whole.frames[5:] - last.frames).abs().mean() < 1e-4


@pytest.mark.parametrize(
    ("settings", "lead"), [({"camera": 1}, -0.6), ({"camera": 1, "night": 1}, -0.6), ({"harsh": 1, "vivid": 1}, 1)]
)
def test_flowmerge_keeps_up_with_the_plain_merge_on_still_cameras_and_leads_in_noise(settings, lead):
    data = BracketSynthesis(shake=0, objects=0, **settings)
    samples = [data.bracket_of(scene(seed), seed) for seed in range(4)]
    ours, plain = (
        np.mean([psnr_mu(method_for("merge", name, "cpu")(sample).hdr, sample.target) for sample in samples])
        for name in ("flowmerge", "debevec")
    )
    assert ours > plain + lead


def test_judges_ignore_scale_and_see_a_ghost():
    stops = np.array([0.0, 2, 4, 6])
    judges = np.stack(shoot(SCENE, stops - 1, white=65535)).transpose(0, 3, 1, 2) / np.float32(65535)
    truth, known = SCENE.transpose(2, 0, 1), np.ones(SCENE.shape[:2], bool)
    exact = prediction_errors(truth, judges, stops, known)
    assert exact.max() < 1e-5
    assert prediction_errors(40 * truth, judges, stops, known) == pytest.approx(exact, rel=0.02)
    assert prediction_errors(0.9 * truth + 0.1 * np.roll(truth, 9, 2), judges, stops, known).mean() > 30 * exact.mean()


def test_stacks_score_methods_in_test_and_compare(cli):
    for name in ("a", "b"):
        for stop, frame in enumerate(shoot(scene(ord(name), (96, 128)), range(-1, 6))):
            write_image(Path(f"stacks/{name}/{stop}.png"), frame)
        Path(f"stacks/{name}/stops.tsv").write_text("".join(f"{stop}.png\t{stop}\n" for stop in range(7)))
    scores = {}
    for moving in ("false", "true"):
        data = ["--data.root=stacks", f"--data.moving={moving}", "--precision=float32"]
        cli("compare", "--config=compare/stacks", *data, "--methods", "flowmerge", "debevec", "--out", moving)
        scores |= {(row["method"], moving): float(row["psnr_judged"]) for row in read_csv(f"{moving}/summary.csv")}
    assert scores["debevec", "false"] > 45
    assert scores["flowmerge", "true"] > scores["debevec", "true"] + 5
    cli("test", "--weights=flowmerge", "--config=data/stacks", "--config=trainer/cpu", data[0], "--out=run")
    assert np.mean(column("run/test_scenes.csv", "psnr_judged")) == pytest.approx(
        scores["flowmerge", "false"], abs=0.01
    )
    assert "no target" in cli("fit", "--config=flowmerge", "--config=data/stacks", data[0], status=1).err
