"""The names of runs and trials. A job resumes by finding its name again, so none may change."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from fusion.methods.learned.course import Course
from fusion.methods.learned.files import digest_of
from fusion.methods.learned.settings import TrainingSettings
from pipelines.spec import SceneSpec

_FIRST_METHOD = "aaf"
_FIRST_READING: dict[str, Any] = {
    "task": None,
    "ranges": {},
    "register": None,
    "bands": {},
    "nodata": {},
}
_RETRAINED = {
    ("learned-pyramid", "tuned"): "13234685f1a598757d401114d29729f089393afdfb48487ba11b2fe10656478a"
}
"""A bundled start counts as the content that it was first released with."""


def digest(*facts: object) -> str:
    """Of numbers, strings and Python's own containers: another class's `repr` may change."""
    return hashlib.blake2b(repr(facts).encode(), digest_size=6).hexdigest()


def run_name(
    course: Course,
    settings: TrainingSettings,
    workers: int,
    scenes: Sequence[SceneSpec],
    reading: Mapping[str, Any],
) -> str:
    """A hash of all that shapes a run, with `reading` the facts of how its sources are read.

    The first release's facts are spelled as it spelled them. Later ones count only where used.
    """
    method = course.trainable.files.method
    if course.start is not None:  # It counts by its content, not by its place.
        content = _RETRAINED.get((method, settings.start)) or digest_of(course.start)
        settings = settings.model_copy(update={"start": content})
    changed = settings.model_dump(exclude_defaults=True)
    named = [*settings.always_named, *sorted(changed.keys() - settings.always_named)]
    first = {key: reading.get(key) or unused for key, unused in _FIRST_READING.items()}
    first["ranges"] = {
        role: _Record("Range", low=low, high=high) for role, (low, high) in first["ranges"].items()
    }
    later = {key: fact for key, fact in sorted(reading.items()) if fact and key not in first}
    return digest(
        _Record("Recipe", **{name: getattr(settings, name) for name in named}),
        workers,
        list(map(_spelled, scenes)),
        first | later,
        *filter(None, [course.searched, method != _FIRST_METHOD and method]),
    )


def with_first_facts(reading: Mapping[str, Any]) -> dict[str, Any]:
    """As release 0.2 spelled a camera's own table: with the first release's facts, used or not."""
    return _FIRST_READING | dict(reading)


class _Record:
    """Is spelled `Kind(field=value, ...)`, whatever becomes of the class that it stands for."""

    def __init__(self, kind: str, /, **fields: object) -> None:
        self._text = f"{kind}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"

    def __repr__(self) -> str:
        return self._text


def _spelled(scene: SceneSpec) -> _Record:
    return _Record(
        "SceneFiles",
        name=scene.name,
        keys=scene.keys,
        stored=tuple(_Record("Stored", version=s.version, size=s.size) for s in scene.stored),
        files_per_role=scene.files_per_role,
        camera=scene.camera,
        result=None,
    )
