"""Reader for a user's calendar: a date, "holiday" or "workday", and an optional name per row."""

from datetime import date

from loadahead.data.calendar import CalendarOverride
from loadahead.data.time_grid import to_naive_timestamps
from loadahead.errors import InputError
from loadahead.io.readers.formats.files import open_table
from loadahead.io.readers.timestamps.column_detection import find_date_columns
from loadahead.io.readers.timestamps.timestamped_table import parse_timestamp_column
from loadahead.messages import Message
from loadahead.options import ReadOptions, Source

DAY_TYPES = ("holiday", "workday")


def read_calendar_overrides(source: Source, options: ReadOptions) -> tuple[CalendarOverride, ...]:
    """Read one override for each distinct date in `source`."""
    table = open_table(source, Message("readers.source.calendar_table"), options)
    date_columns = find_date_columns(table)
    if len(date_columns) != 1 or len(table.columns) < 2:
        raise InputError(Message("readers.invalid_calendar", source=table.source))
    text = table.cells.drop(columns=date_columns).astype("str").fillna("").map(str.strip)
    type_column = max(text.columns, key=lambda name: text[name].str.lower().isin(DAY_TYPES).sum())
    # The names are in the first remaining column, or blank if there is none.
    names = text.drop(columns=type_column).assign(_unnamed="").iloc[:, 0]
    timestamped = parse_timestamp_column(table, date_columns[0], options.dayfirst)
    days = to_naive_timestamps(timestamped.local_seconds).date

    overrides: dict[date, CalendarOverride] = {}
    for row, (day, day_type, name) in enumerate(zip(days, text[type_column], names, strict=True)):
        if day_type.lower() not in DAY_TYPES:
            raise InputError(
                Message(
                    "readers.invalid_day_type",
                    location=table.describe_row(row),
                    column=type_column,
                    value=day_type,
                )
            )
        override = CalendarOverride(day, day_type.lower() == "holiday", name)
        if overrides.setdefault(day, override).holiday != override.holiday:
            raise InputError(
                Message("readers.conflicting_day_type", location=table.describe_row(row), day=day)
            )
    return tuple(overrides.values())
