"""From positions to sorted, unique keys, in linear time."""

import numpy as np

from spvnas_pipeline.sparse.core.grid import AXIS_BITS, AXIS_MASK, AXIS_ZERO, stride_mask
from spvnas_pipeline.sparse.cpu.host.runtime import Array, empty, kernel, unsigned


def position_keys(positions: Array, batch: Array) -> Array:
    keys = empty((len(positions),), np.int64)
    _pack(positions, batch, keys)
    return keys


def unique_keys(keys: Array, stride: int) -> tuple[Array, Array, Array]:
    """The unique keys at `stride` in order, the index of the first of each, and the row of every key."""
    count = len(keys)
    sorted_keys, order = empty((2, count), np.int64), empty((2, count), np.int32)
    rows, buckets = empty((count,), np.int32), empty((AXIS_MASK + 2,), np.int32)
    found = _unique(keys, stride_mask(stride), sorted_keys, order, buckets, rows)
    return sorted_keys[0, :found], order[0, :found], rows


@kernel
def _pack(positions: Array, batch: Array, keys: Array) -> None:
    for point in range(len(keys)):
        key = np.int64(batch[point])
        for axis in range(3):
            key = (key << AXIS_BITS) + np.int64(np.floor(positions[point, axis])) + AXIS_ZERO
        keys[point] = key


@kernel
def _unique(given: Array, mask: int, keys: Array, order: Array, buckets: Array, rows: Array) -> int:
    """A stable counting sort by each axis in turn, between the two halves of `keys` and `order`."""
    count = len(given)
    in_order, previous = True, 0
    for i in range(count):
        key = given[i] & mask
        in_order &= key >= previous
        keys[0, i], order[0, i], previous = key, i, key

    side = 0
    for axis in range(0 if in_order else 4):
        shift = axis * AXIS_BITS
        low, high = AXIS_MASK, 0
        for i in range(count):
            digit = (keys[side, i] >> shift) & AXIS_MASK
            low, high = (digit if digit < low else low), (digit if digit > high else high)
        if low == high:
            continue
        for digit in range(low, high + 2):
            buckets[digit] = 0
        for i in range(count):
            buckets[((keys[side, i] >> shift) & AXIS_MASK) + 1] += 1
        for digit in range(low, high):
            buckets[digit + 1] += buckets[digit]
        for i in range(count):
            key = keys[side, i]
            digit = (key >> shift) & AXIS_MASK
            place = unsigned(buckets[digit])
            buckets[digit] += 1
            keys[1 - side, place], order[1 - side, place] = key, order[side, i]
        side = 1 - side

    # Without a branch: a repeated key is written just past the results, where the next new one replaces it.
    found, previous = 0, -1
    for i in range(count):
        key, index = keys[side, i], order[side, i]
        keys[0, unsigned(found)], order[0, unsigned(found)] = key, index
        found += key != previous
        rows[unsigned(index)], previous = found - 1, key
    return found
