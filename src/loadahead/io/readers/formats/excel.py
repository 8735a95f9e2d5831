"""Conversion of the sheets of an Excel workbook to text cells."""

import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from io import BytesIO

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from loadahead.errors import InputError
from loadahead.io.readers.cells import UNCACHED_NUMBER, CellGrid, trim_cells
from loadahead.io.readers.formats.formulas import XLS_MARKER, mark_uncached_formulas
from loadahead.io.readers.formats.workbook_size import inflate_members, validate_workbook_size
from loadahead.messages import Message


def read_workbook(data: bytes, source: str, requested_sheets: Sequence[str]) -> list[CellGrid]:
    """Read `requested_sheets`, or all visible sheets if it is empty. `source` is the path."""
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(_prepare_workbook(data, source)))
        sheet_names = tuple(workbook.sheet_names)
        for name in requested_sheets:
            if name not in sheet_names:
                raise InputError(
                    Message("readers.unknown_sheet", source=source, name=name, sheets=sheet_names)
                )
        visible_sheets = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        return [
            _read_sheet(workbook, name, source)
            for name in dict.fromkeys(requested_sheets or visible_sheets)
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            Message("readers.invalid_workbook", source=source, reason=str(error))
        ) from None


def _prepare_workbook(data: bytes, source: str) -> bytes:
    """Validate the size of the workbook `data`, and return it with uncached formulas marked."""
    members = inflate_members(data, source) if data.startswith(b"PK") else {}
    validate_workbook_size(data, members, source)
    return mark_uncached_formulas(data, members)


def _read_sheet(workbook: CalamineWorkbook, name: str, path: str) -> CellGrid:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False)
    columns = (
        pa.array(list(map(_format_cell, column)), pa.large_string()).to_pandas()
        for column in zip(*rows, strict=True)
    )
    cells = pd.DataFrame(dict(enumerate(map(trim_cells, columns))))
    is_only_sheet = len(workbook.sheet_names) == 1
    source = path if is_only_sheet else Message("readers.source.sheet", path=path, name=name)
    return CellGrid(source, cells.set_axis(pd.RangeIndex(1, len(rows) + 1)), sheet_name=name)


def _format_cell(value: object) -> str:
    """Format a cell's value as text. A time of day or a duration becomes HH:MM."""
    if isinstance(value, float):
        return UNCACHED_NUMBER if value == XLS_MARKER else repr(value).removesuffix(".0")
    if isinstance(value, str):
        return value
    if isinstance(value, datetime) and value.year > 1904:
        return value.isoformat(" ")
    if isinstance(value, date) and value.year <= 1904:
        # A time of day that reaches 24:00 is returned as the first day of Excel's calendar.
        time_of_day = value.time() if isinstance(value, datetime) else time()
        value = timedelta(
            days=1 if time_of_day.hour == 0 else 0,
            hours=time_of_day.hour,
            minutes=time_of_day.minute,
            seconds=time_of_day.second,
        )
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return "{:02}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    return str(value)
