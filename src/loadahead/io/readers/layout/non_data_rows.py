"""Removal of the notes, totals and repeated headers among a table's rows."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np
import pandas as pd

from loadahead.arrays import Bools
from loadahead.data import column_names
from loadahead.data.units import find_title_unit
from loadahead.errors import InputError
from loadahead.io.readers.tables import SourceTable
from loadahead.messages import Message, describe_items

# More rows of numbers than this below a table are data without timestamps, not totals.
MAX_UNLABELED_TOTAL_ROWS = 5


def drop_non_data_rows(
    table: SourceTable, unparsed_masks: dict[str, Bools]
) -> tuple[SourceTable, Bools]:
    """Drop the rows that have no timestamp, and list them in the detected format.

    Args:
        table: The table.
        unparsed_masks: For each timestamp column, whether each row could not be parsed.

    Returns:
        The remaining table, and the mask of its rows in `table`.

    Raises:
        InputError: A row without a timestamp appears to hold data.
    """
    is_untimed = reduce(np.logical_or, unparsed_masks.values())
    if not len(untimed_rows := np.flatnonzero(is_untimed)):
        return table, ~is_untimed
    time_columns = list(unparsed_masks)
    untimed_table, timed_rows = table.select_rows(untimed_rows), np.flatnonzero(~is_untimed)
    is_footer = untimed_rows > (timed_rows[-1] if len(timed_rows) else len(is_untimed))
    text = {column: untimed_table.get_text(column).fillna("") for column in table.columns}
    unit = find_title_unit(table.title)
    has_other_unit = _match_any_cell(
        [text[column] for column in time_columns],
        lambda cell: find_title_unit(cell) not in (None, unit),
    )
    if unit and len(rows := np.flatnonzero(has_other_unit & ~is_footer)):
        location = untimed_table.describe_row(int(rows[0]))
        raise InputError(Message("readers.second_title_unit", location=location, unit=unit))

    has_number = untimed_table.has_numbers(
        column for column in table.columns if column not in time_columns
    )
    is_header = np.any([text[column] == column for column in time_columns], axis=0)
    is_total = _match_any_cell(
        text.values(), lambda cell: column_names.has_keyword(cell, "summary")
    )
    data_rows = np.flatnonzero(has_number & ~is_total)
    untimed_table.select_rows(data_rows).reject_uncached_formulas(time_columns)
    # A number in the footer is an unlabeled total, unless its row has a malformed date.
    resembles_data = np.any([text[column].str.contains(r"\d") for column in time_columns], axis=0)
    resembles_data |= (has_number & is_footer & ~is_total).sum() > MAX_UNLABELED_TOTAL_ROWS
    is_droppable = ~has_number | is_header | is_total | (is_footer & ~resembles_data)
    is_droppable &= len(timed_rows) > 0
    if len(invalid_rows := np.flatnonzero(~is_droppable)):
        row = int(invalid_rows[0])
        column = next(name for name, mask in unparsed_masks.items() if mask[untimed_rows[row]])
        cell = untimed_table.describe_cell(row, column)
        raise InputError(Message("readers.inconsistent_timestamp", cell=cell))
    message = _describe_dropped_rows(untimed_table)
    return table.select_rows(timed_rows).add_detected_format(message), ~is_untimed


def _describe_dropped_rows(dropped_table: SourceTable) -> Message:
    row_numbers = dropped_table.cells.index.unique().tolist()
    numbers, count = describe_items(row_numbers, 3), len(row_numbers)
    if dropped_table.is_transposed:
        return Message("readers.format.dropped_columns", numbers=numbers, count=count)
    return Message("readers.format.dropped_rows", numbers=numbers, count=count)


def _match_any_cell(columns: Iterable[pd.Series], predicate: Callable[[str], bool]) -> Bools:
    """Return whether each row has a cell in `columns` that satisfies `predicate`."""
    masks = [cells.isin(list(filter(predicate, cells.unique()))) for cells in columns]
    return np.any(masks, axis=0)
