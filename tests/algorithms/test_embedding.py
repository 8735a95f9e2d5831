import numpy as np
import pytest

from loadahead.algorithms.embedding import embed, ranked_lags


def test_embed_returns_delay_vectors_and_rejects_short_series():
    assert embed(np.arange(6), 3, 2).tolist() == [[0, 2, 4], [1, 3, 5]]
    with pytest.raises(ValueError, match="cannot be embedded"):
        embed(np.arange(4), 3, 2)


def test_ranked_lags_matches_reference_loop():
    series = np.random.default_rng(0).normal(size=400).cumsum()
    indices = len(series) - 1 - 5 * np.arange(37)
    scores = {
        lag: abs(np.corrcoef(series[indices], series[indices - lag])[0, 1]) for lag in range(1, 201)
    }
    expected = sorted(scores, key=scores.get, reverse=True)
    assert list(ranked_lags(series, 37, 5, 200)) == expected
    expected_spaced = [lag for lag in expected if lag % 5 == 1]
    assert list(ranked_lags(series, 37, 5, 200, spaced=True)) == expected_spaced


def test_ranked_lags_puts_period_multiples_first_and_shorter_lag_first_in_tie():
    series = np.tile(np.random.default_rng(0).normal(size=24), 20)
    assert list(ranked_lags(series, 37, 5, 100)[:4]) == [24, 48, 72, 96]
    assert list(ranked_lags(np.ones(100), 13, 1, 3)) == [1, 2, 3]
