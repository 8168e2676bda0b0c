"""The last step: a header, and the tiles' blocks in the order that a COG has them."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import LONG, LONG8, SHORT

from fusion.errors import InputError
from fusion.sources.source import Pixels, both
from pipelines.formats.cog.blocks import FRAME, mask_block
from pipelines.formats.cog.layout import Layout
from pipelines.formats.cog.tags import Tags
from pipelines.formats.cog.tiles import StoredTile, encode_rest
from pipelines.storage import Span, Spliced

_LARGEST_CLASSIC_BYTES = 2**32 - 2**26  # The rest is room for the header.
_REDUCED, _MASK = 1, 4  # Flags of a directory's kind.
_NODATA = 42113
_TAGS_OF_OVERVIEWS = {
    *(Base.BitsPerSample, Base.Compression, Base.PhotometricInterpretation, Base.SamplesPerPixel),
    *(Base.PlanarConfiguration, Base.Predictor, Base.ExtraSamples, Base.SampleFormat, _NODATA),
}
_TAGS_OF_MASKS: Tags = {
    Base.BitsPerSample: (SHORT, 1),
    Base.Compression: (SHORT, 8),
    Base.PhotometricInterpretation: (SHORT, 4),
    Base.SamplesPerPixel: (SHORT, 1),
    Base.PlanarConfiguration: (SHORT, 1),
}
_PROMISES = (
    "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)

Directory = tuple[int, bool]
"""A level, and whether it is that level's mask."""


def join_tiles(
    layout: Layout, tiles: Sequence[StoredTile], describe: Callable[[float | None], Tags]
) -> Spliced:
    """The file, which reads its blocks from the tiles. `describe` is given its nodata value."""
    valid_count = sum(tile.valid_count for tile in tiles)
    if not valid_count:
        raise InputError("no pixel has data in every source")
    has_gaps = valid_count < math.prod(layout.shape)
    has_mask = has_gaps and layout.fill is None
    blocks = [block for tile in tiles for block in tile.blocks()]
    if layout.tile_levels < layout.levels:
        rest = Spliced.of_bytes(encode_rest(layout, _rest_of(layout, tiles)))
        blocks += StoredTile(rest.read).blocks()

    spans: list[tuple[Directory, Span]] = []
    for block in sorted(blocks, key=lambda block: (-block.level, block.row, block.col)):
        spans.append(((block.level, False), block.image))
        if has_mask:
            spans.append(
                ((block.level, True), block.mask or _no_gap(layout.block_side(block.level)))
            )
    tags = describe(layout.fill if has_gaps or layout.nodata is not None else None)
    # A header's length does not depend on where the blocks start.
    header = _header(layout, tags, spans, len(_header(layout, tags, spans, 0)))
    return Spliced([Span.of(header), *(span for _, span in spans)], ".tif")


def _rest_of(layout: Layout, tiles: Sequence[StoredTile]) -> Pixels:
    shape = layout.shape_at(layout.tile_levels)
    values, valid = np.empty((*shape, layout.bands), layout.dtype), np.ones(shape, bool)
    for tile in tiles:
        part, (top, left) = tile.take_rest(), (at >> layout.tile_levels for at in tile.corner)
        region = np.s_[top : top + part.values.shape[0], left : left + part.values.shape[1]]
        values[region], valid[region] = part.values, True if part.valid is None else part.valid
    return Pixels(values, both(valid))


@cache
def _no_gap(side: int) -> Span:
    return Span.of(mask_block(np.ones((side, side), bool), side))


def _header(
    layout: Layout, tags: Tags, spans: Sequence[tuple[Directory, Span]], start: int
) -> bytes:
    """GDAL's promises of order, and the directories of the image, its mask and the overviews."""
    is_big = sum(span.size for _, span in spans) > _LARGEST_CLASSIC_BYTES
    places: dict[Directory, list[tuple[int, int]]] = {}
    for directory, span in spans:
        places.setdefault(directory, []).append((start + FRAME, span.size - 2 * FRAME))
        start += span.size

    promises = _PROMISES + ("MASK_INTERLEAVED_WITH_IMAGERY=YES\n" if (0, True) in places else "")
    ghost = f"GDAL_STRUCTURAL_METADATA_SIZE={len(promises):06d} bytes\n{promises}".encode()
    mark, pointer = (b"II+\0\x08\0\0\0", 8) if is_big else (b"II*\0", 4)
    header, link = bytearray(mark + bytes(pointer) + ghost), len(mark)
    for level, is_mask in sorted(places, key=lambda each: (each[0] > 0, each[1], each[0])):
        header += bytes(len(header) % 2)
        header[link : link + pointer] = len(header).to_bytes(pointer, "little")
        directory_tags = _tags_of(layout, tags, level, is_mask)
        offsets, sizes = zip(*places[level, is_mask], strict=True)
        directory_tags[Base.TileOffsets] = LONG8 if is_big else LONG, offsets
        directory_tags[Base.TileByteCounts] = LONG, sizes
        entries = ImageFileDirectory_v2(mark + bytes(pointer))
        for tag, (kind, value) in directory_tags.items():
            entries.tagtype[tag], entries[tag] = kind, value
        link = len(header) + (8 + 20 * len(entries) if is_big else 2 + 12 * len(entries))
        header += entries.tobytes(len(header))
    return bytes(header)


def _tags_of(layout: Layout, tags: Tags, level: int, is_mask: bool) -> Tags:
    own = {tag: entry for tag, entry in tags.items() if not level or tag in _TAGS_OF_OVERVIEWS}
    (rows, cols), side = layout.shape_at(level), layout.block_side(level)
    sizes = {Base.ImageLength: rows, Base.ImageWidth: cols}
    sizes |= {Base.TileLength: side, Base.TileWidth: side}
    if kind := (_REDUCED if level else 0) | (_MASK if is_mask else 0):
        sizes[Base.NewSubfileType] = kind
    return (_TAGS_OF_MASKS if is_mask else own) | {tag: (LONG, size) for tag, size in sizes.items()}
