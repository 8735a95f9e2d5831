"""A correction for residuals that keep one sign for days, as after a load transfer.

The ensemble members train on years of data, and would take weeks to adapt to the new level.
"""

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Floats, compute_nanmean, shift_rows

# The daily mean residual must have the same sign on this many consecutive days.
PERSISTENCE_DAYS = 3
# Half of the bias is corrected at this multiple of the usual absolute daily mean residual.
THRESHOLD_RATIO = 3
# A day counts if the mean sign of its blocks' residuals has at least this magnitude.
MIN_SIGN_AGREEMENT = 0.9
SCALE_HALF_LIFE_DAYS = 120


def estimate_persistent_bias(residuals: Floats, lag_days: int) -> Floats:
    """Return the correction to add to each row, shape (rows,).

    It is the median of the last `PERSISTENCE_DAYS` daily mean residuals, times a smooth threshold
    function of the smallest of them. `residuals` is (rows, blocks), and row `i` uses those up to
    row `i - lag_days`.
    """
    daily_means = compute_nanmean(residuals, 1)
    # An error in temperature or irradiance affects some hours. A level shift affects all of them.
    has_one_sign = np.abs(compute_nanmean(np.sign(residuals), 1)) >= MIN_SIGN_AGREEMENT
    recent_means = np.nan_to_num(
        [shift_rows(daily_means * has_one_sign, lag_days + age) for age in range(PERSISTENCE_DAYS)]
    )
    # The mean that is closest to zero, or zero if the signs differ.
    min_bias = np.maximum(recent_means.min(axis=0), 0) + np.minimum(recent_means.max(axis=0), 0)
    scale = compute_ewm_mean(
        shift_rows(np.abs(daily_means), lag_days), SCALE_HALF_LIFE_DAYS, np.abs(min_bias), 5
    )
    corrected_fraction = 1 - 1 / (1 + (min_bias / (THRESHOLD_RATIO * scale + 1e-12)) ** 4)
    return np.median(recent_means, axis=0) * corrected_fraction
