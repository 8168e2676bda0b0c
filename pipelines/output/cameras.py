"""Where an output keeps its cameras' surveys, which all scenes of a camera share."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote

from fusion import models

_KEY = re.compile(r"(cameras/[^/]+)/([^/]+)/(\d{6})-\w+\.safetensors")


class StoredSurveys:
    """The newest survey of each camera and recipe. A listing tells all but their content."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._newest: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
        for key in sorted(key for key in keys if key.startswith("cameras/")):
            self.add(key)

    def key(self, camera: str, digest: str | None) -> str | None:
        """Without a recipe's `digest`: the camera's most often refreshed survey, for any recipe."""
        own = self._newest[_folder(camera)]
        newest = own.get(digest) if digest else max(own.values(), default=None)
        return newest[1] if newest else None

    def next_stem(self, camera: str, digest: str) -> str:
        """The key of a new survey, less the hash of its content."""
        number, _ = self._newest[_folder(camera)].get(digest, (0, ""))
        return f"{_folder(camera)}/{digest}/{number + 1:06d}"

    def add(self, key: str) -> None:
        if match := _KEY.fullmatch(key):
            self._newest[match[1]][match[2]] = int(match[3]), key


def survey_key(stem: str, content: str) -> str:
    return f"{stem}-{content}{models.SUFFIX}"


def content_hash(key: str | None) -> str:
    return key.rpartition("-")[2].removesuffix(models.SUFFIX) if key else "unsurveyed"


def _folder(camera: str) -> str:
    return f"cameras/{quote(camera, safe='').replace('.', '%2E')}"
