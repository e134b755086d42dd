from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import lightning_hdr
from lightning_hdr.files.spikes import count_spikes, write_spikes
from lightning_hdr.imaging.spikes import choose_threshold, fire, spike_counts, spike_modulo


def read_spikes(path, size):
    frames = path.stat().st_size * 8 // (size[0] * size[1])
    return np.array([count_spikes(path, size, (frame, frame + 1)) for frame in range(frames)], bool)


def test_a_pixel_accumulates_fires_and_resets():
    spikes = fire(torch.tensor([0.0, 0.25, 0.375, 1.5]), 8)
    assert spikes.T.int().tolist() == [[0] * 8, [0, 0, 0, 1] * 2, [0, 0, 1, 0, 0, 1, 0, 0], [1] * 8]
    assert fire(torch.tensor([0.375]), 8, drain=False).sum() == 3


def test_the_layout_on_disk():
    Path("a.dat").write_bytes(bytes([0b00000001, 0b10000000]))
    assert np.argwhere(read_spikes(Path("a.dat"), (2, 8))).tolist() == [[0, 0, 7], [0, 1, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_streams_round_trip(seed):
    rng = np.random.default_rng(seed)
    size = (2 * int(rng.integers(1, 6)), 4 * int(rng.integers(1, 6)))
    spikes = rng.random((rng.integers(3, 700), *size)) < rng.uniform(0, 1.2)
    write_spikes(Path("a.dat"), spikes)
    assert np.array_equal(read_spikes(Path("a.dat"), size), spikes)
    assert np.array_equal(count_spikes(Path("a.dat"), size, (1, len(spikes) - 1)), spikes[1:-1].sum(0))


@pytest.mark.parametrize(("length", "message"), [(0, "empty"), (12501, "no whole number of 400 x 250 frames")])
def test_a_cut_stream_is_named(length, message):
    Path("a.dat").write_bytes(bytes(length))
    with pytest.raises(lightning_hdr.InputError, match=f"a.dat: .*{message}"):
        count_spikes(Path("a.dat"))


@pytest.mark.parametrize("top", [12, 90, 300])
def test_the_threshold_rolls_5_to_30_percent_over_and_loses_nothing(top):
    counts = (torch.rand(50, 50) ** 2 * top).floor()
    threshold = choose_threshold(counts)
    assert 0.05 <= (counts >= threshold).float().mean() <= 0.3
    assert torch.equal(spike_counts(spike_modulo(counts, threshold) + 256 * (counts // threshold), threshold), counts)


def test_a_simulated_stream_unwraps_to_its_spike_count(cli, hdr_root):
    cli("simulate", "spikes", hdr_root / "test" / "oak.exr", "--out", "in", "--size", 96, 64)
    cli("unwrap", "in", "--out", "out", "--format", "npy", "--size", 96, 64)
    assert np.mean(np.load("out/oak.npy")[..., 0] == count_spikes(Path("in/oak.dat"), (64, 96))) > 0.9


def test_the_public_stream(real_data):
    path = real_data / "spikes" / "street.dat"
    picture = cv2.imread(str(path.with_suffix(".png")), cv2.IMREAD_GRAYSCALE)
    assert np.corrcoef(count_spikes(path, span=(130, 171)).ravel(), picture.ravel())[0, 1] > 0.98
    assert np.mean(lightning_hdr.unwrap(path)[..., 0] == count_spikes(path)) > 0.95
