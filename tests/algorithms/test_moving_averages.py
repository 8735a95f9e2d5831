import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from loadahead.algorithms.moving_averages import (
    compute_ewm_mean,
    compute_rolling_mean,
    compute_weighted_row_means,
)


def make_values_with_gaps(seed, row_count):
    """Return normal values of shape (row_count, 3), with 30% NaN after the first row."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 3))
    values[1:][rng.random((row_count - 1, 3)) < 0.3] = np.nan
    return values


@given(st.integers(0, 999), st.integers(1, 200), st.floats(1, 50))
def test_ewm_mean_without_prior_matches_pandas(seed, row_count, half_life):
    values = make_values_with_gaps(seed, row_count)
    expected = pd.DataFrame(values).ewm(halflife=half_life).mean()
    np.testing.assert_allclose(compute_ewm_mean(values, half_life, 0, 0), expected, atol=1e-10)


def test_ewm_mean_counts_prior_weight_as_rows():
    np.testing.assert_allclose(compute_ewm_mean(np.array([np.nan, 10.0]), 5, 2, 3), [2, 4])


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 9), st.integers(1, 40))
def test_rolling_mean_with_delay_matches_pandas(seed, row_count, window_rows, delay):
    values = make_values_with_gaps(seed, row_count)
    expected = pd.DataFrame(values).rolling(window_rows, min_periods=1).mean().shift(delay)
    means = compute_rolling_mean(values, window_rows, delay)
    np.testing.assert_allclose(means, expected, atol=1e-12)


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 9))
def test_weighted_row_means_match_numpy_masked_average(seed, row_count, source_count):
    values, rng = make_values_with_gaps(seed, row_count), np.random.default_rng(seed)
    source_rows = rng.integers(0, row_count, (row_count, source_count))
    weights = rng.random((row_count, source_count))
    expected = [
        np.ma.average(np.ma.masked_invalid(values[rows]), 0, row_weights).filled(np.nan)
        for rows, row_weights in zip(source_rows, weights, strict=True)
    ]
    means = compute_weighted_row_means(values, source_rows, weights)
    np.testing.assert_allclose(means, expected, atol=1e-12)
