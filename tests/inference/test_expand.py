from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import lightning_hdr
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.procedural import procedural_scene

SCENE = procedural_scene(3, 96, 128)
SCENE = SCENE / np.quantile(SCENE, 0.9)
PHOTO = np.round(255 * SCENE.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


@pytest.mark.parametrize("method", ["hdrcnn", "drtmo", "expandnet"])
def test_the_shipped_networks_keep_the_mid_tones_and_lift_what_clips(method):
    hdr = lightning_hdr.expand(PHOTO, method=method)
    middle = (SCENE > 0.05) & (SCENE < 0.95)
    assert np.median(hdr[middle] / SCENE[middle]) == pytest.approx(1, abs=0.05)
    assert np.median(hdr[SCENE > 2]) > 1.05


TOO_DARK = pytest.mark.xfail(strict=True, reason="the small ExpandNet returns these tones 5.6% too dark")


@pytest.mark.parametrize("method", ["hdrcnn", "drtmo", pytest.param("expandnet", marks=TOO_DARK)])
def test_the_shipped_networks_keep_the_tones_well_below_clipping(method):
    hdr = lightning_hdr.expand(PHOTO, method=method)
    middle = (SCENE > 0.1) & (SCENE < 0.8)
    assert np.median(hdr[middle] / SCENE[middle]) == pytest.approx(1, abs=0.05)


def test_the_command_and_the_call_agree_on_every_kind_of_input(cli):
    write_image(Path("in/a.png"), PHOTO)
    write_image(Path("in/b.tif"), PHOTO.astype(np.uint16) * 257)
    cv2.imwrite("in/grey.jpg", PHOTO[..., 1])
    cli("expand", "in", "--out=out", "--precision=float32")
    expected = lightning_hdr.expand(torch.tensor(PHOTO).permute(2, 0, 1) / 255, precision="float32").permute(1, 2, 0)
    for stem in "ab":
        assert np.allclose(read_image(Path(f"out/{stem}.exr")), expected, rtol=1e-3, atol=1e-5)
    assert read_image(Path("out/grey.exr")).shape == (96, 128, 1)
    with pytest.raises(lightning_hdr.InputError, match="may be HDR already"):
        lightning_hdr.expand(SCENE)
    assert "a method for 'merge'" in cli("expand", "in", "--out=other", "--method=flow", status=1).err
