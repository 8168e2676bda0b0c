"""What a reader tells of a maker's files. Most of it is declared, and read by the defaults here."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

from fusion.sources.source import Image
from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.cloud_masks import Code
from pipelines.formats.sensor_models import Incidence
from pipelines.readers.bands import band_name, find_band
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
        bands: Each under the one name that results give it.
        aliases: Other names of some of them, beside their common names.
        needs: Role -> the band files that make it, all of them.
        takes: Role -> the band files that make it or follow those, as many as are there.
        lacks: Role -> why this kind of product can never fill it.
        stacks: The orders in which one file holds several bands. They differ in length.
        fill: The value of a band file's pixels outside the swath, which it does not tag.
        numbering: What ends a band file's name, and differs between the bands of one image.
        is_one_file: Whether each of its images holds all its bands.
        has_thermal: Whether its infrared is heat, for which the near infrared cannot stand in.
    """

    sensor: str | None = None
    bands: Sequence[Band] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    lacks: Mapping[str, str] = field(default_factory=dict)
    stacks: Sequence[tuple[str, ...]] = ()
    fill: float | None = None
    numbering: str = ""
    is_one_file: bool = False
    has_thermal: bool = False

    def band(self, name: str) -> Band | None:
        """By any of its names. A common name that several have stands for the first."""
        return self._by_name.get(band_name(name))

    def name_of(self, name: str) -> str:
        """A bare number stays: it may be a band's place in a file."""
        return str(band.name) if not name.isdigit() and (band := self.band(name)) else name

    def completed(self, band: Band) -> Band:
        """Under its one name, with all that is known of it."""
        if not (known := self.band(band.name or "")):
            return band
        wavelength = band.wavelength or known.wavelength
        return known._replace(
            scale=band.scale, offset=band.offset, unit=band.unit, wavelength=wavelength
        )

    def bands_of(self, band: str | None, count: int) -> list[Band]:
        """Of a file that holds `count` bands, and whose name says `band`."""
        if count == 1 and band and self.sensor:
            return [self.band(band) or named_band(band)]
        order = next((order for order in self.stacks if len(order) == count), [""] * count)
        return list(map(named_band, order))

    @cached_property
    def _by_name(self) -> dict[str, Band]:
        own = {str(band.name): band for band in self.bands}
        common = {band.common_name: band for band in reversed(self.bands) if band.common_name}
        return common | {alias: own[name] for alias, name in self.aliases.items()} | own


class Order(NamedTuple):
    """Of a file that holds an order's pan, or all its other bands."""

    role: str
    common: tuple[str, ...]
    """What the pan and the bands of one scene have in common."""
    number: str
    """The job that made the file, where its time and not its order tells the scene."""
    scene: str
    """The file's name without its role, its piece and its tile."""
    image: str
    """The key without its piece and its tile, which the files of one image share."""
    piece: int = 0
    """Its place among them, where each holds some of the bands."""


class Shot(NamedTuple):
    """Of a file from one of several cameras, which stamp the same shot a second or so apart."""

    number: str
    time_span: tuple[int, int]
    is_thermal: bool


class Verdict(NamedTuple):
    """What a scene's pixels say of the offset that its bands were given."""

    remark: str | None = None
    offset: float | None = None
    """The right one, if they prove another."""


class FileInfo(NamedTuple):
    key: str
    reader: str | None = None
    product: Product = Product()
    start: int = 0
    """Where the first part of the key that names the product begins."""
    named_at: int = 0
    """Where it is named last."""
    end: int = 0
    """Where its first name ends."""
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

    @property
    def product_name(self) -> str:
        """What its folder is called, or else its files before their bands. Packed or not."""
        folder_end = self.key.find("/", self.end - 1)
        name = self.key[self.start : folder_end if folder_end > 0 else None].partition(".")[0]
        band = find_band(name) if folder_end < 0 else None
        return name[: band.start()].rstrip("_-") if band else name


class Reader:
    """Patterns are regular expressions, in either case, and words have spaces between them."""

    shape: ClassVar[str] = ""
    """A quick test, of a path whose digits are all 0. Other paths never reach `identify`."""
    names: ClassVar[Mapping[str, Product]] = {}
    """The patterns that name a product in a path. Their groups have names, or capture nothing.

    The time is the group `time`, or else the first in the path. The pattern of an order has
    `order`, `level`, `pan` (empty for the other bands), `mark` (what its scene's name leaves
    out), and perhaps `number` and `piece`.
    """
    pieces: ClassVar[Sequence[str]] = ()
    """What the group `piece` may be, in the order in which a result holds their bands."""
    time_layout: ClassVar[str | None] = None
    """That of the group `time`, as for `strptime`."""
    extras: ClassVar[str] = ""
    extra_folders: ClassVar[str] = "preview"
    """Words in the names, and names of the folders, of files that are no images to fuse."""
    others: ClassVar[str] = ""
    """A pattern for more such files, whose paths do not name their product."""
    codes: ClassVar[Mapping[str, Code]] = {}
    """Its cloud masks, by the word in their names."""
    takes_renamed: ClassVar[bool] = False
    """Whether it is also asked for the companions of images that no reader identifies."""
    stac_suffix: ClassVar[str] = ""
    """What ends a STAC item's id or platform, and tells no other product or sensor apart."""
    stac_properties: ClassVar[Sequence[str]] = ()
    """Those of an item that `amend` is given."""
    role_words: ClassVar[Mapping[str, str]] = {}
    """By role, the words that say it."""
    moving_words: ClassVar[str] = ""
    """Those in the names of a camera that is not fixed."""
    after_time: ClassVar[str] = ""
    """What follows the time in a clip's name, and differs between the clips of one sensor."""

    def identify(self, key: str) -> FileInfo | None:
        """From the name alone."""
        reader = type(self).__name__.lower()
        if other := self.others and re.search(self.others, key, re.IGNORECASE):
            return FileInfo(key, reader, named_at=other.start(), is_extra=True)
        if not (found := list(self._any_name.finditer(key))):
            return None
        own = [self._names[(match.lastindex or 0) - 1] for match in found]
        named = [
            name.match(key, at.start()) or at for (name, _), at in zip(own, found, strict=True)
        ]
        time = next((match["time"] for match in named if "time" in match.re.groupindex), None)
        start = key.rfind("/", 0, found[0].start()) + 1
        parent = key.rfind("/", 0, max(key.rfind("/"), 0)) + 1
        return FileInfo(
            key,
            reader,
            own[-1][1],
            start,
            found[-1].start(),
            found[0].end(),
            self._time(time) if time else None,
            _is_extra(shape_of(key[min(start, parent) :]), self.extras, self.extra_folders),
            _order(named[-1], self.pieces) if "order" in named[-1].re.groupindex else None,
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

    def incidence(self, part: Part, document: bytes | None) -> Incidence | None:
        """Of a radar image in ground range, from the companion of the kind `INCIDENCE` if any."""
        return None

    def amend(self, band: Band, key: str, properties: Mapping[str, Any]) -> Band:
        """What a STAC item says of an asset's band, with what its properties add or deny."""
        return band

    def verify(
        self, part: Part, bands: Sequence[Band], counts: Callable[[], Sequence[Image]]
    ) -> Verdict:
        """Of offsets that no metadata file gave. `counts` reads a sample of each band."""
        return Verdict()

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


def spectrum(**wavelengths: float) -> tuple[Band, ...]:
    """Bands that go by their colours, each with its centre in micrometres."""
    return tuple(named_band(name)._replace(wavelength=at) for name, at in wavelengths.items())


def numbered(**bands: tuple[str | None, float]) -> tuple[Band, ...]:
    """Bands that go by numbers, each with STAC's common name and its centre in micrometres."""
    return tuple(
        named_band(common or "")._replace(name=name, wavelength=at)
        for name, (common, at) in bands.items()
    )


def untiled(key: str) -> str:
    """The path, without its extension, that the tiles of one mosaic share."""
    return without_extension(TILE.sub("", key))


@lru_cache(maxsize=4096)
def _is_extra(shape: str, extras: str, folders: str) -> bool:
    *above, name = shape.split("/")
    is_said = not _EXTRAS.union(extras.split()).isdisjoint(words(name))
    return is_said or any(folder.lower() in folders.split() for folder in above)


def _order(name: re.Match[str], pieces: Sequence[str]) -> Order:
    key, (start, end), piece = name.string, name.span("mark"), name.groupdict().get("piece")
    whole = key[: name.start("piece")] + key[name.end("piece") :] if piece else key
    return Order(
        "pan" if name["pan"] else "multispectral",
        (name["order"].upper(), name["level"].upper()),
        name.groupdict().get("number", ""),
        untiled(whole[name.start() : start] + whole[end:]),
        TILE.sub("", whole),
        pieces.index(piece.upper()) if piece else 0,
    )
