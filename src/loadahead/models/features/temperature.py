"""Temperature features: heating and cooling, thermal inertia, and proxies for solar radiation."""

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Floats
from loadahead.models.features.calendar import encode_non_workdays, encode_time_of_year
from loadahead.models.features.covariate_statistics import CovariateStatistics
from loadahead.models.features.covariate_windows import CovariateWindows
from loadahead.models.features.feature_groups import FeatureSet

# The time constants with which rooms, buildings and behavior respond to the temperature.
SHORT_SMOOTHING_HOURS, MEDIUM_SMOOTHING_HOURS, LONG_SMOOTHING_HOURS = 3, 12, 48
ACCLIMATIZATION_HALF_LIFE_DAYS = 7
# The width of a soft hinge's transition, in standard deviations.
HINGE_WIDTH = 0.2
# The approximate ratio of annual to intraday variation, which scales intraday features to about 1.
INTRADAY_SCALE = 3
INTRADAY_BIN_COUNT = 12


def apply_soft_hinge(values: Floats) -> Floats:
    """Return a smooth approximation of `max(values, 0)`."""
    return (values + np.sqrt(values**2 + HINGE_WIDTH**2)) / 2


def add_temperature_features(
    windows: CovariateWindows, window: Floats, statistics: CovariateStatistics, features: FeatureSet
) -> Floats:
    """Add the columns of the primary temperature to `features`.

    Args:
        windows: Indexes `window`.
        window: The standardized temperature with no NaN, (rows, hours).
        statistics: The temperature's statistics, which supply the spline knots.
        features: Modified in place.

    Returns:
        The cooling degrees of each block, (rows, blocks), for interactions with other covariates.
    """
    matrix = windows.matrix
    compute_deviations = matrix.day_type_averager.compute_deviations

    def build_spline_basis(values: Floats) -> list[Floats]:
        """Return a linear term, two heating hinges and two cooling hinges, in knot order."""
        heating_knots, cooling_knots = np.split(statistics.knots, 2)
        return [
            values / 2,
            *(apply_soft_hinge(knot - values) for knot in heating_knots),
            *(apply_soft_hinge(values - knot) for knot in cooling_knots),
        ]

    current, target_day = window[:, windows.block_hours], windows.get_last_day(window)
    short_mean, medium_mean, long_mean = (
        windows.smooth_window(window, windows.block_hours, hours)
        for hours in (SHORT_SMOOTHING_HOURS, MEDIUM_SMOOTHING_HOURS, LONG_SMOOTHING_HOURS)
    )
    daily_mean, daily_max, daily_min = (
        aggregate(target_day, axis=1, keepdims=True) for aggregate in (np.mean, np.max, np.min)
    )
    temperatures = (current, short_mean, medium_mean, long_mean, daily_mean, daily_max, daily_min)
    for values in temperatures:
        features.linear.add_columns("temperature", *compute_deviations(build_spline_basis(values)))
    _, _, heating, cooling, _ = build_spline_basis(short_mean)
    calendar_terms = (encode_non_workdays(matrix.calendar), *encode_time_of_year(matrix))
    for deviation in compute_deviations([heating, cooling]):
        features.linear.add_columns("temperature", *(deviation * term for term in calendar_terms))
    features.linear.add_columns(
        "temperature level", *build_spline_basis(short_mean), *build_spline_basis(long_mean)
    )
    features.exogenous.add_columns("weather", *temperatures)
    features.nonlinear.add_columns("temperature", current, short_mean, medium_mean, daily_max)

    # The response to a hot day depends on the preceding days. A high minimum indicates humid air.
    acclimatized = compute_ewm_mean(daily_mean, ACCLIMATIZATION_HALF_LIFE_DAYS, 0, 1e-6)
    previous_day = windows.get_last_day(window[:, : -windows.hours_per_day])
    previous_mean = previous_day.mean(axis=1, keepdims=True)
    interactions = [
        degrees * preceding
        for degrees in (heating, cooling)
        for preceding in (acclimatized, previous_mean)
    ]
    features.linear.add_columns(
        "acclimatization",
        *compute_deviations([*interactions, cooling * daily_min]),
        *compute_deviations([acclimatized]),
    )
    features.nonlinear.add_columns("acclimatization", acclimatized)
    features.nonlinear.add_columns("minimum temperature", daily_min)

    # Temperatures at the times of the lagged loads distinguish a hot day from a level shift.
    features.nonlinear.add_columns(
        "past temperature", long_mean, matrix.day_type_averager(short_mean)
    )
    for end_hours in (windows.lagged_block_hours, windows.origin_hour):
        lagged_short_mean, lagged_medium_mean = (
            windows.smooth_window(window, end_hours, hours)
            for hours in (SHORT_SMOOTHING_HOURS, MEDIUM_SMOOTHING_HOURS)
        )
        columns = [*build_spline_basis(lagged_short_mean), *build_spline_basis(lagged_medium_mean)]
        features.linear.add_columns(
            "past temperature", *matrix.origin_day_type_averager.compute_deviations(columns)
        )
        features.linear.add_columns("temperature level", *build_spline_basis(lagged_short_mean))
        features.nonlinear.add_columns("past temperature", lagged_short_mean)
    thermal_terms = np.stack([short_mean, heating, cooling], axis=1)
    seasonal_terms = matrix.day_type_averager(thermal_terms)
    for recent_averager in matrix.recent_day_type_averagers:
        changes = recent_averager(thermal_terms) - seasonal_terms
        features.linear.add_columns("recent temperature change", *changes.swapaxes(0, 1))

    if not statistics.is_daily:
        _add_intraday_features(windows, window, features)
    return cooling


def _add_intraday_features(windows: CovariateWindows, window: Floats, features: FeatureSet) -> None:
    """Add the slope, profile and curvature of the temperature within the target day.

    They are proxies for solar radiation, which few data sets have: sunshine warms the air quickly,
    cloud flattens the profile, and a shower makes it irregular.
    """
    compute_deviations = windows.matrix.day_type_averager.compute_deviations
    _, annual_cosine = encode_time_of_year(windows.matrix)
    current, rescaled = window[:, windows.block_hours], INTRADAY_SCALE * window
    target_day = windows.get_last_day(rescaled)
    # Keyed by the offset from the block, in hours.
    changes = {
        offset: windows.get_offset_values(rescaled, offset) - windows.get_offset_values(rescaled, 0)
        for offset in (-3, -1, 1, 3)
    }
    slope = changes[1] - changes[-1]
    daily_range = np.ptp(target_day, axis=1, keepdims=True)
    above_minimum = INTRADAY_SCALE * current - target_day.min(axis=1, keepdims=True)
    warming = compute_deviations(np.broadcast_arrays(*changes.values(), above_minimum, daily_range))
    features.linear.add_columns("temperature slope", *warming)
    features.linear.add_columns(
        "temperature slope interactions",
        *(column * term for column in warming for term in (annual_cosine, current)),
    )
    features.exogenous.add_columns("weather", *(change / 2 for change in changes.values()))
    features.nonlinear.add_columns("temperature slope", slope, 2 * daily_range / INTRADAY_SCALE)

    profile = [
        bin_values.mean(axis=1, keepdims=True) - target_day.mean(axis=1, keepdims=True)
        for bin_values in np.array_split(target_day, INTRADAY_BIN_COUNT, axis=1)
    ]
    profile_deviations = compute_deviations(profile)
    daily_mean = windows.get_last_day(window).mean(axis=1, keepdims=True)
    features.linear.add_columns("temperature profile", *profile_deviations)
    features.linear.add_columns(
        "temperature profile interactions",
        *(deviation * daily_mean for deviation in profile_deviations),
    )

    curvature = np.pad(np.abs(np.diff(rescaled, 2)), ((0, 0), (1, 1)), "edge")
    roughness = INTRADAY_SCALE * np.mean(
        [windows.get_offset_values(curvature, offset) for offset in range(-2, 3)], axis=0
    )
    concavity = -changes[-3] - changes[3]
    # The mean from 10:00 to 16:00, minus the mean of the bins that start at 04:00 and 22:00.
    midday_excess = np.mean(profile[5:8], axis=0) - (profile[2] + profile[-1]) / 2
    cloud_proxies = compute_deviations(
        np.broadcast_arrays(roughness, concavity, midday_excess, np.abs(slope))
    )
    features.linear.add_columns(
        "cloud proxies", *cloud_proxies, *(proxy * current for proxy in cloud_proxies)
    )
    features.nonlinear.add_columns("cloud proxies", concavity, midday_excess)
