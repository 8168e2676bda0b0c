"""Methods by name: the built-in ones, and those that other packages add."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pydantic

from fusion.errors import SettingsError, unknown_name
from fusion.method import Method
from fusion.methods import models
from fusion.tasks import Task

ENTRY_POINT_GROUP = "nightfuse.methods"

# Named, not imported, so that a run loads only the methods that it uses.
_BUILT_IN = {
    "average": "fusion.methods.classic.pixelwise:Average",
    "maximum": "fusion.methods.classic.pixelwise:Maximum",
    "ifevip": "fusion.methods.classic.ifevip:InfraredFeatures",
    "hmsd": "fusion.methods.classic.hybrid:HybridBilateral",
    "hmsd-gf": "fusion.methods.classic.hybrid:HybridGuided",
    "thermal-colour": "fusion.methods.classic.thermal_colour:ThermalColour",
    "radar-structure": "fusion.methods.classic.radar_structure:RadarStructure",
    "exposure": "fusion.methods.classic.exposure:Exposure",
    "sr": "fusion.methods.sparse.sr:SparseRepresentation",
    "asr": "fusion.methods.sparse.methods.adaptive:Adaptive",
    "gsr": "fusion.methods.sparse.methods.group:GroupSparse",
    "nnsr": "fusion.methods.sparse.methods.non_negative:NonNegative",
    "jsr": "fusion.methods.sparse.methods.joint:Joint",
    "gjsr": "fusion.methods.sparse.methods.joint:GeneralisedJoint",
    "rsr": "fusion.methods.sparse.methods.robust:Robust",
    "mrsr": "fusion.methods.sparse.methods.robust:MultiTaskRobust",
    "pooled-sr": "fusion.methods.sparse.methods.pooled:Pooled",
    "focus-sr": "fusion.methods.sparse.methods.focus:Focus",
    "lp-sr": "fusion.methods.sparse.methods.pyramid:PyramidSparse",
    "coupled-sr": "fusion.methods.sparse.methods.coupled:Coupled",
    "gram-schmidt": "fusion.methods.pansharpen.gram_schmidt:GramSchmidt",
    "brovey": "fusion.methods.pansharpen.modulation:Brovey",
    "mtf-glp-hpm": "fusion.methods.pansharpen.modulation:HighPassModulation",
    "local-regression": "fusion.methods.pansharpen.local_regression:LocalRegression",
    "sparse-pansharpen": "fusion.methods.pansharpen.sparse:SparsePansharpen",
    "learned-pyramid": "fusion.methods.learned.pyramid.method:LearnedPyramid",
    "aaf": "fusion.methods.learned.aaf.method:AttentionFusion",
    "densefuse": "fusion.methods.learned.rivals.densefuse:DenseFuse",
    "didfuse": "fusion.methods.learned.rivals.didfuse:DidFuse",
    "drf": "fusion.methods.learned.rivals.drf:Drf",
    "dual-branch": "fusion.methods.learned.rivals.dual_branch:DualBranch",
    "fusiongan": "fusion.methods.learned.rivals.fusiongan:FusionGan",
    "onnx": "fusion.methods.learned.onnx.method:Onnx",
}


@cache
def _entries() -> dict[str, EntryPoint]:
    entries = {name: EntryPoint(name, path, ENTRY_POINT_GROUP) for name, path in _BUILT_IN.items()}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        entries.setdefault(entry.name, entry)
    return entries


def method_names() -> list[str]:
    return list(_entries())


def method_class(name: str) -> type[Method]:
    if name not in _entries():
        raise unknown_name("method", name, _entries())
    try:
        return _entries()[name].load()
    except (ImportError, AttributeError) as error:
        raise SettingsError(f"the method {name!r} cannot be loaded: {error}") from error


def setting_names(name: str) -> list[str]:
    return list(method_class(name).Settings.model_fields)


def suits(name: str, task: Task) -> bool:
    tasks = method_class(name).tasks
    return not task.sharpens if tasks is None else task.name in tasks


def default_method(
    task: Task, settings: Mapping[str, Any], read_model: models.Reader = models.read_local
) -> str:
    """The network that `weights` are for, or else the task's."""
    weights = str(settings.get("weights", ""))
    if weights.endswith(".onnx"):
        return "onnx"
    if weights.endswith(models.SUFFIX):
        kind = str(models.metadata_of(read_model(weights)).get("kind")).lower().replace(" ", "-")
        fitting = (name for name in _BUILT_IN if kind == f"set-of-{name}-weights")
    else:
        names = (task.default_method, *_BUILT_IN) if weights else ()
        fitting = (name for name in names if models.is_bundled(f"{name}-{weights}"))
    return next(fitting, task.default_method)


def create_method(
    name: str,
    task: Task,
    settings: Mapping[str, Any],
    read_model: models.Reader = models.read_local,
) -> Method:
    """Build a method from the user's settings, laid over those that the task prefers."""
    method, known = method_class(name), setting_names(name)
    if not suits(name, task):
        others = ", ".join(other for other in _BUILT_IN if suits(other, task))
        raise SettingsError(f"the method {name} is not for {task.name}, which takes {others}")
    for key in settings:
        if key not in known:
            raise unknown_name(f"{name} setting", key, known)
    try:
        checked = method.Settings(**{**task.default_settings.get(name, {}), **settings})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise SettingsError(f"{name}: {key}={problem['input']!r}: {problem['msg']}") from None
    return method(checked, read_model)
