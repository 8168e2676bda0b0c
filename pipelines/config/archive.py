"""The options of all that reads an archive, with the tables of its cameras and satellites."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import pydantic
from pydantic import (
    AliasChoices,
    Field,
    NonNegativeFloat,
    PositiveInt,
)

from fusion.errors import SettingsError
from pipelines.config.area import Area, AreaText
from pipelines.config.flags import Flag, Location, Words
from pipelines.config.loading import REPLACED_WHOLE, Config
from pipelines.config.lookout import LookoutConfig
from pipelines.config.periods import Since, Until
from pipelines.config.sources import SourceConfig
from pipelines.storage import Store

MOST_FILE_BYTES = 256 * 2**20
"""Of a manifest or a model."""
EVERY_SCENE: dict[str, Any] = {"only": ()} | dict.fromkeys(
    ("limit", "since", "until", "area", "max_cloud")
)
"""The options that choose among an archive's scenes, with the values that leave none out."""

Made = TypeVar("Made")
Settings = Annotated[
    dict[str, Any],
    Field(validation_alias=AliasChoices("set", "settings")),
    Flag("A setting. May repeat.", "KEY=VALUE", "table"),
]
Patterns = Annotated[
    Words,
    Field(validation_alias=AliasChoices("source", "sources")),
    Flag("Such as infrared=ir/{scene}.png.", "ROLE=PATTERN", "list"),
]


class StorageOptions(Config):
    """What fsspec is given for each side."""

    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    fused: dict[str, Any] = {}
    assets: dict[str, dict[str, Any]] = {}
    """By prefix. To name one allows it, as --assets does."""


class OwnOptions(SourceConfig, LookoutConfig):
    """The table of one camera or satellite."""

    set: Settings = {}

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spelled_as_at_the_top(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        if "task" in table:
            raise ValueError("a run has one task")
        return cls._with_field_names(table)


class CameraOptions(OwnOptions):
    source: Patterns = ()


class ArchiveConfig(SourceConfig):
    """What every job that reads an archive takes."""

    input: Annotated[Location, Flag("The archive: a folder, a URL or a STAC file.", "INPUT")]
    output: Annotated[Location, Flag("Where results go.", "OUTPUT")]
    storage: StorageOptions = StorageOptions()
    set: Settings = {}
    source: Patterns = ()
    manifest: Annotated[
        Location | None, Flag("CSV or Parquet: scene, and a column per role.", "FILE")
    ] = None
    assets: Annotated[
        Words, Flag("A folder or bucket where a STAC file's assets may lie.", "PREFIX", "list")
    ] = ()
    time_tolerance: Annotated[
        NonNegativeFloat | None, Flag("Pair time-stamped files this far apart.", "SECONDS")
    ] = None
    camera: Annotated[
        Words, Flag("Which scenes are one camera's: '{camera}/*'.", "PATTERN", "list")
    ] = ()
    cameras: dict[str, CameraOptions] = {}
    sensors: dict[str, OwnOptions] = {}
    exclude: Annotated[Words, Flag("Files or folders to leave out.", "GLOB", "list")] = ()
    only: Annotated[Words, Flag("Only scenes with such a name.", "GLOB", "list")] = ()
    limit: Annotated[PositiveInt | None, Flag("Only the first N scenes.", "N")] = None
    since: Annotated[Since | None, Flag("Only scenes taken then or later.", "TIME")] = None
    until: Annotated[Until | None, Flag("Only scenes taken then or earlier.", "TIME")] = None
    area: Annotated[
        AreaText | None, Flag("Only scenes that touch it, cut to it.", "W,S,E,N|GEOJSON")
    ] = None
    max_cloud: Annotated[
        float | None,
        Field(ge=0, le=100),
        Flag("Leave out scenes whose metadata says more.", "PERCENT"),
    ] = None
    workers: Annotated[PositiveInt | None, Flag("[default: what the cluster has]", "N")] = None
    gpus_per_worker: Annotated[NonNegativeFloat | None, Flag("May be a fraction.", "N")] = None
    wait: Annotated[NonNegativeFloat, Flag("How long an autoscaler may take.", "SECONDS")] = 60

    @property
    def input_store(self) -> Store:
        """Of a STAC file, it is the folder that holds it."""
        folder = self.input.removesuffix(self.stac_file or "")
        store = Store.at(folder or ".", self.storage.input)
        with_options = (Store.at(*table) for table in self.storage.assets.items())
        store = replace(store, allowed=tuple(with_options))
        return replace(store, allowed=(*map(store.reaching, self.assets), *store.allowed))

    @property
    def stac_file(self) -> str | None:
        is_stac = self.input.lower().endswith((".json", ".geojson", ".parquet", ".geoparquet"))
        return self.input.rpartition("/")[2] if is_stac else None

    @property
    def output_store(self) -> Store:
        return Store.at(self.output, self.storage.output)

    def for_each_origin(self, make: Callable[[Self], Made]) -> dict[str, Made]:
        """By each camera and satellite that has a table: `make` of the options that hold for it."""
        made = {}
        for name, own in (self.sensors | self.cameras).items():
            try:
                made[name] = make(self._under(own))
            except SettingsError as error:
                raise SettingsError(f"the table of {name!r}: {error}") from None
        return made

    def _under(self, own: OwnOptions) -> Self:
        given = {name: getattr(own, name) for name in own.model_fields_set}
        tables = (name for name, value in given.items() if isinstance(value, dict))
        merged = {name: getattr(self, name) | given[name] for name in {*tables} - REPLACED_WHOLE}
        return self.model_copy(update=given | merged | {"cameras": {}, "sensors": {}})

    @property
    def parsed_area(self) -> Area | None:
        return self._area if self.area else None  # A copy without an area has the cache too.

    @cached_property
    def _area(self) -> Area:
        return Area.parsed(str(self.area), self.read_file)

    @property
    def wants_every_scene(self) -> bool:
        return all(getattr(self, name) == value for name, value in EVERY_SCENE.items())

    def store_at(self, location: str) -> Store:
        """With the output's options if it lies there, else the input's or its prefix's."""
        in_output = location.startswith(f"{self.output_store.url}/")
        return (self.output_store if in_output else self.input_store).reaching(location)

    def read_file(self, location: str) -> bytes:
        """A manifest, a model or an area."""
        return self.store_at(location).read_at_most(MOST_FILE_BYTES)
