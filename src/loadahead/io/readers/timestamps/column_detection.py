"""Detection of the columns that hold a table's dates and times of day."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_timedelta64_dtype

from loadahead.data import column_names
from loadahead.io.readers.layout.wide_format import find_point_indices
from loadahead.io.readers.numbers import parse_ungrouped_numbers
from loadahead.io.readers.tables import UNNAMED_COLUMN_PREFIX, SourceTable, is_mostly_true
from loadahead.io.readers.timestamps.dates import DIGIT_DATE, is_date_like
from loadahead.io.readers.timestamps.period_numbers import match_points_per_day
from loadahead.io.readers.timestamps.times_of_day import is_time_like

DATE_PART_ROLES = (("year", "month", "day"), ("year", "day_of_year"))
TIME_OF_DAY_ROLES = ("time", "hour", "period")
# The ranges of numbers that are read as dates, from about 1955 to 2100.
EXCEL_SERIAL_RANGE = (2e4, 8e4)
EPOCH_SECONDS_RANGE = (3e8, 4e9)
EPOCH_MILLISECONDS_RANGE = (3e11, 4e12)
MAX_INSPECTED_ROWS = 5000


def has_dates(table: SourceTable) -> bool:
    """Return whether `table` has a date column, or year, month and day columns."""
    return bool(find_date_columns(table))


def is_date_column(table: SourceTable, column: str) -> bool:
    """Return whether `column` holds datetimes, or text that resembles dates."""
    cells = table.cells[column]
    if is_datetime64_any_dtype(cells):
        return True
    has_time_name = column_names.get_column_role(column) == "time"
    if is_float_dtype(cells) and not has_time_name:
        return False
    sample = table.get_sample(column)
    is_date = is_date_like(sample)
    # Only cells with digits count, because a short table may have more footnotes than dates.
    has_digits = sample.str.contains(r"\d").to_numpy()
    return is_mostly_true(is_date[has_digits]) or (
        has_time_name and (bool(is_date.any()) or has_digit_dates(table, column))
    )


def has_digit_dates(table: SourceTable, column: str) -> bool:
    """Return whether the numbers in `column` are dates such as 13072024 or 071324."""
    sample = table.get_sample(column)
    digits = sample[sample.str.isdigit()]
    if not is_mostly_true(sample.str.isdigit().to_numpy()) or is_date_like(digits).any():
        return False
    if not digits.str.fullmatch(DIGIT_DATE).all():
        return False
    # Five digits are an Excel serial number, unless its last two stay the same from day to day.
    gaps = np.diff(np.unique(digits.astype(int)))
    return bool(digits.str.len().min() > 5 or (len(gaps) and gaps.min() >= 100))


def find_numeric_date_range(table: SourceTable, column: str) -> tuple[float, float] | None:
    """Return the `*_RANGE` that contains most values of a time column of numbers, or None."""
    has_time_name = column_names.get_column_role(column) in ("time", "issued_at")
    if not has_time_name or is_date_column(table, column):
        return None
    values = pd.Series(parse_ungrouped_numbers(table.get_sample(column)))
    for bounds in (EXCEL_SERIAL_RANGE, EPOCH_SECONDS_RANGE, EPOCH_MILLISECONDS_RANGE):
        if is_mostly_true(values.between(*bounds).to_numpy()):
            return bounds
    return None


def find_date_columns(table: SourceTable) -> list[str]:
    """Return the best date column, or else the year, month and day columns, or else none."""
    candidates = [
        column
        for column in _list_non_point_columns(table)
        if column_names.get_column_role(column) not in ("issued_at", "load")
        and (is_date_column(table, column) or find_numeric_date_range(table, column))
    ]
    if columns := [name for name in candidates if not column_names.has_keyword(name, "filing")]:
        return [max(columns, key=lambda column: _score_date_column(table, column))]
    for roles in DATE_PART_ROLES:
        if all(part_columns := list(map(table.find_role_columns, roles))):
            return [columns[0] for columns in part_columns]
    # A title such as "Last updated 2024-07-03" names the column below it, if that has no header.
    return [column for column in candidates if re.search(r"\d{4}", column)][:1]


def find_time_column(table: SourceTable, days: pd.Series, date_columns: list[str]) -> str | None:
    """Return the column of times of day, hours or period numbers that completes the dates.

    `days` identifies the day of each row. If no day repeats, there is no such column.
    """
    if not days.duplicated().any():
        return None
    first_days = days.iloc[:MAX_INSPECTED_ROWS].to_numpy()
    scores = {}
    for column in _list_non_point_columns(table):
        role = table.get_role(column)
        if column in date_columns or role == "issued_at":
            continue
        cells = table.cells[column]
        has_time_name = role in TIME_OF_DAY_ROLES
        has_times = is_timedelta64_dtype(cells) or is_mostly_true(
            is_time_like(table.get_sample(column))
        )
        varies_in_day = (cells.iloc[:MAX_INSPECTED_ROWS].groupby(first_days).nunique() > 1).any()
        if (has_time_name and cells.count()) or (
            varies_in_day and (has_times or _is_period_counter(table, column))
        ):
            has_end_name = column_names.has_keyword(column, "end")
            scores[column] = has_times, not has_end_name, has_time_name, cells.nunique()
    return max(scores, key=scores.__getitem__, default=None)


def _list_non_point_columns(table: SourceTable) -> list[str]:
    """Return the columns other than the points of a table with one day per row."""
    point_indices = find_point_indices(table.columns)
    return [column for index, column in enumerate(table.columns) if index not in point_indices]


def _score_date_column(table: SourceTable, column: str) -> tuple[bool | int, ...]:
    """Return the sort key of a candidate date column. The highest is selected.

    A column with times of day ranks above plain dates, unless its name is not recognized and the
    table has a separate time column. It may then record when each row was saved.
    """
    sample = table.get_sample(column)
    has_times = (
        sample.str.contains(r"\d[:时時]\d").any() and not sample.str.contains(r"[ T]0?0:00").all()
    )
    role = column_names.get_column_role(column)
    has_recognized_name = role or column_names.has_keyword(column, "start", "end", "utc")
    time_columns = (
        name
        for name in table.columns
        if (
            table.get_role(name) in TIME_OF_DAY_ROLES
            or is_time_like(table.get_sample(name).drop_duplicates()).sum() > sample.nunique()
        )
        and not is_date_column(table, name)
    )
    if not has_times:
        priority = 1
    elif has_recognized_name or not any(time_columns):
        priority = 2
    else:
        priority = 0
    return (
        priority,
        not column_names.has_keyword(column, "end"),
        column_names.has_keyword(column, "utc"),
        role == "time" or column_names.has_keyword(column, "start"),
        sample.nunique(),
    )


def _is_period_counter(table: SourceTable, column: str) -> bool:
    """Return whether the values of `column` count from 0 or 1 to the number of points in a day."""
    if (
        column_names.get_column_role(column) == "load"
        or column_names.get_weather_kind(column)
        or not table.is_numeric(column)
    ):
        return False
    cells = table.cells[column].iloc[:MAX_INSPECTED_ROWS]
    numbers = pd.to_numeric(cells, errors="coerce").dropna().astype(float)
    distinct_numbers = np.unique(numbers)
    return (
        bool(len(distinct_numbers) and match_points_per_day(len(distinct_numbers)))
        and distinct_numbers[0] in (0, 1)
        and bool((np.diff(distinct_numbers) == 1).all())
        # An unnamed column that never restarts is a saved row index.
        and (len(numbers) > len(distinct_numbers) or not column.startswith(UNNAMED_COLUMN_PREFIX))
        and is_mostly_true(np.abs(np.diff(numbers)) <= 1)
    )
