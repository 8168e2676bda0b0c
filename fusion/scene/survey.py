"""A survey, and its form as a file: arrays, and JSON that says how they fit. No pickle."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fusion._support.stored_names import RECORDS
from fusion.errors import NightfuseError, SettingsError
from fusion.method import Method
from fusion.methods import models
from fusion.scene.scene import Alignment, Calibration
from fusion.sources.masks import Rectangle
from fusion.sources.ranges import Range
from fusion.sources.resampling import Affine
from fusion.sources.warps import as_numbers, from_numbers

_KIND = "camera"
_FORMER_NAMES = {
    "fusion.aaf.method:Survey": "aaf",
    "fusion.classic.exposure:Tone": "exposure",
    "fusion.classic.hybrid:Weighting": "hybrid",
    "fusion.classic.ifevip:Extraction": "ifevip",
    "fusion.pansharpen.gram_schmidt:Substitution": "gram-schmidt",
    "fusion.pansharpen.local_regression:SceneFit": "local-regression",
    "fusion.pansharpen.sensor:Sensor": "sensor",
    "fusion.pansharpen.sparse:SceneCode": "sparse-pansharpen",
    "fusion.pansharpen.synthetic:Pans": "synthetic-pans",
    "fusion.sparse.method:Survey": "sparse",
}
"""Release 0.1 stored each record under the path of its class."""


class Survey(NamedTuple):
    """All that is decided for a scene as a whole, or for all the scenes of a camera."""

    calibration: Calibration
    context: Any


def encode_survey(survey: Survey) -> tuple[str, bytes]:
    """A hash of the survey's content, and its file."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            arrays[str(len(arrays))] = np.array(value, order="C")
            return {"array": str(len(arrays) - 1)}
        kind = _stored_name(type(value))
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
        "transforms": list(map(as_numbers, calibration.transforms)),
        "placements": [place and place[:6] for place in calibration.placements],
        "shapes": calibration.shapes,
        "warnings": calibration.warnings,
        "dtypes": calibration.dtypes,
        "levels": calibration.levels,
        "context": plain(survey.context),
    } | ({"specks": calibration.specks} if calibration.specks else {})
    if calibration.alignment is not Alignment.GIVEN:
        layout["alignment"] = calibration.alignment
    arrays["layout"] = np.frombuffer(json.dumps(layout).encode(), np.uint8)
    return _content_hash(arrays), models.encode(_KIND, arrays, "")


def is_intact(data: bytes, content_hash: str) -> bool:
    try:
        return _content_hash(models.decode(_KIND, data, "")) == content_hash
    except (NightfuseError, KeyError):
        return False


def _content_hash(arrays: Mapping[str, Any]) -> str:
    names = [*map(str, range(len(arrays) - 1)), "layout"]
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in names)).hexdigest()[:16]


def decode_survey(data: bytes, name: str, method: Method | None) -> Survey:
    """Without a `method`, the context is left out."""
    arrays = models.decode(_KIND, data, name)

    def revived(entry: dict[str, Any]) -> Any:
        if "array" in entry:
            return arrays[entry["array"]][()]
        if "record" in entry and method:
            return _record_class(entry["record"], method, name)(*entry["fields"])
        if "dict" in entry:
            return dict(entry["dict"])
        return tuple(entry["tuple"]) if "tuple" in entry else entry

    layout = json.loads(arrays["layout"].tobytes(), object_hook=revived)
    calibration = Calibration(
        ranges=tuple(Range(*bounds) for bounds in layout["ranges"]),
        transforms=tuple(map(from_numbers, layout["transforms"])),
        shapes=tuple((rows, cols) for rows, cols in layout["shapes"]),
        placements=tuple(numbers and Affine(*numbers) for numbers in layout["placements"]),
        warnings=tuple(layout["warnings"]),
        dtypes=tuple(layout.get("dtypes", ())),
        specks=tuple(Rectangle(*speck) for speck in layout.get("specks", ())),
        levels=tuple(layout.get("levels", ())),
        alignment=Alignment(layout.get("alignment", Alignment.GIVEN)),
    )
    return Survey(calibration, layout["context"] if method else None)


def _stored_name(record: type) -> str:
    """Another package's record that has no name of its own goes by the path of its class."""
    names = (name for name, named in RECORDS.items() if named is record)
    return next(names, f"{record.__module__}:{record.__name__}")


def _record_class(kind: str, method: Method, name: str) -> Any:
    """Only plain records of the method's own package are ever built from a stored name."""
    if named := RECORDS.get(_FORMER_NAMES.get(kind, kind)):
        return named
    module, _, class_name = kind.partition(":")
    found = getattr(sys.modules.get(module), class_name, None)
    is_own = module.split(".")[0] == type(method).__module__.split(".")[0]
    if not (is_own and (dataclasses.is_dataclass(found) or hasattr(found, "_fields"))):
        raise SettingsError(f"{name}: holds an unknown {kind}: use --refresh-cameras")
    return found
