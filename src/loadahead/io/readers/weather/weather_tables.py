"""Opening the weather sources, and detecting the schema of each of their tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from loadahead.data import column_names
from loadahead.data.raw_series import SavedReadOptions
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import find_named_series_columns
from loadahead.io.readers.columns.series_columns import find_series_column, get_elapsed_seconds
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.formats.delimited import NonTabularFileError
from loadahead.io.readers.formats.files import open_tables
from loadahead.io.readers.saved_options import resolve_options
from loadahead.io.readers.sheet_selection import (
    infer_weather_column_name,
    select_weather_sheets,
)
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import has_dates
from loadahead.io.readers.timestamps.datetimes import find_stated_offset
from loadahead.io.readers.timestamps.parsing import parse_timestamps
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.io.readers.weather.weather_clock import find_mixed_timezones, find_stated_timezone
from loadahead.messages import Message, Severity
from loadahead.options import ReadOptions, Source

# A weather file with no dates and at most this many rows is a feed's error response.
MAX_ERROR_RESPONSE_ROWS = 3
STATED_OFFSET_CODE = "readers.format.stated_offset"


def detect_weather_schemas(
    sources: Sequence[Source], user_options: ReadOptions, saved_options: SavedReadOptions
) -> tuple[list[TableSchema], list[Message]]:
    """Open `sources`, and detect the timestamp and station columns of each weather table.

    Returns:
        The schemas, and a warning for each table that has no weather, as after a feed's failure.
    """
    schemas, warnings = [], []
    label = Message("readers.source.weather_table")
    for source in sources:
        if isinstance(source, pd.Series) and source.name is None:
            raise InputError(Message("readers.unnamed_weather_series", source=label))
        try:
            tables = open_tables(source, label, user_options)
        except NonTabularFileError as error:
            warnings.append(
                Message("readers.non_tabular_weather", Severity.WARNING, error=error.message)
            )
            continue
        tables, options_key, options = resolve_options(
            tables, "weather", user_options, saved_options
        )
        for table in select_weather_sheets(tables):
            if not _has_data(table):
                warnings.append(
                    Message("readers.empty_weather", Severity.WARNING, source=table.source)
                )
                continue
            schemas.append(detect_weather_schema(table, options_key, options))
    return schemas, warnings


def detect_weather_schema(
    table: SourceTable, options_key: tuple[str, str], options: ReadOptions
) -> TableSchema:
    """Detect the timestamp and station columns of the weather `table`."""
    timestamped = _drop_summary_reports(_parse_weather_timestamps(table, options))
    station_column = _find_station_column(timestamped, options)
    return TableSchema(timestamped, station_column, [], options_key, options)


def _parse_weather_timestamps(table: SourceTable, options: ReadOptions) -> TimestampedTable:
    """Parse the timestamps of `table`, and set their `timezone` to that of its naive times.

    It is the one that `table` states, else `options.weather_timezone`, else None for the load's.
    """
    if event_columns := _find_metadata_columns(table, "event_time"):
        table = replace(table, cells=table.cells.drop(columns=event_columns))
    for column in _find_metadata_columns(table, "station"):
        # A serializer may omit a field whose value is zero, such as the first location's index.
        ids = table.get_text(column) if table.cells[column].iloc[:1].hasnans else None
        if ids is not None and ids.dropna().iloc[:1].eq("1").any():
            table = replace(table, cells=table.cells.assign(**{column: ids.fillna("0")}))
    for column in table.find_role_columns("zone"):
        if len(zones := table.get_text(column).dropna().unique()) > 1:
            table = replace(table, details={"timezone": ", ".join(zones), **table.details})
    stated = find_stated_timezone(table)
    zone = stated or options.weather_timezone
    timestamped = parse_timestamps(
        table, replace(options, timezone=zone or options.timezone), infer_weather_column_name(table)
    )
    table, offsets = timestamped.table, timestamped.offsets
    formats = tuple(item for item in table.detected_format if item.code != STATED_OFFSET_CODE)
    if offsets is not None and formats != table.detected_format:
        # The offset is not in the cells. One in the name of their column overrides the details.
        named_offset = find_stated_offset(replace(table, title="", details={}), timestamped.columns)
        if named_offset is not None or not (stated or find_mixed_timezones(table)):
            zone = timezone(timedelta(seconds=int(offsets[0])))
        offsets = None
    if zone and offsets is None and not timestamped.is_date_only:
        formats += (Message(STATED_OFFSET_CODE, name=str(zone)),)
    table = replace(table, detected_format=formats)
    return replace(timestamped, table=table, offsets=offsets, timezone=zone)


def _drop_summary_reports(timestamped: TimestampedTable) -> TimestampedTable:
    """Drop the daily and monthly summaries that are among the hourly reports of a station."""
    table = timestamped.table
    for column in _find_metadata_columns(table, "report_type"):
        is_summary = table.get_text(column).isin(column_names.VOCABULARY["summary_reports"])
        if not is_summary.all():
            return timestamped.select_rows(np.flatnonzero(~is_summary))
    return timestamped


def _find_station_column(timestamped: TimestampedTable, options: ReadOptions) -> str | None:
    """Return the column of station names. Among reports, a repeated time does not indicate one."""
    table = timestamped.table
    if not _find_metadata_columns(table, "report_type"):
        # A short table has too few rows to show that a column such as location_id names stations.
        is_repeated = pd.Index(timestamped.local_seconds).duplicated().sum() * 2 >= len(table.cells)
        columns = _find_metadata_columns(table, "station") if is_repeated else []
        varying_columns = (column for column in columns if table.cells[column].nunique() > 1)
        return find_series_column(timestamped, options) or next(varying_columns, None)
    requested_column = options.series and table.find_column(options.series)
    return requested_column or next(iter(find_named_series_columns(table)), None)


def merge_simultaneous_reports(table: SourceTable, schema: TableSchema) -> SourceTable:
    """Give the reports of one station and time the first value that any of them has.

    `table` has the rows of `schema`, with missing values as NaN.
    """
    if not _find_metadata_columns(table, "report_type"):
        return table
    keys = [get_elapsed_seconds(schema.timestamped)]
    label_columns = [schema.series_column, *table.find_role_columns("issued_at")]
    keys += [table.cells[column].to_numpy() for column in label_columns if column]
    return replace(table, cells=table.cells.groupby(keys, dropna=False).transform("first"))


def _find_metadata_columns(table: SourceTable, role: str) -> list[str]:
    return [column for column in table.columns if column_names.get_metadata_role(column) == role]


def _has_data(table: SourceTable) -> bool:
    """Return whether `table` has dates, or has numbers and more rows than an error response."""
    return has_dates(table) or (
        len(table.cells) > MAX_ERROR_RESPONSE_ROWS and any(map(table.is_numeric, table.columns))
    )
