"""Cameras: scenes that share one survey, which is stored, so that their frames do not flicker."""

import dataclasses
import fnmatch
import hashlib
import json
import re
import sys
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from fusion import models
from fusion.errors import SettingsError
from fusion.method import Method
from fusion.ranges import Range
from fusion.resampling import Affine
from fusion.scene import Calibration
from pipelines.rendering import Survey

_PLACEHOLDER = "{camera}"
_KEY = re.compile(r"(cameras/.+)/(\d{6})-(\w+)\.safetensors")
_KIND = "camera"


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


def encode_survey(survey: Survey, stem: str) -> tuple[str, bytes]:
    """The key and the bytes of a survey's file."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            arrays[str(len(arrays))] = np.array(value, order="C")
            return {"array": str(len(arrays) - 1)}
        kind = f"{type(value).__module__}:{type(value).__name__}"
        if dataclasses.is_dataclass(value):
            fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
            return {"record": kind, "fields": plain(fields)}
        if hasattr(value, "_fields"):
            return {"record": kind, "fields": plain(list(value))}
        if isinstance(value, dict):
            return {"dict": plain([list(item) for item in value.items()])}
        if isinstance(value, tuple):
            return {"tuple": plain(list(value))}
        return [plain(item) for item in value] if isinstance(value, list) else value

    calibration = survey.calibration
    layout = {
        "ranges": calibration.ranges,
        "transforms": [dataclasses.astuple(transform) for transform in calibration.transforms],
        "placements": [place and dataclasses.astuple(place) for place in calibration.placements],
        "shapes": calibration.shapes,
        "warnings": calibration.warnings,
        "context": plain(survey.context),
    }
    arrays["layout"] = np.frombuffer(json.dumps(layout).encode(), np.uint8)
    content = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
    return f"{stem}-{content[:16]}{models.SUFFIX}", models.encode(_KIND, arrays, "")


def decode_survey(data: bytes, name: str, method: Method) -> Survey:
    arrays = models.decode(_KIND, data, name)

    def revived(entry: dict[str, Any]) -> Any:
        if "array" in entry:
            return arrays[entry["array"]][()]
        if "record" in entry:
            return _record_class(entry["record"], method, name)(*entry["fields"])
        if "dict" in entry:
            return dict(entry["dict"])
        return tuple(entry["tuple"]) if "tuple" in entry else entry

    layout = json.loads(arrays["layout"].tobytes(), object_hook=revived)
    calibration = Calibration(
        ranges=tuple(Range(*bounds) for bounds in layout["ranges"]),
        transforms=tuple(Affine(*numbers) for numbers in layout["transforms"]),
        shapes=tuple((rows, cols) for rows, cols in layout["shapes"]),
        placements=tuple(numbers and Affine(*numbers) for numbers in layout["placements"]),
        warnings=tuple(layout["warnings"]),
    )
    return Survey(calibration, layout["context"])


def _record_class(kind: str, method: Method, name: str) -> Any:
    """Only plain records of the method's own package are ever built from a stored name."""
    module, _, class_name = kind.partition(":")
    found = getattr(sys.modules.get(module), class_name, None)
    is_own = module.split(".")[0] == type(method).__module__.split(".")[0]
    if not (is_own and (dataclasses.is_dataclass(found) or hasattr(found, "_fields"))):
        raise SettingsError(f"{name}: holds an unknown {kind}: use --refresh-cameras")
    return found


def _folder(camera: str, digest: str) -> str:
    return f"cameras/{quote(camera, safe='').replace('.', '%2E')}/{digest}"
