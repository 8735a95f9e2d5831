"""The time by which an interval is shown to people: its start or its end, as in the input."""

from datetime import datetime

from loadahead.data.history import History
from loadahead.data.time_grid import HOUR, MINUTE


def get_label_offset(history: History) -> int:
    """Return the seconds from an interval's start to its label: the step if end-labeled, else 0."""
    return history.clock.step if history.is_end_labeled else 0


def format_interval_label(start: datetime, label_offset: int) -> str:
    """Format the local time `start` plus `label_offset` seconds as HH:MM on the date of `start`.

    The last interval of an end-labeled day is "24:00".
    """
    return format_time_of_day(start.hour * HOUR + start.minute * MINUTE + label_offset)


def format_time_of_day(seconds_after_midnight: int) -> str:
    """Format `seconds_after_midnight` as HH:MM, without wrapping at 24:00."""
    hour, minute = divmod(seconds_after_midnight // MINUTE, 60)
    return f"{hour:02}:{minute:02}"
