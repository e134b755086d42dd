"""HDR scenes made from a seed, so that nothing needs a download."""

import cv2
import numpy as np


def _fractal(rng: np.random.Generator, height: int, width: int, roughness: float) -> np.ndarray:
    """Return an (H, W, 1) field of unit spread; each finer octave is `roughness` times as strong."""
    field = np.zeros((2, 2), np.float32)
    octaves = int(np.log2(max(height, width)))
    for octave in range(1, octaves + 1):
        size = [max(2, side >> (octaves - octave)) for side in (width, height)]
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
        field += roughness**octave * rng.standard_normal(field.shape, np.float32)
    return ((field - field.mean()) / field.std())[..., None]


def _outline(rng: np.random.Generator, radius: float) -> np.ndarray:
    """Return (corners, 2) offsets in pixels: a box, a disc or a ragged blob."""
    corners = rng.choice([4, 4, 9, 32])
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    reach = radius * (rng.uniform(0.5, 1.2, (corners, 1)) if corners == 9 else 1)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * reach * np.exp(rng.normal(0, 0.45, 2))
    return points @ cv2.getRotationMatrix2D((0, 0), rng.normal(0, 20), 1)[:, :2]


def procedural_scene(seed: int, height: int = 256, width: int = 384) -> np.ndarray:
    """Return (H, W, 3) float32 linear RGB: textured shapes, lamps and windows under uneven light.

    Shapes hide each other and have power-law sizes (a dead-leaves model), which gives
    edges at every scale, as in photographs.
    """
    rng = np.random.default_rng(seed)
    textures = [_fractal(rng, height, width, roughness) for roughness in (0.45, 0.7, 0.95)]
    scene = np.exp(0.4 * textures[0] + rng.normal(0, 0.2, 3)).astype(np.float32)
    for radius in np.sort(0.3 * height * rng.uniform(0.004, 1, 70) ** 2.5 + 2)[::-1]:
        points = _outline(rng, radius) + rng.uniform(0, 1, 2) * (width, height)
        cover = np.zeros((height, width), np.uint8)
        cv2.fillPoly(cover, [np.int32(points * 16)], 255, cv2.LINE_AA, shift=4)
        left, top, columns, rows = cv2.boundingRect(cover)
        box = np.s_[top : top + rows, left : left + columns]
        brightness = rng.uniform(1, 3) if rng.random() < 0.12 else rng.normal(-0.8, 0.7)
        texture = rng.uniform(0.05, 0.4) * textures[rng.integers(3)][box]
        colour = np.exp(brightness + rng.normal(0, 0.25, 3) + texture)
        scene[box] += cover[box][..., None] / np.float32(255) * (colour - scene[box])
    scene *= np.exp(rng.uniform(0.5, 1.0) * _fractal(rng, height, width, 0.35))
    glare = cv2.GaussianBlur(scene, (0, 0), 5)
    return 0.96 * cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.4, 0.9)) + 0.04 * glare
