"""Confidence intervals and t-tests for the means of autocorrelated series."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from loadahead.arrays import Floats

CONFIDENCE = 0.95
# With fewer samples, the standard error cannot be estimated.
MIN_SAMPLE_COUNT = 8
# Relative differences below this are rounding errors.
RELATIVE_TOLERANCE = 5e-5


class MeanEstimate(NamedTuple):
    """A sample mean. `margin` and `p_value` are NaN with fewer than `MIN_SAMPLE_COUNT` samples."""

    mean: float
    margin: float
    """Half the width of the confidence interval at the level `CONFIDENCE`."""
    p_value: float
    """Two-sided, for the null hypothesis that the mean is zero."""


class RatioEstimate(NamedTuple):
    """A ratio of means. The other fields are NaN with fewer than `MIN_SAMPLE_COUNT` samples."""

    ratio: float
    lower_bound: float
    """With `upper_bound`, the confidence interval at the level `CONFIDENCE`."""
    upper_bound: float
    p_value: float
    """Two-sided, for the null hypothesis that the ratio is 1."""


def estimate_mean(samples: Floats) -> MeanEstimate:
    """Estimate the mean of the time series `samples`, allowing for autocorrelation.

    On the differences between two forecasts' losses, this is the Diebold-Mariano test. The long-run
    variance is the equal-weighted cosine estimate (Lazarus, Lewis, Stock and Watson, 2018). It uses
    only the lowest frequencies, so a week of correlated errors is not counted as seven samples.
    """
    sample_count = len(samples)
    mean = float(np.mean(samples)) if sample_count else np.nan
    if sample_count < MIN_SAMPLE_COUNT:
        return MeanEstimate(mean, np.nan, np.nan)
    degrees_of_freedom = max(round(0.4 * sample_count ** (2 / 3)), 2)
    cosine_coefficients = dct(samples, norm="ortho")[1 : degrees_of_freedom + 1]
    standard_error = np.sqrt(np.mean(cosine_coefficients**2) / sample_count)
    if standard_error:
        p_value = 2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error)
    else:
        p_value = 1.0 if mean == 0 else 0.0
    margin = stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * standard_error
    return MeanEstimate(mean, float(margin), float(p_value))


def estimate_ratio(losses: Floats, rival_losses: Floats) -> RatioEstimate:
    """Estimate the ratio of the means of two paired time series of positive losses.

    The standard error is that of the relative differences `(a - b) / (a + b)`. They are bounded, so
    a few extreme periods cannot hide a consistent difference. The confidence interval surrounds
    both their mean and the relative difference of the two totals, so a significant result needs
    both to differ from zero in the same direction. The test is symmetric in the two series.
    """
    if not len(losses):
        return RatioEstimate(np.nan, np.nan, np.nan, np.nan)
    differences = (losses - rival_losses) / (losses + rival_losses)
    if (np.abs(differences) < RELATIVE_TOLERANCE).all():
        differences = np.zeros_like(differences)
    total_difference = np.average(differences, weights=losses + rival_losses)
    lowest, highest = sorted([differences.mean(), total_difference])
    nearest_to_zero = np.clip(0, lowest, highest)
    _, margin, p_value = estimate_mean(differences - differences.mean() + nearest_to_zero)
    bounds = np.clip([total_difference, lowest - margin, highest + margin], -1, np.nextafter(1, 0))
    ratio, lower_bound, upper_bound = ((1 + bounds) / (1 - bounds)).tolist()
    return RatioEstimate(ratio, lower_bound, upper_bound, p_value)
