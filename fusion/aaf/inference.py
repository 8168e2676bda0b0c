"""The network on a CPU, without torch: strip by strip, so that its maps stay in the cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion.aaf import kernels
from fusion.aaf.architecture import HALO, MERGES, REDUCTION
from fusion.aaf.kernels import BLOCK, SPAN
from fusion.aaf.pooling import Context, pixel_shares, pooled_rows
from fusion.aaf.weights import Bottleneck, Floats, Layer, Stage, Weights
from fusion.method import Plane, Window

_STRIP_ROWS = 64
_ENCODER_MARGIN = 2 * (HALO - 1)
_NO_EDGES = np.empty((0, 0, 0), np.float32)


class _Surveyed(NamedTuple):
    planes: Floats
    context: Context
    fused: Plane


class CpuInference:
    def __init__(self, weights: Weights) -> None:
        self._width, self._stages = weights.architecture.width, weights.architecture.stages
        self._merges = weights.merges
        self._stem = _pack(weights.stem)
        self._shallow, self._deep = _pack(*weights.shallow), _pack(*weights.deep)
        self._structure, self._modal = np.split(_pack(weights.split), 2)
        # sigmoid(x) = (1 + tanh(x / 2)) / 2
        self._output = _pack(weights.output) / 2
        self._surveyed: _Surveyed | None = None

    def survey(self, windows: Sequence[Window]) -> Context:
        """Pool each stage's input. That depends on the stages before it, so features are kept."""
        rows = pooled_rows(windows, self._width)
        shares = _widened(np.concatenate(pixel_shares(windows, rows)), 0, "constant")
        features = np.empty((5, len(shares), self._width, shares.shape[1]), np.float32)
        for window, part in zip(windows, np.split(features, len(windows), 1), strict=True):
            padded = _with_margin(window.planes)
            height = _STRIP_ROWS if rows.step == 1 else 1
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

    def fuse(self, planes: Floats, context: Context) -> Plane:
        last, self._surveyed = self._surveyed, None
        if last and np.array_equal(last.context, context) and np.array_equal(last.planes, planes):
            return last.fused

        padded = _with_margin(planes)
        fused = np.empty(planes.shape[1:], np.float32)
        shape = 5, _STRIP_ROWS + 2, self._width, padded.shape[2] - _ENCODER_MARGIN
        buffer = np.empty(shape, np.float32)
        for row in range(0, len(fused), _STRIP_ROWS):
            strip = fused[row : row + _STRIP_ROWS]
            features = buffer[:, : len(strip) + 2]
            self._encode(padded[:, row:], features)
            strip[:] = self._decode(self._merge(features, context))[:, : strip.shape[1]]
        return fused

    def _encode(self, padded: Floats, features: Floats) -> None:
        """Fill in both structure maps, and the sums of the modal, deep and shallow maps."""
        *structures, modal_sum, deep_sum, shallow_sum = features
        summands = []
        for plane, structure in zip(padded, structures, strict=True):
            stem = _convolve(plane[: len(structure) + _ENCODER_MARGIN, None], self._stem)
            shallow = _convolve(stem, self._shallow, _sobel_magnitude(stem))
            deep = _convolve(shallow, self._deep, _sobel_magnitude(shallow))
            kernels.convolve(deep, _NO_EDGES, self._structure, True, structure)
            modal = _convolve(deep, self._modal, use_tanh=True)
            summands.append((modal, deep[1:-1, :, 1:-1], shallow[2:-2, :, 2:-2]))
        for *maps, total in zip(*summands, (modal_sum, deep_sum, shallow_sum), strict=True):
            np.add(*maps, out=total)

    def _merge(self, features: Floats, context: Context, shares: Floats | None = None) -> Floats:
        """Merge the five maps into the first. Given `shares`, find the context on the way."""
        merged, *others = features
        for merge, other, pooled in zip(self._merges, others, context, strict=True):
            if isinstance(merge, Layer):
                left, right = np.split(merge.taps, 2, 1)
                merged[:] = left @ merged + right @ other + merge.bias[:, None]
                continue
            if shares is not None:
                for count, stage in enumerate(merge):
                    means = _attend(merged, other, merge[:count], pooled, shares)
                    pooled[count] = _through(stage.pooled, means)
            _attend(merged, other, merge, pooled)
        return merged

    def _decode(self, merged: Floats) -> Plane:
        return (1 + _convolve(merged, self._output, use_tanh=True)[:, 0]) / 2


def _pack(layer: Layer, edges: Floats | None = None) -> Floats:
    """Lay out a layer's weights in the order that `kernels.convolve` reads them."""
    parts = [layer.bias, layer.taps] if edges is None else [layer.bias, layer.taps, edges]
    by_output = np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float32)
    by_output = np.pad(by_output, [(0, -len(by_output) % BLOCK), (0, 0)])
    return by_output.reshape(-1, BLOCK, by_output.shape[1]).transpose(0, 2, 1).copy()


def _with_margin(planes: Floats) -> Floats:
    margined = np.pad(planes, [(0, 0), (HALO, HALO), (HALO, HALO)], mode="edge")
    return _widened(margined, _ENCODER_MARGIN, "edge")


def _widened(array: Floats, margin: int, mode: str) -> Floats:
    """Pad on the right, so that the features are whole spans and the result at least one."""
    cols = array.shape[-1] - margin
    lacking = max(-cols % SPAN, 2 * SPAN - cols)
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, lacking)], mode=mode)


def _convolve(
    maps: Floats, weights: Floats, edges: Floats = _NO_EDGES, *, use_tanh: bool = False
) -> Floats:
    rows, _, cols = maps.shape
    result = np.empty((rows - 2, len(weights) * BLOCK, cols - 2), np.float32)
    kernels.convolve(np.ascontiguousarray(maps), edges, weights, use_tanh, result)
    return result


def _sobel_magnitude(maps: Floats) -> Floats:
    rows, channels, cols = maps.shape
    result = np.empty((rows - 2, channels, cols - 2), np.float32)
    kernels.sobel_magnitude(maps, result)
    return result


def _attend(
    first: Floats, second: Floats, stages: list[Stage], pooled: Floats, shares: Floats | None = None
) -> Floats:
    """Take the merged maps' means by `shares`, or without them merge into `first`."""
    rows, width, cols = first.shape
    narrow = width // REDUCTION
    reduce = np.empty((len(stages), narrow, width + 1), np.float32)
    expand = np.empty((len(stages), width, narrow + 1), np.float32)
    for n, (_, local) in enumerate(stages):
        reduce[n] = np.column_stack(local.reduce)
        expand[n] = np.column_stack([local.expand.taps, local.expand.bias + pooled[n]])
    means = np.zeros((width, SPAN), np.float32)
    scratch = np.empty((width + narrow, SPAN), np.float32)
    overwrite = shares is None
    if shares is None:
        shares = np.zeros((rows, cols), np.float32)
    kernels.attend(first, second, reduce, expand, overwrite, shares, means, scratch)
    return means.sum(axis=1)


def _through(branch: Bottleneck, means: Floats) -> Floats:
    hidden = np.maximum(branch.reduce.taps @ means + branch.reduce.bias, 0)
    return branch.expand.taps @ hidden + branch.expand.bias
