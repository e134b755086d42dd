"""Training of the networks that guess HDR from a clipped image."""

from typing import Any

from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import ModuloSample, PhotoSample, target_of
from lightning_hdr.imaging.brackets import expose
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import GAMMA, luminance, power
from lightning_hdr.modules.tasks import ExpandModule
from lightning_hdr.networks.drtmo import DrTMO, stack_exposures
from lightning_hdr.networks.expandnet import ExpandNet
from lightning_hdr.networks.hdrcnn import EPSILON, HDRCNN, highlights
from lightning_hdr.tasks import as_photograph


class SingleImageModule(ExpandModule):
    """Trains on photographs, or on the clipped images of modulo data."""

    def pair(self, sample: PhotoSample | ModuloSample) -> tuple[Tensor, Tensor]:
        """Return the photograph and the true image as linear (B, 3, H, W), with 1 where the photograph clips."""
        sample = as_photograph(sample)
        return power(sample.photo, GAMMA).expand(-1, 3, -1, -1), target_of(sample).expand(-1, 3, -1, -1)


class ExpandNetModule(SingleImageModule):
    """The absolute error of the image over its maximum, plus 5 times one minus the cosine between colours."""

    network: ExpandNet

    def losses(self, sample: Any) -> dict[str, Tensor]:
        """Return the loss and its parts."""
        image, truth = self.pair(sample)
        result, truth = self.network(image), truth / truth.amax((1, 2, 3), keepdim=True).clamp_min(1)
        absolute, colour = F.l1_loss(result, truth), 1 - F.cosine_similarity(result, truth).mean()
        return {"loss": absolute + 5 * colour, "absolute": absolute, "colour": colour}


@exact
def _illumination(log_hdr: Tensor) -> Tensor:
    level = luminance(log_hdr.clamp(-20, 20).exp()).log()
    return gaussian_blur2d(level, 13, (2.0, 2.0), border_type="replicate")


class HDRCNNModule(SingleImageModule):
    """The squared log error in the highlights: half on blurred luminance, and half on the rest."""

    network: HDRCNN

    def losses(self, sample: Any) -> dict[str, Tensor]:
        """Return the loss and its parts."""
        image, truth = self.pair(sample)
        result, truth, mask = self.network.log_hdr(image), (truth + EPSILON).log(), highlights(image)
        light = _illumination(result) - _illumination(truth)
        errors = {"illumination": light, "reflectance": result - truth - light}
        parts = {name: (mask * error).square().mean() for name, error in errors.items()}
        return {"loss": (parts["illumination"] + parts["reflectance"]) / 2, **parts}


class DrTMOModule(SingleImageModule):
    """The absolute error of the predicted frames."""

    network: DrTMO

    def losses(self, sample: Any) -> dict[str, Tensor]:
        """Return the loss."""
        image, truth = self.pair(sample)
        frames = expose(truth[:, None], stack_exposures(truth))
        return {"loss": F.l1_loss(self.network.stack(image), frames)}
