"""The regular time grid of a series, and the parsing of timestamps that a user passes.

Time is represented by integers throughout:

- *epoch seconds*: seconds since 1970-01-01 in UTC, or in local time if the series is
  timezone-naive;
- *local seconds*: seconds since 1970-01-01 in local time, which jump at a daylight saving time
  (DST) transition;
- *interval*: the index of one step on the regular grid of epoch seconds;
- *day number*: local days since 1970-01-01;
- *slot*: the index of one step within a local day.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints
from loadahead.data.zone_rules import apply_packaged_rules
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.messages import Message, Option, Text

# Lengths in seconds.
MINUTE = 60
HOUR = 3600
DAY = 86400

YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
MIN_YEAR, MAX_YEAR = 1900, 3000

type TimeLike = str | date | datetime | np.datetime64


def to_seconds(timestamps: pd.DatetimeIndex | pd.Series) -> Ints:
    """Convert timezone-aware timestamps to epoch seconds, or naive ones to local seconds."""
    return pd.DatetimeIndex(timestamps).as_unit("s").to_numpy("datetime64[s]").astype(np.int64)


def to_naive_timestamps(local_seconds: Ints) -> pd.DatetimeIndex:
    """Convert local seconds to timezone-naive timestamps with microsecond resolution."""
    return pd.DatetimeIndex(local_seconds.astype("datetime64[s]")).as_unit("us")


def parse_timestamp(value: TimeLike, name: Option | Text) -> pd.Timestamp:
    """Parse a time that a user passed. Text must begin with the year, since 01/02 is ambiguous.

    Raises:
        InputError: `value` is not a time. The message refers to it as `name`.
    """
    timestamp = _coerce_timestamp(value)
    if timestamp is not None:
        return timestamp
    if name == Option("as_of"):
        raise InputError(Message("data.time.invalid_as_of", name=name, value=repr(value)))
    raise InputError(Message("data.time.invalid_timestamp", name=name, value=repr(value)))


def parse_day_number(value: TimeLike, name: Option | Text | None = None) -> int:
    """Parse a time as `parse_timestamp` does, and return the day number of its date.

    The date is the one written in `value`, with no time zone conversion.
    """
    timestamp = _coerce_timestamp(value)
    if timestamp is None:
        name = name or Message("data.time.date_name")
        raise InputError(Message("data.time.invalid_date", name=name, value=repr(value)))
    return int(to_seconds(pd.DatetimeIndex([timestamp.date()]))[0] // DAY)


def _coerce_timestamp(value: TimeLike) -> pd.Timestamp | None:
    """Return `value` as a timestamp, or None if it is invalid or its year is out of range."""
    try:
        if isinstance(value, str):
            iso_text = YEAR_FIRST.sub(
                lambda match: "{}-{:0>2}-{:0>2}".format(*match.groups()), value.strip()
            )
            timestamp = pd.Timestamp(datetime.fromisoformat(iso_text))
        else:
            # Numbers are rejected, because pandas would read them as nanoseconds since 1970.
            timestamp = pd.Timestamp(value) if isinstance(value, date | np.datetime64) else None
    except ValueError:
        return None
    if pd.isna(timestamp) or not MIN_YEAR <= timestamp.year <= MAX_YEAR:
        return None
    return timestamp


@dataclass(frozen=True)
class TimeGrid:
    """A regular grid on which interval `i` starts at `phase + i * step` epoch seconds.

    Attributes:
        step: The length of an interval in seconds. It divides 24 hours.
        phase: The offset of the grid in seconds.
        timezone: The local time zone, or None for a timezone-naive series. A named zone gets
            the rules of the `tzdata` package.
    """

    step: int
    phase: int = 0
    timezone: tzinfo | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "timezone", apply_packaged_rules(self.timezone))

    def __reduce__(self) -> tuple[type[TimeGrid], tuple[int, int, tzinfo | None]]:
        """Unpickle through `__post_init__`, since another machine may have other zone rules."""
        return TimeGrid, (self.step, self.phase, self.timezone)

    @property
    def slots(self) -> int:
        """The number of intervals in 24 hours."""
        return DAY // self.step

    def get_interval_start[T: (int, Ints)](self, interval: T) -> T:
        """Return the epoch seconds at which `interval` starts."""
        return interval * self.step + self.phase

    def find_interval[T: (int, Ints)](self, epoch_seconds: T) -> T:
        """Return the interval that contains `epoch_seconds`: the first that has not ended."""
        return (epoch_seconds - self.phase) // self.step

    def find_next_interval[T: (int, Ints)](self, epoch_seconds: T) -> T:
        """Return the first interval that starts at or after `epoch_seconds`."""
        return -((self.phase - epoch_seconds) // self.step)

    def to_timestamps(self, epoch_seconds: Ints) -> pd.DatetimeIndex:
        """Convert epoch seconds to timestamps in the grid's time zone, if it has one."""
        naive = to_naive_timestamps(epoch_seconds)
        if self.timezone is None:
            return naive
        return naive.tz_localize("UTC").tz_convert(self.timezone)

    def to_timestamp(self, epoch_seconds: int) -> pd.Timestamp:
        """Convert one time as `to_timestamps` does."""
        return self.to_timestamps(np.array([epoch_seconds]))[0]

    def format_time(self, epoch_seconds: int) -> str:
        """Format a time for a message, as local `YYYY-MM-DD HH:MM`."""
        return f"{self.to_timestamp(epoch_seconds):%Y-%m-%d %H:%M}"

    def to_local_seconds(self, epoch_seconds: Ints) -> Ints:
        """Convert epoch seconds to local seconds."""
        if self.timezone is None:
            return epoch_seconds
        return to_seconds(self.to_timestamps(epoch_seconds).tz_localize(None))

    def localize_seconds(self, local_seconds: Ints, fold: Bools | None = None) -> Ints:
        """Convert local seconds to epoch seconds.

        A time that a DST transition repeats is its first occurrence, or its second where `fold` is
        true. A time that a transition skips is shifted forward to the transition.
        """
        if self.timezone is None:
            return local_seconds
        is_first_occurrence = np.ones(len(local_seconds), bool) if fold is None else ~fold
        return to_seconds(
            to_naive_timestamps(local_seconds).tz_localize(
                self.timezone, ambiguous=is_first_occurrence, nonexistent="shift_forward"
            )
        )

    def to_local_days(self, epoch_seconds: Ints) -> Ints:
        """Convert epoch seconds to day numbers."""
        return self.to_local_seconds(epoch_seconds) // DAY

    def to_local_slots(self, intervals: Ints) -> Ints:
        """Convert intervals to local slot indices, `day_number * slots + slot`."""
        return self.to_local_seconds(self.get_interval_start(intervals)) // self.step

    def get_day_starts(self, day_numbers: Ints) -> Ints:
        """Return the epoch seconds at which each local day starts."""
        return self.localize_seconds(day_numbers * DAY)

    def localize_timestamps(self, timestamps: pd.DatetimeIndex, name: Option | Text) -> Ints:
        """Convert timestamps to epoch seconds, reading timezone-naive ones as local time.

        Timezone-aware timestamps need a grid with a time zone; the error refers to them as `name`.
        """
        if timestamps.tz is None:
            return self.localize_seconds(to_seconds(timestamps))
        self.require_timezone(name)
        return to_seconds(timestamps)

    def require_timezone(self, name: Option | Text) -> None:
        """Raise if the grid is timezone-naive. `name` is the input that has a UTC offset."""
        if self.timezone is None:
            raise AmbiguousInputError(Message("data.time.naive_load", name=name), "timezone")
