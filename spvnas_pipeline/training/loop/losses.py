"""Losses in which thin and rare classes count, although most points are road and vegetation."""

import numpy as np
import torch
from torch.nn import functional

RAREST_SHARE = 0.005
"""Rarer classes get no more weight: a few examples, weighted heavily, only cause false alarms."""


def class_weights(shares: np.ndarray, power: float) -> torch.Tensor:
    """Each class's share of the points to the power of minus `power`."""
    return torch.tensor(np.maximum(shares, RAREST_SHARE) ** -power, dtype=torch.float32)


def segmentation_loss(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Class-balanced cross entropy plus the Lovász loss, for N x classes logits."""
    # With classes first, the softmax and each class's sort run along contiguous memory.
    log_probabilities = logits.T.contiguous().log_softmax(dim=0)
    cross_entropy = functional.nll_loss(log_probabilities.T, labels, weights)
    return cross_entropy + lovasz_loss(log_probabilities.exp(), labels)


def lovasz_loss(probabilities: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """A convex extension of 1 - IoU, averaged over the classes present (Berman et al., CVPR 2018).

    Errors are sorted, largest first, and each is weighted by the IoU that is lost when its point joins
    those before it as wrong. `probabilities` is classes x N.
    """
    present = labels.bincount().nonzero()[:, 0]
    member = (labels == present[:, None]).float()
    errors = (member - probabilities[present]).abs()
    with torch.no_grad():
        order = _worst_first(errors)
        missed = member.gather(1, order).cumsum(dim=1)
        total = missed[:, -1:]
        false_alarms = torch.arange(1, len(labels) + 1, device=labels.device) - missed
        lost = 1 - (total - missed) / (total + false_alarms)
        cost = torch.empty_like(lost).scatter_(1, order, lost.diff(dim=1, prepend=torch.zeros_like(total)))
    return (errors * cost).sum() / len(present)


def _worst_first(errors: torch.Tensor) -> torch.Tensor:
    if errors.device.type != "cpu":
        return errors.argsort(dim=1, descending=True)
    return torch.from_numpy(np.argsort(-errors.numpy(), axis=1))  # vectorised, unlike torch's CPU sort
