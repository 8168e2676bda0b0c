"""The network on a CPU, without torch: strip by strip, so that its maps stay in the cache."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.method import Plane, Window
from fusion.methods.learned.aaf import kernels
from fusion.methods.learned.aaf.architecture import HALO, MERGES, REDUCTION
from fusion.methods.learned.aaf.kernels import BLOCK, POINTS, SPAN, TAPS_TO_POINTS
from fusion.methods.learned.aaf.pooling import Context, pixel_shares, pooled_rows
from fusion.methods.learned.aaf.weights import FoldedBottleneck, FoldedLayer, Stage, Weights
from fusion.methods.sparse.simd import aligned_zeros

_STRIP_ROWS = 62
_MAPS = len(MERGES) + 1
_ENCODER_MARGIN = 2 * (HALO - 1)


class _Surveyed(NamedTuple):
    planes: AnyFloats
    context: Context
    fused: Plane


class _Room:
    """Memory that is kept from call to call. Touching fresh pages would double the time."""

    def __init__(self) -> None:
        self._floats = aligned_zeros(0)

    def __call__(self, *shape: int) -> AnyFloats:
        if self._floats.size < (size := math.prod(shape)):
            self._floats = aligned_zeros(size)
        return self._floats[:size].reshape(shape)


class _Convolution:
    """A 3x3 layer, with its weights laid out in the order that the kernel reads them."""

    def __init__(
        self, layer: FoldedLayer, edges: AnyFloats | None = None, *, use_tanh: bool = False
    ) -> None:
        self._use_tanh, self._has_edges = use_tanh, edges is not None
        self._taps = self._in_blocks(np.einsum("py,oiyx->opix", TAPS_TO_POINTS, layer.taps))
        self._mixing = self._in_blocks(layer.bias if edges is None else np.c_[edges, layer.bias])
        self._edges, self._result, self._spectra, self._products = (_Room() for _ in range(4))

    def __call__(self, maps: AnyFloats, result: AnyFloats | None = None) -> AnyFloats:
        """Without a `result` to fill, give one that lasts until the next call."""
        rows, channels, cols = maps.shape
        edges = self._edges(rows - 2, channels if self._has_edges else 0, cols - 2)
        kernels.sobel_magnitude(maps, edges)
        if result is None:
            result = self._result(rows - 2, len(self._taps) * BLOCK, cols - 2)
        scratch = self._spectra(POINTS, channels, cols), self._products(POINTS, BLOCK, SPAN)
        kernels.convolve(maps, self._taps, edges, self._mixing, self._use_tanh, result, *scratch)
        return result

    @staticmethod
    def _in_blocks(weights: AnyFloats) -> AnyFloats:
        flat = np.pad(weights.reshape(len(weights), -1), [(0, -len(weights) % BLOCK), (0, 0)])
        return flat.reshape(-1, BLOCK, flat.shape[1]).mT.astype(np.float32, order="C")


class CpuInference:
    """For one thread at a time."""

    def __init__(self, weights: Weights) -> None:
        self._width, self._stages = weights.architecture.width, weights.architecture.stages
        self._merges = weights.merges
        self._stem = _Convolution(weights.stem)
        self._shallow, self._deep = _Convolution(*weights.shallow), _Convolution(*weights.deep)
        self._structure, self._modal = (
            _Convolution(FoldedLayer(*half), use_tanh=True)
            for half in zip(*(np.split(part, 2) for part in weights.split), strict=True)
        )
        # sigmoid(x) = (1 + tanh(x / 2)) / 2
        taps, bias = weights.output
        self._output = _Convolution(FoldedLayer(taps / 2, bias / 2), use_tanh=True)
        self._features = _Room()
        self._surveyed: _Surveyed | None = None

    def survey(self, windows: Sequence[Window]) -> Context:
        """Pool each stage's input. That depends on the stages before it, so features are kept."""
        rows = pooled_rows(windows, self._width)
        shares = _widened(np.concatenate(pixel_shares(windows, rows)), 0, "constant")
        features = self._features(_MAPS, len(shares), self._width, shares.shape[1])
        for window, part in zip(windows, np.split(features, len(windows), 1), strict=True):
            padded = _with_margin(window.planes)
            height = _STRIP_ROWS + 2 if rows.step == 1 else 1
            for row in range(0, part.shape[1], height):
                self._encode(padded[:, rows.start + row * rows.step :], part[:, row : row + height])

        context = np.zeros((len(MERGES), self._stages, self._width), np.float32)
        merged = self._merge(features, context, shares)
        if len(windows) == 1 and rows.step == 1:
            # All but one layer has run over the whole scene, which `fuse` will ask for next.
            planes = windows[0].planes
            fused = self._decode(merged)[:, : planes.shape[2]]
            self._surveyed = _Surveyed(planes.copy(), context.copy(), fused)
        return context

    def fuse(self, planes: AnyFloats, context: Context) -> Plane:
        last, self._surveyed = self._surveyed, None
        if last and np.array_equal(last.context, context) and np.array_equal(last.planes, planes):
            return last.fused

        padded = _with_margin(planes)
        cols = padded.shape[2] - _ENCODER_MARGIN
        fused = np.empty(planes.shape[1:], np.float32)
        for row in range(0, len(fused), _STRIP_ROWS):
            strip = fused[row : row + _STRIP_ROWS]
            features = self._features(_MAPS, len(strip) + 2, self._width, cols)
            self._encode(padded[:, row:], features)
            strip[:] = self._decode(self._merge(features, context))[:, : strip.shape[1]]
        return fused

    def _encode(self, padded: AnyFloats, features: AnyFloats) -> None:
        """Fill in both structure maps, and the sums of the modal, deep and shallow maps."""
        for source, plane in enumerate(padded):
            shallow = self._shallow(self._stem(plane[: features.shape[1] + _ENCODER_MARGIN, None]))
            deep = self._deep(shallow)
            self._structure(deep, features[source])
            summands = self._modal(deep), deep[1:-1, :, 1:-1], shallow[2:-2, :, 2:-2]
            for total, maps in zip(features[2:], summands, strict=True):
                if source == 0:
                    total[:] = maps
                else:
                    total += maps

    def _merge(
        self, features: AnyFloats, context: Context, shares: AnyFloats | None = None
    ) -> AnyFloats:
        """Merge the five maps into the first. Given `shares`, find the context on the way."""
        merged, *others = features
        for merge, other, pooled in zip(self._merges, others, context, strict=True):
            if isinstance(merge, FoldedLayer):
                left, right = np.split(merge.taps, 2, 1)
                merged[:] = left @ merged + right @ other + merge.bias[:, None]
                continue
            if shares is not None:
                for count, stage in enumerate(merge):
                    means = _attend(merged, other, merge[:count], pooled, shares)
                    pooled[count] = _through(stage.pooled, means)
            _attend(merged, other, merge, pooled)
        return merged

    def _decode(self, merged: AnyFloats) -> Plane:
        return np.divide(1 + self._output(merged)[:, 0], 2, dtype=np.float32)


def _with_margin(planes: AnyFloats) -> AnyFloats:
    margined = np.pad(planes, [(0, 0), (HALO, HALO), (HALO, HALO)], mode="edge")
    return np.ascontiguousarray(_widened(margined, _ENCODER_MARGIN, "edge"))


def _widened(array: AnyFloats, margin: int, mode: Literal["constant", "edge"]) -> AnyFloats:
    """Pad on the right, so that the features are whole spans and the result at least one."""
    cols = array.shape[-1] - margin
    lacking = max(-cols % SPAN, 2 * SPAN - cols)
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, lacking)], mode=mode)


def _attend(
    first: AnyFloats,
    second: AnyFloats,
    stages: list[Stage],
    pooled: AnyFloats,
    shares: AnyFloats | None = None,
) -> AnyFloats:
    """Take the merged maps' means by `shares`, or without them merge into `first`."""
    rows, width, cols = first.shape
    narrow = width // REDUCTION
    reduce = np.empty((len(stages), narrow, width + 1), np.float32)
    expand = np.empty((len(stages), width, narrow + 1), np.float32)
    for n, (_, local) in enumerate(stages):
        reduce[n] = np.column_stack(local.reduce)
        expand[n] = np.column_stack([local.expand.taps, local.expand.bias + pooled[n]])
    means = np.zeros(width, np.float32)
    scratch = np.empty((width + narrow, cols), np.float32)
    overwrite = shares is None
    if shares is None:
        shares = np.zeros((rows, cols), np.float32)
    kernels.attend(first, second, reduce, expand, overwrite, shares, means, scratch)
    return means


def _through(branch: FoldedBottleneck, means: AnyFloats) -> AnyFloats:
    hidden = np.maximum(branch.reduce.taps @ means + branch.reduce.bias, 0)
    return branch.expand.taps @ hidden + branch.expand.bias
