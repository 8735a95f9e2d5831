"""Tests of whether a column with a name such as "T" or "T1" is a load instead of a temperature.

Beside a load, such a column may be a neighboring feeder or transformer. As weather, it would leak
the future load into a backtest.
"""

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data import column_names
from loadahead.data.time_grid import DAY, HOUR
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.weather.diurnal_cycle import estimate_daily_peak, select_first_rows

# A column is no temperature if its changes have a higher rank correlation with those of a load.
MAX_LOAD_CORRELATION = 0.75
MIN_CORRELATION_ROW_COUNT, MAX_CORRELATION_ROW_COUNT = 168, 3000
# The same bound for hourly changes without their usual daily course.
MAX_RESIDUAL_CORRELATION = 0.4
# Consecutive changes of white noise have a correlation of -0.5.
MIN_CHANGE_AUTOCORRELATION = -0.3
# The noise of a thermometer is at most this fraction of the daily range.
MAX_SENSOR_NOISE = 0.07
# From 7 to 10 hours after its peak, a load falls by more of its daily range than the air cools.
MAX_LATE_DECLINE = 0.36
# The bound on the t statistic of the difference between weekends and weekdays, and its least data.
MAX_WEEKEND_STATISTIC, MIN_WEEK_COUNT = 4, 6


def changes_with_load(schema: TableSchema, column: str) -> bool:
    """Return whether `column` changes from row to row as a load of `schema` does."""
    changes = pd.DataFrame(
        {name: schema.table.parse_numbers(name) for name in (column, *schema.load_columns)}
    )[:MAX_CORRELATION_ROW_COUNT].diff()
    correlations = changes.corr("spearman")[column].drop(column)
    return bool((correlations > MAX_LOAD_CORRELATION).any())


def find_numbered_loads(schema: TableSchema) -> set[str]:
    """Return the columns with names such as "T1" that may be loads, as they are in many tables.

    They all are if half of them behave like loads, or if one is the load of `schema`.
    """
    columns = list(filter(column_names.is_numbered_code, schema.table.columns))
    if not columns or set(columns) & set(schema.load_columns):
        return set(columns)
    head = select_first_rows(schema)
    # The first row of each hour.
    hours, rows = np.unique(head.local_seconds // HOUR, return_index=True)
    load = head.table.parse_numbers(schema.load_columns[0])[rows]
    loads = {
        column
        for column in columns
        if _resembles_load(hours, head.table.parse_numbers(column)[rows], load)
    }
    return set(columns) if 2 * len(loads) >= len(columns) else loads


def _resembles_load(hours: Ints, values: Floats, load: Floats) -> bool:
    """Return whether `values`, at `hours` since 1970, follow `load` or human activity."""
    changes = pd.DataFrame({"values": values, "load": load}).diff()
    if not (peak := estimate_daily_peak(hours * HOUR, values)):
        # Without a daily cycle, only one value a day can be a temperature.
        return bool((changes["values"].abs() > 0).sum() > len(np.unique(hours * HOUR // DAY)))
    residuals = changes - changes.groupby(hours % 24).transform("median")
    profile = pd.Series(values).groupby(hours % 24).median().dropna()
    noise = residuals["values"].std() / np.sqrt(2)
    # Noise hides the correlation of a small load's changes, but not that of their hourly means.
    is_noisy = (
        len(values) >= MIN_CORRELATION_ROW_COUNT
        and residuals["values"].autocorr() < MIN_CHANGE_AUTOCORRELATION
        and noise > MAX_SENSOR_NOISE * np.ptp(profile)
    )
    course_correlation = changes.groupby(hours % 24).mean().corr().to_numpy()[0, 1]
    earlier, later = np.interp(np.add(peak.hour, [7, 10]), profile.index, profile, period=24)
    decline_error = min(noise, MAX_SENSOR_NOISE * np.ptp(profile)) * np.sqrt(
        2 * len(profile) / len(values)
    )
    return bool(
        residuals.corr("spearman").to_numpy()[0, 1] > MAX_RESIDUAL_CORRELATION
        or (is_noisy and course_correlation > MAX_LOAD_CORRELATION)
        or earlier - later - decline_error > MAX_LATE_DECLINE * np.ptp(profile)
        or _has_weekly_cycle(hours * HOUR // DAY, values)
    )


def _has_weekly_cycle(days: Ints, values: Floats) -> bool:
    """Return whether weekends differ from the weekdays around them. Day 0 is a Thursday."""
    means = pd.Series(values).groupby([(days + 1) // 7, np.isin(days % 7, (2, 3))]).mean()
    differences = means.groupby(level=0).diff().dropna().to_numpy()
    if len(differences) < MIN_WEEK_COUNT:
        return False
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    return bool(abs(differences.mean()) > MAX_WEEKEND_STATISTIC * standard_error)
