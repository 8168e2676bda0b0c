"""Holding the offset that a catalogue or a name gave a scene against its pixels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from fusion.engine.tiles import Region, Shape
from fusion.sources.source import Image, Source
from pipelines.formats.contents import sampled
from pipelines.formats.picture import Picture
from pipelines.readers import reader_for
from pipelines.readers.interface import Verdict
from pipelines.spec import METADATA, SceneSpec

_WINDOW_SIDE = 256


def verified(
    spec: SceneSpec, pictures: Sequence[Picture], sources: Sequence[Source]
) -> tuple[list[Picture], Verdict]:
    """With the offset that their pixels prove. `sources` are the parts of them that are fused."""
    if not spec.options.task.sharpens or METADATA in spec.parts[-1].companions:
        return list(pictures), Verdict()
    bands = [band for picture in pictures for band in picture.bands]
    verdict = reader_for(spec.sensor).verify(
        spec.parts[-1], bands, lambda: [band for source in sources for band in _counts(source)]
    )
    if (offset := verdict.offset) is not None:
        pictures = [
            replace(each, bands=tuple(band._replace(offset=offset) for band in each.bands))
            for each in pictures
        ]
    return list(pictures), verdict


def _counts(source: Source) -> Image:
    """As (bands, pixels)."""

    def with_data(region: Region) -> Image:
        values, valid = source.read(region)
        return values if valid is None else values[valid]

    return sampled(with_data, _windows(source.shape)).T


def _windows(shape: Shape) -> list[Region]:
    """Only four, since every worker that gets a tile of the scene reads them again."""

    def spans(size: int) -> list[slice]:
        starts = {max(size * quarter // 4 - _WINDOW_SIDE // 2, 0) for quarter in (1, 3)}
        return [slice(start, min(start + _WINDOW_SIDE, size)) for start in sorted(starts)]

    return list(product(spans(shape[0]), spans(shape[1])))
