"""Dust and hot pixels, which stay where they are on the sensor while the scene moves.

They hold an alignment back. Once frames are aligned, each leaves a trail, since it is sharp in all.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from fusion._support.arrays import Floats
from fusion.engine.colour import luminance
from fusion.engine.tiles import Region, Tile, cut_tiles, grown, relative
from fusion.sources.masks import Rectangle
from fusion.sources.ranges import Range
from fusion.sources.resampling import Affine
from fusion.sources.source import Source

_LEAST_FRAMES = 5  # In fewer, the scene's own detail stays in place by chance.
_BACKGROUND_SIDE = 21
_LARGEST_SIDE = 16
_LEAST_CONTRAST = 10 / 255
_TIMES_ITS_SURROUNDINGS = 5
_SURROUNDINGS = 6
_FRINGE = 2  # Resampling spreads a speck by this much.
_MOST_SPECKS = 256
_TILE_SIDE = 1024


def find_specks(frames: Sequence[Source], value_range: Range) -> list[Rectangle]:
    """Small spots that stand alone, at one place in the frames. Some may be the scene's own."""
    if len(frames) < _LEAST_FRAMES:
        return []
    tiles = cut_tiles(frames[0].shape, _TILE_SIDE, halo=2 * _BACKGROUND_SIDE)
    spots = [spot for tile in tiles for spot in _spots_of_the_mean(frames, value_range, tile)]
    strongest = sorted(spots, key=lambda spot: -spot[0])[:_MOST_SPECKS]
    return [
        Rectangle(cols.start, rows.start, cols.stop - cols.start, rows.stop - rows.start)
        for _, spot in strongest
        if _is_in_most_frames(frames, value_range, spot)
        for rows, cols in [grown(spot, _FRINGE, frames[0].shape)]
    ]


def seen_around(specks: Sequence[Rectangle], transforms: Sequence[Affine]) -> list[Rectangle]:
    """The specks that the scene moves clear of, so that another frame shows what they hide."""
    paths = (np.array([place_of(speck, each) for each in transforms]) for speck in specks)
    return [
        speck
        for speck, path in zip(specks, paths, strict=True)
        if (np.ptp(path[:, :2], axis=0) >= path[:, 2:].max(axis=0)).any()
    ]


def place_of(speck: Rectangle, to_frame: Affine) -> Rectangle:
    """Where a frame's speck lies in the scene."""
    centre = np.array([speck.x + speck.width / 2]), np.array([speck.y + speck.height / 2])
    [x], [y] = to_frame.inverse()(*centre)
    return speck._replace(x=round(x - speck.width / 2), y=round(y - speck.height / 2))


def _spots_of_the_mean(
    frames: Sequence[Source], value_range: Range, tile: Tile
) -> Iterator[tuple[float, Region]]:
    total = sum(_plane(frame, value_range, tile.read) for frame in frames)
    mean = np.asarray(total) / np.float32(len(frames))
    levels = np.rint(255 * mean.clip(0, 1)).astype(np.uint8)
    contrast = np.abs(mean - cv2.medianBlur(levels, _BACKGROUND_SIDE) / np.float32(255))
    _, _, boxes, _ = cv2.connectedComponentsWithStats((contrast > _LEAST_CONTRAST).view(np.uint8))
    (rows, cols), (top, left) = tile.keep, (span.start for span in tile.read)
    for x, y, width, height, _ in boxes[1:].tolist():
        is_ours = rows.start <= y < rows.stop and cols.start <= x < cols.stop
        if is_ours and max(width, height) <= _LARGEST_SIDE:
            spot = np.s_[y : y + height, x : x + width]
            peak = float(contrast[spot].max())
            around = grown(spot, _SURROUNDINGS, (contrast.shape[0], contrast.shape[1]))
            ring = _without(contrast[around], relative(spot, around))
            if ring.size and peak > _TIMES_ITS_SURROUNDINGS * np.percentile(ring, 80):
                yield peak, np.s_[top + y : top + y + height, left + x : left + x + width]


def _is_in_most_frames(frames: Sequence[Source], value_range: Range, spot: Region) -> bool:
    """And with much the same contrast: a point of the scene fades as it goes out of focus."""
    around = grown(spot, _FRINGE, frames[0].shape)
    inside = relative(spot, around)
    crops = (_plane(frame, value_range, around) for frame in frames)
    contrasts = np.array([crop[inside].mean() - _without(crop, inside).mean() for crop in crops])
    weak, strong = np.percentile(contrasts * np.sign(contrasts.mean()), [10, 75])
    return bool(weak > strong / 2 > 0)


def _plane(frame: Source, value_range: Range, region: Region) -> Floats:
    return np.nan_to_num(luminance(value_range.to_unit(frame.read(region).values)), copy=False)


def _without(plane: Floats, hole: Region) -> Floats:
    kept = np.ones(plane.shape, bool)
    kept[hole] = False
    return plane[kept]
