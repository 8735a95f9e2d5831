"""Conversion of numbered hours or periods of the day to local times."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid, to_naive_timestamps
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.tables import SourceTable
from loadahead.messages import Message

STANDARD_POINTS_PER_DAY = (24, 48, 72, 96, 144, 288, 480, 720, 1440)
# The months in which daylight saving time starts, in either hemisphere.
DST_START_MONTHS = (3, 4, 9, 10)
SUNDAY = 6


def match_points_per_day(count: int) -> int | None:
    """Return the standard number of points per day within one hour's points of `count`, or None."""
    matches = (points for points in STANDARD_POINTS_PER_DAY if abs(count - points) <= points // 24)
    return next(matches, None)


def find_filler_rows(
    days: Ints, period_indices: Ints, is_empty: Bools, points_per_day: int, timezone: tzinfo | None
) -> Bools:
    """Return whether each row only pads its day to the length of a template.

    Such a row `is_empty`, and lies past the end of its day. The other arguments are those of
    `compute_period_starts`.
    """
    step = DAY // points_per_day
    is_extra = period_indices >= points_per_day
    if timezone is None:
        # If no other hour is zero, one that ends a possible 23-hour day is not a reading.
        is_last_hour = period_indices >= points_per_day - HOUR // step
        is_suspect = is_last_hour & ~np.isin(days, days[is_last_hour & ~is_empty])
        is_suspect &= _may_start_dst(days)
        return (is_empty & is_extra) | (is_suspect & (is_suspect | is_extra | ~is_empty).all())
    grid = TimeGrid(MINUTE, timezone=timezone)
    day_lengths = (grid.get_day_starts(days + 1) - grid.get_day_starts(days)) // step
    is_filler = is_empty & (period_indices >= day_lengths)
    # On a short day that follows the clock, the skipped hour is empty and the last is a reading.
    rows = np.flatnonzero((day_lengths < points_per_day) & ~is_extra & ~is_empty)
    clock_starts = days[rows] * DAY + period_indices[rows] * step
    is_skipped = grid.to_local_seconds(grid.localize_seconds(clock_starts, None)) != clock_starts
    return is_filler & (is_extra | np.isin(days, days[rows[is_skipped]]))


def _may_start_dst(days: Ints) -> Bools:
    """Return whether each day could have 23 hours. The last is exempt: it may be incomplete."""
    dates = to_naive_timestamps(days * DAY)
    return (dates.day_of_week == SUNDAY) & dates.month.isin(DST_START_MONTHS) & (days < days.max())


def compute_period_starts(
    table: SourceTable,
    days: Ints,
    period_indices: Ints,
    has_value: Bools,
    points_per_day: int,
    timezone: tzinfo | None,
) -> Ints:
    """Return the local seconds at which the period of each row starts.

    On the day of a clock change, some publishers count elapsed time and have 46 or 50 half hours.
    Others follow the clock, and skip or repeat an hour. The day's last period tells them apart.

    Args:
        table: The rows, for error messages.
        days: The date of each row, in days since 1970-01-01.
        period_indices: The 0-based period of each row.
        has_value: Whether each row has a value.
        points_per_day: The number of periods in 24 hours.
        timezone: The time zone. If it is None, a day that suggests a clock change is an error.
    """
    step, points_per_hour = DAY // points_per_day, points_per_day // 24
    clock_starts = days * DAY + period_indices * step
    period_numbers = pd.Series(np.where(has_value, period_indices + 1, 0))
    last_periods = period_numbers.groupby(days).transform("max").to_numpy()
    if timezone is None:
        is_short_day = _may_start_dst(days) & (last_periods == points_per_day - points_per_hour)
        if len(rows := np.flatnonzero((last_periods > points_per_day) | is_short_day)):
            message = Message(
                "readers.clock_change_periods",
                location=table.describe_row(int(rows[0])),
                count=int(last_periods[rows[0]]),
                expected_count=points_per_day,
            )
            raise AmbiguousInputError(message, "timezone")
        return clock_starts

    grid = TimeGrid(MINUTE, timezone=timezone)
    midnights = grid.get_day_starts(days)
    day_lengths = (grid.get_day_starts(days + 1) - midnights) // step
    is_past_day_end = period_indices >= np.maximum(day_lengths, points_per_day)
    if len(rows := np.flatnonzero(has_value & is_past_day_end)):
        raise InputError(
            Message(
                "readers.too_many_periods",
                location=table.describe_row(int(rows[0])),
                count=int(day_lengths[rows[0]]),
                timezone=str(timezone),
            )
        )
    # In an incomplete day, assume the convention: hours follow the clock, shorter periods do not.
    counts_elapsed_time = (last_periods == day_lengths) | (
        (last_periods != points_per_day) & (points_per_day > DAY // HOUR)
    )
    elapsed_starts = grid.to_local_seconds(midnights + period_indices * step)
    return np.where(
        counts_elapsed_time & (period_indices < day_lengths), elapsed_starts, clock_starts
    )
