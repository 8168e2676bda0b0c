"""Kovesi's phase congruency: where the waves of all scales are in step, whatever the contrast.

The filters and the moments keep the quirks of the code behind published `q_p` figures.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats, Mask
from fusion._support.compiled import kernel
from fusion.quality.metrics.tiles import Grey

Waves = NDArray[np.complexfloating[Any, Any]]

EPSILON = 1e-4
_SCALES, _ORIENTATIONS = 4, 6
_SHORTEST_WAVELENGTH, _WAVELENGTH_RATIO, _BANDWIDTH = 3, 2.1, 0.55
_ANGULAR_SIGMA = math.pi / _ORIENTATIONS / 1.2
# The mean of Rayleigh noise and two of its deviations, rescaled for this measure of energy.
_NOISE_MARGIN = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
_NEGLIGIBLE_GAIN = 1e-12  # Smaller ones lead to denormal floats, which are very slow.


def congruency_maps(planes: Sequence[Grey], valid: Mask) -> list[AnyFloats]:
    """For each plane, its congruency and the larger and the smaller moment, as (3, rows, cols)."""
    from scipy.fft import fft2, ifft2

    # No filter passes the mean, and without it a flat image leaves no rounding noise.
    spectra = [fft2(plane - np.float32(plane.mean())) for plane in planes]
    sums = [np.zeros((5, valid.size), np.float32) for _ in planes]
    waves = np.empty((_SCALES, *valid.shape), np.complex64)
    for angle, filters in _filter_bank(valid.shape):
        noise_gain = _noise_gain(filters)
        for spectrum, totals in zip(spectra, sums, strict=True):
            np.multiply(filters, spectrum, out=waves)
            responses = ifft2(waves, overwrite_x=True).reshape(_SCALES, -1)
            threshold = noise_gain * math.sqrt(_median_power(responses[0], valid))
            _add_orientation(responses, np.float32(threshold), angle, totals)
    return [_maps(sums.pop(0)).reshape(3, *valid.shape) for _ in planes]


def _filter_bank(shape: tuple[int, ...]) -> Iterator[tuple[float, AnyFloats]]:
    """Each orientation's angle and its log-Gabor filters, (scales, rows, cols) in DFT order."""
    (down, shifted_down), (across, shifted_across) = map(_frequencies, shape)
    radius = np.hypot(down[:, None], across)
    radius[0, 0] = 1
    low_pass = 1 / (1 + (np.hypot(shifted_down[:, None], shifted_across) / 0.45).clip(0.1) ** 30)
    low_pass[0, 0] = 0
    wavelengths = _SHORTEST_WAVELENGTH * _WAVELENGTH_RATIO ** np.arange(_SCALES, dtype=np.float32)
    octaves = np.log(wavelengths[:, None, None] * radius)
    rings = low_pass * np.exp(octaves**2 / (-2 * math.log(_BANDWIDTH) ** 2))
    rings *= rings > _NEGLIGIBLE_GAIN
    direction = np.arctan2(-down[:, None], across)
    for angle in (math.pi * n / _ORIENTATIONS for n in range(_ORIENTATIONS)):
        turn = np.abs(direction - angle)
        filters = rings * np.exp(np.minimum(turn, 2 * math.pi - turn) ** 2 / -2 / _ANGULAR_SIGMA**2)
        filters *= filters > _NEGLIGIBLE_GAIN
        yield angle, filters


def _frequencies(size: int) -> tuple[AnyFloats, AnyFloats]:
    """An axis for the rings, and one for the low-pass. They differ for odd sizes."""
    cycles = np.fft.fftfreq(size).astype(np.float32)
    if size % 2 == 0:
        return cycles, cycles
    return cycles * (size / max(size - 1, 1)), np.roll(cycles, -1)


def _noise_gain(filters: AnyFloats) -> float:
    """From the median amplitude at the finest scale to the energy that noise alone would reach."""
    finest = float(np.square(filters[0]).sum())
    total = filters.sum(axis=0)
    # By Parseval's theorem, the energy of the real part of a filter is that of its even part.
    even = (total + np.roll(total[::-1, ::-1], 1, axis=(0, 1))) / 2
    return _NOISE_MARGIN * math.sqrt(np.square(even).sum() / (math.log(2) * finest or 1))


def _median_power(response: Waves, valid: Mask) -> float:
    power = (np.square(response.real) + np.square(response.imag))[valid.ravel()]
    middle = len(power) // 2
    power.partition(middle)  # np.median partitions at several places, which is not vectorised.
    return float(power[middle] if len(power) % 2 else (power[:middle].max() + power[middle]) / 2)


@kernel(reorder_sums=True)
def _add_orientation(
    responses: Waves, threshold: np.float32, angle: float, sums: AnyFloats
) -> None:
    """Add to the sums of energy and amplitude, and of the moments along x, y and both."""
    cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
    zero, epsilon = np.float32(0), np.float32(EPSILON)
    for i in range(responses.shape[1]):
        real = imaginary = amplitude = strongest = energy = zero
        for scale in range(_SCALES):
            wave = responses[scale, i]
            size = np.sqrt(wave.real * wave.real + wave.imag * wave.imag)
            real, imaginary = real + wave.real, imaginary + wave.imag
            amplitude, strongest = amplitude + size, max(strongest, size)
        for scale in range(_SCALES):
            wave = responses[scale, i]
            in_step = wave.real * real + wave.imag * imaginary
            energy += in_step - abs(wave.imag * real - wave.real * imaginary)
        energy = energy / (np.sqrt(real * real + imaginary * imaginary) + epsilon) - threshold
        sums[1, i] += amplitude
        if energy > 0:
            spread = amplitude / (np.float32(_SCALES) * (strongest + epsilon))
            energy /= np.float32(1) + np.exp(np.float32(5) - np.float32(10) * spread)
            square = (energy / amplitude) ** 2
            sums[0, i] += energy
            sums[2, i] += square * cos * cos
            sums[3, i] += square * sin * sin
            sums[4, i] += square * cos * sin


def _maps(sums: AnyFloats) -> AnyFloats:
    energy, amplitude, xx, yy, xy = sums
    mean = (xx + yy) / 6
    # True principal moments would divide xy by 1.5.
    half_gap = (np.sqrt(np.square(xy / 6) + np.square((xx - yy) / 3)) + EPSILON) / 2
    return np.stack([energy / (amplitude + EPSILON), mean + half_gap, mean - half_gap])
