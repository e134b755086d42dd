"""Modulo images synthesised from HDR images (UnModNet supplement, section 7)."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_hdr.contracts import ModuloSample
from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.imaging.draws import Draws
from lightning_hdr.imaging.exposure import OVER_EXPOSED, collect_charge, quantile_level, scale_to_unit, search_level
from lightning_hdr.imaging.modulo import quantise, sensor_range, wrap
from lightning_hdr.imaging.mosaic import filter_colours, to_planes
from lightning_hdr.imaging.noise import add_noise

from .hdr_images import HDRImages, augmented_crop, colour_cast, level_of, probe, random_centre, window
from .modulo_variety import restyle, vary
from .splits import stable_hash

_ATTEMPTS = 100
_EXTREMES = (0.001, 0.92)  # The least and the greatest share that rolls over.
_NEAR_ROLLOVERS = 0.85  # Share of the crops that are placed where the scene rolls over.
_NOISY = 0.25  # Share of the images, with `variety`.
_JUDGED_ROWS = 16  # Rows of a crop that tell how rough it is.
Rngs = Sequence[np.random.Generator]


class Charges(NamedTuple):
    """What a loader hands to the training device, where it becomes a `ModuloSample`.

    Attributes:
        charge: (B, C, H, W) in counts, before noise and rounding.
        seeds: One per sample.
    """

    charge: Tensor
    seeds: list[int]


class _Shot(NamedTuple):
    """A crop before it is cut: the (H, W, 3) scene, the (row, column) of its centre, and a gain for each colour."""

    image: np.ndarray
    centre: np.ndarray
    gains: np.ndarray

    def roughness(self, side: int) -> float:
        """Return the share of the crop's wrapped differences that exceed a quarter of a period."""
        rows = window(self.image, side, self.centre)[:: max(1, side // _JUDGED_ROWS)]
        slopes = np.diff(np.multiply(rows.transpose(2, 0, 1), self.gains[:, None, None], order="C"))
        return np.count_nonzero(abs(slopes - slopes.round()) > 0.25) / max(1, slopes.size)

    def view(self, side: int, rng: np.random.Generator) -> np.ndarray:
        """Return (3, side, side) irradiance."""
        return np.multiply(augmented_crop(self.image, side, self.centre, rng), self.gains[:, None, None], order="C")


class ModuloSynthesis(HDRImages):
    """Fresh modulo crops at each step, and one fixed case per validation or test image.

    Args:
        bits: Depth of the HDR image. With a list, training mixes the depths and the cases use the first.
        sensor_bits: Depth of the modulo sensor.
        grey: Whether images have one channel, the mean of the three.
        exposure: `search` is Algorithm 1, which discards a crop that it cannot expose. `quantile` exposes each
            crop at a random quantile. `scene` does so for the view around the crop, and prefers crops that roll over.
        over_exposed: Least and greatest share of samples that roll over.
        gain: Counts per electron, which sets the shot noise; 0 for none.
        read_noise: Standard deviation in the dark, in counts.
        variety: Whether training also draws colour casts, grey images, images that never roll over, and
            noise anywhere from none up to `gain` and `read_noise`. The cases are then free of noise.
        candidates: With `scene` exposure, crops drawn per sample. One is kept, more likely a rough one, since
            smooth crops teach little. The choice sees only wrapped differences, as the network does.
        bayer: Share of the training images that are Bayer mosaics, as four planes. The other images then repeat their
            green as a fourth plane. At 1, the cases are mosaics too.
        extremes: With `scene` exposure, the share of the images that leave `over_exposed`: half of them lie below it,
            down to 0.1%, and half above it, up to 92%.
        restyled: With `scene` exposure, the share of the images whose contrast, saturation and hues are changed.
        case_size: Greatest side of a validation or test case, in pixels.
    """

    task = "unwrap"

    def __init__(
        self,
        bits: int | list[int] = 12,
        sensor_bits: int = 8,
        grey: bool = False,
        exposure: Literal["search", "quantile", "scene"] = "search",
        over_exposed: tuple[float, float] = OVER_EXPOSED,
        gain: float = 0.0,
        read_noise: float = 0.0,
        variety: bool = False,
        case_size: int = 256,
        candidates: int = 1,
        bayer: float = 0.0,
        extremes: float = 0.0,
        restyled: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(bits != [], "bits is an empty list")
        require(0 <= over_exposed[0] < over_exposed[1] <= 1, "over_exposed must be two rising shares from 0 to 1")
        require(candidates > 0, "candidates must be positive")
        require(gain >= 0 and read_noise >= 0, "gain and read_noise cannot be negative")
        require(all(0 <= share <= 1 for share in (bayer, extremes, restyled)), "a share must be from 0 to 1")
        require(not (bayer and grey), "a grey image has no Bayer mosaic")
        periods, self.peaks = zip(*(sensor_range(int(depth), sensor_bits) for depth in np.ravel(bits)), strict=True)
        self.period: int = periods[0]
        self.grey = grey
        self.exposure = exposure
        self.over_exposed = over_exposed
        self.gain = gain
        self.read_noise = read_noise
        self.variety = variety
        self.case_size = case_size
        self.candidates = candidates
        self.bayer = bayer
        self.extremes = extremes
        self.restyled = restyled

    def draw(self, rngs: Rngs, step: int) -> Charges:
        """Return a batch of exposed, augmented crops."""
        if self.exposure == "scene":
            charge = torch.from_numpy(np.stack([self._rough_crop(rng) for rng in rngs])).mul_(self.period)
        else:
            with naming(self.root or "the built-in scenes"):
                charge = self._expose(lambda rng: self._crop(rng, self._is_mosaic(rng)), rngs)
        return Charges(charge, [int(rng.integers(2**63)) for rng in rngs])

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> ModuloSample:
        """Finish a training batch on the device."""
        if not isinstance(batch, Charges):
            return batch
        draws = Draws(batch.seeds, batch.charge.device)
        peak = draws.choice(self.peaks, 1, 1, 1)
        if not self.variety:
            return self._sample(self._read_out(batch.charge, peak, 1.0, draws), peak)
        noise = draws.uniform(0, 1, 1, 1, 1) * draws.chance(_NOISY, 1, 1, 1)
        return self._sample(vary(self._read_out(batch.charge, peak, noise, draws), self.period, draws), peak)

    def case(self, name: str) -> ModuloSample:
        """Return a square of the whole image, exposed at a level that its name decides."""
        image = self.overview(name, self.case_size)
        with naming(name):
            sample = self.modulo_of(
                lambda rng: window(image, self.case_size, random_centre(image, rng)), stable_hash(name)
            )
        return sample._replace(names=(name,))

    def modulo_of(self, view: Callable[[np.random.Generator], np.ndarray], seed: int) -> ModuloSample:
        """Expose and record the (H, W, 3) image that `view` picks."""
        return self.recorded(self.charge_of(view, seed), seed)

    def charge_of(self, view: Callable[[np.random.Generator], np.ndarray], seed: int) -> Tensor:
        """Return the (1, C, H, W) counts, not yet rounded, of what `view` picks; it picks again if the search fails."""
        return self._expose(
            lambda rng: self._channels(view(rng).transpose(2, 0, 1), self.bayer == 1), [np.random.default_rng(seed)]
        )

    def recorded(self, charge: Tensor, seed: int) -> ModuloSample:
        """Return what the sensor reads out of a case's charge."""
        peak = torch.full((1, 1, 1, 1), float(self.peaks[0]))
        clean = quantise(charge, peak) if (self.gain or self.read_noise) and not self.variety else None
        counts = self._read_out(charge, peak, float(not self.variety), Draws([seed]))
        return self._sample(counts, peak)._replace(clean=clean)

    def _channels(self, crop: np.ndarray, mosaic: bool) -> np.ndarray:
        """Return what the sensor sees of (3, H, W) RGB."""
        if mosaic:
            return to_planes(filter_colours(torch.from_numpy(np.ascontiguousarray(crop))[None]))[0].numpy()
        return crop.mean(0, keepdims=True) if self.grey else crop

    def _is_mosaic(self, rng: np.random.Generator) -> bool:
        return self.bayer > 0 and rng.random() < self.bayer

    def _shot(self, rng: np.random.Generator, side: int, rolled: tuple[float, float]) -> _Shot:
        """Pick a crop. For `scene` exposure its gains give periods, with a share within `rolled` above 1."""
        image = self.random_scene(rng).numpy()
        gains = colour_cast(rng, 0.25 * self.variety)
        centre = random_centre(image, rng)
        if self.exposure == "scene":
            places, values = probe(image, rng)
            gains = gains / level_of(values * gains, rng.uniform(*rolled))
            if rng.random() < _NEAR_ROLLOVERS:
                centre = places[(values * gains >= 0.999).any(1).argmax()]
                centre = centre + rng.uniform(-0.4, 0.4, 2) * side
        return _Shot(image, centre, gains)

    def _planes(self, view: np.ndarray, mosaic: bool) -> np.ndarray:
        planes = self._channels(view, mosaic)
        return planes[[0, 1, 2, 1]] if self.bayer and not mosaic else planes

    def _crop(self, rng: np.random.Generator, mosaic: bool) -> np.ndarray:
        """Return (C, crop, crop) irradiance."""
        side = self.crop * (1 + mosaic)
        return self._planes(self._shot(rng, side, self.over_exposed).view(side, rng), mosaic)

    def _rolled_shares(self, rng: np.random.Generator) -> tuple[float, float]:
        least, greatest = self.over_exposed
        if not self.extremes or rng.random() >= self.extremes:
            return least, greatest
        if rng.random() < 0.5:
            return min(_EXTREMES[0], least), least
        return greatest, max(_EXTREMES[1], greatest)

    def _rough_crop(self, rng: np.random.Generator) -> np.ndarray:
        """Return (C, crop, crop) irradiance in periods."""
        mosaic = self._is_mosaic(rng)
        rolled = self._rolled_shares(rng)
        side = self.crop * (1 + mosaic)
        shots = [self._shot(rng, side, rolled) for _ in range(self.candidates)]
        shot = shots[0]
        if len(shots) > 1:
            odds = 0.02 + np.array([each.roughness(side) for each in shots]) ** 0.7
            shot = shots[rng.choice(len(shots), p=odds / odds.sum())]
        view = shot.view(side, rng)
        if self.restyled and rng.random() < self.restyled:
            view = restyle(view, rng)
        return self._planes(view, mosaic)

    def _expose(self, crop: Callable[[np.random.Generator], np.ndarray], rngs: Rngs, attempt: int = 1) -> Tensor:
        """Return (B, C, H, W) charge in counts, drawing again for each crop that is discarded."""
        irradiance = scale_to_unit(torch.from_numpy(np.array([crop(rng) for rng in rngs])))
        chance = torch.tensor([rng.random() for rng in rngs])
        if self.exposure == "search":
            level, found = search_level(irradiance, chance, self.over_exposed)
        else:
            least, greatest = self.over_exposed
            level = quantile_level(irradiance, least + chance * (greatest - least))
            found = level > 0
        charge = collect_charge(irradiance, level, self.period)
        if not found.all():
            if attempt == _ATTEMPTS:
                raise InputError(
                    f"none of {_ATTEMPTS} crops can be exposed so that {self.over_exposed[0]:.0%} to "
                    f"{self.over_exposed[1]:.0%} of it rolls over: "
                    "try the exposure 'quantile', if the images are not mostly black"
                )
            charge[~found] = self._expose(
                crop, [rng for rng, ok in zip(rngs, found, strict=True) if not ok], attempt + 1
            )
        return charge

    def _read_out(self, charge: Tensor, peak: Tensor, noise: Tensor | float, draws: Draws) -> Tensor:
        """Return whole counts with the sensor's noise, which `noise` scales."""
        if not (self.gain or self.read_noise):
            return quantise(charge, peak)
        noisy = add_noise(charge.clamp_max(2 * peak), self.gain * noise**2, self.read_noise * noise, draws)
        counts = quantise(noisy, peak)
        if counts.shape[1] == 4:  # The copy of an RGB image's green gets no noise of its own.
            copied = (charge[:, 3] == charge[:, 1]).all((1, 2), keepdim=True)
            counts[:, 3] = torch.where(copied, counts[:, 1], counts[:, 3])
        return counts

    def _sample(self, counts: Tensor, peak: Tensor) -> ModuloSample:
        """Wrap the counts. The target holds the noise too, so it agrees with the modulo image."""
        return ModuloSample(wrap(counts, self.period), self.period, peak, counts)
