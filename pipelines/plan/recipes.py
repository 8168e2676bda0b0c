"""A recipe is all, beside the sources, that decides the pixels under one label."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from fusion.catalogue import create_method, default_method, setting_names
from fusion.errors import SettingsError, unknown_name
from fusion.method import Method
from fusion.methods.classic.pixelwise import Average
from pipelines.config.choices import CLIPS, PRODUCTS, SCOPES, STILLS, Choices
from pipelines.config.jobs import FuseConfig, RunConfig, ScoreConfig, Variant
from pipelines.digests import digest_of
from pipelines.output.cameras.surveys import content_hash
from pipelines.output.migration.recipes import MODEL_SETTINGS, former_recipes
from pipelines.plan.corrections import present_revision
from pipelines.scenes.interface import Request
from pipelines.spec import SceneSpec

EXTERNAL = "external"
"""The method of results that another tool fused."""
BESIDE_PIXELS = {"camera", "metrics"}
"""Choices that a row records, though a change in them need not touch its image."""
EXCERPTS = "-events"
"""What --only-events adds to a label."""

_LABEL = re.compile(r"\w[\w .+=-]*")
_BESIDE_SURVEYS = {*BESIDE_PIXELS, "format", "video_qp", "only_events"}


@dataclass(frozen=True)
class Recipe(Request):
    label: str
    choices: Mapping[str, Choices]
    """By scope."""
    former: Mapping[str, Choices]
    """By the digests that it had in releases 0.1 and 0.2."""
    revision: int
    by_origin: Mapping[str, "Recipe"] = field(default_factory=dict, kw_only=True)
    """For the cameras and satellites that have options of their own."""
    takes_new_scenes: bool = field(default=True, kw_only=True)
    """If not, it is of a method that was once the default, and keeps the results that it has."""

    def of(self, scene: SceneSpec) -> "Recipe":
        return scene.own(self.by_origin, self)

    def choices_for(self, scene: SceneSpec) -> Choices:
        is_product = scene.sensor or scene.catalogued
        scope = CLIPS if scene.medium == CLIPS else PRODUCTS if is_product else STILLS
        return self.of(scene).choices[scope]

    def fingerprint(self, scene: SceneSpec, camera_key: str | None = None) -> str:
        """Of the sources, the making and the camera's survey. Only equal pieces are ever joined."""
        making = _making(self.choices_for(scene), self.of(scene).method.model_digest, self.revision)
        camera = f"-{content_hash(camera_key)}" if scene.camera else ""
        return f"{scene.digest}-{making}{camera}"


@lru_cache(maxsize=4096)
def survey_digest(choices: Choices) -> str | None:
    """It leaves defaults out, so that a camera keeps its surveys from release to release.

    Another tool's images are scored within the ranges that any recipe of ours has.
    """
    given = {key: value for key, value in choices.given.items() if key not in _BESIDE_SURVEYS}
    method = choices.values["method"]
    return None if method == EXTERNAL else digest_of(given | {"method": method})


@lru_cache(maxsize=4096)
def _making(choices: Choices, model_digest: str, revision: int) -> str:
    values = {key: value for key, value in choices.values.items() if key not in BESIDE_PIXELS}
    return digest_of([values, model_digest, revision])


def build_recipes(config: FuseConfig, default: str | None = None) -> list[Recipe]:
    """With `default`, that method stands for the task's.

    Excerpts get labels of their own. The usual ones then only keep the results that they have.
    """
    if config.method or config.variants:
        variants = {name: Variant(method=name) for name in config.method} | config.variants
    else:
        name = default or default_method(config.source_options.task, config.set, config.read_file)
        variants = {name: Variant(method=name)}
    known = {key for variant in variants.values() for key in setting_names(variant.method)}
    for key in () if default else config.set.keys() - known:
        raise unknown_name("setting", key, sorted(known))
    kinds = (False, True) if config.only_events and not default else (False,)
    recipes = [
        _recipe(*each, config, only_events=kind) for kind in kinds for each in variants.items()
    ]
    own = config.for_each_origin(lambda options: build_recipes(options, default))
    return [
        replace(
            recipe,
            by_origin={name: each[number] for name, each in own.items()},
            takes_new_scenes=default is None and recipe.only_events == config.only_events,
        )
        for number, recipe in enumerate(recipes)
    ]


def external_recipe(config: ScoreConfig) -> Recipe:
    """Its method is never run, and only has to cost nothing."""
    location, method = config.fused_store.url, Average(Average.Settings())
    label, own = (
        config.label or location.rpartition("/")[2],
        config.for_each_origin(external_recipe),
    )
    record = _record(label, config, method, {"method": EXTERNAL, "fused": location}, {})
    return Recipe(EXTERNAL, method, None, config.wanted_metrics, *record, by_origin=own)


def _recipe(label: str, variant: Variant, config: FuseConfig, *, only_events: bool) -> Recipe:
    shared = {key: config.set[key] for key in setting_names(variant.method) if key in config.set}
    chosen, task = shared | variant.settings, config.source_options.task
    method = create_method(variant.method, task, chosen, config.read_file)
    given, defaults = dict[str, Any](revision=method.revision), dict[str, Any]()
    (given if config.names_method else defaults)["method"] = variant.method
    for key, value in method.settings.model_dump(mode="json").items():
        is_file = method.model_digest and key in MODEL_SETTINGS and "." in value
        # A model counts by its content, not its place.
        (given if key in chosen else defaults)[f"set.{key}"] = (
            method.model_digest if is_file else value
        )
    if area := config.parsed_area:  # A label of their own, so that cut results replace no others.
        label, given = f"{label}-area-{area.digest}", given | {"area": area.digest}
    lookout = config.lookout if task.roles[0] == "infrared" else None
    if only_events:
        if lookout is None:
            raise SettingsError(f"--only-events needs a thermal camera, and {task.name} has none")
        label, given = label + EXCERPTS, given | {"only_events": lookout}
    record, metrics = _record(label, config, method, given, defaults), config.wanted_metrics
    how = {**config.video, "lookout": lookout, "only_events": only_events}
    return Recipe(variant.method, method, config.format, metrics, *record, **how)


def _record(
    label: str, config: RunConfig, method: Method, given: dict[str, Any], defaults: dict[str, Any]
) -> tuple[str, dict[str, Choices], dict[str, Choices], int]:
    """The fields by which a recipe's rows are known."""
    if not _LABEL.fullmatch(label):
        raise SettingsError(f"the label {label!r} cannot name a folder: use letters and digits")
    names = {"task", *config.model_fields_set, *given}
    choices = {
        scope: Choices.of(scope, config.values_for(scope) | given | defaults, names - {*defaults})
        for scope in SCOPES
    }
    all_given = {key: value for each in choices.values() for key, value in each.given.items()}
    all_given["method"] = choices[STILLS].values["method"]
    return label, choices, former_recipes(config, method, all_given), present_revision()
