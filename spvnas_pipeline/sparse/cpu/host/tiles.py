"""The kernel generator: register-tiled products over a list of (source row, target row) pairs.

A tile keeps a few rows by a few vectors of sums in registers. Inputs are broadcast straight from their
rows, so nothing is gathered into a buffer. The tile's shape and its multiply instruction follow from the
`Processor`, and the rest is portable LLVM IR.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from spvnas_pipeline.sparse.cpu.host.processor import FORMATS, HOST, PRECISION_OF, Processor
from spvnas_pipeline.sparse.cpu.host.runtime import intrinsic
from spvnas_pipeline.sparse.cpu.host.vectors import F32, I32, I64, broadcast, call, multiply_add, vector_at


class Tile:
    """Emits tiles that are `vectors` wide. Pointers and strides are in 32-bit words."""

    def __init__(self, builder: Any, processor: Processor, precision: str, vectors: int) -> None:
        self.builder, self.processor = builder, processor
        self.precision, self.vectors, self.lanes = precision, vectors, processor.lanes
        self.floats, self.words = ir.VectorType(F32, self.lanes), ir.VectorType(I32, self.lanes)
        self.is_integer = FORMATS[precision].activation_limit > 0

    def multiply(self, *operands: Any) -> None:
        """sums[target] += inputs[source] @ weights for each pair, in whole tiles and then a half one."""
        builder = self.builder
        *arrays, begin, end = operands
        rows = self.processor.tile_rows(self.vectors)
        half = rows // 2
        position = cgutils.alloca_once_value(builder, begin)
        with cgutils.for_range_slice(builder, begin, builder.sub(end, I64(half)), I64(rows)) as (first, _):
            self._multiply_tile(rows, first, end, *arrays)
            builder.store(builder.add(first, I64(rows)), position)
        rest = builder.load(position)
        with builder.if_then(builder.icmp_signed("<", rest, end)):
            self._multiply_tile(half, rest, end, *arrays)

    def _multiply_tile(self, rows: int, first: Any, end: Any, *arrays: Any) -> None:
        sums, sum_stride, inputs, input_stride, input_scales, weights, weight_scales, depth, pairs = arrays
        builder = self.builder
        # Past the end the last pair repeats. That is harmless: all sums are read before any is written.
        last = builder.sub(end, I64(1))
        indices = [call(builder, "llvm.smin.i64", I64, builder.add(first, I64(r)), last) for r in range(rows)]
        sources, targets = zip(*(self._pair(pairs, index) for index in indices), strict=True)
        input_rows = [self._row(inputs, source, input_stride) for source in sources]
        sum_rows = [self._row(sums, target, sum_stride) for target in targets]
        cells = list(product(range(rows), range(self.vectors)))
        totals = {
            (r, v): cgutils.alloca_once_value(
                builder, self.words(None) if self.is_integer else self._load(sum_rows[r], v)
            )
            for r, v in cells
        }
        with cgutils.for_range(builder, depth) as loop:
            panel = self._row(weights, loop.index, I64(self.vectors * self.lanes))
            self._accumulate(totals, [builder.gep(row, [loop.index]) for row in input_rows], panel)
        results = {cell: builder.load(total) for cell, total in totals.items()}
        if self.is_integer:
            row_scales = [self._broadcast(builder.gep(input_scales, [source])) for source in sources]
            for r, v in cells:
                total = builder.sitofp(results[r, v], self.floats)
                scaled = builder.fmul(total, self._load(weight_scales, v))
                results[r, v] = multiply_add(builder, scaled, row_scales[r], self._load(sum_rows[r], v))
        for r, v in cells:
            builder.store(results[r, v], self._address(sum_rows[r], v), align=4)

    def outer_products(self, *operands: Any) -> None:
        """sums += inputs[source].T @ gradients[target] over the pairs, which is a kernel's gradient."""
        sums, stride, inputs, input_stride, gradients, depth, pairs, begin, end = operands
        builder = self.builder
        rows = 8 if self.processor.tile_rows(self.vectors) == 8 else 4  # Both divide the padded channels.
        with cgutils.for_range_slice(builder, I64(0), depth, I64(rows)) as (channel, _):
            sum_rows = [self._row(sums, builder.add(channel, I64(r)), stride) for r in range(rows)]
            totals = {
                (r, v): cgutils.alloca_once_value(builder, self._load(sum_rows[r], v))
                for r, v in product(range(rows), range(self.vectors))
            }
            with cgutils.for_range_slice(builder, begin, end, I64(1)) as (index, _):
                source, target = self._pair(pairs, index)
                values = self._row(builder.gep(inputs, [channel]), source, input_stride)
                scalars = [builder.gep(values, [I64(r)]) for r in range(rows)]
                self._accumulate(totals, scalars, self._row(gradients, target, stride))
            for (r, v), total in totals.items():
                builder.store(builder.load(total), self._address(sum_rows[r], v), align=4)

    def _accumulate(self, totals: dict, scalars: list, row: Any) -> None:
        """One step of a tile: add the outer product of the words at `scalars` and the vectors of `row`."""
        vectors = [self._load(row, v) for v in range(self.vectors)]
        for r, scalar in enumerate(scalars):
            value = self._broadcast(scalar)
            for v, vector in enumerate(vectors):
                self.builder.store(self._dot(self.builder.load(totals[r, v]), value, vector), totals[r, v])

    def _dot(self, total: Any, activations: Any, weights: Any) -> Any:
        """Add to each lane of `total` the products of the numbers that share that lane's word."""
        builder = self.builder
        if self.precision == "fp32":
            return multiply_add(builder, activations, weights, total)
        operands = [builder.bitcast(operand, self.words) for operand in (activations, weights)]
        if instruction := self.processor.dot_instruction(self.precision):
            return call(builder, instruction, total.type, total, *operands)
        if self.precision == "int16" and (instruction := self.processor.pair_product_instruction):
            halves = [builder.bitcast(x, ir.VectorType(ir.IntType(16), 2 * self.lanes)) for x in operands]
            return builder.add(total, call(builder, instruction, self.words, *halves))
        bits = 32 // FORMATS[self.precision].per_word
        for part in range(0, 32, bits):
            a, w = (builder.shl(operand, self._constant(part)) for operand in operands)
            low = self._constant(32 - bits)
            if self.is_integer:
                total = builder.add(total, builder.mul(builder.lshr(a, low), builder.ashr(w, low)))
            else:
                upper_half = self._constant(-1 << 16)
                a, w = (builder.bitcast(builder.and_(x, upper_half), self.floats) for x in (a, w))
                total = multiply_add(builder, a, w, total)
        return total

    def _pair(self, pairs: Any, index: Any) -> list:
        pair = self._row(self.builder.bitcast(pairs, I32.as_pointer()), index, I64(2))
        return [self.builder.zext(self.builder.load(self.builder.gep(pair, [I64(i)])), I64) for i in (0, 1)]

    def _row(self, matrix: Any, row: Any, stride: Any) -> Any:
        return self.builder.gep(matrix, [self.builder.mul(row, stride)])

    def _address(self, row: Any, vector: int) -> Any:
        return vector_at(self.builder, row, I64(vector * self.lanes), self.floats)

    def _load(self, row: Any, vector: int) -> Any:
        return self.builder.load(self._address(row, vector), align=4)

    def _broadcast(self, pointer: Any) -> Any:
        return broadcast(self.builder, self.builder.load(pointer), self.lanes)

    def _constant(self, value: int) -> Any:
        return self.words([value] * self.lanes)


def tile_function(
    module: Any, processor: Processor, precision: str, vectors: int, emit: Callable, kinds: list
) -> Any:
    """Add to `module` a function with arguments of `kinds`, whose body is `emit`, a method of `Tile`."""
    name = module.get_unique_name(f"{emit.__name__}_{precision}_{vectors}")
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), name)
    function.attributes.add("noinline")  # The tile needs every register to itself.
    builder = ir.IRBuilder(function.append_basic_block())
    emit(Tile(builder, processor, precision, vectors), *function.args)
    builder.ret_void()
    return function


def _dispatch(emit: Callable, precision: str, operands: Any) -> Any:
    """An intrinsic that runs the tile of the width given. An (array, offset) becomes a pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for kind, value in zip(operands, cgutils.unpack_tuple(builder, arguments[1]), strict=True):
            if isinstance(kind, types.Tuple):
                array, offset = cgutils.unpack_tuple(builder, value)
                data = context.make_array(kind.types[0])(context, builder, array).data
                value = builder.gep(builder.bitcast(data, F32.as_pointer()), [offset])
            values.append(value)
        for vectors in range(1, HOST.tile_vectors + 1):
            function = tile_function(builder.module, HOST, precision, vectors, emit, [v.type for v in values])
            function.linkage = "internal"
            with builder.if_then(builder.icmp_signed("==", arguments[0], I64(vectors))):
                builder.call(function, values)

    return types.void(types.int64, operands), generate


@intrinsic
def multiply(_: Any, vectors: Any, operands: Any) -> Any:
    """`Tile.multiply` in the precision of its inputs."""
    return _dispatch(Tile.multiply, PRECISION_OF[operands[2][0].dtype.name], operands)


@intrinsic
def outer_products(_: Any, vectors: Any, operands: Any) -> Any:
    return _dispatch(Tile.outer_products, "fp32", operands)
