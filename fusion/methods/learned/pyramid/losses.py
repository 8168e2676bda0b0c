"""Losses on the fused image. Maps are (count, channels, rows, cols), with the infrared first."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from fusion._support.curves import between, ramp
from fusion.engine.warmth.cells import CELL
from fusion.methods.learned.fused_losses import edges_kept
from fusion.methods.learned.pyramid.network import Pyramids, enlarged

_GREY_LEVEL = 1 / 255
_EYE_NOISE = 0.005
_FIDELITY_SCALES = (1, 8), (4, 4), (8, 2)
"""A reduction, and the side of the windows on it."""


def loss_terms(pairs: Tensor, pyramids: Pyramids, unclipped: Tensor) -> dict[str, Tensor]:
    mixer, curved = pyramids.mixer, pyramids.levels[0]
    tone, (infrared, visible) = mixer.tone, curved.chunk(2, 1)
    fused, dim = tone.clipped(unclipped), 1 - tone.daylight
    background, by_day = (enlarged(m, CELL, pairs) for m in (mixer.bodies.background, mixer.by_day))
    heat = (infrared - background).relu()
    # A curve of each pixel's two values, so it has no halo.
    added = between(infrared, by_day * heat, tone.daylight)
    wanted = between(tone.summed(infrared, visible), visible + added, tone.daylight)
    dazzled_by_day = tone.daylight * tone.dazzled * tone.whiteness(visible)
    error = (fused - tone.clipped(wanted)) * (1 - dazzled_by_day)
    is_hot = dim * ramp(infrared, 0.1, 0.3) * ramp(pairs[:, :1] - pairs[:, 1:], 0.1, 0.2)
    gradients = _gradients(fused)
    return {
        "tone": ((1.5 + 4 * heat) * error.abs()).mean(),
        "halo": _gradients(avg_pool2d(error, 4)).abs().mean(),
        "edges": 1 - edges_kept(_gradients(pairs), gradients, (1, 2, 3)).mean(),
        "fidelity": (dim.flatten() * (1 - _fidelity(pairs, fused))).mean(),
        "heat": (is_hot * (pairs[:, :1] - fused).relu()).mean(),
        "burn": (heat * (unclipped - 1 + tone.softness / 2).relu()).mean(),
        "glare": (tone.dazzled.flatten() * _lost_in_glare(pairs, fused)).mean(),
    }


def _lost_in_glare(pairs: Tensor, fused: Tensor) -> Tensor:
    """How far each crop falls short of a `glare_detail` of 1."""
    white = (max_pool2d(-pairs[:, 1:], 4, 2, 1) < -235 / 255)[..., 1:-1, 1:-1]
    given, kept = (white * _gradients(avg_pool2d(maps, 2)) for maps in (pairs[:, :1], fused))
    shortfall = (given * (given - kept)).sum(0).relu().sum((1, 2, 3))
    return shortfall / (given.square().sum((0, 2, 3, 4)) + 100 * (16 * _GREY_LEVEL) ** 2)


def _fidelity(pairs: Tensor, fused: Tensor) -> Tensor:
    """A cheap form of the metric `viff`, for each crop, that earns nothing above 1."""
    shares = []
    for reduction, side in _FIDELITY_SCALES:
        x, y = (avg_pool2d(maps, reduction) for maps in (pairs, fused))
        mean_x, mean_y, xx, yy, xy = (avg_pool2d(m, side) for m in (x, y, x * x, y * y, x * y))
        variance, covariance = (xx - mean_x**2).relu() + 1e-6, (xy - mean_x * mean_y).relu()
        gain = covariance / variance
        residual = (yy - mean_y**2 - gain * covariance).relu()
        weaker = gain.argmin(1, keepdim=True)
        kept, present = (
            ratio.gather(1, weaker).log1p().sum((1, 2, 3))
            for ratio in (gain * covariance / (residual + _EYE_NOISE), variance / _EYE_NOISE)
        )
        shares.append(((kept + 0.5) / (present + 0.5)).clamp(max=1))
    return torch.stack(shares).mean(0)


def _gradients(maps: Tensor) -> Tensor:
    """Sobel's, across and down, along a new first axis. On one channel, slices beat convolution."""
    across, down = maps[..., 2:] - maps[..., :-2], maps[..., 2:, :] - maps[..., :-2, :]
    across, down = across[..., 1:, :] + across[..., :-1, :], down[..., 1:] + down[..., :-1]
    return torch.stack([across[..., 1:, :] + across[..., :-1, :], down[..., 1:] + down[..., :-1]])
