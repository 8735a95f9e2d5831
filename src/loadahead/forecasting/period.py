"""The issue time and the days of a single forecast, from its options, the data and the wall clock.

A *live* forecast is issued on the current day. Its default issue time depends only on the data and
the date, so a rerun on the same data repeats the same forecast.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from loadahead.data.durations import Duration, describe_duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, MINUTE, TimeGrid, TimeLike, parse_timestamp, to_seconds
from loadahead.data.timezones import find_country_timezone
from loadahead.errors import InputError
from loadahead.forecasting.diagnostics import MAX_TIMEZONE_DIFFERENCE_SECONDS
from loadahead.forecasting.schedule import (
    MAX_HORIZON_DAYS,
    MAX_READING_AGE_SECONDS,
    Schedule,
    build_forecast_schedule,
    find_readings_end,
    get_current_time,
    parse_as_of,
    resolve_issue_time,
)
from loadahead.messages import Message, Option

# Data is current if its readings end at most this many days before today.
MAX_CURRENT_AGE_DAYS = 31
# An `as_of` may be this far ahead of the wall clock, which covers tomorrow in any time zone.
MAX_FUTURE_ISSUE_SECONDS = 2 * DAY
RELATIVE_DAYS = frozendict(today=0, tomorrow=1)

type DaySelection = TimeLike | Sequence[TimeLike]
"""One date, "FROM..TO", or a pair of dates. A date may also be a key of `RELATIVE_DAYS`."""


@dataclass(frozen=True)
class PeriodRequest:
    """The options that select the period of a forecast."""

    as_of: TimeLike | None
    horizon: Duration
    days: DaySelection | None

    @classmethod
    def from_options(
        cls, as_of: TimeLike | None, horizon: Duration, days: DaySelection | None
    ) -> Self:
        """Raise `InputError` if `as_of` is not a time, or `days` conflicts with `horizon`."""
        parse_as_of(as_of)
        if days is not None and horizon != Duration(DAY, is_whole_days=True):
            raise InputError(Message("forecasting.schedule.days_with_horizon"))
        return cls(as_of, horizon, days)


@dataclass(frozen=True)
class ForecastPeriod:
    """What the series of one forecast share.

    Attributes:
        issue_time: The issue time.
        horizon: The length of the forecast, unless `days` is set.
        days: The first and last day number to return, or None to return the whole horizon.
        is_live: Whether `issue_time` is on the current day.
        is_fixed: Whether the user specified `issue_time`, other than as "now".
        weather_wait_seconds: How much `issue_time` was postponed to include the latest weather.
    """

    issue_time: pd.Timestamp
    horizon: Duration
    days: tuple[int, int] | None
    is_live: bool
    is_fixed: bool
    weather_wait_seconds: int

    def build_schedule(self, history: History) -> Schedule:
        """Build the schedule of one series.

        Raises:
            InputError: `days` is out of reach from the issue time.
            InsufficientHistoryError: The last reading is older than `MAX_READING_AGE_SECONDS`.
        """
        schedule = build_forecast_schedule(history, self.issue_time, self.horizon)
        if self.days:
            schedule = _select_days(history.clock, schedule, *self.days)
        return replace(schedule, routine_delay_seconds=self._get_routine_delay(history, schedule))

    def _get_routine_delay(self, history: History, schedule: Schedule) -> int:
        """Return `Schedule.routine_delay_seconds`. A daily feed is due only up to midnight."""
        clock = history.clock
        cutoffs = history.get_load_cutoff(schedule.issue_times)
        due_times = cutoffs - self.weather_wait_seconds
        if self.is_live and self.horizon.seconds >= DAY:
            midnights = clock.get_day_starts(clock.to_local_days(due_times))
            # Some daily exports include the reading that starts at midnight.
            if history.find_last_readings(schedule.issue_times) <= clock.find_interval(midnights):
                due_times = midnights
        return int((cutoffs - due_times)[0])


def resolve_period(
    request: PeriodRequest,
    latest: History,
    histories: Collection[History],
    get_last_issue_time: Callable[[], int | None] = lambda: None,
) -> ForecastPeriod:
    """Resolve `request` for a fleet.

    Args:
        request: The user's options.
        latest: The series whose readings end last.
        histories: All series.
        get_last_issue_time: Returns the latest issue time in the store, in epoch seconds.

    Raises:
        InputError: `request.as_of` is far in the future, or `request.days` is out of reach.
        InsufficientHistoryError: The last reading is older than `MAX_READING_AGE_SECONDS`.
    """
    clock, now, readings_end = latest.clock, get_current_time(latest), find_readings_end(latest)
    is_zone_known = clock.timezone or find_country_timezone(latest.calendar.country, now)
    # Readings that are ahead of the system's clock show that the local time is at least that late.
    if not is_zone_known and 0 < readings_end - now <= MAX_TIMEZONE_DIFFERENCE_SECONDS:
        now = readings_end
    today = int(clock.to_local_days(np.array([now]))[0])
    oldest_current_time, today_start, tomorrow_start = clock.get_day_starts(
        today + np.array([-MAX_CURRENT_AGE_DAYS, 0, 1])
    ).tolist()
    days = None if request.days is None else _parse_days(request.days, today)
    # A forecast issued at midnight is for the day that starts then, so a live one is issued later.
    earliest_live_time = today_start + MINUTE if request.horizon.is_whole_days else today_start

    def is_data_current() -> bool:
        if days and days[1] >= today:
            return True
        if clock.get_interval_start(int(latest.reading_intervals[-1]) + 1) >= oldest_current_time:
            return True
        # The load feed has stopped, but the weather feed or the store is still in daily use.
        return now - readings_end <= MAX_READING_AGE_SECONDS and (
            _has_weather_after(latest, tomorrow_start)
            or (get_last_issue_time() or 0) >= oldest_current_time
        )

    if request.as_of is not None:
        feed_time = issue_time = resolve_issue_time(latest, request.as_of)
        _reject_future_issue_time(clock, issue_time, now, readings_end)
        if parse_as_of(request.as_of) is None and not days:
            feed_time = issue_time = max(issue_time, earliest_live_time)
    else:
        # The time at which the last reading arrived, which is not after the current interval.
        current_start = clock.get_interval_start(clock.find_interval(now))
        feed_time = issue_time = min(
            readings_end + latest.data_delay_seconds, max(readings_end, current_start)
        )
        if request.horizon.is_whole_days and is_data_current():
            feed_time = max(feed_time, earliest_live_time)
            issue_time = max([feed_time, *_list_latest_vintage_times(histories, now)])
        if days:
            issue_time = min(issue_time, int(clock.get_day_starts(np.array(days))[0]))
    period = ForecastPeriod(
        clock.to_timestamp(issue_time),
        request.horizon,
        days,
        is_live=today_start <= issue_time < tomorrow_start,
        is_fixed=parse_as_of(request.as_of) is not None,
        weather_wait_seconds=max(issue_time - feed_time, 0),
    )
    period.build_schedule(latest)
    return period


def _parse_days(days: DaySelection, today: int) -> tuple[int, int]:
    """Parse the `days` option to its first and last day number. `today` is a day number."""
    bounds = days.split("..") if isinstance(days, str) else days
    bounds = list(bounds) if isinstance(bounds, Sequence) else [bounds]
    error = InputError(Message("forecasting.schedule.invalid_days", value=repr(days)))

    def parse_day(value: TimeLike) -> int:
        if (offset := RELATIVE_DAYS.get(str(value).strip().lower())) is not None:
            return today + offset
        try:
            timestamp = parse_timestamp(value, Option("days")).tz_localize(None)
        except InputError:
            raise error from None
        day, time_of_day = divmod(int(to_seconds(pd.DatetimeIndex([timestamp]))[0]), DAY)
        if time_of_day:
            raise error
        return day

    day_numbers = list(map(parse_day, bounds))
    if len(day_numbers) not in (1, 2) or day_numbers[0] > day_numbers[-1]:
        raise error
    return day_numbers[0], day_numbers[-1]


def _select_days(clock: TimeGrid, schedule: Schedule, first_day: int, last_day: int) -> Schedule:
    """Restrict a forecast with the issue time of `schedule`, of horizon 1d, to the given days."""
    issue_time = clock.format_time(int(schedule.issue_times[0]))
    scored_start = clock.get_interval_start(schedule.first_scored_intervals)
    next_day = int(clock.to_local_days(scored_start)[0])
    if first_day < next_day:
        raise InputError(Message("forecasting.schedule.days_before_issue", issue_time=issue_time))
    if (day_count := last_day + 1 - next_day) > MAX_HORIZON_DAYS:
        raise InputError(
            Message(
                "forecasting.schedule.days_too_far",
                count=day_count,
                issue_time=issue_time,
                max_days=MAX_HORIZON_DAYS,
            )
        )
    first_intervals = clock.find_next_interval(clock.get_day_starts(np.array([first_day])))
    horizon = Duration(day_count * DAY, is_whole_days=True)
    return replace(
        Schedule.from_issue_times(clock, schedule.issue_times, horizon),
        first_intervals=first_intervals,
        first_scored_intervals=first_intervals,
    )


def _reject_future_issue_time(
    clock: TimeGrid, issue_time: int, now: int, readings_end: int
) -> None:
    """Raise `InputError` if `issue_time` is far ahead of both `now` and `readings_end`."""
    if issue_time - max(now, readings_end) <= MAX_FUTURE_ISSUE_SECONDS:
        return
    is_too_old = issue_time - readings_end > MAX_READING_AGE_SECONDS
    raise InputError(
        Message(
            "forecasting.schedule.future_issue_time",
            issue_time=clock.format_time(issue_time),
            duration=describe_duration(issue_time - now),
            reading_age=Message("forecasting.schedule.year_after_reading") if is_too_old else "",
        )
    )


def _has_weather_after(history: History, epoch_seconds: int) -> bool:
    """Return whether any covariate has a value for `epoch_seconds` or later."""
    return any(
        (vintages.start >= epoch_seconds).any()
        for covariate in history.covariates
        for vintages in (covariate.observed, covariate.forecast)
    )


def _list_latest_vintage_times(histories: Collection[History], now: int) -> list[int]:
    """Return when the latest observation and forecast of each covariate became known, by `now`."""
    return [
        known_at
        for history in histories
        for covariate in history.covariates
        for vintages in (covariate.observed, covariate.forecast)
        for known_at in vintages.slice_as_of(now).known_at[-1:].tolist()
    ]
