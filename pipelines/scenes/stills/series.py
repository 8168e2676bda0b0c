"""Looking through a camera's stills for events. Each is compared with those before and after it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.events import Watched
from fusion.scene.scene import Calibration
from fusion.sources.source import Source
from pipelines.config.lookout import Lookout
from pipelines.errors import ChangedError, MissingError
from pipelines.scenes.media import files_of
from pipelines.scenes.stills.products import images_of
from pipelines.scenes.stills.roles import open_role
from pipelines.scenes.watched import Placing, of_scene, unwatched, watch_sources, watched_columns
from pipelines.spec import SceneSpec
from pipelines.storage import Store


class Still(NamedTuple):
    spec: SceneSpec
    time: float
    seconds: float
    """For which it stands."""
    result: Shape
    survey: str | None
    """The key of its camera's."""


class Series(NamedTuple):
    stills: Sequence[Still]
    wanted: slice
    """The others only give these their background."""
    interval: float
    lookout: Lookout

    def watch(
        self, store: Store, calibrations: Mapping[str | None, Calibration]
    ) -> dict[str, dict[str, Any]]:
        """By scene, the columns of its row."""
        found, columns = watch_sources(self._sources(store), self.interval), {}
        is_alone = len(found.seen) + len(found.turning) == 1
        for spec, time, seconds, result, survey in self.stills[self.wanted]:
            placing = Placing.of(calibrations.get(survey), found.shape, result)
            own = watched_columns(found, time, seconds, placing)
            if is_alone and own["watched"] == Watched.YES:
                own = unwatched(Watched.ALONE, time, seconds)
            columns[spec.name] = of_scene([own], self.lookout, start=time)
        return columns

    def _sources(self, store: Store) -> Iterator[tuple[float, Source]]:
        for spec, time, *_ in self.stills:
            with suppress(InputError, ChangedError, MissingError):  # Then it is unseen.
                images = images_of(spec, files_of(spec, store))[0]
                yield time, open_role(images, spec.sources[0].role, spec.options, None).pages[0]
