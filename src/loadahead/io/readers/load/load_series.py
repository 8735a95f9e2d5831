"""Assembly of one series' load from its slices onto a regular time grid."""

from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from loadahead.arrays import Floats, sort_unique
from loadahead.data import units
from loadahead.data.raw_series import RawSeries
from loadahead.data.regular_grid import Observations, align_to_grid, align_to_known_grid
from loadahead.data.resampling import Resampler
from loadahead.data.sampling import MIN_RUN_LENGTH, has_one_step
from loadahead.data.step_changes import Quantity
from loadahead.data.time_grid import DAY, HOUR, TimeGrid
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.columns.table_schema import SeriesSlice
from loadahead.io.readers.load.cumulative import (
    MIN_RISES_PER_FALL,
    compute_increments,
    is_cumulative,
    mask_dropouts,
)
from loadahead.io.readers.load.load_readings import LoadReadings, reject_ambiguous_fold
from loadahead.io.readers.timestamps.localization import shift_to_interval_start
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message


@dataclass(frozen=True, eq=False)
class GriddedLoad:
    """`values[i]` is the load in interval `first_interval + i` of `clock`, or NaN if missing.

    `is_end_labeled` tells whether the source's timestamps marked the ends of their intervals.
    """

    clock: TimeGrid
    first_interval: int
    values: Floats
    unit: str | None
    is_end_labeled: bool
    messages: list[Message]


def shift_slice_to_interval_start(
    series_slice: SeriesSlice, timezone: tzinfo | None, stored: RawSeries | None = None
) -> SeriesSlice:
    """Move end-labeled timestamps to the starts of their intervals.

    The `stored` series supplies the step, which a few new rows may not show.
    """
    timestamped = series_slice.timestamped
    if stored:
        timestamped = replace(timestamped, step=timestamped.step or stored.clock.step)
    timestamped = shift_to_interval_start(timestamped, series_slice.has_value, timezone)
    if timestamped is series_slice.timestamped:
        return series_slice
    return replace(series_slice, timestamped=timestamped)


def build_empty_load(stored: RawSeries, timezone: tzinfo | None) -> GriddedLoad:
    """Build a load without values on the grid of `stored`, for an update of only its weather."""
    grid = replace(stored.clock, timezone=timezone)
    return GriddedLoad(grid, 0, np.empty(0), None, stored.is_end_labeled, [])


def count_readings(slices: list[SeriesSlice]) -> int:
    """Count the non-missing values in `slices`."""
    return sum(int(series_slice.has_value.sum()) for series_slice in slices)


def build_gridded_load(
    slices: list[SeriesSlice], timezone: tzinfo | None, stored: RawSeries | None
) -> GriddedLoad:
    """Join the start-labeled `slices` of one series, in the last unit that any of them states.

    The grid is that of the `stored` series if there is one, and is otherwise inferred. Readings
    that do not fit it are resampled. A cumulative register is differenced.
    """
    source = _describe_source(slices)
    stated_units = [series_slice.unit for series_slice in slices if series_slice.unit]
    unit = stated_units[-1] if stated_units else None
    tables = [series_slice.timestamped for series_slice in slices]
    readings = LoadReadings.from_slices(slices, timezone, unit)
    starts, messages = readings.starts, list(readings.messages)
    if stored and any(timestamped.offsets is None for timestamped in tables):
        reject_ambiguous_fold(starts, stored)
    messages += [
        Message("readers.unit_converted", from_unit=stated_unit, to_unit=unit)
        for stated_unit in dict.fromkeys(stated_units)
        if stated_unit != unit
    ]
    is_end_labeled = bool(tables[-1].is_end_labeled)
    is_register = any(series_slice.is_cumulative for series_slice in slices)
    # A register is read at its timestamp, and end labels were moved back by one step.
    register_offset = int(is_end_labeled)

    known_grid = replace(stored.clock, timezone=timezone) if stored else None
    if _needs_resampling(tables, starts, known_grid):
        quantity = _get_quantity(unit or (stored.unit if stored else None), is_register)
        is_reversed = not is_register and all(table.is_end_labeled for table in tables)
        exact_readings, blank_times = readings.restore_timestamps(is_reversed or is_register)
        if not is_register:
            # The sums of a register's readings would not look like one.
            order = np.argsort(exact_readings.epoch_seconds, kind="stable")
            _reject_register(exact_readings.values[order], DAY // HOUR, slices, source)
        resampler = Resampler(source, timezone, quantity, is_reversed, known_grid)
        known_grid, starts, changes = resampler.resample(exact_readings, blank_times)
        messages += changes
        register_offset = 0
    grid, first_interval, values = (
        align_to_known_grid(starts, known_grid)
        if known_grid
        else align_to_grid(starts, source, timezone)
    )

    if is_register and len(values):
        skipped_count, values = _difference_register(values, source, stored is not None)
        first_interval += register_offset + skipped_count
        messages.append(Message("readers.register_differenced"))
    else:
        _reject_register(values, grid.slots, slices, source)
        if all(timestamped.is_end_labeled is None for timestamped in tables):
            _reject_ambiguous_labeling(slices, source, grid.step)
    values.flags.writeable = False
    return GriddedLoad(grid, first_interval, values, unit, is_end_labeled, messages)


def _describe_source(slices: list[SeriesSlice]) -> Message:
    """Name the tables of `slices`, and their series if it has a name."""
    sources = tuple(dict.fromkeys(series_slice.timestamped.table.source for series_slice in slices))
    if slices[0].series:
        return Message("readers.source.series", sources=sources, name=slices[0].series)
    return Message("common.list", items=sources)


def _needs_resampling(
    tables: list[TimestampedTable], starts: Observations, known_grid: TimeGrid | None
) -> bool:
    """Return whether the readings have several steps, or seconds that may tell them apart."""
    times = starts.epoch_seconds
    if any(np.ndim(table.label_offsets) for table in tables) and len(times) > MIN_RUN_LENGTH:
        return bool(np.ptp(times))
    return not has_one_step(times, known_grid.step if known_grid else None)


def _get_quantity(unit: str | None, is_register: bool) -> Quantity | None:
    if is_register:
        return Quantity.REGISTER
    if unit is None:
        return None
    return Quantity.ENERGY if units.is_energy_unit(unit) else Quantity.POWER


def _reject_register(
    values: Floats, values_per_day: int, slices: list[SeriesSlice], source: Message
) -> None:
    """Raise if `values`, which were not declared as a meter register, rise like one."""
    if is_cumulative(values, values_per_day):
        message = Message(
            "readers.undeclared_register", source=source, column=slices[0].load_column
        )
        raise AmbiguousInputError(message, "cumulative", [True])


def _difference_register(totals: Floats, source: Message, is_stored: bool) -> tuple[int, Floats]:
    """Return the index of the first known increment, and the increments from it to the last."""
    totals = mask_dropouts(totals)
    fall_count = (np.diff(totals) < 0).sum()
    if is_stored and fall_count > max(len(totals) / MIN_RISES_PER_FALL, 1):
        raise InputError(Message("readers.stored_register_falls", source=source))
    if fall_count > max(len(totals) / 4, 1):
        raise InputError(Message("readers.register_falls", source=source))
    increments = compute_increments(totals)
    valid_indices = np.flatnonzero(np.isfinite(increments))
    if is_stored and len(valid_indices) < 1:
        raise InputError(Message("readers.stored_register_too_short", source=source))
    if not is_stored and len(valid_indices) < 2:
        raise InputError(Message("readers.register_too_short", source=source))
    return int(valid_indices[0]), increments[valid_indices[0] : valid_indices[-1] + 1]


def _reject_ambiguous_labeling(slices: list[SeriesSlice], source: Message, step: int) -> None:
    """Raise if the readings run from one `step` after midnight to midnight, as end labels do."""
    columns = [(rows.timestamped.local_seconds, rows.has_value) for rows in slices]
    last_time = max(
        times.max(where=mask, initial=np.iinfo(np.int64).min) for times, mask in columns
    )
    if last_time % DAY:
        return
    first_times = sort_unique(np.concatenate([times[mask] for times, mask in columns]))[:2]
    # After resampling, the first readings may have another step.
    if first_times[0] % DAY in (step, *np.diff(first_times).clip(max=step)):
        message = Message("readers.ambiguous_labeling", source=source)
        raise AmbiguousInputError(message, "stamps", ["start", "end"])
