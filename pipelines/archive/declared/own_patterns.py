"""Pairing the files of the cameras whose tables have a `source`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from fusion.errors import SettingsError
from pipelines.archive.draft import Pairing

Pair = Callable[[Sequence[str]], Pairing]


def pair_cameras(keys: Sequence[str], cameras: Mapping[str, Pair], pair_rest: Pair) -> Pairing:
    """Each camera takes the files that fit its patterns, and the rest pair as they would alone."""
    if not cameras:
        return pair_rest(keys)
    owners: dict[str, str] = {}
    parts = []
    for camera, pair in cameras.items():
        try:
            parts.append(own := pair(keys))
        except SettingsError as error:
            raise SettingsError(f"the table of {camera!r}: {error.args[0]}") from None
        for key in chain(own.unpaired, *own.scenes.values()):
            if owners.setdefault(key, camera) != camera:
                raise SettingsError(f"{key} fits the source of {owners[key]!r} and of {camera!r}")
    parts.append(pair_rest([key for key in keys if key not in owners]))
    scenes: dict[str, tuple[str, ...]] = {}
    for name, files in chain.from_iterable(part.scenes.items() for part in parts):
        if scenes.setdefault(name, files) != files:
            raise SettingsError(
                f"{scenes[name][-1]} and {files[-1]} would both be the scene {name!r}: "
                "give their cameras other names"
            )
    return Pairing(
        dict(sorted(scenes.items())),
        {key: reason for part in parts for key, reason in part.unpaired.items()},
        parts[-1].ignored,
        {name: counts for part in parts for name, counts in part.files_per_role.items()},
        origins={name: origin for part in parts for name, origin in part.origins.items()},
    )
