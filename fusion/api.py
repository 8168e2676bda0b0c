"""The two functions for users who have arrays."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.catalogue import create_method
from fusion.engine import fuse_scene, score_scene
from fusion.errors import FusionWarning
from fusion.metrics import select_metrics
from fusion.scene import Scene, check_ranges, prepare_scene
from fusion.tasks import DEFAULT_TASK, MULTI_FOCUS, task_named

Ranges = Mapping[str, Sequence[float]]


def fuse(
    sources: Sequence[ArrayLike],
    task: str = DEFAULT_TASK,
    method: str | None = None,
    *,
    ranges: Ranges | None = None,
    **settings: Any,
) -> NDArray[Any]:
    """Fuse images of one scene.

    Parameters
    ----------
    sources
        Arrays of (rows, cols) or (rows, cols, bands), in the task's order. Three bands are RGB.
        NaN marks a pixel without data.
    task
        ``"infrared-visible"`` (infrared first) or ``"multi-focus"`` (two or more frames).
    method
        A name from ``nightfuse methods``; by default the task's.
    ranges
        The values that stand for black and white, by role: ``{"infrared": (7000, 8000)}``.
    **settings
        The method's settings, such as ``step=1``.

    Returns
    -------
    An array with the size, bands and dtype of the visible image, or of the frames.

    Examples
    --------
    >>> infrared, visible = np.full((16, 16), 200, np.uint8), np.full((16, 16), 50, np.uint8)
    >>> int(fuse([infrared, visible], method="average")[0, 0])
    125
    """
    scene = _prepare(sources, task, ranges)
    chosen = create_method(method or scene.task.default_method, scene.task, settings)
    fused = fuse_scene(scene, chosen)
    is_plane = fused.shape[2] == 1 and np.ndim(sources[scene.task.template]) == 2
    return fused[..., 0] if is_plane else fused


def score(
    sources: Sequence[ArrayLike],
    fused: ArrayLike,
    metrics: str | Iterable[str] | None = None,
    *,
    task: str | None = None,
    ranges: Ranges | None = None,
) -> dict[str, float | None]:
    """Measure a fused image against its sources, on 8-bit luminance.

    `metrics` are names, ``"all"``, or by default the nine of an archive run; one that is not
    defined for these images gives None. `task` and `ranges` are as for `fuse`, and matter only for
    data of more than 8 bits. More than two sources are taken as a stack.
    """
    names = select_metrics(metrics)
    task = task or (DEFAULT_TASK if len(sources) == 2 else MULTI_FOCUS.name)
    return score_scene(_prepare(sources, task, ranges), fused, names)


def _prepare(sources: Sequence[ArrayLike], task_name: str, ranges: Ranges | None) -> Scene:
    task = task_named(task_name)
    scene = prepare_scene(task, sources, check_ranges(task, ranges))
    for message in scene.warnings:
        warnings.warn(message, FusionWarning, stacklevel=3)
    return scene
