"""The floors that every method should beat."""

from lightning_hdr.contracts import BracketSample, Estimate, ModuloSample
from lightning_hdr.errors import InputError
from lightning_hdr.imaging.brackets import linearise
from lightning_hdr.imaging.modulo import clipped


def no_unwrapping(sample: ModuloSample) -> Estimate:
    """Return the modulo image as it is."""
    return Estimate(sample.modulo)


def clipped_image(sample: ModuloSample) -> Estimate:
    """Return what an ordinary sensor would have recorded, which takes the true image."""
    if sample.target is None:
        raise InputError("this method starts from an ordinary sensor's image, which a modulo image does not determine")
    return Estimate(clipped(sample.target, sample.period))


def middle_frame(sample: BracketSample) -> Estimate:
    """Return the reference frame's radiance."""
    return Estimate(linearise(sample.frames[:, sample.reference], sample.exposures[:, sample.reference]))
