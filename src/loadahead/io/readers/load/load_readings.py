"""Conversion of one series' slices to readings in one unit, at epoch seconds."""

from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data import units
from loadahead.data.raw_series import RawSeries
from loadahead.data.regular_grid import Observations
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.errors import InputError
from loadahead.io.readers.columns.table_schema import SeriesSlice
from loadahead.io.readers.timestamps.localization import (
    get_rounded_seconds,
    is_nonexistent_time,
    localize_timestamps,
)
from loadahead.messages import Message, Severity


@dataclass(frozen=True, eq=False)
class LoadReadings:
    """The rows of one series, from all of its tables.

    Attributes:
        rows: The start of each row's interval, to the minute, and its load or NaN.
        is_valid: Whether each row has a load, at a time that exists.
        label_offsets: The timestamp of each row as it is written, minus its start.
        messages: A warning if readings were omitted.
    """

    rows: Observations
    is_valid: Bools
    label_offsets: Ints
    messages: list[Message]

    @classmethod
    def from_slices(
        cls, slices: list[SeriesSlice], timezone: tzinfo | None, unit: str | None
    ) -> LoadReadings:
        """Localize the start-labeled `slices` in `timezone`, and convert them to `unit`."""
        parts, masks, offsets = [], [], []
        for series_slice in slices:
            timestamped = series_slice.timestamped
            times = localize_timestamps(timestamped, series_slice.has_value, timezone, None)
            values = _convert_unit(series_slice, unit)
            parts.append(Observations(times, values, timestamped.table.describe_row))
            masks.append(is_nonexistent_time(timestamped, times, timezone))
            offsets.append(np.broadcast_to(timestamped.label_offsets, len(times)))
        rows, is_skipped = Observations.concatenate(parts), np.concatenate(masks)
        label_offsets = offsets[0] if len(offsets) == 1 else np.concatenate(offsets)
        messages = _report_skipped_times(rows, np.flatnonzero(is_skipped), timezone)
        return cls(rows, np.isfinite(rows.values) & ~is_skipped, label_offsets, messages)

    @property
    def starts(self) -> Observations:
        """The valid rows."""
        if self.is_valid.all():
            return self.rows
        return self.rows.select_rows(np.flatnonzero(self.is_valid))

    def restore_timestamps(self, include_shift: bool) -> tuple[Observations, Ints]:
        """Return the valid rows with their seconds, and the times of the rows without a load.

        With `include_shift`, a timestamp that marked the end of its interval does so again.
        """
        offsets = self.label_offsets if include_shift else get_rounded_seconds(self.label_offsets)
        rows = replace(self.rows, epoch_seconds=self.rows.epoch_seconds + offsets)
        blank_times = rows.epoch_seconds[np.isnan(rows.values)]
        return rows.select_rows(np.flatnonzero(self.is_valid)), blank_times


def reject_ambiguous_fold(observations: Observations, stored: RawSeries) -> None:
    """Raise if naive timestamps start in a repeated hour, with a value other than the stored one.

    They were localized as the first occurrence (fold 0), but they may be the second.
    """
    if not len(observations.values):
        return
    grid, row = stored.clock, int(observations.epoch_seconds.argmin())
    first_fold = observations.epoch_seconds[row : row + 1]
    second_fold = grid.localize_seconds(grid.to_local_seconds(first_fold), np.ones(1, bool))
    index = grid.find_interval(int(first_fold[0])) - stored.first_interval
    stored_value = stored.values[index] if 0 <= index < len(stored.values) else np.nan
    if (
        second_fold != first_fold
        and second_fold[0] not in observations.epoch_seconds
        and abs(stored_value - observations.values[row]) > 0
    ):
        raise InputError(Message("readers.ambiguous_fold", location=observations.describe_row(row)))


def _convert_unit(series_slice: SeriesSlice, unit: str | None) -> Floats:
    """Return the load of `series_slice` in `unit`."""
    if not series_slice.unit or not unit or series_slice.unit == unit:
        return series_slice.values
    if (factor := units.get_conversion_factor(series_slice.unit, unit)) is None:
        raise InputError(
            Message(
                "readers.incompatible_units",
                source=series_slice.timestamped.table.source,
                unit=series_slice.unit,
                other_unit=unit,
            )
        )
    return series_slice.values * factor


def _report_skipped_times(
    rows: Observations, indices: Ints, timezone: tzinfo | None
) -> list[Message]:
    """Warn of readings at the nonexistent times `indices`.

    Raises:
        InputError: The readings also have times that a clock change repeats, but each only once.
            Or the last hour of such a day is empty, so its 23 hours were written without a gap.
    """
    # Templates have a cell for the hour that a clock change skips, and some fill it with zero.
    if not len(indices := indices[np.abs(rows.values[indices]) > 0]):
        return []
    location, name = rows.describe_row(int(indices[0])), str(timezone)
    grid, times = TimeGrid(MINUTE, timezone=timezone), rows.epoch_seconds[np.isfinite(rows.values)]
    local_seconds = grid.to_local_seconds(times)
    is_first_fold = times == grid.localize_seconds(local_seconds)
    is_second_fold = times == grid.localize_seconds(local_seconds, np.ones(len(times), bool))
    if is_first_fold.all() and not is_second_fold.all():
        raise InputError(Message("readers.nonexistent_time", location=location, timezone=name))
    days, seconds = np.divmod(grid.to_local_seconds(rows.epoch_seconds), DAY)
    for day in np.unique(days[indices]):
        is_on_day = days == day
        last_second = seconds[is_on_day & (np.abs(rows.values) > 0)].max()
        if last_second // HOUR == 22 and seconds[is_on_day].max() // HOUR == 23:
            location = rows.describe_row(int(indices[days[indices] == day][0]))
            raise InputError(Message("readers.elapsed_day", location=location, timezone=name))
    return [
        Message(
            "data.resampling.skipped_time",
            Severity.WARNING,
            count=len(indices),
            location=location,
            timezone=name,
        )
    ]
