"""The vectorized rolling statistics agree with a direct implementation."""

import numpy as np
import pytest

from loadahead.data.cleaning.rolling_statistics import RollingStatistics


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.95])
def test_slot_quantile_with_gaps_matches_a_reference_loop(quantile):
    rng, slots_per_day, window_days, warmup_end = np.random.default_rng(0), 6, 7, 18
    indices = np.flatnonzero(rng.random(40 * slots_per_day) < 0.6)
    values = rng.normal(size=len(indices))
    expected = []
    for index in indices:
        is_same_slot = indices % slots_per_day == index % slots_per_day
        warmup_values = values[is_same_slot & (indices < warmup_end)]
        padding = np.median(warmup_values) if len(warmup_values) else values[is_same_slot][0]
        past_values = values[is_same_slot & (indices < max(index, warmup_end))]
        window = ([padding] * window_days + list(past_values))[-window_days:]
        expected.append(sorted(window)[round(quantile * (window_days - 1))])
    statistics = RollingStatistics(values, indices, indices, slots_per_day, warmup_end)
    actual = statistics.compute_slot_quantile(values, window_days, quantile)
    np.testing.assert_allclose(actual, expected)
