"""Differentiable operators on (count, channels, rows, cols) that networks and losses share."""

import torch
from torch import Tensor
from torch.nn import functional

_SSIM_SIDE, _SSIM_SIGMA = 11, 1.5
_SSIM_STABILISERS = 0.01**2, 0.03**2


def trim(maps: Tensor, margin: int) -> Tensor:
    return maps[..., margin:-margin, margin:-margin]


def sobel(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's gradient across and down, one pixel smaller on every side."""
    channels = int(maps.shape[1])  # An export must know the shape of the taps.
    taps = maps.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]).repeat(channels, 1, 1, 1)
    across = functional.conv2d(maps, taps, groups=channels)
    return across, functional.conv2d(maps, taps.mT, groups=channels)


def sobel_magnitude(maps: Tensor) -> Tensor:
    across, down = sobel(maps)
    return across.abs() + down.abs()


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Each channel's mean structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004)."""
    products = torch.stack([first, second, first * first + second * second, first * second])
    rows, cols = (_gaussian_windows(size, first) for size in first.shape[2:])
    with torch.autocast(first.device.type, enabled=False):  # Faint variances vanish in halves.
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
