"""What a reader tells of a maker's files. Most of it is declared, and read by the defaults here."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.cloud_masks import Code
from pipelines.spec import Part
from pipelines.times import parse_time, stamps_in
from pipelines.words import shape_of, without_extension, words

RGB = ("red", "green", "blue")
BGRN = ("blue", "green", "red", "nir")
TILE = re.compile(r"_R(\d{1,3})C(\d{1,3})(?=[-_.][^/]*$)", re.IGNORECASE)
_GROUP = re.compile(r"\(\?P<\w+>")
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
    stated_time: datetime | None = None
    is_extra: bool = False
    """Whether it is the product's, but no image to fuse: a mask, an angle or a preview."""
    order: Order | None = None
    shot: Shot | None = None

    @property
    def taken_at(self) -> datetime | None:
        """Of a product. Some names give only the day."""
        stamps = stamps_in(self.key, self.start) if self.product.sensor else ()
        return self.stated_time or next((stamp.time for stamp in stamps), None)


class Reader:
    """Patterns are regular expressions, in either case, and words have spaces between them."""

    shape: ClassVar[str] = ""
    """A quick test, of a path whose digits are all 0. Other paths never reach `identify`."""
    names: ClassVar[Mapping[str, Product]] = {}
    """The patterns that name a product in a path. Their groups have names, or capture nothing.

    The time is the group `time`, or else the first in the path. The pattern of an order has
    `order`, `level`, `pan` (empty for the other bands), `mark` (what its scene's name leaves
    out), and perhaps `number`.
    """
    time_layout: ClassVar[str | None] = None
    """That of the group `time`, as for `strptime`."""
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
        if not (found := list(self._any_name.finditer(key))):
            return None
        own = [self._names[(match.lastindex or 0) - 1] for match in found]
        named = [
            name.match(key, at.start()) or at for (name, _), at in zip(own, found, strict=True)
        ]
        time = next((match["time"] for match in named if "time" in match.re.groupindex), None)
        return FileInfo(
            key,
            type(self).__name__.lower(),
            own[-1][1],
            key.rfind("/", 0, found[0].start()) + 1,
            found[-1].start(),
            self._time(time) if time else None,
            _is_extra(shape_of(key), self.extras, self.extra_folders),
            _order(named[-1]) if "order" in named[-1].re.groupindex else None,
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
        return [(re.compile(name, re.IGNORECASE), product) for name, product in self.names.items()]

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        """With one group for each, and none within."""
        names = "|".join(f"({_GROUP.sub('(?:', name)})" for name in self.names)
        return re.compile(f"(?<![A-Z0-9])(?:{names})", re.IGNORECASE)

    def _time(self, text: str) -> datetime | None:
        with suppress(ValueError):
            return parse_time(text, self.time_layout)
        return None


def untiled(key: str) -> str:
    """The path, without its extension, that the tiles of one mosaic share."""
    return without_extension(TILE.sub("", key))


@lru_cache(maxsize=4096)
def _is_extra(shape: str, extras: str, folders: str) -> bool:
    *above, name = shape.split("/")
    is_said = not _EXTRAS.union(extras.split()).isdisjoint(words(name))
    return is_said or "".join(above[-1:]).lower() in folders.split()


def _order(name: re.Match[str]) -> Order:
    key, (start, end) = name.string, name.span("mark")
    return Order(
        "pan" if name["pan"] else "multispectral",
        (name["order"].upper(), name["level"].upper()),
        name.groupdict().get("number", ""),
        untiled(key[name.start() : start] + key[end:]),
    )
