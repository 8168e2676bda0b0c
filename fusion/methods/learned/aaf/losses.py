"""The paper's losses, equations 7 to 13. They see the rebuilt sources, never the fused image.

Squared norms are means, pixels are in [0, 1], and the gradient is Sobel's ``|gx| + |gy|``.
"""

from torch import Tensor
from torch.nn.functional import mse_loss

from fusion.methods.learned.aaf.network import Features
from fusion.methods.learned.aaf.settings import AafSettings
from fusion.methods.learned.operators import sobel_magnitude, ssim


def decomposition_loss(infrared: Features, visible: Features, settings: AafSettings) -> Tensor:
    """Equation 8: structure maps agree with each other, and differ from the modal maps.

    The printed brackets do not balance. With tanh around all four terms, none can run away.
    """
    disagreement = visible.structure - infrared.structure
    return (
        settings.alpha1 * disagreement.square().mean().tanh()
        + settings.alpha2 * sobel_magnitude(disagreement).square().mean().tanh()
        - settings.alpha3 * mse_loss(visible.structure, visible.modal).tanh()
        - settings.alpha4 * mse_loss(infrared.structure, infrared.modal).tanh()
    )


def reconstruction_loss(sources: Tensor, rebuilt: Tensor, settings: AafSettings) -> Tensor:
    """Equations 9 to 11: ``|X - X'|^2 + lambda (1 - SSIM) / 2`` for each source."""
    squared_error = (sources - rebuilt).square().mean((0, 2, 3))
    infrared, visible = squared_error + settings.lambda_ * (1 - ssim(sources, rebuilt)) / 2
    return settings.alpha5 * infrared + settings.alpha6 * visible


def structure_loss(sources: Tensor, rebuilt: Tensor, settings: AafSettings) -> Tensor:
    """Equations 12 and 13: each rebuilt source shows the stronger edges of the two."""
    strongest = sobel_magnitude(sources).amax(1, keepdim=True)
    infrared, visible = (sobel_magnitude(rebuilt) - strongest).square().mean((0, 2, 3))
    return settings.alpha7 * infrared + settings.alpha8 * visible
