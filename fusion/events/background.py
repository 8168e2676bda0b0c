"""What a camera sees when nobody is there, at each time.

Frames are taken in blocks. What comes and goes is warmer than the ground, so a block's ground is
a low rank of its frames. Its background is the warmer of the coldest grounds before it and after
it. So what changes and stays, as a lamp, a parked car or a shutter's step, is background at once.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, repeat
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Mask
from fusion.engine.video.gain import Steadier, summary_of
from fusion.events.samples import Sample
from fusion.events.view import Match, View
from fusion.events.writing import writing_in
from fusion.sources.source import Image

BLOCK_SECONDS, BLOCKS_EACH_SIDE = 10, 3
_FRAMES_RANKED = 7
_FEWEST_RANKED = 5  # For the coldest and the warmest of them to be left out.


class Block:
    def __init__(self, samples: Sequence[Sample], ignored: Mask) -> None:
        self.samples, self.ignored = samples, ignored
        numbers = np.unique(np.linspace(0, len(samples) - 1, _FRAMES_RANKED).round())
        frames = [samples[int(number)].levels for number in numbers]
        view = max((View(frame, ignored) for frame in frames), key=len)
        frames = [frame for frame in frames if frame is not view.levels]
        self._steady = Steadier(summary_of(view.levels))
        frames = list(map(self._steady, frames))
        matches = list(map(view.match, frames))
        self.turns = Match.TURNED in matches or matches.count(Match.LOST) > len(matches) * 2 / 3
        same = (frame for frame, match in zip(frames, matches, strict=True) if match is Match.SAME)
        ranked = _ranked([view.levels, *same])
        trimmed = int(len(ranked) >= _FEWEST_RANKED)
        self.ground: Bytes = ranked[trimmed]
        self.unrest: Bytes = ranked[-1 - trimmed] - self.ground
        self._view = View(self.ground, ignored) if frames else view

    def grounds_like(self, blocks: Iterable["Block"]) -> dict["Block", Bytes]:
        """Of those that show the same view, at this block's gain."""
        steadied = {block: self._steady(block.ground) for block in blocks if not block.turns}
        return {key: own for key, own in steadied.items() if self._view.match(own) is Match.SAME}


class Background(NamedTuple):
    levels: Bytes
    unrest: Bytes
    """By how much each pixel keeps changing, as leaves and water do."""
    ignored: Mask


def with_backgrounds(
    frames: Iterable[tuple[float, Image]], ignored: Mask, *, is_sparse: bool, start: float
) -> Iterator[tuple[Sequence[Sample], Background | None]]:
    """Blocks of the samples that are not blank. Where the camera turns, there is no background.

    They have the shape of `ignored`. Frames that are far apart are a block each.
    """
    runs = groupby(
        frames, lambda each: each[0] if is_sparse else (each[0] - start) // BLOCK_SECONDS
    )
    blocks = filter(None, (_block_of(run, ignored) for _, run in runs))
    near = deque[Block | None](repeat(None, 2 * BLOCKS_EACH_SIDE), 2 * BLOCKS_EACH_SIDE + 1)
    for latest in chain(blocks, repeat(None, BLOCKS_EACH_SIDE)):
        near.append(latest)
        if block := near[BLOCKS_EACH_SIDE]:
            window = list(near)
            sides = window[:BLOCKS_EACH_SIDE], window[BLOCKS_EACH_SIDE + 1 :]
            yield block.samples, _background(block, [list(filter(None, side)) for side in sides])
            block.samples = block.samples[:1]  # The others are not needed again.


def _block_of(frames: Iterator[tuple[float, Image]], ignored: Mask) -> Block | None:
    first = next(frames)
    samples = (Sample.of(time, plane, ignored.shape) for time, plane in chain([first], frames))
    if shown := [sample for sample in samples if not sample.is_blank]:
        return Block(shown, ignored | writing_in(first[1], ignored.shape))
    return None


def _background(block: Block, sides: Sequence[Sequence[Block]]) -> Background | None:
    alike = [grounds for side in sides if (grounds := block.grounds_like(side))]
    if block.turns or (len(block.samples) == 1 and any(sides) and not alike):
        return None
    coldest = [np.minimum.reduce([block.ground, *side.values()]) for side in alike]
    unrests = [block.unrest, *(other.unrest for side in alike for other in side)]
    # One block's unrest may be a visitor's. What is restless for half a minute is not.
    unrest = _ranked(unrests)[len(unrests) // 4] * np.uint8(len(unrests) > 2)
    return Background(
        np.maximum.reduce(coldest or [block.ground]),
        np.asarray(cv2.dilate(unrest, np.ones((3, 3), np.uint8))),
        np.logical_or.reduce([each.ignored for each in (block, *chain(*alike))]),
    )


def _ranked(planes: Sequence[Bytes]) -> list[Bytes]:
    """Sorted for each pixel. For so few, whole planes compare far faster than numpy sorts."""
    ranked: list[Bytes] = []
    for plane in planes:
        for rank, other in enumerate(ranked):
            ranked[rank], plane = np.minimum(other, plane), np.maximum(other, plane)
        ranked.append(plane)
    return ranked
