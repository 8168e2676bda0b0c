"""Lining up two sensors: a quick look at whether they need it, and a search if they do."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.colour import luminance
from fusion.engine.tiles import Shape, cut_tiles, scaled, shape_of
from fusion.method import Plane
from fusion.quality.health import levels
from fusion.quality.health.alignment import match_edges
from fusion.quality.health.expectations import EXPECTATIONS
from fusion.quality.health.glimpses import Glimpse, reduction_for
from fusion.scene.registration.clues import Clues
from fusion.scene.registration.edges import Edges, Pair
from fusion.scene.registration.finding import Found, find_transform, refined
from fusion.scene.registration.geometry import gaps_between
from fusion.scene.registration.model import Kind
from fusion.scene.registration.refinement import MIN_SIDE
from fusion.scene.registration.silhouettes import find_by_motion
from fusion.scene.scene import UNSURE, Alignment, Calibration, Scene
from fusion.sources.ranges import Range, find_range
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from fusion.sources.warps import Transform, tangent_of

LEAST_SIDE = 96
"""Smaller pictures of one size are patches or thumbnails, and are taken as aligned."""
# Parallax leaves published pairs this far apart: a share of the diagonal, within limits in pixels.
_ROOM, _LEAST_ROOM, _MOST_ROOM = 1 / 130, 2.0, 4.5
_ROOM_AT_OTHER_DEPTHS = 1.25  # Times as much, where a part of the picture does line up.
_MOST_PIXELS = 1200 * 1000  # Of an overview.
_TILE_SIDE = 2048


class Verdict(Enum):
    IN_LINE = auto()
    NEAR = auto()
    """They match, some pixels apart."""
    OFF = auto()
    UNTOLD = auto()

    @property
    def is_amiss(self) -> bool:
        return self in (Verdict.NEAR, Verdict.OFF)


class Sight(NamedTuple):
    """A scene's two sources, each reduced on its own grid."""

    pair: Pair
    shrinks: tuple[Affine, Affine]
    """From the grid's source, and from the other, to those overviews."""

    @classmethod
    def of(cls, scene: Scene) -> "Sight":
        numbers = scene.task.grid, 1 - scene.task.grid
        fixed, moving = (_overview(scene.originals[n], scene.ranges[n]) for n in numbers)
        return cls(Pair(Edges(*fixed[:2]), Edges(*moving[:2])), (fixed[2], moving[2]))

    def reduced(self, transform: Affine) -> Affine:
        return self.shrinks[1] @ transform @ self.shrinks[0].inverse()

    def enlarged(self, found: Found) -> Found:
        return found._replace(
            transform=self.shrinks[1].inverse() @ found.transform @ self.shrinks[0]
        )


def look_over(scene: Scene, room: float | None = None) -> Verdict:
    """Whether two sources line up as they lie, to so many pixels. It costs what a check does."""
    reduction, expected = reduction_for(scene), EXPECTATIONS[scene.task.name]
    first, second = (glimpse.overview for glimpse in Glimpse.of_sources(scene, reduction))
    if levels.is_blank(first) or levels.is_blank(second):
        return Verdict.UNTOLD
    if (match := match_edges(first, second)) is None:
        should_match = levels.should_match(first, second, may_be_veiled=expected.may_be_veiled)
        return Verdict.OFF if should_match else Verdict.UNTOLD
    room = room or room_in(scene) * (_ROOM_AT_OTHER_DEPTHS if match.is_partly_in_line else 1)
    if match.offset is not None and match.offset * reduction <= room:
        # Pictures of two sizes seldom line up as they come, so a faint match does not show it.
        is_likely = match.is_beyond_doubt or len(set(scene.calibration.shapes)) == 1
        return Verdict.IN_LINE if is_likely else Verdict.UNTOLD
    if not match.is_clear:
        return Verdict.UNTOLD
    return Verdict.NEAR if match.is_near else Verdict.OFF


def room_in(scene: Scene) -> float:
    """How far apart two sensors' edges may lie, and still be left as they are."""
    room = min(max(_ROOM * math.hypot(*scene.shape), _LEAST_ROOM), _MOST_ROOM)
    return max(room, max(scene.pixel_sizes) / 2)


def lined_up(scene: Scene, kind: Kind, clues: Clues) -> Calibration:
    """The scene's calibration, with the one transform that suits it and all the clues."""
    other = 1 - scene.task.grid
    shape, placement = scene.originals[other].shape, scene.calibration.placements[other]
    framings = [placement] if placement else clues.optics.framings(scene.shape, shape)
    plain, may_stay = framings[0], kind == "auto" and shape == scene.shape
    if may_stay and min(shape) < LEAST_SIDE:
        return scene.calibration
    votes: Counter[tuple[Affine, Verdict]] = Counter()
    sights = []
    for moment in chain([scene], _other_moments(scene, clues)):
        for framing in framings if kind == "auto" else ():
            votes[framing, look_over(_placed(moment, framing))] += 1
            against = votes[framing, Verdict.OFF] + votes[framing, Verdict.NEAR]
            if votes[framing, Verdict.IN_LINE] > against:
                return _settled(scene, framing, Alignment.IN_LINE)
        sights.append(Sight.of(moment))

    by_lenses = None if placement else clues.optics.by_lenses(scene.shape, shape)
    guesses, found = _of_distinct_aspects(framings, kind), None
    if kind == "auto":  # First, as edges would match a walker across clocks that are apart.
        by_motion = (find_by_motion(*films, guesses, clues.reach) for films in clues.films())
        found = next((each for each in by_motion if each and each.is_sure), None)
    if not found and votes[plain, Verdict.NEAR]:
        found = _refined_on(sights, plain, kind)
    is_lost = votes[plain, Verdict.OFF] or (votes[plain, Verdict.NEAR] and not found)
    if not (found and found.is_sure) and (is_lost or not may_stay):
        found = _by_edges(sights, kind, guesses, by_lenses)

    if found and found.is_sure:
        gaps = gaps_between(found.transform, plain, scene.shape, shape)
        if may_stay and np.sqrt(np.square(gaps).mean()) <= room_in(scene):
            return _settled(scene, plain, Alignment.IN_LINE)
        return _settled(scene, found.transform, Alignment.FOUND)
    if plain is clues.optics.stated:
        return _settled(scene, plain, Alignment.GIVEN)
    if may_stay:  # If something is wrong with it, the checks say so.
        return _settled(scene, plain, Alignment.UNTOLD)
    guess = found.transform if found else (kind == "auto" and by_lenses) or plain
    is_doubted = kind == "auto" and min(*shape, *scene.shape) >= 2 * MIN_SIDE
    unsure = _settled(scene, guess, Alignment.UNSURE if is_doubted else Alignment.GIVEN)
    roles = scene.task.roles
    warning = f"the registration of {roles[other]} to {roles[1 - other]} {UNSURE}"
    return replace(unsure, warnings=(warning,))


def polished(scene: Scene, kind: Kind, clues: Clues) -> Calibration:
    """A transform that was found in one moment, fitted to all the others that it may suit.

    Parallax and noise pull it another way in each.
    """
    transform = scene.calibration.transforms[1 - scene.task.grid]
    others = (each for each in _other_moments(scene, clues) if not look_over(each).is_amiss)
    sights = list(map(Sight.of, chain([scene], others)))
    found = _refined_on(sights, tangent_of(transform), kind) if sights[1:] else None
    if not (found and found.is_sure):
        return scene.calibration
    return _settled(scene, found.transform, Alignment.FOUND)


def _other_moments(scene: Scene, clues: Clues) -> Iterator[Scene]:
    for sources in clues.moments():
        if tuple(source.shape for source in sources) == scene.calibration.shapes:
            ranges = tuple(find_range([source]) for source in sources)
            yield Scene(scene.task, sources, replace(scene.calibration, ranges=ranges))


def _refined_on(sights: Sequence[Sight], start: Affine, kind: Kind) -> Found | None:
    found = refined([each.pair for each in sights], [sights[0].reduced(start)], kind)
    return found and sights[0].enlarged(found)


def _by_edges(
    sights: Sequence[Sight], kind: Kind, guesses: Sequence[Affine], by_lenses: Affine | None
) -> Found | None:
    sight, pairs = sights[0], [each.pair for each in sights]
    if by_lenses and kind != "shift":
        found = find_transform(pairs, [sight.reduced(by_lenses)], kind, is_near=True)
        if found and found.is_sure:
            return sight.enlarged(found)
    found = find_transform(pairs, list(map(sight.reduced, guesses)), kind)
    return found and sight.enlarged(found)


def _of_distinct_aspects(guesses: Sequence[Affine], kind: Kind) -> list[Affine]:
    """A search that zooms needs only one guess of each aspect."""
    keys = (g[:6] if kind == "shift" else round(math.hypot(g.a, g.d) / g.step, 2) for g in guesses)
    distinct: dict[object, Affine] = {}
    for key, guess in zip(keys, guesses, strict=True):
        distinct.setdefault(key, guess)
    return list(distinct.values())


def _placed(scene: Scene, transform: Transform) -> Scene:
    return Scene(scene.task, scene.originals, _settled(scene, transform, Alignment.GIVEN))


def _settled(scene: Scene, transform: Transform, alignment: Alignment) -> Calibration:
    transforms = list(scene.calibration.transforms)
    transforms[1 - scene.task.grid] = transform
    return replace(
        scene.calibration, transforms=tuple(transforms), warnings=(), alignment=alignment
    )


def _overview(source: Source, value_range: Range) -> tuple[Plane, Mask, Affine]:
    """Its luminance, where that is known, and the transform onto them."""
    reduction = min(math.ceil(math.sqrt(math.prod(source.shape) / _MOST_PIXELS)), *source.shape)
    shape: Shape = source.shape[0] // reduction, source.shape[1] // reduction
    plane, known = np.empty(shape, np.float32), np.ones(shape, bool)
    for region, _ in cut_tiles(shape, max(_TILE_SIDE // reduction, 1)):
        values, valid = source.read(scaled(region, reduction))
        size, full = shape_of(region)[::-1], luminance(value_range.to_unit(values)).clip(-1, 2)
        plane[region] = cv2.resize(full, size, interpolation=cv2.INTER_AREA)
        if valid is not None:
            shares = cv2.resize(valid.astype(np.float32), size, interpolation=cv2.INTER_AREA)
            known[region] = shares > 0.999
    return plane, known, Affine(a=1 / reduction, e=1 / reduction)
