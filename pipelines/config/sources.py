"""How sources are read and aligned: the options of every command that opens an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    AllowInfNan,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
)

from fusion.errors import unknown_name
from fusion.scene.preparation import Preparation
from fusion.scene.registration.points import Points
from fusion.sources.masks import Rectangle
from fusion.sources.palettes import require_palette_name
from fusion.sources.ranges import Range
from fusion.sources.resampling import Affine
from fusion.tasks import DEFAULT_TASK, TASKS, Task, task_named
from pipelines.config.choices import CLIPS, PRODUCTS, SCOPES, STILLS, Affects
from pipelines.config.dem import ELLIPSOID, Dem, StoredDem
from pipelines.config.flags import CommaSeparated, Flag, Location, by_role, listed
from pipelines.config.loading import Config
from pipelines.config.video import AUTO, Clocks, Offsets
from pipelines.storage import Store


def _as_stored(preparation: Preparation) -> dict[str, Any]:
    register = preparation.register
    if isinstance(register, Points):
        return vars(preparation) | {"register": {"points": register.rows}}
    return vars(preparation) | ({"register": register[:6]} if isinstance(register, Affine) else {})


def _from_stored(stored: dict[str, Any]) -> Preparation:
    ranges, register = {role: Range(*r) for role, r in stored["ranges"].items()}, stored["register"]
    register = Affine(*register) if isinstance(register, list) else register
    register = Points.checked(register) if isinstance(register, dict) else register
    return replace(Preparation(**stored), ranges=ranges, register=register)


_Preparation = Annotated[Preparation, PlainValidator(_from_stored), PlainSerializer(_as_stored)]
_Task = Annotated[
    Task,
    PlainValidator(lambda stored: task_named(**stored)),
    PlainSerializer(lambda task: {"name": task.name, "mark_warm": task.marks_warm}),
]


@dataclass(frozen=True)
class SourceOptions:
    """A `SourceConfig` once it is checked, as it travels to workers and is kept in a row."""

    task: _Task
    preparation: _Preparation = field(default_factory=Preparation)
    bands: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    nodata: Mapping[str, float] = field(default_factory=dict)
    palettes: Mapping[str, str] = field(default_factory=dict)
    masks: Mapping[str, Sequence[Rectangle]] = field(default_factory=dict)
    units: str = "product"
    clouds: str = "keep"
    clocks: Clocks = field(default_factory=Clocks)
    emissivity: float | None = None
    temperature_scale: tuple[float, float] | None = None
    area: str | None = None
    """What the scene is cut to, as WKT in longitude and latitude."""
    dem: StoredDem | None = None

    @classmethod
    def checked(
        cls,
        task: Task,
        ranges: Mapping[str, Sequence[float]],
        register: Any,
        bands: Mapping[str, Sequence[str]],
        nodata: Mapping[str, float],
        palettes: Mapping[str, str] = {},
        masks: Mapping[str, Sequence[Sequence[int]]] = {},
    ) -> "SourceOptions":
        """In `bands`, the role "" is the one that gives the colour; in `nodata`, every role."""
        for role in ({*bands, *nodata} - {""} | {*palettes, *masks}) - {*task.roles}:
            raise unknown_name("role", role, task.roles)
        for name in palettes.values():
            require_palette_name(name)
        everywhere = dict.fromkeys(task.roles, nodata[""]) if "" in nodata else {}
        return cls(
            task,
            Preparation.checked(task, ranges, register),
            {role or task.roles[-1]: tuple(names) for role, names in bands.items()},
            everywhere | {role: value for role, value in nodata.items() if role},
            dict(palettes),
            {
                role: sorted({Rectangle(*box) for box in boxes})
                for role, boxes in masks.items()
                if boxes
            },
        )


def _rectangles(value: Any) -> Any:
    """One rectangle or a list of them, each four numbers or "X,Y,W,H"."""
    boxes = [value] if any(isinstance(item, int) for item in listed(value)) else listed(value)
    boxes = [box.split(",") if isinstance(box, str) else box for box in boxes]
    if any(len(listed(box)) != 4 for box in boxes):
        raise ValueError("expected X,Y,W,H")
    return boxes


Rectangles = Annotated[
    list[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]],
    BeforeValidator(_rectangles),
]
Registering = Annotated[
    Any,
    Field(validation_alias=AliasChoices("register", "registration")),
    Flag("auto or none; shift or affine; DX,DY or A,B,C,D,E,F.", "HOW"),
]


class SourceConfig(Config):
    task: Annotated[str, Flag(f"{', '.join(TASKS)}.", "NAME")] = DEFAULT_TASK
    range: Annotated[
        dict[str, tuple[float, float]],
        Flag("The values that are black and white.", "ROLE=LOW:HIGH", "ranges"),
    ] = {}
    bands: Annotated[
        dict[str, CommaSeparated],
        BeforeValidator(by_role),
        Flag("Numbers or names, in order: B4,B3,B2.", "[ROLE=]LIST", "by role"),
    ] = {}
    nodata: Annotated[
        dict[str, Annotated[float, AllowInfNan()]],
        BeforeValidator(by_role),
        Flag("The value of pixels without data.", "[ROLE=]VALUE", "by role"),
    ] = {}
    palette: Annotated[
        dict[str, str],
        Flag(
            "How a thermal picture shows heat: black-hot, ironbow, rainbow, auto.",
            "ROLE=NAME",
            "table",
        ),
    ] = {}
    mask: Annotated[
        dict[str, Rectangles],
        Flag("A rectangle that is not fused, such as a clock.", "ROLE=X,Y,W,H", "lists by role"),
    ] = {}
    emissivity: Annotated[
        float | None,
        Field(ge=0.01, le=1),
        Flag("Of what a FLIR JPEG shows. [default: the file's]", "0..1"),
        Affects(STILLS),
    ] = None
    temperature_scale: Annotated[tuple[PositiveFloat, float] | None, Affects(STILLS, PRODUCTS)] = (
        None
    )
    """Degrees Celsius are the infrared's values times the first number, plus the second."""
    units: Annotated[
        Literal["product", "stored"],
        Flag("Take scale and offset from a product's metadata, or not.", "product|stored"),
        Affects(PRODUCTS),
    ] = "product"
    clouds: Annotated[
        Literal["keep", "mask", "ignore"],
        Flag("What to do where a product's own mask says cloud.", "keep|mask|ignore"),
        Affects(PRODUCTS),
    ] = "keep"
    dem: Annotated[
        Location | None,
        Flag("The terrain's heights, for RPCs and for radar.", "FILE"),
        Affects(STILLS, PRODUCTS),
    ] = None
    dem_heights: Annotated[
        Location | None,
        Flag("What they are measured from, where its CRS does not say.", "ellipsoid|GEOID"),
        Affects(STILLS, PRODUCTS),
    ] = None
    clock_offset: Annotated[
        Offsets,
        BeforeValidator(by_role),
        Flag("How far a clock is ahead; auto; or ignore.", "[ROLE=]SECONDS", "by role"),
        Affects(CLIPS),
    ] = {"": AUTO}
    registration: Registering = "auto"

    def _task(self) -> Task:
        return task_named(self.task)

    def store_at(self, location: str) -> Store:
        return Store.at(location)

    def _dem(self) -> Dem | None:
        if not self.dem:
            return None
        heights, is_ellipsoidal = self.dem_heights, self.dem_heights == ELLIPSOID
        geoid = self.store_at(heights) if heights and not is_ellipsoidal else None
        return Dem(self.store_at(self.dem), geoid, is_ellipsoidal)

    @property
    def source_options(self) -> SourceOptions:
        task = self._task()
        options = SourceOptions.checked(
            task, self.range, self.registration, self.bands, self.nodata, self.palette, self.mask
        )
        clocks = Clocks.checked(self.clock_offset, task.roles)
        options = replace(
            options, emissivity=self.emissivity, temperature_scale=self.temperature_scale
        )
        return replace(
            options, units=self.units, clouds=self.clouds, clocks=clocks, dem=self._dem()
        )

    def values_for(self, scope: str) -> dict[str, Any]:
        """The options that affect the pixels of such scenes, each in one spelling.

        They are the fields of this class, and those of others that say what they `Affects`.
        """
        options, values = self.source_options, {}
        spelled = {
            "bands": options.bands,
            "nodata": options.nodata,
            "mask": options.masks,
            "clock_offset": options.clocks,
            "dem": options.dem and options.dem.versions,
            "dem_heights": None,  # Among those versions. Where a file lies changes no pixel.
            "registration": _as_stored(options.preparation)["register"],
        }
        for name, info in type(self).model_fields.items():
            marks = (mark.scopes for mark in info.metadata if isinstance(mark, Affects))
            if scope in next(marks, SCOPES if name in SourceConfig.model_fields else ()):
                values[name] = spelled.get(name, getattr(self, name))
        return values
