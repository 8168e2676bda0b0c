"""Setting apart the scenes that need nothing, before a Python object is made for any of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.cameras import CameraPatterns
from pipelines.archive.deliveries import names_others
from pipelines.archive.digests import digests_of_pairs
from pipelines.archive.layouts.plain import plain_pairs
from pipelines.config.jobs import ArchiveConfig
from pipelines.storage import PASSED_OVER, Stored
from pipelines.storage.listing import Listing

AreCurrent = Callable[[pa.Table], pa.Array]
"""It takes each scene's `name`, its `camera` and the `digest` of its files."""
FEWEST_FILES = 10_000
"""Fewer are planned one by one in a moment."""
_SCENES_AT_ONCE = 2**16
_SCENES = pa.schema(dict.fromkeys(("name", "folder", "camera"), pa.string()))


@dataclass(frozen=True)
class Settled:
    scenes: pa.Table = field(default_factory=_SCENES.empty_table)
    keys: pa.ChunkedArray = field(default_factory=lambda: pa.chunked_array([], pa.string()))

    def __len__(self) -> int:
        return len(self.scenes)

    @classmethod
    def apart_from(
        cls, listing: Listing, config: ArchiveConfig, are_current: AreCurrent | None
    ) -> tuple[Self, dict[str, Stored]]:
        """They, and the files that are left."""
        files = listing.table
        is_large = len(files) >= FEWEST_FILES and pc.min(files["size"]).as_py() != PASSED_OVER
        if not (are_current and is_large and config.takes_all_by_layout):
            return cls(), listing.files()
        pairs = plain_pairs(files["key"], config.source_options.task.roles, names_others)
        scenes = pairs.append_column("camera", _cameras(pairs["name"], config))
        scenes = scenes.filter(are_current(scenes.append_column("digest", _digests(files, pairs))))
        is_left = np.ones(len(files), bool)
        is_left[scenes["first"]] = is_left[scenes["second"]] = False
        settled = cls(scenes.select(_SCENES.names), files["key"].filter(~is_left))
        return settled, listing.files(pa.array(is_left))

    @property
    def has_cameras(self) -> bool:
        return self.scenes["camera"].null_count < len(self)

    def holding(self, keys: Collection[str]) -> set[str]:
        """Those of the keys that are their files."""
        is_asked = pc.is_in(self.keys, pa.array(list(keys), pa.string()))
        return set(self.keys.filter(is_asked).to_pylist())

    def cameras_of(self, names: Collection[str]) -> dict[str, str | None]:
        """For those of the names that are theirs."""
        is_asked = pc.is_in(self.scenes["name"], pa.array(list(names), pa.string()))
        own = self.scenes.filter(is_asked).to_pydict()
        return dict(zip(own["name"], own["camera"], strict=True))

    def one_of_each_origin(self) -> list[str]:
        """A name for each camera and folder."""
        groups = self.scenes.group_by(["camera", "folder"]).aggregate([("name", "one")])
        return groups["name_one"].to_pylist()


def _cameras(names: pa.ChunkedArray, config: ArchiveConfig) -> pa.ChunkedArray:
    patterns = CameraPatterns(config.camera)
    if not patterns.globs:
        return pa.chunked_array([pa.nulls(len(names), pa.string())])
    parts = (names.slice(at, _SCENES_AT_ONCE) for at in range(0, len(names), _SCENES_AT_ONCE))
    cameras = (list(map(patterns.camera_of, part.to_numpy())) for part in parts)
    return pa.chunked_array([pa.array(part, pa.string()) for part in cameras], pa.string())


def _digests(files: pa.Table, pairs: pa.Table) -> pa.ChunkedArray:
    digests = []
    for batch in pairs.to_batches(_SCENES_AT_ONCE):
        first, second = (files.take(batch[role]) for role in ("first", "second"))
        digests.append(digests_of_pairs(first, second))
    return pa.chunked_array(digests, pa.string())
