"""A recipe is all, beside the sources, that decides the pixels under one label."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from fusion.catalogue import create_method, setting_names
from fusion.errors import SettingsError, unknown_name
from fusion.method import Method
from pipelines.archive import SceneFiles, SceneReader
from pipelines.config import FuseConfig, Variant
from pipelines.images import Format

_LABEL = re.compile(r"\w[\w .+=-]*")
_MODEL_LOCATIONS = {"dictionary", "weights"}


@dataclass(frozen=True)
class Recipe:
    label: str
    method_name: str
    method: Method
    format: Format | None
    digest: str

    @property
    def settings(self) -> dict[str, Any]:
        return self.method.settings.model_dump(mode="json")

    def fingerprint(self, scene: SceneFiles) -> str:
        """Two halves, so that a plan can tell whether the sources or the settings changed."""
        versions = [stored.version for stored in scene.stored]
        return f"{_digest([scene.keys, versions])}-{self.digest}"


def build_recipes(config: FuseConfig, reader: SceneReader, default_method: str) -> list[Recipe]:
    names = config.method or ([] if config.variants else [default_method])
    variants = {name: Variant(method=name) for name in names} | config.variants
    known = {key for variant in variants.values() for key in setting_names(variant.method)}
    for key in config.set.keys() - known:
        raise unknown_name("setting", key, sorted(known))
    return [_recipe(label, variant, config, reader) for label, variant in variants.items()]


def _recipe(label: str, variant: Variant, config: FuseConfig, reader: SceneReader) -> Recipe:
    if not _LABEL.fullmatch(label):
        raise SettingsError(f"the label {label!r} cannot name a folder: use letters and digits")
    shared = {key: config.set[key] for key in setting_names(variant.method) if key in config.set}
    method = create_method(variant.method, reader.task, shared | variant.settings, config.read_file)
    # Defaults are left out, so that a release can add a setting without making every result
    # stale; changing a default raises the revision. A model counts by its content, not its place.
    chosen = method.settings.model_dump(
        mode="json",
        exclude_defaults=True,
        exclude=_MODEL_LOCATIONS if method.model_digest else None,
    )
    facts = {
        "task": [reader.task.name, reader.task.revision],
        "method": [variant.method, method.revision],
        "settings": chosen,
        "model": method.model_digest,
        "ranges": reader.ranges,
        "format": config.format,
    }
    digest = _digest({name: fact for name, fact in facts.items() if fact})
    return Recipe(label, variant.method, method, config.format, digest)


def _digest(facts: Any) -> str:
    return hashlib.blake2b(json.dumps(facts, sort_keys=True).encode(), digest_size=10).hexdigest()
