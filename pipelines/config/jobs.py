"""The options of a job, from a TOML file and from flags."""

import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

import pydantic
from pydantic import AliasChoices, BeforeValidator, Field

from fusion.catalogue import setting_names
from fusion.errors import SettingsError, unknown_name
from fusion.tasks import DEFAULT_TASK, task_named
from pipelines.formats.writing import Format
from pipelines.scenes.stills import SourceOptions
from pipelines.storage import Store

_LOCATIONS = ("input", "output", "fused", "manifest")
_MODEL_SETTINGS = ("dictionary", "weights")


def _listed(value: Any) -> Any:
    """One word, or a table of `role = "pattern"`, where flags would repeat."""
    if isinstance(value, Mapping):
        return [f"{key}={each}" for key, entry in value.items() for each in _listed(entry)]
    return value if isinstance(value, list | tuple) else [value]


def _by_role(value: Any) -> Any:
    """A value that names no role stands under the role ""."""
    return value if isinstance(value, Mapping) else {"": value}


def _comma_separated(value: Any) -> Any:
    return [
        str(word).strip()
        for word in (value.split(",") if isinstance(value, str) else _listed(value))
    ]


BandNames = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Nodata = Annotated[float, pydantic.AllowInfNan()]
Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Location = Annotated[str, Field(min_length=1)]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StorageOptions(_Table):
    """What fsspec is given for each side."""

    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    fused: dict[str, Any] = {}


class Variant(_Table):
    """A method with settings of its own, which stand beside `method` or under `set`."""

    model_config = pydantic.ConfigDict(extra="allow")
    method: str
    set: dict[str, Any] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {**(self.model_extra or {}), **self.set}


class SourceConfig(_Table):
    """How sources are read and aligned."""

    task: str = DEFAULT_TASK
    range: dict[str, tuple[float, float]] = {}
    bands: Annotated[dict[str, BandNames], BeforeValidator(_by_role)] = {}
    nodata: Annotated[dict[str, Nodata], BeforeValidator(_by_role)] = {}
    registration: Any = Field(
        default=None, validation_alias=AliasChoices("register", "registration")
    )

    @property
    def source_options(self) -> SourceOptions:
        task = task_named(self.task)
        return SourceOptions.checked(task, self.range, self.registration, self.bands, self.nodata)

    @classmethod
    def load(cls, file: str | None, flags: Mapping[str, Any]) -> Self:
        """Lay flags over a config file. A flag that is None or empty was not given."""
        values = cls._read_toml(file) if file else {}
        given = {key: value for key, value in flags.items() if not _is_blank(value)}
        given = cls._with_field_names(given)
        if file:
            required = {
                name: "." for name, field in cls.model_fields.items() if field.is_required()
            }
            cls._check(required | values, f"{file}: ")
        return cls._check(cls._overlay(values, given), "")

    @classmethod
    def _overlay(cls, values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
        if flags.keys() & {"source", "manifest"}:  # Two ways to say the same thing.
            values = values | {"source": (), "manifest": None}
        tables = {"set", "range", "bands", "nodata"} & values.keys() & flags.keys()
        merged = {key: _by_role(values[key]) | _by_role(flags[key]) for key in tables}
        return values | flags | merged

    @classmethod
    def _read_toml(cls, file: str) -> dict[str, Any]:
        store = Store.at(file)
        try:
            values = cls._with_field_names(tomllib.loads(store.read().decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise SettingsError(f"{file}: is not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(f"{file}: is not valid TOML: {error}") from None
        return _anchored(values, folder=store.url.rpartition("/")[0])

    @classmethod
    def _with_field_names(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        names = {
            str(alias): name
            for name, field in cls.model_fields.items()
            for alias in getattr(field.validation_alias, "choices", ())
        }
        spelled = {key.lower().replace("-", "_"): value for key, value in values.items()}
        return {names.get(key, key): value for key, value in spelled.items()}

    @classmethod
    def _check(cls, values: dict[str, Any], origin: str) -> Self:
        for key in values.keys() - cls.model_fields.keys():
            raise SettingsError(
                f"{origin}{unknown_name('option', key, [*cls.model_fields, 'register'])}"
            )
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            cause = (
                "is not given" if problem["type"] == "missing" else f"is wrong: {problem['msg']}"
            )
            raise SettingsError(f"{origin}{key} {cause}") from None


class ArchiveConfig(SourceConfig):
    """What every job that reads an archive takes. Keys are named as the flags are."""

    input: Location
    output: Location
    storage: StorageOptions = StorageOptions()
    set: dict[str, Any] = Field(default={}, validation_alias=AliasChoices("set", "settings"))
    source: Words = Field(default=(), validation_alias=AliasChoices("source", "sources"))
    manifest: Location | None = None
    time_tolerance: pydantic.NonNegativeFloat | None = None
    camera: Words = ()
    only: Words = ()
    limit: pydantic.PositiveInt | None = None
    workers: pydantic.PositiveInt | None = None
    gpus_per_worker: pydantic.NonNegativeFloat | None = None
    wait: pydantic.NonNegativeFloat = 60

    @property
    def input_store(self) -> Store:
        return Store.at(self.input, self.storage.input)

    @property
    def output_store(self) -> Store:
        return Store.at(self.output, self.storage.output)

    def wants(self, scene: str) -> bool:
        globs = self.only
        return not globs or scene in globs or any(fnmatchcase(scene, glob) for glob in globs)

    def read_file(self, location: str) -> bytes:
        """A manifest or a model: with the output's options if it lies there, else the input's."""
        in_output = location.startswith(f"{self.output_store.url}/")
        return (self.output_store if in_output else self.input_store).beside(location).read()


class RunConfig(ArchiveConfig):
    """What every job that keeps a ledger takes."""

    metrics: Words = ("default",)
    timeout: pydantic.PositiveFloat = 1800
    lease: float = Field(default=60, ge=1)
    prune: bool = False
    dry_run: bool = False
    force: bool = False
    max_failures: pydantic.NonNegativeInt = 0

    def covers(self, scene: str) -> bool:
        """Whether the run is about a scene that the archive may not have any more."""
        return self.limit is None and self.wants(scene)


class ScoreConfig(RunConfig):
    fused: Location
    label: str | None = None
    pattern: str | None = None

    @property
    def fused_store(self) -> Store:
        return Store.at(self.fused, self.storage.fused)


class FuseConfig(RunConfig):
    method: Words = Field(default=(), validation_alias=AliasChoices("method", "methods"))
    variants: dict[str, Variant] = {}
    format: Format | None = None
    tile: int | None = Field(default=None, ge=16)
    video_qp: int = Field(default=0, ge=0, le=51)
    refresh_cameras: bool = False

    @classmethod
    def _overlay(cls, values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
        variants = {}
        for label, table in (values | flags).get("variants", {}).items():
            if "method" not in flags or "variants" in flags or label in _listed(flags["method"]):
                variants[label] = _without(table, flags.get("set", {}))
        if "method" in flags:  # The file's settings may be for methods that the flags replace.
            named = (variants.get(name, {"method": name}) for name in _listed(flags["method"]))
            methods = (table.get("method") for table in named if isinstance(table, Mapping))
            known = {key for method in filter(None, methods) for key in setting_names(method)}
            kept = {key: value for key, value in values.get("set", {}).items() if key in known}
            values = values | {"set": kept}
        return super()._overlay(values, flags) | {"variants": variants}


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple | dict) and not value)


def _without(table: Any, keys: Mapping[str, Any]) -> Any:
    """A variant's table less the settings that flags override."""
    if not isinstance(table, Mapping):
        return table
    return {key: _without(value, keys) for key, value in table.items() if key not in keys}


def _anchored(table: dict[str, Any], folder: str) -> dict[str, Any]:
    """Make the relative paths of a config file relative to that file."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key not in ("storage", "source"):
            return _anchored(value, folder)
        if not isinstance(value, str) or not (key in _LOCATIONS or key in _MODEL_SETTINGS):
            return value
        value = value.strip()
        is_path = value and (key in _LOCATIONS or value.endswith(".safetensors"))
        is_relative = not (value.startswith(("/", "~")) or "://" in value)
        return f"{folder}/{value}" if is_path and is_relative else value

    return {key: anchor(key, value) for key, value in table.items()}
