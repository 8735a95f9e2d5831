"""Opening a JSON or JSON Lines document as tables."""

import json
import re
from collections import ChainMap, Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd

from loadahead.data import column_names
from loadahead.errors import InputError
from loadahead.io.readers.formats.dataframes import convert_dataframe, validate_column_count
from loadahead.io.readers.formats.delimited import NonTabularFileError
from loadahead.io.readers.formats.json_records import (
    Fields,
    Record,
    find_tables,
    is_date,
    is_qualifying_key,
    validate_cell_count,
)
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import find_date_columns, has_dates
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions

MAX_TABLE_COUNT = 4000
EPOCH_NAME_PATTERN = re.compile(r"(?i)^(dt|ts|timestamp)$|epoch|unix")
# .NET serializes a time as "\/Date(epoch milliseconds)\/".
DOTNET_DATE_PATTERN = re.compile(r'"\\?/Date\((\d+)(?:[-+]\d{4})?\)\\?/"')


def open_json(data: bytes, path: str, options: ReadOptions) -> list[SourceTable]:
    """Return the tables with dates in the UTF-8 document `data`, or those in `options.sheet`.

    A table's sheet name is the keys that lead to it, joined by dots.
    """
    try:
        found = list(find_tables(_parse_documents(data.decode()), (), ChainMap()))
        if len(found) > MAX_TABLE_COUNT:
            raise ValueError(f"it has more than {MAX_TABLE_COUNT:,} tables")
        tables = [
            replace(table, sheet_name=".".join(keys))
            for keys, records, fields in found
            if has_dates(table := _build_table(records, fields, path, options))
            and not (len(records) == 1 and table.find_column("error"))
        ]
    except InputError:
        raise
    except (ValueError, RecursionError, OverflowError) as error:
        message = Message("readers.invalid_json", source=path, reason=str(error))
        raise NonTabularFileError(message) from None
    if not tables:
        raise NonTabularFileError(Message("readers.json_without_table", source=path))
    names = [table.sheet_name for table in tables]
    for name in options.sheet:
        if name not in names:
            sheets = describe_items(names)
            raise InputError(
                Message("readers.unknown_sheet", source=path, name=name, sheets=sheets)
            )
    return [
        replace(table, source=f"{path}/{table.sheet_name}") if len(tables) > 1 else table
        for table in tables
        if table.sheet_name in options.sheet or not options.sheet
    ]


def _parse_documents(text: str) -> Any:
    """Parse one document, or a sequence of them such as JSON Lines, which becomes an array."""
    decoder, documents, index = json.JSONDecoder(), [], 0
    text = DOTNET_DATE_PATTERN.sub(r"\1", text)
    find_start = re.compile(r"\S").search
    while start := find_start(text, index):
        document, index = decoder.raw_decode(text, start.start())
        documents.append(document)
    return documents if len(documents) > 1 else documents[0]


def _build_table(
    records: list[Record], fields: Fields, path: str, options: ReadOptions
) -> SourceTable:
    """Convert `records` to a table, whose details are the `fields` beside them."""
    # Of several fields with the same last key, the least nested applies.
    details = {
        keys[-1]: str(fields[keys])
        for keys in sorted(fields, key=len, reverse=True)
        if fields[keys] is not None
    }
    units = (details[key] for key in details if column_names.get_column_role(key) == "unit")
    title = "\n".join(f"unit: {unit}" for unit in units)
    validate_column_count(len(records[0]), path, options)
    table = convert_dataframe(_build_cells(records), path, 1, options)
    return _resolve_epoch_column(replace(table, title=title, details=details))


def _resolve_epoch_column(table: SourceTable) -> SourceTable:
    """Make a column of epoch times, which may have any name, the time column, or else drop it.

    It is dropped if another column has the times as text, unless that text is UTC with no offset.
    """
    cells, date_columns = table.cells, find_date_columns(table)
    for name in cells.select_dtypes("number").columns.difference(date_columns, sort=False):
        if not is_date(cells[name].median()) or column_names.has_keyword(name, "load", "filing"):
            continue
        if date_columns:
            if not EPOCH_NAME_PATTERN.search(name):
                continue
            text, epoch = table.get_text(date_columns[0]).iloc[0], cells[name].iloc[0]
            utc_time = pd.to_datetime(epoch, unit="ms" if epoch > 1e11 else "s", errors="coerce")
            if str(text).replace("T", " ") not in (str(utc_time), str(utc_time)[:16]):
                return replace(table, cells=cells.drop(columns=name))
        other_cells = cells.drop(columns=[*date_columns, name])
        return replace(table, cells=other_cells.assign(time=cells[name]))
    return table


def _build_cells(records: list[Record]) -> pd.DataFrame:
    """Return `records` as a table. A column's name omits the keys that say nothing about it."""
    paths = list(dict.fromkeys(chain.from_iterable(records)))
    validate_cell_count(len(paths) * len(records), sum(map(len, records)))
    names = [
        " ".join([*filter(is_qualifying_key, parents), key]).removesuffix(" value")
        for *parents, key in paths
    ]
    name_counts, columns = Counter(names), {}
    for path, name in zip(paths, names, strict=True):
        values = pd.Series([record.get(path) for record in records])
        # A field that is null in some rows may be an object in others.
        if values.notna().any() or name_counts[name] == 1:
            columns[name if name_counts[name] == 1 else " ".join(path)] = values
    return pd.DataFrame(columns)
