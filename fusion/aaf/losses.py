"""The paper's losses, equations 7 to 13. They see the rebuilt sources, never the fused image.

Squared norms are means, pixels are in [0, 1], and the gradient is Sobel's ``|gx| + |gy|``.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from fusion.aaf.network import Features, sobel_magnitude
from fusion.aaf.recipes import Recipe

_SSIM_SIDE, _SSIM_SIGMA = 11, 1.5
_SSIM_STABILISERS = 0.01**2, 0.03**2


def decomposition_loss(infrared: Features, visible: Features, recipe: Recipe) -> Tensor:
    """Equation 8: structure maps agree with each other, and differ from the modal maps.

    The printed brackets do not balance. With tanh around all four terms, none can run away.
    """
    disagreement = visible.structure - infrared.structure
    return (
        recipe.alpha1 * disagreement.square().mean().tanh()
        + recipe.alpha2 * sobel_magnitude(disagreement).square().mean().tanh()
        - recipe.alpha3 * mse_loss(visible.structure, visible.modal).tanh()
        - recipe.alpha4 * mse_loss(infrared.structure, infrared.modal).tanh()
    )


def reconstruction_loss(sources: Tensor, rebuilt: Tensor, recipe: Recipe) -> Tensor:
    """Equations 9 to 11: ``|X - X'|^2 + lambda (1 - SSIM) / 2`` for each source."""
    squared_error = (sources - rebuilt).square().mean((0, 2, 3))
    infrared, visible = squared_error + recipe.lambda_ * (1 - ssim(sources, rebuilt)) / 2
    return recipe.alpha5 * infrared + recipe.alpha6 * visible


def structure_loss(sources: Tensor, rebuilt: Tensor, recipe: Recipe) -> Tensor:
    """Equations 12 and 13: each rebuilt source shows the stronger edges of the two."""
    strongest = sobel_magnitude(sources).amax(1, keepdim=True)
    infrared, visible = (sobel_magnitude(rebuilt) - strongest).square().mean((0, 2, 3))
    return recipe.alpha7 * infrared + recipe.alpha8 * visible


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Each channel's mean structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004)."""
    products = torch.stack([first, second, first * first + second * second, first * second])
    rows, cols = (_gaussian_windows(size, first) for size in first.shape[2:])
    a, b, squares, cross = rows @ products @ cols.T
    for_means, for_spreads = _SSIM_STABILISERS
    means = (2 * a * b + for_means) / (a * a + b * b + for_means)
    spreads = (2 * (cross - a * b) + for_spreads) / (squares - a * a - b * b + for_spreads)
    return (means * spreads).mean((0, 2, 3))


def _gaussian_windows(size: int, like: Tensor) -> Tensor:
    """A row for each window that fits. On crops, a matrix product beats a convolution."""
    reach = _SSIM_SIDE // 2
    places = torch.arange(size, dtype=like.dtype, device=like.device)
    offsets = places - places[reach:-reach, None]
    weights = torch.exp(-offsets.square() / (2 * _SSIM_SIGMA**2)) * (offsets.abs() <= reach)
    return weights / weights.sum(1, keepdim=True)
