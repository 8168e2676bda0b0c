"""Some of a source's bands."""

from collections.abc import Sequence

from fusion.engine.tiles import Region
from fusion.sources.source import Derived, Pixels, Source


class Chosen(Derived):
    """By their positions, from 0."""

    def __init__(self, source: Source, positions: Sequence[int]) -> None:
        super().__init__(source)
        self._positions, self.bands = list(positions), len(positions)

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        return Pixels(values[..., self._positions], valid)


def first_bands(source: Source, count: int) -> Source:
    return Chosen(source, range(count)) if source.bands > count else source
