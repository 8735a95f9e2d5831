import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from loadahead.algorithms.downsampling import compute_block_maxima, select_extreme_indices


@given(st.integers(1, 3000), st.integers(1, 50), st.integers(0, 99))
def test_selected_extremes_bound_each_value_within_one_bucket(value_count, bucket_count, seed):
    values = np.random.default_rng(seed).standard_cauchy(value_count)
    selected = select_extreme_indices(values, bucket_count)
    bucket_size = -(-value_count // bucket_count)
    assert len(selected) <= 2 * bucket_count + 2
    assert (np.diff(selected) > 0).all()
    for index, value in enumerate(values):
        nearby_values = values[selected[np.abs(selected - index) < bucket_size]]
        assert nearby_values.min() <= value <= nearby_values.max()


def test_selected_extremes_include_nan_for_gap_longer_than_bucket():
    values = np.r_[np.ones(500), np.full(100, np.nan), np.ones(400)]
    assert np.isnan(values[select_extreme_indices(values, 20)]).any()


def test_block_maxima_skip_nan_unless_block_is_all_nan():
    values = np.array([[1, np.nan, 3], [np.nan, np.nan, 9], [np.nan, np.nan, 2]])
    np.testing.assert_array_equal(compute_block_maxima(values, 2, 2)[0], [[1, 9], [np.nan, 2]])
