import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import hill, photograph, write_jpeg

from lightning_hdr import InputError
from lightning_hdr.datamodules.brackets import BracketSynthesis
from lightning_hdr.datamodules.kalantari import Kalantari
from lightning_hdr.datamodules.modulo import ModuloSynthesis
from lightning_hdr.datamodules.modulo_pairs import ModuloPairs
from lightning_hdr.datamodules.modulo_variety import restyle, vary
from lightning_hdr.datamodules.splits import hold_out, split_folder
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.modulo import wrapped_differences
from lightning_hdr.imaging.procedural import procedural_scene


def batch(data, numbers, step=0):
    return data.finished_batch((step, numbers))


def ready(kind, root, stage="fit", **settings):
    data = kind(root=root and str(root), crop=32, **settings)
    data.setup(stage)
    return data


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (ModuloSynthesis, {"gain": 1.0}),
        (ModuloSynthesis, {"exposure": "scene", "variety": True, "bits": [10, 16], "read_noise": 2.0}),
        (BracketSynthesis, {"variety": True}),
        (Kalantari, {}),
    ],
)
def test_a_sample_depends_on_its_number_alone_and_cases_are_fixed(kind, settings, hdr_root, kalantari_root):
    root = kalantari_root if kind is Kalantari else hdr_root
    data, uncached = ready(kind, root, **settings), ready(kind, root, cache_gb=0, **settings)
    assert (len(data._cache), len(uncached._cache)) == (5, 0)
    whole, part = batch(data, range(12)), batch(uncached, range(6, 12))
    assert torch.allclose(whole[0][6:], part[0], atol=1e-4)
    assert torch.allclose(whole.target[6:], part.target, atol=1e-6)
    assert not torch.equal(whole[0][:6], part[0])
    uncached.seed = 7
    assert not torch.equal(batch(uncached, range(6, 12))[0], part[0])
    for first, second in zip(data.test_dataloader(), uncached.test_dataloader(), strict=True):
        assert torch.equal(first[0], second[0])
        assert getattr(first, "camera_flow", None) is None


@pytest.mark.parametrize("exposure", ["search", "quantile"])
@pytest.mark.parametrize(("bits", "sensor_bits", "grey"), [(10, 8, False), (16, 8, True), (12, 6, False)])
def test_modulo_crops_follow_the_recipe(hdr_root, exposure, bits, sensor_bits, grey):
    sample = batch(
        ready(ModuloSynthesis, hdr_root, exposure=exposure, bits=bits, sensor_bits=sensor_bits, grey=grey), range(16)
    )
    assert sample.modulo.shape == (16, 1 if grey else 3, 32, 32)
    assert torch.equal(sample.target.long() % 2**sensor_bits, sample.modulo.long())
    assert sample.target.max() < 2**bits
    rates = (sample.target >= 2**sensor_bits).float().mean((1, 2, 3))
    assert 0.049 < rates.min() < rates.max() < 0.301


def test_images_that_cannot_be_exposed_say_so():
    for name in "ab":
        write_image(Path(f"flat/{name}.exr"), np.ones((32, 32, 3), np.float32))
    with pytest.raises(InputError, match="flat: none of 100 crops can be exposed"):
        batch(ready(ModuloSynthesis, "flat"), range(2))


def test_non_finite_pixels_never_reach_a_batch():
    for seed in range(2):
        image = procedural_scene(seed, 32, 32)
        image[3, :4, 0] = np.nan, np.inf, -np.inf, -5
        write_image(Path(f"odd/{seed}.exr"), image)
    for kind in (ModuloSynthesis, BracketSynthesis):
        sample = batch(ready(kind, "odd"), range(8))
        assert sample[0].isfinite().all()
        assert sample.target.min() >= 0


@pytest.mark.parametrize("frames", [2, 3, 5])
def test_the_target_is_aligned_to_the_reference_frame(hdr_root, frames):
    sample = batch(
        ready(BracketSynthesis, hdr_root, frames=frames, gain=(1e-12, 1e-12), read_noise=(1e-9, 1e-9)), range(8)
    )
    radiance, ceilings = linearise(sample.frames, sample.exposures), 1 / sample.exposures[..., None, None, None]
    errors = (radiance - sample.target[:, None].minimum(ceilings)).abs().amax((0, 2, 3, 4))
    assert (errors < 1e-4).tolist() == [index == frames // 2 for index in range(frames)]


def test_names_that_share_a_first_word_stay_together():
    names = [f"{site}_{number}.hdr" for site in "abcdefgh" for number in range(3)]
    train, val = hold_out(names, 0.2)
    assert len(val) == 6
    assert not {name[0] for name in train} & {name[0] for name in val}
    assert len(hold_out([f"img_{number}.exr" for number in range(20)], 0.1)[1]) == 2


def test_a_common_first_word_is_no_site():
    assert (
        len(hold_out([f"{kind}_{number}.exr" for kind in ("indoor", "outdoor") for number in range(50)], 0.1)[1]) == 10
    )


def test_held_out_folders_are_known_by_a_word_of_their_name():
    names = {
        "test": ["test_data", "TestData", "test1", "eval"],
        "val": ["val_images", "hdr_val"],
        "train": ["contest", "train/test_tube"],
    }
    paths = [Path(name, "a.exr") for group in names.values() for name in group]
    splits = split_folder(Path(), lambda _: paths, 0.1, "images")
    assert {
        split: [name.removesuffix("/a.exr") for name in found] for split, found in splits._asdict().items()
    } == names


def test_a_target_on_another_scale_is_refused(kalantari_root):
    shutil.copytree(kalantari_root, "set")
    write_image(Path("set/Training/ash/HDRImg.hdr"), 4 * read_image(Path("set/Training/ash/HDRImg.hdr")))
    with pytest.raises(InputError, match="ash: its target is 4 times"):
        ready(Kalantari, "set")


def test_a_changed_file_is_read_anew(hdr_root):
    shutil.copytree(hdr_root, "set")
    data = ready(ModuloSynthesis, "set")
    write_image(Path("set/train/ash.exr"), np.full((40, 40, 3), 3, np.float32))
    data.setup("fit")
    assert (data.scene("train/ash.exr") == 3).all()


def test_a_subset_thins_the_training_scenes_alone_whatever_the_seed(monkeypatch):
    whole, part = (ready(BracketSynthesis, None, subset=share).splits for share in (1.0, 0.3))
    assert (len(part.train), part.val, part.test) == (19, whole.val, whole.test)
    assert set(part.train) < set(whole.train)
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    assert ready(BracketSynthesis, None, subset=0.3).splits == part


def test_kalantari_keeps_16_bits_and_its_splits(kalantari_root):
    data, subset = (ready(Kalantari, kalantari_root, subset=share) for share in (1.0, 0.3))
    assert [len(split) for split in data.splits[:3]] == [4, 1, 3]
    assert (len(subset.splits.train), subset.splits.val) == (1, data.splits.val)
    stored = read_image(kalantari_root / "Test/EXTRA/oak/input_2.tif")
    assert np.array_equal((data.case("Test/EXTRA/oak").frames[0, 1] * 65535).round().permute(1, 2, 0), stored)
    patches = batch(data, range(16))
    unclipped = patches.frames[:, 1] < 0.9
    assert (linearise(patches.frames, patches.exposures)[:, 1] - patches.target)[unclipped].abs().mean() < 2e-3


@pytest.mark.parametrize(
    ("folders", "frame", "text", "target"),
    [
        (("Training/001", "Training/002", "Test/PAPER/Name"), "262A264{}.tif", "exposure.txt", "HDRImg.hdr"),
        (
            (
                "SIGGRAPH17_HDR_Trainingset/Training/1",
                "SIGGRAPH17_HDR_Trainingset/Training/2",
                "SIGGRAPH17_HDR_Testset/Test/3",
            ),
            "{}.tif",
            "exposure.txt",
            "HDRImg.hdr",
        ),
        (("001", "002", "EXTRA/001"), "input_{}.tif", "exposure.txt", "HDRImg.hdr"),
        (("train/1", "train/2", "test/3"), "input_ghosted_{}.tif", "exposure.txt", "HDRImg.hdr"),
        (("train/1", "train/2", "test/3"), "input_{}_aligned.tif", "input_exp.txt", "ref_hdr_aligned.hdr"),
        (("train/1", "train/2", "test/3"), "input_{}_aligned.tif", "input_exp.txt", "ref_hdr_aligned_linear.hdr"),
    ],
)
def test_public_layouts_load_as_they_are(cli, folders, frame, text, target):
    for seed, folder in enumerate(folders):
        scene, folder = (procedural_scene(seed, 64, 64) / 8).clip(0, 1), Path("set", folder)
        write_image(folder / target, scene)
        (folder / text).write_bytes(b"-2\r\n0\r\n2\r\n")
        for index, pixels in enumerate(photograph(scene, [0, 2, 4]), 1):
            write_image(folder / frame.format(index), pixels)
            if "aligned" in frame:  # Static frames lie beside the inputs, which may be JPEG data.
                write_image(folder / f"ref_{index}_aligned.tif", pixels)
                (folder / "ref_exp.txt").write_text("-2\n0\n2\n")
                write_jpeg("frame.jpg", np.uint8(pixels / 257 + 0.5))
                Path("frame.jpg").replace(folder / frame.format(index))
    data = ready(Kalantari, "set")
    (case,) = data.test_dataloader()
    assert (case.names, case.exposures.tolist()) == ((folders[2],), [[1, 4, 16]])
    assert (linearise(case.frames, case.exposures)[:, 0] - case.target).abs().mean() < 0.01
    assert "1 training, 1 validation, 1 test" in cli("data", "check", "set").out


def test_unmodnets_folders_load_and_are_checked(cli):
    for name, top in (("train/{}/a", 900), ("train/{}/b", 1200), ("test/{}/c", 1500)):
        counts = np.roll(hill(top=top), top // 40, 1)
        write_image(Path("set", name.format("origin") + ".npy"), counts)
        write_image(Path("set", name.format("modulo") + ".npy"), counts % 256)
    data = ready(ModuloPairs, "set")
    assert np.array_equal(next(iter(data.test_dataloader())).target[0].permute(1, 2, 0), counts)
    assert batch(data, range(2)).modulo.shape == (2, 3, 32, 32)
    assert "modulo-pairs" in cli("data", "check", "set").out
    write_image(Path("set/train/modulo/a.npy"), counts % 256)
    assert (
        "origin/a.npy: modulo 256 is not its modulo image"
        in cli("data", "check", "set", "--sheet", "b.png", status=1).err
    )
    with pytest.raises(InputError, match="add --config data/modulo-pairs"):
        ready(ModuloSynthesis, "set")


def test_check_reports_a_good_set_with_a_contact_sheet(cli, hdr_root):
    printed = cli("data", "check", hdr_root, "--sheet", "sheet.png").out
    assert "4 training, 1 validation, 3 test" in printed
    assert printed.count("96 x 64") == 8
    assert read_image(Path("sheet.png")).std() > 20


def test_check_names_each_fault(cli, kalantari_root):
    shutil.copytree(kalantari_root, "set")
    shutil.copytree("set/Training/ash", "set/Test/copy")
    Path("set/Training/elm/HDRImg.hdr").unlink()
    Path("set/Training/fir/exposure.txt").write_text("4 2 0")
    faults = cli("data", "check", "set", status=1).err
    assert len(faults.splitlines()) == 3
    for fault in (
        "elm: has no target",
        "fir: exposures from exposure.txt: they contradict",
        "and Test/copy (test) show the same scene",
    ):
        assert fault in faults


def test_check_takes_scenes_without_a_target(cli):
    for index, frame in enumerate(photograph(procedural_scene(0, 64, 64) / 8, [0, 1, 2, 3, 4])):
        write_image(Path(f"sen/Baby/{index}.tif"), frame)
    Path("sen/Baby/Baby.txt").write_text("-2\n-1\n0\n1\n2")
    assert "0 1 2 3 4" in cli("data", "check", "sen").out


def test_more_candidates_give_rougher_crops():
    def roughness(candidates):
        data = ModuloSynthesis(crop=32, exposure="scene", candidates=candidates)
        data.setup("fit")
        return (wrapped_differences(batch(data, range(200)).modulo, 256, -1).abs() > 64).float().mean()

    assert roughness(4) > 1.25 * roughness(1)


def test_variety_gives_its_shares_of_grey_images_and_of_images_that_never_roll_over():
    counts = torch.randint(4096, (1000, 4, 6, 6)).float()
    varied = vary(counts.clone(), 256, Draws(range(1000)))
    assert (varied.amax((1, 2, 3)) < 256).float().mean() == pytest.approx(0.1, abs=0.03)
    assert (varied == varied[:, :1]).all((1, 2, 3)).float().mean() == pytest.approx(0.15, abs=0.04)
    assert (varied == counts).all((1, 2, 3)).float().mean() == pytest.approx(0.9 * 0.85, abs=0.04)
    assert torch.equal(varied, varied.floor())


@pytest.mark.parametrize("seed", range(3))
def test_restyling_leaves_grey_grey_and_one_period_where_it_is(seed):
    greys = np.float32([0.1, 1, 5]) * np.ones((3, 1, 1), np.float32)
    styled = restyle(greys, np.random.default_rng(seed))
    assert np.allclose(styled, styled[0], rtol=1e-5)
    assert styled[0, 0, 0] < styled[0, 0, 1] == pytest.approx(1)
