"""The floors that every method should beat."""

from lightning_hdr.contracts import Estimate, ModuloSample, Sample
from lightning_hdr.tasks import task_of


def no_unwrapping(sample: ModuloSample) -> Estimate:
    """Return the modulo image as it is."""
    return Estimate(sample.modulo)


def single_exposure(sample: Sample) -> Estimate:
    """Return what an ordinary sensor records: the clipped counts, the reference frame or the photograph."""
    return Estimate(task_of(sample).recorded(sample)[0])
