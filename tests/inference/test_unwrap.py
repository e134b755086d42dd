from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import hill

import lightning_hdr
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.procedural import procedural_scene
from lightning_hdr.networks import jump_scorer, jumpnet, jumpnet2

TRUTH = hill()
MODULO = (TRUTH % 256).astype(np.uint8)


def test_arrays_tensors_and_paths_give_the_same_counts():
    write_image(Path("a.png"), MODULO)
    assert np.array_equal(lightning_hdr.unwrap(MODULO), TRUTH)
    assert np.array_equal(lightning_hdr.unwrap("a.png"), TRUTH)
    assert np.array_equal(lightning_hdr.unwrap(MODULO[::-1, :, 0]), TRUTH[::-1, :, 0])
    hdr, maps = lightning_hdr.unwrap(torch.tensor(MODULO).permute(2, 0, 1), with_maps=True)
    assert np.array_equal(hdr.permute(1, 2, 0), TRUTH)
    assert maps["confidence"].shape == TRUTH.shape[:2]
    assert maps["confidence"].median() > 0.9


def test_other_sensor_depths():
    truth = hill(top=1500) * 4
    assert np.array_equal(lightning_hdr.unwrap(truth % 1024, bits=14, sensor_bits=10), truth)


@pytest.mark.parametrize("value", [0, 1, 128, 254, 255])
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3, 1), (80, 80, 3)])
def test_constant_images_come_back_unchanged(value, shape):
    assert (lightning_hdr.unwrap(np.full(shape, value, np.uint8)) == value).all()


def test_an_image_that_never_rolled_over_is_unchanged():
    scene = procedural_scene(5)
    image = (scene / scene.max() * 255).astype(np.uint8)
    assert np.mean(lightning_hdr.unwrap(image) != image) < 5e-4


MISSES = pytest.mark.xfail(strict=True, reason="it changes a little over 0.05% of such an image's samples")


@pytest.mark.parametrize("method", ["jumpnet", pytest.param("jumpnet-quick", marks=MISSES)])
def test_real_images_that_never_rolled_over_are_unchanged(real_data, method):
    for name in ("aircraft_workshop_01", "comfy_cafe", "leadenhall_market"):
        scene = read_image(real_data / "hdr" / "train" / f"{name}_1k.hdr")[:, :512]
        image = (scene / np.quantile(scene, 0.999) * 255).clip(0, 255).astype(np.uint8)
        assert np.mean(lightning_hdr.unwrap(image, method=method) != image) < 5e-4, name


@pytest.mark.parametrize(("method", "design"), [("jumpnet", jumpnet), ("jumpnet-quick", jumpnet2)])
def test_tiles_leave_no_seams(monkeypatch, method, design):
    monkeypatch.setattr(design, "_TILE", 64)
    monkeypatch.setattr(jump_scorer, "_LARGE_PLANE", 100)
    truth = np.tile(TRUTH, (4, 3, 1))
    assert np.array_equal(lightning_hdr.unwrap(truth % 256, method=method), truth)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (TRUTH, "records 0 to 255"),
        (-np.ones((4, 4)), "from -1"),
        (MODULO / 255, "not whole sensor counts"),
        (np.full((4, 4), np.nan), "NaN"),
        (MODULO.transpose(2, 0, 1), "height x width"),
        (torch.tensor(MODULO), "channels x height"),
        (np.zeros((0, 4)), "shape"),
    ],
)
def test_impossible_input_is_refused(image, message):
    with pytest.raises(lightning_hdr.InputError, match=message):
        lightning_hdr.unwrap(image)


@pytest.mark.parametrize("kind", ["exr", "tif", "npy"])
def test_the_command_stores_counts_exactly(cli, kind):
    write_image(Path("in/a.png"), MODULO)
    write_image(Path("in/b.TIF"), MODULO.astype(np.uint16))
    write_image(Path("set/modulo/c.npy"), MODULO.astype(np.float32))
    cli("unwrap", "in", "set", "--out", "out", "--format", kind, "--counts", "--confidence")
    for stem in "abc":
        assert np.array_equal(read_image(Path(f"out/{stem}.{kind}")), TRUTH)
        assert np.array_equal(read_image(Path(f"out/{stem}.counts.png")), TRUTH // 256)
        assert read_image(Path(f"out/{stem}.confidence.png")).mean() > 200
        assert 60 < read_image(Path(f"out/{stem}.preview.png")).mean() < 200


def test_a_bad_file_does_not_stop_the_others(cli):
    write_image(Path("in/b.png"), MODULO)
    Path("in/a.png").write_text("text")
    printed = cli("unwrap", "in", "--out", "out", status=1)
    assert printed.err.splitlines() == ["error: in/a.png: not a readable image: it is damaged or of another format"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["b.exr", "b.preview.png"]


def test_nothing_is_overwritten_unasked(cli):
    for value, name in enumerate(["x/a.npy", "y/a.npy", "y/a-2.npy"]):
        write_image(Path(name), np.full((2, 2, 1), value, np.float32))
    command = ["unwrap", "x", "y", "--format", "npy", "--method", "none", "--out"]
    cli(*command, "out")
    assert {path.name: np.load(path).max() for path in Path("out").glob("*.npy")} == {
        "a.npy": 0,
        "a-2.npy": 2,
        "a-3.npy": 1,
    }
    assert "--overwrite" in cli(*command, "out", status=1).err
    cli(*command, "out", "--overwrite")
    assert "is an input" in cli(*command, "y", "--overwrite", status=1).err
    assert np.load("y/a.npy").max() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "jumpnt"], "did you mean 'jumpnet'"),
        (["--method", "middle"], "a method for 'merge'"),
        (["--method", "gone.ckpt"], "gone.ckpt: no such file"),
        (["--device", "abacus"], "device 'abacus'"),
        (["--bits", "20"], "at most 16"),
    ],
)
def test_mistakes_take_one_line(cli, options, message):
    write_image(Path("a.png"), MODULO)
    (line,) = cli("unwrap", "a.png", "--out", "out", *options, status=1).err.splitlines()
    assert message in line


def test_running_out_of_device_memory_is_a_message(monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(jump_scorer, "solve", exhaust)
    with pytest.raises(lightning_hdr.InputError, match="too large for the memory"):
        lightning_hdr.unwrap(MODULO)


def test_simulated_images_unwrap(cli, hdr_root):
    cli("simulate", "modulo", hdr_root / "test", "--out", "in", "--bits", 10)
    cli("unwrap", "in", "--out", "out", "--format", "npy", "--bits", 10)
    for path in Path("in/truth").iterdir():
        truth = np.load(path)
        assert 0.05 <= np.mean(truth > 255) <= 0.3
        assert np.mean(np.load(f"out/{path.name}") != truth) < 0.6 * np.mean(truth > 255)


def test_a_few_lamps_with_sharp_edges_are_unwrapped_but_a_clipped_picture_is_not(real_data):
    scene = read_image(real_data / "hdr/train/leadenhall_market_1k.hdr")[96:416, 200:584]
    few = np.floor(256 * scene / np.quantile(scene, 0.985)).clip(max=4095)
    assert np.mean(lightning_hdr.unwrap(few % 256) != few) < 0.01
    clipped = np.floor(256 * scene / np.quantile(scene, 0.9)).clip(max=255)
    hdr, maps = lightning_hdr.unwrap(clipped, with_maps=True)
    assert np.array_equal(hdr, clipped)
    assert maps["confidence"].mean() > 0.99
