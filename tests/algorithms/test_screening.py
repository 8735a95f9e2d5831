import numpy as np
import pytest

from loadahead.algorithms.screening import screened, spearman


def test_spearman_averages_tied_ranks_and_is_nan_for_constant_column():
    factors = np.array([[0, 0, 0, 5, 9], [4, 4, 4, 4, 4], [9, 7, 3, 2, -50]]).T
    expected = [np.corrcoef([2, 2, 2, 4, 5], range(5))[0, 1], np.nan, -1]
    np.testing.assert_allclose(spearman(factors, np.array([1, 2, 3, 4, 100])), expected)


@pytest.mark.parametrize(
    ("correlations", "expected"),
    [([0.3, -0.9, 0.1, 0.5], [1, 3, 0]), ([0.1, -0.2, 0.05], [1, 0]), ([np.nan, 0.1], [1])],
)
def test_screening_selects_columns_above_threshold_and_at_least_two(correlations, expected):
    assert list(screened(np.array(correlations))) == expected


def test_spearman_rejects_missing_value():
    with pytest.raises(ValueError, match="a finite value in every row"):
        spearman(np.array([[1], [np.nan]]), np.array([1, 2]))
