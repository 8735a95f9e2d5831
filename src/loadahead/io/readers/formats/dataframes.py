"""Conversion of a DataFrame, whose columns have names and types already, to a `SourceTable`."""

import pandas as pd

from loadahead.errors import InputError
from loadahead.io.readers.cells import trim_cells
from loadahead.io.readers.formats.delimited import validate_row_count
from loadahead.io.readers.layout.header import make_names_unique
from loadahead.io.readers.numbers import DecimalFormat
from loadahead.io.readers.tables import SourceTable
from loadahead.messages import Message, Text
from loadahead.options import ReadOptions

# Detection examines each column. Only a table with a series per column has more than this.
MAX_COLUMN_COUNT = 20_000


def validate_column_count(column_count: int, source: str, options: ReadOptions) -> None:
    """Raise `InputError` above `MAX_COLUMN_COUNT`, unless `options.load` selects the columns."""
    if column_count > MAX_COLUMN_COUNT and not options.load:
        raise InputError(Message("readers.too_many_columns", source=source, limit=MAX_COLUMN_COUNT))


def convert_dataframe(
    cells: pd.DataFrame, source: Text, first_row_number: int, options: ReadOptions
) -> SourceTable:
    """Convert `cells`, numbering its rows from `first_row_number`. Named indexes become columns."""
    validate_row_count(len(cells), source)
    if cells.columns.nlevels > 1:
        raise InputError(Message("readers.multilevel_columns", source=source))
    if isinstance(cells.index, pd.PeriodIndex):
        cells = cells.to_timestamp()
    if isinstance(cells.index, pd.DatetimeIndex):
        cells = cells.rename_axis(str(cells.index.name or "time"))
    levels = [name for name in cells.index.names if name is not None and name not in cells.columns]
    cells = cells.reset_index(levels) if levels else cells
    cells = cells.set_axis(make_names_unique(list(map(str, cells.columns))), axis="columns")
    cells = cells.set_axis(pd.RangeIndex(first_row_number, first_row_number + len(cells)))
    for column in cells.columns[cells.dtypes == "str"]:
        cells[column] = trim_cells(cells[column])
    return SourceTable(
        source, cells.dropna(how="all"), decimal_format=DecimalFormat(options.decimal_mark)
    )
