"""A table with a timestamp for each row, and detection of whether they label interval ends."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, Self

import numpy as np

from loadahead.arrays import Bools, Ints, sort_unique
from loadahead.data import column_names
from loadahead.data.sampling import round_to_minutes
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.errors import InputError
from loadahead.io.readers.tables import SourceTable, is_mostly_true
from loadahead.io.readers.timestamps.datetimes import (
    ParsedDatetimes,
    find_stated_offset,
    is_on_grid,
    parse_datetimes,
)
from loadahead.messages import Message
from loadahead.options import ReadOptions

# If most gaps are shorter than this, the step is under a minute and times are not rounded.
MIN_ROUNDED_GAP_SECONDS = 45


@dataclass(frozen=True, eq=False)
class TimestampedTable:
    """A table and the timestamps of its rows, before localization.

    Attributes:
        table: The data rows.
        columns: The columns from which the timestamps were parsed.
        local_seconds: The local time of each row.
        offsets: The UTC offset of each row, or None for naive timestamps.
        timezone: The time zone of a timezone-aware datetime column.
        is_end_labeled: Whether the timestamps mark interval ends, or None without evidence.
        step: The interval in seconds, if the layout determines it.
        label_offsets: The timestamp of each row as it is written, minus its `local_seconds`.
        is_standard_time: Whether each row is marked as standard time, if others are marked as
            daylight saving time.
    """

    table: SourceTable
    columns: list[str]
    local_seconds: Ints
    offsets: Ints | None = None
    timezone: tzinfo | None = None
    is_end_labeled: bool | None = None
    step: int | None = None
    label_offsets: Ints | int = 0
    is_standard_time: Bools | None = None

    @cached_property
    def is_date_only(self) -> bool:
        """Whether every timestamp is at midnight."""
        return is_on_grid(self.local_seconds, DAY)

    def to_epoch_seconds(
        self, timezone: tzinfo | None, is_second_fold: Bools | None = None
    ) -> Ints:
        """Localize the timestamps.

        A repeated naive time is fold 0, unless `is_second_fold` or `is_standard_time`.

        Raises:
            AmbiguousInputError: The timestamps have UTC offsets, but `timezone` is None.
        """
        grid = TimeGrid(MINUTE, timezone=timezone)
        if (is_standard := self.is_standard_time) is not None:
            is_second_fold = is_standard if is_second_fold is None else is_second_fold | is_standard
        if self.offsets is None:
            return grid.localize_seconds(self.local_seconds, is_second_fold)
        grid.require_timezone(self.table.source)
        return self.local_seconds - self.offsets

    def select_rows(self, row_indices: Ints) -> Self:
        """Select rows by distinct indices. If all rows are selected, they keep their order."""
        if len(row_indices) == len(self.local_seconds):
            return self
        arrays: dict[str, Any] = {
            name: value[row_indices]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, table=self.table.select_rows(row_indices), **arrays)

    def apply_stated_offset(self) -> Self:
        """Give every row the UTC offset that the table states elsewhere, if it states one."""
        if (offset := find_stated_offset(self.table, self.columns)) is None:
            return self
        name = f"UTC{offset / HOUR:+g}" if offset else "UTC"
        table = self.table.add_detected_format(Message("readers.format.stated_offset", name=name))
        return replace(self, table=table, offsets=np.full_like(self.local_seconds, offset))


def parse_timestamp_column(
    table: SourceTable, column: str, dayfirst: bool | None
) -> TimestampedTable:
    """Parse `column` as points in time, and raise `InputError` if any row has none."""
    datetimes = parse_datetimes(table, [column], dayfirst)
    if len(invalid_rows := np.flatnonzero(np.isnan(datetimes.local_seconds))):
        cell = table.describe_cell(int(invalid_rows[0]), column)
        raise InputError(Message("readers.invalid_timestamp", cell=cell))
    keep_mask = np.ones(len(table.cells), bool)
    options = ReadOptions(stamps="start")
    return build_timestamped_table(table, [column], datetimes, keep_mask, options)


def build_timestamped_table(
    table: SourceTable,
    columns: list[str],
    datetimes: ParsedDatetimes,
    keep_mask: Bools,
    options: ReadOptions,
) -> TimestampedTable:
    """Attach `datetimes` to `table`, and detect whether they label the ends of their intervals.

    Args:
        table: The data rows.
        columns: The columns that were parsed. The last has the time of day.
        datetimes: The times of all rows, including those that were dropped from `table`.
        keep_mask: Selects the rows of `table` from `datetimes`.
        options: Its `stamps` overrides the detection, except for time ranges.
    """
    time_column = columns[-1]
    offsets = None if datetimes.offsets is None else datetimes.offsets[keep_mask]
    if offsets is not None and (is_naive := np.isnan(offsets)).any():
        cell = table.describe_cell(int(np.argmax(is_naive != is_naive[0])), time_column)
        raise InputError(Message("readers.offsets_in_some_rows", cell=cell))
    local_seconds, label_offsets = _split_seconds(
        datetimes.local_seconds[keep_mask].astype(np.int64)
    )

    # Each kind of evidence overrides the ones before it.
    is_end_labeled: bool | None = datetimes.has_end_of_day or None
    if np.size(label_offsets) > 2 and np.all(label_offsets == -1):
        # A time such as 00:59:59 is the last second of its interval.
        label_offsets, is_end_labeled = 0, True
    if _has_closing_midnights(local_seconds):
        local_seconds, is_end_labeled = local_seconds + DAY * (local_seconds % DAY == 0), True
    if options.stamps != "start" and is_on_grid(local_seconds, 15 * MINUTE, 14 * MINUTE):
        # A time such as 00:59 is the last minute of its interval.
        local_seconds, is_end_labeled = local_seconds + MINUTE, True
    if column_names.has_keyword(time_column, "start") or datetimes.has_ranges:
        is_end_labeled = False
    elif (
        column_names.has_keyword(time_column, "end") and not datetimes.is_date_only
    ) or table.get_sample(time_column).str.contains(r"\d HE ?\d").any():
        is_end_labeled = True
    if options.stamps and not datetimes.has_ranges:
        is_end_labeled = options.stamps == "end"

    timestamped = TimestampedTable(
        table, columns, local_seconds, is_end_labeled=is_end_labeled, label_offsets=label_offsets
    )
    if offsets is None:
        is_standard_time = _find_standard_time_rows(table, time_column)
        return replace(timestamped, is_standard_time=is_standard_time).apply_stated_offset()
    return replace(timestamped, offsets=offsets.astype(np.int64), timezone=datetimes.timezone)


def _find_standard_time_rows(table: SourceTable, time_column: str) -> Bools | None:
    """Return the mask of CST among CDT, AS among AD or CET among CEST. None without such pairs."""
    for column in (time_column, *table.find_role_columns("zone")):
        if table.get_sample(column).str.contains(r"[A-Z][DSE][TZ]?\)?$").any():
            markers = table.get_text(column).str.replace(r"^.*[^A-Z)]|\)", "", regex=True)
            names = set(markers.dropna().unique())
            standard_names = [
                name.replace("D", "S") if "D" in name else name.replace("S", "")
                for name in names
                if "D" in name or "S" in name
            ]
            if names.intersection(standard_names):
                return markers.isin(standard_names).to_numpy(bool)
    return None


def _has_closing_midnights(local_seconds: Ints) -> bool:
    """Return whether most days end with a 00:00 that has the same date, and so means 24:00."""
    backward_rows = np.flatnonzero(local_seconds[1:] < local_seconds[:-1]) + 1
    times = local_seconds[backward_rows]
    jumps = local_seconds[backward_rows - 1] - times
    is_closing = (times % DAY == 0) & (jumps >= DAY - HOUR) & (jumps < DAY)
    # If the same date continues, the day is restarting for another series or forecast vintage.
    precedes_other_day = local_seconds.take(backward_rows + 1, mode="clip") // DAY != times // DAY
    is_closing &= precedes_other_day | (backward_rows == len(local_seconds) - 1)
    return bool(is_closing.any() and 2 * is_closing.sum() > (local_seconds % DAY == 0).sum())


def _split_seconds(local_seconds: Ints) -> tuple[Ints, Ints | int]:
    """Return the nearest minutes and the remainders, unless the step is shorter than a minute.

    Spreadsheets store times as inexact fractions of a day, and meters are polled seconds late.
    """
    if is_on_grid(local_seconds, MINUTE) or is_mostly_true(
        np.diff(sort_unique(local_seconds)) < MIN_ROUNDED_GAP_SECONDS
    ):
        return local_seconds, 0
    rounded_seconds = round_to_minutes(local_seconds)
    return rounded_seconds, local_seconds - rounded_seconds
