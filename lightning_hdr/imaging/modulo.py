"""The modulo sensor (UnModNet supplement, equations 1 and 4 to 8).

Images are (B, C, H, W) float32 in sensor counts, which is exact up to 2 ** 24.
"""

from torch import Tensor

from lightning_hdr.errors import require
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.upload import upload

MAX_BITS = 16


def sensor_range(bits: int, sensor_bits: int) -> tuple[int, int]:
    """Return the period and the peak count of a sensor.

    >>> sensor_range(bits=12, sensor_bits=8)
    (256, 4095)
    """
    require(
        1 <= sensor_bits < bits <= MAX_BITS,
        f"bits ({bits}) must be above the sensor bits ({sensor_bits}) and at most {MAX_BITS}",
    )
    return 2**sensor_bits, 2**bits - 1


def quantise(charge: Tensor, peak: Tensor | int) -> Tensor:
    """Clip charge to [0, peak] and round it down to whole counts (equations 3 and 4)."""
    return charge.clamp_max(peak).clamp_min_(0).floor_()


def rollovers(counts: Tensor, period: int) -> Tensor:
    """Return K, how often each sample rolled over (equation 5)."""
    return (counts / period).floor_()


def wrap(counts: Tensor, period: int) -> Tensor:
    """Return the modulo image, in [0, period) (equation 5).

    >>> wrap(Tensor([255.0, 256.0, 4095.0]), 256).tolist()
    [255.0, 0.0, 255.0]
    """
    return counts.sub(rollovers(counts, period), alpha=period)


def rollover_mask(rollover_counts: Tensor, level: Tensor | int) -> Tensor:
    """Return M(k): 1 where a sample rolled over at least `level` times, else 0 (equation 6)."""
    return (rollover_counts >= level).float()


def updated_modulo(modulo: Tensor, rollover_counts: Tensor, level: Tensor | int, period: int) -> Tensor:
    """Return the modulo image with its first `level` masks added back (equation 7)."""
    return modulo + period * rollover_counts.clamp_max(level)


def clipped(counts: Tensor, period: int) -> Tensor:
    """Return what an ordinary sensor of the same depth records (equation 8)."""
    return counts.clamp(0, period - 1)


def differences(image: Tensor, dim: int) -> Tensor:
    """Return next minus this sample along `dim`; the last row or column, which has no next, holds 0."""
    return image.diff(dim=dim, append=image.narrow(dim, -1, 1))


def wrapped_differences(modulo: Tensor, period: int, dim: int) -> Tensor:
    """Return `differences` wrapped to [-period / 2, period / 2)."""
    return wrap(differences(modulo, dim) + period / 2, period) - period / 2


@exact
def laplacian(image: Tensor) -> Tensor:
    """Return the unnormalised four-neighbour Laplacian, with reflected borders."""
    from kornia.filters import filter2d  # Slow to import, and most methods do without.

    kernel = upload([[[0, 1, 0], [1, -4, 1], [0, 1, 0]]], image.device, image.dtype)
    return filter2d(image, kernel, border_type="reflect" if min(image.shape[-2:]) > 1 else "replicate")


def modulo_edges(rollover_counts: Tensor) -> Tensor:
    """Return 1 where the modulo image's Laplacian differs from the HDR image's, else 0 (equation 1)."""
    return (laplacian(rollover_counts).abs() > 0.5).float()
