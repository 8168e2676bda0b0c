"""The functions for users who have arrays."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.catalogue import create_method, default_method
from fusion.engine.running import fuse_scene
from fusion.errors import FusionWarning
from fusion.quality.health import check_scene
from fusion.quality.metrics import DEFAULT_METRICS, select_metrics
from fusion.quality.scoring import score_scene
from fusion.scene.preparation import Preparation, prepare_scene
from fusion.scene.scene import Scene
from fusion.tasks import DEFAULT_TASK, MULTI_FOCUS, task_named

Ranges = Mapping[str, Sequence[float]]
Register = str | ArrayLike | Mapping[str, ArrayLike] | None


def fuse(
    sources: Sequence[ArrayLike],
    task: str = DEFAULT_TASK,
    method: str | None = None,
    *,
    ranges: Ranges | None = None,
    register: Register = None,
    mark_warm: bool = False,
    **settings: Any,
) -> NDArray[Any]:
    """Fuse images of one scene.

    Parameters
    ----------
    sources
        Arrays of (rows, cols) or (rows, cols, bands), in the task's order. Three bands are RGB.
        A pixel has no data where it is NaN, or masked in a masked array.
    task
        ``"infrared-visible"``, ``"medical"``, ``"pansharpen"`` or ``"sar-optical"``, with the
        colour second; or ``"multi-focus"`` or ``"multi-exposure"``, with the frames.
    method
        A name from ``nightfuse methods``; by default the task's.
    ranges
        The values that stand for black and white, by role: ``{"infrared": (7000, 8000)}``.
    register
        ``"auto"`` aligns the sources if they need it. That is the default for arrays of different
        sizes; those of one size are taken as aligned. ``"none"`` never looks, and ``"shift"`` and
        ``"affine"`` always fit just that. Or else ``{"points": [[x, y, X, Y], ...]}``, the 2x3
        matrix or the shift (x, y), from a pixel of the result to its place in the other source.
    mark_warm
        Tint every warm body, and the hottest most. The result is then RGB.
    **settings
        The method's settings, such as ``step=1``.

    Returns
    -------
    An array like the second source or the frames; for ``"pansharpen"``, of the first one's size.
    It is a masked array if it has gaps and a source was one.

    Examples
    --------
    >>> infrared, visible = np.full((16, 16), 200, np.uint8), np.full((16, 16), 50, np.uint8)
    >>> int(fuse([infrared, visible], method="average")[0, 0])
    125
    """
    scene = _prepare(sources, task, ranges, register, mark_warm)
    _warn(scene.warnings)
    chosen = create_method(method or default_method(scene.task, settings), scene.task, settings)
    fused = fuse_scene(scene, chosen)
    if not any(map(np.ma.isMaskedArray, sources)):
        fused = np.asarray(fused)
    is_plane = fused.shape[2] == 1 and np.ndim(sources[scene.task.template]) == 2
    return fused[..., 0] if is_plane else fused


def score(
    sources: Sequence[ArrayLike],
    fused: ArrayLike,
    metrics: str | Iterable[str] | None = None,
    *,
    task: str | None = None,
    ranges: Ranges | None = None,
    register: Register = None,
) -> dict[str, float | None]:
    """Measure a fused image against its sources, on 8-bit luminance.

    `metrics` are names, ``"all"``, or by default the usual nine and the task's own; one that is
    not defined for these images gives None. `task`, `ranges` and `register` are as for `fuse`.
    More than two sources are taken as a stack.
    """
    chosen = task or _likely_task(sources)
    names = select_metrics(metrics, DEFAULT_METRICS + task_named(chosen).default_metrics)
    scene = _prepare(sources, chosen, ranges, register)
    _warn(scene.calibration.warnings)
    return score_scene(scene, fused, names)


def check(
    sources: Sequence[ArrayLike],
    fused: ArrayLike,
    task: str | None = None,
    *,
    ranges: Ranges | None = None,
    register: Register = None,
) -> dict[str, Any]:
    """Look for what may be wrong with a fused image, as a run does for each row.

    `task`, `ranges` and `register` are those that it was fused with. Without a task, more than
    two sources are taken as a stack.

    Returns
    -------
    doubts
        Codes such as ``"misaligned"`` and ``"blank-source"``; none if the result looks right.
    offset_px
        The misalignment that remains, in pixels of the result; None if it cannot be told.
    valid_fraction
        The share of the result that has data.

    Examples
    --------
    >>> infrared, visible = np.zeros((16, 16), np.uint8), np.eye(16, dtype=np.uint8) * 255
    >>> check([infrared, visible], visible)
    {'doubts': ['blank-source'], 'offset_px': None, 'valid_fraction': 1.0}
    """
    scene = _prepare(sources, task or _likely_task(sources), ranges, register)
    _warn(scene.calibration.warnings)
    return check_scene(scene, fused).columns


def _likely_task(sources: Sequence[ArrayLike]) -> str:
    return DEFAULT_TASK if len(sources) == 2 else MULTI_FOCUS.name


def _prepare(
    sources: Sequence[ArrayLike],
    task_name: str,
    ranges: Ranges | None,
    register: Register,
    mark_warm: bool = False,
) -> Scene:
    task = task_named(task_name, mark_warm=mark_warm)
    if register is None and len({np.shape(source)[:2] for source in sources}) > 1:
        register = "auto"
    return prepare_scene(task, sources, Preparation.checked(task, ranges, register))


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, FusionWarning, stacklevel=3)
