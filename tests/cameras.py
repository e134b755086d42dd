"""Frames and files as cameras make them, and a score with the scale left free."""

import cv2
import numpy as np
import OpenImageIO as oiio
import tifffile
from helpers import psnr_mu

from lightning_hdr.imaging.procedural import procedural_scene


def scene(seed=3, size=(160, 224)):
    radiance = procedural_scene(seed, *size)
    return (radiance / np.quantile(radiance, 0.995)).clip(0, 1)


def srgb(linear):
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear.clip(1e-9) ** (1 / 2.4) - 0.055)


def gamma(linear):
    return linear ** (1 / 2.2)


def as_it_is(linear):
    return linear


def shoot(radiance, stops, encode=srgb, white=255, black=0, seed=0):
    """Frames with the shot noise of 30,000 electrons, between two codes."""
    rng, frames = np.random.default_rng(seed), []
    for stop in stops:
        light = radiance * 2.0**stop
        light = (light + rng.normal(size=light.shape) * np.sqrt(light / 30_000 + 1e-8)).clip(0, 1)
        frames.append(np.rint(black + encode(light) * (white - black)).astype(np.uint8 if white < 256 else np.uint16))
    return frames


def turned(image, degrees, shift=0):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1) + np.array([[0, 0, shift], [0, 0, 0]])
    return cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def save(path, pixels, **tags):
    """Write through OpenImageIO itself; `Exif_Name` stands for `Exif:Name`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spec = oiio.ImageSpec(*pixels.shape[1::-1], pixels.shape[2], str(pixels.dtype))
    if path.suffix == ".jpg":
        spec["compression"], spec["jpeg:subsampling"] = "jpeg:99", "4:4:4"
    for key, value in tags.items():
        spec[key.replace("_", ":")] = value
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec)
    assert file.write_image(np.ascontiguousarray(pixels))
    file.close()


SENSOR = np.array([[0.7, 0.25, 0.05], [0.1, 0.75, 0.15], [0.05, 0.25, 0.7]]) / np.array([[2.0], [1.0], [1.5]])
XYZ_TO_709 = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])


def save_dng(path, light, seconds, clip=16383, neutral=(0.5, 1, 2 / 3), opcodes=b""):
    """Write linear Rec. 709 as a 14-bit RGGB mosaic with its black at 1024."""
    path.parent.mkdir(parents=True, exist_ok=True)
    colours = (np.indices(light.shape[:2]) % 2).sum(0)[..., None]
    mosaic = np.take_along_axis(light @ SENSOR.T, colours, 2)[..., 0]

    def fractions(values):
        return [part for value in np.ravel(values) for part in (round(value * 1e6), 10**6)]

    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (33434, "2I", 1, fractions(seconds)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (50714, "H", 1, 1024),
        (50717, "H", 1, 16383),
        (50721, "2i", 9, fractions(SENSOR @ XYZ_TO_709)),
        (50728, "2I", 3, fractions(neutral)),
        (50778, "H", 1, 21),
        *([(51009, 7, len(opcodes), opcodes)] if opcodes else []),
    ]
    counts = np.rint(1024 + mosaic * (16383 - 1024)).clip(0, clip).astype(np.uint16)
    tifffile.imwrite(path, counts, photometric="cfa", extratags=tags, metadata=None)


def score(result, truth, where=np.s_[8:-8, 8:-8]):
    return psnr_mu((result / np.median(result / truth.clip(1e-6)))[where], truth[where])
