"""Telling how the work on a scene went, as a row of the table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from fusion.errors import InputError
from fusion.quality.health import Health
from pipelines.digests import digest_of
from pipelines.errors import ChangedError, FullError, UnfinishedError
from pipelines.output.ledger.claims import temperature_key
from pipelines.output.ledger.table import Row
from pipelines.output.writing import NEWS, News
from pipelines.plan.recipes import Recipe
from pipelines.plan.steps import Step
from pipelines.scenes.media import files_of, reason_for
from pipelines.spec import SceneSpec
from pipelines.storage import Store


def health_columns(scene: SceneSpec, health: Health) -> Row:
    hashes = list(health.pixel_hashes) if scene.camera else None
    return health.columns | {"pixel_hashes": hashes, "moved_px": health.moved_px}


@dataclass(frozen=True)
class RowMaker:
    input: Store
    recipes: Mapping[str, Recipe]
    run: str
    output: Store

    def recipe(self, scene: SceneSpec, step: Step) -> Recipe:
        return self.recipes[step.label].of(scene)

    def row(self, scene: SceneSpec, step: Step) -> Row:
        recipe = self.recipe(scene, step)
        return {
            "scene": scene.name,
            "label": recipe.label,
            "task": scene.options.task.name,
            "method": recipe.method_name,
            "settings": json.dumps(recipe.settings),
            "status": "ok",
            "bad_input": False,
            "warnings": [],
            "sources": list(scene.keys),
            "source_versions": scene.versions,
            "fingerprint": recipe.fingerprint(scene, step.camera_key),
            "run": self.run,
            "camera": scene.camera,
            "sensor": scene.sensor,
            "sidecars": scene.sidecars,
            "scored": [],
            "files_per_role": list(scene.files_per_role),
            "segment_starts": [p.start for p in scene.parts[:-1]] if scene.is_timeline else None,
            "spec": scene.to_json(),
            "recipe": recipe.choices_for(scene).json,
            "revision": recipe.revision,
        }

    def failed_row(self, scene: SceneSpec, step: Step, error: Exception) -> Row:
        # Sources that were fused before are sound, whatever went wrong in scoring or correcting.
        is_sound = step.row_to_score or (step.remedies and step.has_good_result)
        is_bad_input = isinstance(error, InputError) and not is_sound
        news = News.SETBACK if step.has_good_result and not is_bad_input else None
        if isinstance(error, UnfinishedError | ChangedError) and scene.may_be_growing:
            news = News.WAITING
        degrees = temperature_key(scene.name, step.label)
        return self.row(scene, step) | {
            "status": "failed",
            "error": reason_for(error, scene, self.input),
            "bad_input": is_bad_input,
            "taken_at": scene.taken_at,
            "kept_output": next((key for key in step.own_images if key != degrees), ""),
            "temperature": degrees if degrees in step.own_images else None,
            NEWS: News.FULL if isinstance(error, FullError) else news,
        }

    def signature(self, scene: SceneSpec) -> str:
        files = files_of(scene, self.input)
        signatures = [files[key].signature() for key in (*scene.keys, *scene.sidecars)]
        return digest_of([scene.keys, signatures, *scene.catalogued])

    def adopted_rows(self, scene: SceneSpec, steps: Sequence[Step]) -> dict[str, Row]:
        """By label: rows as they are for the sources' new versions, where those are copies."""
        adopted, signature = {}, cache(lambda: self.signature(scene))
        for step in steps:
            if not (row := step.row_to_adopt):
                continue
            if step.is_kept:
                now = dict(zip(scene.keys, scene.versions, strict=True))
                news: Row = {
                    "source_versions": list(map(now.get, row["sources"], row["source_versions"]))
                }
            elif row.get("source_signature") == signature():
                made = self.row(scene, step)
                news = {name: made[name] for name in ("fingerprint", "source_versions")}
            else:
                continue
            adopted[step.label] = row | news | {"run": self.run, NEWS: News.ADOPTED}
        return adopted
