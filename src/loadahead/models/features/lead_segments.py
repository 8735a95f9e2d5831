"""Splitting of tasks into segments of lead times, each of which has separate regressions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from loadahead.arrays import Bools, Ints, concatenate_ranges
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.protocol import Task, stack_task_spans

# A segment is predicted and calibrated without a covariate that lacks more than this fraction.
MAX_MISSING_FRACTION = 0.25


@dataclass(frozen=True)
class LeadSegment:
    """The leads in `range(start, stop)`: on one local day, and in one 24-hour span of lead time.

    The *origin* is the end of the last reading, and a *lead* is a number of slots after it. A late
    data feed therefore only lengthens the leads, and gets their errors and prediction intervals.
    """

    origin_slot: int
    """The origin's slot within its local day."""
    start: int
    stop: int
    latency_seconds: int
    """The time from the origin to the issue time."""
    missing_covariates: frozenset[str]
    """The names of the covariates that are unavailable for these leads."""


@dataclass(frozen=True, eq=False)
class TaskSegment:
    """The intervals of one task that lie in `segment`."""

    segment: LeadSegment
    day: int
    """The local day number of the origin."""
    row_slice: slice
    """Their rows among the concatenated intervals of all tasks."""
    leads: Ints
    """The lead of each interval, in slots."""


def split_tasks(series: ScaledSeries, tasks: Sequence[Task]) -> Iterator[TaskSegment]:
    """Split `tasks` at local midnights, every 24 hours of lead time, and where a covariate ends."""
    history, slots_per_day = series.history, series.slots
    issue_times, start_intervals, stop_intervals = stack_task_spans(tasks)
    intervals, task_indices = concatenate_ranges(start_intervals, stop_intervals)
    origins = history.clock.to_local_slots(history.find_last_readings(issue_times)) + 1
    latencies = issue_times - series.to_epoch_seconds(origins - 1) - series.step
    # When daylight saving ends, a target's local slot can precede the origin. It gets lead 0.
    all_leads = np.maximum(history.clock.to_local_slots(intervals) - origins[task_indices], 0)
    gap_masks = history.find_weather_gaps(issue_times, start_intervals, stop_intervals)

    midnights_passed = (all_leads + origins[task_indices] % slots_per_day) // slots_per_day
    segment_indices = all_leads // slots_per_day + midnights_passed
    boundaries = np.flatnonzero((np.diff(segment_indices) != 0) | (np.diff(task_indices) != 0)) + 1
    for start_row, stop_row in pairwise([0, *boundaries.tolist(), len(intervals)]):
        task_index = task_indices[start_row]
        origin_day, origin_slot = divmod(int(origins[task_index]), slots_per_day)
        first_gap_rows = {
            start_row + int(gap_masks[name][start_row:stop_row].argmax())
            for name in _find_missing_covariates(gap_masks, slice(start_row, stop_row))
        }
        for row_bounds in pairwise(sorted({start_row, stop_row, *first_gap_rows})):
            rows = slice(*row_bounds)
            leads = all_leads[rows]
            segment = LeadSegment(
                origin_slot=origin_slot,
                start=int(leads.min()),
                stop=int(leads.max()) + 1,
                latency_seconds=int(latencies[task_index]),
                missing_covariates=_find_missing_covariates(gap_masks, rows),
            )
            yield TaskSegment(segment, origin_day, rows, leads)


def _find_missing_covariates(gap_masks: Mapping[str, Bools], rows: slice) -> frozenset[str]:
    return frozenset(
        name for name, is_gap in gap_masks.items() if is_gap[rows].mean() > MAX_MISSING_FRACTION
    )
