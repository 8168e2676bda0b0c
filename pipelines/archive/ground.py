"""Where a scene lies and how cloudy it is, before it is fused."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipelines.archive.contents import Contents
from pipelines.errors import blaming
from pipelines.formats import open_picture
from pipelines.formats.documents import read_document
from pipelines.formats.picture import HEADER_ONLY
from pipelines.formats.raster.footprints import footprint_of
from pipelines.readers import readers
from pipelines.spec import METADATA, Part, SceneSpec
from pipelines.storage import File, Store


def footprints(
    scenes: Sequence[SceneSpec], store: Store, contents: Contents, catalogued: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """By scene, that of the image whose grid it takes; and why each of the others has none.

    `catalogued` has those that a catalogue gave as WKT, by the keys of images.
    """
    import shapely

    keys, tiles = {}, dict[str, list[tuple[Part, File]]]()
    for scene in scenes:
        first, *others = scene.sources[scene.options.task.grid].parts or scene.parts
        keys[scene.name] = first.key
        if scene.medium == "stills" and first.key not in catalogued:
            own = (p for p in others if p.tile and first.tile and p.tile[0] == first.tile[0])
            tiles[first.key] = [(part, _file(part, scene, store)) for part in (first, *own)]

    def mosaic_footprint(image: File) -> str | None:
        outline = _footprint_of_tiles(tiles[image.key])
        return outline and outline.wkt

    # The answer holds for as long as no tile changes.
    images = (
        own[0][1]._replace(sidecars={f.key: f for _, t in own for f in (t, *t.sidecars.values())})
        for own in tiles.values()
    )
    found, refused = contents.ask(mosaic_footprint, images)
    texts = {name: catalogued.get(key) or found.get(key) for name, key in keys.items()}
    unplaced = "it has no place on the globe, which --area needs"
    return (
        {name: shapely.from_wkt(text) for name, text in texts.items() if text},
        {name: refused.get(keys[name], unplaced) for name, text in texts.items() if not text},
    )


def cloud_percents(
    scenes: Sequence[SceneSpec], store: Store, contents: Contents
) -> dict[str, float]:
    """By scene, where the catalogue or the metadata of its last source tells."""
    percents, asked = {}, dict[str, tuple[Part, File]]()
    for scene in scenes:
        part = scene.parts[-1]
        if part.catalogued and part.catalogued.cloud_percent is not None:
            percents[scene.name] = part.catalogued.cloud_percent
        elif part.reader and METADATA in part.companions:
            asked[part.key] = part, _file(part, scene, store)

    def cloud_percent(image: File) -> float | None:
        part, document = asked[image.key][0], image.sidecars[METADATA]
        with blaming(str(document)):
            return readers()[str(part.reader)].describe(part, read_document(document)).cloud_percent

    found = contents.ask(cloud_percent, (file for _, file in asked.values())).given
    stated = ((scene.name, found.get(scene.keys[-1])) for scene in scenes)
    return {name: percent for name, percent in stated if percent is not None} | percents


def _footprint_of_tiles(tiles: Sequence[tuple[Part, File]]) -> Any:
    import shapely

    pictures = [open_picture(file, HEADER_ONLY) for _, file in tiles]
    shapes = [picture.pages[0].shape for picture in pictures]
    if pictures[0].georeference:
        own = map(footprint_of, (picture.place for picture in pictures), shapes)
        return shapely.union_all(list(own)) or None
    # The RPCs of a mosaic count from the corner of its first tile.
    cells = [part.tile[1:] if part.tile else (1, 1) for part, _ in tiles]
    rows, cols = (
        sum({cell[axis]: shape[axis] for cell, shape in zip(cells, shapes, strict=True)}.values())
        for axis in range(2)
    )
    return footprint_of(pictures[cells.index(min(cells))].place, (rows, cols))


def _file(part: Part, scene: SceneSpec, store: Store) -> File:
    def listed(key: str) -> File:
        version, size = scene.listed[key]
        return File(store, key, size, version, is_cut=True)

    sidecars = {kind: listed(key) for kind, key in part.companions.items()}
    return listed(part.key)._replace(sidecars=sidecars)
