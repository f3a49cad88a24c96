import numpy as np
import pytest
import torch
from torch.nn import functional

from spvnas_pipeline.training.loop.losses import class_weights, lovasz_loss, segmentation_loss


def test_lovasz_is_one_minus_iou_for_hard_predictions():
    truth, guess = torch.randint(4, (2, 500), generator=torch.Generator().manual_seed(0))
    iou = [((truth == c) & (guess == c)).sum() / ((truth == c) | (guess == c)).sum() for c in range(4)]
    assert lovasz_loss(functional.one_hot(guess, 6).T.float(), truth) == pytest.approx(1 - np.mean(iou))


def test_the_gradient_matches_finite_differences():
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(12, 3, dtype=torch.float64, generator=generator, requires_grad=True)
    weights = class_weights(np.array([0.9, 0.1, 0]), 0.5).double()
    assert torch.autograd.gradcheck(lambda x: segmentation_loss(x, torch.arange(12) % 3, weights), logits)


def test_rare_classes_weigh_more_but_not_without_bound():
    common, rare, absent = class_weights(np.array([0.9, 0.1, 0]), 0.5)
    assert rare / common == pytest.approx(3) and rare < absent < 15
