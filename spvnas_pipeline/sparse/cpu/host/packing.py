"""Weights in the order and number format in which the tiles read them."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.host.processor import FORMATS, HOST, LANES, padded
from spvnas_pipeline.sparse.cpu.host.runtime import empty


class Packed(NamedTuple):
    words: np.ndarray
    """For each offset, one panel of output channels after another, each `depth` rows of 32-bit words."""
    scales: np.ndarray
    """Offsets x output channels: the value of one step of an integer weight."""
    depth: int


@cache
def panel_edges(width: int) -> np.ndarray:
    """Cut `width` channels into the fewest and most equal panels that fit a tile."""
    vectors = width // LANES
    panels = -(-vectors // HOST.tile_vectors)
    return np.arange(panels + 1) * vectors // panels * LANES


def pack_kernel(kernel: np.ndarray, precision: str) -> Packed:
    """Pack an offsets x in x out float32 kernel."""
    form = FORMATS[precision]
    offsets, inputs, outputs = kernel.shape
    depth, width = -(-inputs // form.per_word), padded(outputs)
    if (depth * form.per_word, width) != (inputs, outputs):
        kernel = np.pad(kernel, [(0, 0), (0, depth * form.per_word - inputs), (0, width - outputs)])
    scales = np.empty((0, width), np.float32)
    if form.activation_limit:
        magnitudes = np.abs(kernel)
        fits_weight = magnitudes.max(1) / np.iinfo(form.weight).max
        fits_sum = magnitudes.sum(1) * (form.activation_limit / 2**30)
        scales = np.maximum(np.maximum(fits_weight, fits_sum), np.finfo(np.float32).tiny)
        kernel = np.rint(kernel / scales[:, None]).astype(form.weight)
    elif precision == "bf16":
        kernel = ((kernel.view(np.uint32) + 0x8000) >> 16).astype(form.weight)

    grouped = kernel.reshape(offsets, depth, form.per_word, width).swapaxes(2, 3)
    words = empty((offsets, depth * width), np.int32)
    for left, right in pairwise(panel_edges(width)):
        panel: np.ndarray = words[:, left * depth : right * depth].view(form.weight)
        panel.reshape(offsets, depth, right - left, form.per_word)[...] = grouped[:, :, left:right]
    return Packed(words, np.ascontiguousarray(scales), depth)
