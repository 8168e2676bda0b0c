"""Finding in Arrow columns the scenes whose every result is plainly current.

Nothing is decided here that `Judge` would decide otherwise: any other scene goes on to it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.digests import DIGEST_LENGTH
from pipelines.output.cameras import content_hash
from pipelines.output.output import Output
from pipelines.plan.recipes import Recipe
from pipelines.plan.steps import lacks_metrics

_COLUMNS = ("label", "fingerprint", "error", "output_version", "scored")


def are_current(recipes: Sequence[Recipe], output: Output, scenes: pa.Table) -> pa.Array:
    ledger, images, metrics = output.ledger, output.images.table, tuple(recipes[0].metrics)
    scene_at = pc.index_in(ledger.column("scene"), scenes["name"])
    image_at = pc.index_in(ledger.column("output"), images["key"])
    cameras = scenes["camera"].fill_null("")
    valid = pa.array(_valid(recipes, output, cameras.unique().to_pylist()), pa.string())
    scenes = pa.table({"digest": scenes["digest"], "camera": cameras}).combine_chunks()
    counts, first = np.zeros(len(scenes), np.int32), 0
    for rows in ledger.batches(_COLUMNS):
        at, image = (places.slice(first, len(rows)) for places in (scene_at, image_at))
        first, own, scored = first + len(rows), scenes.take(at), pc.binary_join(rows["scored"], ",")
        sources = pc.utf8_slice_codeunits(rows["fingerprint"], 0, DIGEST_LENGTH)
        rest = pc.utf8_slice_codeunits(rows["fingerprint"], DIGEST_LENGTH + 1)
        enough = [each for each in scored.unique().to_pylist() if not lacks_metrics(each, metrics)]
        for condition in (
            pc.equal(sources, own["digest"]),
            pc.is_in(pc.binary_join_element_wise(rows["label"], own["camera"], rest, "\0"), valid),
            pc.equal(rows["output_version"], images["version"].take(image)),
            pc.is_in(scored, pa.array(enough, pa.string())),
            rows["error"].is_null(),
        ):
            at = pc.if_else(condition, at, None)
        np.add.at(counts, at.drop_null().to_numpy(), 1)
    return pa.array(counts == len(recipes))


def _valid(recipes: Sequence[Recipe], output: Output, cameras: Sequence[str]) -> Iterator[str]:
    """Each label and camera, with what a fingerprint may say after its sources."""
    for recipe in recipes:
        for camera in cameras:
            digest = recipe.by_origin.get(camera, recipe).digest
            sure = (each.key for each in output.surveys.of(camera, digest) if not each.is_unsure)
            for rest in (f"{digest}-{content_hash(key)}" for key in sure) if camera else [digest]:
                yield f"{recipe.label}\0{camera}\0{rest}"
