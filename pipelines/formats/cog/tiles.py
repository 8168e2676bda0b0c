"""A tile as a worker stages it: a head that lists its blocks, and then the blocks.

Each row of blocks is one run of bytes, so the last step reads it in one request.
"""

import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from isal.isal_zlib import crc32

from fusion.engine.tiles import cut_tiles
from fusion.sources.source import Image, Pixels, both
from pipelines.errors import DamagedTileError
from pipelines.formats.cog.blocks import filled, halved, image_block, mask_block
from pipelines.formats.cog.layout import Layout
from pipelines.storage import Read, Span

_MARK = b"nfblock1"
_PREFIX = struct.Struct("<8sQI")  # The mark, and the head's length and checksum.


class Block(NamedTuple):
    level: int
    row: int
    col: int
    image: Span
    mask: Span | None
    """None where it has no gap, or gaps hold a value."""


def encode_tile(
    layout: Layout, corner: tuple[int, int], pixels: Pixels, notes: Mapping[str, Image]
) -> bytes:
    """The tile whose top left is at `corner`. `notes` travel with it."""
    valid_count = pixels.values[..., 0].size if pixels.valid is None else pixels.valid.sum()
    head = {f"note {name}": np.array(note) for name, note in notes.items()}
    head |= {"corner": np.array(corner), "valid count": np.array(valid_count)}
    return _encode(layout, range(layout.tile_levels), corner, pixels, head)


def encode_rest(layout: Layout, pixels: Pixels) -> bytes:
    """The overviews that no tile holds whole blocks of, from the first of them."""
    return _encode(layout, range(layout.tile_levels, layout.levels), (0, 0), pixels, {})


class StoredTile:
    """It reads the head alone."""

    def __init__(self, read: Read) -> None:
        prefix = read(0, _PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MARK):
            raise DamagedTileError
        _, length, checksum = _PREFIX.unpack(prefix)
        self._head = safetensors.numpy.load(_checked(read, _PREFIX.size, length, checksum))
        self._read, self._start = read, _PREFIX.size + length

    @property
    def corner(self) -> tuple[int, int]:
        top, left = self._head["corner"].tolist()
        return top, left

    @property
    def valid_count(self) -> int:
        return int(self._head["valid count"])

    @property
    def notes(self) -> dict[str, Image]:
        named = self._head.items()
        return {key.removeprefix("note "): note for key, note in named if key.startswith("note ")}

    def take_rest(self) -> Pixels:
        """Its part of the first overview that it has no blocks of."""
        return Pixels(self._head.pop("rest"), self._head.pop("rest valid", None))

    def blocks(self) -> Iterator[Block]:
        runs: list[Callable[[], bytes]] = []
        start = self._start
        for length, checksum in self._head["runs"].tolist():
            runs.append(partial(_checked, self._read, start, length, checksum))
            start += length
        for level, row, col, run, at, size, mask_size in self._head["blocks"].tolist():
            mask = Span(runs[run], at + size, mask_size) if mask_size else None
            yield Block(level, row, col, Span(runs[run], at, size), mask)


def _encode(
    layout: Layout, levels: range, corner: tuple[int, int], pixels: Pixels, head: dict[str, Image]
) -> bytes:
    parts: list[bytes] = []
    runs: list[tuple[int, int]] = []  # The length of each, and its checksum.
    blocks = []
    for level in levels:
        side, values = layout.block_side(level), filled(pixels, layout.fill)
        masked = pixels.valid if layout.fill is None else None
        top, left = (start >> level for start in corner)
        for _, (rows, cols) in cut_tiles((values.shape[0], values.shape[1]), side):
            length, checksum = runs.pop() if cols.start else (0, 0)
            valid = None if masked is None else both(masked[rows, cols])
            image = image_block(values[rows, cols], side)
            mask = b"" if valid is None else mask_block(valid, side)
            place = level, (top + rows.start) // side, (left + cols.start) // side
            blocks.append((*place, len(runs), length, len(image), len(mask)))
            parts += image, mask
            runs.append((length + len(image) + len(mask), crc32(mask, crc32(image, checksum))))
        if level + 1 < layout.levels:
            pixels = halved(pixels)

    if levels.stop < layout.levels:
        head["rest"] = np.ascontiguousarray(pixels.values)
        if pixels.valid is not None:
            head["rest valid"] = np.ascontiguousarray(pixels.valid)
    head |= {"blocks": np.array(blocks), "runs": np.array(runs)}
    packed = safetensors.numpy.save(head)
    return b"".join([_PREFIX.pack(_MARK, len(packed), crc32(packed)), packed, *parts])


def _checked(read: Read, start: int, length: int, checksum: int) -> bytes:
    data = read(start, length)
    if len(data) != length or crc32(data) != checksum:
        raise DamagedTileError
    return data
