"""The options of `train` and `tune`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveInt

from fusion.catalogue import default_method, method_class, setting_names
from fusion.methods import models
from fusion.methods.learned.method import LearnedMethod
from fusion.tasks import INFRARED_VISIBLE
from pipelines.config.archive import EVERY_SCENE, ArchiveConfig
from pipelines.config.flags import Flag, Location, Words, listed
from pipelines.config.jobs import FuseConfig, Variant

_SEARCH_SETTINGS = ("trials", "finalists", "seeds")


class TrainConfig(ArchiveConfig):
    method: Annotated[
        str | None, Flag("The network. [default: that of the start's file, else aaf]", "NAME")
    ] = None
    recipe: Annotated[
        str | None, Flag("A named set of settings. [default: quick; tuned on GPUs]", "NAME")
    ] = None
    validation: Annotated[
        Location | None, Flag("An archive to validate on. [default: a part of INPUT]", "ARCHIVE")
    ] = None

    @property
    def network(self) -> str:
        start = str(self.set.get("start", ""))
        if not self.method and start.endswith(models.SUFFIX):
            return default_method(INFRARED_VISIBLE, {"weights": start}, self.read_file)
        return self.method or "aaf"

    @property
    def for_validation(self) -> Self | None:
        """The same way of reading, for all of the other archive."""
        if not self.validation:
            return None
        options = dict(self.input_store.beside(self.validation).options)
        storage = self.storage.model_copy(update={"input": options})
        whole = {"manifest": None, **EVERY_SCENE}
        return self.model_copy(update={"input": self.validation, "storage": storage, **whole})

    @classmethod
    def _read_toml(cls, file: str) -> dict[str, Any]:
        """It may be the file of `fuse` or `tune`. What only they take is passed over."""
        values = FuseConfig._with_field_names(super()._read_toml(file))
        chosen = {key: values[key] for key in values if key in ("method", "variants", "set")}
        fusing = FuseConfig._check({"input": ".", "output": ".", **chosen}, f"{file}: ")
        foreign = {*FuseConfig.model_fields, *TuneConfig.model_fields} - cls.model_fields.keys()
        own = {key: value for key, value in values.items() if key not in {*foreign, "method"}}
        own |= _network_of(fusing)
        if "search" in foreign:
            own["set"] = {key: own["set"][key] for key in own["set"] if key not in _SEARCH_SETTINGS}
        return own


def _with_no_arguments(names: Any) -> Any:
    return names if isinstance(names, Mapping) else {name: {} for name in listed(names)}


class TuneConfig(TrainConfig):
    workers: Annotated[PositiveInt | None, Flag("Of each trial.", "N")] = 1
    search: Annotated[
        Words,
        Flag(
            "A named space, KEY=LOW:HIGH, KEY=log:LOW:HIGH or KEY=A,B. May repeat. "
            "[default: loss-weights]",
            "SPACE",
            "list",
        ),
    ] = ()
    callback: Annotated[
        dict[str, dict[str, Any]],
        BeforeValidator(_with_no_arguments),
        Flag("A Ray Tune callback, by its class's dotted name. May repeat.", "CLASS", "list"),
    ] = {}


def _network_of(fusing: FuseConfig) -> dict[str, Any]:
    """`method` and `set` for the first network that a job fuses with. Its weights are the start."""
    named = {name: Variant(method=name) for name in fusing.method} | fusing.variants
    variants = sorted(
        named.values(), key=lambda each: not issubclass(method_class(each.method), LearnedMethod)
    )
    for_fusing = {"weights", *(key for each in variants for key in setting_names(each.method))}
    settings = {key: value for key, value in fusing.set.items() if key not in for_fusing}
    weights = (fusing.set | (variants[0].settings if variants else {})).get("weights")
    method = variants[0].method if variants else None
    if weights and not str(weights).endswith(".onnx"):
        start = str(settings.setdefault("start", weights))
        if not (method or start.endswith(models.SUFFIX)):  # Several bundle a model of one name.
            method = default_method(INFRARED_VISIBLE, {"weights": start})
    return {"method": method, "set": settings}
