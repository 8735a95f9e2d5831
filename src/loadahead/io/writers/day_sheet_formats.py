"""Serialization of a `DaySheet` as CSV or Excel, with the notations of its form."""

import csv
import math
import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from io import StringIO
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from loadahead.io.writers.day_sheet import DaySheet

# A spreadsheet evaluates text that starts with one of these characters as a formula.
FORMULA_PREFIX_PATTERN = r"^([-=+@\t\r])"
EXCEL_DATE_FORMAT = "yyyy-mm-dd"


def format_sheet_csv(sheet: DaySheet) -> str:
    """Return `sheet` as CSV. Text that starts like a formula is prefixed with an apostrophe."""

    def format_cell(value: Any, decimal_count: int | None) -> str:
        if decimal_count is None:
            return re.sub(FORMULA_PREFIX_PATTERN, r"'\1", str(value))
        if float(text := f"{value:.{decimal_count}f}") != value:
            text = np.format_float_positional(value)
        return text.replace(".", sheet.form.decimal_mark)

    stream = StringIO()
    writer = csv.writer(stream, delimiter=sheet.form.separator, lineterminator="\n")
    writer.writerows(starmap(format_cell, row) for row in _list_rows(sheet))
    return stream.getvalue()


def add_day_worksheet(workbook: Any, sheet: DaySheet) -> None:
    """Write `sheet` to a new worksheet, with a comment on the last key of each degraded day."""
    worksheet, is_transposed = workbook.add_worksheet(sheet.name), sheet.form.is_transposed
    # By default, XlsxWriter converts some strings to formulas or links.
    worksheet.add_write_handler(str, lambda target, *arguments: target.write_string(*arguments))
    get_format = cache(lambda **properties: workbook.add_format(properties))
    rows, key_count = _list_rows(sheet), len(sheet.keys.columns)
    worksheet.freeze_panes(*((key_count, 1) if is_transposed else (1, key_count)))
    worksheet.set_column(0, len(rows[0]) - 1, 15)
    for row_index, cells in enumerate(rows):
        for column_index, (value, count) in enumerate(cells):
            pattern = EXCEL_DATE_FORMAT if type(value) is date else "General"
            if count or (count == 0 and sheet.name):
                pattern = f"{0:.{count}f}"
            is_heading = (column_index if is_transposed else row_index) == 0
            if value != "":
                cell_format = get_format(num_format=pattern, bold=is_heading)
                worksheet.write(row_index, column_index, value, cell_format)
    for day_index, comment in enumerate(sheet.comments, 1):
        if comment:
            position = day_index, key_count - 1
            worksheet.write_comment(*(position[::-1] if is_transposed else position), comment)


def _list_rows(sheet: DaySheet) -> Sequence[Sequence[tuple[Any, int | None]]]:
    """Return the rows in the form's orientation. Each cell has a value and any decimal count."""
    rows: list[list[Any]] = [[(heading, None) for heading in (*sheet.keys, *sheet.points)]]
    key_rows = sheet.keys.astype(object).fillna("").to_numpy().tolist()
    value_rows = sheet.points.to_numpy().tolist()
    for keys, values, count in zip(key_rows, value_rows, sheet.decimal_counts, strict=True):
        rows.append(
            [(key.isoformat() if isinstance(key, pd.Timestamp) else key, None) for key in keys]
            + [("", None) if math.isnan(value) else (value, count) for value in values]
        )
    return list(zip(*rows, strict=True)) if sheet.form.is_transposed else rows
