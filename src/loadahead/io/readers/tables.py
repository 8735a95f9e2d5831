"""A table with named columns that can report the location of each row in its source."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data import column_names
from loadahead.data.units import find_unit
from loadahead.errors import InputError
from loadahead.io.readers.cells import UNCACHED_FORMULAS, trim_cells
from loadahead.io.readers.numbers import (
    DecimalFormat,
    is_number_like,
    mask_missing_markers,
    parse_numbers,
)
from loadahead.messages import Message, Text

# Column names are hashed into the keys of a store's saved options, so this must not change.
UNNAMED_COLUMN_PREFIX = "column "
# A sample is a column's first rows, and about SAMPLE_RUN_COUNT runs of rows spread over the rest.
SAMPLE_HEAD_LENGTH, SAMPLE_RUN_COUNT, SAMPLE_RUN_LENGTH = 200, 20, 5
MAX_QUOTED_CELL_LENGTH = 80
# The codes for the parts of a timestamp in English, German, French, Spanish, Swedish and Finnish.
DATE_PART_CODES = frozendict(
    year="yy|yyyy|jjjj|aa|aaaa|y|vuosi",
    month="mm|mon?|mth|m|kk",
    day="dd|tt|jj|dy|d|pv",
    day_of_year="doy|day_?of_?year|julian_?day",
    hour="hh|h",
    minute="mm|mi|mn|min",
)
NOTES_NAME_PATTERN = re.compile(r"(?i)\bnot[ae]s?\b|comment|remark|bemerkung|备注|说明|備考")


@dataclass(frozen=True, eq=False)
class SourceTable:
    """The named columns of one file, sheet or DataFrame.

    Attributes:
        source: The name of the table in messages.
        cells: The data. Its index holds the row numbers of the source, or the column numbers if
            `is_transposed`.
        detected_format: What was detected about the table, for display.
        decimal_format: The evidence for the decimal mark.
        title: The text above the header.
        details: The key and value pairs that the source states outside the table, as written.
        is_transposed: Whether the source has one day per column.
        file_name: The last component of the path, or "" for a DataFrame.
        sheet_name: The name of the sheet, or "" outside a workbook.
        melted_column: The column that holds the values of a table that had one day per row.
        point_labels: The number or time in the name of each column that was melted, by name.
        weather_caption: The line above one of several tables, if it names a weather quantity.
        header_number: The number of the header's row, or None if there is none.
        weather_tables: The other tables of a load file that hold weather.
        has_decimal_comma: Whether the comma was specified or detected when the cells were read.
        dayfirst: Whether the day precedes the month in dates that end with the year, if any do.
    """

    source: Text
    cells: pd.DataFrame
    detected_format: tuple[Message, ...] = ()
    decimal_format: DecimalFormat = field(default_factory=DecimalFormat)
    title: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    is_transposed: bool = False
    file_name: str = ""
    sheet_name: str = ""
    melted_column: str | None = None
    point_labels: Mapping[str, str] = field(default_factory=dict)
    weather_caption: str = ""
    header_number: int | None = None
    weather_tables: tuple[SourceTable, ...] = ()
    has_decimal_comma: bool = False
    dayfirst: bool | None = None

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def describe_row(self, row_index: int) -> Message:
        """Return the location of a row. Its parameter `source` identifies the table."""
        number = int(self.cells.index[row_index])
        if self.is_transposed:
            return Message("readers.location.column", source=self.source, number=number)
        return Message("readers.location.row", source=self.source, number=number)

    def describe_cell(self, row_index: int, column: str) -> Message:
        """Return the location and contents of a cell, as the start of a sentence."""
        location, value = self.describe_row(row_index), self.cells[column].iloc[row_index]
        if pd.isna(value):
            return Message("readers.location.blank_cell", location=location, column=column)
        text = str(value)[:MAX_QUOTED_CELL_LENGTH]
        return Message("readers.location.cell", location=location, column=column, value=text)

    def reject_uncached_formulas(self, columns: Iterable[str]) -> None:
        """Raise `InputError` if a cell of `columns` is a formula that has no cached value."""
        for column in columns if self.sheet_name else ():
            if len(rows := np.flatnonzero(self.cells[column].isin(UNCACHED_FORMULAS))):
                location = self.describe_row(int(rows[0]))
                raise InputError(
                    Message("readers.uncached_formula", location=location, column=column)
                )

    def select_rows(self, row_indices: Ints) -> Self:
        """Select rows by distinct indices. If all rows are selected, they keep their order."""
        if len(row_indices) == len(self.cells):
            return self
        return replace(self, cells=self.cells.iloc[row_indices])

    def add_detected_format(self, message: Message) -> Self:
        """Return a copy with `message` appended to `detected_format`."""
        return replace(self, detected_format=(*self.detected_format, message))

    def record_date_order(self, dayfirst: bool | None) -> Self:
        """Return a copy that records the order of day and month, unless `dayfirst` is None."""
        if dayfirst is None:
            return self
        message = (
            Message("readers.format.day_first")
            if dayfirst
            else Message("readers.format.month_first")
        )
        return replace(self, dayfirst=dayfirst).add_detected_format(message)

    def find_role_columns(self, *roles: str) -> list[str]:
        """Return the columns whose names have one of `roles` in `column_names.toml`."""
        return [column for column in self.columns if self.get_role(column) in roles]

    def get_role(self, column: str) -> str | None:
        """Return the role of `column`, which for a code such as MM depends on the other columns."""
        return self._date_part_roles.get(column) or column_names.get_column_role(column)

    @cached_property
    def _date_part_roles(self) -> dict[str, str]:
        """The roles of columns such as YY, MM, DD and HH, if together they give a date.

        Alone, DD may be a wind direction. The first MM is the month, and a second the minute.
        """
        roles: dict[str, str] = {}
        for role, pattern in DATE_PART_CODES.items():
            for column in self.columns:
                if column not in roles and (
                    column_names.get_column_role(column) == role
                    or re.fullmatch(pattern, column_names.normalize_name(column))
                ):
                    roles[column] = role
                    break
            if role == "year" and not roles:
                break
        found = set(roles.values())
        return roles if {"month", "day"} <= found or "day_of_year" in found else {}

    def find_column(self, name: str) -> str | None:
        """Return the column `name`, or else the only one that differs in case, spacing or unit."""
        if name in self.columns:
            return name
        matches = [
            column
            for column in self.columns
            if column_names.normalize_name(column) == column_names.normalize_name(name)
        ]
        if column_names.BRACKETED_PATTERN.search(name):
            key = _normalize_case_and_spacing(name)
            matches = [column for column in matches if _normalize_case_and_spacing(column) == key]
        return matches[0] if len(matches) == 1 else None

    def get_text(self, column: str) -> pd.Series:
        """Return `column` as text."""
        return convert_to_text(self.cells[column])

    def get_sample(self, column: str) -> pd.Series:
        """Return the text of a sample of the non-missing cells of `column`."""
        return self._sampler(column)

    @cached_property
    def _sampler(self) -> Callable[[str], pd.Series]:
        """`_sample_column` on `cells`, memoized because every detection step reads the samples."""
        return cache(partial(_sample_column, self.cells))

    def is_numeric(self, column: str) -> bool:
        """Return whether `column` has values, and most of them are numbers."""
        return self._numeric_test(column)

    @cached_property
    def _numeric_test(self) -> Callable[[str], bool]:
        """`_has_mostly_numbers`, memoized on a copy so that it forms no reference cycle."""
        return cache(replace(self)._has_mostly_numbers)

    def _has_mostly_numbers(self, column: str) -> bool:
        if is_numeric_dtype(self.cells[column]):
            return bool(self.cells[column].notna().any())
        sample = self.get_sample(column)
        is_number = is_number_like(sample)
        if (is_formula := sample.isin(UNCACHED_FORMULAS).to_numpy()).any():
            # The name is better evidence of an unknown value's type than the formula's text.
            if column_names.get_weather_kind(column) or _may_name_load(column):
                is_number = is_number | is_formula
            elif NOTES_NAME_PATTERN.search(column):
                is_number = is_number & ~is_formula
        # A status such as "Comm Fail" may fill most rows, but it has few distinct values.
        return (
            is_mostly_true(is_number)
            or sample[is_number].nunique() > 2 * sample[~is_number].nunique()
        )

    def has_numbers(self, columns: Iterable[str]) -> Bools:
        """Return whether each row has a number in any of `columns`."""
        masks = [is_number_like(self.get_text(column)) for column in columns]
        return np.any([np.zeros(len(self.cells), bool), *masks], axis=0)

    def parse_numbers(self, column: str) -> Floats:
        """Return `column` as floats, with NaN for missing values.

        Raises:
            InputError: A cell is malformed, infinite or an uncached formula, or the decimal mark
                is ambiguous.
        """
        self.reject_uncached_formulas([column])
        cells = self.cells[column]
        if is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan)
        else:
            describe_cell = partial(self.describe_cell, column=column)
            values = parse_numbers(convert_to_text(cells), self.decimal_format, describe_cell)
        if len(infinite_rows := np.flatnonzero(np.isinf(values))):
            cell = self.describe_cell(int(infinite_rows[0]), column)
            raise InputError(Message("readers.infinite_number", cell=cell))
        return values

    def parse_booleans(self, column: str) -> Floats | None:
        """Return a column of words such as yes and no as 1, 0 and NaN, or None for any other."""
        self.reject_uncached_formulas([column])
        if self.is_numeric(column):
            return None
        word_values = dict.fromkeys(column_names.VOCABULARY["on"], 1.0)
        word_values |= dict.fromkeys(column_names.VOCABULARY["off"], 0.0)
        text = mask_missing_markers(self.get_text(column)).str.lower()
        values = text.map(word_values).to_numpy(float, na_value=np.nan)
        return values if (np.isnan(values) == text.isna()).all() else None


def is_mostly_true(mask: Bools) -> bool:
    """Return whether more than half of `mask` is true."""
    return bool(2 * mask.sum() > len(mask))


def convert_to_text(cells: pd.Series) -> pd.Series:
    """Convert a column of any type to text. A whole float loses its ".0"."""
    if cells.dtype == "str":
        return cells
    text = trim_cells(cells.astype("str"))
    return text.str.removesuffix(".0") if is_float_dtype(cells) else text


def _may_name_load(column: str) -> bool:
    return bool(
        column_names.get_column_role(column) == "load"
        or column_names.has_keyword(column, "load")
        or find_unit(column)
    )


def _sample_column(table: pd.DataFrame, column: str) -> pd.Series:
    """Return the non-missing text in the sampled rows, or else in the first non-blank rows."""
    cells = table[column]
    stride = SAMPLE_RUN_LENGTH + len(cells) // SAMPLE_RUN_COUNT
    run_starts = np.arange(SAMPLE_HEAD_LENGTH, len(cells), stride)
    runs = run_starts[:, None] + np.arange(SAMPLE_RUN_LENGTH)
    rows = np.concatenate([np.arange(SAMPLE_HEAD_LENGTH), runs.ravel()])
    # A mask is faster than indices, for which Arrow first joins the column's chunks.
    is_sampled = np.zeros(len(cells), bool)
    is_sampled[rows[rows < len(cells)]] = True
    sample = cells[is_sampled].dropna()
    if sample.empty:
        sample = cells.dropna().iloc[:SAMPLE_HEAD_LENGTH]
    return mask_missing_markers(convert_to_text(sample)).dropna()


def _normalize_case_and_spacing(name: str) -> str:
    """Return `name` in lower case, without whitespace."""
    return "".join(name.lower().split())
