"""The yardstick of the data modules: the same training samples, made one at a time in plain NumPy."""

import numpy as np


def _read(image: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Sample (H, W, C) bilinearly."""
    y, x = y.clip(0, image.shape[0] - 1.001), x.clip(0, image.shape[1] - 1.001)
    top, left = y.astype(int), x.astype(int)
    down, right = (each.astype(np.float32)[..., None] for each in (y - top, x - left))
    upper, lower = (image[row, left] * (1 - right) + image[row, left + 1] * right for row in (top, top + 1))
    return upper * (1 - down) + lower * down


def _crop(image: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Cut a square, zoomed half of the time, flipped and turned."""
    span = min(round(side * 2 ** rng.uniform(-1, 1)) if rng.random() < 0.5 else side, *image.shape[:2])
    top, left = (rng.integers(size - span + 1) for size in image.shape[:2])
    crop = image[top : top + span, left : left + span]
    crop = crop if span == side else _read(crop, *(np.indices((side, side)) * span / side))
    return np.rot90(crop[:, :: rng.choice([1, -1])], int(rng.integers(4)))


def _field(side: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    return _read(spread * rng.standard_normal((4, 4, 2), np.float32), *(np.indices((side, side)) * 3 / side))


def modulo_sample(image: np.ndarray, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a modulo crop and its counts, exposed by Algorithm 1 of UnModNet's supplement."""
    while True:
        crop = _crop(image, side, rng)
        crop, low, high, level = crop / crop.max(), 0.0, 1.0, rng.random()
        for _ in range(15):
            rate = np.mean(crop >= level)
            if 0.05 <= rate <= 0.3:
                counts = np.floor(np.clip(crop / level * 256, 0, 4095))
                return counts % 256, counts
            low, high = (level, high) if rate > 0.3 else (low, level)
            level = (low + high) / 2


def bracket_sample(image: np.ndarray, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return three noisy frames with camera shake and one moving object, and their target."""
    exposures = 2 ** (np.arange(3, dtype=np.float32) * rng.uniform(1.5, 3.3))
    probes = image[rng.integers(len(image), size=128), rng.integers(image.shape[1], size=128)]
    level = float(np.quantile(probes, 1 - rng.uniform(0.02, 0.2)) * exposures[1])
    background, texture = ((_crop(image, side, rng) / level).clip(0, 1) for _ in range(2))
    grid = np.indices((side, side)).transpose(1, 2, 0)
    reach = np.linalg.norm((grid - rng.uniform(0, side, 2)) / rng.uniform(0.15 * side, 0.5 * side, 2), axis=2)
    cover = ((1 - reach + _field(side, 0.2, rng)[..., 0]) * 10).clip(0, 1)[..., None].astype(np.float32)
    layers, scenes = [background, np.dstack([texture * cover, cover])], []
    for index in range(3):
        flows = (grid + rng.normal(0, spread, 2) + _field(side, spread / 10, rng) for spread in (2, 15))
        back, front = (
            layers
            if index == 1
            else (_read(each, *flow.transpose(2, 0, 1)) for each, flow in zip(layers, flows, strict=True))
        )
        scenes.append(back * (1 - front[..., 3:]) + front[..., :3])
    signal = np.stack(scenes) * exposures[:, None, None, None]
    signal += np.sqrt(1e-4 * signal + 1e-7) * rng.standard_normal(signal.shape, np.float32)
    return signal.clip(0, 1) ** (1 / 2.2), scenes[1]
