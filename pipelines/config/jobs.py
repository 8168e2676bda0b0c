"""The options of each job. Keys are named as the flags are."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import pydantic
from pydantic import (
    AliasChoices,
    Field,
    NonNegativeInt,
    PositiveFloat,
)

from fusion.catalogue import setting_names
from fusion.quality.metrics import select_metrics
from fusion.tasks import Task, task_named
from pipelines.config.archive import ArchiveConfig, Settings
from pipelines.config.choices import CLIPS, PRODUCTS, STILLS, Affects
from pipelines.config.flags import Flag, Location, Words, listed
from pipelines.config.loading import Config
from pipelines.config.lookout import LookoutConfig
from pipelines.config.periods import Duration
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
_CLIPS = Affects(CLIPS)

Metrics = Annotated[Words, Flag("Names, default, all or none.", "LIST")]


class Variant(Config):
    """A method with settings of its own, which stand beside `method` or under `set`."""

    model_config = pydantic.ConfigDict(extra="allow")
    method: str
    set: dict[str, Any] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {**(self.model_extra or {}), **self.set}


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
