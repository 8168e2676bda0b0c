"""A scene, described once. Planning builds this; workers, the row and the report only read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from pydantic_core import to_json

from fusion._support.urls import without_secrets
from pipelines.config.sources import SourceOptions
from pipelines.digests import sources_digest
from pipelines.formats.kinds import kind_of
from pipelines.formats.picture import Description
from pipelines.storage import Stored

METADATA, CLOUDS, INCIDENCE = "metadata", "clouds", "incidence"
"""Three kinds of companion. The others place an image, or hold the pixels of a VRT."""
ABSENT = Stored("absent", 0)  # Named by a manifest. Its scene fails, and says so.
NO_PARTNER = "frames have no partner in time"
"""In the warnings of a timeline's result that a late segment may complete."""
Own = TypeVar("Own")


class Tile(NamedTuple):
    mosaic: str
    """The key that its tiles would share, but for their rows and columns."""
    row: int
    column: int


@dataclass(frozen=True, slots=True)
class Part:
    """One image file: all of a source, or a band, a tile or a segment of it."""

    key: str
    reader: str | None = None
    """The module of `pipelines.readers` that describes it."""
    sensor: str | None = None
    band: str | None = None
    tile: Tile | None = None
    taken_at: datetime | None = None
    """As its product's name says."""
    start: float | None = None
    """Of a clip: seconds after the start of the scene's last file, by its own sensor's clock."""
    seconds: float | None = None
    """Its length, if its name has its end."""
    is_latest: bool = False
    """Whether its sensor has no later segment, and so may still be writing this one."""
    fill: float | None = None
    """What its product has outside the swath, without tagging it."""
    companions: Mapping[str, str] = field(default_factory=dict)
    """By kind, the keys of the other files that are read with it."""
    cloud_mask: tuple[str, str] | None = None
    """Its key, and the name of the code that it holds."""
    missing_metadata: str | None = None
    """The name of the file that would have given it a scale."""
    catalogued: Description | None = None
    """What a STAC catalogue says of it."""

    @property
    def sidecars(self) -> set[str]:
        return {*self.companions.values(), *(self.cloud_mask or ())[:1]} - {self.key}


@dataclass(frozen=True, slots=True)
class SourceSpec:
    """The files of one role, or one frame of a stack. A role of a timeline may have none."""

    role: str
    parts: tuple[Part, ...]


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True, slots=True)
class SceneSpec:
    name: str
    sources: tuple[SourceSpec, ...]
    options: SourceOptions
    """The task, and how each role is read and aligned: those of its camera or satellite."""
    camera: str | None = None
    sensor: str | None = None
    """The satellite of the last role, where the files are a known product."""
    taken_at: datetime | None = None
    """As its names tell."""
    is_timeline: bool = False
    """Whether its last clip leads, and the others are whichever segments may cover that."""
    is_spare: bool = False
    """Whether its clip lacks a partner only as a wrong clock or a segment to come would explain."""
    lacks_frames: bool = False
    """Whether the names of a stack skip a number, and --exclude is not why."""
    listed: Annotated[Mapping[str, Stored], Field(exclude=True)] = field(default_factory=dict)
    """By key, the version of each part and companion. A row has a column for that."""
    external: Annotated[Any, Field(exclude=True)] = None
    """Another tool's image of the scene as a `File`, where that is to be scored."""

    def __hash__(self) -> int:
        return hash(self.name)

    @staticmethod
    def from_json(text: str) -> "SceneSpec":
        return _json_form().validate_json(text)

    def to_json(self) -> str:
        form = _json_form()
        options = form.dump_python(self, include={"options"})  # In full, as defaults may change.
        rest = form.dump_python(self, mode="json", exclude={"options"}, exclude_defaults=True)
        return without_secrets(to_json(rest | options).decode())

    @property
    def parts(self) -> list[Part]:
        return [part for source in self.sources for part in source.parts]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple([part.key for source in self.sources for part in source.parts])

    @property
    def stored(self) -> list[Stored]:
        return [self.listed[key] for key in self.keys]

    @property
    def versions(self) -> list[str]:
        return [stored.version for stored in self.stored]

    @property
    def sidecars(self) -> list[str]:
        """The keys of all that is read with the parts."""
        return sorted({key for part in self.parts for key in part.sidecars})

    @property
    def files_per_role(self) -> tuple[int, ...]:
        """Empty if each file is a source of its own."""
        counts = tuple([len(source.parts) for source in self.sources])
        return () if set(counts) == {1} else counts

    @property
    def catalogued(self) -> list[Description | None]:
        """For each part, if for any."""
        said = [part.catalogued for part in self.parts]
        return said if any(said) else []

    @property
    def medium(self) -> str:
        """`stills` or `clips`."""
        return kind_of(self.keys[-1]).media

    @property
    def may_be_growing(self) -> bool:
        return any(part.is_latest for part in self.parts)

    @property
    def digest(self) -> str:
        rare = self.files_per_role, self.external, self.sidecars, self.catalogued
        return sources_digest(self.keys, self.listed, *rare)

    def own(self, by_origin: Mapping[str, Own], usual: Own) -> Own:
        """What is meant for its camera, or else for its satellite, or else the usual."""
        return by_origin.get(self.camera or "") or by_origin.get(self.sensor or "") or usual


@cache
def _json_form() -> TypeAdapter[SceneSpec]:
    return TypeAdapter(SceneSpec)
