"""Lagged load features, and the baseline forecast that the ensemble members correct.

A *deviation* is a load minus its mean over recent days of a similar type (`DayTypeAverager`).
"""

import numpy as np
import pandas as pd

from loadahead.algorithms.moving_averages import compute_rolling_mean
from loadahead.arrays import Floats, coalesce_arrays, compute_nanmean, shift_rows
from loadahead.models.features.day_types import get_day_types
from loadahead.models.features.feature_groups import FeatureGroups, FeatureSet
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix

# In the baseline, half of the latest deviation decays with each of these time constants.
DECAY_TIME_CONSTANTS_HOURS = (3, 72)
# Standardized features are clipped here, which bounds the effect of an outlier on a forecast.
MAX_STANDARDIZED_VALUE = 10
# This fraction of the one-step error is added to a feature's scale, so that standardization does
# not amplify a column of rounding errors.
MIN_SCALE_FRACTION = 0.05
# The fraction of a trailing window that must have readings for its mean to be used.
MIN_FILLED_FRACTION = 0.7
INTRADAY_BIN_COUNT = 12


def add_load_features(matrix: OriginLeadMatrix, features: FeatureSet) -> Floats:
    """Add lagged load columns to `features`, and return the baseline, shape (rows, blocks).

    The baseline is the seasonal profile plus the latest reading's deviation, which decays with
    lead time. It is a usable forecast by itself, which matters when there is little training data.
    """
    loads, lag_days = matrix.block_loads, matrix.target_lag_days
    trailing_means, trailing_deviations = _compute_trailing_means(matrix)
    last_load, day_mean = trailing_means[:, :1], trailing_means[:, -1:]
    last_deviation, day_deviation = trailing_deviations[:, :1], trailing_deviations[:, -1:]
    profile = coalesce_arrays(matrix.seasonal_loads, day_mean)
    # These two compare with days like the target day, and the deviations with days like the origin.
    last_change, day_change = (
        level - matrix.day_type_averager(level) for level in (last_load, day_mean)
    )
    lagged_deviation = shift_rows(loads - profile, lag_days)
    lagged_minus_profile = shift_rows(loads, lag_days) - profile

    def add_standardized(groups: FeatureGroups, group: str, *columns: Floats) -> None:
        groups.add_columns(group, *(_standardize_column(matrix, column) for column in columns))

    deviation_steps = np.hsplit(np.diff(trailing_deviations), trailing_deviations.shape[1] - 1)
    add_standardized(features.linear, "latest load", last_deviation, *deviation_steps)
    levels = [day_mean - profile, last_load - profile]
    annual_mean = compute_rolling_mean(day_mean, 365, 1)
    add_standardized(features.linear, "level", *levels, day_mean - annual_mean)
    add_standardized(
        features.nonlinear,
        "load",
        last_deviation,
        day_deviation,
        lagged_deviation,
        lagged_minus_profile,
    )
    add_standardized(features.nonlinear, "level", *levels, last_load - day_mean, day_change)

    padded_deviation = np.pad(lagged_deviation, ((0, 0), (1, 1)), "edge")
    lagged_columns = [
        lagged_deviation,
        shift_rows(lagged_deviation, 1),
        compute_nanmean(lagged_deviation, 1)[:, None],
        padded_deviation[:, 2:] - lagged_deviation,
        padded_deviation[:, :-2] - lagged_deviation,
        lagged_minus_profile,
        *(lagged_loads - profile for lagged_loads in _compute_seasonal_lags(matrix)),
        day_deviation,
        last_change,
        day_change,
        profile - day_mean + day_change,
        profile - last_load + last_change,
    ]
    for lag in (lag_days, matrix.weekly_lag_days):
        lagged_columns += [shift_rows(last_deviation, lag), shift_rows(day_deviation, lag)]
    add_standardized(features.linear, "lagged load", *lagged_columns)
    for recent_averager in matrix.recent_day_type_averagers:
        profile_change = recent_averager(loads) - profile
        mean_change = compute_nanmean(profile_change, 1)[:, None]
        add_standardized(
            features.linear, "recent profile change", mean_change, profile_change - mean_change
        )
    intraday_deviations = np.hsplit(_compute_intraday_deviations(matrix), INTRADAY_BIN_COUNT)
    add_standardized(features.linear, "intraday load deviation", *intraday_deviations)

    persistence = np.mean(
        [np.exp(-matrix.lead_hours / hours) for hours in DECAY_TIME_CONSTANTS_HOURS], axis=0
    )
    return profile + persistence * last_deviation


def _compute_seasonal_lags(matrix: OriginLeadMatrix) -> list[Floats]:
    """Return daily and weekly lags of the block loads, and means of them; each (rows, blocks).

    A single lag is NaN if its day type differs from the target day's.
    """
    loads, day_types = matrix.block_loads, get_day_types(matrix.calendar).astype(float)

    def get_same_type_lag(lag_days: int) -> Floats:
        has_same_type = shift_rows(day_types, lag_days) == day_types
        return np.where(has_same_type[:, None], shift_rows(loads, lag_days), np.nan)

    weekly_lags = [get_same_type_lag(matrix.weekly_lag_days + 7 * week) for week in range(4)]
    return [
        get_same_type_lag(matrix.target_lag_days),
        *weekly_lags[:2],
        compute_nanmean(np.stack(weekly_lags), 0),
        *(compute_rolling_mean(loads, days, matrix.target_lag_days) for days in (7, 28)),
    ]


def _compute_trailing_means(matrix: OriginLeadMatrix) -> tuple[Floats, Floats]:
    """Return the mean load in windows that end at each origin, and its deviation; (rows, windows).

    The windows are 1, 2, 4... slots below an hour, then 1, 2, 4, 8 and 24 hours. The mean of a
    sparsely filled window is biased by the gap, so it takes an adjacent window's deviation.
    """
    series, origins = matrix.series, matrix.origins[:, None]
    window_slots = [2**power for power in range((series.slots_per_hour - 1).bit_length())]
    window_slots += [series.slots_per_hour * hours for hours in (1, 2, 4, 8)] + [series.slots]
    starts = origins - np.array(window_slots)
    raw_means = series.compute_means(starts, origins)
    is_filled = series.compute_filled_fraction(starts, origins) >= MIN_FILLED_FRACTION
    means = np.where(is_filled, raw_means, np.nan)
    seasonal_means = matrix.origin_day_type_averager(means)
    deviations = (
        pd.DataFrame(means - seasonal_means).ffill(axis=1).bfill(axis=1).fillna(0).to_numpy()
    )
    imputed = coalesce_arrays(means, seasonal_means + deviations, raw_means, raw_means[:, -1:])
    return imputed, deviations


def _compute_intraday_deviations(matrix: OriginLeadMatrix) -> Floats:
    """Return the centered deviations in equal bins of the day before each origin, (rows, bins)."""
    series = matrix.series
    offsets = np.arange(INTRADAY_BIN_COUNT, -1, -1) * series.slots // INTRADAY_BIN_COUNT
    edges = matrix.origins[:, None] - offsets
    means = series.compute_means(edges[:, :-1], edges[:, 1:])
    deviations = means - matrix.origin_day_type_averager(means)
    return deviations - compute_nanmean(deviations, 1)[:, None]


def _standardize_column(matrix: OriginLeadMatrix, column: Floats) -> Floats:
    """Divide `column` by its root mean square over the rows known at the fit, and clip it."""
    is_known_at_fit = matrix.origins <= matrix.series.fitted_slot
    rms = np.sqrt(coalesce_arrays(compute_nanmean(column[is_known_at_fit].ravel() ** 2, 0), 0))
    min_scale = MIN_SCALE_FRACTION * matrix.series.estimate_prior_error(np.array(0))
    return np.clip(column / (rms + min_scale), -MAX_STANDARDIZED_VALUE, MAX_STANDARDIZED_VALUE)
