"""Anti-aliased polygons on images of packed pixels.

A pixel is a uint32 of blue, green, red and LiDAR reflectance, from the lowest byte up.
The pixel at index [y, x] covers the square from (x, y) to (x + 1, y + 1).
"""

import math
from typing import Any

import numpy as np

from perception_io.jit import kernel

CHANNEL_BITS = 0x00FF00FF00FF00FF  # Of a spread pixel.
SUBROWS = 4  # Coverage is exact along a row, and sampled this many times down it.


def pack(bgra: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Packed pixels from values whose last axis is blue, green, red and reflectance."""
    return np.ascontiguousarray(np.clip(bgra, 0, 255).astype(np.uint8)).view(np.uint32)[..., 0]


def channels(packed: np.ndarray) -> np.ndarray:
    """The same memory as height x width x 4 bytes."""
    return packed[..., None].view(np.uint8)


@kernel
def spread(pixel: Any) -> int:
    """Give each channel 16 bits, so that one multiplication scales all four."""
    wide = np.int64(pixel)
    return int((wide | (wide << 24)) & CHANNEL_BITS)


@kernel
def squeeze(wide: int) -> int:
    return (wide | (wide >> 24)) & 0xFFFFFFFF


@kernel
def mix(wide_a: int, wide_b: int, share_b: Any) -> int:
    """Blend two spread pixels; `share_b` runs from 0 to 256."""
    return ((wide_a * (256 - share_b) + wide_b * share_b + 0x0080008000800080) >> 8) & CHANNEL_BITS


@kernel(fastmath=True)
def fill_convex(image: np.ndarray, corners: np.ndarray, count: int, colour: Any, spans: np.ndarray) -> None:
    """Paint the polygon `corners[:count]`. `spans` is scratch space from `new_spans`."""
    height, width = image.shape
    low, high = 1e9, -1e9
    for i in range(count):
        low, high = min(low, corners[i, 1]), max(high, corners[i, 1])
    first_row, end_row = int(max(low, 0.0)), int(min(high + 1.0, height))
    for sub in range(first_row * SUBROWS, end_row * SUBROWS):
        spans[sub, 0], spans[sub, 1] = width, 0.0

    for i in range(count):
        j = i - 1 if i else count - 1
        if corners[i, 1] > corners[j, 1]:
            i, j = j, i
        top, bottom = corners[i, 1] * SUBROWS - 0.5, corners[j, 1] * SUBROWS - 0.5
        lean = (corners[j, 0] - corners[i, 0]) / max(bottom - top, 1e-9)
        for sub in range(max(math.ceil(top), 0), min(math.ceil(bottom), height * SUBROWS)):
            x = min(max(corners[i, 0] + lean * (sub - top), 0.0), width)
            spans[sub, 0], spans[sub, 1] = min(spans[sub, 0], x), max(spans[sub, 1], x)

    wide = spread(colour)
    for row in range(first_row, end_row):
        outer_left, inner_left, inner_right, outer_right = float(width), 0.0, float(width), 0.0
        for sub in range(row * SUBROWS, (row + 1) * SUBROWS):
            outer_left, inner_left = min(outer_left, spans[sub, 0]), max(inner_left, spans[sub, 0])
            inner_right, outer_right = min(inner_right, spans[sub, 1]), max(outer_right, spans[sub, 1])
        column, solid_from, solid_to = int(outer_left), math.ceil(inner_left), int(inner_right)
        while column < outer_right:
            if column == solid_from and solid_from < solid_to:
                for solid in range(np.uint64(solid_from), np.uint64(solid_to)):
                    image[row, solid] = colour
                column = solid_to
                continue
            covered = 0.0
            for sub in range(row * SUBROWS, (row + 1) * SUBROWS):
                covered += max(min(spans[sub, 1], column + 1.0) - max(spans[sub, 0], column), 0.0)
            under = spread(image[row, column])
            image[row, column] = squeeze(mix(under, wide, int(covered * (256 / SUBROWS))))
            column += 1


@kernel
def new_spans(height: int) -> np.ndarray:
    return np.empty((height * SUBROWS, 2))


@kernel
def fill_quads(image: np.ndarray, quads: np.ndarray, colour: int) -> None:
    """Paint N x 4 x 2 convex quadrilaterals."""
    spans = new_spans(image.shape[0])
    for i in range(len(quads)):
        fill_convex(image, quads[i], 4, colour, spans)
