"""Selection of the load and weather tables of a file: its sheets, and the tables in each."""

import fnmatch
import re
from dataclasses import replace
from itertools import groupby

from loadahead.data import column_names
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.columns.load_columns import find_load_candidates, is_load_name
from loadahead.io.readers.layout.wide_format import find_point_indices
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.parsing import parse_timestamps
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions

# The value of the `series` option that makes each sheet a series, and the column added for it.
SHEET_COLUMN = "sheet"


def select_load_sheets(tables: list[SourceTable], options: ReadOptions) -> list[TimestampedTable]:
    """Parse the timestamps of the tables of one file, and return those that hold load.

    Each requested sheet yields load. The last table of the result lists the skipped ones.

    Raises:
        AmbiguousInputError: The tables with load are not parts of one table, as sheets for
            consecutive months are.
    """
    if options.sheet:
        sheets = groupby(tables, lambda table: table.sheet_name)
        return [item for _, group in sheets for item in _select_load_tables(list(group), options)]
    return _select_load_tables(tables, options)


def _select_load_tables(tables: list[SourceTable], options: ReadOptions) -> list[TimestampedTable]:
    if len(tables) == 1:
        return [_parse_load_table(tables[0], options)]
    sheet_names = list(dict.fromkeys(table.sheet_name for table in tables))
    candidates = [table for table in tables if not has_weather_name(table)] or tables
    named_tables = [table for table in candidates if _has_requested_column(table, options)]
    if any(_mentions_load(table) for table in candidates):
        candidates = [table for table in candidates if not _has_only_weather(table)]
    parsed: dict[SourceTable, TimestampedTable] = {}
    for table in named_tables or candidates:
        try:
            timestamped = _parse_load_table(table, options)
        except InputError as error:
            if len(sheet_names) > 1:
                message = Message("readers.unreadable_sheet", error=error.message)
                raise AmbiguousInputError(message, "sheet", sheet_names) from None
            if isinstance(error, AmbiguousInputError) or named_tables:
                raise
            raise InputError(Message("tables.unreadable", error=error.message)) from None
        if not timestamped.is_date_only and (named_tables or _list_loads(timestamped, options)):
            parsed[table] = timestamped

    if not named_tables:
        for _, sheet_tables in groupby(parsed, lambda table: table.sheet_name):
            _require_one_header([parsed[table] for table in sheet_tables], options)
    results, load_sheets = list(parsed.values()), {table.sheet_name for table in parsed}
    if not results and len(sheet_names) == 1:
        return [_parse_load_table(tables[0], options)]
    has_forecast = any(column_names.has_keyword(name, "forecast", "plan") for name in load_sheets)
    is_joinable = _has_one_header(results) and not has_forecast
    if len(load_sheets) != 1 and not (is_joinable or _are_parts_of_one_export(results, options)):
        sources = tuple(table.source for table in parsed or tables)
        message = Message("readers.ambiguous_sheet", sources=sources)
        raise AmbiguousInputError(message, "sheet", sheet_names)
    skipped_tables = [table for table in tables if table not in parsed]
    table = _record_skipped_tables(results[-1].table, skipped_tables, load_sheets)
    return [*results[:-1], replace(results[-1], table=table)]


def _are_parts_of_one_export(results: list[TimestampedTable], options: ReadOptions) -> bool:
    """Return whether `results` are different members of an archive, with the same load columns.

    They are joined as several files are, unless only some are named as forecasts or plans.
    """
    names = {result.table.file_name for result in results}
    return (
        len(names) == len(results) > 1
        and len({tuple(_list_loads(result, options)) for result in results}) == 1
        and len({column_names.has_keyword(name, "forecast", "plan") for name in names}) == 1
    )


def _has_one_header(results: list[TimestampedTable]) -> bool:
    return len({tuple(result.table.columns) for result in results}) == 1


def _require_one_header(results: list[TimestampedTable], options: ReadOptions) -> None:
    """Raise `AmbiguousInputError` if the load tables of one sheet have different columns."""
    if not _has_one_header(results):
        columns = list(
            dict.fromkeys(name for item in results for name in _list_loads(item, options))
        )
        sources = tuple(result.table.source for result in results)
        message = Message("tables.ambiguous", sources=sources, columns=describe_items(columns))
        raise AmbiguousInputError(message, "load", columns)


def _record_skipped_tables(
    table: SourceTable, skipped_tables: list[SourceTable], load_sheets: set[str]
) -> SourceTable:
    """List `skipped_tables` in the format of `table`, and attach those that hold only weather."""
    sheet_names = dict.fromkeys(skipped.sheet_name for skipped in skipped_tables)
    if names := tuple(name for name in sheet_names if name not in load_sheets):
        table = table.add_detected_format(Message("readers.format.skipped_sheets", names=names))
    if rows := [item.header_number for item in skipped_tables if item.sheet_name in load_sheets]:
        numbers = describe_items(list(dict.fromkeys(rows)), 3)
        table = table.add_detected_format(Message("tables.format.skipped", numbers=numbers))
    weather_tables = tuple(filter(_is_certainly_weather, skipped_tables))
    return replace(table, weather_tables=weather_tables)


def select_weather_sheets(tables: list[SourceTable]) -> list[SourceTable]:
    """Return a file's tables if they are alike, or those with a weather name or a weather column.

    Any other sheet may hold the load, which would leak into the forecast as a covariate.
    """
    if len({(table.sheet_name, table.weather_caption, *table.columns) for table in tables}) == 1:
        return tables
    if not (weather_tables := list(filter(_has_weather, tables))):
        raise InputError(Message("readers.no_weather_sheet", source=tables[0].source))
    return weather_tables


def infer_weather_column_name(table: SourceTable) -> str:
    """Name the values of a wide weather table from its sheet name, title or file name."""
    words = _split_words(f"{table.sheet_name} {table.title} {table.file_name}")
    name = next(filter(column_names.get_weather_kind, words), "weather")
    return f"{name} forecast" if any(map(column_names.is_forecast_name, words)) else name


def _parse_load_table(table: SourceTable, options: ReadOptions) -> TimestampedTable:
    if options.series == SHEET_COLUMN and table.sheet_name:
        table = replace(table, cells=table.cells.assign(**{SHEET_COLUMN: table.sheet_name}))
    return parse_timestamps(table, options)


def _has_requested_column(table: SourceTable, options: ReadOptions) -> bool:
    """Return whether a name in `options.load` is a column of `table`, or a pattern of one."""
    return any(
        table.find_column(name) or (name != "*" and fnmatch.filter(table.columns, name))
        for name in options.load
    )


def _mentions_load(table: SourceTable) -> bool:
    return any(map(is_load_name, table.columns)) or bool(find_point_indices(table.columns))


def _has_only_weather(table: SourceTable) -> bool:
    return has_weather_name(table) or (_has_weather(table) and not _mentions_load(table))


def _is_certainly_weather(table: SourceTable) -> bool:
    """Return whether `table` has only weather, and is not a feeder such as "Rain Hill"."""
    name = table.weather_caption or table.sheet_name
    last_words = re.findall(r"[^\W\d_]+", name)[-1:]
    has_quantity = any(map(column_names.get_weather_kind, [name, *last_words, *table.columns]))
    return _has_only_weather(table) and (has_quantity or column_names.has_keyword(name, "weather"))


def _has_weather(table: SourceTable) -> bool:
    return has_weather_name(table) or any(map(column_names.get_weather_kind, table.columns))


def has_weather_name(table: SourceTable) -> bool:
    """Return whether the caption or sheet name mentions weather or its quantities, not load."""
    name = table.weather_caption or table.sheet_name
    has_quantity = any(map(column_names.get_weather_kind, _split_words(name)))
    has_weather = has_quantity or column_names.has_keyword(name, "weather")
    return has_weather and not column_names.has_keyword(name, "load")


def _list_loads(timestamped: TimestampedTable, options: ReadOptions) -> list[str]:
    """Return the columns that could be the load."""
    if melted_column := timestamped.table.melted_column:
        return [melted_column]
    return find_load_candidates(timestamped, [], options)


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
