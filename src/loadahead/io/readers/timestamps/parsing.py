"""Parsing of a table's timestamps, in any of the supported layouts."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_timedelta64_dtype

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data import column_names
from loadahead.data.time_grid import DAY, HOUR, MINUTE
from loadahead.data.units import find_unit
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import UNCACHED_FORMULAS
from loadahead.io.readers.layout.caption_dates import add_caption_month
from loadahead.io.readers.layout.non_data_rows import drop_non_data_rows
from loadahead.io.readers.layout.wide_format import POINT_COLUMN, is_zero_or_blank, melt_wide_table
from loadahead.io.readers.numbers import mask_missing_markers, parse_ungrouped_numbers
from loadahead.io.readers.tables import SourceTable, is_mostly_true
from loadahead.io.readers.timestamps.column_detection import find_date_columns, find_time_column
from loadahead.io.readers.timestamps.datetimes import ParsedDatetimes, parse_datetimes
from loadahead.io.readers.timestamps.period_numbers import (
    compute_period_starts,
    find_filler_rows,
    match_points_per_day,
)
from loadahead.io.readers.timestamps.times_of_day import ParsedTimes, is_time_like, parse_times
from loadahead.io.readers.timestamps.timestamped_table import (
    TimestampedTable,
    build_timestamped_table,
)
from loadahead.messages import Message
from loadahead.options import ReadOptions

# Access, Excel and strptime give one of these dates to a time of day that has none.
EPOCH_DATE_PATTERN = r"^(?:1899-12-3[01]|1900-01-01|(?:12.3[01]|3[01].12).1899|0?1.0?1.1900)[ T]"


def parse_timestamps(
    table: SourceTable, options: ReadOptions, value_column: str = "load"
) -> TimestampedTable:
    """Give each data row of `table` a timestamp, and drop notes and totals.

    The timestamps may be in one column, in a date column and a time or period column, or in a date
    column and the header. In the last case, the table is melted into `value_column`.
    """
    if table.cells.empty:
        raise InputError(Message("readers.empty_table", source=table.source))
    if any(marker in name for name in table.columns for marker in UNCACHED_FORMULAS):
        raise InputError(Message("readers.uncached_header", source=table.source))
    table = add_caption_month(_remove_epoch_dates(table))
    timestamped = _parse_any_layout(table, options, value_column)
    table = timestamped.table
    label_columns = table.find_role_columns("series", "issued_at", "unit", "zone", "minute")
    if options.series and (series_column := table.find_column(options.series)):
        label_columns.append(series_column)
    table.reject_uncached_formulas(label_columns)
    return timestamped


def _remove_epoch_dates(table: SourceTable) -> SourceTable:
    """Reduce cells such as 1899-12-30 06:45 to their time of day."""
    first_row = table.cells.iloc[0].astype("str")
    times = {
        column: table.get_text(column).str.replace(EPOCH_DATE_PATTERN, "", regex=True)
        for column in first_row.index[first_row.str.contains(EPOCH_DATE_PATTERN)]
    }
    return replace(table, cells=table.cells.assign(**times)) if times else table


def _parse_any_layout(
    table: SourceTable, options: ReadOptions, value_column: str
) -> TimestampedTable:
    if not (date_columns := find_date_columns(table)):
        table.reject_uncached_formulas(table.columns)
        names = tuple(name[:40] for name in table.columns[:8])
        raise InputError(Message("readers.no_date_column", source=table.source, columns=names))
    datetimes = parse_datetimes(table, date_columns, options.dayfirst)
    if datetimes.is_date_only:
        # A cell that is merged over the rows of its day stores the date once.
        is_blank = table.cells[date_columns].isna().any(axis=1).to_numpy()
        midnights = datetimes.local_seconds
        days = pd.Series(np.where(is_blank, pd.Series(midnights).ffill(), midnights))
        if time_column := find_time_column(table, days, date_columns):
            dates = replace(datetimes, local_seconds=np.asarray(days, float))
            return _combine_dates_and_times(table, date_columns, time_column, dates, options)
        if is_blank.mean() > 1 / 3:
            filled_columns = {column: table.cells[column].ffill() for column in date_columns}
            table = replace(table, cells=table.cells.assign(**filled_columns))
        if (long_table := melt_wide_table(table, value_column, options.load)) is not table:
            dates = parse_datetimes(long_table, date_columns, options.dayfirst)
            return _combine_dates_and_times(long_table, date_columns, POINT_COLUMN, dates, options)
    unparsed_masks = {date_columns[0]: np.isnan(datetimes.local_seconds)}
    table, keep_mask = drop_non_data_rows(table, unparsed_masks)
    table = table.record_date_order(datetimes.dayfirst)
    return build_timestamped_table(table, date_columns, datetimes, keep_mask, options)


def _combine_dates_and_times(
    table: SourceTable,
    date_columns: list[str],
    time_column: str,
    dates: ParsedDatetimes,
    options: ReadOptions,
) -> TimestampedTable:
    """Complete `dates` with the times of day or the period numbers in `time_column`."""
    columns, numbers = [*date_columns, time_column], None
    cells, no_offsets = table.cells[time_column], np.full(len(dates.local_seconds), np.nan)
    if is_timedelta64_dtype(cells):
        times = ParsedTimes(cells.dt.total_seconds().to_numpy(), no_offsets, False)
    elif _has_time_text(table, time_column) and not _counts_hours(table, time_column, options):
        text = table.get_text(time_column)
        if meridiem_column := _find_meridiem_column(table):
            text = text + " " + table.get_text(meridiem_column)
            columns = [*date_columns, meridiem_column, time_column]
        times = parse_times(text)
    else:
        # Remove the text around each number, as in "HE 7".
        digits = table.get_text(time_column).str.replace(
            r"^\D{0,9}(\d+(?:[.,]\d+)?)(?::00)*\D{0,4}$", r"\1", regex=True
        )
        numbers = parse_ungrouped_numbers(digits)
        times = ParsedTimes(_convert_numeric_times(table, numbers), no_offsets, False)
        numbers = _add_subhourly_intervals(table, time_column, numbers)
    unparsed_masks = {
        date_columns[0]: np.isnan(dates.local_seconds),
        time_column: np.isnan(times.seconds if numbers is None else numbers),
    }
    table, keep_mask = drop_non_data_rows(table, unparsed_masks)
    table = table.record_date_order(dates.dayfirst)
    if numbers is None or np.isfinite(times.seconds).any():
        datetimes = ParsedDatetimes.from_days_and_times(dates.local_seconds // DAY, times)
        return build_timestamped_table(table, columns, datetimes, keep_mask, options)
    days = dates.local_seconds[keep_mask].astype(np.int64) // DAY
    periods = numbers[keep_mask].astype(np.int64)
    return _convert_period_numbers(table, columns, days, periods, options)


def _has_time_text(table: SourceTable, column: str) -> bool:
    """Return whether most cells of `column` are times of day, or ranges of hours such as 6-7."""
    sample = table.get_sample(column)
    return is_mostly_true(
        is_time_like(sample) | sample.str.match(r"\d+\D?-\D?\d|\d\d?\.\d\d\.\d\d$")
    )


def _counts_hours(table: SourceTable, column: str, options: ReadOptions) -> bool:
    """Return whether the times in `column` are the hour numbers of a day with a clock change.

    They run from 01:00 to 23:00, 24:00 or 25:00.
    """
    if not table.get_sample(column).str.contains(":00").all():
        return False
    labels = pd.Series(table.get_text(column).dropna().unique())
    hours = pd.to_numeric(labels.str.extract(r"^(\d\d?):00(?::00)?$", expand=False))
    is_end_labeled = hours.max() >= 24 or options.stamps == "end"
    return bool(
        set(range(1, 24)) - {2, 3} <= set(hours) <= set(range(1, 26))
        and (hours.max() == 25 or (options.timezone and is_end_labeled))
    )


def _find_meridiem_column(table: SourceTable) -> str | None:
    """Return the first column whose values are AM and PM."""
    for column in table.columns:
        if set(table.get_sample(column).str.upper()) == {"AM", "PM"}:
            return column
    return None


def _convert_numeric_times(table: SourceTable, numbers: Floats) -> Floats:
    """Convert `numbers` to seconds since midnight, or to all NaN if they are period numbers.

    06:45 may be written as 645, 64500, 6.45, 6.75 or 0.28125, or as 6 beside a minute column.
    """
    valid_numbers = numbers[np.isfinite(numbers)]
    max_number = valid_numbers.max(initial=0)
    if (valid_numbers % 1).any():
        hundredths = set(np.unique(np.round(valid_numbers % 1 * 100, 3)).tolist())
        if max_number > 1 and hundredths <= set(range(0, 60, 5)) and hundredths - {0, 25, 50}:
            return numbers // 1 * HOUR + np.rint(numbers % 1 * 100) * MINUTE
        return np.rint(numbers * (DAY if max_number <= 1 else HOUR) / MINUTE) * MINUTE
    if 230000 <= max_number <= 240000 and not (valid_numbers % 100).any():
        return _convert_numeric_times(table, numbers / 100)
    if 2300 <= max_number <= 2400 and (valid_numbers % 100 < 60).all():
        return numbers // 100 * HOUR + numbers % 100 * MINUTE
    if minute_columns := table.find_role_columns("minute"):
        minutes = pd.to_numeric(table.get_text(minute_columns[0]), errors="coerce").to_numpy(float)
        is_one_based = max_number == 24 and valid_numbers.min() == 1
        return (numbers - is_one_based) * HOUR + minutes * MINUTE
    return np.full(len(numbers), np.nan)


def _add_subhourly_intervals(table: SourceTable, column: str, numbers: Floats) -> Floats:
    """Convert the hours in `column` to periods of the day, if another column divides each hour.

    Otherwise, return `numbers` unchanged.
    """
    if table.get_role(column) != "hour":
        return numbers
    for interval_column in table.find_role_columns("period"):
        intervals = pd.to_numeric(table.get_text(interval_column), errors="coerce")
        if intervals.min() == 1 and intervals.max() in (2, 4, 6, 12):
            zero_based_hours = numbers - np.nanmin(numbers).clip(0, 1)
            return zero_based_hours * intervals.max() + intervals.to_numpy(float)
    return numbers


def _find_empty_rows(table: SourceTable, columns: list[str], options: ReadOptions) -> Bools:
    """Return whether each row is zero or blank in the columns that most likely hold its values."""
    value_columns = [
        column
        for column in table.columns
        if column not in columns and not table.get_role(column) and table.is_numeric(column)
    ]
    load_columns = (
        list(filter(None, [table.melted_column, *map(table.find_column, options.load)]))
        or table.find_role_columns("load")
        or [
            column
            for column in value_columns
            if column_names.has_keyword(column, "load") or find_unit(column)
        ]
        or value_columns
    )
    masks = [is_zero_or_blank(table.cells[column]) for column in load_columns]
    return np.all(masks, axis=0) if masks else np.zeros(len(table.cells), bool)


def _convert_period_numbers(
    table: SourceTable, columns: list[str], days: Ints, periods: Ints, options: ReadOptions
) -> TimestampedTable:
    """Build timestamps from `days` since 1970-01-01 and the `periods` in the last of `columns`.

    Periods that count from 1 become end labels, and periods that count from 0 start labels.
    """
    column, is_one_based = columns[-1], bool(periods.min() > 0)
    period_count = int(periods.max()) + (0 if is_one_based else 1)
    is_hourly = table.get_role(column) == "hour" and period_count <= 25
    if (points_per_day := 24 if is_hourly else match_points_per_day(period_count)) is None:
        cell = table.describe_cell(int(periods.argmax()), column)
        raise InputError(Message("readers.invalid_period_count", cell=cell))
    has_end_name = column_names.has_keyword(column, "end")
    if is_one_based and period_count < points_per_day and not (options.stamps or has_end_name):
        message = Message(
            "readers.ambiguous_first_period",
            source=table.source,
            column=column,
            count=points_per_day,
        )
        raise AmbiguousInputError(message, "stamps", ["start", "end"])
    is_end_labeled = options.stamps == "end" if options.stamps else is_one_based or has_end_name

    is_empty = _find_empty_rows(table, columns, options)
    is_filler = find_filler_rows(
        days, periods - is_one_based, is_empty, points_per_day, options.timezone
    )
    rows = np.flatnonzero(~is_filler | is_filler.all())
    table, days, periods = table.select_rows(rows), days[rows], periods[rows]
    step, has_value = DAY // points_per_day, np.ones(len(days), bool)
    if table.melted_column:
        has_value = mask_missing_markers(table.get_text(table.melted_column)).notna().to_numpy()
    has_both_midnights = (
        not is_one_based
        and periods.max() == points_per_day
        and (periods == points_per_day).sum() > 1
    )
    if has_both_midnights:
        # The numbers are then clock times, not periods.
        local_seconds = days * DAY + periods * step
    else:
        first_period = int(is_one_based)
        starts = compute_period_starts(
            table, days, periods - first_period, has_value, points_per_day, options.timezone
        )
        local_seconds = starts + first_period * step
    if options.timezone:
        # The row order distinguishes the two folds of a repeated hour.
        order = np.argsort(days * (2 * points_per_day) + periods, kind="stable")
        table, local_seconds = replace(table, cells=table.cells.iloc[order]), local_seconds[order]
    if not table.melted_column:
        table = table.add_detected_format(
            Message("readers.format.period_column", column=column, count=points_per_day)
        )
    return TimestampedTable(
        table, columns, local_seconds, is_end_labeled=is_end_labeled, step=step
    ).apply_stated_offset()
