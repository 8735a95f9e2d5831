"""Detection of the load's unit, wherever a table states it."""

from itertools import chain, pairwise

import pandas as pd

from loadahead.data import column_names
from loadahead.data.units import find_cell_unit, find_title_unit, find_unit
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import get_words, list_unassigned_columns
from loadahead.io.readers.numbers import mask_missing_markers
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message


def find_unit_columns(timestamped: TimestampedTable) -> list[str]:
    """Return the columns named as units, then those of labels such as "Active import (kW)"."""
    table = timestamped.table
    return table.find_role_columns("unit") + [
        column
        for column in list_unassigned_columns(timestamped, [])
        if not table.is_numeric(column)
        and len(labels := table.get_sample(column).unique())
        and 2 * sum(map(_states_unit, labels)) >= len(labels)
        and not table.cells[column].hasnans
    ]


def detect_load_unit(
    table: SourceTable, series_table: SourceTable, column: str, unit_columns: list[str]
) -> str | None:
    """Return the first unit in `column`, in `unit_columns` or above the header.

    The unit columns are read from `series_table`, which holds one series' rows of `table`.

    Raises:
        InputError: A unit column has several units for the series.
    """
    if len(table.find_role_columns("unit")) > 1:
        # Each of several unit columns describes the column before it.
        next_column = dict(pairwise(table.columns)).get(column)
        unit_columns = [name for name in unit_columns if name == next_column] or unit_columns
    row_units: list[str | None] = []
    for unit_column in unit_columns:
        labels = mask_missing_markers(pd.Series(series_table.get_text(unit_column).unique()))
        units = {label: find_cell_unit(label) for label in labels.dropna()}
        # Only a column that is named as the unit may hold one that is not recognized.
        is_named = table.get_role(unit_column) == "unit"
        require_single_unit(table, [unit or key for key, unit in units.items() if unit or is_named])
        row_units += units.values()
    detail_units = (
        find_unit(value)
        for key, value in table.details.items()
        if not column_names.has_keyword(key, "other_quantity")
        and (value.isalpha() or "unit" in map(table.get_role, [key, *get_words(key)]))
    )
    cell_units = map(find_cell_unit, table.get_sample(column).iloc[:1])
    candidates = chain([find_unit(column)], cell_units, row_units, detail_units)
    return next(filter(None, candidates), None) or find_title_unit(table.title)


def _states_unit(label: str) -> bool:
    """Return whether `label` is a unit, alone or with a quantity. "EUR/kWh" is not."""
    has_quantity = column_names.has_keyword(label, "load", "energy", "import", "export", "reactive")
    return (has_quantity or label.isalpha()) and bool(find_unit(label))


def require_single_unit(table: SourceTable, units: list[str]) -> None:
    """Raise `InputError` if `units`, which `table` states for one series, are not all equal."""
    if len(distinct_units := list(dict.fromkeys(units))) > 1:
        unit, other_unit = distinct_units[:2]
        raise InputError(
            Message(
                "readers.mixed_load_units", source=table.source, unit=unit, other_unit=other_unit
            )
        )
