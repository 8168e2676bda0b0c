"""Faults to plant in a sound scene, and hard conditions that are none."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.health_scenes import Case
from fusion.scene.registration.geometry import Matrix, about_centre, translation
from fusion.sources.source import Image
from fusion.tasks import TASKS

Random = np.random.Generator


class Planted(NamedTuple):
    sources: list[Image]
    fused: Image | None = None
    """Given where the fault is in the result."""
    ranges: dict[str, Any] | None = None


class Fault(NamedTuple):
    name: str
    codes: set[str]
    """Any of these counts as finding it. None are expected of a condition that is normal."""
    plant: Callable[[Case, Case, Random], Planted | None]
    """From a case and another of its task. None where the fault cannot occur."""


def shifted(case: Case, other: Case, random: Random) -> Planted:
    pixels, angle = 3 if case.task == "pansharpen" else 8, random.uniform(0, 2 * math.pi)
    shift = translation(pixels * math.cos(angle), pixels * math.sin(angle))
    return _with_first(case, _warped(case.sources[0], shift))


def rotated(case: Case, other: Case, random: Random) -> Planted:
    """By enough to move a pixel 8 pixels on average, and up to 10 degrees."""
    rows, cols = case.sources[0].shape[:2]
    least = math.degrees(8 / (math.hypot(rows, cols) / math.sqrt(12)))
    degrees = random.choice([-1, 1]) * random.uniform(least, max(least, 10))
    return _with_first(case, _warped(case.sources[0], about_centre((rows, cols), degrees=degrees)))


def blank(case: Case, other: Case, random: Random) -> Planted:
    """Black, or its mean level with or without noise."""
    first = case.sources[0]
    level, noise = [(0, 0), (first.mean(), 0), (first.mean(), 2)][random.integers(3)]
    values = np.clip(random.normal(level, noise, first.shape), 0, None)
    return _with_first(case, _like(first, values))


def unrelated(case: Case, other: Case, random: Random) -> Planted:
    """Another scene's picture, in this one's levels."""
    first, stranger = case.sources[0].copy(), np.ma.filled(other.sources[0], 0).mean(axis=2)
    if case.task == "sar-optical":  # A lone scene has only its own parts for company.
        stranger = stranger[::-1, ::-1]
    stranger = cv2.resize(stranger, first.shape[1::-1], interpolation=cv2.INTER_AREA)
    valid = ~np.ma.getmaskarray(first).any(axis=2)
    own = np.asarray(first)[valid]
    ranks = np.searchsorted(np.sort(stranger[valid]), stranger[valid])
    np.asarray(first)[valid] = own[own.sum(axis=1).argsort()][ranks]
    return _with_first(case, first)


def stale_range(case: Case, other: Case, random: Random) -> Planted | None:
    """As 16-bit counts that have since risen or fallen by half of the range that was stored."""
    task, first = TASKS[case.task], case.sources[0]
    if task.roles[0] != "infrared":
        return None
    counts = 7000 + 4 * first.astype(np.int32)
    low, high = np.percentile(counts, [0.1, 99.9])
    drifted = (counts + random.choice([-1, 1]) * (high - low) / 2).astype(np.uint16)
    return Planted([drifted, case.sources[1]], ranges={"infrared": (low, high)})


def frozen(case: Case, other: Case, random: Random) -> Planted | None:
    return _with_first(case, case.sources[1]) if TASKS[case.task].is_stack else None


def no_detail(case: Case, other: Case, random: Random) -> Planted:
    """The result is the source that gives the colour, and nothing else."""
    task = TASKS[case.task]
    shape, template = case.sources[task.grid].shape[:2], case.sources[task.template]
    return Planted(case.sources, fused=_warped(template, _stretch(template, shape), shape))


def soft_pan(case: Case, other: Case, random: Random) -> Planted | None:
    """No sharper than the bands."""
    if case.task != "pansharpen":
        return None
    pan, bands = case.sources
    ratio, values = pan.shape[0] / bands.shape[0], np.ma.filled(pan.astype(np.float32), np.nan)
    blurred = np.atleast_3d(cv2.GaussianBlur(values, (0, 0), 0.75 * ratio))
    return _with_first(
        case, _like(pan, np.ma.MaskedArray(np.nan_to_num(blurred), np.isnan(blurred)))
    )


def band_missing(case: Case, other: Case, random: Random) -> Planted | None:
    colour = case.sources[1].copy()
    if colour.shape[2] == 1 or case.task == "medical":
        return None
    np.asarray(colour)[..., random.integers(colour.shape[2])] = 0
    return Planted([case.sources[0], colour, *case.sources[2:]])


def half_missing(case: Case, other: Case, random: Random) -> Planted | None:
    if case.task not in ("pansharpen", "sar-optical"):
        return None
    first = np.ma.array(case.sources[0], copy=True)
    [rows] = np.nonzero(~np.ma.getmaskarray(first)[..., 0])[:1]
    first[int(np.median(rows)) :] = np.ma.masked
    return _with_first(case, first)


def dark(case: Case, other: Case, random: Random) -> Planted | None:
    return _with_visible(case, case.sources[1] * random.uniform(0, 0.05) + 4, random)


def fog(case: Case, other: Case, random: Random) -> Planted | None:
    """Thicker toward the top of the frame, where the scene is farther away."""
    visible = case.sources[1]
    transmission = np.geomspace(0.01, 0.3, len(visible))[:, None, None]
    return _with_visible(case, transmission * visible + (1 - transmission) * 190, random)


def smoke(case: Case, other: Case, random: Random) -> Planted | None:
    visible = case.sources[1]
    cover, shade = (
        cv2.resize(random.normal(size=(6, 8)), visible.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        for _ in range(2)
    )
    cover = np.clip(0.9 + cover / 2, 0, 1)[..., None]
    return _with_visible(
        case, (1 - cover) * visible + cover * (150 + 20 * shade[..., None]), random
    )


def night_sky(case: Case, other: Case, random: Random) -> Planted | None:
    """Over most of the frame: colder than the range, and black but for stars."""
    if case.task != "infrared-visible":
        return None
    counts, visible = 7000 + 4 * case.sources[0].astype(float), case.sources[1].copy()
    horizon = int(0.6 * len(visible))
    counts[:horizon] = random.normal(6500, 4, counts[:horizon].shape)
    visible[:horizon] = 250 * (random.random((horizon, visible.shape[1], 1)) < 1e-4) + 3
    return Planted([counts.astype(np.uint16), visible], ranges={"infrared": (7000, 8020)})


FAULTS = [
    Fault("shifted", {"misaligned"}, shifted),
    Fault("rotated", {"misaligned", "unrelated"}, rotated),
    Fault("blank", {"blank-source"}, blank),
    Fault("unrelated", {"unrelated", "misaligned"}, unrelated),
    Fault("stale range", {"clipped"}, stale_range),
    Fault("frozen", {"frozen"}, frozen),
    Fault("no detail", {"no-detail"}, no_detail),
    Fault("soft pan", {"no-detail"}, soft_pan),
    Fault("band missing", {"incomplete"}, band_missing),
    Fault("half missing", {"incomplete"}, half_missing),
]
CONDITIONS = [
    Fault("dark", set(), dark),
    Fault("fog", set(), fog),
    Fault("smoke", set(), smoke),
    Fault("night sky", set(), night_sky),
]


def _with_first(case: Case, first: Image) -> Planted:
    return Planted([first, *case.sources[1:]])


def _with_visible(case: Case, visible: Image, random: Random) -> Planted | None:
    if case.task != "infrared-visible":
        return None
    noisy = visible + 2 * random.standard_normal(visible.shape, np.float32)
    return Planted([case.sources[0], _like(case.sources[1], noisy)])


def _like(model: Image, values: Image) -> Image:
    if model.dtype.kind != "f":
        values = np.clip(np.rint(values), 0, np.iinfo(model.dtype).max)
    return values.astype(model.dtype)


def _stretch(image: Image, shape: tuple[int, ...]) -> Matrix:
    down, across = np.divide(shape, image.shape[:2])
    return translation(-0.5, -0.5) @ np.diag([across, down, 1]) @ translation(0.5, 0.5)


def _warped(image: Image, matrix: Matrix, shape: tuple[int, ...] | None = None) -> Image:
    values, size = np.ma.filled(image.astype(np.float32), np.nan), (shape or image.shape)[1::-1]
    moved = cv2.warpAffine(values, matrix[:2], size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    moved = np.atleast_3d(moved)
    gaps = np.isnan(moved)
    result = _like(image, np.where(gaps, 0, moved))
    return np.ma.MaskedArray(result, gaps) if gaps.any() else result
