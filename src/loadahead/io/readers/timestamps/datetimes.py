"""Parsing of a column of dates, with or without times of day and UTC offsets."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype

from loadahead.arrays import Floats, Ints
from loadahead.data.time_grid import DAY
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import cast_text, map_row_blocks
from loadahead.io.readers.numbers import parse_ungrouped_numbers
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import (
    EPOCH_SECONDS_RANGE,
    EXCEL_SERIAL_RANGE,
    find_numeric_date_range,
    has_digit_dates,
)
from loadahead.io.readers.timestamps.dates import (
    AmbiguousDateOrderError,
    has_swapped_dates,
    parse_dates,
    separate_date_fields,
    split_dates,
)
from loadahead.io.readers.timestamps.times_of_day import ParsedTimes, parse_offset, parse_times
from loadahead.messages import Message

GRID_BLOCK_SIZE = 2**16
# The Excel serial number of 1970-01-01.
EXCEL_EPOCH_SERIAL = 25569
# Excludes "10:00 UTC", which is the time of an export, and Windows' "(UTC+01:00) Berlin", which
# names a time zone with daylight saving time.
STATED_OFFSET_PATTERN = re.compile(
    r"(?<!:\d\d )(?:UTC|GMT)(?![+-]\d\d:\d\d\) \w)(?: ?[+-]\d\d?(?::\d\d)?)?\b"
)
LOCAL_TIME_PATTERN = re.compile(r"(?i)local time|times? (is|are) local|heure locale|ortszeit")


@dataclass(frozen=True, eq=False)
class ParsedDatetimes:
    """The datetimes of a table's rows.

    Attributes:
        local_seconds: The local time of each row, or NaN if it could not be parsed.
        offsets: The UTC offset of each row, or NaN. None if no row has one.
        timezone: The time zone of a timezone-aware datetime column.
        has_ranges: Whether the cells are time ranges, of which these are the starts.
        has_end_of_day: Whether the times include 24:00 and not 00:00.
        dayfirst: Whether the day precedes the month in dates that end with the year, if any do.
    """

    local_seconds: Floats
    offsets: Floats | None = None
    timezone: tzinfo | None = None
    has_ranges: bool = False
    has_end_of_day: bool = False
    dayfirst: bool | None = None

    @classmethod
    def from_days_and_times(
        cls, days: Floats, times: ParsedTimes, dayfirst: bool | None = None
    ) -> Self:
        """Combine `days` since 1970-01-01 with `times` of day, rounding to whole seconds."""
        return cls(
            local_seconds=np.rint(days * DAY + times.seconds),
            offsets=times.offsets if np.isfinite(times.offsets).any() else None,
            has_ranges=times.has_ranges,
            has_end_of_day=bool((times.seconds >= DAY).any() and not (times.seconds == 0).any()),
            dayfirst=dayfirst,
        )

    @property
    def is_date_only(self) -> bool:
        """Whether some rows were parsed, and all of those are at midnight."""
        seconds = self.local_seconds[np.isfinite(self.local_seconds)]
        return len(seconds) > 0 and is_on_grid(seconds, DAY)


def is_on_grid(seconds: Floats | Ints, step: int, phase: int = 0) -> bool:
    """Return whether all `seconds` equal `phase` modulo `step`, stopping at the first exception."""
    blocks = np.array_split(seconds, len(seconds) // GRID_BLOCK_SIZE + 1)
    return all((block // step * step + phase == block).all() for block in blocks)


def parse_datetimes(
    table: SourceTable, columns: list[str], dayfirst: bool | None
) -> ParsedDatetimes:
    """Parse `columns`: one column, the year, month and day, or the year and the day of the year.

    If `dayfirst` is None, the order of day and month is detected.
    """
    column = columns[0]
    if is_datetime64_any_dtype(table.cells[column]):
        return _convert_datetime_index(pd.DatetimeIndex(table.cells[column]))
    text = table.get_text(column)
    if len(columns) > 1:
        if table.get_sample(column).str.fullmatch(r"\d\d").any():
            text = text.str.replace(r"^(69|[7-9]\d)$", r"19\1", regex=True).str.replace(
                r"^(\d\d)$", r"20\1", regex=True
            )
        if len(columns) == 2:
            days = parse_dates(text.where(text.str.fullmatch(r"\d{4}")) + "-1-1", None)[0]
            numbers = parse_ungrouped_numbers(table.get_text(columns[1]))
            return ParsedDatetimes(
                (days + np.where((numbers >= 1) & (numbers <= 366), numbers - 1, np.nan)) * DAY
            )
        month, day = map(table.get_text, columns[1:])
        separator = np.where(month.str.match(r"\d"), "-", " ")
        text = text + separator + month + separator + day
    elif has_digit_dates(table, column):
        text = separate_date_fields(text)
    elif bounds := find_numeric_date_range(table, column):
        return _parse_numeric_dates(text, bounds)
    with suppress(pa.ArrowInvalid):
        return _parse_iso_8601(text)
    dates, remainders = split_dates(text)
    if has_swapped_dates(dates):
        raise InputError(Message("readers.swapped_dates", source=table.source, column=column))
    try:
        days, detected_dayfirst = parse_dates(
            dates, table.dayfirst if dayfirst is None else dayfirst
        )
    except AmbiguousDateOrderError:
        cell = table.describe_cell(int(dates.notna().argmax()), column)
        message = Message("readers.ambiguous_date_order", cell=cell)
        raise AmbiguousInputError(message, "dayfirst", [True, False]) from None
    return ParsedDatetimes.from_days_and_times(days, parse_times(remainders), detected_dayfirst)


def find_stated_offset(table: SourceTable, columns: list[str]) -> int | None:
    """Return the UTC offset in the names of `columns`, a constant time zone column or the title."""
    timezone_cells = [
        cell
        for column in table.find_role_columns("zone")
        for cell in table.get_text(column).dropna().unique()
    ]
    names = [name.replace("_", " ").upper() for name in columns]
    for text in (*names, *(timezone_cells if len(timezone_cells) == 1 else []), table.title):
        matches = list(STATED_OFFSET_PATTERN.finditer(text))
        # "GMT/BST" is British local time, not a fixed offset.
        if not matches or "BST" in text:
            continue
        offsets = [int(parse_offset(match[0], {"UTC": 0, "GMT": 0})) for match in matches]
        # "Local time (UTC+8)" is an offset, but "local time, not UTC" and "UTC+1 or UTC+2" are not.
        is_local = LOCAL_TIME_PATTERN.search(text, endpos=matches[0].start())
        if not is_local or (offsets[0] and len(set(offsets)) == 1):
            return offsets[0]
    return None


def _convert_datetime_index(index: pd.DatetimeIndex) -> ParsedDatetimes:
    local_seconds = _convert_to_seconds(index.tz_localize(None).round("s").to_numpy())
    if index.tz is None:
        return ParsedDatetimes(local_seconds)
    epoch_seconds = _convert_to_seconds(index.tz_convert(None).round("s").to_numpy())
    return ParsedDatetimes(local_seconds, local_seconds - epoch_seconds, index.tz)


def _parse_numeric_dates(text: pd.Series, bounds: tuple[float, float]) -> ParsedDatetimes:
    """Parse Excel serial numbers or Unix times, as `bounds` indicates. Other values become NaN."""
    values = parse_ungrouped_numbers(text)
    values = np.where((bounds[0] < values) & (values < bounds[1]), values, np.nan)
    if bounds == EXCEL_SERIAL_RANGE:
        return ParsedDatetimes(np.rint((values - EXCEL_EPOCH_SERIAL) * DAY))
    units_per_second = 1 if bounds == EPOCH_SECONDS_RANGE else 1000
    utc_offsets = np.where(np.isnan(values), np.nan, 0.0)
    return ParsedDatetimes(np.rint(values / units_per_second), utc_offsets)


def _parse_iso_8601(text: pd.Series) -> ParsedDatetimes:
    """Parse strict ISO 8601 with Arrow, which is many times faster than the general parser.

    Raises:
        pyarrow.ArrowInvalid: A cell has another notation.
    """
    # JavaScript writes milliseconds even if they are zero.
    if text.iloc[:1].str.match(r"\S{10}[ T]\d\d:\d\d:\d\d\.000").any():
        text = text.str.replace(".000", "", n=1, regex=False)
    if not text.iloc[:1].str.match(r"\S{10}[ T]\d\d:\d\d:\d\d[Z+-]").any():
        return ParsedDatetimes(cast_text(text, pa.timestamp("s")))
    epoch_seconds = cast_text(text, pa.timestamp("s", "UTC"))
    naive_length = len("2024-07-03T06:45:00")
    naive_text = pd.concat(map_row_blocks(lambda block: block.str.slice(0, naive_length), text))
    local_seconds = cast_text(naive_text, pa.timestamp("s"))
    return ParsedDatetimes(local_seconds, local_seconds - epoch_seconds)


def _convert_to_seconds(datetimes: np.ndarray) -> Floats:
    """Convert a `datetime64` array to seconds since 1970-01-01, with NaN for NaT."""
    seconds = datetimes.astype("datetime64[s]", copy=False).view(np.int64).astype(float)
    seconds[np.isnat(datetimes)] = np.nan
    return seconds
