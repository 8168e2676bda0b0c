"""Telling from a scene's name which camera took it."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from fusion.errors import SettingsError
from pipelines.archive.draft import Origin
from pipelines.archive.names.times import HOLE, read_time
from pipelines.readers import readers
from pipelines.times import as_datetime
from pipelines.words import SEPARATORS, words

NO_CAMERAS = "none"

_PLACEHOLDER = "{camera}"
_UNNAMED = "camera"
_AROUND_HOLES = re.compile(rf"[{SEPARATORS}]*{HOLE}Z?[{SEPARATORS}]*")
_MOVING = {word for reader in readers().values() for word in reader.moving_words.split()}


class CameraPatterns:
    """Globs over scene names. `{camera}` marks the part that names one; else the glob is one."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.globs = [pattern for pattern in patterns if pattern != NO_CAMERAS]
        self._patterns = [(pattern, _compiled(pattern)) for pattern in self.globs]
        self._follows_layout = NO_CAMERAS not in patterns
        self.found: Mapping[str, str] = {}
        """By scene, the cameras that only their pictures tell."""

    def identify(self, scene: str, origin: Origin | None) -> tuple[str | None, datetime | None]:
        """The camera and the time: as the user or the pairing says, else as the name does."""
        camera, time = self.camera_of(scene, origin), origin and origin.time
        if camera and time is None and (found := read_time(scene, may_be_counter=True)):
            time = found.start
        return camera, None if time is None else as_datetime(time)

    def camera_of(self, scene: str, origin: Origin | None = None) -> str | None:
        for pattern, expression in self._patterns:
            if match := expression.match(scene):
                return match["camera"] if _PLACEHOLDER in pattern else pattern
        if origin and self._follows_layout:
            return origin.camera or camera_in(origin.recording) or self.found.get(scene)
        return self.found.get(scene)


@lru_cache(maxsize=4096)
def camera_in(recording: str | None) -> str | None:
    """Scenes whose names differ only in their time are a fixed camera's, and the rest names it."""
    if recording is None or not _MOVING.isdisjoint(words(recording.rpartition("/")[2])):
        return None
    parts = (_AROUND_HOLES.sub("_", part).strip("_") for part in recording.split("/"))
    return "/".join(filter(None, parts)) or _UNNAMED


def _compiled(pattern: str) -> re.Pattern[str]:
    if _PLACEHOLDER not in pattern:
        return re.compile(fnmatch.translate(pattern))
    if pattern.count(_PLACEHOLDER) > 1:
        raise SettingsError(f"--camera {pattern}: {_PLACEHOLDER} may stand only once")
    wild = {"*": ".*?", "?": ".", _PLACEHOLDER: "(?P<camera>[^/]+?)"}
    parts = re.split(r"(\*|\?|\{camera\})", pattern)
    return re.compile(
        "".join(wild.get(part) or re.escape(part) for part in parts) + r"(/|\Z)", re.S
    )
