# mypy: allow-untyped-defs, allow-incomplete-defs
# Triton reads a kernel's annotations as device types, so pointers and sizes must go without.
"""Sparse convolution as an implicit matrix product: rows are gathered straight into each tile.

`neighbours[k, i]` is the input row that offset k brings to output row `order[i]`, or -1. No output is
written twice, so there are no atomics and the results repeat exactly.
"""

import triton
import triton.language as tl

PRECISION = tl.constexpr("tf32x3")
"""Three tensor-core products that together are as exact as one in fp32."""


@triton.jit(do_not_specialize=["count"])
def convolve(
    features,
    kernel,
    neighbours,
    order,
    result,
    count,
    offsets,
    depth,
    width,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    WIDTH: tl.constexpr,
):
    """One ROWS x WIDTH tile of the result, summed over offsets and input channels."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    in_rows, in_columns = rows < count, columns[None, :] < width
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for offset in range(offsets):
        sources = tl.load(neighbours + rows, in_rows, -1).to(tl.int64)
        neighbours += count
        if tl.max(sources) >= 0:
            for first in range(0, depth, DEPTH):
                channels = first + tl.arange(0, DEPTH)
                present = (sources[:, None] >= 0) & (channels[None, :] < depth)
                inputs = tl.load(features + sources[:, None] * depth + channels[None, :], present, 0.0)
                places = (offset * depth + channels[:, None]) * width + columns[None, :]
                weights = tl.load(kernel + places, (channels[:, None] < depth) & in_columns, 0.0)
                total = tl.dot(inputs, weights, total, input_precision=PRECISION)
    targets = tl.load(order + rows, in_rows, 0).to(tl.int64)
    tl.store(result + targets[:, None] * width + columns[None, :], total, in_rows[:, None] & in_columns)


@triton.jit(do_not_specialize=["count", "parts"])
def kernel_gradient(
    features,
    gradients,
    neighbours,
    order,
    result,
    count,
    parts,
    depth,
    width,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    WIDTH: tl.constexpr,
):
    """One DEPTH x WIDTH tile of one offset's kernel gradient, over one of `parts` shares of the rows."""
    offset, part = tl.program_id(0) // parts, tl.program_id(0) % parts
    channels = tl.program_id(1) * DEPTH + tl.arange(0, DEPTH)
    columns = tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    in_channels, in_columns = channels[:, None] < depth, columns[None, :] < width
    neighbours += offset.to(tl.int64) * count
    total = tl.zeros((DEPTH, WIDTH), tl.float32)
    for first in range(part * ROWS, count, parts * ROWS):
        rows = first + tl.arange(0, ROWS)
        sources = tl.load(neighbours + rows, rows < count, -1).to(tl.int64)
        if tl.max(sources) >= 0:
            present = sources >= 0
            targets = tl.load(order + rows, present, 0).to(tl.int64)
            places = sources[None, :] * depth + channels[:, None]
            inputs = tl.load(features + places, present[None, :] & in_channels, 0.0)
            sites = targets[:, None] * width + columns[None, :]
            outputs = tl.load(gradients + sites, present[:, None] & in_columns, 0.0)
            total = tl.dot(inputs, outputs, total, input_precision=PRECISION)
    cells = (tl.program_id(0).to(tl.int64) * depth + channels[:, None]) * width + columns[None, :]
    tl.store(result + cells, total, in_channels & in_columns)
