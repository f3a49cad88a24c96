"""A SIMD register of floats as a Numba type, so that loops over channels are vectorised by construction.

Arithmetic takes vectors or scalars. `load` and `store` convert from and to the array's number format.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from spvnas_pipeline.sparse.cpu.host.processor import LANES
from spvnas_pipeline.sparse.cpu.host.runtime import intrinsic

F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOATS, WORDS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)
KEYS_AT_ONCE = 8


class VectorType(types.Type):
    pass


VECTOR = VectorType("vector")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, I32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(I32, lanes), None))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


def vector_at(builder: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), vector.as_pointer())


def _address(context: Any, builder: Any, matrix: Any, arguments: Any) -> Any:
    array = context.make_array(matrix)(context, builder, arguments[0])
    offset = builder.add(builder.mul(arguments[1], builder.extract_value(array.shape, 1)), arguments[2])
    return vector_at(builder, array.data, offset, ir.VectorType(context.get_data_type(matrix.dtype), LANES))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = builder.load(_address(context, builder, matrix, arguments), align=1)
        if matrix.dtype == types.float32:
            return stored
        words = builder.zext(stored, WORDS)
        if matrix.dtype == types.uint16:  # bfloat16 is the upper half of a float.
            return builder.bitcast(builder.shl(words, WORDS([16] * LANES)), FLOATS)
        return builder.sitofp(words, FLOATS)

    return VECTOR(matrix, types.int64, types.int64), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Rounds to nearest. Values for an integer matrix must lie in its range and not be negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, value = _address(context, builder, matrix, arguments), arguments[3]
        if matrix.dtype != types.float32:
            if matrix.dtype == types.uint16:
                rounded = builder.add(builder.bitcast(value, WORDS), WORDS([0x8000] * LANES))
                words = builder.lshr(rounded, WORDS([16] * LANES))
            else:  # Adding 2**23 leaves the nearest integer in the low bits.
                words = builder.bitcast(builder.fadd(value, FLOATS([2.0**23] * LANES)), WORDS)
            value = builder.trunc(words, ir.VectorType(context.get_data_type(matrix.dtype), LANES))
        builder.store(value, address, align=1)

    return types.void(matrix, types.int64, types.int64, VECTOR), generate


def _lanewise(emit: Callable, *operands: Any) -> Any:
    kinds = [VECTOR if operand == VECTOR else types.float32 for operand in operands]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [value if value.type == FLOATS else broadcast(builder, value, LANES) for value in arguments]
        return emit(builder, *vectors)

    return VECTOR(*kinds), generate


@intrinsic
def splat(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: a, a)


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.fadd(a, b), a, b)


@intrinsic
def times(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.fmul(a, b), a, b)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _lanewise(multiply_add, a, b, c)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """A NaN in `a` is kept."""
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a), a, b)


@intrinsic
def where_above(_: Any, a: Any, floor: Any, value: Any) -> Any:
    """`value` where a > floor, and 0 elsewhere."""

    def emit(builder: Any, a: Any, floor: Any, value: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, floor), value, FLOATS(None))

    return _lanewise(emit, a, floor, value)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane, which must not be negative: such floats compare as integers do, and faster."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], WORDS)
        return builder.bitcast(call(builder, f"llvm.vector.reduce.smax.v{LANES}i32", I32, words), F32)

    return types.float32(VECTOR), generate


@intrinsic
def count_below(_: Any, keys: Any, start: Any, limit: Any) -> Any:
    """How many of the `KEYS_AT_ONCE` keys from `start` on are below `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(keys)(context, builder, arguments[0]).data
        address = vector_at(builder, data, arguments[1], ir.VectorType(I64, KEYS_AT_ONCE))
        window = builder.load(address, align=8)
        below = builder.icmp_signed("<", window, broadcast(builder, arguments[2], KEYS_AT_ONCE))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(KEYS_AT_ONCE)), I64))

    return types.int64(keys, types.int64, types.int64), generate
