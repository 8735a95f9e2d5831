"""Detection of the header in a grid of cells, and construction of the column names."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from loadahead.data import column_names
from loadahead.data.units import ANY_UNIT_PATTERN
from loadahead.errors import InputError
from loadahead.io.readers.cells import CellGrid, unescape_formula
from loadahead.io.readers.formats.delimited import SAMPLE_ROW_COUNT
from loadahead.io.readers.layout.details import COMMENT_PREFIX, Row, extract_details
from loadahead.io.readers.layout.wide_format import MAX_POINTS_PER_DAY, find_point_indices
from loadahead.io.readers.numbers import DecimalFormat, detect_decimal_mark, is_number_like
from loadahead.io.readers.tables import UNNAMED_COLUMN_PREFIX, SourceTable
from loadahead.io.readers.timestamps.dates import is_date_like
from loadahead.messages import Message

SAMPLE_COLUMN_COUNT = MAX_POINTS_PER_DAY + 60
# Group names, column names and units.
MAX_HEADER_ROW_COUNT = 3
# A cell in a row of units: a unit, a dash, or a date format such as yyyy-mm-dd.
UNIT_CELL_PATTERN = re.compile(
    rf"[(\[]?(?:{ANY_UNIT_PATTERN}|℃|-|(?i:[ymdhs]{{2,4}}[-/.: ]?)+)[)\]]?"
)


class HeaderSample:
    """The top left cells of a grid without empty rows, classified by content.

    `is_filled`, `is_date` and `is_number` have shape (rows, columns). `text` holds the same cells
    in row-major order.
    """

    def __init__(self, cells: pd.DataFrame) -> None:
        corner = cells.iloc[:SAMPLE_ROW_COUNT, :SAMPLE_COLUMN_COUNT].to_numpy(object)
        self.text = pd.Series(corner.ravel(), dtype="str")
        self.is_filled = self.text.notna().to_numpy().reshape(corner.shape)
        self.is_date = is_date_like(self.text).reshape(corner.shape)
        self.is_number = is_number_like(self.text).reshape(corner.shape) & ~self.is_date
        self._cells = cells

    def get_row(self, row_index: int) -> list[str]:
        """Return all the cells of a row of the grid, with "" for blanks."""
        return list(self._cells.iloc[row_index].fillna(""))

    def follows_blank_row(self, row_index: int) -> bool:
        """Return whether an empty row was dropped directly above a row other than the first."""
        return bool(self._cells.index[row_index] - self._cells.index[row_index - 1] > 1)


def build_table(
    grid: CellGrid,
    decimal_mark: str | None,
    sample: HeaderSample | None = None,
    preamble_length: int = 0,
) -> SourceTable:
    """Separate the title, header and data of `grid`, transposing it if it has a day per column.

    Args:
        grid: At least one row, and no empty ones.
        decimal_mark: The user's choice, or None to detect it.
        sample: The sample of `grid`, if the caller has built it.
        preamble_length: The number of leading rows that are known not to be data.
    """
    cells = grid.cells
    sample, title_rows = sample or HeaderSample(cells), []
    if (date_row := find_date_row(cells, sample)) is not None:
        # A row of details, unlike one of the table, has no value above the last date.
        last_date = np.flatnonzero(sample.is_date[date_row])[-1]
        is_filled = sample.is_filled[:date_row]
        is_title = (is_filled.sum(axis=1) < 2) | (
            is_filled[:, 0] & ~is_filled[:, last_date] & (is_filled.sum(axis=1) == 2)
        )
        title_row_count = int(np.flatnonzero(is_title).max(initial=-1)) + 1
        title_rows = list(map(sample.get_row, range(title_row_count)))
        transposed = cells.iloc[title_row_count:].to_numpy(object).T
        column_numbers = np.arange(cells.shape[1]) + 1
        cells = pd.DataFrame(transposed, column_numbers, dtype="str").dropna(how="all")
        sample = HeaderSample(cells)
    is_transposed = date_row is not None

    first_data_row = _find_first_data_row(sample, preamble_length)
    header_row, unit_rows = _find_header_rows(sample, first_data_row)
    header_number = None if header_row is None else int(cells.index[header_row])
    body_start = max([-1 if header_row is None else header_row, *unit_rows]) + 1
    names = _build_column_names(sample, header_row, unit_rows, first_data_row)
    body = cells.iloc[body_start:].set_axis(names, axis="columns")
    if not is_transposed and header_number is not None and grid.field_counts is not None:
        _reject_extra_fields(grid, body, int(grid.field_counts[header_number - 1]))
    empty_columns = [
        column
        for column in body.columns
        if column.startswith(UNNAMED_COLUMN_PREFIX) and body[column].isna().all()
    ]

    decimal_format = _detect_decimal_format(sample, first_data_row, decimal_mark, grid.separator)
    has_decimal_comma = (decimal_mark or decimal_format.detected_mark) == ","
    detected_format = list(grid.detected_format)
    if header_number != 1:
        detected_format.append(_describe_header(header_number, is_transposed))
    if has_decimal_comma:
        detected_format.append(Message("readers.format.decimal_comma"))
    title_rows += map(sample.get_row, range(header_row or 0))
    return SourceTable(
        grid.source,
        body.drop(columns=empty_columns),
        detected_format=tuple(detected_format),
        decimal_format=decimal_format,
        title=" ".join(map(" ".join, title_rows)),
        details=extract_details(title_rows),
        header_number=header_number,
        is_transposed=is_transposed,
        sheet_name=grid.sheet_name,
        has_decimal_comma=has_decimal_comma,
    )


def make_names_unique(raw_names: list[str]) -> list[str]:
    """Name a blank column by its number, and add a suffix such as "(2)" to a repeated name."""
    counts: Counter[str] = Counter()
    names = []
    for number, raw_name in enumerate(raw_names, 1):
        name = raw_name.strip() or f"{UNNAMED_COLUMN_PREFIX}{number}"
        counts[name] += 1
        while counts[name] > 1:
            name = f"{name} ({counts[name]})"
            counts[name] += 1
        names.append(name)
    return names


def _describe_header(header_number: int | None, is_transposed: bool) -> Message:
    if header_number is None:
        return Message("readers.format.no_header")
    if is_transposed:
        return Message("readers.format.header_column", number=header_number)
    return Message("readers.format.header_row", number=header_number)


def _detect_decimal_format(
    sample: HeaderSample, first_data_row: int, user_mark: str | None, separator: str | None
) -> DecimalFormat:
    """Collect the evidence for the decimal mark from the sampled numbers and the first date."""
    is_data_row = np.arange(len(sample.is_number)) >= first_data_row
    numbers = sample.text[(sample.is_number & is_data_row[:, None]).ravel()]
    first_date = sample.text[sample.is_date.ravel()][:1]
    date_separator = "".join(first_date.str.extract(r"^\d\d?([./])", expand=False).dropna())
    return DecimalFormat(user_mark, detect_decimal_mark(numbers), separator, date_separator)


def find_date_row(cells: pd.DataFrame, sample: HeaderSample) -> int | None:
    """Return the index of the row of dates if the grid has one day per column, otherwise None."""
    if len(cells) > SAMPLE_COLUMN_COUNT or not sample.is_date.any():
        return None
    date_row = int(sample.is_date.sum(axis=1).argmax())
    # The labels of the day's points are in a column to the left of the first date.
    for column in range(int(sample.is_date[date_row].argmax())):
        labels = list(cells.iloc[date_row + 1 :, column].fillna(""))
        if point_indices := find_point_indices(labels):
            first_point_row = date_row + 1 + min(point_indices)
            if (
                first_point_row <= date_row + MAX_HEADER_ROW_COUNT
                and not sample.is_date[first_point_row:, : column + 2].any()
                and not sample.is_number[date_row, column]
            ):
                return date_row
    return None


def _find_first_data_row(sample: HeaderSample, preamble_length: int) -> int:
    """Return the index at which the run of dates that includes the first dated number starts."""
    may_be_data = np.arange(len(sample.is_date))[:, None] >= preamble_length
    is_date, is_number = sample.is_date & may_be_data, sample.is_number & may_be_data
    has_date, has_number = is_date[:, is_date.sum(axis=0).argmax()], is_number.any(axis=1)
    if (has_date & has_number).any():
        first_row = int((has_date & has_number).argmax())
    elif has_date.any() and has_date.sum() >= has_number.sum():
        first_row = int(has_date.argmax() if has_date.all() else np.flatnonzero(has_date)[-1])
    else:
        # The date is split over several columns, or is itself a number.
        numeric_rows = np.flatnonzero(is_number.sum(axis=1) > 1).tolist()
        rows = (row for row in numeric_rows if not count_recognized_names(sample.get_row(row)))
        return next(rows, len(has_date))
    while first_row and has_date[first_row - 1]:
        first_row -= 1
    return first_row


def _find_header_rows(sample: HeaderSample, first_data_row: int) -> tuple[int | None, list[int]]:
    """Return the index of the row of names, or None, and those of any rows of units below it.

    Of the candidates nearest to the data, the row of names is the one that names the most data
    columns, then has the most recognized names, then is lowest.
    """
    has_no_data = first_data_row == len(sample.is_filled)
    is_data_column = sample.is_filled[first_data_row:].any(axis=0) | has_no_data
    unit_rows: list[int] = []
    scores: dict[int, tuple[int, int, int]] = {}
    for row in reversed(range(first_data_row)):
        cells = sample.get_row(row)
        if row and not scores and is_unit_row(cells):
            unit_rows.append(row)
        elif _is_header_candidate(sample, row):
            named_column_count = int((sample.is_filled[row] & is_data_column).sum())
            scores[row] = named_column_count, count_recognized_names(cells), row
        if len(scores) == MAX_HEADER_ROW_COUNT:
            break
    return (max(scores, key=scores.__getitem__), unit_rows) if scores else (None, [])


def _is_header_candidate(sample: HeaderSample, row: int) -> bool:
    """Return whether `row` can be a header. A data row with a malformed date must not be."""
    cells = sample.get_row(row)
    if sample.is_date[row].any():
        return False
    resembles_data = re.search(r"\d[-/.:]\d", " ".join(cells)) and sample.is_number[row].any()
    return not resembles_data or bool(count_recognized_names(cells) or find_point_indices(cells))


def is_unit_row(cells: Row) -> bool:
    """Return whether `cells` hold only units."""
    return all(UNIT_CELL_PATTERN.fullmatch(cell) for cell in cells if cell)


def count_recognized_names(cells: Row) -> int:
    """Count the cells that name a time, load or weather column."""
    roles = (*column_names.TIME_ROLES, "load")
    return sum(
        column_names.get_column_role(cell) in roles or bool(column_names.get_weather_kind(cell))
        for cell in cells
        if cell
    )


def _build_column_names(
    sample: HeaderSample, header_row: int | None, unit_rows: list[int], first_data_row: int
) -> list[str]:
    """Combine the header row with the rows around it into one unique name for each column."""
    if header_row is None:
        # A date that is followed by a day's worth of numbers is a day per row.
        names = [""] * len(sample.get_row(0))
        if (count := int(sample.is_number.any(axis=0)[::-1].argmin())) in (24, 48, 96):
            names[-count:] = map(str, range(1, count + 1))
        return make_names_unique(names)
    names = [re.sub(r"\s*\n\s*", " ", cell) for cell in sample.get_row(header_row)]
    for row in range(header_row + 1, min(first_data_row, header_row + MAX_HEADER_ROW_COUNT)):
        if row not in unit_rows and not find_point_indices(names):
            # A repeated name is qualified by the cells below it.
            names = [
                f"{name} {qualifier}".strip() if name and names.count(name) > 1 else name
                for name, qualifier in zip(names, sample.get_row(row), strict=True)
            ]
    is_incomplete = "" in names or len(set(names)) < len(names)
    if header_row and sample.is_filled[header_row - 1].sum() >= (1 if is_incomplete else 2):
        names = _apply_group_names(sample, header_row, names)
    for row in unit_rows:
        if not find_point_indices(names):
            units = (cell.strip("()[]-") for cell in sample.get_row(row))
            names = [
                f"{name} ({unit})" if name and unit else name
                for name, unit in zip(names, units, strict=True)
            ]
    return make_names_unique(list(map(unescape_formula, names)))


def _apply_group_names(sample: HeaderSample, header_row: int, names: list[str]) -> list[str]:
    """Complete blank and repeated `names` from the merged cells in the row above the header.

    A merged cell stores its text once: above a blank name, or in the first column of its group.
    """
    cells_above, counts = sample.get_row(header_row - 1), Counter(names)
    groups = pd.Series(cells_above).mask(lambda cells: cells == "").ffill().fillna("")
    if sample.is_date[header_row - 1].any() or cells_above[0].startswith(COMMENT_PREFIX):
        return names
    # A row of details starts in the first column, and is not aligned with the names.
    is_detail = cells_above[0] and (
        len(set(groups[1:])) < 2
        or sample.follows_blank_row(header_row)
        or cells_above[0].endswith(":")
        or any(cells_above[np.flatnonzero(names)[-1] + 1 :])
    )
    has_groups = len(set(groups)) > 1 and not is_detail and not find_point_indices(names)
    # Text above an empty column belongs to another table.
    has_data = np.resize(sample.is_filled[header_row + 1 :].any(axis=0), len(names))
    fallback_names = np.where(has_data, cells_above, "")
    return [
        f"{group} {name}" if name and has_groups and counts[name] > 1 else name or str(fallback)
        for name, fallback, group in zip(names, fallback_names, groups, strict=True)
    ]


def _reject_extra_fields(grid: CellGrid, body: pd.DataFrame, header_field_count: int) -> None:
    """Raise `InputError` if a row has a number beyond the header's last field.

    An unquoted 12,5 in a comma-separated file would otherwise be read as 12.
    """
    if header_field_count < 2 or header_field_count >= body.shape[1]:
        return
    extra_fields = SourceTable(grid.source, body.iloc[:, header_field_count:].dropna(how="all"))
    if len(rows := np.flatnonzero(extra_fields.has_numbers(extra_fields.columns))):
        raise InputError(
            Message(
                "readers.extra_fields",
                location=extra_fields.describe_row(int(rows[0])),
                count=header_field_count,
                separator=grid.separator,
            )
        )
