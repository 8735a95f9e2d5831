"""The weather tables inside load files, such as the weather sheet of a workbook."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from loadahead.data import column_names
from loadahead.data.raw_series import RawFleet
from loadahead.data.time_grid import DAY
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import list_unassigned_columns
from loadahead.io.readers.columns.covariate_columns import is_weather_column
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.sheet_selection import has_weather_name
from loadahead.io.readers.table_set import TableSet, decode_weather
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.weather.weather_tables import detect_weather_schema
from loadahead.messages import Message, Severity, describe_items
from loadahead.options import ReadOptions


def read_with_embedded_weather(
    tables: TableSet, read_fleet: Callable[[TableSet], RawFleet]
) -> RawFleet:
    """Call `read_fleet` on `tables` and the weather tables of their load files.

    The user did not ask for that weather, so an error in it is only a warning.
    """
    passed_sources = {schema.table.source for schema in tables.weather_schemas}
    candidates = [
        (table, load_schema)
        for load_schema in tables.load_schemas
        for table in load_schema.table.weather_tables
        if table.source not in passed_sources
    ]
    if not candidates:
        return read_fleet(tables)
    schemas: list[TableSchema] = []
    messages: list[Message] = []
    try:
        for table, load_schema in candidates:
            schema, cell_messages = _detect_schema(table, load_schema, tables.options)
            if remainder := _remove_covered_rows(schema, [*tables.schemas, *schemas]):
                schemas.append(remainder)
                messages += cell_messages
        fleet = read_fleet(replace(tables, weather_schemas=[*tables.weather_schemas, *schemas]))
        if not schemas:
            return fleet
        sources = tuple(schema.table.source for schema in schemas)
        messages.append(Message("tables.embedded_weather", sources=describe_items(sources, 3)))
    except InputError as error:
        fleet, sources = read_fleet(tables), tuple(table.source for table, _ in candidates)
        messages = [
            Message(
                "tables.unreadable_weather",
                Severity.WARNING,
                sources=describe_items(sources, 3),
                error=error.message,
            )
        ]
    provenance = {
        name: replace(item, messages=(*item.messages, *messages))
        for name, item in fleet.provenance.items()
    }
    return replace(fleet, provenance=provenance)


def _detect_schema(
    table: SourceTable, load_schema: TableSchema, user_options: ReadOptions
) -> tuple[TableSchema, list[Message]]:
    """Parse `table`, and drop each column that might not be weather: it could leak the load."""
    options = replace(
        load_schema.options.drop_load_options(), weather_timezone=user_options.weather_timezone
    )
    schema = detect_weather_schema(table, ("weather", load_schema.options_key[1]), options)
    schema, messages = decode_weather(schema, user_options.covariates)
    table = schema.table
    assigned_columns = [schema.series_column, *map(table.find_column, user_options.covariates)]
    other_columns = [
        column
        for column in list_unassigned_columns(schema.timestamped, assigned_columns)
        if not column_names.get_weather_kind(column)
        and not (has_weather_name(table) and is_weather_column(table, column))
    ]
    if other_columns:
        messages.append(Message("series.unused_columns", columns=describe_items(other_columns)))
    table = replace(table, cells=table.cells.drop(columns=other_columns))
    return replace(schema, timestamped=replace(schema.timestamped, table=table)), messages


def _remove_covered_rows(schema: TableSchema, others: list[TableSchema]) -> TableSchema | None:
    """Drop the period for which one of `others` has the same quantities in the same role."""
    times, quantities = schema.timestamped.local_seconds, _find_quantities(schema.table)
    is_new = np.ones(len(times), bool)
    for other in others:
        if quantities & _find_quantities(other.table):
            other_times = other.timestamped.local_seconds
            end = other_times.max() + (DAY - 1 if other.timestamped.is_date_only else 0)
            is_new &= (times < other_times.min()) | (times > end)
    if not is_new.any():
        return None
    return replace(schema, timestamped=schema.timestamped.select_rows(np.flatnonzero(is_new)))


def _find_quantities(table: SourceTable) -> set[tuple[str | None, bool]]:
    """Return the kind of each weather column, and whether it is a forecast."""
    has_issue_times = bool(table.find_role_columns("issued_at"))
    return {
        (
            column_names.get_unqualified_weather_kind(column),
            has_issue_times or column_names.is_forecast_name(column),
        )
        for column in table.columns
        if is_weather_column(table, column)
    }
