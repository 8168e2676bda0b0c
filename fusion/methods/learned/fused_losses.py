"""Losses on the fused image.

Sources are (scenes, crops, 2, rows, cols), infrared first, and results (scenes, crops, 1, rows,
cols). The crops of a scene stand in for all of it.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from fusion.methods.learned.operators import sobel

_SCENE = (1, 3, 4)
_WANTED_SPREAD = 0.25
_MID_GREY, _PULL_TO_GREY = 0.48, 0.5
_COLD_IGNORED = 0.35
_KNEE_SHARPNESS = 12
_GREY_LEVEL = 1 / 255


def tone_loss(sources: Tensor, fused: Tensor, contrast: float) -> Tensor:
    """L1 to the sum of the sources' departures from their own means.

    An average would halve the contrast of each. A flat scene is stretched by up to `contrast`, a
    dark or bright one moves towards grey, and a soft knee stands in for clipping.
    """
    means = sources.mean(_SCENE, keepdim=True)
    departures = sources - means
    # A cold sky would otherwise darken a bright one, and cancel the trees against it.
    sunlit = (2.5 * sources.diff(dim=2)).clamp(0, 1)
    cold = departures[:, :, :1].clamp(max=0)
    summed = departures.sum(2, keepdim=True) - _COLD_IGNORED * sunlit * cold
    summed = summed - summed.mean(_SCENE, keepdim=True)
    gain = (_WANTED_SPREAD / (summed.std(_SCENE, keepdim=True) + _GREY_LEVEL)).clamp(1, contrast)
    level = means.mean(2, keepdim=True) * (1 - _PULL_TO_GREY) + _MID_GREY * _PULL_TO_GREY
    target = level + gain * summed
    target = softplus(target, _KNEE_SHARPNESS) - softplus(target - 1, _KNEE_SHARPNESS)
    return (fused - target).abs().mean()


def detail_loss(sources: Tensor, fused: Tensor) -> Tensor:
    """L1 to the signed Sobel gradient of whichever source is steeper at each pixel."""
    gradients = _gradients(sources)
    infrared, visible = gradients.chunk(2, 3)
    steeper = infrared.square().sum(0) > visible.square().sum(0)
    return (_gradients(fused) - torch.where(steeper, infrared, visible)).abs().mean()


def edge_loss(sources: Tensor, fused: Tensor) -> Tensor:
    """One less a smooth form of the metric `q_g`, the share of the sources' edges that is kept."""
    return 1 - edges_kept(_gradients(sources), _gradients(fused), (1, 2, 3, 4)).mean()


def edges_kept(given: Tensor, kept: Tensor, scene: tuple[int, ...]) -> Tensor:
    """From gradients along the first axis. `scene` is the axes, after that one, to sum over."""
    given_strength, kept_strength = (
        (gradients.square().sum(0) + _GREY_LEVEL**2).sqrt() for gradients in (given, kept)
    )
    ratio = kept_strength / given_strength
    strength_match = torch.minimum(ratio, 1 / ratio)
    # Signed, unlike the metric's: an edge that is kept in negative would be a halo.
    cosine = (given * kept).sum(0) / (given_strength * kept_strength)
    angle = (2 * (1 - cosine) + 1e-4).sqrt()
    angle_match = 1 - angle / (math.pi / 2)
    quality = torch.sigmoid(15 * (strength_match - 0.5)) * torch.sigmoid(11 * (angle_match - 0.8))
    return (quality * given_strength).sum(scene) / given_strength.sum(scene)


def heat_loss(sources: Tensor, fused: Tensor) -> Tensor:
    """How far the result falls below the infrared, where that is hot and the visible is darker."""
    infrared, visible = sources.chunk(2, 2)
    mean, spread = infrared.mean(_SCENE, keepdim=True), infrared.std(_SCENE, keepdim=True)
    hot = ((infrared - mean) / (spread + _GREY_LEVEL) - 1).clamp(0, 1)
    unseen = (5 * (infrared - visible)).clamp(0, 1)
    return (hot * unseen * (infrared - fused).relu()).mean()


def _gradients(images: Tensor) -> Tensor:
    """Across and down, along a new first axis."""
    return torch.stack(sobel(images.flatten(0, 1))).unflatten(1, images.shape[:2])
