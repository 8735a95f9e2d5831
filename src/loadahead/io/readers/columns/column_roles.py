"""Tests that tell the columns of labels from those of measured quantities."""

import re
from collections.abc import Collection
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from loadahead.data import column_names
from loadahead.data.time_grid import DAY
from loadahead.data.units import find_unit
from loadahead.io.readers.tables import SourceTable, is_mostly_true
from loadahead.io.readers.timestamps.column_detection import is_date_column
from loadahead.io.readers.timestamps.times_of_day import is_time_like
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable

# Joins the names of columns whose labels are combined, or whose loads are summed.
COLUMN_JOINER = " + "
SAMPLE_ROW_COUNT = 100_000
# The Latin and Cyrillic lowercase letters, as the ranges of a character class.
LETTERS = "a-z\u0430-\u044f"
SEPARATORS = " _-.,:/"
# Numbers such as 1.8 and 2.8 may be labels, unless a column has more of them.
MAX_FRACTIONAL_LABEL_COUNT = 12


def find_unused_columns(
    timestamped: TimestampedTable, assigned_columns: Collection[str | None]
) -> list[str]:
    """Return the columns outside `assigned_columns` that hold values other than dates or times."""
    table = timestamped.table
    return [
        column
        for column in list_unassigned_columns(timestamped, assigned_columns)
        if len(sample := table.get_sample(column))
        and not (is_date_column(table, column) or is_mostly_true(is_time_like(sample)))
    ]


def list_unassigned_columns(
    timestamped: TimestampedTable, assigned_columns: Collection[str | None]
) -> list[str]:
    """Return the columns that are not timestamps, labels or in `assigned_columns`."""
    table = timestamped.table
    label_roles = (*column_names.TIME_ROLES, "issued_at", "calendar", "unit", "zone")
    excluded_columns = {
        *timestamped.columns,
        *table.find_role_columns(*label_roles),
        *find_named_series_columns(table),
        *assigned_columns,
    }
    return [column for column in table.columns if column not in excluded_columns]


def find_named_series_columns(table: SourceTable) -> list[str]:
    """Return the columns whose names suggest series names, and whose values repeat.

    Without repetition, a column named "feeder" may hold the load, and "id" may number the rows.
    """
    return [
        column
        for column in table.find_role_columns("series")
        if column == "series"
        or (not is_measured_column(table, column) and has_repeated_values(table.cells[column], 2))
    ]


def is_measured_column(table: SourceTable, column: str) -> bool:
    """Return whether `column` is numeric, and has a unit, fractions or the name of a quantity."""
    if not table.is_numeric(column):
        return False
    if find_unit(column):
        return True
    if is_code_name(column) or column_names.has_keyword(column, "never_load"):
        return False
    return column_names.has_keyword(column, "measured", "other_quantity") or (
        has_fractions(table, column)
        and table.get_sample(column).nunique() > MAX_FRACTIONAL_LABEL_COUNT
    )


def has_repeated_values(cells: pd.Series, min_rows_per_value: int) -> bool:
    """Return whether the first `cells`, or else all, average `min_rows_per_value` or more."""
    parts = cells.iloc[:SAMPLE_ROW_COUNT], cells
    return any(min_rows_per_value * part.nunique() <= len(part) for part in parts)


def is_code_name(column: str) -> bool:
    """Return whether the name `column` starts or ends with a word such as "id" or "type"."""
    return column_names.has_keyword(column_names.normalize_name(column), "code")


def has_fractions(table: SourceTable, column: str) -> bool:
    """Return whether a sampled cell of `column` has a nonzero digit after a decimal mark."""
    return bool(table.get_sample(column).str.contains(r"[.,]\d*[1-9]").any())


def find_joined_columns(table: SourceTable, name: str) -> list[str]:
    """Return the column `name`, or else each column of a name such as "A + B", or else none."""
    if name in table.columns:
        return [name]
    parts = [table.find_column(part) for part in name.split(COLUMN_JOINER)]
    return list(dict.fromkeys(filter(None, parts))) if all(parts) else []


def sample_days(timestamped: TimestampedTable) -> TimestampedTable:
    """Return about `SAMPLE_ROW_COUNT` rows, as evenly spaced whole days, or all if few."""
    if (stride := len(timestamped.local_seconds) // SAMPLE_ROW_COUNT) < 2:
        return timestamped
    # A multiple of 7 would select only one day of the week.
    period = (stride + (stride % 7 == 0)) * DAY
    first_midnight = timestamped.local_seconds[0] // DAY * DAY
    is_sampled = (timestamped.local_seconds - first_midnight) % period < DAY
    return timestamped.select_rows(np.flatnonzero(is_sampled))


def get_words(name: str) -> frozenset[str]:
    """Return the words of `name`, without case or accents."""
    return frozenset(column_names.to_snake_case(name).split("_")) - {""}


def remove_keywords(text: str, *categories: str) -> str:
    """Return `text` without its keywords of `categories`, and with the rest spelled as it was."""
    patterns = "|".join(chain(*(column_names.VOCABULARY["keyword"][key] for key in categories)))
    stem = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", text)
    folded_text = "".join(map(_fold_character, stem))
    matches = list(re.finditer(rf"(?<![{LETTERS}])({patterns})(?![{LETTERS}\d])", folded_text))
    for match in reversed(matches):
        stem = stem[: match.start()].rstrip(SEPARATORS) + stem[match.end() :]
    return re.sub(r" ?[(\[（] ?[)\]）]", "", stem).strip(SEPARATORS) if matches else text


@cache
def _fold_character(character: str) -> str:
    """Return the one character that stands for `character` in snake case."""
    return column_names.to_snake_case(character)[:1] or "_"
