"""Division of a grid of cells into blocks.

A block is a header, the rows of text above it (its preamble) and the rows below it (its body).
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from loadahead.arrays import Bools
from loadahead.data import column_names
from loadahead.data.units import find_unit
from loadahead.io.readers.cells import map_row_blocks, search_cells
from loadahead.io.readers.layout.details import NUMBER_PATTERN, Row, extract_details, is_meter_key
from loadahead.io.readers.layout.header import (
    MAX_HEADER_ROW_COUNT,
    HeaderSample,
    count_recognized_names,
    is_unit_row,
)
from loadahead.io.readers.layout.wide_format import MIN_POINTS_PER_DAY, find_point_indices
from loadahead.io.readers.numbers import is_number_like
from loadahead.io.readers.timestamps.dates import DATE_CELL, is_date_like

# A larger share of dates among a sample's rows of numbers makes a column of dates.
MIN_DATE_FRACTION = 0.03
MAX_DETAIL_ROW_COUNT = 5
# The end of a title that starts with a timestamp, such as "2024/7/3 6:45 UPDATE".
DATED_TITLE_PATTERN = re.compile(r"\d [^\W\d]{5}")


@dataclass(frozen=True)
class Block:
    """The row indices of a block.

    `header` includes any rows of units. `meter_rows` name a meter between it and `body`. A block
    that starts with them has the header of the previous block.
    """

    preamble: range
    header: range
    body: range
    meter_rows: tuple[int, ...] = ()


class GridRows:
    """The non-empty rows of a grid, classified as data or text.

    Attributes:
        cells: The rows.
        has_date_column: Whether a column holds whole dates.
        anchor: That column, or else the first of numbers, which usually holds the year or the day.
    """

    def __init__(self, cells: pd.DataFrame, sample: HeaderSample) -> None:
        date_counts, number_counts = sample.is_date.sum(axis=0), sample.is_number.sum(axis=0)
        self.cells = cells
        self.has_date_column = date_counts.max() > MIN_DATE_FRACTION * number_counts.max()
        scores = date_counts if self.has_date_column else number_counts > 0.9 * number_counts.max()
        self.anchor = cells.iloc[:, int(scores.argmax())]

        # Only the rows that the anchor does not show to be data are inspected in full.
        self._is_anchored = self._find_anchored_rows()
        self._is_data = self._is_anchored.copy()
        rows = np.flatnonzero(~self._is_data)
        # A mask is faster than indices, for which Arrow first joins each column's chunks.
        other_rows = pd.DataFrame({name: column[~self._is_data] for name, column in cells.items()})
        values = other_rows.to_numpy(object, na_value="")
        codes, distinct_values = pd.factorize(values.ravel())
        text, codes = pd.Series(distinct_values, dtype="str"), codes.reshape(values.shape)
        is_date = search_cells(text, DATE_CELL)[codes]
        is_number = is_number_like(text)[codes] & ~is_date
        has_number = is_number.any(axis=1)
        # A row with a number is data if its date is malformed, or is in another table's column.
        anchors = other_rows[self.anchor.name]
        is_data = anchors.str.contains(r"\d[-/.:]\d|^-\d").to_numpy(bool) & has_number
        is_dated = is_date & has_number[:, None]
        is_pair = (is_dated[1:] & is_dated[:-1]).any(axis=1) & (np.diff(rows) == 1)
        is_data[1:] |= is_pair
        is_data[:-1] |= is_pair
        self._is_data[rows] = is_data
        self._text_rows = dict(zip(rows[~is_data].tolist(), values[~is_data], strict=True))
        # The names of the points of a day may be numbers.
        counts = (values != "").sum(axis=1)
        is_mostly_text = 4 * is_number.sum(axis=1) < counts
        has_only_names = ~is_date.any(axis=1) & (is_mostly_text | (counts > MIN_POINTS_PER_DAY))
        self._header_candidates = set(rows[has_only_names & ~is_data & (counts > 1)].tolist())
        self._count_names = cache(count_recognized_names)
        self._is_meter_row = cache(_is_meter_row)

    def get_row(self, row: int) -> tuple[str, ...]:
        """Return the cells of `row`, with "" for blanks."""
        if row in self._text_rows:
            return tuple(self._text_rows[row])
        return tuple(self.cells.iloc[row].fillna(""))

    def find_blocks(self) -> list[Block]:
        """Return a block for the top of the grid, and one for each later header or meter row."""
        changes = np.flatnonzero(self._is_data[1:] != self._is_data[:-1]) + 1
        # Each body extends to the end of the grid until the next block is known.
        end = len(self.cells)
        blocks = {0: Block(range(0), range(0), range(end))}
        known_names: set[str] = set()
        header = range(0)
        for start, data_row in pairwise([0, *changes.tolist()]):
            if self._is_data[start]:
                continue
            row = self._select_header(range(start, data_row))
            if row is not None and (not start or self._is_new_header(row, data_row, known_names)):
                known_names.update(filter(None, self.get_row(row)))
                unit_rows = takewhile(is_unit_row, map(self.get_row, range(row + 1, data_row)))
                header = range(row, row + 1 + len(list(unit_rows)))
                first_row = start - (start > 0 and self._is_dated_title(start - 1))
                meter_rows = self._find_meter_rows(range(header.stop, data_row))
                body = range(max(meter_rows, default=header[-1]) + 1, end)
                blocks[first_row] = Block(range(first_row, row), header, body, meter_rows)
            elif meter_rows := self._find_meter_rows(range(start, data_row)):
                blocks[start] = Block(range(0), header, range(meter_rows[-1] + 1, end), meter_rows)
        return [
            replace(block, body=range(block.body.start, stop))
            for block, stop in zip(blocks.values(), [*list(blocks)[1:], end], strict=True)
        ]

    def count_data_rows(self, block: Block) -> int:
        """Return the length of the body, or 0 for a few details such as a peak and its time."""
        is_short = len(block.body) <= MAX_DETAIL_ROW_COUNT
        if is_short and not self._is_anchored[block.body].any():
            return 0
        return len(block.body)

    def _find_meter_rows(self, rows: range) -> tuple[int, ...]:
        """Return those of `rows` that are a single pair such as "Meter: B"."""
        return tuple(row for row in rows if self._is_meter_row(self.get_row(row)))

    def _find_anchored_rows(self) -> Bools:
        """Return whether each row's anchor is a date or a number, or is blank beside two."""
        is_data = _starts_with_digit(self.anchor)
        rows = np.flatnonzero(~is_data)
        anchors = self.anchor[~is_data]
        is_data[rows] = search_cells(anchors, DATE_CELL)
        # A date may be given once a day.
        if len(blank_rows := rows[anchors.isna()]):
            is_data[blank_rows] = (
                self.cells.iloc[blank_rows].apply(_starts_with_digit).sum(axis=1) > 1
            )
        return is_data

    def _select_header(self, rows: range) -> int | None:
        """Return the one of the last `rows` that best names the cells of the row after them."""
        candidates = [
            row
            for row in rows[-MAX_HEADER_ROW_COUNT:]
            if row in self._header_candidates and not is_unit_row(self.get_row(row))
        ]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        is_data_column = self.cells.iloc[rows.stop].notna().to_numpy()
        return max(
            candidates,
            key=lambda row: (
                np.count_nonzero(self._text_rows[row][is_data_column]),
                self._count_names(self.get_row(row)),
                row,
            ),
        )

    def _is_new_header(self, row: int, data_row: int, known_names: set[str]) -> bool:
        """Return whether `row`, between two runs of data, is a header and not a note or a total."""
        names = tuple(filter(None, self.get_row(row)))
        if known_names.issuperset(names) or find_point_indices(list(names)):
            return True
        if any(map(NUMBER_PATTERN.fullmatch, names)) and row > 1:
            return False
        has_evidence = (
            row == 1
            or known_names.intersection(names)
            or any(map(find_unit, names))
            or self._interrupts_data(row, data_row)
        )
        has_anchor = pd.notna(self.anchor.iloc[row])
        return bool(self._count_names(names) or (has_anchor and has_evidence))

    def _interrupts_data(self, row: int, data_row: int) -> bool:
        """Return whether `row` follows a blank row, and the data below it is no continuation."""
        if self.cells.index[row] - self.cells.index[row - 1] == 1:
            return False
        anchor = self.anchor.iloc[data_row]
        return bool(
            not is_date_like(pd.Series([anchor])).any() or self.anchor.iloc[:row].eq(anchor).any()
        )

    def _is_dated_title(self, row: int) -> bool:
        first_cell, *other_cells = self.get_row(row)
        return not any(other_cells) and bool(DATED_TITLE_PATTERN.search(first_cell))


def _is_meter_row(cells: Row) -> bool:
    """Return whether `cells` are a short key and a value, unlike "Meter replaced,see log"."""
    if len(details := extract_details([cells])) != 1 or sum(map(bool, cells)) > 2:
        return False
    [(key, value)] = details.items()
    is_identifier = column_names.get_column_role(key) == "series" or re.search(r"^\S*\d\S*$", value)
    return is_meter_key(key) and bool(is_identifier) and not re.search(DATE_CELL, value)


def _starts_with_digit(text: pd.Series) -> Bools:
    """Compare instead of matching a pattern, which takes much longer on a large table."""
    masks = map_row_blocks(lambda block: ((block >= "0") & (block < ":")).to_numpy(bool), text)
    return np.concatenate(masks)
