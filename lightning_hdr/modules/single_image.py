"""Training of the networks that guess HDR from a clipped image."""

from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional as F

from lightning_hdr.contracts import ModuloSample, target_of
from lightning_hdr.imaging.brackets import expose
from lightning_hdr.imaging.precision import exact
from lightning_hdr.imaging.tone import luminance
from lightning_hdr.modules.tasks import UnwrapModule
from lightning_hdr.networks.drtmo import DrTMO, stack_exposures
from lightning_hdr.networks.expandnet import ExpandNet
from lightning_hdr.networks.hdrcnn import EPSILON, HDRCNN, highlights
from lightning_hdr.networks.single_image import in_whites


class SingleImageModule(UnwrapModule):
    """Such a guess is next to never exact, so PSNR-mu picks the best checkpoint."""

    monitor = ("psnr_mu", "max")

    def pair(self, sample: ModuloSample) -> tuple[Tensor, Tensor]:
        """Return the clipped and the true (B, 3, H, W) image, with 1 where the sensor clips."""
        truth = in_whites(target_of(sample), sample)
        return truth.clamp_max(1), truth


class ExpandNetModule(SingleImageModule):
    """The absolute error of the image over its maximum, plus 5 times one minus the cosine between colours."""

    network: ExpandNet

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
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

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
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

    def losses(self, sample: ModuloSample) -> dict[str, Tensor]:
        """Return the loss."""
        image, truth = self.pair(sample)
        frames = expose(truth[:, None], stack_exposures(truth))
        return {"loss": F.l1_loss(self.network.stack(image), frames)}
