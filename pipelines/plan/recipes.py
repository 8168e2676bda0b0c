"""A recipe is all, beside the sources, that decides the pixels under one label."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fusion.catalogue import create_method, default_method, setting_names
from fusion.errors import SettingsError, unknown_name
from fusion.methods.classic.pixelwise import Average
from fusion.quality.metrics import select_metrics
from fusion.tasks import Task
from pipelines.config.jobs import FuseConfig, ScoreConfig, Variant
from pipelines.digests import digest_of
from pipelines.output.cameras.surveys import content_hash
from pipelines.scenes.interface import Request
from pipelines.spec import SceneSpec

EXTERNAL = "external"
"""The method of results that another tool fused."""

_LABEL = re.compile(r"\w[\w .+=-]*")
_MODEL_LOCATIONS = {"dictionary", "weights"}


@dataclass(frozen=True)
class Recipe(Request):
    label: str
    digest: str
    by_origin: Mapping[str, "Recipe"] = field(default_factory=dict, kw_only=True)
    """For the cameras and satellites that have options of their own."""

    def of(self, scene: SceneSpec) -> "Recipe":
        return scene.own(self.by_origin, self)

    @property
    def survey_digest(self) -> str | None:
        """Another tool's images are scored within the ranges that any recipe of ours has."""
        return None if self.method_name == EXTERNAL else self.digest

    def fingerprint(self, scene: SceneSpec, camera_key: str | None = None) -> str:
        """In parts, so that a plan can tell whether sources, settings or a camera changed."""
        camera = f"-{content_hash(camera_key)}" if scene.camera else ""
        return f"{scene.digest}-{self.of(scene).digest}{camera}"


def build_recipes(config: FuseConfig, task: Task) -> list[Recipe]:
    names = config.method or (
        [] if config.variants else [default_method(task, config.set, config.read_file)]
    )
    variants = {name: Variant(method=name) for name in names} | config.variants
    known = {key for variant in variants.values() for key in setting_names(variant.method)}
    for key in config.set.keys() - known:
        raise unknown_name("setting", key, sorted(known))
    recipes = [_recipe(label, variant, config, task) for label, variant in variants.items()]
    own = config.for_each_origin(lambda options: build_recipes(options, task))
    return [
        replace(recipe, by_origin={name: each[number] for name, each in own.items()})
        for number, recipe in enumerate(recipes)
    ]


def external_recipe(config: ScoreConfig) -> Recipe:
    """Its method is never run, and only has to cost nothing."""
    location = config.fused_store.url
    label = _checked(config.label or location.rpartition("/")[2])
    facts = {name: fact for name, fact in config.source_options.facts.items() if fact}
    metrics, digest = select_metrics(config.metrics), digest_of([facts, location])
    method, own = Average(Average.Settings()), config.for_each_origin(external_recipe)
    return Recipe(EXTERNAL, method, None, metrics, label, digest, by_origin=own)


def _checked(label: str) -> str:
    if not _LABEL.fullmatch(label):
        raise SettingsError(f"the label {label!r} cannot name a folder: use letters and digits")
    return label


def _recipe(label: str, variant: Variant, config: FuseConfig, task: Task) -> Recipe:
    options = config.source_options
    shared = {key: config.set[key] for key in setting_names(variant.method) if key in config.set}
    method = create_method(variant.method, task, shared | variant.settings, config.read_file)
    # Defaults are left out, so that a release can add a setting without making every result
    # stale; changing a default raises the revision. A model counts by its content, not its place.
    chosen = method.settings.model_dump(
        mode="json",
        exclude_defaults=True,
        exclude=_MODEL_LOCATIONS if method.model_digest else None,
    )
    facts = {
        **options.facts,
        "method": [variant.method, method.revision],
        "settings": chosen,
        "model": method.model_digest,
        "format": config.format,
        "clocks": options.clocks.fact,
        **config.video,
    }
    digest = digest_of({name: fact for name, fact in facts.items() if fact})
    return Recipe(
        variant.method,
        method,
        config.format,
        select_metrics(config.metrics),
        _checked(label),
        digest,
        **config.video,
    )
