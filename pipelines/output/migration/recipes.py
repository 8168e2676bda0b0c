"""Recognising rows, cameras and trainings that name their options only by a digest.

A digest cannot be read back. So we make the digests that today's command had in those releases.
Nothing here may follow a later default: `methods.json` holds those of release 0.2.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

from fusion.method import Method
from fusion.sources.resampling import Affine
from pipelines.config.choices import Choices
from pipelines.config.sources import SourceConfig
from pipelines.digests import digest_of
from pipelines.output.ledger.table import Row

MODEL_SETTINGS = ("dictionary", "weights")

_UNREAD_CLOCKS = [0.0, False, False]
_DEFAULTS: dict[str, Any] = {
    **{"range": {}, "bands": {}, "nodata": {}, "palette": {}, "mask": {}},
    **{"task": None, "registration": None, "mark_warm": False, "camera": []},
    **{"units": "product", "clouds": "keep", "method": None, "revision": 1, "fused": None},
}
_OF_ONE_MEDIUM: dict[str, list[Any]] = {
    "format": [None],
    "clock_offset": [_UNREAD_CLOCKS, [0.0, True, True]],
    "video_qp": [0, "auto"],
    "video_size": [None],
    "video_fps": [None],
    "video_steady": [False, True],
}
"""With the defaults that they have had. Each digest covered them, whatever its medium."""
_UNSET_IN_FIRST_RELEASE = ("multi-focus", "pansharpen")
"""The tasks that had no settings of their own."""


def former_reading(config: SourceConfig) -> dict[str, Any]:
    """The facts of how sources are read, spelled as they were."""
    options, given = config.source_options, config.model_fields_set
    register = options.preparation.register
    register = register.matrix.tolist() if isinstance(register, Affine) else register
    facts = {
        "task": [config.task, 2 if config.task == "multi-exposure" else 1],
        "ranges": "range" in given and options.preparation.ranges,
        "register": "registration" in given and register,
        "bands": "bands" in given and options.bands,
        "nodata": "nodata" in given and options.nodata,
        "palettes": "palette" in given and options.palettes,
        "masks": "mask" in given and options.masks,
        "masks_clouds": "clouds" in given and options.clouds == "mask",
        "marks_warm": "mark_warm" in given and options.task.marks_warm,
    }
    return _stated(facts)


def former_recipes(
    config: SourceConfig, method: Method, given: Mapping[str, Any]
) -> dict[str, Choices]:
    """By digest, what the options were for a user who gave those values, or just most of them."""
    reading, name = former_reading(config), given["method"]
    if "fused" in given:
        return {digest_of([reading, given["fused"]]): _choices(_DEFAULTS, given)}
    unusual = method.settings.model_dump(mode="json", exclude_defaults=True)
    of_plugin = {"settings": method.settings.model_dump(mode="json") | dict.fromkeys(unusual)}
    then, found = _methods().get(name, of_plugin), {}
    usual, preferred = then["settings"], then.get("tasks", {}).get(config.task, {})
    chosen = {key: given[f"set.{key}"] for key in usual if f"set.{key}" in given}
    is_bundled = all(chosen.get(key, usual.get(key)) == usual.get(key) for key in MODEL_SETTINGS)
    model = then["model"] if is_bundled and "model" in then else method.model_digest
    ways = [[*had, given[key]] if key in given else had for key, had in _OF_ONE_MEDIUM.items()]
    presets = [preferred, {}] if config.task in _UNSET_IN_FIRST_RELEASE else [preferred]
    for preset, *values in product(presets, *ways):
        media, settings = dict(zip(_OF_ONE_MEDIUM, values, strict=True)), usual | preset | chosen
        unusual = {
            key: value
            for key, value in settings.items()
            if value != usual[key] and not (model and key in MODEL_SETTINGS)
        }
        facts = media | {"method": [name, given["revision"]], "settings": unusual, "model": model}
        clocks = facts.pop("clock_offset")
        facts["clocks"] = (clocks[0] or clocks[2]) and clocks  # Ahead, or read at all.
        defaults = _DEFAULTS | {f"set.{key}": value for key, value in settings.items()}
        kept = {key: value for key, value in given.items() if media.get(key, value) == value}
        found[digest_of(reading | _stated(facts))] = _choices(defaults | media, kept)
    return found


def choices_of(
    row: Row, former: Choices, scope: str, default_methods: Mapping[str, str]
) -> Choices:
    """With what the digest left out. `default_methods` were the output's, by task."""
    given, defaults = dict(former.given), {**former.defaults, "metrics": row["scored"]}
    if row["label"] == default_methods.get(row["task"]):
        defaults["method"] = given.pop("method")
    if former.values.get("clock_offset") == _UNREAD_CLOCKS and not row["sidecars"]:
        defaults |= {"units": "stored", "clouds": "ignore"}  # All that release 0.1 did.
        given = {key: value for key, value in given.items() if defaults.get(key, value) == value}
    return Choices(scope, given, defaults)


def _choices(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Choices:
    """Without the options that came later."""
    values = {key: given.get(key, default) for key, default in defaults.items()}
    return Choices.of("", values, given)


def _stated(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: fact for name, fact in facts.items() if fact}


@cache
def _methods() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("methods.json").read_bytes())
