"""Parsing and formatting of durations such as `15min`, `4h` and `7d`."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Self, override

from loadahead.data.time_grid import DAY, HOUR, MINUTE
from loadahead.errors import InputError
from loadahead.messages import Message, Option, Text

SECONDS_PER_UNIT = frozendict({"min": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY})
DURATION_PATTERN = re.compile(r"([1-9]\d{0,6}) ?(min|h|d|w)")


@dataclass(frozen=True)
class Duration:
    """A length of time.

    Attributes:
        seconds: The nominal length, counting a day as 24 hours.
        is_whole_days: Whether it counts local days. `1d` has 23 or 25 hours at a daylight saving
            time transition, whereas `24h` is always 24 hours.
    """

    seconds: int
    is_whole_days: bool

    @classmethod
    def parse(cls, value: str | timedelta, name: Option | Text) -> Self:
        """Parse a duration of at least one minute. An error refers to `value` as `name`."""
        if isinstance(value, timedelta):
            seconds = int(value.total_seconds())
            if seconds >= MINUTE:
                return cls(seconds, seconds % DAY == 0)
        elif match := DURATION_PATTERN.fullmatch(str(value).strip().lower()):
            unit_seconds = SECONDS_PER_UNIT[match[2]]
            return cls(int(match[1]) * unit_seconds, unit_seconds >= DAY)
        raise InputError(Message("data.time.invalid_duration", name=name, value=repr(value)))

    @override
    def __str__(self) -> str:
        unit = "d" if self.is_whole_days else "min" if self.seconds % HOUR else "h"
        return f"{self.seconds // SECONDS_PER_UNIT[unit]}{unit}"


def parse_optional_duration(value: str | timedelta | None, name: Option | Text) -> Duration | None:
    """Parse `value` as `Duration.parse` does, or return None if it is None."""
    return None if value is None else Duration.parse(value, name)


def describe_duration(seconds: int) -> Message:
    """Describe `seconds` in the largest unit that fits twice, such as "45 minutes" or "3 days"."""
    for unit, unit_seconds in (("years", 365 * DAY), ("days", DAY), ("hours", HOUR)):
        if seconds >= 2 * unit_seconds:
            return Message(f"common.duration.{unit}", count=round(seconds / unit_seconds))
    return Message("common.duration.minutes", count=round(seconds / MINUTE))
