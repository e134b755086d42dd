"""What a modulo image's own pixels say about the sensor that recorded it. Images are (H, W, C) whole counts."""

import numpy as np

from lightning_hdr.errors import require

_ROWS = 256  # Rows that are looked at; more would only cost time.
_LEAST_PAIRS = 30  # Fewer neighbouring samples than this prove nothing.
_NEARLY_A_PERIOD = 7 / 8  # A smooth surface that rolls over drops by at least this share of the period.
_MOSAIC_CONTRAST = 1.05  # In a picture, neighbours differ less than samples two apart. In a mosaic, they differ more.


def _steps(image: np.ndarray, distance: int) -> np.ndarray:
    """Return the sizes of the differences along some rows."""
    rows = image[:: max(1, len(image) // _ROWS)].astype(np.int32)
    return np.abs(rows[:, distance:] - rows[:, :-distance])


def check_sensor_bits(image: np.ndarray, sensor_bits: int) -> None:
    """Refuse an image that rolls over at a lower count than the sensor is said to.

    Its values end at exactly one below a power of two, and often drop from near there to near zero. A dark picture
    seldom does the first, and then hardly the second.
    """
    highest = int(image.max())
    used = highest.bit_length()
    if not (3 <= used < sensor_bits and highest == 2**used - 1):
        return
    steps = np.concatenate([_steps(each, 1).ravel() for each in (image, image.swapaxes(0, 1))])
    require(
        np.count_nonzero((steps >= _NEARLY_A_PERIOD * highest) & (steps < highest)) < _LEAST_PAIRS,
        f"its values roll over at {2**used}, not at {2**sensor_bits}: give --sensor-bits {used}, or --force",
    )


def check_not_mosaic(image: np.ndarray, period: int) -> None:
    """Refuse a grey image whose samples alternate as those of a Bayer mosaic do."""
    if image.shape[2] > 1 or min(image.shape[:2]) < _LEAST_PAIRS:
        return

    def alternates(view: np.ndarray) -> bool:
        near, far = (np.minimum(steps, period - steps).mean() for steps in (_steps(view, 1), _steps(view, 2)))
        return bool(near > _MOSAIC_CONTRAST * far)

    require(
        not (alternates(image) and alternates(image.swapaxes(0, 1))),
        "it looks like a Bayer mosaic: give its pattern, such as --bayer RGGB, or --force to take it as grey",
    )


def holds_four_planes(image: np.ndarray) -> bool:
    """Tell whether a fourth channel holds counts. Alpha is nearly all opaque or clear."""
    if image.shape[2] < 4:
        return False
    fourth = image[..., 3]
    return bool(np.mean((fourth == fourth.max()) | (fourth == 0)) < 0.5)
