"""The read options that a store saves for each table header.

A later file with the same header may have too few rows to show its format, such as the order of
day and month, so it is read with the options of the earlier files.
"""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any

from loadahead.data.raw_series import SavedReadOptions
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.options import ReadOptions, parse_timezone


def hash_header(tables: list[SourceTable]) -> str:
    """Hash the column names of a file's first table. Stores hold the result as a key."""
    return sha256(repr(tables[0].columns).encode()).hexdigest()[:16]


def apply_saved_options(options: ReadOptions, saved_options: Mapping[str, Any]) -> ReadOptions:
    """Fill the fields of `options` that the user has not set from `saved_options`."""
    defaults = ReadOptions()
    changes = {
        name: value
        for name, value in saved_options.items()
        if getattr(options, name) in (getattr(defaults, name), [])
    }
    if zone_name := changes.get("weather_timezone"):
        changes["weather_timezone"] = parse_timezone(zone_name)
    return replace(options, **changes)


def extract_saved_options(
    timestamped: TimestampedTable, series_column: str | None, options: ReadOptions
) -> dict[str, Any]:
    """Return the specified and detected options of a table, keyed by `ReadOptions` field."""
    table = timestamped.table
    values = {
        "dayfirst": options.dayfirst if table.dayfirst is None else table.dayfirst,
        "decimal": options.decimal or ("comma" if table.has_decimal_comma else None),
        "series": series_column,
        "load": list(options.load) or None,
        "cumulative": options.cumulative or None,
        "stamps": {True: "end", False: "start", None: None}[timestamped.is_end_labeled],
        "weather_timezone": options.weather_timezone and str(options.weather_timezone),
    }
    return {name: value for name, value in values.items() if value is not None}


def resolve_options(
    tables: list[SourceTable], role: str, user_options: ReadOptions, saved_options: SavedReadOptions
) -> tuple[list[SourceTable], tuple[str, str], ReadOptions]:
    """Complete `user_options` with those saved for `role` and the header of one file's `tables`.

    Returns:
        The tables with any saved decimal mark, the key of the saved options, and the options.
    """
    options_key = role, hash_header(tables)
    options = apply_saved_options(user_options, saved_options.get(options_key, {}))
    if (mark := options.decimal_mark) != user_options.decimal_mark:
        tables = [
            replace(table, decimal_format=replace(table.decimal_format, user_mark=mark))
            for table in tables
        ]
    return tables, options_key, options
