"""Series that are switched off: their load has been zero for over a week, and is forecast at zero.

Cleaning flags such zeros as a drop-out, so a model would otherwise forecast the earlier load.
"""

from dataclasses import dataclass

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.cleaning.fault_flags import DROPOUT, FAULT_NAMES
from loadahead.data.history import History
from loadahead.models.protocol import Task

MAX_ZERO_DAYS = 7


@dataclass(frozen=True)
class ZeroModel:
    """Replaces every model while a series is switched off."""

    def fit(self, history: History, task: Task) -> None:
        return None

    def update(self, state: None, history: History) -> None:
        return None

    def predict(self, state: None, task: Task) -> Floats:
        return np.zeros((task.stop_interval - task.first_interval, len(task.quantiles)))


def measure_switch_off_seconds(history: History, issue_times: Ints) -> Ints:
    """Return how long before each of the ascending `issue_times` the series was switched off.

    The result is 0 unless the known readings end in a run of zeros that began over `MAX_ZERO_DAYS`
    before the load cutoff, and has at least half that many days of readings. The noise of a meter
    that is flagged as a drop-out counts as zero.
    """
    clock, intervals = history.clock, history.reading_intervals
    durations = np.zeros_like(issue_times)
    min_length = MAX_ZERO_DAYS * clock.slots
    if 2 * len(intervals) < min_length:
        return durations
    cutoffs = history.get_load_cutoff(issue_times)
    for indices in history.group_issue_times(issue_times):
        is_zero = _find_zero_readings(history, int(cutoffs[indices[-1]]))
        stop_intervals = clock.find_interval(cutoffs[indices])
        run_stops = np.searchsorted(intervals, stop_intervals)
        # A run can start at the first reading, or after any nonzero one.
        possible_starts = np.append(0, np.flatnonzero(~is_zero) + 1)
        run_starts = possible_starts[np.searchsorted(possible_starts, run_stops, "right") - 1]
        start_intervals = intervals.take(run_starts, mode="clip")
        is_off = (2 * (run_stops - run_starts) >= min_length) & (
            stop_intervals - start_intervals > min_length
        )
        ages = issue_times[indices] - clock.get_interval_start(start_intervals)
        durations[indices] = np.where(is_off, ages, 0)
    return durations


def is_switched_off(history: History, issue_time: int) -> bool:
    """Return whether the series is switched off at `issue_time`, in epoch seconds."""
    return bool(measure_switch_off_seconds(history, np.array([issue_time]))[0])


def find_valid_readings_end(history: History, issue_time: int) -> int | None:
    """Return the end of the last valid reading known at `issue_time`, or None if there is none.

    The zeros of a series that is switched off are valid.
    """
    known = history if is_switched_off(history, issue_time) else history.slice_as_of(issue_time)
    if not len(known.reading_intervals):
        return None
    last_interval = int(known.find_last_readings(np.array([issue_time]))[0])
    return history.clock.get_interval_start(last_interval + 1)


def _find_zero_readings(history: History, cutoff: int) -> Bools:
    """Return which of `history.reading_intervals` are zero, or flagged at `cutoff` as drop-outs."""
    is_zero = history.get_load(history.reading_intervals) == 0
    if history.cleaner:
        faults = history.cleaner.get_faults(cutoff)
        is_zero |= np.isin(history.reading_intervals, faults.index[faults == FAULT_NAMES[DROPOUT]])
    return is_zero
