"""Features of optional holidays: workdays on which only part of the economy closes.

They keep the workday baseline, so a day has no effect unless the history shows one. An indicator
for each category shares that effect between its days, and one for each name refines it.
"""

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, shift_rows
from loadahead.data.public_holidays import HALF_DAY
from loadahead.models.features.feature_groups import FeatureSet
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries

MAX_OPTIONAL_HOLIDAYS = 32
# This divides the ridge penalty of a target day's indicators by 4. They carry the whole effect,
# where those of a public holiday only correct a Sunday baseline.
TARGET_INDICATOR_SCALE = 2

type OptionalHoliday = tuple[str, str]
"""A category and a name."""


def select_optional_holidays(series: ScaledSeries) -> tuple[OptionalHoliday, ...]:
    """Return up to `MAX_OPTIONAL_HOLIDAYS` from the training period, most frequent first."""
    calendar = series.get_calendar(
        np.array([series.first_slot, series.fitted_slot - 1]) // series.slots
    )
    counts = calendar.loc[calendar["optional"] != "", ["optional", "name"]].value_counts(sort=False)
    return tuple(counts.nlargest(MAX_OPTIONAL_HOLIDAYS).index)


def add_optional_holiday_features(
    matrix: OriginLeadMatrix, optional_holidays: tuple[OptionalHoliday, ...], features: FeatureSet
) -> None:
    """Add indicators of the target day and the lagged days, unless `optional_holidays` is empty."""
    if not optional_holidays:
        return
    calendar, origin_calendar = matrix.calendar, matrix.origin_calendar
    previous_calendar, next_calendar = (
        matrix.series.get_calendar(matrix.days + matrix.days_ahead + offset) for offset in (-1, 1)
    )
    target_columns, lagged_columns = [], []
    for category in dict.fromkeys(category for category, _ in optional_holidays):
        indicator = _encode_days(calendar, "optional", category)
        target_columns += [
            indicator,
            indicator * _encode_days(previous_calendar, "optional", category),
            indicator * _encode_days(next_calendar, "optional", category),
        ]
        lagged_columns += [
            _encode_days(origin_calendar, "optional", category),
            matrix.day_type_averager(indicator),
            *(shift_rows(indicator, matrix.target_lag_days + lag) for lag in (0, 1)),
        ]
    for category, name in optional_holidays:
        target, origin = (
            _encode_days(table, "optional", category) * _encode_days(table, "name", name)
            for table in (calendar, origin_calendar)
        )
        target_columns.append(target)
        lagged_columns.append(origin)
    features.exogenous.add_columns("calendar", *target_columns)
    scaled_columns = [TARGET_INDICATOR_SCALE * column for column in target_columns]
    features.linear.add_columns("holiday", *scaled_columns, *lagged_columns)
    features.nonlinear.add_columns(
        "holiday",
        *(
            1 - _encode_days(table, "optional", "", HALF_DAY)
            for table in (calendar, origin_calendar)
        ),
    )


def _encode_days(calendar: pd.DataFrame, column: str, *values: str) -> Floats:
    """Return 1 for each day whose `column` is one of `values` and 0 otherwise, shape (days, 1)."""
    return calendar[column].isin(values).to_numpy().astype(float)[:, None]
