from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from loadahead.algorithms.gaussian_process import (
    DRIFT_LENGTH_ROWS,
    KernelHyperparameters,
    RegressionData,
    compute_likelihood_gradient,
    fit_hyperparameters,
    predict_sequentially,
)

GROUPS = (np.array([0, 0, 1]), np.array([0, 1, 1]))
KERNEL = KernelHyperparameters(*GROUPS, np.array([0.5, 0.1]), np.array([0.8, 0.05]), 1.3, 0.2, 0.3)


def build_reference_covariance(kernel, data):
    """Build the covariance matrix from scikit-learn's kernels."""
    rows = np.arange(len(data.targets))[:, None]
    variances = np.diag(kernel.variances[kernel.linear_groups])
    linear = data.linear_features @ variances @ data.linear_features.T
    length_scales = kernel.relevances[kernel.nonlinear_groups] ** -0.5
    matern = Matern(length_scales, nu=1.5)(data.nonlinear_features)
    drift = Matern(DRIFT_LENGTH_ROWS, nu=0.5)(rows)
    noise = np.diag(kernel.noise / data.weights)
    return linear + kernel.amplitude * matern + kernel.drift * drift + noise


def sample_data(kernel, row_count, seed=0):
    """Draw random features and weights, and targets from the process."""
    rng = np.random.default_rng(seed)
    features, weights = rng.normal(size=(2, row_count, 3)), rng.uniform(0.3, 1, row_count)
    data = RegressionData(*features, np.zeros(row_count), weights)
    factor = np.linalg.cholesky(build_reference_covariance(kernel, data))
    return replace(data, targets=factor @ rng.normal(size=row_count))


@pytest.mark.parametrize("lag", [1, 3, 200])
def test_sequential_prediction_equals_posterior_mean_given_earlier_rows(lag):
    data = sample_data(KERNEL, 120)
    covariance, expected = build_reference_covariance(KERNEL, data), np.zeros(120)
    for row in range(lag, 120):
        observed = slice(row - lag + 1)
        expected[row] = covariance[row, observed] @ np.linalg.solve(
            covariance[observed, observed], data.targets[observed]
        )
    np.testing.assert_allclose(predict_sequentially(KERNEL, data, lag), expected, atol=1e-9)


def test_likelihood_gradient_matches_finite_differences():
    data, log_vector = sample_data(KERNEL, 60), KERNEL.to_log_vector()

    def compute_log_likelihood(offset):
        covariance = build_reference_covariance(KERNEL.replace_values(log_vector + offset), data)
        return multivariate_normal.logpdf(data.targets, cov=covariance)

    steps = 1e-5 * np.eye(len(log_vector))
    expected = [
        (compute_log_likelihood(step) - compute_log_likelihood(-step)) / 2e-5 for step in steps
    ]
    np.testing.assert_allclose(compute_likelihood_gradient(KERNEL, data)[0], expected, atol=1e-5)


def test_fit_recovers_the_generating_hyperparameters():
    prior = KERNEL.replace_values(np.full(7, np.log(0.1)))
    fitted = fit_hyperparameters(prior, [sample_data(KERNEL, 250, seed) for seed in range(6)])
    assert fitted.noise == pytest.approx(KERNEL.noise, rel=0.2)
    np.testing.assert_allclose(fitted.relevances, KERNEL.relevances, rtol=0.5)


@pytest.mark.parametrize("noise", [1e-2, 1e-8])
def test_noise_gradient_on_long_periodic_data_matches_finite_differences(noise):
    kernel = replace(KERNEL, noise=noise, drift=noise / 10)
    week, weekdays = sample_data(kernel, 7), np.arange(500) % 7
    targets = week.targets[weekdays] + np.random.default_rng(0).normal(0, noise**0.5, 500)
    data = RegressionData(
        week.linear_features[weekdays], week.nonlinear_features[weekdays], targets, np.ones(500)
    )

    def compute_log_likelihood(log_noise_offset):
        shifted_kernel = replace(kernel, noise=noise * np.exp(log_noise_offset))
        covariance = build_reference_covariance(shifted_kernel, data)
        log_determinant = np.linalg.slogdet(covariance)[1]
        return -(targets @ np.linalg.solve(covariance, targets) + log_determinant) / 2

    expected = (compute_log_likelihood(0.01) - compute_log_likelihood(-0.01)) / 0.02
    assert compute_likelihood_gradient(kernel, data)[0][-1] == pytest.approx(expected, abs=0.5)
