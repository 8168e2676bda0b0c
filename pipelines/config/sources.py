"""How sources are read and aligned: the options of every command that opens an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, AllowInfNan, BeforeValidator, Field

from fusion.errors import unknown_name
from fusion.preparation import Preparation
from fusion.resampling import Affine
from fusion.tasks import DEFAULT_TASK, TASKS, Task, task_named
from pipelines.config.flags import CommaSeparated, Flag, by_role
from pipelines.config.loading import Config


@dataclass(frozen=True)
class SourceOptions:
    """A `SourceConfig` once it is checked, as it travels to workers."""

    task: Task
    preparation: Preparation = field(default_factory=Preparation)
    bands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    nodata: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def checked(
        cls,
        task: Task,
        ranges: Mapping[str, Sequence[float]],
        register: Any,
        bands: Mapping[str, Sequence[str]],
        nodata: Mapping[str, float],
    ) -> "SourceOptions":
        """In `bands`, the role "" is the one that gives the colour; in `nodata`, every role."""
        for role in (bands.keys() | nodata.keys()) - {"", *task.roles}:
            raise unknown_name("role", role, task.roles)
        everywhere = dict.fromkeys(task.roles, nodata[""]) if "" in nodata else {}
        return cls(
            task,
            Preparation.checked(task, ranges, register),
            {role or task.roles[-1]: tuple(names) for role, names in bands.items()},
            everywhere | {role: value for role, value in nodata.items() if role},
        )

    @property
    def facts(self) -> dict[str, Any]:
        """All of this that affects the pixels, for a fingerprint."""
        register = self.preparation.register
        return {
            "task": [self.task.name, self.task.revision],
            "ranges": self.preparation.ranges,
            "register": register.matrix.tolist() if isinstance(register, Affine) else register,
            "bands": self.bands,
            "nodata": self.nodata,
        }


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
    registration: Annotated[
        Any,
        Field(validation_alias=AliasChoices("register", "registration")),
        Flag("shift or affine to find it; or DX,DY; or A,B,C,D,E,F.", "HOW"),
    ] = None

    @property
    def source_options(self) -> SourceOptions:
        task = task_named(self.task)
        return SourceOptions.checked(task, self.range, self.registration, self.bands, self.nodata)
