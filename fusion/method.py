"""What a fusion method is: it surveys a scene once, and then works on one window at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pydantic
from numpy.typing import NDArray

from fusion._support import gpu
from fusion._support.arrays import Bytes
from fusion.engine.colouring import Colouring
from fusion.methods import models
from fusion.sources.resampling import Affine

Plane = NDArray[np.float32]
Toning = Callable[[Plane], Plane]


@dataclass(frozen=True)
class Coarse:
    """The multispectral pixels under a window and around it, on their own grid."""

    bands: NDArray[np.float32]
    """(bands, rows, cols), with their one range mapped to [0, 1]."""
    valid: NDArray[np.bool_]
    """(rows, cols). Elsewhere the bands repeat the nearest valid pixel."""
    origin: tuple[int, int]
    """The row and column of their own grid at the top left."""
    grid_corner: tuple[float, float]
    """Where the outer corner of that grid's pixel (0, 0) lies, in rows and columns of the scene."""
    pixel_size: tuple[float, float]
    """The height and width of one of their pixels, in pixels of the scene."""
    as_stored: tuple["Coarse", ...] = ()
    """Where the bands came on several grids: the same bands in order, each on its own."""


@dataclass(frozen=True)
class Window:
    """A rectangle of a scene, with every source on one grid."""

    planes: NDArray[np.float32]
    """(sources, rows, cols), with each source's range mapped to [0, 1]."""
    valid: NDArray[np.bool_]
    """(rows, cols): where every source has data. Elsewhere the nearest valid pixel repeats."""
    origin: tuple[int, int]
    """The scene's row and column at the top left."""
    pixel_sizes: tuple[float, ...]
    """The size of each source's own pixels, in pixels of this window."""
    zeros: tuple[float, ...] = ()
    """What a value of 0 in each source's own units has become."""
    coarse: Coarse | None = None
    """For `pansharpen`, whose `planes` are the sharp source's bands alone."""
    darks: tuple[NDArray[np.float32], ...] = ()
    """For each source, what no light has become in each of its bands. If empty, that is `zeros`."""


class Glimpse(NamedTuple):
    """A few of a scene's pixels, evenly spread: enough to tell its light, at little cost."""

    planes: NDArray[np.float32]
    """(sources, 1, count), of valid pixels only, with each source's range mapped to [0, 1]."""
    colour: float = 0.0
    """From 0 if the source that lends the result its colour is grey, to 1 if it plainly is not."""


class Sample(Protocol):
    """What a survey may look at. It is the same however the scene is cut into tiles."""

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the whole scene."""

    def overview(self) -> Window:
        """The whole scene, reduced if it is large."""

    def windows(self) -> list[Window]:
        """The whole scene or, if it is large, a fixed lattice of windows at full resolution."""

    def glimpse(self) -> Glimpse:
        """About 256x256 of the pixels of `windows`, or all if they are fewer."""


class Method(ABC):
    """A way to fuse planes. Instances travel to workers, so they must pickle."""

    class Settings(pydantic.BaseModel):
        model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    revision: ClassVar[int] = 1
    """Raise it to have all of its stored results fused again. Built-in methods use corrections."""
    tasks: ClassVar[tuple[str, ...] | None] = None
    """The tasks that it suits. By default, all that fuse planes: every one but `pansharpen`."""
    halo: int = 0
    """How far from a pixel the input can be that affects it; for `pansharpen`, in coarse pixels."""
    lattice: int = 1
    """Windows start on multiples of this."""
    scale: int = 1
    """Output pixels along each side of an input pixel."""
    prefers_gpu: ClassVar[bool] = False
    """Whether `fuse` should give its workers GPUs where the cluster has them."""
    gpu_problem = staticmethod(gpu.torch_problem)
    """Why it cannot use the GPU that this process was given, if it cannot."""
    prefers_bytes: ClassVar[bool] = False
    """Whether its own `fuse_frames` is so fast that 8-bit stills should go that way too."""
    paints: ClassVar[bool] = False
    """Whether its `colouring` gives all the colour, so that the result is always RGB."""
    is_thread_safe: ClassVar[bool] = False
    """Whether `fuse` may run in several threads at once."""
    model_digest: str = ""
    """A hash of the dictionary or the weights in use."""

    def __init__(self, settings: Any, read_model: models.Reader = models.read_local) -> None:
        self.settings = settings

    def survey(self, sample: Sample) -> Any:
        """The facts about the whole scene that `fuse` needs.

        A camera stores them, so they are made of numbers, strings, arrays, lists, tuples,
        dictionaries, and named tuples or dataclasses of the method's own package.
        """
        return None

    def adapt(self, context: Any, sample: Sample) -> Any:
        """The context for a scene that was handed its camera's or its clip's survey.

        Returning it unchanged keeps frames from flickering. Adapting twice must equal once.
        """
        return context

    def halo_for(self, context: Any) -> float:
        """The halo, for a method whose reach depends on what the survey found."""
        return self.halo

    def colouring(self, context: Any) -> Colouring | None:
        """What colour an RGB result takes from the infrared, if any."""
        return None

    def toning(self, context: Any) -> Toning | None:
        """What it makes of each level of the visible alone, for beyond the thermal's view."""
        return None

    def found_offset(self, context: Any) -> float | None:
        """How far apart the survey found the sources, in pixels, if `fuse` then lines them up."""
        return None

    def correction(self, context: Any) -> Affine | None:
        """How `fuse` moves the second source onto the first, if it does, on the scene's grid."""
        return None

    @abstractmethod
    def fuse(self, window: Window, context: Any) -> Plane:
        """Fuse a window, from nothing but its own pixels and the survey's `context`.

        The result is (rows, cols) times `scale`; for `pansharpen`, (bands, rows, cols).
        """

    def fuse_frames(self, frames: Iterable[Sequence[Bytes]], context: Any) -> Iterator[Bytes]:
        """Fuse each frame's 8-bit planes, which have one size and no gaps. It may read ahead."""
        for planes in frames:
            unit, count = np.array(planes, np.float32) / np.float32(255), len(planes)
            window = Window(unit, np.ones(unit.shape[1:], bool), (0, 0), (1,) * count, (0,) * count)
            yield np.rint(self.fuse(window, context).clip(0, 1) * 255).astype(np.uint8)
