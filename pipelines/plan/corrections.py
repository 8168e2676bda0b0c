"""The wrong results that earlier releases left, and what is done about each."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from fusion.quality.health.cures import Cure
from pipelines.archive.layouts.previews import may_be_preview
from pipelines.formats.kinds import KINDS, kind_of
from pipelines.formats.raster.sidecars import DIMAP_RPC, RPB
from pipelines.output.ledger.table import Row
from pipelines.output.migration.secrets import SECRET_IN_TAGS
from pipelines.plan import misjoined
from pipelines.plan import misread_products as products
from pipelines.plan.misread_sources import lacks, may_be_misread, warns, was_refused
from pipelines.spec import SceneSpec

_THIS_RELEASE = 3
"""Raise it in each release. The rows of releases 0.1 and 0.2 have the revisions 1 and 2."""


class Remedy(Enum):
    FUSE = auto()
    SURVEY = auto()
    """Fuse again, and not with the camera's survey that the result had."""
    RETRY = auto()
    """Try a scene again that failed as bad input. Only such corrections see failed rows."""
    WITHDRAW = auto()
    """For a result whose sources are there, and no longer pair."""
    CHECK = auto()
    """Look at the stored result and its sources. The other corrections then see what was found."""
    WATCH = auto()
    """Look through a stored clip's thermal frames for events."""


FUSING = {Remedy.FUSE, Remedy.SURVEY, Remedy.RETRY}
"""But for a withdrawal, any other remedy is work on the stored result, in `SceneWorker`."""


class Correction(NamedTuple):
    revision: int
    """It is for rows of lower ones."""
    reason: str
    matches: Callable[[SceneSpec, Row], object]
    """It gets the scene as it is described today; if it no longer pairs, as its row does."""
    remedy: Remedy = Remedy.FUSE


def _is_placed_by_sidecars(spec: SceneSpec, row: Row) -> bool:
    """A TIFF has its place in its tags, and mostly statistics in its `.aux.xml`."""
    placing = {"world", "mask", "rpc text", RPB, DIMAP_RPC}
    return any(
        part.companions.keys()
        & (placing if kind_of(part.key) is KINDS["tiff"] else {*placing, "auxiliary"})
        for part in spec.parts
    )


def _overrides_reading_of_clip(spec: SceneSpec, row: Row) -> bool:
    return spec.medium == "clips" and bool(spec.options.bands or spec.options.nodata)


def _started_apart(spec: SceneSpec, row: Row) -> bool:
    partners = (part for part in spec.parts if part.key in row["sources"])
    is_told = spec.options.clocks.are_read and any(part.start for part in partners)
    return is_told and row["segment_starts"] is None


def _is_aligned_stack(spec: SceneSpec, row: Row) -> bool:
    return spec.options.task.is_stack and spec.options.preparation.register in ("shift", "affine")


def _was_doubted_for_alignment(spec: SceneSpec, row: Row) -> bool:
    """Radar on a map is still placed by the map alone."""
    task, preparation = spec.options.task, spec.options.preparation
    if task.sharpens:
        return "misaligned" in (row["doubts"] or ())
    is_doubted = not {"misaligned", "unrelated"}.isdisjoint(row["doubts"] or ())
    is_searched = preparation.search_for(task) and not row["crs"]
    return bool(is_searched and (is_doubted or warns("is unsure")(spec, row)))


def _may_be_misaligned(spec: SceneSpec, row: Row) -> bool:
    task, offset = spec.options.task, row["offset_px"]
    if spec.options.preparation.search_for(task) != "auto" or row["crs"]:
        return False
    if offset is None:
        return warns("fields of view were taken as equal")(spec, row)
    return bool(offset > (0.5 if task.is_stack else 2))


def _is_of_previews(spec: SceneSpec, row: Row) -> bool:
    return any(map(may_be_preview, spec.keys))


def _is_unwatched_clip(spec: SceneSpec, row: Row) -> bool:
    is_thermal = spec.options.task.roles[0] == "infrared" and not spec.external
    return is_thermal and spec.medium == "clips" and row["watched"] is None


def _lacked_a_value(spec: SceneSpec, row: Row) -> bool:
    return "lacks a value: 'BOA_" in row["error"]


CORRECTIONS = [
    Correction(2, "it was never checked", lambda _, row: row["doubts"] is None, Remedy.CHECK),
    Correction(2, "clips ignored --nodata and --bands", _overrides_reading_of_clip, Remedy.SURVEY),
    Correction(2, "the files that place or mask its sources were not read", _is_placed_by_sidecars),
    Correction(2, "blur and dust bent aligned stacks", _is_aligned_stack, Remedy.SURVEY),
    Correction(2, "an uneven or blank frame showed", warns("levelled to", "left out, as blank")),
    Correction(2, "a band was mistaken for alpha, or alpha for a band", warns(" alpha")),
    Correction(2, "a source was read as its negative", lambda _, row: row.get("has_negative")),
    Correction(2, "previews were taken for sources", _is_of_previews, Remedy.WITHDRAW),
    Correction(3, "segments were fused from their first frames, not by the clock", _started_apart),
    Correction(3, "the hour that repeats in autumn was out of order", misjoined.is_an_hour_off),
    Correction(3, "two cameras were taken for one", misjoined.is_of_two_cameras, Remedy.WITHDRAW),
    Correction(3, "it is only part of a stack", misjoined.is_part_of_a_stack, Remedy.WITHDRAW),
    Correction(3, "it may lack no frame", misjoined.lacked_no_frame, Remedy.CHECK),
    Correction(3, "its sources may have been misread", may_be_misread, Remedy.CHECK),
    Correction(3, "untagged fill was fused", lacks(Cure.FILL), Remedy.SURVEY),
    Correction(3, "rows of telemetry were fused", lacks(Cure.TELEMETRY), Remedy.SURVEY),
    Correction(3, "the thermal's clock was printed over it", lacks(Cure.LETTERING)),
    Correction(3, "a shutter's step showed", lacks(Cure.LEVEL)),
    Correction(3, "a frame rate was wrong", lacks(Cure.FRAME_RATE)),
    Correction(3, "a microscope's channels were mixed", lacks(Cure.CHANNELS), Remedy.SURVEY),
    Correction(3, "a palette's luminance was taken for heat", warns(" is exact"), Remedy.SURVEY),
    Correction(2, "a palette's luminance was taken for heat", lacks(Cure.PALETTE), Remedy.SURVEY),
    Correction(3, "its sources were refused for their shapes", was_refused, Remedy.RETRY),
    Correction(3, "it was not watched for events", _is_unwatched_clip, Remedy.WATCH),
    Correction(3, "its sources did not line up", _was_doubted_for_alignment, Remedy.SURVEY),
    Correction(3, "its sources may not line up", _may_be_misaligned, Remedy.CHECK),
    Correction(3, "it was not aligned", lambda _, row: row.get("needs_aligning"), Remedy.SURVEY),
    Correction(3, SECRET_IN_TAGS, warns(SECRET_IN_TAGS)),
    Correction(3, "--format failed clips", lambda _, row: "--format" in row["error"], Remedy.RETRY),
    Correction(3, "warm bodies could be lost", lambda _, row: row["method"] == "learned-pyramid"),
    Correction(3, "--mark-warm missed hot things", lambda spec, _: spec.options.task.marks_warm),
    Correction(3, "an item's offset was applied twice", products.has_other_offset),
    Correction(3, "its item's offset may be wrong", products.has_unverified_offset, Remedy.CHECK),
    Correction(3, "its pixels deny its item's offset", warns("was applied already")),
    Correction(3, "its scale and offset were lost", products.lacks_known_scale),
    Correction(3, "its order's nodata, clouds or place were misread", products.misread_dimap),
    Correction(3, "its cloud mask was misread", products.misread_clouds),
    Correction(3, "a blend was given a physical unit", products.is_blend_with_unit),
    Correction(3, "its radar lacked a slice, or was too old", products.has_other_radar),
    Correction(3, "older metadata was refused", _lacked_a_value, Remedy.RETRY),
    Correction(3, "a logo or a browse picture was fused", products.is_of_extras, Remedy.WITHDRAW),
    Correction(3, "its sources are weeks apart", products.is_of_distant_days, Remedy.WITHDRAW),
]


def present_revision() -> int:
    return max([_THIS_RELEASE, *(correction.revision for correction in CORRECTIONS)])


def due(spec: SceneSpec, row: Row, *remedies: Remedy) -> list[Correction]:
    """The corrections that the row lacks, of those with one of the remedies.

    What a check has found and left to the next run is among the row's warnings.
    """
    return [
        correction
        for correction in CORRECTIONS
        if row["revision"] < correction.revision
        and correction.remedy in remedies
        and (correction.remedy is Remedy.RETRY) == (row["status"] == "failed")
        and (correction.reason in row["warnings"] or correction.matches(spec, row))
    ]
