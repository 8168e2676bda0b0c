"""Small ONNX models, as a user might bring."""

import numpy as np
import onnx
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array

ANY_SIZE = ("rows", "cols")
PAIR = {"pair": (1, 2, *ANY_SIZE)}


def write_model(path, nodes, inputs=PAIR, dtype=onnx.TensorProto.FLOAT, **constants):
    """The last node gives `fused`."""
    graph = make_graph(
        nodes,
        "made",
        [make_tensor_value_info(name, dtype, shape) for name, shape in inputs.items()],
        [make_tensor_value_info("fused", dtype, None)],
        [from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = make_model(graph, opset_imports=[make_opsetid("", 17)], ir_version=8)
    path.write_bytes(model.SerializeToString())
    return str(path)


def write_blurring_mean(path, side=3, inputs=PAIR, shares=(0.5, 0.5)):
    """The sources' weighted mean, over `side` pixels each way."""
    pads = np.int64([0, 0, side // 2, side // 2] * 2)
    nodes = [
        make_node("Concat", list(inputs), ["both"], axis=1),
        make_node("Pad", ["both", "pads"], ["padded"], mode="edge"),
        make_node("Conv", ["padded", "taps"], ["fused"]),
    ]
    taps = np.float32(np.multiply.outer([shares], np.ones((side, side))) / side**2)
    return write_model(path, nodes, inputs, pads=pads, taps=taps)
