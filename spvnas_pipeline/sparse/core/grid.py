"""Occupied voxels as sorted integer keys.

A key is a collision-free hash of (batch, x, y, z): the four are packed into 63 bits, z lowest. Moving by
an offset is then one addition, and neighbours are found by merging two sorted lists.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

A = TypeVar("A", np.ndarray, "Tensor")
Ints = TypeVar("Ints", int, np.ndarray, "Tensor")

AXIS_BITS = 18
AXIS_MASK = (1 << AXIS_BITS) - 1
AXIS_ZERO = 1 << (AXIS_BITS - 1)
MAX_STRIDE, MAX_KERNEL_SIZE = 256, 9
MAX_COORDINATE = AXIS_ZERO - MAX_STRIDE * (MAX_KERNEL_SIZE + 1)
"""The margin keeps a coordinate plus a kernel offset from spilling into the next axis."""
MAX_BATCH = 511


@dataclass(frozen=True, eq=False)
class Grid(Generic[A]):
    """Distinct voxels in key order. Coordinates count finest voxels and are multiples of `stride`."""

    keys: A
    stride: int


def key_step(dx: Ints, dy: Ints, dz: Ints) -> Ints:
    """What moving by an offset adds to a key."""
    return (dx << 2 * AXIS_BITS) + (dy << AXIS_BITS) + dz


def pack(batch: Ints, x: Ints, y: Ints, z: Ints) -> Ints:
    return (batch << 3 * AXIS_BITS) + key_step(x + AXIS_ZERO, y + AXIS_ZERO, z + AXIS_ZERO)


def unpack(keys: A) -> tuple[A, ...]:
    """Batch, x, y and z."""
    x, y, z = (((keys >> shift * AXIS_BITS) & AXIS_MASK) - AXIS_ZERO for shift in (2, 1, 0))
    return keys >> 3 * AXIS_BITS, x, y, z


def stride_mask(stride: int) -> int:
    """`key & stride_mask(s)` rounds each axis down to a multiple of `s`, a power of two."""
    return ~key_step(stride - 1, stride - 1, stride - 1)


def kernel_spacing(source: Grid[A], target: Grid[A], transposed: bool) -> int:
    """Finest voxels from one kernel offset to the next. A transposed convolution looks backwards."""
    return -target.stride if transposed else source.stride


def kernel_steps(size: int, spacing: int) -> list[int]:
    """The key steps of a cubic kernel, z fastest. An odd kernel is centred; an even one starts at 0."""
    first = -(size // 2) if size % 2 else 0
    axis = [spacing * offset for offset in range(first, first + size)]
    return [key_step(*offset) for offset in product(axis, repeat=3)]
