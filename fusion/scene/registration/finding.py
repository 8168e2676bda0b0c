"""A search, its refinement from coarse to fine, and a verdict on the result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fusion.scene.registration import search
from fusion.scene.registration.edges import Pair
from fusion.scene.registration.geometry import gaps_between
from fusion.scene.registration.model import ASKEW, SPREADS, Kind, Model
from fusion.scene.registration.refinement import MIN_SIDE, Fit, refine
from fusion.sources.resampling import Affine
from fusion.sources.warps import Transform

_ZOOM = 1.05
_NARROWER, _WIDER = (_ZOOM ** np.arange(-2, 22)).tolist(), (_ZOOM ** np.arange(-21, -2)).tolist()
_NEAR = (_ZOOM ** np.arange(-3, 4)).tolist()
_LEVEL, _TILTED = (-2.5, 0, 2.5), (-7.5, -5, 5, 7.5)
_CANDIDATES = 4
_LEAST_START, _LEAST_SHARE = 5.0, 0.8  # A start's prominence, and its share of the best one's.
_APART = 4  # Points of the search's grid, within which two starts climb one peak.
_MAX_POINTS = 16 * search.POINTS
_FINEST = 0.7  # In pixels of the moving image. Between points that close it has nothing to show.
_FADED = 0.75  # A finer grid that keeps less of the prominence shows detail that is not shared.

# The best of all transforms reaches about 7 between unrelated images, and less if they are tiny.
_HOPELESS, _MIN_PROMINENCE = 7.0, 8.0
_FEW_PIXELS, _SURE_PROMINENCE = (80 * 60, 160 * 120), (9.0, 11.0)
_PLAIN_PROMINENCE = 14.0  # On the coarsest grid. No other start then needs to be tried.
_WORTH_OF_ASKEW = 1.3
_MAX_RIVAL, _MAX_OTHER_FIT = 0.75, 0.92
# Parts of the diagonal: at 640x480, standard errors of 0.5 and 2 pixels, and a misfit of 4.
_MAX_ERROR = {"shift": 1 / 1600, "affine": 1 / 400, "auto": 1 / 400}
_MAX_MISFIT = 1 / 200
_NEGLIGIBLE_PIXELS = 0.25  # Or about half a pixel of an image that is much coarser.


class Found(NamedTuple):
    transform: Transform
    """From the fixed image to the moving one."""
    is_sure: bool


def find_transform(
    pairs: Sequence[Pair], guesses: Sequence[Affine], kind: Kind, *, is_near: bool = False
) -> Found | None:
    """The one transform that aligns the edges of all pairs, whatever their contrast.

    Around each guess in turn, the search covers shifts of a quarter of each side and, unless for
    "shift", about 8 degrees and scales of up to 2.8 either way. Images that do not match in one
    clear way give None. A match that is too loose to fix the transform is not sure.

    If the guess `is_near`, as one from the lenses is, only scales within a sixth of it are tried.
    """
    if min(*pairs[0].fixed.shape, *pairs[0].moving.shape) < MIN_SIDE:
        return None
    for matches in _searches(pairs, guesses, kind, is_near):
        starts = list(islice(_distinct(matches, pairs[0]), _CANDIDATES))
        if starts and (found := refined(pairs, starts, kind)):
            return found
    return None


def refined(pairs: Sequence[Pair], starts: Iterable[Affine], kind: Kind) -> Found | None:
    """As `find_transform`, from starts of which one is right to a fortieth of the overlap."""
    fixed, moving = pairs[0].fixed.shape, pairs[0].moving.shape
    fit, *others = _fits(pairs, (Model.starting(start, moving) for start in starts), kind)
    close_behind = [o for o in others if o.prominence > _MAX_OTHER_FIT * fit.prominence]
    fit = _finest(pairs, fit)
    if kind == "auto" and fit.prominence > _HOPELESS:
        fit = _askew_if_clearly_better(pairs, fit)
    if fit.prominence < _MIN_PROMINENCE or fit.rival > _MAX_RIVAL:
        return None
    diagonal, transform = math.hypot(*fixed), fit.pruned().transform
    negligible = _NEGLIGIBLE_PIXELS * max(1, 2 / transform.step - 1)
    is_sure = fit.error <= max(_MAX_ERROR[kind] * diagonal, negligible)
    if is_sure and kind == "shift":
        close_behind.append(_finest(pairs, _fits(pairs, [fit.model], "affine")[0]))
    gaps = (gaps_between(transform, o.model.transform, fixed, moving).mean() for o in close_behind)
    is_sure = is_sure and all(gap <= _MAX_MISFIT * diagonal for gap in gaps)
    least = np.interp(math.prod(moving), _FEW_PIXELS, _SURE_PROMINENCE)
    return Found(transform, bool(is_sure and fit.prominence >= least))


def _searches(
    pairs: Sequence[Pair], guesses: Sequence[Affine], kind: Kind, is_near: bool
) -> Iterator[list[search.Match]]:
    """The likeliest first: a thermal sensor is mostly level, and has the narrower view."""
    if kind == "shift":
        yield from ([search.best_shift(pairs, guess)] for guess in guesses)
        return
    zooms = _NEAR if is_near else _NARROWER
    yield from (search.best_similarities(pairs, guess, zooms, _LEVEL) for guess in guesses)
    if is_near:
        return
    matches = search.best_similarities(pairs, guesses[0], _WIDER, _LEVEL + _TILTED)
    matches += search.best_similarities(pairs, guesses[0], _NARROWER, _TILTED)
    yield sorted(matches, key=lambda match: -match.prominence)


def _distinct(matches: Sequence[search.Match], pair: Pair) -> Iterator[Affine]:
    fixed, moving, starts = pair.fixed.shape, pair.moving.shape, list[Affine]()
    apart = _APART * math.sqrt(math.prod(moving) / search.POINTS)
    for prominence, start in matches:
        if prominence < max(_LEAST_START, _LEAST_SHARE * matches[0].prominence):
            return
        gaps = (gaps_between(start, other, fixed, moving).max() * start.step for other in starts)
        if all(gap > apart for gap in gaps):
            starts.append(start)
            yield start


def _fits(pairs: Sequence[Pair], starts: Iterable[Model], kind: Kind) -> list[Fit]:
    """The most prominent first. What is faint shows only on a finer grid."""
    by_prominence, fits = attrgetter("prominence"), list[Fit]()
    for start in starts:
        fit = refine(pairs, start, SPREADS[kind], search.POINTS)
        if fit.prominence >= _PLAIN_PROMINENCE:
            return [fit]
        fits.append(fit)
    return sorted((_finer(pairs, fit) for fit in fits), key=by_prominence, reverse=True)


def _askew_if_clearly_better(pairs: Sequence[Pair], fit: Fit) -> Fit:
    """Such freedom would also fit parallax and noise, so it has to earn its place."""
    usual, askew = (refine(pairs, fit.model, each, search.POINTS) for each in (fit.spreads, ASKEW))
    if askew.height < math.sqrt(_WORTH_OF_ASKEW) * usual.height:
        return fit
    askew = _finest(pairs, askew)
    is_better = askew.points != fit.points or askew.height > _WORTH_OF_ASKEW * fit.height
    return askew if is_better and askew.prominence > max(fit.prominence, _PLAIN_PROMINENCE) else fit


def _finest(pairs: Sequence[Pair], fit: Fit) -> Fit:
    while fit.prominence > _HOPELESS and (finer := _finer(pairs, fit)) is not fit:
        fit = finer
    return fit


def _finer(pairs: Sequence[Pair], fit: Fit) -> Fit:
    """Itself, if no finer grid shows more."""
    if fit.points >= _MAX_POINTS or fit.spacing <= max(1, _FINEST / fit.model.transform.step):
        return fit
    finer = refine(pairs, fit.model, fit.spreads, 4 * fit.points)
    return fit if finer.prominence < _FADED * fit.prominence else finer
