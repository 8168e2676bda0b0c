"""Joining an archive's scenes with the ledger in Arrow, so that only a few need a close look."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.config.area import Area
from pipelines.digests import DIGEST_LENGTH
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.plan.recipes import Recipe
from pipelines.plan.steps import StalenessCheck, recorded
from pipelines.spec import ABSENT


def defaults_in(ledger: Ledger, task: str, area: Area | None) -> set[str]:
    """The methods that the user did not choose, of the task's results that are cut to `area`."""
    methods, former = set(), ledger.facts.get("default_methods", {}).get(task)
    for batch in ledger.batches(names := ["label", "method", "task", "recipe"]):
        kinds = pa.table(batch).filter(pc.field("task") == task).group_by(names).aggregate([])
        for label, method, _, recipe in zip(*kinds.to_pydict().values(), strict=True):
            given = recorded(recipe).given if recipe else {}
            if "only_events" in given or given.get("area") != (area and area.digest):
                continue
            if "method" in recorded(recipe).defaults if recipe else label == former:
                methods.add(method)
    return methods


def unsettled(
    check: StalenessCheck, recipes: Mapping[str, Recipe]
) -> Iterator[tuple[str, Recipe, Row | None]]:
    """Each scene and recipe whose result is not plainly current, with its row if it has one.

    The others are counted in the summary.
    """
    outline, output, first = check.archive.outline, check.output, 0
    places = pc.index_in(output.ledger.column("scene"), outline["scene"]).combine_chunks()
    has_row = {label: np.zeros(len(outline), bool) for label in recipes}
    holds = cache(lambda label, *made: check.holds(recipes[label], *made))
    for batch in output.ledger.batches(output.ledger.schema.names):
        at, first = places.slice(first, len(batch)), first + len(batch)
        is_asked = pc.and_(at.is_valid(), pc.is_in(batch["label"], pa.array(list(recipes))))
        for label, marks in has_row.items():
            marks[at.filter(pc.equal(batch["label"], label)).drop_null()] = True
        kinds = _kinds(batch).filter(
            pc.and_(is_asked, _is_untouched(batch, outline.take(at), check))
        )
        kinds = kinds.group_by(kinds.schema.names[1:]).aggregate([("position", "list")])
        made = zip(*kinds.drop_columns("position_list").to_pydict().values(), strict=True)
        is_sound = pa.array([holds(*kind) for kind in made], pa.bool_())
        settled = pc.list_flatten(kinds["position_list"].filter(is_sound)).to_numpy()
        output.summary.current += len(settled)
        rest = np.setdiff1d(pc.indices_nonzero(is_asked), settled, assume_unique=True)
        for row in batch.take(rest).to_pylist():
            yield row["scene"], recipes[row["label"]], row
    is_kept = np.any([has_row[label] for label, r in recipes.items() if not r.takes_new_scenes], 0)
    for label, recipe in recipes.items():
        if recipe.takes_new_scenes:
            new = outline["scene"].filter(~(has_row[label] | is_kept))
            yield from ((name, recipe, None) for name in new.to_pylist())


def _is_untouched(rows: pa.RecordBatch, scenes: pa.Table, check: StalenessCheck) -> pa.Array:
    """Whether a good row has the sources, the camera and the image that it was made with."""
    files = check.output.files
    versions = [files.get(key, ABSENT).version for key in rows["output"].to_pylist()]
    lost = pa.array(
        [k for k in rows["temperature"].drop_null().to_pylist() if k not in files], pa.string()
    )
    is_same = pc.and_not(rows["error"].is_null(), pc.is_in(rows["temperature"], lost))
    for then, now in (
        (pc.utf8_slice_codeunits(rows["fingerprint"], 0, DIGEST_LENGTH), scenes["digest"]),
        (rows["camera"].fill_null(""), scenes["camera"].fill_null("")),
        (rows["output_version"], pa.array(versions, pa.string())),
    ):
        is_same = pc.and_(is_same, pc.equal(then, now))
    return is_same


def _kinds(rows: pa.RecordBatch) -> pa.Table:
    """Each row's position and label, and the arguments of `StalenessCheck.holds`."""
    made = {name: rows[name] for name in ("label", "recipe", "revision", "camera", "sensor")}
    made["survey"] = pc.utf8_slice_codeunits(rows["fingerprint"], 2 * DIGEST_LENGTH + 2)
    made["scored"] = pc.binary_join(rows["scored"], ",")
    return pa.table({"position": np.arange(len(rows)), **made})
