"""Quantiles from a model's out-of-sample residuals.

A residual is modeled as scale x standardized residual. The scale follows the recent absolute
residuals at the same lead and on the same kind of day. The quantiles of the standardized residual
are empirical, over the last year. Each past residual is standardized by the scale that was
predicted for it, so any bias in the scales cancels.
"""

import numpy as np
import pandas as pd

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Bools, Floats, Ints, compute_nanmean, shift_rows
from loadahead.data.public_holidays import HALF_DAY
from loadahead.models.features.origin_lead_matrix import RESIDUAL_HISTORY_DAYS, OriginLeadMatrix
from loadahead.models.features.scaled_series import MIN_ERROR_SCALE

# The memory of the scale at each lead, and of the volatility factor that all leads share.
LEAD_SCALE_HALF_LIFE_DAYS = 45
VOLATILITY_HALF_LIFE_DAYS = 7
# The prior error scale counts as this many days of residuals.
PRIOR_SCALE_DAYS = 0.5
# The prior ratio of errors on irregular days to those on regular days.
PRIOR_IRREGULAR_FACTOR = 1.8
# The priors of the irregular-day factor and the volatility factor count as this many days.
PRIOR_FACTOR_DAYS = 5
# To limit an outlier's effect on the scale, residuals are clipped at this multiple of the prior.
MAX_RESIDUAL_RATIO = 10
# Empirical quantiles are shrunk toward the Laplace distribution, which counts as this many days.
LAPLACE_PRIOR_DAYS = 10
# Residuals at adjacent leads are correlated, so this many evenly spaced leads are enough.
MAX_SAMPLED_LEADS = 48


def compute_quantile_offsets(
    matrix: OriginLeadMatrix, medians: Floats, rows: Ints, quantiles: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """Compute the distance from the median to each quantile, in transformed load.

    Args:
        matrix: The origins and leads, with their actual loads.
        medians: Predictions from `matrix.first_predicted_row` on, shape (predicted rows, leads).
            NaN in rows whose residuals must not be used.
        rows: The indices into `medians` for which offsets are needed.
        quantiles: The quantile levels.

    Returns:
        The offsets, shape (rows, leads, quantiles), and the standardized residuals, shaped like
        `medians`.
    """
    residuals = matrix.loads[matrix.first_predicted_row :] - medians
    scales = _estimate_error_scales(matrix, residuals)
    standardized, levels = residuals / scales, np.array(quantiles)
    laplace = compute_laplace_quantiles(levels)
    empirical, day_counts = compute_empirical_quantiles(matrix, standardized, rows, levels)
    multipliers = laplace + day_counts / (day_counts + LAPLACE_PRIOR_DAYS) * (empirical - laplace)
    # No quantile crosses the median, even if most residuals have one sign.
    multipliers = np.where(multipliers * laplace > 0, multipliers, 0)
    return scales[rows, :, None] * multipliers[:, None], standardized


def compute_empirical_quantiles(
    matrix: OriginLeadMatrix, residuals: Floats, rows: Ints, levels: Floats
) -> tuple[Floats, Floats]:
    """Return the quantiles of the last year of `residuals` that each of `rows` knows.

    Returns:
        The quantiles, (rows, levels), which are 0 without any residuals, and the number of days
        that they are based on, (rows, 1).
    """
    sampled = residuals[:, :: -(-residuals.shape[1] // MAX_SAMPLED_LEADS)]
    quantiles, day_counts = np.zeros((len(rows), len(levels))), np.zeros((len(rows), 1))
    for index, stop_row in enumerate(np.maximum(rows - matrix.target_lag_days + 1, 0)):
        window = sampled[max(stop_row - RESIDUAL_HISTORY_DAYS, 0) : stop_row]
        if len(sample := np.sort(window[np.isfinite(window)])):
            ranks = np.arange(len(sample)) + 1
            quantiles[index] = np.interp(levels * (len(sample) + 1), ranks, sample)
            day_counts[index] = len(sample) / sampled.shape[1]
    return quantiles, day_counts


def compute_laplace_quantiles(levels: Floats) -> Floats:
    """Return the quantiles at `levels` of the Laplace distribution with median 0 and scale 1."""
    return -np.sign(levels - 0.5) * np.log(1 - 2 * np.abs(levels - 0.5))


def is_special_day(calendar: pd.DataFrame) -> Bools:
    """Flag holiday breaks, bridge and make-up days, optional holidays, and days near a festival."""
    is_rescheduled = (calendar["break_days"] > 0) | calendar["bridge"] | calendar["makeup"]
    is_optional = ~calendar["optional"].isin(["", HALF_DAY])
    near_spring_festival = calendar["spring_festival"].between(-10, 16)
    near_christmas = calendar["christmas"].between(-2, 9)
    return (is_rescheduled | is_optional | near_spring_festival | near_christmas).to_numpy()


def is_irregular_row(matrix: OriginLeadMatrix) -> Bools:
    """Flag the rows that are hard to predict: a special target day, or an origin on a holiday."""
    return is_special_day(matrix.calendar) | matrix.origin_calendar["holiday"].to_numpy()


def _estimate_error_scales(matrix: OriginLeadMatrix, residuals: Floats) -> Floats:
    """Estimate the expected absolute residual, (rows, leads), from those known at each origin.

    It is the lead's scale on regular days, times factors for irregular days, for recent volatility
    and for missing readings.
    """
    prior_scale = matrix.series.estimate_prior_error(matrix.leads)
    magnitudes = np.minimum(np.abs(residuals), MAX_RESIDUAL_RATIO * prior_scale.max())

    def compute_lagged_mean(
        values: Floats, half_life_days: float, prior: Floats | float, prior_days: float
    ) -> Floats:
        observed_values = shift_rows(values, matrix.target_lag_days)
        return compute_ewm_mean(observed_values, half_life_days, prior, prior_days)

    kernel = _build_lead_smoothing_kernel(matrix)
    kernel_sums = np.maximum(np.isfinite(magnitudes) @ kernel, 1e-12)
    smoothed = np.nan_to_num(magnitudes) @ kernel / kernel_sums
    smoothed[np.isnan(magnitudes)] = np.nan
    is_irregular = is_irregular_row(matrix)[matrix.first_predicted_row :]
    lead_scales = compute_lagged_mean(
        np.where(is_irregular[:, None], np.nan, smoothed),
        LEAD_SCALE_HALF_LIFE_DAYS,
        prior_scale,
        PRIOR_SCALE_DAYS,
    )
    lead_scales = np.maximum(lead_scales, MIN_ERROR_SCALE)
    daily_ratios = compute_nanmean(magnitudes / lead_scales, 1)
    irregular_factors = compute_lagged_mean(
        np.where(is_irregular, daily_ratios, np.nan),
        RESIDUAL_HISTORY_DAYS,
        PRIOR_IRREGULAR_FACTOR,
        PRIOR_FACTOR_DAYS,
    )
    day_factors = np.where(is_irregular, irregular_factors, 1)
    volatility_factors = compute_lagged_mean(
        daily_ratios / day_factors, VOLATILITY_HALF_LIFE_DAYS, 1, PRIOR_FACTOR_DAYS
    )
    return lead_scales * (day_factors * volatility_factors * compute_gap_factors(matrix))[:, None]


def compute_gap_factors(matrix: OriginLeadMatrix) -> Floats:
    """Return a factor from 1 to 3 for each predicted row.

    It is 1 plus the squared fractions of missing readings in the last day and in the last week.
    """
    series, origins = matrix.series, matrix.origins[matrix.first_predicted_row :]
    factors = np.ones(len(origins))
    for day_count in (1, 7):
        starts = np.maximum(origins - day_count * series.slots, series.first_slot)
        starts = np.minimum(starts, origins - 1)
        factors += (1 - series.compute_filled_fraction(starts, origins)) ** 2
    return factors


def _build_lead_smoothing_kernel(matrix: OriginLeadMatrix) -> Floats:
    """Return triangular weights, (leads, leads), one hour wide and narrower at the first leads."""
    leads = matrix.leads
    bandwidths = np.minimum(1 + leads / 4, matrix.series.slots_per_hour + 1)
    return np.maximum(1 - np.abs(leads[:, None] - leads) / bandwidths, 0)
