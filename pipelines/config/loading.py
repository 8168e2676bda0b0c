"""Reading options from a TOML file, and laying flags over them."""

import tomllib
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from fusion.errors import SettingsError, unknown_name
from pipelines.config.area import is_box
from pipelines.config.dem import ELLIPSOID
from pipelines.config.flags import by_role
from pipelines.storage import Store

REPLACED_WHOLE = {"clock_offset", "registration"}
"""Tables that make no sense when one is laid over another."""
_MOST_BYTES, _MOST_LEVELS, _MOST_BITS = 4 * 2**20, 16, 64
_LOCATIONS = {"input", "output", "fused", "manifest", "validation"}
_LOCATIONS |= {"assets", "area", "dem", "dem_heights"}
_MODEL_SETTINGS = ("dictionary", "weights", "start")


class Config(pydantic.BaseModel):
    """Its fields are the keys of a config file. Those with a `Flag` are flags too."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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
        both = values.keys() & flags.keys() - {"storage", "variants", *REPLACED_WHOLE}
        tables = (key for key in both if isinstance(cls.model_fields[key].default, dict))
        merged = {key: by_role(values[key]) | by_role(flags[key]) for key in tables}
        return values | flags | merged

    @classmethod
    def _read_toml(cls, file: str) -> dict[str, Any]:
        store = Store.at(file)
        try:
            text = store.read_at_most(_MOST_BYTES).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise SettingsError(f"{file}: is not UTF-8 text; save it as UTF-8") from None
        try:
            _require_limits(values := tomllib.loads(text), _MOST_LEVELS)
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(f"{file}: is not valid TOML: {error}") from None
        except RecursionError:
            raise SettingsError(f"{file}: is nested more than {_MOST_LEVELS} deep") from None
        except ValueError:
            raise SettingsError(f"{file}: holds a number of more than {_MOST_BITS} bits") from None
        folder = store.beside(store.url.rpartition("/")[0] + "/").address.rstrip("/")
        return _anchored(cls._with_field_names(values, f"{file}: "), folder)

    @classmethod
    def _with_field_names(cls, values: Mapping[str, Any], origin: str = "") -> dict[str, Any]:
        names = {
            str(alias): name
            for name, field in cls.model_fields.items()
            for alias in getattr(field.validation_alias, "choices", ())
        }
        keys: dict[str, str] = {}
        for key in values:
            spelled = key.lower().replace("-", "_")
            if (first := keys.setdefault(names.get(spelled, spelled), key)) != key:
                raise SettingsError(f"{origin}{first} and {key} are one option: give only one")
        return {name: values[key] for name, key in keys.items()}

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
            if problem["type"] == "missing":
                raise SettingsError(f"{origin}{key} is not given") from None
            name = key if origin or "." in key else f"--{key.replace('_', '-')}"
            raise SettingsError(f"{origin}{name} is wrong: {problem['msg']}") from None


def _require_limits(value: Any, levels: int) -> None:
    """It raises what the parser does, whose own limits lie further out."""
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise ValueError
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for each in value.values() if isinstance(value, dict) else value:
            _require_limits(each, levels - 1)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple | dict) and not value)


def _anchored(table: dict[str, Any], folder: str) -> dict[str, Any]:
    """Make the relative paths of a config file relative to that file."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key not in ("storage", "source"):
            return _anchored(value, folder)
        if isinstance(value, list) and key == "assets":
            return [anchor(key, each) for each in value]
        if not isinstance(value, str) or not (key in _LOCATIONS or key in _MODEL_SETTINGS):
            return value
        if (key == "area" and is_box(value)) or (key, value) == ("dem_heights", ELLIPSOID):
            return value
        value = value.strip()
        is_path = value and (key in _LOCATIONS or value.endswith((".safetensors", ".onnx")))
        is_relative = not (value.startswith(("/", "~")) or "://" in value)
        return f"{folder}/{value}" if is_path and is_relative else value

    return {key: anchor(key, value) for key, value in table.items()}
