"""Vectors of float32 for numba kernels, held in registers.

The compiler will not vectorise a loop that updates several arrays and tracks their argmax in one
pass, and that loop is most of OMP. These few operations are plain LLVM vector instructions, which
LLVM lowers to whatever the processor has. They work only inside a kernel, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

# numba's own annotation keeps the typing context among the arguments, which callers leave out.
intrinsic: Any = extending.intrinsic

_FEATURES = getattr(config, "CPU_FEATURES", None)
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

# Floats in one register. Processors with half as many have twice the registers, or pair them.
REGISTER = 16 if "+avx512f" in _FEATURES else 8
WIDEST_REGISTER = 16
_CACHE_LINE_BYTES = 64
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + _CACHE_LINE_BYTES // 4, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE_BYTES // 4
    return spare[start : start + size].reshape(shape)


def _instruction(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What numba wants of an intrinsic, for one that is `emit(builder, *operands)`."""
    return result(*operands), lambda _context, builder, _signature, values: emit(builder, *values)


def _pick_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(lanes))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, vector: Any, lanes: int, combine: Callable[..., Any]) -> Any:
    """Combine the two halves of a vector until `lanes` are left."""
    while (count := vector.type.count) > lanes:
        low = _pick_lanes(builder, vector, list(range(count // 2)))
        high = _pick_lanes(builder, vector, list(range(count // 2, count)))
        vector = combine(builder, low, high)
    return vector


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """The address of `array[index]`, for an intrinsic whose first operands are those two."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(
            cgutils.unpack_tuple(builder, values[1]), index_type, strict=True
        )
    ]
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(element, vector.as_pointer())


@intrinsic(prefer_literal=True)
def load(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` floats that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return Vector(lanes.literal_value)(array, index, lanes), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector, starting at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.none(array, index, vector), emit


@intrinsic(prefer_literal=True)
def splat(_typing: Any, _value: Any, lanes: Any) -> Any:
    """One number in every lane."""

    def emit(builder: Any, value: Any, _lanes: Any) -> Any:
        single = builder.insert_element(ir.VectorType(_FLOAT, 1)(ir.Undefined), value, _INDEX(0))
        return _pick_lanes(builder, single, [0] * lanes.literal_value)

    return _instruction(Vector(lanes.literal_value), (types.float32, lanes), emit)


@intrinsic
def where_greater(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if left > right else otherwise`."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _instruction(then, (left, right, then, otherwise), emit)


@intrinsic
def fold_to_register(_typing: Any, vector: Any) -> Any:
    """The lane-wise maximum of the registers that hold a wide vector."""
    return _instruction(
        Vector(REGISTER), (vector,), lambda builder, value: _fold(builder, value, REGISTER, _larger)
    )


@intrinsic
def largest(_typing: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.extract_element(_fold(builder, value, 1, _larger), _INDEX(0))

    return _instruction(types.float32, (vector,), emit)


@intrinsic
def total(_typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.extract_element(_fold(builder, value, 1, ir.IRBuilder.fadd), _INDEX(0))

    return _instruction(types.float32, (vector,), emit)


@intrinsic
def first_equal(_typing: Any, left: Any, right: Any) -> Any:
    """The first lane in which two vectors are equal, or else the last lane."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = ir.IntType(left.type.count)
        equal = builder.bitcast(builder.fcmp_ordered("==", left, right), bits)
        lane = builder.cttz(builder.or_(equal, bits(1 << bits.width - 1)), cgutils.true_bit)
        return builder.zext(lane, ir.IntType(64))

    return _instruction(types.int64, (left, right), emit)


def _define_operator(operation: Callable[[Any, Any], Any], opcode: str) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        # "contract" lets a product and a sum become one fused instruction.
        return _instruction(
            left,
            (left, right),
            lambda builder, *values: getattr(builder, opcode)(*values, flags=["contract"]),
        )

    @overload(operation, strict=False)
    def on_vectors(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and left == right:
            return lambda left, right: apply(left, right)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
