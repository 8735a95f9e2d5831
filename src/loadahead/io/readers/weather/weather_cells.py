"""Conversion of a table's weather columns to numbers, at the cost of no more than their faults."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from loadahead.arrays import Floats
from loadahead.data import column_names
from loadahead.data.weather_units import AIR_TEMPERATURE_KINDS, find_weather_unit
from loadahead.errors import InputError
from loadahead.io.readers.numbers import find_odd_numbers
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.weather.weather_text import (
    convert_text_column,
    find_description_rule,
    unpack_values,
)
from loadahead.messages import Message, Severity

FLAGGED_VALUE_PATTERN = r"(?i)^(?:{value_label}(-?\d.*)|([+-]?[\d.,]*\d){value_flag})$".format_map(
    column_names.VOCABULARY
)
TRACE_PATTERN = f"(?i)^(?:{column_names.VOCABULARY['no_precipitation']})$"
# A temperature column with more odd cells than both of these is in another notation, and rejected.
MAX_ODD_CELL_COUNT, MAX_ODD_CELL_FRACTION = 3, 0.1


def decode_weather_columns(
    table: SourceTable, columns: Collection[str]
) -> tuple[SourceTable, list[Message]]:
    """Rewrite the weather `columns` of `table` so that `parse_numbers` reads them.

    A column with several quantities is replaced by one for each. A unit in the table's legend is
    added to the column's name.

    Returns:
        The table, and a message for each column that lost cells or was dropped.
    """
    text_columns = [column for column in columns if not is_numeric_dtype(table.cells[column])]
    unpacked = {column: dict(unpack_values(table, column)) for column in text_columns}
    is_packed = any(unpacked.values())
    kinds = set(map(column_names.get_weather_kind, table.columns))
    cells, messages = {column: table.cells[column] for column in table.columns}, []
    derived: dict[str, list[Floats]] = defaultdict(list)
    for column in columns:
        if column in unpacked and (
            quantities := unpacked[column] or convert_text_column(table, column)
        ):
            del cells[column]
            for name, values in quantities.items():
                # A measurement is better than a description of the same quantity.
                is_measured = column_names.get_weather_kind(name) in kinds
                if not (is_measured and find_description_rule(column)):
                    derived[name].append(values)
        elif is_packed and table.get_sample(column).str.contains(",").any():
            del cells[column]  # Its commas separate codes too.
        else:
            repaired, message = _repair_column(table, column)
            messages += [message] if message else []
            if repaired is None:
                del cells[column]
            else:
                cells[column] = repaired
    names = {column: _apply_legend(table, column) for column in columns}
    cells = {names.get(column, column): values for column, values in cells.items()}
    for name, parts in derived.items():
        # Separate descriptions of the day and the night are averaged.
        cells.setdefault(name, pd.DataFrame(np.column_stack(parts)).mean(axis=1))
    if is_packed:
        formats = [item for item in table.detected_format if "decimal_comma" not in item.code]
        table = replace(table, detected_format=tuple(formats), has_decimal_comma=False)
    arrays = {name: values.array for name, values in cells.items()}
    return replace(table, cells=pd.DataFrame(arrays, table.cells.index, copy=False)), messages


def _repair_column(table: SourceTable, column: str) -> tuple[pd.Series | None, Message | None]:
    """Return `column` without value flags or odd cells, or None if it cannot be read.

    Raises:
        InputError: A column of temperatures cannot be read, or a formula has no cached value.
    """
    cells = table.cells[column]
    kind = column_names.get_unqualified_weather_kind(column)
    is_essential = kind in AIR_TEMPERATURE_KINDS and not column_names.is_numbered_code(column)
    sample = table.get_sample(column)
    has_traces = kind == "precipitation" and sample.str.match(TRACE_PATTERN).any()
    if not (
        has_traces or sample.str.match(FLAGGED_VALUE_PATTERN).any() or table.is_numeric(column)
    ):
        return cells, None
    table.reject_uncached_formulas([column])
    with suppress(InputError):
        parsed = _parse_unless_suffixed(table, cells)
        if kind != "precipitation" or (
            is_numeric_dtype(parsed) and parsed.count() == cells.count()
        ):
            return parsed, None
    text = table.get_text(column)
    if kind == "precipitation":
        text = text.mask(text.str.match(TRACE_PATTERN), "0")
    text = text.str.replace(FLAGGED_VALUE_PATTERN, r"\1\2", regex=True)
    odd_rows = np.flatnonzero(is_odd := find_odd_numbers(text, table.decimal_format))
    is_tolerable = len(odd_rows) <= max(MAX_ODD_CELL_COUNT, MAX_ODD_CELL_FRACTION * text.count())
    try:
        cells = _parse_unless_suffixed(
            table, text.mask(is_odd) if is_tolerable or not is_essential else text
        )
    except InputError as error:
        if is_essential:
            raise
        return None, Message(
            "weather.dropped_column", Severity.WARNING, column=column, error=error.message
        )
    if not len(odd_rows):
        return cells, None
    cell = table.describe_cell(int(odd_rows[0]), column)
    return cells, Message("weather.odd_cells", count=len(odd_rows), column=column, cell=cell)


def _parse_unless_suffixed(table: SourceTable, cells: pd.Series) -> pd.Series:
    """Validate `cells`, a column of `table`. Return its numbers, or its text if that has a unit."""
    table, column = replace(table, cells=cells.to_frame()), str(cells.name)
    values = table.parse_numbers(column)
    has_suffix = table.get_sample(column).iloc[:1].str.contains(r"\D$").any()
    return cells if has_suffix else pd.Series(values, cells.index)


def _apply_legend(table: SourceTable, column: str) -> str:
    """Return the name `column` with the unit that a line such as "T = ... in 0.1 °C" states.

    If the line describes another quantity, as for "RH" that is precipitation, that is its name.
    """
    kind = column_names.get_named_weather_kind(column)
    legend = table.details.get(column) or table.details.get(f"{column} Units", "")
    if not kind or column == table.melted_column or column_names.find_stated_unit(column, kind):
        return column
    texts = [legend, *re.findall(r"(?=(?:\(|\[|\bin )([^()\[\];]+))", legend)]
    kinds = filter(None, map(column_names.get_weather_kind, re.findall(r"\w{5,}", legend)))
    for name, candidate in ((column, kind), *((other, other) for other in kinds)):
        if unit := next(filter(None, (find_weather_unit(text, candidate) for text in texts)), None):
            return f"{name} ({unit})"
    return column
