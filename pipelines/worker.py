"""The work on one scene: read, fuse, score, publish, and tell how it went in rows."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass

from fusion.engine import score_scene
from fusion.errors import InputError, NightfuseError
from pipelines.archive import SceneFiles, SceneReader
from pipelines.errors import first_line
from pipelines.images import decode
from pipelines.planning import Step, Work
from pipelines.recipes import Recipe
from pipelines.rendering import render
from pipelines.sources import Sources
from pipelines.storage import Store
from pipelines.table import Row


@dataclass(frozen=True)
class SceneWorker:
    """Doing the same work twice does no harm, so Ray may retry it."""

    reader: SceneReader
    output: Store
    recipes: Mapping[str, Recipe]
    metrics: tuple[str, ...]
    run: str

    def do(self, work: Work) -> list[Row]:
        started = time.perf_counter()
        try:
            sources = self.reader.read(work.scene.keys)
        except Exception as error:
            return self.give_up(work, error)
        reading_share = (time.perf_counter() - started) / len(work.steps)

        rows = []
        for step in work.steps:
            try:
                if step.row_to_score:
                    rows.append(self._score_again(step.row_to_score, sources))
                else:
                    rows.append(self._fuse(work.scene, step, sources, reading_share))
            except Exception as error:
                rows.append(self._failed_row(work.scene, step, error))
        return rows

    def give_up(self, work: Work, error: Exception) -> list[Row]:
        return [self._failed_row(work.scene, step, error) for step in work.steps]

    def _fuse(self, scene: SceneFiles, step: Step, sources: Sources, reading: float) -> Row:
        started, recipe = time.perf_counter(), self.recipes[step.label]
        result = render(sources, recipe.method, recipe.format, self.metrics)
        key = f"fused/{recipe.label}/{scene.name}{result.suffix}"
        version = self.output.publish(key, result.data)
        if step.former_output not in (None, key):
            self.output.delete(step.former_output)
        return self._row(scene, recipe) | {
            "status": "ok",
            "warnings": list(result.warnings),
            "output": key,
            "output_version": version,
            "taken_at": sources.taken_at,
            "width": result.shape[1],
            "height": result.shape[0],
            "seconds": reading + time.perf_counter() - started,
            "scored": list(result.scores),
            **result.scores,
        }

    def _score_again(self, row: Row, sources: Sources) -> Row:
        stored = decode(self.output.read(row["output"]), self.output.locate(row["output"]))
        missing = [name for name in self.metrics if name not in row["scored"]]
        scores = score_scene(sources.scene, stored.pages[0], missing)
        return row | scores | {"run": self.run, "scored": [*row["scored"], *missing]}

    def _failed_row(self, scene: SceneFiles, step: Step, error: Exception) -> Row:
        if isinstance(error, NightfuseError):
            reason = str(error)
        else:
            files = ", ".join(map(self.reader.store.locate, scene.keys))
            reason = f"{files}: {type(error).__name__}: {first_line(error)}"
        return self._row(scene, self.recipes[step.label]) | {
            "status": "failed",
            "error": reason,
            # Sources that were fused before are sound, whatever went wrong while scoring them.
            "bad_input": isinstance(error, InputError) and not step.row_to_score,
        }

    def _row(self, scene: SceneFiles, recipe: Recipe) -> Row:
        return {
            "scene": scene.name,
            "label": recipe.label,
            "task": self.reader.task.name,
            "method": recipe.method_name,
            "settings": json.dumps(recipe.settings),
            "bad_input": False,
            "warnings": [],
            "sources": list(scene.keys),
            "fingerprint": recipe.fingerprint(scene),
            "run": self.run,
            "scored": [],
        }
