"""Which scenes a run is about. The others are neither work, nor gone, nor pruned."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from fusion.errors import SettingsError
from pipelines.archive.contents import Contents
from pipelines.archive.dating import Told, time_in_names, times_in_files, told_time
from pipelines.archive.ground import cloud_percents, footprints
from pipelines.config.archive import ArchiveConfig
from pipelines.config.area import Area
from pipelines.spec import SceneSpec

Describe = Callable[[str], SceneSpec]


class Selection:
    """Each criterion is asked twice: of the archive's scenes, and of rows whose scene has gone."""

    COLUMNS = ("scene", "sources", "taken_at", "footprint", "cloud_fraction")
    """What `covers` needs of a row."""

    def __init__(
        self, config: ArchiveConfig, contents: Contents, catalogued_footprints: Mapping[str, str]
    ) -> None:
        self._config, self._contents, self._catalogued = config, contents, catalogued_footprints
        self._bounds = [time for time in (config.since, config.until) if time]
        if self._bounds != sorted(self._bounds):
            raise SettingsError(f"--since {config.since} lies after --until {config.until}")
        self.undecided: dict[str, str] = {}
        """The scenes that `choose` left out because it could not tell, and why."""

    def choose(self, scenes: Iterable[str], describe: Describe) -> list[str]:
        names = self._named(list(scenes))
        if self._bounds:
            names = self._taken_then(names, describe)
        if self._config.max_cloud is not None:
            names = self._clear(names, describe, self._config.max_cloud)
        if area := self._config.parsed_area:
            names = self._touching(names, describe, area)
        return names[: self._config.limit]

    def covers(self, row: Mapping[str, Any]) -> bool:
        """What cannot be told to lie within the choice lies outside it."""
        if self._config.limit or not self._is_named(row["scene"]):
            return False
        most, cloud = self._config.max_cloud, row["cloud_fraction"]
        if most is not None and (cloud is None or 100 * cloud > most):
            return False
        if area := self._config.parsed_area:
            from shapely import from_wkb  # It is slow to import.

            if not (row["footprint"] and area.touches(from_wkb(row["footprint"]))):
                return False
        return not self._bounds or self._is_then(
            row["taken_at"] or time_in_names(row["scene"], row["sources"]).time
        )

    def _named(self, names: list[str]) -> list[str]:
        if not self._config.only:
            return names
        if not (matching := list(filter(self._is_named, names))):
            raise SettingsError(
                f"no scene matches --only {' '.join(self._config.only)}; "
                f"scenes have names like {names[0]!r}"
            )
        return matching

    def _is_named(self, scene: str) -> bool:
        globs = self._config.only
        return not globs or scene in globs or any(fnmatchcase(scene, glob) for glob in globs)

    def _taken_then(self, names: list[str], describe: Describe) -> list[str]:
        told = {name: told_time(describe(name)) for name in names}
        unsure = [describe(name) for name in names if self._is_too_vague(told[name])]
        times = {name: told[name].time for name in names}
        times |= times_in_files(unsure, self._config.input_store, self._contents)
        why = "neither its names nor its file tell when it was taken"
        self.undecided |= {name: why for name in names if times[name] is None}
        return [name for name in names if self._is_then(times[name])]

    def _clear(self, names: list[str], describe: Describe, most: float) -> list[str]:
        scenes = list(map(describe, names))
        percents = cloud_percents(scenes, self._config.input_store, self._contents)
        return [name for name in names if percents.get(name, 0) <= most]

    def _touching(self, names: list[str], describe: Describe, area: Area) -> list[str]:
        scenes, store = list(map(describe, names)), self._config.input_store
        found, unplaced = footprints(scenes, store, self._contents, self._catalogued)
        self.undecided |= unplaced
        return [name for name, footprint in found.items() if area.touches(footprint)]

    def _is_too_vague(self, told: Told) -> bool:
        """A date is enough, unless a bound lies within that day."""
        if (start := told.time) is None:
            return True
        end = start + timedelta(days=1) - timedelta.resolution
        return not told.has_clock and any(start < bound < end for bound in self._bounds)

    def _is_then(self, time: datetime | None) -> bool:
        since, until = self._config.since or datetime.min, self._config.until or datetime.max
        return time is not None and since <= time <= until
