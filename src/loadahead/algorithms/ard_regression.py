"""Multi-task ridge regression with automatic relevance determination (ARD)."""

import numpy as np

from loadahead.arrays import Floats, compute_nanmean

ITERATION_COUNT = 6


def fit_ard_ridges(inputs: Floats, targets: Floats, min_penalty: Floats) -> Floats:
    """Fit one ridge per task on centered data, with per-column penalties common to all tasks.

    Each penalty is raised to the value that maximizes the evidence, by the fixed-point iteration of
    MacKay (1992), "Bayesian interpolation". A column that fits only noise is shrunk to near zero.

    Args:
        inputs: Shape (rows, tasks, columns).
        targets: Shape (rows, tasks). Samples whose target is NaN are excluded.
        min_penalty: The initial value and lower bound of each penalty, shape (columns,).

    Returns:
        The coefficients, shape (tasks, columns).
    """
    has_target = np.isfinite(targets).T
    sample_counts = np.maximum(has_target.sum(axis=1), 1)
    x = inputs.swapaxes(0, 1) * has_target[..., None]
    x = (x - x.sum(axis=1, keepdims=True) / sample_counts[:, None, None]) * has_target[..., None]
    y = np.nan_to_num(targets - compute_nanmean(targets, 0)).T[..., None]
    gram, cross_product, penalty = x.swapaxes(1, 2) @ x, x.swapaxes(1, 2) @ y, min_penalty
    for _ in range(ITERATION_COUNT):
        inverse = np.linalg.inv(gram + np.diag(penalty))
        coefficients = inverse @ cross_product
        # MacKay's gamma: how far the data determine each coefficient, from 0 to 1.
        effective_parameters = 1 - penalty * np.diagonal(inverse, axis1=1, axis2=2)
        degrees_of_freedom = np.maximum(sample_counts - 1 - effective_parameters.sum(axis=1), 1)
        squared_errors = np.square(y - x @ coefficients).sum(axis=(1, 2))
        noise_variances = squared_errors / degrees_of_freedom + 1e-18
        signal_to_noise = (coefficients[..., 0] ** 2 / noise_variances[:, None]).sum(axis=0)
        penalty = np.maximum(
            effective_parameters.sum(axis=0) / (signal_to_noise + 1e-12), min_penalty
        )
    return coefficients[..., 0]
