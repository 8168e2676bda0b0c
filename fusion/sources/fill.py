"""Finding fill that no tag declares: a value that stands for no data."""

from functools import cache

import numpy as np

from fusion.engine.tiles import Region, Shape
from fusion.sources.source import Image, Source

_USUAL_FILLS = (-999, -9999, -28672, -32767, -32768, -99999, -999999, -(2**31), 1 - 2**31)
_HUGE = 1e30  # Floats use their largest value, rounded in many ways.
_LOWEST_MEASURED = -1024  # Air, in a CT.
_CORNER_SIDE, _RIM_SIDE = 4, 64
_LEAST_FILL, _LEAST_DATA = 0.01, 0.05
_LEAST_STEPS = 2.0
"""How far data beside fill is from it, in mean steps between neighbours within the data."""
_LEAST_COUNTS = 4


def usual_fill(source: Source, regions: list[Region]) -> float | None:
    """A value such as -9999, wherever it stands, if it lies far from all other values."""
    if source.dtype.kind == "u" or source.dtype.itemsize == 1:
        return None
    parts = [v.ravel() if ok is None else v[ok].ravel() for v, ok in map(source.read, regions)]
    values = np.concatenate(parts)
    for fill in (float(values.min(initial=0)), float(values.max(initial=0))):
        if fill in _USUAL_FILLS or abs(fill) > _HUGE:
            others = values[values != fill].astype(float)
            if others.size == 0 or np.abs(others - fill).min() > min(abs(fill), _HUGE) / 2:
                return fill
    return None


def collar(source: Source, regions: list[Region], *, is_on_map: bool) -> float | None:
    """One exact value that fills a corner, and at whose rim the data breaks off.

    A black sky or a burnt-out cloud fades into its neighbours. A letterbox does not, so off a map
    the value must be one that no camera gives.
    """
    if not is_on_map and (source.dtype.kind == "u" or source.dtype.itemsize == 1):
        return None
    samples = cache(lambda: [source.read(region).values for region in regions])
    for corner in _corners(source.shape):
        values, valid = source.read(corner)
        if valid is not None or (values != (fill := float(values.flat[0]))).any():
            continue
        data = np.concatenate([part[_holds_data(part, fill)] for part in samples()])
        share = len(data) / sum(part[..., 0].size for part in samples())
        if not _LEAST_DATA <= share <= 1 - _LEAST_FILL or (fill and data.min() < fill < data.max()):
            continue
        is_decibels = fill == 0 and np.median(data) < 0
        if is_on_map or is_decibels or fill < _LOWEST_MEASURED:
            fullest = np.argmax([_holds_data(part, fill).mean() for part in samples()])
            rim = source.read(_rim(source, corner, regions[fullest], fill)).values
            if _breaks_off([*samples(), rim], fill):
                return fill
    return None


def _breaks_off(windows: list[Image], fill: float) -> bool:
    pairs = [_neighbours(window, fill) for window in windows]
    gaps, steps = (np.concatenate(each) for each in zip(*pairs, strict=True))
    if not (len(gaps) and len(steps) and (step := steps.mean())):
        return False
    least = max(_LEAST_STEPS * step, 0 if windows[0].dtype.kind == "f" else _LEAST_COUNTS)
    return bool(np.percentile(gaps, 10) > least)


def _corners(shape: Shape) -> list[Region]:
    rows, cols = ([_span(0, size, _CORNER_SIDE), _span(size, size, _CORNER_SIDE)] for size in shape)
    return [(down, across) for down in rows for across in cols]


def _span(middle: float, size: int, side: int) -> slice:
    start = max(min(int(middle) - side // 2, size - side), 0)
    return slice(start, min(start + side, size))


def _holds_data(values: Image, fill: float) -> Image:
    return (values != fill).any(axis=2) & np.isfinite(values).all(axis=2)


def _rim(source: Source, corner: Region, data: Region, fill: float) -> Region:
    """A window where the fill ends, found by halving the way from its corner to some data."""

    def around(point: Image, side: int) -> Region:
        return _span(point[0], source.shape[0], side), _span(point[1], source.shape[1], side)

    outer, inner = (np.array([(s.start + s.stop) / 2 for s in end]) for end in (corner, data))
    while np.abs(inner - outer).max() > _RIM_SIDE / 4:
        middle = (outer + inner) / 2
        has_data = _holds_data(source.read(around(middle, 1)).values, fill).any()
        outer, inner = (outer, middle) if has_data else (middle, inner)
    return around((outer + inner) / 2, _RIM_SIDE)


def _neighbours(values: Image, fill: float) -> tuple[Image, Image]:
    """How far adjacent pixels differ: across the fill's rim, and within the data."""
    gaps, steps = [], []
    for image in (values.astype(float), values.swapaxes(0, 1).astype(float)):
        is_data, is_fill = _holds_data(image, fill), (image == fill).all(axis=2)
        differences = np.abs(np.diff(image, axis=0)).max(axis=2)
        gaps.append(differences[is_data[1:] & is_fill[:-1] | is_fill[1:] & is_data[:-1]])
        steps.append(differences[is_data[1:] & is_data[:-1]])
    return np.concatenate(gaps), np.concatenate(steps)
