"""Calendar features of the target day, and of the days that its lagged loads come from."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, shift_rows
from loadahead.data.timezones import compute_daylight_saving_hours
from loadahead.models.features.covariate_statistics import DAYS_PER_YEAR
from loadahead.models.features.day_types import HOLIDAY, WORKDAY, get_day_types
from loadahead.models.features.feature_groups import FeatureSet
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries

# Knots of each festival's piecewise linear effect, in days since the festival.
FESTIVAL_KNOTS = frozendict(
    spring_festival=(-20, -12, -8, -5, -3, -1, 0, 2, 4, 6, 8, 11, 14, 18, 25, 32),
    christmas=(-6, -3, -1, 0, 1, 3, 5, 6, 7, 8, 10, 13, 18),
)
# Days since Spring Festival at which industry starts to close, is closed, starts to reopen and is
# open again.
SHUTDOWN_KNOTS = (-8, -3, 6, 9)
MAX_HOLIDAY_NAMES = 20
# Monday, Friday, Saturday and Sunday. Tuesday to Thursday have similar load.
DISTINCT_WEEKDAYS = (0, 4, 5, 6)
# Later days of a holiday break use the indicator of this day (counted from 1).
MAX_BREAK_DAY = 4


def select_holiday_names(series: ScaledSeries) -> tuple[str, ...]:
    """Return up to `MAX_HOLIDAY_NAMES` holidays in the training period, most frequent first.

    The user's custom holidays through the next year follow, up to the same number, so that the
    effect of one is learned from its first occurrence, without waiting for a fit.
    """
    first_and_last_day = np.array([series.first_slot, series.fitted_slot - 1]) // series.slots
    calendar = series.get_calendar(first_and_last_day)
    names = calendar.loc[(calendar["name"] != "") & (calendar["optional"] == ""), "name"]
    first_date, last_date = pd.DatetimeIndex(calendar.index).date[[0, -1]]
    custom_names = Counter(
        name
        for day, name in series.history.calendar.find_custom_holidays().items()
        if first_date <= day <= last_date + timedelta(days=DAYS_PER_YEAR)
    )
    return (
        *names[~names.isin(custom_names)]
        .value_counts(sort=False)
        .nlargest(MAX_HOLIDAY_NAMES)
        .index,
        *(name for name, _ in custom_names.most_common(MAX_HOLIDAY_NAMES)),
    )


def encode_time_of_year(matrix: OriginLeadMatrix) -> list[Floats]:
    """Return the sine and cosine of each target day's annual phase, each of shape (rows, 1)."""
    angle = 2 * np.pi * (matrix.days[:, None] + matrix.days_ahead) / DAYS_PER_YEAR
    return [np.sin(angle), np.cos(angle)]


def encode_non_workdays(calendar: pd.DataFrame) -> Floats:
    """Return 1 for each weekend day or holiday in `calendar` and 0 otherwise, shape (days, 1)."""
    return (get_day_types(calendar) != WORKDAY).astype(float)[:, None]


def add_calendar_features(
    matrix: OriginLeadMatrix, holiday_names: tuple[str, ...], features: FeatureSet
) -> None:
    """Add weekday, season, daylight saving, holiday and festival columns to `features`.

    Each of `holiday_names` gets indicator columns in addition to the generic holiday ones.
    """
    calendar = matrix.calendar
    previous_calendar, next_calendar = (
        matrix.series.get_calendar(matrix.days + matrix.days_ahead + offset) for offset in (-1, 1)
    )
    non_workday = encode_non_workdays(calendar)
    # Weekday indicators are 0 on holidays and make-up workdays, which do not follow their weekday.
    regular_day = (1 - _encode_holidays(calendar)) * (1 - _to_column(calendar["makeup"]))
    weekday = _to_column(pd.DatetimeIndex(calendar.index).day_of_week.to_series())
    weekly_columns = [
        non_workday,
        encode_non_workdays(previous_calendar),
        encode_non_workdays(next_calendar),
        *(regular_day * (weekday == day) for day in range(7)),
    ]
    features.linear.add_columns("weekday", np.ones_like(non_workday), *weekly_columns)
    features.nonlinear.add_columns(
        "weekday",
        2 * non_workday,
        encode_non_workdays(matrix.origin_calendar),
        encode_non_workdays(next_calendar),
    )

    sine, cosine = encode_time_of_year(matrix)
    annual_harmonics = [sine, cosine, 2 * sine * cosine, cosine**2 - sine**2]
    features.linear.add_columns(
        "season", *annual_harmonics, sine * non_workday, cosine * non_workday
    )
    daily_harmonics = [harmonic[None] for harmonic in matrix.time_of_day_harmonics]
    features.exogenous.add_columns("calendar", *weekly_columns, *annual_harmonics, *daily_harmonics)
    features.nonlinear.add_columns("season", sine, cosine)
    features.linear.add_columns(
        "weekday in season",
        *((weekday == day) * harmonic for day in range(7) for harmonic in (sine, cosine)),
    )
    features.nonlinear.add_columns(
        "day of the week", *(1.0 * (weekday == day) for day in DISTINCT_WEEKDAYS)
    )

    _add_daylight_saving_features(matrix, features)
    _add_holiday_features(matrix, previous_calendar, next_calendar, holiday_names, features)
    _add_festival_features(calendar, features)


def _add_daylight_saving_features(matrix: OriginLeadMatrix, features: FeatureSet) -> None:
    """Add the target day's daylight saving offset (hours), and its change since each lagged day.

    A transition moves dusk to another local hour. On a meter that stays on standard time, it moves
    human activity instead.
    """
    history = matrix.series.history
    target_days = matrix.days + matrix.days_ahead
    first_day = matrix.series.first_slot // matrix.series.slots
    offsets = compute_daylight_saving_hours(
        history.clock.timezone, history.calendar.country, np.append(first_day, target_days)
    )
    offsets = offsets[1:, None] - offsets[0]
    lagged_offsets = [
        matrix.day_type_averager(offsets),
        shift_rows(offsets, matrix.target_lag_days),
        shift_rows(offsets, matrix.weekly_lag_days),
    ]
    changes = [offsets - lagged for lagged in lagged_offsets]
    features.linear.add_columns("daylight saving", *changes, *np.abs(changes))
    features.exogenous.add_columns("calendar", offsets)
    features.nonlinear.add_columns("daylight saving", offsets, changes[0])


def _add_holiday_features(
    matrix: OriginLeadMatrix,
    previous_calendar: pd.DataFrame,
    next_calendar: pd.DataFrame,
    holiday_names: tuple[str, ...],
    features: FeatureSet,
) -> None:
    """Add holiday indicators of the target day, its adjacent days and the lagged days."""
    calendar, origin_calendar = matrix.calendar, matrix.origin_calendar
    calendars = (calendar, origin_calendar, previous_calendar, next_calendar)
    holiday, origin_holiday, previous_holiday, next_holiday = map(_encode_holidays, calendars)
    # An official holiday is on its nominal date, and is not a substitute day off.
    official, origin_official, previous_official, next_official = (
        _to_column(table["holiday"] & ~table["moved"]) for table in calendars
    )
    break_day = np.minimum(_to_column(calendar["break_day"]), MAX_BREAK_DAY)
    target_columns = [
        holiday,
        official,
        previous_official,
        next_official,
        holiday * _to_column(calendar["weekend"]),
        (1 - holiday) * next_holiday,
        (1 - holiday) * previous_holiday,
        (1 - holiday) * (break_day > 0),
        holiday * previous_holiday,
        *(holiday * (break_day == day) for day in range(1, MAX_BREAK_DAY + 1)),
        _to_column(calendar["bridge"]),
        _to_column(calendar["makeup"]),
    ]
    lagged_columns = [
        origin_holiday,
        origin_official,
        _to_column(origin_calendar["makeup"]),
        matrix.day_type_averager(holiday),
        *(shift_rows(holiday, matrix.target_lag_days + lag) for lag in (0, 1)),
    ]
    named_columns = []
    for name in holiday_names:
        has_name = _to_column(calendar["name"] == name)
        origin_has_name = _to_column(origin_calendar["name"] == name)
        named_columns += [has_name * holiday, has_name * official, origin_holiday * origin_has_name]
    shutdown = compute_shutdown_depth(calendar)
    relevance = 1 - shutdown
    target_columns = [relevance * column for column in target_columns]
    named_columns = [relevance * column for column in named_columns]
    features.exogenous.add_columns("calendar", *target_columns)
    features.linear.add_columns("holiday", *target_columns, *lagged_columns, *named_columns)
    features.nonlinear.add_columns(
        "holiday",
        relevance * holiday,
        origin_holiday,
        relevance * official,
        origin_official,
        relevance * break_day / MAX_BREAK_DAY,
    )
    # The baseline distinguishes workdays from days off, which this column can cancel.
    features.linear.add_columns("festival", shutdown * encode_non_workdays(calendar))


def _add_festival_features(calendar: pd.DataFrame, features: FeatureSet) -> None:
    """Add a linear spline basis in the days since each festival that the country observes."""
    for festival, knots in FESTIVAL_KNOTS.items():
        if calendar[festival].notna().all():
            days_since = _to_column(calendar[festival])
            basis = [np.interp(days_since, knots, one_hot) for one_hot in np.eye(len(knots))[1:-1]]
            features.linear.add_columns("festival", *basis)
            features.exogenous.add_columns("calendar", *basis)
            # A cyclic encoding gives the same value to days long before and long after.
            angle = np.interp(days_since, knots, np.linspace(0, 2 * np.pi, len(knots)))
            features.nonlinear.add_columns("holiday", np.sin(angle), np.cos(angle))


def compute_shutdown_depth(calendar: pd.DataFrame) -> Floats:
    """Return 1 in the core of Spring Festival, and 0 on ordinary days, shape (days, 1).

    In the core, load depends on the distance to the festival alone. Which of those days are
    official days off changes between years, so holiday indicators would mislead there.
    """
    offsets = np.nan_to_num(_to_column(calendar["spring_festival"]), nan=np.inf)
    return np.interp(offsets, SHUTDOWN_KNOTS, (0, 1, 1, 0))


def _encode_holidays(calendar: pd.DataFrame) -> Floats:
    return (get_day_types(calendar) == HOLIDAY).astype(float)[:, None]


def _to_column(values: pd.Series) -> Floats:
    return values.to_numpy(float)[:, None]
