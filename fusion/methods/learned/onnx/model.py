"""A user's ONNX model: what it may hold, how it takes its sources, and running it."""

import hashlib
import os
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message

from fusion._support import gpu
from fusion.engine.tiles import Shape
from fusion.errors import FusionWarning, SettingsError
from fusion.method import Plane
from fusion.methods.learned.onnx import METADATA

_STANDARD_DOMAINS = ("", "ai.onnx")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_EXPECTED = "two float inputs of (1, 1, rows, cols), or one of (1, 2, rows, cols)"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxModel:
    """It holds the file's bytes and no session, so it pickles."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name, self._data = name, data
        self.digest = hashlib.sha256(data).hexdigest()
        model = _self_contained(data, name)
        graph = model.graph
        stored = {each.name for each in graph.initializer}
        self.optional_inputs = {each.name for each in graph.input} & stored
        self.outputs = [each.name for each in graph.output]
        self.metadata = {
            each.key.removeprefix(METADATA): each.value
            for each in model.metadata_props
            if each.key.startswith(METADATA)
        }
        required = [each for each in graph.input if each.name not in stored]
        self.fixed_shape = _fixed_shape(required, name)
        self.inputs = {
            each.name: onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
            for each in required
        }

    def run(self, planes: Plane, output: str, optional: Mapping[str, Any]) -> Any:
        """`planes` are (2, rows, cols), in the order of the model's inputs or channels."""
        parts = zip(self.inputs.items(), np.split(planes[None], len(self.inputs), 1), strict=True)
        feed = {name: np.ascontiguousarray(part, dtype) for (name, dtype), part in parts}
        feed |= {name: optional[name] for name in self.optional_inputs & optional.keys()}
        return _session(self._data).run([output], feed)[0]


def gpu_problem() -> str | None:
    """A build may list CUDA and still run on the CPU, so a session of a tiny model is asked."""
    value = onnx.helper.make_tensor_value_info
    x, y = (value(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "probe", [x], [y])
    opset = onnx.helper.make_opsetid("", 17)
    probe = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)
    return _why_not_on_gpu(_open(probe.SerializeToString(), on_gpu=True))


@lru_cache(maxsize=4)
def _session(data: bytes) -> onnxruntime.InferenceSession:
    session = _open(data, on_gpu=gpu.is_given())
    if gpu.is_given() and (problem := _why_not_on_gpu(session)):
        warnings.warn(f"the GPU is not used, since {problem}", FusionWarning, 1)
    return session


def _open(data: bytes, *, on_gpu: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))  # As Ray sets it.
    # Or the same bytes could be read in the runtime's own format, which was not checked.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    providers: list[Any] = [_CPU]
    if on_gpu and _CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # Those that pip installs are on no search path.
        providers.insert(0, (_CUDA, {"use_tf32": 0}))
    session = onnxruntime.InferenceSession(data, options, providers)
    session.disable_fallback()  # Or a GPU that fails later would be given up in silence.
    return session


def _why_not_on_gpu(session: onnxruntime.InferenceSession) -> str | None:
    if _CUDA in session.get_providers():
        return None
    if _CUDA not in onnxruntime.get_available_providers():
        return "onnxruntime is a build for CPUs: install onnxruntime-gpu in its place"
    return (
        "onnxruntime could not start CUDA: check NVIDIA's driver, and "
        "pip install 'onnxruntime-gpu[cuda,cudnn]'"
    )


def _self_contained(data: bytes, name: str) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise SettingsError(f"{name}: not a readable ONNX model") from None
    if not model.graph.output:
        raise SettingsError(f"{name}: not a readable ONNX model, as it has no output")
    own = {(function.domain, function.name) for function in model.functions}
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise SettingsError(f"{name}: keeps weights in another file: save it as a single one")
        is_foreign = isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS
        if is_foreign and (part.domain, part.op_type) not in own:
            raise SettingsError(
                f"{name}: uses the custom operator {part.domain}.{part.op_type}, and only ONNX's "
                "standard ones are run"
            )
    return model


def _parts(message: Message) -> Iterator[Any]:
    """At any depth: graphs hide in attributes, and tensors in graphs, functions and attributes."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _parts(child)


def _fixed_shape(inputs: list[onnx.ValueInfoProto], name: str) -> Shape | None:
    """The rows and columns that the model insists on, once its inputs are known to fit."""
    tensors = [each.type.tensor_type for each in inputs]
    shapes = [[max(dim.dim_value, 0) for dim in tensor.shape.dim] for tensor in tensors]  # 0: any.
    fits = len(inputs) in (1, 2) and all(
        tensor.elem_type in _FLOATS
        and len(shape) == 4
        and shape[0] in (0, 1)
        and shape[1] in (0, 2 // len(inputs))
        and bool(shape[2]) == bool(shape[3])
        for tensor, shape in zip(tensors, shapes, strict=True)
    )
    if not fits:
        found = ", ".join(map(onnx.helper.printable_value_info, inputs)) or "none"
        raise SettingsError(f"{name}: expected {_EXPECTED}, and it has {found}")
    return next(((rows, cols) for *_, rows, cols in shapes if rows), None)
