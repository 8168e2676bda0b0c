"""The surveys that an output keeps for its cameras. A listing tells all but their content."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from fusion.method import Method
from fusion.methods import models
from fusion.scene.scene import Alignment
from fusion.scene.survey import Survey, decode_survey, is_intact
from pipelines.errors import StorageError
from pipelines.storage import Store

_KEY = re.compile(
    r"cameras/(?P<camera>[^/]+)/(?P<digest>[^/]+)/(?P<number>\d{6})"
    r"(-(?P<since>\d{8}T\d{6}))?(?P<unsure>-unsure)?-(?P<hash>\w+)\.safetensors"
)
_LONGEST_FOLDER = 255


class Dated(NamedTuple):
    since: str
    """When the first scene that it holds for was taken. Empty if it always held, or none knows."""
    number: int
    key: str
    is_unsure: bool


class StoredSurveys:
    """By camera, and by a recipe's digest; a digest of None stands for any recipe."""

    def __init__(self, keys: Iterable[str] = (), outdated: Iterable[str] = ()) -> None:
        self._stored: dict[str, dict[str, list[Dated]]] = defaultdict(lambda: defaultdict(list))
        self._valid: dict[tuple[str, str | None], list[Dated]] = {}
        self._equals: dict[str | None, set[str | None]] = defaultdict(set)
        self.outdated = set(outdated)
        """Keys that a correction found wrong. They hold for the results that they have."""
        self.chosen: dict[tuple[str, str], str] = {}
        """By scene and digest: the survey that was found to fit, whatever its date."""
        for key in keys:
            if key.startswith("cameras/"):
                self.add(key)

    def equate(self, digest: str | None, other: str | None) -> None:
        """Let the surveys of another digest serve this one too."""
        if other not in self._equals[digest]:
            self._equals[digest].add(other)
            self._valid.clear()

    def of(self, camera: str, digest: str | None) -> list[Dated]:
        """Those that a scene may get, the oldest first."""
        return [dated for dated in self._all(camera, digest) if dated.key not in self.outdated]

    def _all(self, camera: str, digest: str | None) -> list[Dated]:
        """One with an unsure registration counts until a sure one replaces it."""
        if (camera, digest) not in self._valid:
            own = (each for folder in _folders(camera) for each in self._stored[folder].items())
            wanted = {digest, *self._equals[digest]}
            every = sorted(d for of, dated in own if not digest or of in wanted for d in dated)
            sure = {dated.since: dated.number for dated in every if not dated.is_unsure}
            valid = [d for d in every if not d.is_unsure or sure.get(d.since, 0) < d.number]
            self._valid[camera, digest] = valid
        return self._valid[camera, digest]

    def key(self, camera: str, digest: str | None, taken_at: datetime | None = None) -> str | None:
        """Of the survey that held at that time, or else of the newest."""
        if not (stored := self.of(camera, digest)):
            return None
        if taken_at is None:
            return max(stored, key=lambda dated: dated.number).key
        return max((d for d in stored if d.since <= stamp(taken_at)), default=stored[0]).key

    def key_with(self, camera: str, digest: str | None, content: str) -> str | None:
        """Of the survey that a fingerprint names by the hash of its content."""
        return next(
            (d.key for d in self._all(camera, digest) if content_hash(d.key) == content), None
        )

    def next_key(self, camera: str, digest: str, since: str, is_unsure: bool, content: str) -> str:
        own = (
            self._stored[folder][d]
            for folder in _folders(camera)
            for d in {digest, *self._equals[digest]}
            if d
        )
        number = 1 + max((dated.number for each in own for dated in each), default=0)
        name = "-".join(filter(None, [f"{number:06d}", since, "unsure" * is_unsure, content]))
        return f"cameras/{_folders(camera)[0]}/{digest}/{name}{models.SUFFIX}"

    def add(self, key: str) -> None:
        if match := _KEY.fullmatch(key):
            dated = Dated(match["since"] or "", int(match["number"]), key, bool(match["unsure"]))
            self._stored[match["camera"]][match["digest"]].append(dated)
            self._valid.clear()


def read_survey(output: Store, key: str, method: Method | None) -> Survey:
    data, name = output.read(key), output.locate(key)
    if not is_intact(data, content_hash(key)):
        raise StorageError(f"{name} is damaged: restore it, or delete it to survey the camera anew")
    survey = decode_survey(data, name, method)
    if survey.calibration.alignment is Alignment.UNTOLD and not _is_unsure(key):
        # Later scenes have borne it out, and it was stored again under a key that says so.
        return survey._replace(calibration=replace(survey.calibration, alignment=Alignment.IN_LINE))
    return survey


def _is_unsure(key: str) -> bool:
    return bool((match := _KEY.fullmatch(key)) and match["unsure"])


def stamp(time: datetime | None) -> str:
    return f"{time:%Y%m%dT%H%M%S}" if time else ""


def content_hash(key: str | None) -> str:
    return key.rpartition("-")[2].removesuffix(models.SUFFIX) if key else "unsurveyed"


@lru_cache(maxsize=4096)
def _folders(camera: str) -> tuple[str, ...]:
    """New surveys go in the first. A name too long for a folder was once used whole, in buckets."""
    name = quote(camera, safe="").replace(".", "%2E")
    short = f"{name[:200]}~{hashlib.sha256(camera.encode()).hexdigest()[:16]}"
    return (name,) if len(name) <= _LONGEST_FOLDER else (short, name)
