"""Issue times, and the intervals that each forecast covers.

Times are epoch seconds and intervals are indices on the series' `TimeGrid`.
"""

import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from loadahead.arrays import Ints, concatenate_ranges
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.data.raw_series import RawSeries
from loadahead.data.time_grid import (
    DAY,
    HOUR,
    MINUTE,
    TimeGrid,
    TimeLike,
    parse_day_number,
    parse_timestamp,
    to_seconds,
)
from loadahead.data.timezones import find_country_timezone
from loadahead.errors import InputError, InsufficientHistoryError
from loadahead.forecasting.switch_off import is_switched_off
from loadahead.io.readers.formats.delimited import MAX_ROW_COUNT
from loadahead.messages import Message, Option
from loadahead.models.protocol import Task

MAX_HORIZON_DAYS = 14
# An issue time any longer after the last reading indicates a mistyped year or the wrong file.
MAX_READING_AGE_SECONDS = 366 * DAY
MAX_DATA_DELAY_DAYS = 60
ZERO_DURATION_PATTERN = re.compile(r"0+ ?(min|h|d|w)?")
TIME_OF_DAY_PATTERN = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?")


@dataclass(frozen=True, eq=False)
class Schedule:
    """A sequence of forecasts with one horizon. Each array has shape (forecasts,).

    Attributes:
        horizon: The requested length of each forecast.
        issue_times: In ascending order.
        first_intervals: The first interval of the output: the one in progress at the issue time,
            unless later days were selected.
        first_scored_intervals: The first interval that is scored. For a horizon of whole days this
            excludes the remainder of the issue day; otherwise it equals `first_intervals`.
        stop_intervals: The exclusive end of the forecast.
        routine_delay_seconds: How long before the load cutoff a complete feed ends.
    """

    horizon: Duration
    issue_times: Ints
    first_intervals: Ints
    first_scored_intervals: Ints
    stop_intervals: Ints
    routine_delay_seconds: int = 0

    @classmethod
    def from_issue_times(cls, clock: TimeGrid, issue_times: Ints, horizon: Duration) -> Self:
        """Build the schedule of forecasts issued at `issue_times`.

        A horizon of whole days counts from the first local midnight at or after the issue time.
        Any other horizon counts from the issue time.
        """
        first_intervals = clock.find_interval(issue_times)
        if not horizon.is_whole_days:
            stop_intervals = clock.find_next_interval(issue_times + horizon.seconds)
            return cls(horizon, issue_times, first_intervals, first_intervals, stop_intervals)
        issue_days = clock.to_local_days(issue_times)
        first_days = issue_days + (clock.get_day_starts(issue_days) < issue_times)
        stop_days = first_days + horizon.seconds // DAY
        return cls(
            horizon,
            issue_times,
            first_intervals,
            clock.find_next_interval(clock.get_day_starts(first_days)),
            clock.find_next_interval(clock.get_day_starts(stop_days)),
        )

    @cached_property
    def rows(self) -> tuple[Ints, Ints]:
        """The interval and the forecast index of each row of the concatenated forecasts."""
        return concatenate_ranges(self.first_intervals, self.stop_intervals)

    def build_tasks(self, clock: TimeGrid, quantiles: tuple[float, ...], seed: int) -> list[Task]:
        """Return one task per forecast. `quantiles` must be ascending and include 0.5.

        A task always starts at its issue time, so that selecting days changes no forecast value.
        """
        first_intervals = clock.find_interval(self.issue_times)
        spans = np.column_stack([self.issue_times, first_intervals, self.stop_intervals])
        return [
            Task(clock, issue_time, first_interval, stop_interval, quantiles, seed)
            for issue_time, first_interval, stop_interval in spans.tolist()
        ]


def parse_horizon(value: str | timedelta) -> Duration:
    """Parse the `horizon` option, raising `InputError` if it exceeds `MAX_HORIZON_DAYS`."""
    horizon = Duration.parse(value, Option("horizon"))
    if horizon.seconds > MAX_HORIZON_DAYS * DAY:
        raise InputError(
            Message(
                "forecasting.schedule.horizon_too_long",
                horizon=str(horizon),
                max_days=MAX_HORIZON_DAYS,
            )
        )
    return horizon


def parse_data_delay(value: str | timedelta | None) -> Duration | None:
    """Parse the `data_delay` option. Return None for no delay."""
    if (
        value is None
        or value == timedelta(0)
        or ZERO_DURATION_PATTERN.fullmatch(str(value).strip())
    ):
        return None
    delay = Duration.parse(value, Option("data_delay"))
    if delay.seconds > MAX_DATA_DELAY_DAYS * DAY:
        raise InputError(
            Message(
                "forecasting.schedule.delay_too_long",
                delay=str(delay),
                max_days=MAX_DATA_DELAY_DAYS,
            )
        )
    return delay


def parse_as_of(as_of: TimeLike | None) -> pd.Timestamp | None:
    """Parse the `as_of` option. Return None for None and "now", which are not fixed times."""
    if as_of is None or str(as_of).strip().lower() == "now":
        return None
    return parse_timestamp(as_of, Option("as_of"))


def get_current_time(series: History | RawSeries) -> int:
    """Return the current time in epoch seconds on the time grid of `series`.

    Timezone-naive timestamps are assumed to be in the time zone of the calendar's country if it has
    only one, and otherwise in the system's time zone.
    """
    now = int(time.time())
    if series.clock.timezone is not None:
        return now
    local_now = datetime.fromtimestamp(now, find_country_timezone(series.calendar.country, now))
    return int(to_seconds(pd.DatetimeIndex([local_now.replace(tzinfo=None)]))[0])


def find_readings_end(history: History) -> int:
    """Return the end time of the last reading, in epoch seconds.

    Trailing zeros that cleaning flags are the unfilled rows of a template, and are not counted,
    unless the series is switched off.
    """
    clock, intervals = history.clock, history.reading_intervals
    end = clock.get_interval_start(int(intervals[-1]) + 1)
    if history.values[intervals[-1] - history.first_interval] != 0:
        return end
    nonzero_indices = np.flatnonzero(history.get_load(intervals))
    trailing_zero_intervals = intervals[nonzero_indices.max(initial=0) + 1 :]
    flagged_count = (history.get_fault_names(trailing_zero_intervals) != "").sum()
    filled_end = clock.get_interval_start(int(intervals[-1 - flagged_count]) + 1)
    # Zeros are not readings if they reach into the future, or fill most days from a midnight on.
    is_template = end > get_current_time(history) + DAY or (
        2 * flagged_count > len(intervals)
        and clock.to_local_seconds(np.array([filled_end]))[0] % DAY == 0
    )
    if not is_template and is_switched_off(history, end + history.data_delay_seconds):
        return end
    return filled_end


def resolve_issue_time(history: History, as_of: TimeLike | None) -> int:
    """Convert `as_of` to epoch seconds.

    None means the end of the last reading, and "now" means the start of the current minute.
    """
    if as_of is None:
        return find_readings_end(history)
    if (timestamp := parse_as_of(as_of)) is None:
        return get_current_time(history) // MINUTE * MINUTE
    return int(history.clock.localize_timestamps(pd.DatetimeIndex([timestamp]), Option("as_of"))[0])


def build_forecast_schedule(
    history: History, as_of: TimeLike | None, horizon: Duration
) -> Schedule:
    """Build the schedule of a single forecast, issued at `resolve_issue_time(history, as_of)`.

    Raises:
        InsufficientHistoryError: The last reading is older than `MAX_READING_AGE_SECONDS`.
    """
    clock, issue_time = history.clock, resolve_issue_time(history, as_of)
    readings_end = find_readings_end(history)
    if issue_time - readings_end > MAX_READING_AGE_SECONDS:
        raise InsufficientHistoryError(
            Message(
                "forecasting.schedule.readings_too_old",
                issue_time=clock.format_time(issue_time),
                readings_end=clock.format_time(readings_end),
            )
        )
    return Schedule.from_issue_times(clock, np.array([issue_time]), horizon)


def check_backtest_period(
    start: TimeLike, end: TimeLike, horizon: Duration, issue: str, every: Duration | None
) -> None:
    """Raise `InputError` if the arguments of `build_backtest_schedule` are invalid for any data."""
    if parse_day_number(start, Option("start")) > parse_day_number(end, Option("end")):
        raise InputError(
            Message("forecasting.schedule.start_after_end", start=str(start), end=str(end))
        )
    if isinstance(start, str):
        start_timestamp = parse_timestamp(start, Option("start"))
        if start_timestamp != start_timestamp.normalize():
            raise InputError(Message("forecasting.schedule.start_has_time_of_day", start=start))
    if _parse_time_of_day(issue) and not horizon.is_whole_days:
        raise InputError(
            Message("forecasting.schedule.issue_requires_whole_days", horizon=str(horizon))
        )
    if horizon.is_whole_days and every and not every.is_whole_days:
        raise InputError(
            Message(
                "forecasting.schedule.every_requires_hours",
                every=str(every),
                horizon_hours=horizon.seconds // HOUR,
            )
        )


def build_backtest_schedule(
    history: History,
    start: TimeLike,
    end: TimeLike,
    horizon: Duration,
    issue: str,
    every: Duration | None,
) -> Schedule:
    """Build the schedule of a backtest.

    Args:
        history: The series. Its readings must span `start` and `end`.
        start: The date that the first forecast is for.
        end: The latest date that a forecast may be for.
        horizon: The length of each forecast.
        issue: For a horizon of whole days, the local issue time as "HH:MM". Any time but midnight
            is on the preceding day.
        every: The spacing of the issue times. The default is one day for a horizon of whole days,
            and otherwise the horizon.

    Raises:
        InsufficientHistoryError: `start` or `end` is outside the readings.
        InputError: The result would have more than `MAX_ROW_COUNT` rows.
    """
    clock = history.clock
    first_day = parse_day_number(start, Option("start"))
    last_day = parse_day_number(end, Option("end"))
    _require_day_within_readings(history, first_day, Option("start"), start)
    _require_day_within_readings(history, last_day, Option("end"), end)
    if horizon.is_whole_days:
        days = np.arange(first_day, last_day + 1, every.seconds // DAY if every else 1)
        seconds_before_midnight = (DAY - _parse_time_of_day(issue)) % DAY
        issue_times = clock.localize_seconds(days * DAY - seconds_before_midnight)
    else:
        start_time, stop_time = clock.get_day_starts(np.array([first_day, last_day + 1]))
        # Rounded up to a whole number of steps.
        spacing_seconds = -(-(every or horizon).seconds // clock.step) * clock.step
        first_issue_time = clock.get_interval_start(clock.find_next_interval(start_time))
        issue_times = np.arange(first_issue_time, stop_time, spacing_seconds)
    schedule = Schedule.from_issue_times(clock, issue_times, horizon)
    row_count = int((schedule.stop_intervals - schedule.first_intervals).sum())
    if row_count > MAX_ROW_COUNT:
        raise InputError(
            Message("forecasting.schedule.too_many_rows", count=row_count, max_count=MAX_ROW_COUNT)
        )
    return schedule


def _require_day_within_readings(
    history: History, day: int, option: Option, user_value: TimeLike
) -> None:
    """Raise `InsufficientHistoryError` if the day number `day` is outside the readings."""
    clock = history.clock
    reading_times = clock.get_interval_start(history.reading_intervals[[0, -1]])
    first_reading_day, last_reading_day = clock.to_local_days(reading_times)
    if not first_reading_day <= day <= last_reading_day:
        raise InsufficientHistoryError(
            Message(
                "forecasting.schedule.outside_readings",
                name=option,
                value=str(user_value),
                first_time=clock.format_time(reading_times[0]),
                last_time=clock.format_time(reading_times[1]),
            )
        )


def _parse_time_of_day(value: str) -> int:
    """Parse the `issue` option, "HH:MM", to seconds after midnight."""
    if not (match := TIME_OF_DAY_PATTERN.fullmatch(str(value).strip())):
        raise InputError(Message("forecasting.schedule.invalid_time_of_day", value=repr(value)))
    return int(match[1]) * HOUR + int(match[2]) * MINUTE
