"""Moving averages along axis 0. Each result has the shape of `values`."""

import numpy as np
from scipy.sparse import csr_array

from loadahead.arrays import Floats, Ints, divide_or_nan, shift_rows


def compute_ewm_mean(
    values: Floats, half_life: float, prior: Floats | float, weight: float
) -> Floats:
    """Return the exponentially weighted mean of `values` up to each row, skipping NaN.

    Weights halve every `half_life` rows. The mean is shrunk toward `prior`, which counts as
    `weight` rows and does not decay.
    """
    is_finite = np.isfinite(values)
    values_and_counts = np.stack([np.where(is_finite, values, 0), is_finite], 1)
    sums, counts = compute_ewm_sum(values_and_counts, half_life).swapaxes(0, 1)
    return (sums + weight * prior) / (counts + weight)


def compute_ewm_sum(values: Floats, half_life: float) -> Floats:
    """Return for each row i the sum over j <= i of `values[j] * 0.5 ** ((i - j) / half_life)`."""
    # A Hillis-Steele prefix scan: each pass doubles the number of rows in every sum.
    sums, offset = values.copy(), 1
    while offset < len(sums):
        sums[offset:] += 0.5 ** (offset / half_life) * sums[:-offset]
        offset *= 2
    return sums


def compute_rolling_mean(values: Floats, window_rows: int, delay: int) -> Floats:
    """Return for each row i the mean of the `window_rows` rows up to `i - delay`, skipping NaN."""
    sums, counts = (
        shift_rows(cumulative, delay, 0) - shift_rows(cumulative, delay + window_rows, 0)
        for cumulative in (
            np.nancumsum(values, axis=0),
            np.cumsum(np.isfinite(values), axis=0, dtype=float),
        )
    )
    return divide_or_nan(sums, counts)


def compute_weighted_row_means(values: Floats, source_rows: Ints, weights: Floats) -> Floats:
    """Return for each row i the mean of `values[source_rows[i]]` with `weights[i]`, skipping NaN.

    `source_rows` and `weights` are (rows, sources). A mean with no total weight is NaN.
    """
    row_count, source_count = source_rows.shape
    row_starts = source_count * np.arange(row_count + 1)
    weight_matrix = csr_array(
        (weights.ravel(), source_rows.ravel(), row_starts), shape=(row_count, row_count)
    )
    flattened = values.reshape(row_count, -1)
    is_finite = np.isfinite(flattened)
    # With no NaN, all columns have the same total weight.
    counts = np.ones((row_count, 1)) if is_finite.all() else is_finite.astype(float)
    sums = weight_matrix @ np.where(is_finite, flattened, 0)
    return divide_or_nan(sums, weight_matrix @ counts).reshape(values.shape)
