"""Telling how the work on a scene went, as a row of the table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from fusion.errors import InputError
from fusion.scoring import Scores
from pipelines.archive.listing import SceneFiles, SceneReader
from pipelines.errors import DamagedFileError, StorageError, describe
from pipelines.output.table import Row
from pipelines.plan.plan import Step
from pipelines.plan.recipes import Recipe
from pipelines.scenes.stills import File, names_of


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
        }

    def failed_row(self, scene: SceneFiles, step: Step, error: Exception) -> Row:
        reason = describe(error)
        if not isinstance(error, DamagedFileError | StorageError):
            reason = f"{names_of(self.files(scene))}: {reason}"
        return self.row(scene, step) | {
            "status": "failed",
            "error": reason,
            # Sources that were fused before are sound, whatever went wrong while scoring them.
            "bad_input": isinstance(error, InputError) and not step.row_to_score,
        }

    def files(self, scene: SceneFiles) -> list[File]:
        """Those that an error is put down to, if it names none."""
        return self.reader.files(scene)

    def missing_metrics(self, row: Row) -> list[str]:
        return [name for name in self.recipes[row["label"]].metrics if name not in row["scored"]]

    def with_scores(self, row: Row, scores: Scores) -> Row:
        scored = list(dict.fromkeys([*row["scored"], *scores]))
        return row | scores | {"run": self.run, "scored": scored}
