"""A file that is nowhere whole: its bytes are fetched from their places as they are read."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple, cast

from pipelines.storage.reader import RangedFile

Read = Callable[[int, int], bytes]
"""From a start and a length, to those bytes."""

_FETCHES_KEPT = 8
_FILE_SPAN_BYTES = 4 * 2**20


class Span(NamedTuple):
    """A part of what `fetch` gives. Spans that follow one another may share one fetch."""

    fetch: Callable[[], bytes]
    start: int
    size: int

    @classmethod
    def of(cls, data: bytes) -> "Span":
        return cls(lambda: data, 0, len(data))


class Spliced:
    """Several threads may read it at once."""

    def __init__(self, spans: Sequence[Span], suffix: str = "") -> None:
        self._spans, self.suffix = spans, suffix
        self._starts = [0, *accumulate(span.size for span in spans)]
        self.size = self._starts[-1]
        self._fetched = lru_cache(_FETCHES_KEPT)(lambda fetch: memoryview(fetch()))

    @classmethod
    def of_bytes(cls, data: bytes) -> "Spliced":
        return cls([Span.of(data)])

    @classmethod
    def of_file(cls, file: Path) -> "Spliced":
        def span(start: int) -> Span:
            length = min(_FILE_SPAN_BYTES, size - start)
            return Span(lambda: read_range(file, start, length), 0, length)

        size = file.stat().st_size
        return cls([span(start) for start in range(0, size, _FILE_SPAN_BYTES)], file.suffix)

    def chunks(self, start: int = 0, length: int | None = None) -> Iterator[memoryview]:
        stop = self.size if length is None else min(start + length, self.size)
        number = bisect_right(self._starts, start) - 1
        while start < stop:
            span, skipped = self._spans[number], start - self._starts[number]
            count = min(span.size - skipped, stop - start)
            yield self._fetched(span.fetch)[span.start + skipped :][:count]
            start, number = start + count, number + 1

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        return b"".join(self.chunks(start, length))

    def open(self) -> IO[bytes]:
        file = RangedFile(lambda start, stop: self.read(start, stop - start), self.size)
        return cast("IO[bytes]", file)


def read_range(file: Path, start: int, length: int) -> bytes:
    with file.open("rb") as opened:
        opened.seek(start)
        return opened.read(min(length, file.stat().st_size))
