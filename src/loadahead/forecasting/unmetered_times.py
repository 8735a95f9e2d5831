"""Times of the day or of the week at which a series has no readings to learn from."""

import numpy as np

from loadahead.arrays import Bools, Ints
from loadahead.data.history import History

# A time is unmetered if it has no reading in this many of the latest cycles that have any.
RECENT_DAY_COUNT, RECENT_WEEK_COUNT = 28, 8
# With readings in fewer weeks, an empty time of the week may be an ordinary gap.
MIN_WEEK_COUNT = 5


def find_unmetered_times(
    history_as_of: History, last_intervals: Ints, target_intervals: Ints
) -> tuple[Bools, Bools]:
    """Find the rows whose local time of day, or else time of the week, has no recent reading.

    Args:
        history_as_of: A cleaned history, which may extend past `last_intervals`.
        last_intervals: For each row, the last valid reading known at its issue time.
        target_intervals: For each row, the interval that is forecast.

    Returns:
        Two masks of shape (rows,), for the time of day and for the time of the week.
    """
    clock, intervals = history_as_of.clock, history_as_of.reading_intervals
    last_indices = np.searchsorted(intervals, last_intervals)
    # This many readings span at least the cycles that are examined.
    first_index = max(int(last_indices.min()) - 7 * (RECENT_WEEK_COUNT + 1) * clock.slots, 0)
    reading_slots = clock.to_local_slots(intervals[first_index:])
    last_indices -= first_index
    target_slots = clock.to_local_slots(target_intervals)

    def find_unmetered_rows(cycle_length: int, recent_count: int, min_count: int) -> Bools:
        cycles, positions = np.divmod(reading_slots, cycle_length)
        cycle_ranks = np.cumsum(np.diff(cycles, prepend=cycles[0]) != 0)
        # Sorted by position in the cycle and then by time, to find each row's latest reading.
        keys = np.sort(positions * len(positions) + np.arange(len(positions)))
        base_keys = target_slots % cycle_length * len(positions)
        latest_keys = np.append(-1, keys)[np.searchsorted(keys, base_keys + last_indices, "right")]
        last_ranks = cycle_ranks[last_indices]
        ages = last_ranks - cycle_ranks[latest_keys % len(positions)]
        return ((latest_keys < base_keys) | (ages >= recent_count)) & (last_ranks + 1 >= min_count)

    is_daily = find_unmetered_rows(clock.slots, RECENT_DAY_COUNT, 1)
    is_weekly = find_unmetered_rows(7 * clock.slots, RECENT_WEEK_COUNT, MIN_WEEK_COUNT)
    return is_daily, is_weekly & ~is_daily
