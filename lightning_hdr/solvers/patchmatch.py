"""PatchMatch (Barnes et al., 2009) and voting, for Sen's and Hu's methods.

Images are (H, W, C) float32. A field is (H - side + 1, W - side + 1, 2) int32: for each patch of the target,
by its top left corner, the row and column of a patch of the source, which has the target's size.
"""

import numpy as np

from lightning_hdr.solvers.compiled import compiled_fast

_LEVELS = 255  # Patches are compared as bytes, which is several times quicker than as floats.
_LANES = 32  # Bytes of a patch's row that are read at once: ten RGB pixels fit.


def identity_field(size: tuple[int, ...], side: int) -> np.ndarray:
    """Return the field that leaves an image of (height, width) as it is."""
    return np.indices((size[0] - side + 1, size[1] - side + 1), np.int32).transpose(1, 2, 0).copy()


def resize_field(field: np.ndarray, size: tuple[int, ...], side: int) -> np.ndarray:
    """Return the same motion on an image of another (height, width)."""
    old, grid = np.add(field.shape[:2], side - 1), identity_field(size, side)
    scale = np.divide(size[:2], old)
    rows, columns = (
        np.rint((np.arange(count) + side / 2) / factor - side / 2).clip(0, last - 1).astype(int)
        for count, factor, last in zip(grid.shape, scale, field.shape, strict=False)
    )
    motion = np.rint((field - identity_field(tuple(old), side)) * scale).astype(np.int32)
    return (grid + motion[rows][:, columns]).clip(0, grid[-1, -1])


@compiled_fast
def _distance(
    target: np.ndarray, source: np.ndarray, here: int, there: int, shape: tuple[int, int], mask: np.ndarray
) -> int:
    """Return the squared distance of two patches, given by their first bytes; `shape` is (side, bytes per row)."""
    total = np.int32(0)
    for row in range(shape[0]):
        first, second = np.uint64(here + row * shape[1]), np.uint64(there + row * shape[1])
        for lane in range(np.uint64(_LANES)):
            gap = np.int16((np.int16(target[first + lane]) - np.int16(source[second + lane])) & mask[lane])
            total = np.int32(total + np.int32(gap) * np.int32(gap))
    return int(total)


@compiled_fast
def _search(target: np.ndarray, source: np.ndarray, field: np.ndarray, side: int, reach: int, seed: int) -> np.ndarray:
    rows, columns = field.shape[:2]
    shape, mask = (side, 3 * (columns + side - 1)), -(np.arange(_LANES) < 3 * side).astype(np.int16)
    errors, state, way = np.empty((rows, columns), np.float32), np.uint64(seed), 1 - 2 * (seed % 2)
    for y in range((rows - 1) * (way < 0), rows if way > 0 else -1, way):
        for x in range((columns - 1) * (way < 0), columns if way > 0 else -1, way):
            here, top, left = y * shape[1] + 3 * x, np.int64(field[y, x, 0]), np.int64(field[y, x, 1])
            least, radius, attempt = _distance(target, source, here, top * shape[1] + 3 * left, shape, mask), reach, 0
            while radius:
                if attempt < 2:  # The two neighbours that this sweep has passed.
                    dy, dx = way * attempt, way * (1 - attempt)
                    before = min(max(y - dy, 0), rows - 1), min(max(x - dx, 0), columns - 1)
                    v, u = field[before[0], before[1], 0] + dy, field[before[0], before[1], 1] + dx
                else:
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    v = top - radius + (np.int64(state >> np.uint64(48)) * (2 * radius + 1) >> 16)
                    u = left - radius + ((np.int64(state >> np.uint64(32)) & 65535) * (2 * radius + 1) >> 16)
                    radius //= 2
                attempt += 1
                if 0 <= v < rows and 0 <= u < columns and (v != top or u != left):
                    error = _distance(target, source, here, v * shape[1] + 3 * u, shape, mask)
                    if error < least:
                        least, top, left = error, v, u
            field[y, x, 0], field[y, x, 1], errors[y, x] = top, left, least
    return errors / np.float32(3 * side**2 * _LEVELS**2)


def match(target: np.ndarray, source: np.ndarray, field: np.ndarray, reach: int, seed: int) -> np.ndarray:
    """Improve a field in place by one sweep each way, and return its patches' mean squared errors.

    The images are RGB in [0, 1], and patches have at most 10 pixels a side. Random tries start `reach` pixels away.
    """
    side = len(target) - len(field) + 1
    packed = [
        np.pad(np.rint(image.clip(0, 1) * _LEVELS).astype(np.uint8).ravel(), (0, _LANES)) for image in (target, source)
    ]
    _search(*packed, field, side, reach, 2 * seed)
    return _search(*packed, field, side, reach, 2 * seed + 1)


@compiled_fast
def _gather(
    source: np.ndarray, field: np.ndarray, weights: np.ndarray, backwards: bool
) -> tuple[np.ndarray, np.ndarray]:
    height, width, channels = source.shape
    side, pixels = height - len(field) + 1, source.ravel()
    sums, totals = np.zeros(source.size, np.float32), np.zeros(height * width, np.float32)
    for y in range(field.shape[0]):
        for x in range(field.shape[1]):
            own, other, weight = y * width + x, field[y, x, 0] * width + field[y, x, 1], weights[y, x]
            to, start = (other, own) if backwards else (own, other)
            for row in range(side):
                write, read = np.uint64((to + row * width) * channels), np.uint64((start + row * width) * channels)
                for index in range(np.uint64(side * channels)):
                    sums[write + index] += weight * pixels[read + index]
                for index in range(np.uint64(side)):
                    totals[np.uint64(to + row * width) + index] += weight
    return sums.reshape(source.shape), totals.reshape(height, width, 1)


def vote(
    source: np.ndarray, field: np.ndarray, weights: np.ndarray, backwards: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Lay the source's patches over the target; return their weighted (H, W, C) sum and the (H, W, 1) total weight.

    `weights` has one value per patch of the field. With `backwards`, the field leads from the source to the target.
    """
    return _gather(np.ascontiguousarray(source), field, weights.astype(np.float32), backwards)
