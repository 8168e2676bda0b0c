"""Which values of a source stand for black and for white."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.compiled import for_kernels, kernel
from fusion.engine.tiles import cut_tiles
from fusion.sources.source import Image, Pixels, Source, survey_regions

_PERCENTILES = (0.1, 99.9)
_SAMPLED_PIXELS = 500_000
_NOISE_DEVIATIONS_IN_RANGE = 100  # So that noise is never stretched past 2.5 grey levels.


class Range(NamedTuple):
    low: float
    high: float

    def to_unit(self, pixels: Image) -> NDArray[np.float32]:
        # float32 would round the counts of wider types before the offset is gone.
        unit = pixels.astype(np.promote_types(pixels.dtype, np.float32), order="C")
        if self.low:
            unit -= self.low
        unit /= self.high - self.low
        return unit.astype(np.float32, copy=False)

    def from_unit(self, unit: NDArray[np.float32], dtype: np.dtype[Any]) -> Image:
        wide = np.promote_types(dtype, np.float32).type
        gain, low = wide(self.high - self.low), wide(self.low)
        if dtype.kind == "f":
            return (unit * gain + low).astype(dtype, copy=False)
        if not (unit.flags.forc or np.moveaxis(unit, -1, 0).flags.c_contiguous):
            unit = unit.copy("K")
        pixels = np.empty_like(unit, dtype)
        least, most = map(wide, nominal_range(dtype))
        _round(for_kernels(unit.ravel("K")), gain, low, least, most, pixels.ravel("K"))
        return pixels


@kernel(allocates=False)
def _round(unit: Image, gain: Any, low: Any, least: Any, most: Any, pixels: Image) -> None:
    for place in range(len(unit)):
        count = np.rint(unit[place] * gain + low)
        pixels[place] = min(count, most) if count > least else least  # Also for NaN.


def nominal_range(dtype: np.dtype[Any]) -> Range:
    return Range(0, 1) if dtype.kind == "f" else Range(np.iinfo(dtype).min, np.iinfo(dtype).max)


def find_range(sources: Sequence[Source]) -> Range:
    """One range for the valid pixels of sources of one dtype.

    It is the dtype's for 8-bit data, however stored, and for deeper data that spans a good part
    of it. Otherwise it runs between two percentiles, widened so that noise stays faint.
    """
    dtype = sources[0].dtype
    nominal = nominal_range(dtype)
    if dtype.itemsize == 1:
        return nominal
    samples = [lines for source in sources for lines in _sample_lines(source, len(sources))]
    values = np.concatenate([lines[np.isfinite(lines)] for lines in samples])
    if values.size == 0:
        return nominal

    for widened in (nominal, Range(0, 255)) if dtype.kind == "f" else (nominal,):
        if _holds_8_bit_levels(values, widened):
            return widened
    low, high = map(float, np.percentile(values, _PERCENTILES, method="inverted_cdf"))
    if dtype.kind == "f":
        fills_nominal = low > -0.1 and high < 1.1 and high - low >= 1 / 16
    else:
        fills_nominal = high - low > (nominal.high - nominal.low) / 4
    if fills_nominal:
        return nominal

    noise = _noise_deviation(samples)
    finest_step = 1e-6 * max(abs(low), abs(high), 1e-6) if dtype.kind == "f" else 1
    shortfall = _NOISE_DEVIATIONS_IN_RANGE * max(noise, finest_step) - (high - low)
    margin = max(shortfall, 0) / 2
    return Range(low - margin, high + margin)


def _sample_lines(source: Source, sharing: int) -> list[Image]:
    """Evenly spaced rows of the survey's windows, as floats, with NaN for invalid pixels."""
    samples = [source.read(region) for region in survey_regions(source.shape)]
    if len(samples) > 1 and not any(map(_count_valid, samples)):
        tiles = (source.read(region) for region, _ in cut_tiles(source.shape, 1024))
        samples = [max(tiles, key=_count_valid)]
    # The count of bands is left out, so that grey gives one range in one band or in three.
    stride = 1 + sharing * sum(map(_count_valid, samples)) // _SAMPLED_PIXELS
    lines = [values[::stride].astype(float) for values, _ in samples]
    for line, (_, valid) in zip(lines, samples, strict=True):
        if valid is not None:
            line[~valid[::stride]] = np.nan
    return lines


def _count_valid(pixels: Pixels) -> int:
    return pixels.values[..., 0].size if pixels.valid is None else int(pixels.valid.sum())


def _holds_8_bit_levels(values: NDArray[np.float64], within: Range) -> bool:
    levels = (values - within.low) * (255 / (within.high - within.low))
    return bool(np.abs(levels - np.clip(np.rint(levels), 0, 255)).max() < 1e-4)


def _noise_deviation(samples: Sequence[Image]) -> float:
    """A robust estimate from second differences along lines, in which slopes leave no trace.

    It goes by the calmest quarter of them, so that a busy picture's texture is not taken for noise.
    """
    curvature = np.concatenate([np.abs(np.diff(lines[..., 0], n=2)).ravel() for lines in samples])
    curvature = curvature[np.isfinite(curvature)]
    return float(np.percentile(curvature, 25)) / (0.3186 * 6**0.5) if curvature.size else 0.0
