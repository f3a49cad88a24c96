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
from spvnas_pipeline.sparse.cpu.host.packing import pack_kernel
from spvnas_pipeline.sparse.cpu.host.processor import padded
from spvnas_pipeline.sparse.cpu.host.runtime import Threads
from spvnas_pipeline.sparse.cpu.layer import Activations, apply_blend, padded_copy, run_layer
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper, KernelMap
from spvnas_pipeline.sparse.cpu.maps import Pairs, identity_pairs


class CpuEngine(CpuMapper, Engine[np.ndarray, KernelMap, Blend]):
    """For float32 tensors on the CPU."""

    def __init__(self) -> None:
        super().__init__(Threads(torch.get_num_threads()))

    def array(self, tensor: Tensor) -> np.ndarray:
        return np.ascontiguousarray(tensor)

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        return _Convolution.apply(self.threads, kernel_map, kernel, *features)

    def linear(self, features: Sequence[Tensor], kernel: Tensor) -> Tensor:
        return _Convolution.apply(self.threads, None, kernel, *features)

    def blend(self, features: Tensor, blend: Blend) -> Tensor:
        return _Blend.apply(self.threads, blend, features)

    def group_max(self, features: Tensor, index: Tensor, count: int) -> Tensor:
        return _GroupMax.apply(self.threads, self.pooling(self.array(index), count), index, features)

    def normalise(self, features: Tensor, norm: Norm, relu: bool, residual: Tensor | None = None) -> Tensor:
        return _Normalise.apply(self.threads, norm, relu, features, norm.weight, norm.bias, residual)


def _padded(features: Tensor) -> np.ndarray:
    count, channels = features.shape
    width = padded(channels)
    features = features.detach()
    capacity = features.untyped_storage().nbytes() // 4 - features.storage_offset()
    if features.stride() == (width, 1) and capacity >= count * width:
        return features.as_strided((count, width), (width, 1)).numpy()
    return padded_copy(features.numpy())


def _tensor(array: np.ndarray, channels: int) -> Tensor:
    return torch.from_numpy(array)[:, :channels].detach()


def _factors(width: int, *rows: np.ndarray) -> np.ndarray:
    """Per-channel vectors, stacked and padded to `width`."""
    factors = np.zeros((len(rows), width), np.float32)
    factors[:, : len(rows[0])] = rows
    return factors


def _multiply(threads: Threads, arrays: list[np.ndarray], kernels: list[np.ndarray], pairs: Pairs) -> Tensor:
    """The sum of each array's convolution with its kernel."""
    terms = [(Activations(x), pack_kernel(k, "fp32"), pairs) for x, k in zip(arrays, kernels, strict=True)]
    channels = kernels[0].shape[2]
    return _tensor(run_layer(threads, np.zeros(padded(channels), np.float32), terms).values, channels)


def _split(kernel: Tensor, features: Sequence[Tensor]) -> list[np.ndarray]:
    return [part.numpy() for part in kernel.detach().split([x.shape[1] for x in features], 1)]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, threads: Threads, kernel_map: KernelMap | None, kernel: Tensor, *features: Tensor
    ) -> Tensor:
        ctx.threads, ctx.kernel_map = threads, kernel_map
        ctx.pairs = kernel_map.pairs if kernel_map else identity_pairs(len(features[0]))
        ctx.save_for_backward(kernel, *features)
        return _multiply(threads, [_padded(x) for x in features], _split(kernel, features), ctx.pairs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        kernel, *features = ctx.saved_tensors
        gradient = _padded(output_gradient)
        kernel_grads = []
        feature_grads: list[Tensor | None] = []
        for x, part, needed in zip(features, _split(kernel, features), ctx.needs_input_grad[3:], strict=True):
            whole = gradients.kernel_gradient(ctx.threads, _padded(x), x.shape[1], gradient, ctx.pairs)
            kernel_grads.append(whole[:, : x.shape[1], : kernel.shape[2]])
            if not needed:
                feature_grads.append(None)
            elif ctx.kernel_map is None or ctx.kernel_map.is_symmetric:
                mirrored = part[::-1].swapaxes(1, 2)
                feature_grads.append(_multiply(ctx.threads, [gradient], [mirrored], ctx.pairs))
            else:
                pairs = ctx.kernel_map.transposed_pairs
                feature_grads.append(_multiply(ctx.threads, [gradient], [part.swapaxes(1, 2)], pairs))
        return None, None, torch.from_numpy(np.concatenate(kernel_grads, 1)), *feature_grads


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, threads: Threads, blend: Blend, features: Tensor) -> Tensor:
        ctx.blend, ctx.shape = blend, features.shape
        return _tensor(apply_blend(threads, Activations(_padded(features)), blend).values, features.shape[1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        count, channels = ctx.shape
        summed = gradients.blend_gradient(_padded(output_gradient), ctx.blend, count)
        return None, None, _tensor(summed, channels)


class _GroupMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, threads: Threads, groups: Blend, index: Tensor, features: Tensor) -> Tensor:
        maxima = _tensor(group_maxima(threads, _padded(features), groups), features.shape[1])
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
        threads: Threads,
        norm: Norm,
        relu: bool,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        residual: Tensor | None,
    ) -> Tensor:
        x = _padded(features)
        count, channels = features.shape
        mean, variance = norm.running_mean.numpy().copy(), norm.running_var.numpy().copy()
        if norm.momentum is not None:
            centre = x[:: max(count // 64, 1)].mean(0)  # Centring avoids cancellation in the variance.
            offset, square = gradients.moments(threads, x, centre)[:, :channels] / count
            mean, variance = centre[:channels] + offset, np.maximum(square - offset**2, 0)
            unbiased = variance * count / max(count - 1, 1)
            for running, value in ((norm.running_mean, mean), (norm.running_var, unbiased)):
                running.lerp_(torch.from_numpy(value).float(), norm.momentum)
        ctx.threads, ctx.mean, ctx.inverse_std = threads, mean, 1 / np.sqrt(variance + NORM_EPSILON)
        ctx.gain, ctx.floor = weight.detach().numpy() * ctx.inverse_std, 0 if relu else -np.inf
        ctx.uses_batch, ctx.has_residual = norm.momentum is not None, residual is not None
        factors = _factors(x.shape[1], ctx.gain, bias.detach().numpy() - mean * ctx.gain)
        addend = gradients.NO_ROWS if residual is None else _padded(residual)
        result = _tensor(gradients.affine(threads, x, factors, addend, ctx.floor), channels)
        ctx.save_for_backward(features, result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple:
        x, result = map(_padded, ctx.saved_tensors)
        count, channels = output_gradient.shape
        gate = _padded(output_gradient), result, np.float32(ctx.floor)
        centre = _factors(x.shape[1], ctx.mean)[0]
        bias_grad, weighted = gradients.moments(ctx.threads, x, centre, gate)[:, :channels]
        weight_grad = weighted * ctx.inverse_std
        # The batch's mean and variance depend on every row too.
        mean_gain = -ctx.gain / count if ctx.uses_batch else 0 * ctx.gain
        slope = mean_gain * weight_grad * ctx.inverse_std
        factors = _factors(x.shape[1], ctx.gain, slope, mean_gain * bias_grad - slope * ctx.mean)
        x_grad, gated = gradients.affine_gradient(ctx.threads, x, factors, gate, ctx.has_residual)
        norm_grads = (torch.from_numpy(sums).float() for sums in (weight_grad, bias_grad))
        residual_grad = _tensor(gated, channels) if ctx.has_residual else None
        return None, None, None, _tensor(x_grad, channels), *norm_grads, residual_grad
