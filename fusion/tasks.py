"""Tasks: what surrounds a method for each kind of sources."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fusion._support.arrays import Floats
from fusion.engine.colour import (
    DETAIL_RADIUS,
    LIKENESS_RADIUS,
    add_detail,
    blend_by_exposure,
    blend_by_likeness,
    relight,
)
from fusion.errors import InputError, SettingsError, unknown_name
from fusion.quality.metrics import DEFAULT_METRICS, SHARPENING_METRICS
from fusion.sources.radar import Despeckled
from fusion.sources.source import Source


@dataclass(frozen=True)
class Task:
    name: str
    roles: tuple[str, ...]
    """One for each source, in order. A single role stands for a stack of two or more."""
    template: int
    """The source whose bands, dtype and range the result takes."""
    restore_colour: Callable[[Sequence[Floats], Floats, Floats], Floats]
    """Makes the result from the sources, their luminances and the fused luminance."""
    default_method: str
    default_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    clipped_roles: tuple[str, ...] = ()
    adapters: Mapping[str, Callable[[Source], Source]] = field(default_factory=dict)
    """By role: what turns a source into a picture, before its range is found."""
    sharpens: bool = False
    """Whether the first source lends its grid and detail to the bands of the second."""
    needs_aligning: bool = True
    """Not where scanners register the sources, or where the methods line up each band."""
    levels_frames: bool = False
    """Whether the frames should be equally bright, and are made so where they are not."""
    marks_warm: bool = False
    """Whether every warm body is tinted, so that the result is RGB even if its sources are grey."""
    halo: int = 0
    default_metrics: tuple[str, ...] = DEFAULT_METRICS

    @property
    def is_stack(self) -> bool:
        return len(self.roles) == 1

    @property
    def only_relights(self) -> bool:
        """Whether the result is just the second source, with the fused luminance."""
        return self.restore_colour is _colour_of_second

    @property
    def unmarked(self) -> "Task":
        return TASKS[self.name] if self.marks_warm else self

    @property
    def grid(self) -> int:
        """The source whose grid the result takes."""
        return 0 if self.sharpens else self.template

    def roles_for(self, count: int) -> tuple[str, ...]:
        """The role of each of `count` sources."""
        if self.is_stack and count >= 2:
            return self.roles * count
        if not self.is_stack and count == len(self.roles):
            return self.roles
        wanted = f"two or more {self.roles[0]}s" if self.is_stack else " and ".join(self.roles)
        raise InputError(f"{self.name} takes {wanted}, but was given {count} image(s)")


def _colour_of_second(images: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    return relight(images[1], fused)


def _colour_of_chosen_frames(images: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    return relight(blend_by_likeness(images, planes, fused), fused)


def _second_with_detail(images: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    # At full strength, radar that wins a patch wipes out the optical detail there.
    return add_detail(images[1], (fused - planes[1]) / 2)


def _bands_as_fused(images: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    return fused.transpose(1, 2, 0)


def _sparse_mean(mean: str) -> dict[str, dict[str, str]]:
    """Settings that give every sparse method which fuses by patches the same brightness."""
    methods = ("sr", "asr", "gsr", "nnsr", "jsr", "gjsr", "rsr", "mrsr", "lp-sr", "coupled-sr")
    return {method: {"mean": mean} for method in methods}


INFRARED_VISIBLE = Task(
    "infrared-visible",
    roles=("infrared", "visible"),
    template=1,
    restore_colour=_colour_of_second,
    default_method="learned-pyramid",
    # With the winner's mean, textured ground wins inside a warm body and hollows it out.
    default_settings=_sparse_mean("largest"),
    clipped_roles=("infrared",),
)
MULTI_FOCUS = Task(
    "multi-focus",
    roles=("frame",),
    template=0,
    restore_colour=_colour_of_chosen_frames,
    default_method="focus-sr",
    default_settings={"focus-sr": {"remove_glow": True}},
    levels_frames=True,
    halo=LIKENESS_RADIUS,
)
MULTI_EXPOSURE = Task(
    "multi-exposure",
    roles=("frame",),
    template=0,
    restore_colour=blend_by_exposure,
    default_method="exposure",
    default_settings=_sparse_mean("average"),
)
MEDICAL = Task(
    "medical",
    roles=("anatomical", "functional"),
    needs_aligning=False,
    template=1,
    restore_colour=_colour_of_second,
    default_method="sr",
    default_settings=_sparse_mean("largest"),
)
PANSHARPEN = Task(
    "pansharpen",
    roles=("pan", "multispectral"),
    template=1,
    restore_colour=_bands_as_fused,
    default_method="local-regression",
    default_settings={
        method: {"calibrate": True}
        for method in ("local-regression", "sparse-pansharpen", "gram-schmidt")
    },
    sharpens=True,
    needs_aligning=False,
    default_metrics=SHARPENING_METRICS,
)
SAR_OPTICAL = Task(
    "sar-optical",
    roles=("sar", "optical"),
    template=1,
    restore_colour=_second_with_detail,
    default_method="radar-structure",
    default_settings=_sparse_mean("average"),
    clipped_roles=("sar",),
    adapters={"sar": Despeckled},
    halo=DETAIL_RADIUS,
)
TASKS = {
    task.name: task
    for task in (INFRARED_VISIBLE, MULTI_FOCUS, MULTI_EXPOSURE, MEDICAL, PANSHARPEN, SAR_OPTICAL)
}
DEFAULT_TASK = INFRARED_VISIBLE.name


def task_named(name: str, *, mark_warm: bool = False) -> Task:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    if not mark_warm:
        return TASKS[name]
    if name != INFRARED_VISIBLE.name:
        raise SettingsError(f"--mark-warm is for {INFRARED_VISIBLE.name}, not for {name}")
    return replace(TASKS[name], marks_warm=True)
