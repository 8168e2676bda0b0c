"""From a scene's files to a scene that a method can fuse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from fusion.errors import InputError
from fusion.ranges import Range
from fusion.scene import Scene, prepare_scene
from fusion.tasks import Task
from pipelines.images import decode
from pipelines.images.picture import Georeference
from pipelines.storage import Store


@dataclass(frozen=True)
class Sources:
    """A scene, and what its files said beyond their pixels."""

    scene: Scene
    georeference: Georeference | None
    taken_at: datetime | None
    warnings: tuple[str, ...]


def read_sources(
    files: Sequence[tuple[Store, str]], task: Task, ranges: Mapping[str, Range]
) -> Sources:
    """Read files, given as a store and a key each, in the task's order."""
    names = [store.locate(key) for store, key in files]
    pictures = [decode(store.read(key), store.locate(key)) for store, key in files]
    for name, picture in zip(names, pictures, strict=True):
        if len(picture.pages) > 1 and not task.is_stack:
            raise InputError(f"{name}: has {len(picture.pages)} pages, and {task.name} takes one")
    try:
        places = [picture.georeference for picture in pictures if picture.georeference]
        if any(place != places[0] for place in places):
            raise InputError("the sources lie on different map grids: warp them to one first")
        pages = [page for picture in pictures for page in picture.pages]
        scene = prepare_scene(task, pages, ranges)
    except InputError as error:
        raise InputError(f"{', '.join(names)}: {error}") from None

    remarks = [
        f"{name}: {warning}"
        for name, picture in zip(names, pictures, strict=True)
        for warning in picture.warnings
    ]
    template = pictures[task.template]
    return Sources(scene, template.georeference, template.taken_at, (*remarks, *scene.warnings))
