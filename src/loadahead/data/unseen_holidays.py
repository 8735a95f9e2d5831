"""Holidays from a user's calendar whose effect on the load is not yet known."""

import numpy as np

from loadahead.arrays import Bools, Ints
from loadahead.data.history import History
from loadahead.data.time_grid import parse_day_number


def find_unseen_holidays(history: History, cutoffs: Ints, intervals: Ints) -> dict[str, Bools]:
    """Find the forecast rows on a custom holiday whose name has no earlier example.

    Such a day is forecast like a public holiday, whatever its true effect. An example is a day of
    that name with at least half of its readings. A weekend day is no example for a weekday.

    Args:
        history: The load and its calendar.
        cutoffs: For each row, the epoch seconds up to which the load is known.
        intervals: For each row, the interval that it forecasts.

    Returns:
        A mask of the rows for each name that applies to any.
    """
    custom_holidays, clock = history.calendar.find_custom_holidays(), history.clock
    if not custom_holidays:
        return {}
    target_days = clock.to_local_days(clock.get_interval_start(intervals))
    reading_starts = clock.get_interval_start(history.reading_intervals)
    reading_days = clock.to_local_days(reading_starts)

    masks: dict[str, Bools] = {}
    # The time at which the first example became known, by name and by whether it is on a weekend.
    example_times: dict[tuple[str, bool], int] = {}
    for day, name in sorted(custom_holidays.items()):
        day_number = parse_day_number(day)
        is_weekend = bool(history.calendar.get_day_table(day, day)["weekend"].iloc[0])
        is_unseen = target_days == day_number
        for key in {(name, False), (name, is_weekend)} & example_times.keys():
            is_unseen &= cutoffs < example_times[key]
        if is_unseen.any():
            masks[name] = masks.get(name, False) | is_unseen
        first, stop = np.searchsorted(reading_days, [day_number, day_number + 1])
        if (index := first + (clock.slots - 1) // 2) < stop:
            example_times.setdefault((name, is_weekend), int(reading_starts[index]) + clock.step)
    return masks
