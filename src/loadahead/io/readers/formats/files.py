"""Opening a path or a DataFrame as one or more tables."""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from loadahead.errors import InputError
from loadahead.io.readers.formats.dataframes import convert_dataframe, validate_column_count
from loadahead.io.readers.formats.delimited import (
    SAMPLE_BYTES,
    SAMPLE_ROW_COUNT,
    SEPARATORS,
    decode_text,
    read_delimited_text,
)
from loadahead.io.readers.formats.file_types import (
    ARCHIVE_TYPES,
    detect_file_type,
    detect_text_type,
)
from loadahead.io.readers.formats.streams import read_bytes
from loadahead.io.readers.layout.stacked_tables import build_tables
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import find_date_columns, has_dates
from loadahead.messages import Message, Text
from loadahead.options import ReadOptions, Source
lazy from loadahead.io.readers.formats.archive_tables import open_archive
lazy from loadahead.io.readers.formats.excel import read_workbook
lazy from loadahead.io.readers.formats.json_tables import open_json
lazy from loadahead.io.readers.formats.nem12 import read_nem12
lazy from loadahead.io.readers.formats.parquet import read_parquet


def open_tables(source: Source, label: Text, options: ReadOptions) -> list[SourceTable]:
    """Open `source` as one table, or as one for each selected sheet.

    The members of an archive and the tables of a JSON document count as sheets.
    `label` names a DataFrame in messages. A file is named by its path.
    """
    if isinstance(source, pd.DataFrame | pd.Series):
        return [convert_dataframe(pd.DataFrame(source), label, 0, options)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            Message("readers.invalid_source_type", source=label, type_name=type(source).__name__)
        )
    path = os.fspath(source)
    try:
        return _open_file(read_bytes(source), path, options)
    except MemoryError:
        raise InputError(Message("readers.out_of_memory", source=path)) from None


def open_table(source: Source, label: Text, options: ReadOptions) -> SourceTable:
    """Open `source` as `open_tables` does, and raise `InputError` if it has several tables."""
    table, *other_tables = open_tables(source, label, options)
    if other_tables:
        raise InputError(
            Message("readers.several_tables", source=table.source, other=other_tables[0].source)
        )
    return table


def _open_file(data: bytes, path: str, options: ReadOptions) -> list[SourceTable]:
    """Read the contents `data` of the file or archive member at `path`."""
    match file_type := detect_file_type(data):
        case "text":
            tables = _open_text(data, path, options)
        case "workbook":
            tables = _open_workbook(data, path, options)
        case "parquet":
            tables = [convert_dataframe(read_parquet(data, path), path, 1, options)]
        case _ if file_type in ARCHIVE_TYPES:
            return open_archive(data, path, options, _open_file)
        case _:
            raise InputError(Message(f"readers.unsupported.{file_type}", source=path))
    return [replace(table, file_name=Path(path).name) for table in tables]


def _open_text(data: bytes, path: str, options: ReadOptions) -> list[SourceTable]:
    data, detected_format = decode_text(data, path, options.encoding)
    match detect_text_type(data):
        case "json":
            return open_json(data, path, options)
        case "nem12":
            return [read_nem12(data, path, options)]
    lines = data[:SAMPLE_BYTES].splitlines()[:SAMPLE_ROW_COUNT]
    width = max((line.count(byte) for line in lines for byte in SEPARATORS.encode()), default=0)
    if len(lines) > 1:
        validate_column_count(width + 1, path, options)
    grid = replace(read_delimited_text(data, path), detected_format=detected_format)
    return build_tables(grid, options.decimal_mark)


def _open_workbook(data: bytes, path: str, options: ReadOptions) -> list[SourceTable]:
    """Return the requested sheets, or else those with dates, or else the largest."""
    grids = read_workbook(data, path, options.sheet)
    tables = [table for grid in grids for table in build_tables(grid, options.decimal_mark)]
    if options.sheet:
        return tables
    dated_tables = list(filter(has_dates, tables))
    for dated_table, table in product(dated_tables, tables):
        if table not in dated_tables and table.columns == dated_table.columns:
            # The sheet continues another, and must not be omitted because its dates are formulas.
            table.reject_uncached_formulas(find_date_columns(dated_table))
    return dated_tables or [max(tables, key=lambda table: table.cells.size)]
