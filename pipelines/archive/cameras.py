"""Telling from a scene's name which camera took it."""

import fnmatch
import re
from collections.abc import Sequence

from fusion.errors import SettingsError

_PLACEHOLDER = "{camera}"


class CameraPatterns:
    """Globs over scene names. `{camera}` marks the part that names one; else the glob is one."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [(pattern, _compiled(pattern)) for pattern in patterns]

    def camera_of(self, scene: str) -> str | None:
        for pattern, expression in self._patterns:
            if match := expression.match(scene):
                return match["camera"] if _PLACEHOLDER in pattern else pattern
        return None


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
