"""Gaussian process regression over daily rows, with hyperparameters fitted by marginal likelihood.

For rows i and j, with linear features x, nonlinear features z and sample weights w:

    k(i, j) = sum_c variance_c x_ic x_jc                    linear
            + amplitude (1 + r) exp(-r)                     Matern 3/2
            + drift exp(-|i - j| / DRIFT_LENGTH_ROWS)       slowly varying level
            + noise / w_i, if i = j

where r^2 = 3 sum_c relevance_c (z_ic - z_jc)^2. See Rasmussen and Williams, "Gaussian Processes for
Machine Learning" (2006), sections 4.2 and 5.4.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag, lapack

from loadahead.algorithms.online_regression import (
    MIN_WEIGHT,
    compute_cholesky_factor,
    predict_from_kernel,
)
from loadahead.arrays import Floats, Ints
from loadahead.parallel.threads import map_in_threads

DRIFT_LENGTH_ROWS = 30
# A dataset with more rows than this counts as long.
MAX_SHORT_ROWS = 250
# Standard deviations of the normal prior on the log hyperparameters. The variances have a common
# component, as do the relevances, so a weakly identified group follows the other groups.
# SCALAR_PRIOR_STD applies to the amplitude, the drift and the noise.
GROUP_PRIOR_STD, COMMON_PRIOR_STD, SCALAR_PRIOR_STD = 1, 1.5, 2
# The largest change of a log hyperparameter in one optimizer step.
MAX_LOG_STEP = 1.5
# Rows of a covariance matrix that are processed at a time, few enough to fit in the CPU cache.
CHUNK_ROWS = 48


class StepCounts(NamedTuple):
    """Optimizer steps if all datasets are short, and if any is long.

    A step on a long dataset is more expensive and more accurate, so fewer are needed.
    """

    short: int
    long: int


DEFAULT_STEP_COUNTS = StepCounts(short=6, long=4)


@dataclass(frozen=True, eq=False)
class RegressionData:
    """The arrays of one regression. Features are (rows, columns); the others are (rows,)."""

    linear_features: Floats
    nonlinear_features: Floats
    targets: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class KernelHyperparameters:
    """The hyperparameters in the module's formula.

    Attributes:
        linear_groups: For each linear column, its index into `variances`.
        nonlinear_groups: For each nonlinear column, its index into `relevances`.
        variances: The prior variance of the coefficients in each linear group.
        relevances: The inverse squared length scale of each nonlinear group.
        amplitude: The variance of the Matern term.
        drift: The variance of the slowly varying level.
        noise: The noise variance of a row with weight 1.
    """

    linear_groups: Ints
    nonlinear_groups: Ints
    variances: Floats
    relevances: Floats
    amplitude: float
    drift: float
    noise: float

    def to_log_vector(self) -> Floats:
        """Return the logarithms of the variances, relevances, amplitude, drift and noise."""
        return np.log([*self.variances, *self.relevances, self.amplitude, self.drift, self.noise])

    def replace_values(self, log_vector: Floats) -> KernelHyperparameters:
        """Return the same groups with the values of `log_vector`, as from `to_log_vector`."""
        variances, relevances, scalars = np.split(np.exp(log_vector), [len(self.variances), -3])
        return KernelHyperparameters(
            self.linear_groups, self.nonlinear_groups, variances, relevances, *scalars
        )


def predict_sequentially(kernel: KernelHyperparameters, data: RegressionData, lag: int) -> Floats:
    """Return the posterior mean of each row `i` given the rows up to `i - lag`, shape (rows,)."""
    linear = _scale_linear_features(kernel, data)
    nonlinear = _scale_nonlinear_features(kernel, data)
    drift = _compute_drift_covariance(kernel, len(linear))
    # Only the upper triangle is filled, because `predict_from_kernel` reads no more.
    covariance = np.empty(drift.shape)
    for start in range(0, len(linear), CHUNK_ROWS):
        rows, columns = slice(start, start + CHUNK_ROWS), slice(start, None)
        chunk, _ = _compute_matern_covariance(kernel.amplitude, nonlinear[rows], nonlinear[columns])
        chunk += linear[rows] @ linear[columns].T
        np.add(chunk, drift[rows, columns], out=covariance[rows, columns])
    noise = _compute_noise_variances(kernel, data)
    return predict_from_kernel(covariance, noise, data.targets, lag)


def fit_hyperparameters(
    prior: KernelHyperparameters,
    datasets: Sequence[RegressionData],
    start: KernelHyperparameters | None = None,
    step_counts: StepCounts = DEFAULT_STEP_COUNTS,
) -> KernelHyperparameters:
    """Return the maximum a posteriori hyperparameters under a log-normal prior.

    The optimizer takes a fixed number of average-information (quasi-Newton) steps, with no line
    search or convergence test. The result is therefore a smooth function of the data, and rounding
    differences from a change of units cannot alter the optimizer's path.

    Args:
        prior: The median of the prior.
        datasets: Independent regressions that share the hyperparameters.
        start: A warm start near the optimum, which halves the number of steps. Default: `prior`.
        step_counts: The number of steps without a warm start.
    """
    prior_mean, log_vector = prior.to_log_vector(), (start or prior).to_log_vector()
    group_covariances = (
        GROUP_PRIOR_STD**2 * np.eye(len(values)) + COMMON_PRIOR_STD**2
        for values in (prior.variances, prior.relevances)
    )
    precision = np.linalg.inv(block_diag(*group_covariances, SCALAR_PRIOR_STD**2 * np.eye(3)))
    is_short = all(len(data.targets) <= MAX_SHORT_ROWS for data in datasets)
    step_count = step_counts.short if is_short else step_counts.long
    for _ in range(step_count // 2 if start else step_count):
        gradient, curvature = precision @ (prior_mean - log_vector), precision
        likelihood_terms = map_in_threads(
            partial(compute_likelihood_gradient, prior.replace_values(log_vector)), datasets
        )
        for likelihood_gradient, information in likelihood_terms:
            gradient, curvature = gradient + likelihood_gradient, curvature + information
        step = np.linalg.solve(curvature, gradient)
        log_vector = log_vector + np.clip(step, -MAX_LOG_STEP, MAX_LOG_STEP)
    return prior.replace_values(log_vector)


def compute_likelihood_gradient(
    kernel: KernelHyperparameters, data: RegressionData
) -> tuple[Floats, Floats]:
    """Return the gradient of the log marginal likelihood, and the average information matrix.

    Both are with respect to `kernel.to_log_vector()`. A long dataset is processed in float32, which
    is twice as fast and accurate enough for an optimizer step. If the noise variance is so small
    that the float32 covariance is not positive definite, float64 is used.
    """
    if len(data.targets) > MAX_SHORT_ROWS:
        with suppress(np.linalg.LinAlgError):
            return _compute_gradient_with_dtype(kernel, data, np.float32)
    return _compute_gradient_with_dtype(kernel, data, np.float64)


def _compute_gradient_with_dtype(
    kernel: KernelHyperparameters, data: RegressionData, dtype: Any
) -> tuple[Floats, Floats]:
    """Evaluate `compute_likelihood_gradient` in `dtype`.

    With covariance K, alpha = inv(K) y, and D_p the derivative of K by log hyperparameter p:

        gradient_p = (alpha' D_p alpha - trace(inv(K) D_p)) / 2
        information_pq = (D_p alpha)' inv(K) (D_q alpha) / 2
    """
    row_count = len(data.targets)
    linear, nonlinear, noise, targets = (
        array.astype(dtype)
        for array in (
            _scale_linear_features(kernel, data),
            _scale_nonlinear_features(kernel, data),
            _compute_noise_variances(kernel, data),
            data.targets,
        )
    )
    matern, decay = _compute_matern_covariance(kernel.amplitude, nonlinear, nonlinear)
    drift = _compute_drift_covariance(kernel, row_count, dtype)
    covariance = linear @ linear.T
    covariance += matern
    covariance += drift
    # The jitter keeps the matrix invertible if the noise is below the other terms' rounding error.
    jitter = math.sqrt(row_count) * np.finfo(dtype).eps * covariance.diagonal()
    covariance[np.diag_indices(row_count)] += noise + jitter
    inverse = _invert_covariance(covariance)
    alpha = inverse @ targets

    # One-hot (columns, groups) matrices, which sum the columns of each group.
    linear_membership = np.eye(len(kernel.variances), dtype=dtype)[kernel.linear_groups]
    nonlinear_membership = np.eye(len(kernel.relevances), dtype=dtype)[kernel.nonlinear_groups]
    # For a nonlinear column z, D_ij = -1.5 decay_ij (z_i - z_j)^2. The square is expanded, so that
    # no (rows, rows, columns) array is needed.
    weighted_decay, z_alpha = inverse * decay, nonlinear * alpha[:, None]
    distance_products = nonlinear**2 * (decay @ alpha)[:, None] + decay @ (nonlinear * z_alpha)
    distance_products -= 2 * nonlinear * (decay @ z_alpha)
    distance_traces = 2 * (
        weighted_decay.sum(axis=0) @ nonlinear**2
        - (nonlinear * (weighted_decay @ nonlinear)).sum(axis=0)
    )
    # D_p alpha, shape (rows, hyperparameters).
    products = np.column_stack(
        [
            (linear * (alpha @ linear)) @ linear_membership,
            -1.5 * distance_products @ nonlinear_membership,
            matern @ alpha,
            np.vecdot(drift, alpha),
            noise * alpha,
        ]
    )
    # trace(inv(K) D_p), shape (hyperparameters,).
    traces = np.concatenate(
        [
            (linear * (inverse @ linear)).sum(axis=0) @ linear_membership,
            -1.5 * distance_traces @ nonlinear_membership,
            [np.vecdot(inverse, term).sum() for term in (matern, drift)],
            [np.diagonal(inverse) @ noise],
        ]
    )
    return (alpha @ products - traces) / 2, products.T @ inverse @ products / 2


def _scale_linear_features(kernel: KernelHyperparameters, data: RegressionData) -> Floats:
    return data.linear_features * np.sqrt(kernel.variances[kernel.linear_groups])


def _scale_nonlinear_features(kernel: KernelHyperparameters, data: RegressionData) -> Floats:
    return data.nonlinear_features * np.sqrt(kernel.relevances[kernel.nonlinear_groups])


def _compute_matern_covariance(
    amplitude: float, left: Floats, right: Floats
) -> tuple[Floats, Floats]:
    """Return amplitude (1 + r) exp(-r) and amplitude exp(-r), each (len(left), len(right)).

    r is sqrt(3) times the Euclidean distance between a row of `left` and a row of `right`.
    """
    r = -6 * left @ right.T
    r += 3 * np.einsum("ij,ij->i", left, left)[:, None]
    r += 3 * np.einsum("ij,ij->i", right, right)
    np.sqrt(np.abs(r, out=r), out=r)
    decay = math.log(amplitude) - r
    np.exp(decay, out=decay)
    r += 1
    r *= decay
    return r, decay


def _compute_drift_covariance(
    kernel: KernelHyperparameters, row_count: int, dtype: type = float
) -> Floats:
    """Return the drift term as a read-only Toeplitz view, shape (row_count, row_count)."""
    lags = np.arange(1 - row_count, row_count)
    autocovariance = kernel.drift * np.exp(-np.abs(lags) / DRIFT_LENGTH_ROWS)
    return sliding_window_view(autocovariance.astype(dtype), row_count)[::-1]


def _compute_noise_variances(kernel: KernelHyperparameters, data: RegressionData) -> Floats:
    return kernel.noise / np.maximum(data.weights, MIN_WEIGHT)


def _invert_covariance(covariance: Floats) -> Floats:
    inverse_factor = np.zeros_like(covariance)
    _invert_cholesky_factor(covariance, inverse_factor)
    return inverse_factor.T @ inverse_factor


def _invert_cholesky_factor(matrix: Floats, out: Floats) -> None:
    """Write the inverse of the lower Cholesky factor of `matrix` into `out`, which must be zero.

    The recursion on 2 x 2 blocks does its work in NumPy products, which release the GIL. SciPy's
    routines hold it, and would block the other threads.
    """
    if len(matrix) <= CHUNK_ROWS:
        out[:] = lapack.dtrtri(compute_cholesky_factor(matrix), lower=True)[0]
        return
    top, bottom = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _invert_cholesky_factor(matrix[top, top], out[top, top])
    lower_left = matrix[bottom, top] @ out[top, top].T
    _invert_cholesky_factor(matrix[bottom, bottom] - lower_left @ lower_left.T, out[bottom, bottom])
    out[bottom, top] = -out[bottom, bottom] @ (lower_left @ out[top, top])
