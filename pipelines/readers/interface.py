"""What a reader tells of a maker's files. Most of it is declared, and read by the defaults here."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import ClassVar, NamedTuple

from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.cloud_masks import Code
from pipelines.readers.bands import band_of
from pipelines.spec import Part
from pipelines.times import parse_time, stamps_in
from pipelines.words import without_extension, words

RGB = ("red", "green", "blue")
BGRN = ("blue", "green", "red", "nir")
TILE = re.compile(r"_R(\d{1,3})C(\d{1,3})(?=[-_.][^/]*$)", re.IGNORECASE)
_EXTRAS = {"qa", "thumb", "thumbnail", "preview", "browse"}


@dataclass(frozen=True)
class Product:
    """A kind of satellite product.

    Attributes:
        sensor: Its name in `[sensors."NAME"]` tables, and in the column `sensor`.
        colours: The bands that hold red, green and blue, by those names.
        needs: Role -> the band files that make it, all of them.
        takes: Role -> the band files that make it, as many of them as are there.
        lacks: Role -> why this kind of product can never fill it.
        stacks: The orders in which one file holds several bands. They differ in length.
        fill: The value of a band file's pixels outside the swath, which it does not tag.
        numbering: What ends a band file's name, and differs between the bands of one image.
        is_one_file: Whether each of its images holds all its bands.
        has_thermal: Whether its infrared is heat, for which the near infrared cannot stand in.
    """

    sensor: str | None = None
    colours: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    lacks: Mapping[str, str] = field(default_factory=dict)
    stacks: Sequence[tuple[str, ...]] = ()
    fill: float | None = None
    numbering: str = ""
    is_one_file: bool = False
    has_thermal: bool = False

    def bands_of(self, band: str | None, count: int) -> list[Band]:
        """Of a file that holds `count` bands, and whose name says `band`."""
        if count == 1 and band and self.sensor:
            colour = next((colour for colour, own in self.colours.items() if own == band), band)
            return [named_band(colour)._replace(name=band)]
        order = next((order for order in self.stacks if len(order) == count), [""] * count)
        return list(map(named_band, order))


class Order(NamedTuple):
    """Of a file that holds an order's pan, or all its other bands."""

    role: str
    common: tuple[str, ...]
    """What the pan and the bands of one scene have in common."""
    number: str
    """The job that made the file, where its time and not its order tells the scene."""
    scene: str
    """The file's name without its role and its tile."""


class Shot(NamedTuple):
    """Of a file from one of several cameras, which stamp the same shot a second or so apart."""

    number: str
    time_span: tuple[int, int]
    is_thermal: bool


class FileInfo(NamedTuple):
    key: str
    reader: str | None = None
    product: Product = Product()
    start: int = 0
    """Where the first part of the key that names the product begins."""
    named_at: int = 0
    """Where it is named last."""
    taken_at: datetime | None = None
    """Some names give only the day."""
    is_extra: bool = False
    """Whether it is the product's, but no image to fuse: a mask, an angle or a preview."""
    fill: float | None = None
    order: Order | None = None
    shot: Shot | None = None


class Reader:
    """Patterns are regular expressions, in either case, and words have spaces between them."""

    shape: ClassVar[str] = ""
    """A quick test, of a path whose digits are all 0. Other paths never reach `identify`."""
    names: ClassVar[Mapping[str, Product]] = {}
    """The patterns that name a product in a path. A group `time` spares the search for one.

    That of an order has the groups `order`, `level`, `pan` (empty for the other bands), `mark`
    (what its scene's name leaves out), and perhaps `number`.
    """
    time_layout: ClassVar[str | None] = None
    """That of the group `time`, as for `strptime`, unless it begins with the year."""
    extras: ClassVar[str] = ""
    extra_folders: ClassVar[str] = "preview"
    """Words in the names, and names of the folders, of files that are no images to fuse."""
    codes: ClassVar[Mapping[str, Code]] = {}
    """Its cloud masks, by the word in their names."""
    takes_renamed: ClassVar[bool] = False
    """Whether it is also asked for the companions of images that no reader identifies."""
    stac_suffix: ClassVar[str] = ""
    """What ends a STAC item's id or platform, and tells no other product or sensor apart."""
    role_words: ClassVar[Mapping[str, str]] = {}
    """By role, the words that say it."""
    moving_words: ClassVar[str] = ""
    """Those in the names of a camera that is not fixed."""
    after_time: ClassVar[str] = ""
    """What follows the time in a clip's name, and differs between the clips of one sensor."""

    def identify(self, key: str) -> FileInfo | None:
        """From the name alone."""
        found = [(m, product) for name, product in self._names for m in name.finditer(key)]
        if not found:
            return None
        found.sort(key=lambda each: each[0].start())
        (last, product), start = found[-1], key.rfind("/", 0, found[0][0].start()) + 1
        folder, _, name = key.rpartition("/")
        is_extra = not _EXTRAS.union(self.extras.split()).isdisjoint(words(name))
        is_extra |= folder.rpartition("/")[2].lower() in self.extra_folders.split()
        time = next((m["time"] for m, _ in found if "time" in m.re.groupindex), None)
        return FileInfo(
            key,
            type(self).__name__.lower(),
            product,
            start,
            last.start(),
            self._time(time) if time else _first_time(key[start:]),
            is_extra,
            product.fill if band_of(key) and not is_extra else None,
            _order(last) if "order" in last.re.groupindex else None,
        )

    def guess(self, path: str, bands: Collection[str], roles: Sequence[str]) -> Product | None:
        """For band files that were renamed. `path` is what they share before their bands."""
        return None

    def companions(self, info: FileInfo) -> Mapping[str, list[str]]:
        """By kind, the keys that the files which go with an image may have, the best first."""
        return {}

    def describe(self, part: Part, metadata: bytes) -> Description:
        """On a worker, from the companion of the kind `METADATA`."""
        return Description()

    def presume(self, part: Part) -> Description:
        """What holds where there is no such companion."""
        return Description()

    @cached_property
    def _names(self) -> list[tuple[re.Pattern[str], Product]]:
        return [(re.compile(f"(?<![A-Z0-9]){n}", re.I), each) for n, each in self.names.items()]

    def _time(self, text: str) -> datetime | None:
        with suppress(ValueError):
            return parse_time(text, self.time_layout) if self.time_layout else _first_time(text)
        return None


def untiled(key: str) -> str:
    """The path, without its extension, that the tiles of one mosaic share."""
    return without_extension(TILE.sub("", key))


def _first_time(text: str) -> datetime | None:
    return next((stamp.time for stamp in stamps_in(text)), None)


def _order(name: re.Match[str]) -> Order:
    key, (start, end) = name.string, name.span("mark")
    return Order(
        "pan" if name["pan"] else "multispectral",
        (name["order"].upper(), name["level"].upper()),
        name.groupdict().get("number", ""),
        untiled(key[name.start() : start] + key[end:]),
    )
