"""The CPU kernels as differentiable PyTorch operations.

Results are views of arrays with padded channels, and the next operation takes those arrays back without
a copy. What the padding holds never reaches a real channel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from spvnas_pipeline.sparse.core.interface import NORM_EPSILON, Engine, Norm
from spvnas_pipeline.sparse.cpu import gradients
from spvnas_pipeline.sparse.cpu.blends import Blend, group_maxima
from spvnas_pipeline.sparse.cpu.hardware.packing import pack_kernel
from spvnas_pipeline.sparse.cpu.hardware.processor import padded
from spvnas_pipeline.sparse.cpu.hardware.runtime import Workers
from spvnas_pipeline.sparse.cpu.layer import Rows, blend_rows, padded_copy, run_layer
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper, KernelMap
from spvnas_pipeline.sparse.cpu.maps import Pairs, identity_pairs


class CpuEngine(CpuMapper, Engine[np.ndarray, KernelMap, Blend]):
    """For float32 tensors on the CPU."""

    def __init__(self) -> None:
        super().__init__(Workers(torch.get_num_threads()))

    def array(self, tensor: Tensor) -> np.ndarray:
        return tensor.contiguous().numpy()

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        return _Convolution.apply(self.workers, kernel_map, kernel, *features)

    def linear(self, features: Sequence[Tensor], kernel: Tensor) -> Tensor:
        return _Convolution.apply(self.workers, None, kernel, *features)

    def blend(self, features: Tensor, blend: Blend) -> Tensor:
        return _Blend.apply(self.workers, blend, features)

    def group_max(self, features: Tensor, index: Tensor, count: int) -> Tensor:
        return _GroupMax.apply(self.workers, self.pooling(self.array(index), count), index, features)

    def normalise(self, features: Tensor, norm: Norm, relu: bool, residual: Tensor | None = None) -> Tensor:
        return _Normalise.apply(self.workers, norm, relu, features, norm.weight, norm.bias, residual)


def _array(features: Tensor) -> np.ndarray:
    count, channels = features.shape
    width = padded(channels)
    features = features.detach()
    room = features.untyped_storage().nbytes() // 4 - features.storage_offset()
    if features.stride() == (width, 1) and room >= count * width:
        return features.as_strided((count, width), (width, 1)).numpy()
    return padded_copy(features.numpy())


def _tensor(array: np.ndarray, channels: int) -> Tensor:
    return torch.from_numpy(array)[:, :channels].detach()


def _factors(width: int, *rows: np.ndarray) -> np.ndarray:
    factors = np.zeros((len(rows), width), np.float32)
    factors[:, : len(rows[0])] = rows
    return factors


def _multiply(
    workers: Workers, arrays: Sequence[np.ndarray], kernels: Sequence[np.ndarray], pairs: Pairs
) -> Tensor:
    terms = [(Rows(x), pack_kernel(kernel, "fp32"), pairs) for x, kernel in zip(arrays, kernels, strict=True)]
    channels = kernels[0].shape[2]
    return _tensor(run_layer(workers, np.zeros(padded(channels), np.float32), terms).values, channels)


def _split(kernel: Tensor, features: Sequence[Tensor]) -> list[np.ndarray]:
    return [part.numpy() for part in kernel.detach().split([x.shape[1] for x in features], 1)]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, workers: Workers, kernel_map: KernelMap | None, kernel: Tensor, *features: Tensor
    ) -> Tensor:
        ctx.workers, ctx.kernel_map = workers, kernel_map
        ctx.pairs = kernel_map.pairs if kernel_map else identity_pairs(len(features[0]))
        ctx.save_for_backward(kernel, *features)
        return _multiply(workers, [_array(x) for x in features], _split(kernel, features), ctx.pairs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        kernel, *features = ctx.saved_tensors
        gradient = _array(output_gradient)
        of_kernel = []
        of_features: list[Tensor | None] = []
        for x, part, needed in zip(features, _split(kernel, features), ctx.needs_input_grad[3:], strict=True):
            whole = gradients.kernel_gradient(ctx.workers, _array(x), x.shape[1], gradient, ctx.pairs)
            of_kernel.append(whole[:, : x.shape[1], : kernel.shape[2]])
            if not needed:
                of_features.append(None)
            elif ctx.kernel_map is None or ctx.kernel_map.is_symmetric:
                of_features.append(_multiply(ctx.workers, [gradient], [part[::-1].swapaxes(1, 2)], ctx.pairs))
            else:
                pairs = ctx.kernel_map.transposed_pairs
                of_features.append(_multiply(ctx.workers, [gradient], [part.swapaxes(1, 2)], pairs))
        return None, None, torch.from_numpy(np.concatenate(of_kernel, 1)), *of_features


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, workers: Workers, blend: Blend, features: Tensor) -> Tensor:
        ctx.blend, ctx.shape = blend, features.shape
        return _tensor(blend_rows(workers, Rows(_array(features)), blend).values, features.shape[1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        count, channels = ctx.shape
        return (
            None,
            None,
            _tensor(gradients.blend_gradient(_array(output_gradient), ctx.blend, count), channels),
        )


class _GroupMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, workers: Workers, groups: Blend, index: Tensor, features: Tensor) -> Tensor:
        maxima = _tensor(group_maxima(workers, _array(features), groups), features.shape[1])
        ctx.save_for_backward(index, features, maxima)
        return maxima

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        index, features, maxima = ctx.saved_tensors
        wins = (features == maxima[index]).float()
        ties = torch.zeros_like(maxima).index_add_(0, index, wins)
        return None, None, None, wins * (output_gradient / ties)[index]


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        workers: Workers,
        norm: Norm,
        relu: bool,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        residual: Tensor | None,
    ) -> Tensor:
        x = _array(features)
        count, channels = features.shape
        mean, variance = norm.running_mean.numpy().copy(), norm.running_var.numpy().copy()
        if norm.momentum is not None:
            centre = x[:: max(count // 64, 1)].mean(0)  # Sums about a rough mean do not cancel.
            offset, square = gradients.moments(workers, x, centre)[:, :channels] / count
            mean, variance = centre[:channels] + offset, np.maximum(square - offset**2, 0)
            unbiased = variance * count / max(count - 1, 1)
            for running, value in ((norm.running_mean, mean), (norm.running_var, unbiased)):
                running.lerp_(torch.from_numpy(value).float(), norm.momentum)
        ctx.workers, ctx.mean, ctx.per_deviation = workers, mean, 1 / np.sqrt(variance + NORM_EPSILON)
        ctx.gain, ctx.floor = weight.detach().numpy() * ctx.per_deviation, 0 if relu else -np.inf
        ctx.uses_batch, ctx.has_residual = norm.momentum is not None, residual is not None
        factors = _factors(x.shape[1], ctx.gain, bias.detach().numpy() - mean * ctx.gain)
        addend = gradients.NO_ROWS if residual is None else _array(residual)
        result = _tensor(gradients.affine(workers, x, factors, addend, ctx.floor), channels)
        ctx.save_for_backward(features, result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        x, result = map(_array, ctx.saved_tensors)
        count, channels = output_gradient.shape
        gate = _array(output_gradient), result, ctx.floor
        of_bias, weighted = gradients.moments(ctx.workers, x, _factors(x.shape[1], ctx.mean)[0], gate)[
            :, :channels
        ]
        of_weight = weighted * ctx.per_deviation
        # The batch's mean and variance depend on every row too.
        share = -ctx.gain / count if ctx.uses_batch else 0 * ctx.gain
        slope = share * of_weight * ctx.per_deviation
        factors = _factors(x.shape[1], ctx.gain, slope, share * of_bias - slope * ctx.mean)
        of_x, gated = gradients.affine_gradient(ctx.workers, x, factors, gate, ctx.has_residual)
        of_norm = (torch.from_numpy(sums).float() for sums in (of_weight, of_bias))
        return (
            None,
            None,
            None,
            _tensor(of_x, channels),
            *of_norm,
            _tensor(gated, channels) if ctx.has_residual else None,
        )
