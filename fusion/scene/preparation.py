"""From sources to a scene: checking them, finding their ranges, and lining them up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from fusion.errors import InputError, SettingsError, unknown_name
from fusion.scene.registration.clues import ASPECT_TOLERANCE, NO_CLUES, Clues, Optics, centred
from fusion.scene.registration.model import Kind
from fusion.scene.registration.points import Points
from fusion.scene.scene import Alignment, Calibration, Scene, SharpeningScene
from fusion.scene.stacks.scene import StackScene
from fusion.sources.ranges import Range, find_range
from fusion.sources.resampling import Affine
from fusion.sources.source import Source, as_source
from fusion.sources.warps import Transform
from fusion.tasks import Task

MAX_BANDS = 256
MAX_FRAMES = 512
_ONE_FOR_A_STACK = "one transform cannot align a stack: register with auto, shift or affine"

Registration = Kind | Affine | Points | None


@dataclass(frozen=True)
class Preparation:
    """What the user has said about the sources."""

    ranges: Mapping[str, Range] = field(default_factory=dict)
    register: Registration = None

    @classmethod
    def checked(
        cls,
        task: Task,
        ranges: Mapping[str, Sequence[float]] | None = None,
        register: Any = None,
    ) -> "Preparation":
        for role, bounds in (ranges or {}).items():
            if role not in task.roles:
                raise unknown_name("role", role, task.roles)
            if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
                raise SettingsError(
                    f"the range of {role} must be a low and a higher value: {bounds}"
                )
        floats = {role: Range(*map(float, bounds)) for role, bounds in (ranges or {}).items()}
        return cls(floats, _registration(task, register))

    def search_for(self, task: Task) -> Kind | None:
        """The kind of transform to look for, if any."""
        is_search = isinstance(self.register, str) and (
            task.needs_aligning or self.register != "auto"
        )
        return cast(Kind, self.register) if is_search else None


def prepare_scene(
    task: Task,
    images: Sequence[ArrayLike | Source],
    preparation: Preparation | None = None,
    *,
    placements: Sequence[Affine | None] | None = None,
    calibration: Calibration | None = None,
    clues: Clues = NO_CLUES,
) -> Scene:
    """Make a scene. `placements` are the transforms that are known, as from map coordinates.

    With a `calibration`, nothing is looked for: the scene is treated as an earlier one was.
    Only its ranges carry over to sources that lie elsewhere on the map.
    """
    roles, preparation = task.roles_for(len(images)), preparation or Preparation()
    names = [f"{role} {n}" for n, role in enumerate(roles, 1)] if task.is_stack else list(roles)
    sources = [as_source(image, name) for image, name in zip(images, names, strict=True)]
    _require_within_limits(task, sources, names)
    sources = [
        task.adapters[role](source) if role in task.adapters else source
        for role, source in zip(roles, sources, strict=True)
    ]
    kind = SharpeningScene if task.sharpens else StackScene if task.is_stack else Scene
    shapes = tuple(source.shape for source in sources)
    known = tuple(placements or [None] * len(sources))
    if calibration:
        calibration = _for_these_depths(calibration, task, sources, preparation)
    if calibration and (calibration.shapes, calibration.placements) == (shapes, known):
        scene = kind(task, sources, calibration)
        # Each stack of a camera is shaken in a way of its own.
        is_open = task.is_stack and calibration.alignment is Alignment.GIVEN and not any(known)
        if is_open and preparation.register == "auto":
            return kind(task, sources, _registered(scene, "auto", names, clues))
        return scene
    if calibration and not any(known):
        raise InputError(
            f"the sources are {', '.join(map(_size, sources))}, unlike those of their camera's "
            "stored context: use --refresh-cameras, or make them another camera"
        )

    ranges = calibration.ranges if calibration else _ranges(task, roles, sources, preparation)
    register = preparation.register
    if register == "auto" and (any(known) or not preparation.search_for(task)):
        register = None  # Maps are trusted.
    transforms, warnings = _first_transforms(task, sources, names, known, register, clues.optics)
    dtypes = tuple(source.dtype.name for source in sources)
    scene = kind(task, sources, Calibration(ranges, transforms, shapes, known, warnings, dtypes))
    if isinstance(register, str):
        return kind(task, sources, _registered(scene, register, names, clues))
    return scene


def _registration(task: Task, register: Any) -> Registration:
    if register is None or (isinstance(register, str) and register == "none"):
        return None
    if isinstance(register, str) and register in get_args(Kind):
        return cast(Kind, register)
    if task.is_stack and not isinstance(register, str):
        raise SettingsError(_ONE_FOR_A_STACK)
    if isinstance(register, Mapping):
        return Points.checked(register)
    try:
        numbers = np.array(register.split(",") if isinstance(register, str) else register, float)
        matrix = np.c_[np.eye(2), numbers] if numbers.shape == (2,) else numbers.reshape(2, 3)
    except (TypeError, ValueError):
        raise SettingsError(
            f"register={register!r}: expected auto, none, shift, affine, DX,DY or A,B,C,D,E,F"
        ) from None
    if task.is_stack:
        raise SettingsError(_ONE_FOR_A_STACK)
    if not (np.isfinite(matrix).all() and 1e-3 < Affine(*matrix.flat).step < 1e3):
        raise SettingsError(f"register={register!r}: that transform cannot be inverted")
    return Affine.between_centres(matrix)


def _require_within_limits(task: Task, sources: Sequence[Source], names: Sequence[str]) -> None:
    if len(sources) > MAX_FRAMES:
        raise InputError(f"{len(sources)} frames are over the limit of {MAX_FRAMES}")
    bands = max(source.bands for source in sources)
    for name, source in zip(names, sources, strict=True):
        if source.bands > MAX_BANDS:
            raise InputError(f"{name} has {source.bands} bands, over the limit of {MAX_BANDS}")
        if task.is_stack and (source.dtype != sources[0].dtype or source.bands not in (1, bands)):
            raise InputError(
                f"{name} has {source.bands} band(s) of {source.dtype}, unlike the rest of the stack"
            )


def _ranges(
    task: Task, roles: Sequence[str], sources: Sequence[Source], preparation: Preparation
) -> tuple[Range, ...]:
    if task.is_stack:
        return (preparation.ranges.get(roles[0]) or find_range(sources),) * len(sources)
    return tuple(
        preparation.ranges.get(role) or find_range([source])
        for role, source in zip(roles, sources, strict=True)
    )


def _for_these_depths(
    calibration: Calibration, task: Task, sources: Sequence[Source], preparation: Preparation
) -> Calibration:
    """A range means nothing for a source of another bit depth, which gets one of its own."""
    ranges, warnings = list(calibration.ranges), list(calibration.warnings)
    for number, role in enumerate(task.roles_for(len(sources))[: len(ranges)]):
        source = sources[number]
        if calibration.dtypes:
            differs = calibration.dtypes[number] != source.dtype.name
        else:
            was_bytes = ranges[number] == (0, 255)
            differs = was_bytes != (source.dtype.itemsize == 1) and source.dtype.kind != "f"
        if differs and role not in preparation.ranges:
            ranges[number] = find_range(sources if task.is_stack else [source])
            if ranges[number] != calibration.ranges[number]:
                warnings.append(f"{role} has another bit depth than before: use --refresh-cameras")
    return replace(calibration, ranges=tuple(ranges), warnings=tuple(dict.fromkeys(warnings)))


def _first_transforms(
    task: Task,
    sources: Sequence[Source],
    names: Sequence[str],
    known: Sequence[Affine | None],
    register: Registration,
    optics: Optics,
) -> tuple[tuple[Transform, ...], tuple[str, ...]]:
    """Where each source lies, before any search."""
    grid, transforms, warnings = sources[task.grid], list[Transform](), []
    for number, (source, name, placement) in enumerate(zip(sources, names, known, strict=True)):
        stretch = Affine.stretching(grid.shape, source.shape)
        sizes = f"{name} is {_size(source)} and {names[task.grid]} is {_size(grid)}"
        if number != task.grid and isinstance(register, Affine):
            transforms.append(register)
        elif number != task.grid and isinstance(register, Points):
            transforms.append(register.transform(grid.shape, source.shape, optics.widening))
        elif number != task.grid and optics.stated and not placement:
            transforms.append(optics.stated)
        elif placement or source.shape == grid.shape:
            transforms.append(placement or Affine())
        elif task.is_stack and not register:
            raise InputError(f"{sizes}: a stack needs one size, or --register auto")
        elif optics.allow(stretch, source.shape):
            transforms.append(stretch)
            if not (register or task.sharpens):
                warnings.append(f"{sizes}: their fields of view were taken as equal")
        elif register or not task.sharpens:
            transforms.append(centred(grid.shape, source.shape, optics.widening))
            if not register:
                warnings.append(f"{sizes}: it was fitted into the middle")
        else:
            raise InputError(
                f"{sizes}: their shapes differ, so say how they line up with --register affine"
            )
    if task.sharpens and transforms[1].step > 1 + ASPECT_TOLERANCE:
        raise InputError(f"{names[1]} has smaller pixels than {names[0]}: are they swapped?")
    return tuple(transforms), tuple(warnings)


def _registered(scene: Scene, kind: Kind, names: Sequence[str], clues: Clues) -> Calibration:
    """Align the other source with the grid's, or the frames of a stack with the first."""
    from fusion.scene.lining_up import lined_up
    from fusion.scene.stacks.aligning import aligned_if_needed, aligned_stack

    if not scene.task.is_stack:
        return lined_up(scene, kind, clues)
    return aligned_if_needed(scene, names) if kind == "auto" else aligned_stack(scene, kind, names)


def _size(source: Source) -> str:
    return f"{source.shape[1]}x{source.shape[0]}"
