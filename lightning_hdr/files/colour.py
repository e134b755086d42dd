"""ICC profiles, through Little CMS. The suite's own colour space is linear Rec. 709."""

from functools import cache
from typing import NamedTuple

import imagecodecs
import numpy as np

from lightning_hdr.errors import InputError

REC709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)
"""CIE xy of red, green, blue and white."""

_RAMP = np.linspace(0, 1, 4097, dtype=np.float32)


class Encoding(NamedTuple):
    """A profile as one curve and a matrix.

    Attributes:
        ramp: Linear values of evenly spaced codes from 0 to 1.
        matrix: (3, 3) from the profile's linear RGB to Rec. 709, or None if they are the same.
    """

    ramp: np.ndarray
    matrix: np.ndarray | None

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the linear values, in the profile's own primaries, of codes from 0 to 1."""
        return np.interp(codes, _RAMP, self.ramp)

    def matches(self, other: "Encoding") -> bool:
        """Tell whether two profiles mean the same, as two programs' sRGB profiles do."""
        mine, theirs = [np.eye(3) if each.matrix is None else each.matrix for each in (self, other)]
        return np.allclose(self.ramp, other.ramp, atol=1e-3) and np.allclose(mine, theirs, atol=5e-3)


def rgb_to_xyz(chromaticities: tuple[float, ...]) -> np.ndarray:
    """Return the 3 x 3 matrix for the CIE xy of red, green, blue and white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])


@cache
def linear_profile() -> bytes:
    """Return the ICC profile of linear Rec. 709."""
    primaries = [value for x, y in np.reshape(REC709[:6], (3, 2)) for value in (x, y, 1.0)]
    return imagecodecs.cms_profile("rgb", whitepoint=[*REC709[6:], 1.0], primaries=primaries, gamma=1.0)


def named_profile(name: str) -> bytes:
    """Return the ICC profile of `srgb` or `adobergb`."""
    return imagecodecs.cms_profile(name)


def to_linear(codes: np.ndarray, profile: bytes) -> np.ndarray:
    """Return (H, W, 3) codes from 0 to 1 as float32 linear Rec. 709; colours outside its gamut go below 0."""
    grey = profile[16:20] == b"GRAY"  # The header's colour space.
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(codes[..., 0] if grey else codes, np.float32),
            profile,
            linear_profile(),
            colorspace="gray" if grey else "rgb",
            outcolorspace="rgb",
            outdtype=np.float32,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        )
    except (imagecodecs.CmsError, ValueError) as error:
        raise InputError("its ICC profile is damaged, or not one for RGB or grey") from error


@cache
def encoding_of(profile: bytes) -> Encoding | None:
    """Return a profile's curve and matrix, or None if it is a table that they do not describe."""
    ramp = to_linear(_RAMP[None, :, None].repeat(3, 2), profile)[0, :, 1]
    if profile[16:20] == b"GRAY":
        return Encoding(ramp, None)
    matrix = to_linear(np.eye(3)[None], profile)[0].T
    encoding = Encoding(ramp, None if np.allclose(matrix, np.eye(3), atol=5e-3) else matrix)
    probes = np.random.default_rng(0).random((1, 64, 3))
    return encoding if np.allclose(encoding.decode(probes) @ matrix.T, to_linear(probes, profile), atol=5e-3) else None
