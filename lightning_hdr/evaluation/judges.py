"""Score a merged image without ground truth: by how well it predicts the frames that the merger was not given.

The image is exposed as each such judge was, through the one rising curve that fits all judges and colours best. So
it gains nothing from its scale, and loses by noise, ghosts, bands, colour shifts and lost shadows or highlights.
"""

import cv2
import numpy as np

_DEEPEST = 24  # Stops below the image's peak at which it counts as black.
_KNOTS_PER_STOP = 8
_FITTED_EVERY = 5  # The curve is fitted to every so many rows and columns.
_DRIFTS = np.linspace(-0.2, 0.2, 17)  # Stops by which a judge's colour may differ from its stated exposure.
_ROUNDS = 3


def _camera_curve(stops: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the control points of the least-squares rising curve from log exposure to codes."""
    from scipy.optimize import isotonic_regression  # Slow to import.

    band = ((stops.ravel() - stops.min()) * _KNOTS_PER_STOP).astype(int)
    members = np.bincount(band)
    filled = members.nonzero()
    places = np.bincount(band, stops.ravel())[filled] / members[filled]
    means = np.bincount(band, codes.ravel())[filled] / members[filled]
    return places, isotonic_regression(means, weights=members[filled]).x


def prediction_errors(hdr: np.ndarray, judges: np.ndarray, stops: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each judge's (J,) mean squared error, after a blur of a pixel, since tripods drift.

    Args:
        hdr: (3, H, W) linear values on any scale.
        judges: (J, 3, H, W) codes from 0 to 1.
        stops: (J,) their exposures.
        known: (H, W) booleans: the pixels that count.
    """
    light = np.log2(np.maximum(hdr / max(hdr.max(), 1e-30), 2.0**-_DEEPEST))
    sparse_light, sparse_judges = (each[..., ::_FITTED_EVERY, ::_FITTED_EVERY] for each in (light, judges))
    stated = np.tile(stops[:, None, None, None], (1, 3, 1, 1))
    exposures = stated
    curve = _camera_curve(sparse_light + exposures, sparse_judges)
    for _ in range(_ROUNDS):  # The curve and the drifts each depend on the other.
        misfits = [
            np.square(np.interp(sparse_light + stated + drift, *curve) - sparse_judges).mean((2, 3), keepdims=True)
            for drift in _DRIFTS
        ]
        exposures = stated + _DRIFTS[np.argmin(misfits, 0)]
        curve = _camera_curve(sparse_light + exposures, sparse_judges)
    errors = []
    for judge, exposure in zip(judges, exposures, strict=True):
        misses = np.float32(np.interp(light + exposure, *curve)) - judge
        errors.append(np.mean([np.square(cv2.GaussianBlur(plane, (0, 0), 1)[known]).mean() for plane in misses]))
    return np.array(errors)
