"""What all the frames of a clip share, beside their calibration."""

from fractions import Fraction
from typing import Any, NamedTuple

from fusion._support.arrays import Bytes, Floats, Mask
from fusion.engine.tiles import Shape
from fusion.engine.video.colouring import usual_heat
from fusion.engine.video.fusing import Lighting
from fusion.engine.video.gain import Steadier, summary_of
from fusion.engine.video.planes import plane_of
from fusion.engine.warmth.tint import Tint
from fusion.scene.scene import Scene
from fusion.sources.source import Source
from pipelines.config.video import AUTO
from pipelines.formats.clips.pictures import Look
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.reading import FrameReader
from pipelines.scenes.interface import Request

_MOMENTS, _ALWAYS_SECONDS = 7, 120  # Someone who waits stands still for less.


class Setup(NamedTuple):
    readers: tuple[FrameReader, ...]
    grid: Shape
    look: Look
    lighting: Lighting | None = None
    heat: Floats | None = None
    """The summary of the thermal frame whose gain or level the others are brought to."""
    marks: Tint | None = None
    usual: Bytes | None = None
    """The heat that is there all through a long clip, and so gets no tint."""
    stand_in: Source | None = None
    """A thermal frame, by which frames that have none get the tone of those that do."""

    @classmethod
    def of(cls, clips: Footage, request: Request, scene: Scene | None, context: Any) -> "Setup":
        """`scene` is the clips' reference, and None if they are only passed through."""
        (frames, readers), scale = clips.reference, request.method.scale
        grid, aspect = _sized(readers[-1].shape, clips.pixel_aspect, request)
        look = Look((grid[0] * scale, grid[1] * scale), aspect)
        if request.video_qp == AUTO and not readers[-1].changes(frames[-1]):
            look = Look.like(frames[-1], look.shape, aspect)
        if not scene:
            return cls(readers, grid, look)
        role, other, is_steady = readers[0].role, scene.originals[0], request.video_steady
        has_fixed_levels = role in clips.options.preparation.ranges
        undoes_gain = is_steady and role == "infrared" and not has_fixed_levels
        lighting = Lighting.of(request.method, context, scene, is_steady=is_steady)
        heat = summary_of(plane_of(other)) if undoes_gain else None
        is_marked = clips.options.task.marks_warm and not request.method.paints
        marks = Tint.marking(scene.glimpse().planes[0]) if is_marked else None
        usual, shares = None, clips.shares(_MOMENTS)
        is_long = clips.seconds_at(shares[-1]) - clips.seconds_at(shares[0]) >= _ALWAYS_SECONDS
        if is_long and (marks or request.method.colouring(context)):
            moments = [clips.scene(scene.calibration, share) for share in shares]
            usual = usual_heat(
                moments, Steadier(heat) if heat is not None and other.bands == 1 else None
            )
        stand_in = readers[0](frames[0]) if request.method.toning(lighting.context) else None
        return cls(readers, grid, look, lighting, heat, marks, usual, stand_in)

    def for_frames(self, is_matched: Mask) -> "Setup":
        """It is sent with every span, and few need the stand-in."""
        return self._replace(stand_in=None) if is_matched.all() else self


def _sized(shape: Shape, aspect: Fraction, request: Request) -> tuple[Shape, Fraction]:
    """The grid, and the shape of its pixels."""
    rows, width = shape[0], float(shape[1] * aspect)
    if (size := request.video_size) and (shrink := min(size[0] / width, size[1] / rows)) < 1:
        return (_even(rows * shrink), _even(width * shrink)), Fraction(1)
    return (_even(rows), _even(shape[1])) if request.video_qp == AUTO else shape, aspect


def _even(side: float) -> int:
    """Browsers play no other."""
    return max(round(side) // 2 * 2, 2)
