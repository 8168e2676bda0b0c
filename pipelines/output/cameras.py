"""Where an output keeps its cameras' surveys, which all scenes of a camera share."""

import re
from collections.abc import Collection
from urllib.parse import quote

from fusion import models

_KEY = re.compile(r"(cameras/.+)/(\d{6})-(\w+)\.safetensors")


class StoredSurveys:
    """The newest survey of each camera and recipe. A listing tells all but their content."""

    def __init__(self, keys: Collection[str]) -> None:
        matches = filter(
            None, map(_KEY.fullmatch, sorted(k for k in keys if k.startswith("cameras/")))
        )
        self._newest = {match[1]: match for match in matches}

    def key(self, camera: str, digest: str) -> str | None:
        match = self._newest.get(_folder(camera, digest))
        return match[0] if match else None

    def next_stem(self, camera: str, digest: str) -> str:
        """The key of a new survey, less the hash of its content."""
        match = self._newest.get(_folder(camera, digest))
        return f"{_folder(camera, digest)}/{int(match[2]) + 1 if match else 1:06d}"

    def add(self, key: str) -> None:
        self._newest |= StoredSurveys([key])._newest


def content_hash(key: str | None) -> str:
    return key.rpartition("-")[2].removesuffix(models.SUFFIX) if key else "unsurveyed"


def _folder(camera: str, digest: str) -> str:
    return f"cameras/{quote(camera, safe='').replace('.', '%2E')}/{digest}"
