"""Deviations from the profile of similar earlier days, and the part that the weather explains."""

from typing import Any, NamedTuple

import numpy as np

from loadahead.models.pretrained.network.backend import (
    Array,
    accumulate_rows,
    delay_rows,
    stack_channels,
    to_float,
)

# The weight of an earlier workday, first weekend day and other day off (columns) in the profile of
# each of these (rows).
DAY_TYPE_SIMILARITY = np.array([[1, 0.005, 0.005], [0.02, 1, 0.15], [0.01, 0.15, 1]], np.float32)
# The slow regression has the series' usual response to weather. The fast one follows a change in
# it, such as a wind farm that is out of service.
SLOW_REGRESSION_DAYS, FAST_REGRESSION_DAYS = 60, 4
# In units of hourly samples of a term with variance 1.
RIDGE_PENALTY = 20


class Profile(NamedTuple):
    """Mean values of earlier days, (rows, times, channels), and where there are any."""

    values: Array
    exists: Array


def compute_profile(
    xp: Any, values: Array, weights: Array, day_types: Array, time_constant: float, lag: Array | int
) -> Profile:
    """Average `values` at each time over the rows at least `lag` earlier, by similar day type.

    Args:
        xp: The array module.
        values: Finite values, (rows, times, channels).
        weights: Their weights, (rows, times).
        day_types: As in `DayColumns`; broadcasts to `weights`.
        time_constant: In rows, of the exponential weights.
        lag: The number of rows after which a row is known.
    """
    one_hot = stack_channels(xp, [day_types == 0, day_types == 1, day_types > 1])
    similarity = one_hot @ DAY_TYPE_SIMILARITY
    extended = xp.concatenate([values, xp.ones_like(values[..., :1])], -1)
    sums = 0
    for index in range(len(DAY_TYPE_SIMILARITY)):
        samples = extended * (weights * one_hot[..., index])[..., None]
        # Row `i` of the delayed sums has the samples up to row `i - lag`.
        type_sums = delay_rows(xp, accumulate_rows(xp, samples, time_constant), lag)
        sums += type_sums * similarity[..., index, None]
    total: Array = sums
    return Profile(total[..., :-1] / (total[..., -1:] + 1e-30), to_float(total[..., -1] > 1e-25))


def fit_weather_responses(xp: Any, terms: Array, loads: Array, weights: Array) -> Array:
    """Regress load anomalies on weather anomalies, pooling all hours of the rows up to each row.

    Pooling lets a few weeks of data determine a nonlinear response, such as a power curve.

    Args:
        xp: The array module.
        terms: The anomalies of the weather terms, (rows, hours, terms).
        loads: The anomalies of the load, (rows, hours).
        weights: The sample weights, (rows, hours).

    Returns:
        The slow coefficients, and the fast regression's change to them; (rows, terms, 2).
    """
    samples = xp.concatenate([terms, loads[..., None]], -1)
    moments = (terms * weights[..., None]).mT @ samples
    penalty = RIDGE_PENALTY * xp.eye(terms.shape[-1], dtype=np.float32)
    slow_moments = accumulate_rows(xp, moments, SLOW_REGRESSION_DAYS)
    slow = xp.linalg.solve(slow_moments[..., :-1] + penalty, slow_moments[..., -1:])
    fast_moments = accumulate_rows(xp, moments, FAST_REGRESSION_DAYS)
    unexplained = fast_moments[..., -1:] - fast_moments[..., :-1] @ slow
    fast = xp.linalg.solve(fast_moments[..., :-1] + penalty, unexplained)
    return xp.concatenate([slow, fast], -1)
