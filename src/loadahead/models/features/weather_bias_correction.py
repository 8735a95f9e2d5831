"""Correction of weather forecasts from their past errors (model output statistics).

The recent bias at each hour of the day is removed first. An online ridge for each hour then
predicts the remaining error, which discounts a forecast as far as its past errors justify.
"""

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.algorithms.online_regression import predict_batched_ridges
from loadahead.arrays import Floats, Ints, coalesce_arrays, compute_nanmean, divide_or_nan

# A weather forecast's error at one hour of the day tends to persist for a day or two.
BIAS_HALF_LIFE_DAYS = 1.5
# The bias is shrunk toward zero, which counts as this many days of errors.
BIAS_PRIOR_DAYS = 0.3
# A forecast can have the right intraday profile with the wrong timing, so these are predictors too.
NEIGHBOR_OFFSETS_HOURS = (-6, -3, -1, 0, 1, 3, 6)
# In a recent intraday profile, each day has this fraction of the weight of the following day.
PROFILE_DECAY = 0.6
RIDGE_HALF_LIFE_DAYS, RIDGE_PENALTY, RIDGE_STRIDE_DAYS = 300, 3, 7


def correct_weather_forecast(
    forecast: Floats, observed: Floats, first_future_hour: int, hours_per_day: int, daily: bool
) -> Floats:
    """Return `forecast` corrected by the errors known at each row's issue time.

    Args:
        forecast: A covariate window of whole days, (rows, hours). Rows are one day apart.
        observed: The observations, with the same shape and unit.
        first_future_hour: The index of the first column after the origin.
        hours_per_day: The number of columns in a day.
        daily: Whether `forecast` has only daily means.
    """
    corrected = forecast + _estimate_bias(
        forecast, observed, first_future_hour, hours_per_day, daily
    )
    past = observed[:, :first_future_hour]
    standard_deviation = np.sqrt(
        compute_nanmean((past - compute_nanmean(past, 1)[:, None]) ** 2, 1)
    )
    scale = compute_ewm_mean(standard_deviation, RIDGE_HALF_LIFE_DAYS, 0, 1e-9)[:, None]
    origin_day = first_future_hour // hours_per_day
    for day in range(origin_day, forecast.shape[1] // hours_per_day):
        hours = np.arange(max(day * hours_per_day, first_future_hour), (day + 1) * hours_per_day)
        # Actual values come from the first later row in which the whole of this day is observed.
        lag_days = day - origin_day + 1
        actual = np.full((len(forecast), len(hours)), np.nan)
        actual[:-lag_days] = observed[lag_days:, hours - lag_days * hours_per_day]
        residuals = divide_or_nan(actual - corrected[:, hours], scale)
        predictors = divide_or_nan(
            _build_error_predictors(forecast, past, hours, hours_per_day), scale[..., None]
        )
        predictors = np.concatenate([predictors, np.ones((*residuals.shape, 1))], axis=2)
        is_complete = np.isnan(predictors).sum(axis=2) == 0
        corrected[:, hours] += scale * predict_batched_ridges(
            np.where(is_complete[..., None], predictors, 0),
            np.nan_to_num(residuals),
            (is_complete & np.isfinite(residuals)).astype(float),
            delay=lag_days,
            stride=RIDGE_STRIDE_DAYS,
            half_life=RIDGE_HALF_LIFE_DAYS,
            penalty=RIDGE_PENALTY,
        )
    return corrected


def _estimate_bias(
    forecast: Floats, observed: Floats, first_future_hour: int, hours_per_day: int, is_daily: bool
) -> Floats:
    """Return the recent mean of `observed - forecast` at each column's hour of the day."""
    last_day = slice(first_future_hour - hours_per_day, first_future_hour)
    last_observed, last_forecast = observed[:, last_day], forecast[:, last_day]
    if is_daily:
        # A daily mean lacks the intraday profile, which is known even with no past forecasts.
        last_forecast = coalesce_arrays(last_forecast, compute_nanmean(last_observed, 1)[:, None])
    bias = compute_ewm_mean(last_observed - last_forecast, BIAS_HALF_LIFE_DAYS, 0, BIAS_PRIOR_DAYS)
    return bias[:, (np.arange(forecast.shape[1]) - first_future_hour) % hours_per_day]


def _build_error_predictors(
    forecast: Floats, past: Floats, hours: Ints, hours_per_day: int
) -> Floats:
    """Return predictors of the error of `forecast` at `hours`, (rows, hours, predictors).

    `past` has the observed columns before the origin, and `hours` are column indices in one day.
    """
    first_future_hour = past.shape[1]
    day_count = first_future_hour // hours_per_day
    day_weights = PROFILE_DECAY ** np.arange(day_count)[::-1, None]

    def get_past_days(window: Floats) -> Floats:
        """Return the 24-hour periods that end at the origin, (rows, days, hours of the period)."""
        columns = slice(first_future_hour - day_count * hours_per_day, first_future_hour)
        return window[:, columns].reshape(len(window), day_count, hours_per_day)

    def compute_recent_profile(window: Floats) -> Floats:
        days = get_past_days(window)
        total_weight = (np.isfinite(days) * day_weights).sum(axis=1)
        return divide_or_nan(np.nansum(days * day_weights, 1), total_weight)

    def to_period_hours(columns: Ints) -> Ints:
        return (columns - first_future_hour) % hours_per_day

    # The forecast's anomaly at neighboring hours.
    forecast_profile = compute_recent_profile(forecast)
    neighbors = [np.minimum(hours + offset, hours[-1]) for offset in NEIGHBOR_OFFSETS_HOURS]
    predictors = [
        forecast[:, columns] - forecast_profile[:, to_period_hours(columns)]
        for columns in neighbors
    ]

    # The forecast, persistence and the multi-day mean, each relative to the observed profile.
    period_hours = to_period_hours(hours)
    observed_profile = compute_recent_profile(past)[:, period_hours]
    observed_days = get_past_days(past)
    estimates = (
        forecast[:, hours],
        observed_days[:, -1, period_hours],
        compute_nanmean(observed_days, 1)[:, period_hours],
    )
    predictors += [estimate - observed_profile for estimate in estimates]
    predictors.append(observed_profile - compute_nanmean(past, 1)[:, None])

    # The latest trend in the observations and in the forecast's errors.
    error_days = get_past_days(past - forecast[:, :first_future_hour])
    for values in (observed_days, error_days):
        daily_means = compute_nanmean(values, 2)
        predictors.append(values[:, -1, -1:] - values[:, -2, -1:])
        predictors.append(daily_means[:, -1:] - compute_nanmean(daily_means, 1)[:, None])

    # The forecast change in the daily mean and extremes.
    target_day = forecast[:, hours[-1] + 1 - hours_per_day : hours[-1] + 1]
    last_day = get_past_days(forecast)[:, -1]
    predictors += [
        (aggregate(target_day, axis=1) - aggregate(last_day, axis=1))[:, None]
        for aggregate in (np.mean, np.max, np.min)
    ]
    return np.stack(np.broadcast_arrays(*predictors), axis=2)
