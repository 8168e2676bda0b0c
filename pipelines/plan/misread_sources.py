"""Which stored results are of sources that are read otherwise today, for the corrections."""

from collections.abc import Callable

from fusion.quality.health.cures import Cure
from pipelines.formats.kinds import KINDS, kind_of
from pipelines.output.ledger.table import Row
from pipelines.spec import SceneSpec


def warns(*remarks: str) -> Callable[[SceneSpec, Row], bool]:
    return lambda _, row: any(remark in said for said in row["warnings"] for remark in remarks)


def lacks(cure: Cure) -> Callable[[SceneSpec, Row], bool]:
    """Whether a check has found that the sources need a cure which the result did not get."""
    return lambda _, row: cure in row.get("needed_cures", ()) and cure not in (row["mended"] or ())


def may_be_misread(spec: SceneSpec, row: Row) -> bool:
    """Fill and channels are in TIFFs that no maker describes, and telemetry changes a shape.

    Clocks, shutters and frame rates are a surveillance camera's.
    """
    if spec.options.task.roles[0] == "infrared" and (row["camera"] or spec.medium == "clips"):
        return True
    has_tiff = any(kind_of(key) is KINDS["tiff"] for key in spec.keys)
    is_stretched = warns("fields of view were taken as equal")(spec, row)
    return (has_tiff and not spec.sensor) or is_stretched or warns("corner is all 0")(spec, row)


def was_refused(spec: SceneSpec, row: Row) -> bool:
    causes = ("their shapes differ", "a stack needs one size", "ImageJ's channels")
    return any(cause in row["error"] for cause in causes)
