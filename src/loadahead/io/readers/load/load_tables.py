"""Opening the load sources, and detecting the schema of each of their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from loadahead.data.raw_series import RawSeries, SavedReadOptions
from loadahead.errors import InputError
from loadahead.io.readers.columns.load_schema import detect_load_schema
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.formats.files import open_tables
from loadahead.io.readers.saved_options import resolve_options
from loadahead.io.readers.sheet_selection import select_load_sheets
from loadahead.messages import Message
from loadahead.options import ReadOptions, Source


def detect_load_schemas(
    sources: Sequence[Source],
    user_options: ReadOptions,
    saved_options: SavedReadOptions,
    stored: Mapping[str, RawSeries],
) -> list[TableSchema]:
    """Open `sources`, and detect the timestamp, series and load columns of each load table."""
    # A format with a clock of its own, such as NEM12, is converted to the store's time zone.
    stored_timezone = next((raw.clock.timezone for raw in stored.values()), None)
    file_options = replace(user_options, timezone=user_options.timezone or stored_timezone)
    schemas = []
    for source in sources:
        tables = open_tables(source, Message("readers.source.load_table"), file_options)
        tables, options_key, options = resolve_options(tables, "load", user_options, saved_options)
        for timestamped in select_load_sheets(tables, options):
            schemas.append(detect_load_schema(timestamped, options_key, options, stored))
    if user_options.sheet and schemas and not any(schema.table.sheet_name for schema in schemas):
        raise InputError(Message("readers.not_a_workbook", source=schemas[0].table.source))
    return schemas
