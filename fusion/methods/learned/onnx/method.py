"""The method `onnx`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import cv2
import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from fusion._support.arrays import AnyFloats
from fusion.engine.warmth.light import Light
from fusion.engine.warmth.tint import Tint
from fusion.errors import SettingsError
from fusion.method import Method, Plane, Sample, Toning, Window
from fusion.methods import models
from fusion.methods.learned.light import Pooled
from fusion.methods.learned.onnx import COLOUR, SUFFIX, SURVEY, SURVEYED, needing_the_extra
from fusion.methods.learned.pyramid.tone import Tone
from fusion.methods.learned.tiling import fuse_in_pieces, room_within, surveyed_batch
from fusion.tasks import INFRARED_VISIBLE

_TRIAL_SIDE = 48
_LIGHT = len(Light._fields)
_COUNT = 1 / 255
_TRIAL_RESULTS = (-1, 2)
"""In shares of the value range. A network that does not clip may overshoot, but not by more."""


def _bounds(value: Any) -> Any:
    return value.replace(",", ":").split(":") if isinstance(value, str) else value


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("expected LOW:HIGH")
    return bounds


ValueRange = Annotated[tuple[float, float], BeforeValidator(_bounds), AfterValidator(_rising)]


class Onnx(Method):
    """Runs a network of your own, from an ONNX file.

    It is tried on a made pair at once, so that one which does not fit is refused before any work.
    """

    class Settings(Method.Settings):
        weights: str = Field("", description=f"the path or URL of the {SUFFIX} file")
        halo: int | None = Field(
            None, ge=0, le=512, description="how far it looks, in pixels: the file's own, else 32"
        )
        multiple: int | None = Field(
            None,
            ge=1,
            le=256,
            description="what sides must be multiples of: the file's own, else 1",
        )
        lattice: int | None = Field(
            None, ge=1, le=256, description="tiles begin at its multiples: the file's own, else 1"
        )
        value_range: ValueRange = Field((0, 1), description="its black and white, as LOW:HIGH")
        first: Literal["infrared", "visible"] = Field(
            "infrared", description="what its first input or channel takes"
        )
        seams: bool = Field(False, description="accept a model that looks beyond the halo")

    tasks = (INFRARED_VISIBLE.name,)

    @staticmethod
    def gpu_problem() -> str | None:
        from fusion.methods.learned.onnx.model import gpu_problem

        return gpu_problem()

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        if not (name := settings.weights).endswith(SUFFIX):
            raise SettingsError(
                f"onnx: weights={name!r}: expected the path or URL of a {SUFFIX} file"
            )
        with needing_the_extra():
            from fusion.methods.learned.onnx.model import OnnxModel

        self._model = model = OnnxModel(read_model(name), name)
        self.model_digest = model.digest
        self.halo, self._multiple = self._setting("halo", 32), self._setting("multiple", 1)
        self.lattice = math.lcm(self._multiple, self._setting("lattice", 1))
        self._has_survey = SURVEY in model.optional_inputs and SURVEYED in model.outputs
        self._tints = self._has_survey and model.metadata.get("surveys") == "light"
        self._try_out()

    def survey(self, sample: Sample) -> Pooled | None:
        return (
            Pooled.of(sample.windows(), partial(self._gather, sample)) if self._has_survey else None
        )

    def adapt(self, context: Pooled | None, sample: Sample) -> Pooled | None:
        return context and context.following(sample.windows(), partial(self._gather, sample))

    def colouring(self, context: Pooled | None) -> Tint | None:
        return Tint.for_light(light) if (light := self._light(context)) else None

    def toning(self, context: Pooled | None) -> Toning | None:
        return Tone.of(light).alone if (light := self._light(context)) else None

    def fuse(self, window: Window, context: Pooled | None) -> Plane:
        own = -_LIGHT if self._tints else -1
        known = {SURVEY: context.values[:own], COLOUR: context.values[-1, ...]} if context else {}
        sizes = self.halo, self.lattice, self._multiple, self._model.fixed_shape
        return fuse_in_pieces(window.planes, partial(self._fuse_piece, known), *sizes).clip(0, 1)

    def _light(self, context: Pooled | None) -> Light | None:
        """Only an exported `learned-pyramid` has one."""
        return Light(*context.values[-_LIGHT:]) if context and self._tints else None

    def _gather(self, sample: Sample, windows: Sequence[Window]) -> AnyFloats:
        """The model's own survey, and then how colourful the visible is, or all its `Light`."""
        planes, colour = sample.glimpse()
        if self._model.metadata.get("surveys") not in ("glimpse", "light"):
            planes = np.concatenate(surveyed_batch(windows), 1)
        known = {COLOUR: np.array(colour, np.float32)}
        more = Light.of(planes[0], planes[1], colour, np.mean) if self._tints else [colour]
        return np.append(self._run(planes, SURVEYED, known), np.array(more, np.float32))

    def _fuse_piece(self, optional: dict[str, Any], planes: Plane) -> Plane:
        fused = np.asarray(self._run(planes, self._model.outputs[0], optional), np.float32)
        shape = planes.shape[1:]
        if fused.shape[-2:] != shape or fused.size != planes[0].size:
            raise SettingsError(
                f"{self._model.name}: expected a first output of {(1, 1, *shape)} for sources of "
                f"that size, and it gave {fused.shape}: {self._size_advice}"
            )
        low, high = self.settings.value_range
        return (fused.reshape(shape) - low) / (high - low)

    def _run(self, planes: Plane, output: str, optional: dict[str, Any]) -> Any:
        low, high = self.settings.value_range
        ordered = planes if self.settings.first == "infrared" else planes[::-1]
        try:
            return self._model.run(low + ordered * (high - low), output, optional)
        except MemoryError:
            raise
        except Exception as error:  # The runtime's errors share no base but this.
            cause = " ".join(str(error).split())[:300]
            raise SettingsError(
                f"{self._model.name}: cannot run on {planes.shape[2]}x{planes.shape[1]} pixels "
                f"({cause}): {self._size_advice}"
            ) from None

    @property
    def _size_advice(self) -> str:
        return f"if it needs sides that are multiples of more than {self._multiple}, set multiple"

    def _setting(self, key: str, default: int) -> int:
        if (given := getattr(self.settings, key)) is not None:
            return given
        stored = self._model.metadata.get(key, default)
        try:
            return getattr(self.Settings.model_validate({key: stored}), key)
        except pydantic.ValidationError:
            raise SettingsError(f"{self._model.name}: holds {key}={stored}: set {key}") from None

    def _try_out(self) -> None:
        name, fixed, step = self._model.name, self._model.fixed_shape, self._multiple
        if fixed and room_within(fixed, self.halo, self.lattice) < 1:
            raise SettingsError(
                f"{name}: takes only {fixed[1]}x{fixed[0]} pixels, which leaves no room inside "
                f"halo={self.halo}: lower it"
            )
        # Odd multiples, so that a model which needs a larger one fails here.
        odd = ((2 * self.halo + _TRIAL_SIDE) // step + 2 | 1) * step
        planes = _trial_pair(*fixed or (odd, odd + 2 * step))
        survey = {SURVEY: self._run(planes, SURVEYED, {})} if self._has_survey else {}
        network = partial(self._fuse_piece, survey)
        fused, (low, high) = network(planes), self.settings.value_range
        if not _TRIAL_RESULTS[0] < fused.min() <= fused.max() < _TRIAL_RESULTS[1]:  # Or NaN.
            least, most = (low + share * (high - low) for share in (fused.min(), fused.max()))
            raise SettingsError(
                f"{name}: expected results near value_range={low:g}:{high:g}, and it gave "
                f"{least:.4g} to {most:.4g}: set value_range"
            )
        if not self.settings.seams and (seam := self._seam(network, planes, fused)) > _COUNT:
            raise SettingsError(
                f"{name}: looks further than halo={self.halo} pixels, so tiles would have seams of "
                f"{seam / _COUNT:.0f} grey levels: raise halo, or set seams=true"
            )

    def _seam(self, network: Callable[[Plane], Plane], planes: Plane, fused: Plane) -> float:
        """The most that results change when all beyond their halo does."""
        half = (planes.shape[2] - self.halo + 1) // 2
        other = planes.copy()
        other[..., half + self.halo :] = 1 - other[..., half + self.halo :] / 4
        return float(np.abs(network(other) - fused)[:, :half].max())


def _trial_pair(rows: int, cols: int) -> Plane:
    noise = np.random.default_rng(0).random((rows, cols, 2), np.float32)
    return (2 * cv2.blur(noise, (3, 3)) - 0.5).clip(0, 1).reshape(rows, cols, 2).transpose(2, 0, 1)
