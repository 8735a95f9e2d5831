"""Additive calendar and weather effects on the load, independent of the forecasting model.

One ridge regression for each hour fits `load = calendar + weather + level`, where the level is
piecewise linear in time. There are no lagged loads, because they would absorb both effects.
"""

import numpy as np
import pandas as pd

from loadahead.algorithms.ard_regression import fit_ard_ridges
from loadahead.arrays import Floats, Ints
from loadahead.models.features.calendar import add_calendar_features
from loadahead.models.features.covariate_statistics import (
    DAYS_PER_YEAR,
    CovariateStatistics,
    fit_covariate_statistics,
)
from loadahead.models.features.feature_groups import FeatureGroups, FeatureSet
from loadahead.models.features.lead_segments import LeadSegment
from loadahead.models.features.optional_holidays import (
    add_optional_holiday_features,
    select_optional_holidays,
)
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.temperature import (
    LONG_SMOOTHING_HOURS,
    MEDIUM_SMOOTHING_HOURS,
    SHORT_SMOOTHING_HOURS,
    apply_soft_hinge,
)

# The minimum ridge penalty of each feature group, in days of data. The level's applies per knot.
MIN_PENALTIES = frozendict(calendar=0.3, weather=1, level=0.5)
LEVEL_KNOT_SPACING_DAYS = 30


def estimate_additive_effects(series: ScaledSeries, day_numbers: Ints) -> dict[str, Floats]:
    """Estimate the "calendar" and "weather" effects on the local days `day_numbers`.

    Each has shape (days, slots), on the transformed scale of `series`. An effect includes an
    arbitrary constant, so only its differences between days are meaningful.
    """
    whole_day = LeadSegment(0, 0, series.slots, 0, frozenset())
    matrix = OriginLeadMatrix(series, whole_day, int(day_numbers.max()))
    features = FeatureGroups()
    features.add_columns("calendar", *_build_calendar_features(matrix))
    features.add_columns(
        "weather",
        *(
            column
            for statistics in fit_covariate_statistics(series)
            for column in _build_weather_features(matrix, statistics)
        ),
    )
    knots = np.arange(
        matrix.days[0], matrix.days[-1] + LEVEL_KNOT_SPACING_DAYS, LEVEL_KNOT_SPACING_DAYS
    )
    features.add_columns(
        "level", *(np.interp(matrix.days, knots, basis)[:, None] for basis in np.eye(len(knots)))
    )

    group_indices = features.get_group_indices()
    feature_matrix = features.stack_columns(len(matrix.block_edges) - 1)
    penalties = np.array(list(MIN_PENALTIES.values()))[group_indices]
    coefficients = fit_ard_ridges(feature_matrix, matrix.block_loads, penalties)
    contributions = feature_matrix[day_numbers - matrix.days[0]] * coefficients
    # Linear interpolation from the blocks' centers to the slots, shape (blocks, slots).
    block_centers = (matrix.block_edges[1:] + matrix.block_edges[:-1] - 1) / 2
    interpolation = np.array(
        [np.interp(matrix.leads, block_centers, basis) for basis in np.eye(len(block_centers))]
    )
    return {
        name: contributions[..., group_indices == group_index].sum(axis=2) @ interpolation
        for group_index, name in enumerate(features.columns)
        if name != "level"
    }


def _build_calendar_features(matrix: OriginLeadMatrix) -> list[Floats]:
    """Return the calendar columns, without the seasonal ones if `matrix` spans under a year."""
    features = FeatureSet()
    add_calendar_features(matrix, (), features)
    add_optional_holiday_features(matrix, select_optional_holidays(matrix.series), features)
    # Until a season has repeated, it is confounded with the drift of the level.
    excluded = features.linear.columns["season"] if len(matrix.days) < DAYS_PER_YEAR else []
    return [
        column
        for column in features.exogenous.columns["calendar"]
        if not any(column is excluded_column for excluded_column in excluded)
    ]


def _build_weather_features(
    matrix: OriginLeadMatrix, statistics: CovariateStatistics
) -> list[Floats]:
    """Return one covariate's columns, each (days, blocks): hinge functions of smoothed values."""
    series = matrix.series
    covariate = statistics.select_covariate(series.history)
    hourly_values = series.get_hourly_covariate(covariate, matrix.days)
    # A day with no weather takes that of the previous day.
    values = pd.DataFrame(hourly_values).ffill().bfill().fillna(statistics.mean).to_numpy()
    block_hours = matrix.block_edges[:-1] // series.slots_per_hour
    if statistics.kind == "wind_direction":
        radians = np.radians(values[:, block_hours])
        return [np.sin(radians), np.cos(radians)]
    standardized = pd.Series(statistics.standardize_values(values).ravel())
    time_constants_hours = (
        (SHORT_SMOOTHING_HOURS, MEDIUM_SMOOTHING_HOURS, LONG_SMOOTHING_HOURS)
        if statistics.kind.startswith("temperature")
        else (1,)
    )
    columns = []
    for time_constant in time_constants_hours:
        smoothed_hourly = standardized.ewm(alpha=1 - np.exp(-1 / time_constant)).mean().to_numpy()
        smoothed = smoothed_hourly.reshape(values.shape)[:, block_hours]
        columns += [apply_soft_hinge(knot - smoothed) for knot in statistics.knots[:2]]
        columns.append(smoothed / 2)
        columns += [apply_soft_hinge(smoothed - knot) for knot in statistics.knots[2:]]
    return columns
