"""Modulo images synthesised from HDR images (UnModNet supplement, section 7)."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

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
from lightning_hdr.imaging.tone import GAMMA

from .hdr_images import HDRImages, augmented_crop, colour_cast, level_of, probe, random_centre, window
from .splits import stable_hash

_ATTEMPTS = 100
_EXTREMES = (0.001, 0.92)  # The least and the greatest share that rolls over.
_NEAR_ROLLOVERS = 0.85  # Share of the crops that are placed where the scene rolls over.
_NOISY, _NEVER_ROLLED, _GREY = 0.25, 0.1, 0.15  # Shares of the images, with `variety`.
Rngs = Sequence[np.random.Generator]


def _restyle(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change the contrast and the saturation of (3, H, W) irradiance, and leave a grey of one period as it is."""
    logs = np.log(view.clip(1e-6))
    grey = logs.mean(0)
    contrast, saturation = np.float32(2) ** rng.uniform(-0.4, 0.4, 2).astype(np.float32)
    return np.exp(saturation * logs + (contrast - saturation) * grey)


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
            smooth crops teach little. The choice sees only the modulo image, so it biases no prediction.
        bayer: Share of the training images that are Bayer mosaics, as four planes. The other images then repeat their
            green as a fourth plane. At 1, the cases are mosaics too.
        extremes: With `scene` exposure, the share of the images that leave `over_exposed`: half of them lie below it,
            down to 0.1%, and half above it, up to 92%.
        restyled: With `scene` exposure, the share of the images whose contrast and saturation are changed.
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

    def draw(self, rngs: Rngs, step: int) -> ModuloSample:
        """Return a batch of exposed, augmented crops."""
        if self.exposure == "scene":
            charge = torch.from_numpy(np.stack([self._rough_crop(rng) for rng in rngs])) * self.period
        else:
            with naming(self.root or "the built-in scenes"):
                charge = self._expose(lambda rng: self._crop(rng, self._is_mosaic(rng)), rngs)
        draws = Draws([int(rng.integers(2**63)) for rng in rngs])
        peak = draws.choice(self.peaks, 1, 1, 1)
        if not self.variety:
            return self._record(charge, peak, 1.0, draws)
        sample = self._record(charge, peak, draws.uniform(0, 1, 1, 1, 1) * draws.chance(_NOISY, 1, 1, 1), draws)
        for rng, modulo, target in zip(rngs, sample.modulo, sample.target, strict=True):  # type: ignore[arg-type]
            if rng.random() < _NEVER_ROLLED:
                modulo[:] = target[:] = self._without_rollovers(target, rng)
            if rng.random() < _GREY:
                channel = rng.integers(len(target))
                modulo[:], target[:] = modulo[channel].clone(), target[channel].clone()
        return sample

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
        return self._record(charge, peak, float(not self.variety), Draws([seed]))._replace(clean=clean)

    def _channels(self, crop: np.ndarray, mosaic: bool) -> np.ndarray:
        """Return what the sensor sees of (3, H, W) RGB."""
        if mosaic:
            return to_planes(filter_colours(torch.from_numpy(np.ascontiguousarray(crop))[None]))[0].numpy()
        return crop.mean(0, keepdims=True) if self.grey else crop

    def _is_mosaic(self, rng: np.random.Generator) -> bool:
        return self.bayer > 0 and rng.random() < self.bayer

    def _view(self, rng: np.random.Generator, side: int, rolled: tuple[float, float]) -> np.ndarray:
        """Return (3, side, side) irradiance; for `scene` exposure, in periods, with a share within `rolled` above 1."""
        image = self.random_scene(rng).numpy()
        gains = colour_cast(rng, 0.25 * self.variety)
        centre = random_centre(image, rng)
        if self.exposure == "scene":
            places, values = probe(image, rng)
            gains = gains / level_of(values * gains, rng.uniform(*rolled))
            if rng.random() < _NEAR_ROLLOVERS:
                centre = places[(values * gains >= 0.999).any(1).argmax()]
                centre = centre + rng.uniform(-0.4, 0.4, 2) * side
        return np.multiply(augmented_crop(image, side, centre, rng), gains[:, None, None], order="C")

    def _planes(self, view: np.ndarray, mosaic: bool) -> np.ndarray:
        planes = self._channels(view, mosaic)
        return planes[[0, 1, 2, 1]] if self.bayer and not mosaic else planes

    def _crop(self, rng: np.random.Generator, mosaic: bool) -> np.ndarray:
        """Return (C, crop, crop) irradiance."""
        return self._planes(self._view(rng, self.crop * (1 + mosaic), self.over_exposed), mosaic)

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
        views = [self._view(rng, self.crop * (1 + mosaic), rolled) for _ in range(self.candidates)]
        view = views[0]
        if len(views) > 1:
            slopes = np.diff(np.stack([each[:, :: 4 * (1 + 3 * mosaic)] for each in views]))
            odds = 0.02 + (abs(slopes - slopes.round()) > 0.25).mean((1, 2, 3)) ** 0.7
            view = views[rng.choice(len(views), p=odds / odds.sum())]
        if self.restyled and rng.random() < self.restyled:
            view = _restyle(view, rng)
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

    def _record(self, charge: Tensor, peak: Tensor, noise: Tensor | float, draws: Draws) -> ModuloSample:
        """Read the sensor out. The target holds the noise too, so it agrees with the modulo image."""
        copied = (charge[:, -1:] == charge[:, 1:2]).flatten(1).all(1)
        if self.gain or self.read_noise:
            charge = add_noise(charge.clamp_max(2 * peak), self.gain * noise**2, self.read_noise * noise, draws)
        counts = quantise(charge, peak)
        if counts.shape[1] == 4:  # The copy of an RGB image's green gets no noise of its own.
            counts[copied, 3] = counts[copied, 1]
        return ModuloSample(wrap(counts, self.period), self.period, peak, counts)

    def _without_rollovers(self, counts: Tensor, rng: np.random.Generator) -> Tensor:
        """Return the crop as a short exposure, or as an ordinary picture with clipped highlights."""
        if rng.random() < 0.5:
            unit = counts / counts.max().clamp_min(1) * rng.uniform(0.7, 1)
        else:
            unit = (counts / self.period / rng.uniform(1, 3)) ** (1 / rng.choice([1, GAMMA]))
        return quantise(unit * (self.period - 1), self.period - 1)
