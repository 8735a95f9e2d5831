"""The column roles of each load and weather table, and its split into series."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from loadahead.arrays import Bools, Floats
from loadahead.data.raw_series import SavedReadOptions
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.columns.load_units import detect_load_unit, find_unit_columns
from loadahead.io.readers.columns.series_columns import group_rows_by_series
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import is_date_column
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message
from loadahead.options import ReadOptions


@dataclass(frozen=True, eq=False)
class SeriesSlice:
    """The rows of one series, or of one weather station, in one table.

    Attributes:
        timestamped: The rows.
        series: The name of the series or station, if it has one.
        load_column: The column of the load, or None in a weather table.
        unit: The unit of the load, if the table states it.
        covariate_columns: The columns of weather and declared covariates.
        cell_suffixes: The text after the number in the first cell of each, such as a unit.
        is_known_layout: Whether the store has read a table with the same header before.
        is_cumulative: Whether the load column is a meter register.
        rows_key: Equal for slices that differ only in their load column.
    """

    timestamped: TimestampedTable
    series: str | None
    load_column: str | None
    unit: str | None
    covariate_columns: list[str]
    cell_suffixes: Mapping[str, str]
    is_known_layout: bool
    is_cumulative: bool
    rows_key: Hashable

    @property
    def weather_key(self) -> Hashable:
        """Equal for slices with the same covariates: the same rows, shifted by the same step."""
        timestamped = self.timestamped
        return self.rows_key, int(timestamped.local_seconds[0]), timestamped.offsets is None

    @cached_property
    def values(self) -> Floats:
        """The load in each row. A weather table has zeros, so that none of its rows is missing."""
        table = self.timestamped.table
        if self.load_column is None:
            return np.zeros(len(table.cells))
        return table.parse_numbers(self.load_column)

    @cached_property
    def has_value(self) -> Bools:
        return np.isfinite(self.values)


@dataclass(frozen=True, eq=False)
class TableSchema:
    """A table and the roles of its columns.

    Attributes:
        timestamped: The table.
        series_column: The column that names the series or station of each row, if any.
        load_columns: The columns of load. A weather table has none.
        options_key: The key of its saved options: "load" or "weather", and the header's hash.
        options: The user's options, completed with the saved ones.
        messages: Notes about columns or rows that were combined.
    """

    timestamped: TimestampedTable
    series_column: str | None
    load_columns: list[str]
    options_key: tuple[str, str]
    options: ReadOptions
    messages: tuple[Message, ...] = ()

    @property
    def table(self) -> SourceTable:
        return self.timestamped.table

    def split_series(
        self, covariate_columns: list[str], saved_options: SavedReadOptions
    ) -> Iterator[SeriesSlice]:
        """Yield a slice for each load column and each name in the series column."""
        table = self.table
        rows_by_name = group_rows_by_series(self.timestamped, self.series_column)
        # Whole columns are parsed, so that all series use the same evidence for the decimal mark.
        shared_columns: dict[str, Any] = {
            column: self._parse_covariate(column) for column in covariate_columns
        }
        cell_suffixes = {
            column: re.sub(r"^.*\d\.?", "", cell)
            for column in covariate_columns
            for cell in table.get_sample(column).iloc[:1]
        }
        unit_columns = find_unit_columns(self.timestamped) if self.load_columns else []
        for column in (*table.find_role_columns("issued_at", "unit"), *unit_columns):
            shared_columns[column] = table.cells[column].array
        load_columns: Sequence[str | None] = self.load_columns
        for load_column in load_columns or [None]:
            columns = dict(shared_columns)
            if load_column:
                columns[load_column] = self._parse_load(load_column)
            cells = pd.DataFrame(columns, table.cells.index, copy=False)
            all_rows = replace(self.timestamped, table=replace(table, cells=cells))
            for name in rows_by_name or [None]:
                rows = all_rows if name is None else all_rows.select_rows(rows_by_name[name])
                series, unit = name, None
                if len(self.load_columns) > 1:
                    series = " ".join(filter(None, [name, load_column]))
                if load_column:
                    unit = detect_load_unit(table, rows.table, load_column, unit_columns)
                yield SeriesSlice(
                    timestamped=rows,
                    series=series,
                    load_column=load_column,
                    unit=unit,
                    covariate_columns=covariate_columns,
                    cell_suffixes=cell_suffixes,
                    is_known_layout=self.options_key in saved_options,
                    is_cumulative=self.options.cumulative,
                    rows_key=(self, name),
                )

    def describe_format(self) -> tuple[Message, ...]:
        """Describe the table's detected format and the roles of its columns."""
        table, timestamped = self.table, self.timestamped
        messages = list(table.detected_format)
        other_columns = (column for column in table.columns if column not in self.load_columns)
        if sum(is_date_column(table, column) for column in other_columns) > 1:
            time_columns = tuple(map(repr, timestamped.columns))
            messages.append(Message("readers.format.time_columns", columns=time_columns))
        if self.load_columns and not table.melted_column:
            messages.append(
                Message("readers.format.load_column", column=self.load_columns[0])
                if len(self.load_columns) == 1
                else Message("readers.format.load_columns", count=len(self.load_columns))
            )
        if self.series_column:
            names = table.cells[self.series_column]
            if names.ne(names.iloc[0]).any():
                messages.append(Message("readers.format.series_column", column=self.series_column))
        if timestamped.is_end_labeled:
            messages.append(Message("readers.format.end_labeled"))
        elif self.load_columns:
            messages.append(Message("readers.format.start_labeled"))
        return tuple(messages)

    def _parse_covariate(self, column: str) -> Floats:
        booleans = self.table.parse_booleans(column)
        return self.table.parse_numbers(column) if booleans is None else booleans

    def _parse_load(self, column: str) -> Floats | ExtensionArray:
        """Return `column` as numbers, or unparsed if a cell is invalid.

        Each slice then parses its rows, so that only the series with that cell fails.
        """
        try:
            return self.table.parse_numbers(column)
        except AmbiguousInputError:
            raise
        except InputError:
            return self.table.cells[column].array
