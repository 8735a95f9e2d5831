"""Alignment of timestamped readings to a regular grid, with errors that name the invalid row."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.durations import describe_duration
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.messages import Message, Text

MAX_HISTORY_YEARS = 30
# Up to MAX_ISOLATED_READINGS readings that are further than this from all the others indicate a
# mistyped year, rather than a meter that resumed after an outage.
ISOLATION_GAP_SECONDS = 330 * DAY
MAX_ISOLATED_READINGS = 3
# Daylight saving time (DST) ends only in spring or fall, depending on the hemisphere, and at night.
DST_END_MONTHS = (2, 3, 4, 5, 9, 10, 11)
DST_END_HOURS = (23, 0, 1, 2, 3)


@dataclass(frozen=True, eq=False)
class Observations:
    """Timestamped values, in any order and with none missing.

    Attributes:
        epoch_seconds: The time of each value.
        values: The values.
        describe_row: Maps an index to the location of that value, for error messages. A row of a
            table is a `Message` whose parameter `source` identifies the table.
    """

    epoch_seconds: Ints
    values: Floats
    describe_row: Callable[[int], Text]

    def select_rows(self, indices: Ints) -> Observations:
        """Return the observations at `indices`, in that order."""
        return Observations(
            self.epoch_seconds[indices],
            self.values[indices],
            lambda index: self.describe_row(int(indices[index])),
        )

    @classmethod
    def concatenate(cls, parts: list[Observations]) -> Observations:
        """Join `parts` in order, preserving the location of each row."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0] + [len(part.values) for part in parts])

        def describe_row(index: int) -> Text:
            part_index = int(np.searchsorted(offsets, index, side="right")) - 1
            return parts[part_index].describe_row(index - int(offsets[part_index]))

        epoch_seconds = np.concatenate([part.epoch_seconds for part in parts])
        return cls(epoch_seconds, np.concatenate([part.values for part in parts]), describe_row)


def compute_mode(values: Ints) -> int:
    """Return the most frequent of `values`, or the smallest such value in a tie."""
    unique_values, counts = np.unique(values, return_counts=True)
    return int(unique_values[counts.argmax()])


def deduplicate_observations(
    observations: Observations, quantity: Text, timezone: tzinfo | None, issue_times: Ints | None
) -> Ints:
    """Return the indices that sort `observations` by issue time and time, without duplicates.

    Args:
        observations: The rows to sort.
        quantity: The name of the measured quantity, for the error message.
        timezone: The time zone of the series, or None if it is timezone-naive.
        issue_times: The issue time of each row, or None if there is only one vintage.

    Raises:
        InputError: Two rows have the same time and issue time, but different values.
    """
    times = observations.epoch_seconds
    if issue_times is None:
        issue_times = np.zeros_like(times)
    order = np.lexsort((times, issue_times))
    is_duplicate = (np.diff(times[order]) == 0) & (np.diff(issue_times[order]) == 0)
    conflicts = np.flatnonzero(is_duplicate & (np.diff(observations.values[order]) != 0))
    if len(conflicts):
        is_widespread = len(conflicts) > 1 and 4 * len(conflicts) >= len(order)
        pair = observations.select_rows(order[conflicts[0] : conflicts[0] + 2])
        raise _build_conflict_error(
            pair, quantity, timezone, times[order[conflicts]], is_widespread
        )
    return np.delete(order, np.flatnonzero(is_duplicate) + 1)


def align_to_grid(
    readings: Observations, source: Text, timezone: tzinfo | None
) -> tuple[TimeGrid, int, Floats]:
    """Infer the step and phase of the load `readings`, and align them to that grid.

    Args:
        readings: The load readings, with times that mark interval starts and lie on one grid.
        source: The name of their tables, for error messages.
        timezone: The time zone of the grid, or None if it is timezone-naive.

    Returns:
        The grid, the first reading's interval, and the load of each interval from the first
        reading to the last, with NaN in gaps.
    """
    if (readings.epoch_seconds[1:] <= readings.epoch_seconds[:-1]).any():
        readings = sort_load_readings(readings, timezone)
    times, gaps = readings.epoch_seconds, np.diff(readings.epoch_seconds)
    if not len(gaps):
        raise InputError(Message("data.grid.too_few_readings", source=source))
    is_evenly_spaced = gaps.min() == gaps.max()
    step = compute_mode(gaps[:1] if is_evenly_spaced else gaps)
    if step > HOUR:
        raise build_step_error(step, source)
    grid = TimeGrid(step, int(times[0] % step), timezone)
    check_time_span(readings, grid)
    if is_evenly_spaced:
        return grid, grid.find_interval(int(times[0])), readings.values.copy()
    return _fill_grid(readings, grid)


def align_to_known_grid(
    readings: Observations, grid: TimeGrid, max_isolated_count: int = 0
) -> tuple[TimeGrid, int, Floats]:
    """Align `readings` to a store's `grid`, with the same result as `align_to_grid`.

    The readings may be few and far apart, since they add to stored ones. A group of at most
    `max_isolated_count` readings that is far from all the others is rejected.
    """
    if not len(readings.values):
        return grid, 0, np.empty(0)
    readings = sort_load_readings(readings, grid.timezone)
    if len(off_grid := np.flatnonzero(readings.epoch_seconds % grid.step != grid.phase)):
        raise build_off_grid_error(readings, grid, int(off_grid[0]))
    check_time_span(readings, grid, max_isolated_count)
    return _fill_grid(readings, grid)


def sort_load_readings(readings: Observations, timezone: tzinfo | None) -> Observations:
    """Sort `readings` by time and drop duplicates."""
    quantity = Message("data.grid.load_quantity")
    return readings.select_rows(deduplicate_observations(readings, quantity, timezone, None))


def _fill_grid(readings: Observations, grid: TimeGrid) -> tuple[TimeGrid, int, Floats]:
    """Scatter sorted `readings` into an array with one element for each interval."""
    intervals = grid.find_interval(readings.epoch_seconds)
    values = np.full(intervals[-1] - intervals[0] + 1, np.nan)
    values[intervals - intervals[0]] = readings.values
    return grid, int(intervals[0]), values


def build_step_error(step: int, source: Text) -> InputError:
    """Build the error for readings whose `step`, in seconds, is longer than an hour."""
    spacing = describe_duration(step)
    return InputError(Message("data.grid.invalid_step", source=source, spacing=spacing))


def build_off_grid_error(readings: Observations, grid: TimeGrid, index: int) -> InputError:
    """Build the error for the reading at `index`, which is off a store's `grid`."""
    reading = _describe_reading(readings, grid, index)
    return InputError(
        Message("data.grid.off_store_grid", reading=reading, minutes=grid.step // MINUTE)
    )


def check_time_span(
    readings: Observations, grid: TimeGrid, max_isolated_count: int = MAX_ISOLATED_READINGS
) -> None:
    """Raise if the sorted `readings` have an isolated group at either end, or span too long."""
    times = readings.epoch_seconds
    gaps = np.diff(times)
    for index in np.flatnonzero(gaps > ISOLATION_GAP_SECONDS).tolist():
        count_before, count_after = index + 1, len(times) - index - 1
        if min(count_before, count_after) <= max_isolated_count:
            isolated_index = index if count_before < count_after else index + 1
            raise InputError(
                Message(
                    "data.grid.isolated_reading",
                    reading=_describe_reading(readings, grid, isolated_index),
                    distance=describe_duration(int(gaps[index])),
                )
            )
    if times[-1] - times[0] > MAX_HISTORY_YEARS * 366 * DAY:
        raise InputError(
            Message(
                "data.grid.history_too_long",
                reading=_describe_reading(readings, grid, len(times) - 1),
                max_years=MAX_HISTORY_YEARS,
                first_row=readings.describe_row(0),
            )
        )


def _describe_reading(readings: Observations, grid: TimeGrid, index: int) -> Message:
    """Describe a reading by its row and local time, with seconds only if they are nonzero."""
    timestamp = grid.to_timestamp(int(readings.epoch_seconds[index]))
    time = timestamp.strftime("%Y-%m-%d %H:%M:%S" if timestamp.second else "%Y-%m-%d %H:%M")
    return Message("data.grid.reading", row=readings.describe_row(index), time=time)


def _build_conflict_error(
    pair: Observations,
    quantity: Text,
    timezone: tzinfo | None,
    conflict_times: Ints,
    is_widespread: bool,
) -> InputError:
    """Build the error for two different values at one time, with the most likely fix.

    Args:
        pair: The two rows of the first conflict.
        quantity: The name of the measured quantity.
        timezone: The time zone of the series, or None if it is timezone-naive.
        conflict_times: The epoch seconds of all conflicts.
        is_widespread: Whether so many rows conflict that they probably belong to several series.
    """
    time, grid = int(pair.epoch_seconds[0]), TimeGrid(MINUTE, timezone=timezone)
    first_row, second_row = pair.describe_row(0), pair.describe_row(1)
    conflict = Message(
        "data.conflict.values",
        first_row=first_row,
        second_row=second_row,
        quantity=quantity,
        time=grid.format_time(time),
        first_value=float(pair.values[0]),
        second_value=float(pair.values[1]),
    )
    if is_widespread:
        return AmbiguousInputError(
            Message("data.conflict.several_series", conflict=conflict), "series"
        )
    if _get_row_source(first_row) != _get_row_source(second_row) and len(conflict_times) > 1:
        return InputError(
            Message(
                "data.conflict.overlapping_tables", conflict=conflict, count=len(conflict_times)
            )
        )
    if timezone is None and _is_possible_dst_end(time, conflict_times):
        return AmbiguousInputError(Message("data.conflict.dst_end", conflict=conflict), "timezone")
    if _is_near_dst_transition(time, grid):
        return AmbiguousInputError(
            Message("data.conflict.end_labeled", conflict=conflict), "stamps", ["start", "end"]
        )
    return InputError(Message("data.conflict.duplicate_row", conflict=conflict))


def _get_row_source(row: Text) -> Text | None:
    """Return the table of a result of `Observations.describe_row`, or None if it has none."""
    return row.parameters.get("source") if isinstance(row, Message) else None


def _is_possible_dst_end(local_seconds: int, conflict_times: Ints) -> bool:
    """Return whether a timezone-naive conflict could be the hour that repeats when DST ends."""
    timestamp = TimeGrid(MINUTE).to_timestamp(local_seconds)
    elapsed_seconds = conflict_times - local_seconds
    lasts_over_one_hour = ((elapsed_seconds >= HOUR) & (elapsed_seconds < DAY)).any()
    return (
        timestamp.month in DST_END_MONTHS
        and timestamp.hour in DST_END_HOURS
        and not lasts_over_one_hour
    )


def _is_near_dst_transition(epoch_seconds: int, grid: TimeGrid) -> bool:
    """Return whether the UTC offset changes within two hours of `epoch_seconds`."""
    window = epoch_seconds + np.array([-2, 2]) * HOUR
    return bool(np.ptp(grid.to_local_seconds(window) - window))
