"""Weather features at each block, and at the times that its lagged loads come from."""

import numpy as np

from loadahead.arrays import Bools, Floats
from loadahead.models.features.covariate_statistics import CovariateStatistics
from loadahead.models.features.covariate_windows import CovariateWindows
from loadahead.models.features.feature_groups import FeatureSet
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.temperature import (
    MEDIUM_SMOOTHING_HOURS,
    SHORT_SMOOTHING_HOURS,
    add_temperature_features,
    apply_soft_hinge,
)


def add_weather_features(
    matrix: OriginLeadMatrix,
    covariate_statistics: tuple[CovariateStatistics, ...],
    features: FeatureSet,
) -> Bools:
    """Add columns to `features` for each covariate in `covariate_statistics`.

    Returns:
        Whether each row has as much weather as the live forecast. It is False where the first
        covariate is available to that forecast, but has no value at any of the row's blocks.
    """
    windows = CovariateWindows(matrix)
    has_weather = np.ones(len(matrix.days), bool)
    cooling = None
    for index, statistics in enumerate(covariate_statistics):
        covariate = statistics.select_covariate(matrix.series.history)
        raw_window = windows.get_window(statistics)
        is_missing = covariate.is_past_only or covariate.name in matrix.segment.missing_covariates
        if index == 0 and not is_missing:
            has_weather = np.isfinite(raw_window[:, windows.block_hours]).sum(axis=1) > 0
        if statistics.kind == "wind_direction":
            _add_wind_direction_features(windows, raw_window, features)
            continue
        window = windows.impute_gaps(statistics.standardize_values(raw_window), statistics)
        if cooling is None and statistics.kind.startswith("temperature"):
            cooling = add_temperature_features(windows, window, statistics, features)
        else:
            _add_generic_features(windows, window, statistics, cooling, features)
    return has_weather


def _add_wind_direction_features(
    windows: CovariateWindows, degrees: Floats, features: FeatureSet
) -> None:
    """Add the sine and cosine of the window `degrees` at each block."""
    components = [
        windows.impute_gaps(function(np.radians(degrees)))[:, windows.block_hours]
        for function in (np.sin, np.cos)
    ]
    features.linear.add_columns("wind direction", *components)
    features.nonlinear.add_columns("wind direction", *components)
    features.exogenous.add_columns("weather", *components)


def _add_generic_features(
    windows: CovariateWindows,
    window: Floats,
    statistics: CovariateStatistics,
    cooling: Floats | None,
    features: FeatureSet,
) -> None:
    """Add the columns of any other covariate, and its interaction with the `cooling` degrees."""
    matrix = windows.matrix
    group = f"weather: {statistics.name}"
    # Values at other times than the block have a separate group, with a higher ridge penalty.
    context_group = f"{group}, context"
    current, next_hour = window[:, windows.block_hours], windows.get_offset_values(window, 1)
    short_mean, medium_mean = (
        windows.smooth_window(window, windows.block_hours, hours)
        for hours in (SHORT_SMOOTHING_HOURS, MEDIUM_SMOOTHING_HOURS)
    )
    block_columns = [
        current,
        apply_soft_hinge(statistics.knots[1] - current),
        apply_soft_hinge(current - statistics.knots[2]),
        next_hour,
        short_mean,
    ]
    # Adding zeros broadcasts the daily mean to (rows, blocks).
    daily_mean = windows.get_last_day(window).mean(axis=1, keepdims=True) + 0 * current
    context_columns = [medium_mean, daily_mean]
    if cooling is not None:
        context_columns.append(current * cooling)
    origin_columns = [
        window[:, windows.origin_hour],
        windows.smooth_window(window, windows.origin_hour, MEDIUM_SMOOTHING_HOURS),
    ]
    averager, origin_averager = matrix.day_type_averager, matrix.origin_day_type_averager
    features.linear.add_columns(group, *averager.compute_deviations(block_columns))
    features.linear.add_columns(context_group, *averager.compute_deviations(context_columns))
    for columns in ([window[:, windows.lagged_block_hours]], origin_columns):
        features.linear.add_columns(context_group, *origin_averager.compute_deviations(columns))
    features.nonlinear.add_columns(group, current, averager(current))
    features.exogenous.add_columns("weather", current, next_hour, short_mean, medium_mean)
