"""The test periods of a study."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np
import pandas as pd

from loadahead.arrays import Ints
from loadahead.data.history import History
from loadahead.data.time_grid import (
    DAY,
    TimeLike,
    parse_day_number,
    parse_timestamp,
    to_naive_timestamps,
)
from loadahead.errors import InputError
from loadahead.messages import Message

MIN_STUDY_DAYS = 21
# If the history is shorter than a paper's, this fraction of it is the test period.
MAX_TEST_FRACTION = 1 / 3
# A default period needs readings in this fraction of its intervals, with and without its training.
MIN_FILLED_FRACTION = 0.9

# How errors refer to a period's bounds, which are one option in Python and two on the command line.
START_NAME = Message("studies.period.start_name")
END_NAME = Message("studies.period.end_name")

type PeriodBounds = tuple[TimeLike, TimeLike | None]
"""The first and last day that a user requested. None as the last gives the paper's length."""


@dataclass(frozen=True)
class Period:
    """The local days from `first` to `last` inclusive, both timezone-naive midnights."""

    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def from_dates(
        cls, start: TimeLike, end: TimeLike | None, default_day_count: int, history: History
    ) -> Self:
        """Parse the bounds. With no `end`, take `default_day_count` days, or all that remain."""
        first = pd.Timestamp(parse_timestamp(start, START_NAME).date())
        if end is None:
            default_last = first + pd.Timedelta(days=default_day_count - 1)
            last_reading_date = pd.Timestamp(history.span[-1].date())
            return cls(first, max(first, min(default_last, last_reading_date)))
        return cls(first, pd.Timestamp(parse_timestamp(end, END_NAME).date()))

    @property
    def day_count(self) -> int:
        """The number of days in the period."""
        return (self.last - self.first).days + 1

    @property
    def message(self) -> Message:
        """The date range, for translation."""
        return Message(
            "studies.period.range", first=f"{self.first:%Y-%m-%d}", last=f"{self.last:%Y-%m-%d}"
        )

    @override
    def __str__(self) -> str:
        return self.message.render()

    def get_intervals(self, history: History, days_before: int = 0) -> Ints:
        """Return the interval indices of the period, and of `days_before` days that precede it."""
        day_bounds = np.array(
            [parse_day_number(self.first) - days_before, parse_day_number(self.last) + 1]
        )
        clock = history.clock
        return np.arange(*clock.find_next_interval(clock.get_day_starts(day_bounds)))


def list_candidate_periods(history: History, test_days: int, train_days: int) -> list[Period]:
    """Split the last year into periods of `test_days`, and return the usable ones, latest first.

    A period is usable if it and the `train_days` before it have enough readings. If none is, the
    latest period is returned.
    """
    clock = history.clock
    # The start of the first reading, and the end of the last.
    first_day, stop_day = clock.to_local_days(
        clock.get_interval_start(history.reading_intervals[[0, -1]] + np.arange(2))
    )
    day_count = int(stop_day - first_day)
    if day_count < MIN_STUDY_DAYS:
        raise InputError(
            Message("studies.error.too_few_days", required=MIN_STUDY_DAYS, count=day_count)
        )
    test_days = min(test_days, int(MAX_TEST_FRACTION * day_count))
    stop_days = np.arange(stop_day, stop_day - 365, -test_days)
    first_dates = to_naive_timestamps((stop_days - test_days) * DAY)
    last_dates = to_naive_timestamps((stop_days - 1) * DAY)
    periods = [Period(first, last) for first, last in zip(first_dates, last_dates, strict=True)]

    def has_enough_readings(period: Period) -> bool:
        return all(
            np.isfinite(history.get_load(period.get_intervals(history, days_before))).mean()
            >= MIN_FILLED_FRACTION
            for days_before in (0, train_days)
        )

    return list(filter(has_enough_readings, periods)) or periods[:1]
