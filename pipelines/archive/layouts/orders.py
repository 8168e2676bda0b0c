"""Pair the pan and the bands of an order, each of which may be a mosaic of tiles."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile

from pipelines.archive.draft import Draft, rivalry
from pipelines.readers import identify, is_extra, sensor_of
from pipelines.readers.interface import FileInfo, Order
from pipelines.words import natural_order

_MOST_SECONDS_APART = 5  # The views of a stereo pair are ten or more apart.


@dataclass
class _Image:
    """One file, or the tiles and pieces of one."""

    path: str
    named: Order
    taken_at: datetime
    tiles: list[str] = field(default_factory=list)

    @property
    def folders(self) -> list[str]:
        return self.path.split("/")[:-1]


class Orders:
    def __init__(self, keys: Iterable[str]) -> None:
        images: dict[str, _Image] = {}
        self._orders: dict[tuple[str | None, ...], list[_Image]] = defaultdict(list)
        sources = (key for key in keys if sensor_of(key) and not is_extra(key))
        found = (info for info in map(identify, sources) if info and info.order)
        for info in sorted(found, key=_place_in_image):
            assert info.order
            if (path := info.order.image) not in images:
                images[path] = _Image(path, info.order, info.taken_at or datetime.min)
                self._orders[info.product.sensor, *info.order.common].append(images[path])
            images[path].tiles.append(info.key)

    @property
    def tiled(self) -> set[str]:
        """The files of orders that hold a mosaic, which must not be paired one by one."""
        orders = (o for o in self._orders.values() if any(len(image.tiles) > 1 for image in o))
        return {key for order in orders for image in order for key in image.tiles}

    def pair(self, draft: Draft) -> None:
        """Make scenes of the files that are in none yet, and say why of the others."""
        for order in self._orders.values():
            free = [image for image in order if draft.paired.isdisjoint(image.tiles)]
            pans, bands = ([i for i in free if i.named.role == r] for r in ("pan", "multispectral"))
            for pan in pans:
                partners = _closest(pan, bands)
                rivals = _closest(partners[0], pans) if len(partners) == 1 else partners
                if len(rivals) > 1:
                    reason = rivalry(rivals[0].named.role, (image.path for image in rivals))
                    draft.refuse(_tiles([pan, *partners]), reason)
                elif rivals == [pan]:
                    draft.add_roles(_name(pan, partners[0]), [pan.tiles, partners[0].tiles])
            for images, lacking in ((pans, "multispectral"), (bands, "pan")):
                draft.refuse(
                    _tiles(images), f"no {lacking} image of its order, part and time is left"
                )


def _place_in_image(info: FileInfo) -> tuple[object, ...]:
    return info.order and info.order.piece, natural_order(info.key)


def _tiles(images: Iterable[_Image]) -> Iterator[str]:
    return (key for image in images for key in image.tiles)


def _closest(image: _Image, others: list[_Image]) -> list[_Image]:
    """Of copies and repeated orders, the partner lies nearest and has the most similar number."""

    def seconds(other: _Image) -> float:
        return abs((image.taken_at - other.taken_at).total_seconds())

    def likeness(other: _Image) -> tuple[int, int, float]:
        folders = _same_start(image.folders, other.folders)
        numbers = _same_start(image.named.number, other.named.number)
        return len(folders), len(numbers), -seconds(other)

    near = [o for o in others if not image.named.number or seconds(o) <= _MOST_SECONDS_APART]
    best = max(map(likeness, near), default=None)
    return [other for other in near if likeness(other) == best]


def _name(pan: _Image, bands: _Image) -> str:
    return "/".join([*_same_start(pan.folders, bands.folders), pan.named.scene])


def _same_start(first: Sequence[str], second: Sequence[str]) -> list[str]:
    pairs = zip(first, second, strict=False)
    return [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
