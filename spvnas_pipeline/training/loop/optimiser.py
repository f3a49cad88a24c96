"""The update rule and its schedule."""

from collections.abc import Iterable

import torch

MOMENTUM = 0.9
WARM_UP_STEPS = 50
DECAY_SHARE = 0.5
"""The rate is constant until this last share of a run, so a run can be lengthened before then."""
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
"""Five iterations of this odd polynomial take every singular value to about 1 (Jordan et al., 2024)."""


class Optimiser:
    """Muon for kernels and matrices, Adam for biases and scales.

    Muon steps along the momentum with its singular values set to 1, so rare directions learn as
    fast as common ones. Steps are scaled to the size of Adam's, and one rate serves both.
    torch.optim.Muon is no substitute: it needs torch 2.9, and refuses our three-dimensional kernels.
    """

    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float):
        parameters = list(parameters)
        self.weight_decay = weight_decay
        self.matrices = [parameter for parameter in parameters if parameter.ndim > 1]
        self.momenta = [torch.zeros_like(matrix) for matrix in self.matrices]
        self.adam = torch.optim.Adam([p for p in parameters if p.ndim == 1], betas=(MOMENTUM, 0.99))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients. Parameters without one, as in a skipped block, stay as they are."""
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            if matrix.grad is not None:
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                direction = orthogonalise(matrix.grad.lerp(momentum, MOMENTUM).flatten(end_dim=-2))
                matrix.mul_(1 - rate * self.weight_decay)
                matrix.sub_(direction.reshape(matrix.shape), alpha=rate * 0.2 * max(direction.shape) ** 0.5)

    def state_dict(self) -> dict:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict) -> None:
        self.adam.load_state_dict(state["adam"])
        for momentum, saved in zip(self.momenta, state["momenta"], strict=True):
            momentum.copy_(saved)


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """`matrix` with its singular values near 1. The iterations run on its small Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = (matrix.T @ matrix).double()  # squaring doubles the digits that small singular values need
    product = identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    for _ in range(5):
        factor = a * identity + b * gram + c * gram @ gram
        product, gram = product @ factor, factor @ gram @ factor
    return matrix @ product.float()


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall in a straight line to zero."""
    return min((step + 1) / WARM_UP_STEPS, 1.0, (steps - step) / (DECAY_SHARE * steps))
