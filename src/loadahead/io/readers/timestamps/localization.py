"""Conversion of a table's timestamps to the epoch seconds at which their intervals start."""

from dataclasses import replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints, sort_unique
from loadahead.data.regular_grid import compute_mode
from loadahead.data.sampling import round_to_minutes
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.data.timezones import (
    find_country_timezone,
    match_timezone_to_offsets,
)
from loadahead.errors import AmbiguousInputError
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message, Severity

# A table is sorted if at most this fraction of its rows step back in time.
MAX_BACKWARD_FRACTION = 0.05


def localize_timestamps(
    timestamped: TimestampedTable,
    has_value: Bools,
    timezone: tzinfo | None,
    issue_times: Ints | None,
) -> Ints:
    """Return the epoch seconds of each row, for one column of values.

    If a clock change repeats a naive time, its two rows are fold 0 and fold 1, in the direction
    in which the table is sorted. In a sorted table, fold 1 starts where the time steps back.

    Args:
        timestamped: The rows.
        has_value: Whether each row has a value. A row without one counts toward the folds only if
            its time occurs exactly twice.
        timezone: The time zone of naive timestamps, if any.
        issue_times: The forecast vintage of each row. Folds are assigned within each vintage.
    """
    first_fold = timestamped.to_epoch_seconds(timezone)
    if timezone is None or timestamped.offsets is not None:
        return first_fold
    local_seconds = timestamped.local_seconds
    second_fold = timestamped.to_epoch_seconds(timezone, np.ones(len(first_fold), bool))
    ambiguous_rows = np.flatnonzero(first_fold != second_fold)
    keys = pd.DataFrame({"local_seconds": local_seconds[ambiguous_rows]}, ambiguous_rows)
    keys["issue_time"] = 0 if issue_times is None else issue_times[ambiguous_rows]
    is_paired = keys.groupby(["local_seconds", "issue_time"]).transform("size") == 2
    keys = keys[has_value[ambiguous_rows] | is_paired]
    directions = np.sign(np.diff(local_seconds, prepend=local_seconds[0]))
    is_descending = np.median(directions) < 0
    second_fold_rows = keys.index[keys.duplicated(keep="last" if is_descending else "first")]
    epoch_seconds = first_fold.copy()
    epoch_seconds[second_fold_rows] = second_fold[second_fold_rows]
    backward_rows = np.flatnonzero(directions == (1 if is_descending else -1))
    if issue_times is not None or len(backward_rows) > MAX_BACKWARD_FRACTION * len(directions):
        return epoch_seconds

    # Irregular rows form no pairs. Their seconds matter, because 01:59:45 is rounded to 02:00.
    exact_seconds = local_seconds + get_rounded_seconds(timestamped.label_offsets)
    grid = TimeGrid(MINUTE, timezone=timezone)
    for row in backward_rows[np.isin(backward_rows - int(is_descending), ambiguous_rows)]:
        rows = np.flatnonzero(np.abs(local_seconds - local_seconds[row]) <= HOUR)
        is_second_fold = (rows >= row) != is_descending
        times = grid.localize_seconds(exact_seconds[rows], is_second_fold)
        if (np.diff(times[::-1] if is_descending else times) >= 0).all():
            epoch_seconds[rows] = times - exact_seconds[rows] + local_seconds[rows]
    return epoch_seconds


def get_rounded_seconds(label_offsets: Ints | int) -> Ints:
    """Return the seconds that rounding removed from timestamps with `label_offsets`."""
    return label_offsets - round_to_minutes(np.asarray(label_offsets))


def is_nonexistent_time(
    timestamped: TimestampedTable, epoch_seconds: Ints, timezone: tzinfo | None
) -> Bools:
    """Return whether each naive timestamp is skipped by a clock change in `timezone`.

    `epoch_seconds` is the result of `localize_timestamps`.
    """
    if timezone is None or timestamped.offsets is not None:
        return np.zeros(len(epoch_seconds), bool)
    grid, local_seconds = TimeGrid(MINUTE, timezone=timezone), timestamped.local_seconds
    is_skipped = grid.to_local_seconds(epoch_seconds) != local_seconds
    # A time such as 01:59:45 exists, although it is rounded to 02:00.
    if is_skipped.any():
        seconds = get_rounded_seconds(timestamped.label_offsets)
        is_skipped &= grid.to_local_seconds(epoch_seconds + seconds) != local_seconds + seconds
    return is_skipped


def shift_to_interval_start(
    timestamped: TimestampedTable, has_value: Bools, timezone: tzinfo | None
) -> TimestampedTable:
    """Move end-labeled timestamps back by one step, and return any others unchanged.

    The step is the most common gap between rows with `has_value`, at most `timestamped.step`.
    """
    if not timestamped.is_end_labeled:
        return timestamped
    gaps = np.diff(sort_unique(timestamped.local_seconds[has_value]))
    step = (
        min(timestamped.step or DAY, compute_mode(gaps)) if len(gaps) else timestamped.step or HOUR
    )
    label_offsets = timestamped.label_offsets + step
    shifted = replace(
        timestamped, local_seconds=timestamped.local_seconds - step, label_offsets=label_offsets
    )
    if timezone is None or timestamped.offsets is not None:
        return shifted

    def count_conflicts(candidate: TimestampedTable) -> int:
        """Count the values whose times are nonexistent or duplicated after localization."""
        epoch_seconds = localize_timestamps(candidate, has_value, timezone, None)
        is_nonexistent = is_nonexistent_time(candidate, epoch_seconds, timezone)[has_value]
        return int(is_nonexistent.sum() + pd.Index(epoch_seconds[has_value]).duplicated().sum())

    # Grid operators label an interval's end with the UTC offset of its start, so 02:00 repeats in
    # the fall and the shift must precede localization. Meters use the offset at the end, so 01:00
    # repeats and the shift must follow it.
    if count_conflicts(shifted) <= count_conflicts(timestamped):
        return shifted
    epoch_seconds = localize_timestamps(timestamped, has_value, timezone, None) - step
    local_seconds = TimeGrid(MINUTE, timezone=timezone).to_local_seconds(epoch_seconds)
    return replace(shifted, local_seconds=local_seconds, offsets=local_seconds - epoch_seconds)


def infer_timezone(
    load_tables: list[TimestampedTable], country: str | None
) -> tuple[tzinfo | None, list[Message]]:
    """Infer the time zone from the UTC offsets of `load_tables` and the ISO code `country`.

    Returns:
        The time zone, or None for naive timestamps; and messages about the choice.
    """
    table_offsets = [table.offsets for table in load_tables if table.offsets is not None]
    if not table_offsets:
        return None, []
    if len(table_offsets) < len(load_tables):
        raise AmbiguousInputError(Message("readers.offsets_in_some_files"), "timezone")
    timezone = load_tables[0].timezone
    if hasattr(timezone, "key") and "UTC" not in str(timezone):
        return timezone, []
    offsets = np.concatenate(table_offsets)
    epoch_seconds = np.concatenate([table.local_seconds for table in load_tables]) - offsets
    if offsets.any():
        timezone = match_timezone_to_offsets(epoch_seconds, offsets, country)
        return timezone, [Message("readers.timezone_from_offsets", timezone=str(timezone))]
    if timezone := find_country_timezone(country, int(epoch_seconds.max())):
        message = Message("readers.timezone_from_country", timezone=str(timezone), country=country)
        return timezone, [message]
    return ZoneInfo("UTC"), [Message("readers.utc_timestamps", Severity.WARNING)]
