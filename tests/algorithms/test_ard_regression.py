import numpy as np

from loadahead.algorithms.ard_regression import fit_ard_ridges


def test_ard_ridges_recover_relevant_coefficient_and_shrink_irrelevant_ones():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(60, 24, 12))
    targets = 7 + 2 * inputs[..., 0] + rng.normal(size=(60, 24))
    targets[rng.random(targets.shape) < 0.1] = np.nan
    coefficients = fit_ard_ridges(inputs, targets, np.full(12, 0.1))
    assert abs(coefficients[:, 0].mean() - 2) < 0.1
    # Ordinary least squares gives a standard deviation of about 0.15.
    assert coefficients[:, 1:].std() < 0.05
