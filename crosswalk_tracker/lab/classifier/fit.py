"""Fitting the classifier to labelled features."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crosswalk_tracker.camera.classifier.network import Classifier

NETWORKS, UNITS = 3, 12  # Averaging networks from different starts steadies them where examples are few.
DECAY, ITERATIONS = 2.5e-3, 120


def fit(features: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Classifier:
    """Minimise the weighted cross-entropy. The result takes features as they are, unscaled."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))]).astype(np.float32)
    networks = [_fit_one(inputs, truth, weights / weights.sum(), seed) for seed in range(NETWORKS)]
    hidden = np.hstack([hidden for hidden, _ in networks])
    outputs = np.array([output for _, output in networks]) / NETWORKS
    scaled = hidden[:-1] / spread[:, None]
    output, output_bias = outputs[:, :-1].ravel(), np.array(outputs[:, -1].sum())
    return Classifier(scaled, hidden[-1] - mean @ scaled, output, output_bias)


def _fit_one(
    inputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    size = inputs.shape[1] * UNITS

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        single = parameters.astype(np.float32)
        hidden, output = single[:size].reshape(-1, UNITS), single[size:]
        active = np.maximum(inputs @ hidden, 0)
        logits = active @ output[:-1] + output[-1]
        loss = weights @ (np.logaddexp(0, logits) - truth * logits) + DECAY * (parameters @ parameters)
        error = (weights * (expit(logits) - truth)).astype(np.float32)
        hidden_gradient = inputs.T @ ((active > 0) * error[:, None]) * output[:-1]
        gradient = np.concatenate([hidden_gradient.ravel(), error @ active, [error.sum()]])
        return loss, gradient + 2 * DECAY * parameters

    first = np.random.default_rng(seed).normal(0, 0.2, size + UNITS + 1)
    best = minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
    return best[:size].reshape(-1, UNITS), best[size:]
