"""The options of each job. Keys are named as the flags are."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import (
    AliasChoices,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from fusion.catalogue import setting_names
from fusion.errors import SettingsError
from fusion.quality.metrics import select_metrics
from fusion.tasks import Task, task_named
from pipelines.config.area import Area, AreaText
from pipelines.config.choices import CLIPS, PRODUCTS, STILLS, Affects
from pipelines.config.flags import Flag, Location, Words, listed
from pipelines.config.loading import REPLACED_WHOLE, Config
from pipelines.config.lookout import LookoutConfig
from pipelines.config.periods import Duration, Since, Until
from pipelines.config.sources import Registering, SourceConfig, SourceOptions
from pipelines.config.video import AUTO, Quantiser, Size
from pipelines.formats.writing import Format
from pipelines.storage import Store

REPORT_FOLDER = "report.html.d"
OUTPUT_FOLDERS = (
    "fused",
    "history",
    "runs",
    "cameras",
    "staging",
    "stac",
    "events",
    "temperatures",
    REPORT_FOLDER,
)
MOST_FILE_BYTES = 256 * 2**20
"""Of a manifest or a model."""
EVERY_SCENE: dict[str, Any] = {"only": ()} | dict.fromkeys(
    ("limit", "since", "until", "area", "max_cloud")
)
"""The options that choose among an archive's scenes, with the values that leave none out."""

_CLIPS = Affects(CLIPS)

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
Metrics = Annotated[Words, Flag("Names, default, all or none.", "LIST")]


class StorageOptions(Config):
    """What fsspec is given for each side."""

    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    fused: dict[str, Any] = {}
    assets: dict[str, dict[str, Any]] = {}
    """By prefix. To name one allows it, as --assets does."""


class Variant(Config):
    """A method with settings of its own, which stand beside `method` or under `set`."""

    model_config = pydantic.ConfigDict(extra="allow")
    method: str
    set: dict[str, Any] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {**(self.model_extra or {}), **self.set}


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


class SceneJobConfig(ArchiveConfig):
    """What every job takes that goes on when a scene fails."""

    timeout: Annotated[PositiveFloat, Flag("For one scene or tile.", "SECONDS")] = 1800
    max_failures: Annotated[NonNegativeInt, Flag("Failed scenes that still exit 0.", "N")] = 0
    executor: Annotated[
        Literal["auto", "ray", "processes", "inline"],
        Flag("Where the work is done. [default: auto]", "auto|ray|processes|inline"),
    ] = Field(
        default_factory=lambda: os.getenv("NIGHTFUSE_EXECUTOR", "auto"), validate_default=True
    )


class DictionaryConfig(SceneJobConfig):
    learner: Annotated[
        str,
        Flag("ksvd, mod, mod-joint, clustered-pca, oriented, non-negative, coupled, data.", "NAME"),
    ] = "ksvd"


class RunConfig(SceneJobConfig):
    """What every job that keeps a ledger takes."""

    metrics: Metrics = ("default",)
    lease: Annotated[float, Field(ge=1), Flag("How long a dead run blocks OUTPUT.", "SECONDS")] = 60
    prune: Annotated[bool, Flag("Delete results whose sources are gone.")] = False
    prune_anyway: Annotated[bool, Flag("Prune even what looks like an unmounted input.")] = False
    stop_after: Annotated[
        Duration | None, Flag("Start no new work after so long, such as 6h.", "DURATION")
    ] = None
    adopt: Annotated[bool, Flag("Let this INPUT write to an OUTPUT made from another.")] = False
    strict: Annotated[bool, Flag("Doubts, silent cameras and skipped files count as failed.")] = (
        False
    )
    dry_run: Annotated[bool, Flag("Show the plan, and do nothing.")] = False
    force: Annotated[bool, Flag("Redo current results too.")] = False

    @property
    def wanted_metrics(self) -> tuple[str, ...]:
        return select_metrics(self.metrics, self.source_options.task.default_metrics)

    def values_for(self, scope: str) -> dict[str, Any]:
        cameras = [*self.camera, *(pattern for pattern in self.source if "{camera}" in pattern)]
        return super().values_for(scope) | {"camera": cameras, "metrics": self.wanted_metrics}

    @property
    def is_whole(self) -> bool:
        """Whether the run sees to every result that may have been begun."""
        return False


class ScoreConfig(RunConfig):
    fused: Annotated[Location, Flag("The other tool's images.", "FUSED")]
    label: Annotated[str | None, Flag("Their name in the table. [default: FUSED's]", "NAME")] = None
    pattern: Annotated[str | None, Flag("Their names: 'F{scene}.png'.", "PATTERN")] = None
    registration: Registering = None  # Another tool took the sources as they lay.

    @property
    def fused_store(self) -> Store:
        return Store.at(self.fused, self.storage.fused)


class ResultConfig(SourceConfig):
    """How results are made, by `fuse` and by `scene`."""

    tile: Annotated[
        int | None, Field(ge=16), Flag("Changes memory and parallelism only.", "PIXELS")
    ] = None
    video_qp: Annotated[Quantiser, Flag("auto, or H.264's quantiser: 0 is exact.", "N"), _CLIPS] = (
        AUTO
    )
    video_size: Annotated[Size | None, Flag("Shrink clips to fit within this.", "WxH"), _CLIPS] = (
        None
    )
    video_fps: Annotated[
        PositiveFloat | None, Flag("Thin clips out to this rate.", "N"), _CLIPS
    ] = None
    video_steady: Annotated[
        bool, Flag("Undo a thermal camera's own gain. [default: yes]", "yes|no"), _CLIPS
    ] = True
    mark_warm: Annotated[bool, Flag("Tint every warm body, and the hottest most."), Affects()] = (
        False
    )

    def _task(self) -> Task:
        return task_named(self.task, mark_warm=self.mark_warm)

    @property
    def video(self) -> dict[str, Any]:
        return self.model_dump(include={"video_qp", "video_size", "video_fps", "video_steady"})


class SceneConfig(ResultConfig):
    method: Annotated[str | None, Flag("[default: the task's]", "NAME")] = None
    set: Settings = {}
    metrics: Metrics = ("default",)


class FuseConfig(ResultConfig, RunConfig, LookoutConfig):
    method: Annotated[
        Words,
        Field(validation_alias=AliasChoices("method", "methods")),
        Flag("A method or a variant. May repeat.", "NAME", "list"),
    ] = ()
    variants: dict[str, Variant] = {}
    format: Annotated[
        Format | None,
        Flag("Of stills. [default: PNG if it fits]", "png|jpeg|tiff"),
        Affects(STILLS, PRODUCTS),
    ] = None
    only_events: Annotated[bool, Flag("Of clips, fuse only where something happens.")] = False
    refresh_cameras: Annotated[bool, Flag("Survey each camera anew, from its last scene.")] = False
    calibration: Annotated[
        Literal["follow", "fixed"],
        Flag("Whether a camera that moves or drifts is surveyed anew.", "follow|fixed"),
    ] = "follow"

    @property
    def names_method(self) -> bool:
        return bool(self.method or self.variants or "weights" in self.set)

    @property
    def is_whole(self) -> bool:
        return self.wants_every_scene

    @property
    def source_options(self) -> SourceOptions:
        area = self.parsed_area
        return replace(super().source_options, area=area.outline if area else None)

    @classmethod
    def _overlay(cls, values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
        variants = {}
        for label, table in (values | flags).get("variants", {}).items():
            if "method" not in flags or "variants" in flags or label in listed(flags["method"]):
                variants[label] = _without(table, flags.get("set", {}))
        if "method" in flags:  # The file's settings may be for methods that the flags replace.
            named = (variants.get(name, {"method": name}) for name in listed(flags["method"]))
            methods = (table.get("method") for table in named if isinstance(table, Mapping))
            known = {key for method in filter(None, methods) for key in setting_names(method)}
            kept = {key: value for key, value in values.get("set", {}).items() if key in known}
            values = values | {"set": kept}
        return super()._overlay(values, flags) | {"variants": variants}


class EitherConfig(FuseConfig):
    """The file of a `fuse` job, or of a `score` job."""

    fused: str | None = None
    label: str | None = None
    pattern: str | None = None


def _without(table: Any, keys: Mapping[str, Any]) -> Any:
    """A variant's table less the settings that flags override."""
    if not isinstance(table, Mapping):
        return table
    return {key: _without(value, keys) for key, value in table.items() if key not in keys}
