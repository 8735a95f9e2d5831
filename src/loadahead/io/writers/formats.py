"""Serialization of a table as CSV, Excel, Parquet or JSON."""

import codecs
import json
import re
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
lazy import xlsxwriter

from loadahead.errors import InputError
from loadahead.io.writers.day_sheet import DaySheet
from loadahead.io.writers.day_sheet_formats import (
    EXCEL_DATE_FORMAT,
    FORMULA_PREFIX_PATTERN,
    add_day_worksheet,
    format_sheet_csv,
)
from loadahead.messages import Message

type OutputTable = pd.DataFrame | DaySheet

# Including the header row or column.
MAX_EXCEL_ROWS, MAX_EXCEL_COLUMNS = 2**20, 2**14
# Excel stores a time as fractional days since this date.
EXCEL_EPOCH = pd.Timestamp("1899-12-30")
# The keys are results of `pandas.api.types.infer_dtype`.
EXCEL_NUMBER_FORMATS = frozendict(datetime64="yyyy-mm-dd hh:mm", date=EXCEL_DATE_FORMAT)


def write_csv(table: OutputTable, stream: BinaryIO) -> None:
    """Write `table` as UTF-8 CSV, with ISO 8601 times and no byte order mark.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    if isinstance(table, DaySheet):
        stream.write(format_sheet_csv(table).encode())
        return
    table = table.astype({name: "str" for name, dtype in table.dtypes.items() if dtype.kind == "O"})
    escaped_columns = {
        name: column.str.replace(FORMULA_PREFIX_PATTERN, r"'\1", regex=True)
        for name, column in _select_text_columns(table).items()
    }
    escaped_names = [re.sub(FORMULA_PREFIX_PATTERN, r"'\1", str(name)) for name in table.columns]
    header = pd.DataFrame(columns=escaped_names).to_csv(index=False, lineterminator="\n")
    stream.write(header.encode())
    # Arrow quotes either all text or none.
    needs_quotes = any(column.str.contains('[,"\r\n]').any() for column in escaped_columns.values())
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    rows = _format_time_columns(table.assign(**escaped_columns))
    pyarrow.csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), stream, options)


def to_json_records(table: pd.DataFrame) -> list[Any]:
    """Convert each row to a JSON-serializable dictionary, with ISO 8601 times and dates."""
    dates = [name for name, cells in table.items() if pd.api.types.infer_dtype(cells) == "date"]
    table = _format_time_columns(table).astype(dict.fromkeys(dates, "str"))
    columns = {name: _to_python_values(column) for name, column in table.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _write_csv_file(table: OutputTable, stream: BinaryIO) -> None:
    """Write CSV, with a byte order mark if any text is not ASCII."""
    rows = _to_data_frame(table)
    text_columns = [pd.Series(rows.columns, dtype="str"), *_select_text_columns(rows).values()]
    if not all(column.dropna().str.isascii().all() for column in text_columns):
        stream.write(codecs.BOM_UTF8)  # Without it, Excel assumes the local code page.
    write_csv(table, stream)


def _write_excel(table: OutputTable, stream: BinaryIO) -> None:
    if len(table) >= MAX_EXCEL_ROWS:
        raise InputError(Message("writers.too_many_rows", row_count=len(table)))
    if (
        isinstance(table, DaySheet)
        and table.form.is_transposed
        and len(table.points) >= MAX_EXCEL_COLUMNS
    ):
        raise InputError(Message("writers.too_many_columns", column_count=len(table.points)))
    buffer = BytesIO()
    try:
        with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as workbook:
            if isinstance(table, DaySheet):
                add_day_worksheet(workbook, table)
            else:
                _add_worksheet(workbook, table)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # It wraps the OSError from one of its temporary files.
    stream.write(buffer.getbuffer())


def _add_worksheet(workbook: Any, table: pd.DataFrame) -> None:
    """Write `table` to a new sheet with a frozen header row, leaving missing values blank."""
    sheet, header_format = workbook.add_worksheet(), workbook.add_format({"bold": True})
    # By default, XlsxWriter converts some strings to formulas or links.
    sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
    sheet.freeze_panes(1, 0)
    cell_writers, columns = [], []
    # Excel has no time zones, so timezone-aware times are written as text with their UTC offset.
    formatted_table = _format_time_columns(table, ["datetimetz"])
    for column_index, (name, column) in enumerate(formatted_table.items()):
        width = 25 if table[name].dtype.kind == "M" else max(12, len(str(name)) + 2)
        cell_format = None
        if number_format := EXCEL_NUMBER_FORMATS.get(pd.api.types.infer_dtype(column)):
            cell_format = workbook.add_format({"num_format": number_format})
            column = (pd.to_datetime(column) - EXCEL_EPOCH) / pd.Timedelta(days=1)
        sheet.set_column(column_index, column_index, width, cell_format)
        sheet.write_string(0, column_index, str(name), header_format)
        cell_writers.append(sheet.write_number if column.dtype.kind == "f" else sheet.write)
        columns.append(_to_python_values(column))
    for row_index, values in enumerate(zip(*columns, strict=True), 1):
        for column_index, value in enumerate(values):
            if value is not None and value != "":
                cell_writers[column_index](row_index, column_index, value)


def _write_json(table: OutputTable, stream: BinaryIO) -> None:
    records = to_json_records(_to_data_frame(table))
    text = json.dumps(records, ensure_ascii=False, separators=(",", ":"))
    stream.write(text.encode())


def _write_parquet(table: OutputTable, stream: BinaryIO) -> None:
    _to_data_frame(table).to_parquet(stream, index=False)


def _to_data_frame(table: OutputTable) -> pd.DataFrame:
    """Return `table` with one type in each column, and so with a day per row."""
    return table.to_day_rows() if isinstance(table, DaySheet) else table


def _to_python_values(column: pd.Series) -> list[Any]:
    """Convert `column` to built-in Python values, with None for missing ones."""
    return column.astype(object).where(column.notna(), None).tolist()


def _select_text_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {str(name): column for name, column in table.items() if column.dtype == "str"}


def _format_time_columns(
    table: pd.DataFrame, dtypes: Any = ("datetime", "datetimetz")
) -> pd.DataFrame:
    """Replace the columns of the given `dtypes` by ISO 8601 text."""
    times = table.select_dtypes(dtypes)
    return table.assign(
        **{str(name): _format_timestamps(pd.DatetimeIndex(times[name])) for name in times}
    )


def _format_timestamps(timestamps: pd.DatetimeIndex) -> pd.Index:
    """Vectorize `isoformat` to whole seconds, calling it only once for each distinct UTC offset."""
    local_times = timestamps.tz_localize(None)
    # Arrow gives "YYYY-MM-DD HH:MM:SS", which has 19 characters and a space at index 10.
    arrow_text = pa.array(local_times.as_unit("s")).cast(pa.large_string())
    iso_text = pd.Index(pyarrow.compute.binary_replace_slice(arrow_text, 10, 11, "T").to_pandas())
    if timestamps.tz is None:
        return iso_text
    offsets = local_times - timestamps.tz_convert(None)
    _, first_rows, offset_ids = np.unique(offsets, return_index=True, return_inverse=True)
    offset_text = pd.Index([timestamps[row].isoformat()[19:] for row in first_rows.tolist()])
    return iso_text + offset_text[offset_ids]


WRITERS_BY_SUFFIX: Mapping[str, Callable[[OutputTable, BinaryIO], None]] = frozendict(
    {
        ".csv": _write_csv_file,
        ".xlsx": _write_excel,
        ".parquet": _write_parquet,
        ".json": _write_json,
    }
)
