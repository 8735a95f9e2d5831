"""The damped persistence forecast, to which every network's output is added."""

import numpy as np

from loadahead.arrays import Floats
from loadahead.models.features.scaled_series import MIN_ERROR_SCALE


def fit_persistence(last_values: Floats, targets: Floats) -> Floats:
    """Fit `targets[:, lead] = coefficient[lead] * last_values` by least squares.

    Args:
        last_values: The last deviation before each origin, (rows, 1).
        targets: The deviations that followed, (rows, leads), with NaN where missing.

    Returns:
        The coefficients, (leads,). They are clipped to [0, 1], so that recursion cannot amplify a
        deviation.
    """
    sum_of_squares = np.sum(last_values**2 * np.isfinite(targets), axis=0) + MIN_ERROR_SCALE**2
    return np.clip(np.nansum(last_values * targets, axis=0) / sum_of_squares, 0, 1)
