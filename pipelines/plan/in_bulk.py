"""Finding in Arrow columns the scenes whose every result is plainly current.

Nothing is decided here that `StalenessCheck` would decide otherwise: any other scene goes on to it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.digests import DIGEST_LENGTH
from pipelines.output.cameras.surveys import content_hash
from pipelines.output.output import Output
from pipelines.plan.recipes import Recipe
from pipelines.plan.steps import lacks_metrics

_COLUMNS = ("label", "fingerprint", "error", "output_version", "scored")


def are_current(recipes: Sequence[Recipe], output: Output, scenes: pa.Table) -> pa.Array:
    """Their images are of no more interest, and are taken out of the output's."""
    ledger, images, metrics = output.ledger, output.images.table, tuple(recipes[0].metrics)
    scene_at = _places(ledger.column("scene"), among=scenes["name"])
    image_at = _places(ledger.column("output"), among=images["key"])
    cameras = scenes["camera"].fill_null("")
    valid = pa.array(_valid(recipes, output, cameras.unique().to_pylist()), pa.string())
    scenes = pa.table({"digest": scenes["digest"], "camera": cameras}).combine_chunks()
    scene_of_image, first = np.full(len(images), len(scenes)), 0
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
        scene_of_image[image.filter(at.is_valid())] = at.drop_null()
    is_current = np.bincount(scene_of_image, minlength=len(scenes) + 1) == len(recipes)
    is_current[-1] = False  # It stands for no scene.
    output.images = output.images._replace(table=images.filter(~is_current[scene_of_image]))
    return pa.array(is_current[:-1])


def _places(names: pa.ChunkedArray, among: pa.ChunkedArray) -> pa.ChunkedArray:
    """In two halves, since the hash table is the peak of a plan's memory."""
    half, places = len(among) // 2, []
    for start, part in ((0, among[:half]), (half, among[half:])):
        pa.default_memory_pool().release_unused()
        places.append(pc.add(pc.index_in(names, part), start))
    return pc.coalesce(*places)


def _valid(recipes: Sequence[Recipe], output: Output, cameras: Sequence[str]) -> Iterator[str]:
    """Each label and camera, with what a fingerprint may say after its sources."""
    for recipe in recipes:
        for camera in cameras:
            digest = recipe.by_origin.get(camera, recipe).digest
            sure = (each.key for each in output.surveys.of(camera, digest) if not each.is_unsure)
            for rest in (f"{digest}-{content_hash(key)}" for key in sure) if camera else [digest]:
                yield f"{recipe.label}\0{camera}\0{rest}"
