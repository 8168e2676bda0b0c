"""Telling how the work on a scene went, as a row of the table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from fusion.errors import InputError
from fusion.health import Health
from pipelines.archive.listing import SceneFiles
from pipelines.output.table import Row
from pipelines.plan.plan import Step
from pipelines.plan.recipes import Recipe
from pipelines.scenes.media import SceneReader, reason_for


def health_columns(scene: SceneFiles, health: Health | None) -> Row:
    if health is None:
        return {}
    return health.columns | {"pixel_hashes": list(health.pixel_hashes) if scene.camera else None}


@dataclass(frozen=True)
class RowMaker:
    reader: SceneReader
    recipes: Mapping[str, Recipe]
    run: str

    def row(self, scene: SceneFiles, step: Step) -> Row:
        recipe = self.recipes[step.label]
        return {
            "scene": scene.name,
            "label": recipe.label,
            "task": self.reader.task.name,
            "method": recipe.method_name,
            "settings": json.dumps(recipe.settings),
            "status": "ok",
            "bad_input": False,
            "warnings": [],
            "sources": list(scene.keys),
            "fingerprint": recipe.fingerprint(scene, step.camera_key),
            "run": self.run,
            "camera": scene.camera,
            "scored": [],
            "files_per_role": list(scene.files_per_role),
        }

    def failed_row(self, scene: SceneFiles, step: Step, error: Exception) -> Row:
        files = [*filter(None, [scene.external]), *self.reader.files(scene)]
        return self.row(scene, step) | {
            "status": "failed",
            "error": reason_for(error, files),
            # Sources that were fused before are sound, whatever went wrong while scoring them.
            "bad_input": isinstance(error, InputError) and not step.row_to_score,
        }
