"""Detection of the columns that name the series, and grouping of the rows by them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from loadahead.arrays import Ints
from loadahead.data import column_names
from loadahead.errors import InputError
from loadahead.io.readers.cells import unescape_formula
from loadahead.io.readers.columns.column_roles import (
    COLUMN_JOINER,
    find_named_series_columns,
    has_repeated_values,
    is_measured_column,
    list_unassigned_columns,
    sample_days,
)
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message
from loadahead.options import ReadOptions

# A column with an unrecognized name needs this many rows per distinct value to name the series.
MIN_ROWS_PER_SERIES = 10
# A clock change or a typing error cannot explain a larger fraction of duplicate timestamps.
MAX_DUPLICATE_FRACTION = 0.05
# A key has up to three columns, such as meter, register and tariff, among the first candidates.
MAX_KEY_SIZE, MAX_COMBINED_CANDIDATES = 3, 8
MAX_QUANTITY_LABEL_COUNT = 24
OTHER_QUANTITIES = "export", "reactive", "forecast"


def find_series_column(timestamped: TimestampedTable, options: ReadOptions) -> str | None:
    """Return the one column that names the stations of a weather table, or None."""
    if options.series and (requested_column := timestamped.table.find_column(options.series)):
        return requested_column
    columns = find_key_columns(timestamped, max_size=1) or find_name_column(timestamped)
    return next(iter(columns), None)


def find_series_columns(
    timestamped: TimestampedTable, key_columns: list[str], load_columns: Collection[str]
) -> list[str]:
    """Complete `key_columns` with the labels that tell series apart at different timestamps.

    Those are the meter's name, and a quantity such as export or forecast.
    """
    columns = key_columns or _find_quantity_column(timestamped)
    name_columns = find_name_column(timestamped, load_columns)
    if columns and (
        set(name_columns) <= set(columns)
        or encode_series(timestamped, name_columns + columns).max()
        == encode_series(timestamped, columns).max()
    ):
        return columns
    return name_columns + columns


def find_name_column(
    timestamped: TimestampedTable, load_columns: Collection[str] = ()
) -> list[str]:
    """Return a list of the column named like "feeder" that has the most names, if there is one."""
    table, excluded_columns = timestamped.table, (*timestamped.columns, *load_columns)
    columns = [
        column
        for column in find_named_series_columns(table)
        if column not in excluded_columns and not column_names.has_keyword(column, "serial")
    ]
    if len(columns) < 2:
        return columns
    return [max(columns, key=lambda column: table.cells[column].nunique())]


def find_key_columns(
    timestamped: TimestampedTable, load_columns: Collection[str] = (), max_size: int = MAX_KEY_SIZE
) -> list[str]:
    """Return the fewest columns of labels that distinguish rows with the same timestamp, if any."""
    table = timestamped.table
    if table.find_role_columns("issued_at"):
        return []
    excluded_columns = (*timestamped.columns, *load_columns, table.melted_column)
    other_columns = [
        column
        for column in table.columns
        if column not in excluded_columns
        # "Tag" has the role "day" as a German word, but names the series in a historian's export.
        and column_names.get_column_role(column) in (None, "day", "unit")
        and not column_names.get_weather_kind(column)
        and not is_measured_column(table, column)
    ]
    if not other_columns and len(table.find_role_columns("series")) < 2:
        return []
    sample = sample_days(timestamped)
    if (total_fraction := _compute_duplicate_fraction(sample, [])) <= MAX_DUPLICATE_FRACTION:
        return []
    candidates = [name for name in find_named_series_columns(table) if name not in excluded_columns]
    other_columns.sort(key=lambda column: table.get_role(column) == "unit")
    candidates += [
        name
        for name in other_columns
        if has_repeated_values(table.cells[name], MIN_ROWS_PER_SERIES)
    ]
    # A name that is written once may lie outside the sampled days.
    if any(table.cells[column].hasnans for column in candidates):
        filled_cells = table.cells[candidates].ffill()
        sample = sample_days(replace(timestamped, table=replace(table, cells=filled_cells)))
    best_key: tuple[str, ...] = ()
    best_fraction = total_fraction
    for size in range(1, max_size + 1):
        keys = combinations(candidates[: None if size == 1 else MAX_COMBINED_CANDIDATES], size)
        fractions = {key: _compute_duplicate_fraction(sample, key) for key in keys}
        if fractions and min(fractions.values()) < best_fraction / 10:
            best_key, best_fraction = min(fractions.items(), key=lambda item: item[1])
            if best_fraction <= MAX_DUPLICATE_FRACTION:
                break
    return list(best_key)


def join_series_columns(timestamped: TimestampedTable, columns: list[str]) -> TimestampedTable:
    """Replace `columns` with one column, such as "meter + register", of their joined labels."""
    if len(columns) < 2:
        return timestamped
    table = timestamped.table
    first, *others = (table.get_text(column).ffill() for column in columns)
    names = sum((" " + labels for labels in others), first)
    cells = table.cells.drop(columns=list({*columns} - {*table.find_role_columns("unit")}))
    cells = cells.assign(**{COLUMN_JOINER.join(columns): names.array})
    return replace(timestamped, table=replace(table, cells=cells))


def encode_series(timestamped: TimestampedTable, columns: Sequence[str]) -> Ints:
    """Number the combinations of labels in `columns` from 0. A blank repeats the label above it."""
    codes = np.zeros(len(timestamped.local_seconds), np.int64)
    for column in columns:
        label_codes, labels = pd.factorize(timestamped.table.cells[column].ffill())
        codes = pd.factorize(codes * (len(labels) + 1) + label_codes)[0]
    return codes


def get_elapsed_seconds(timestamped: TimestampedTable) -> Ints:
    """Return the epoch seconds of timezone-aware timestamps, or else the local seconds."""
    seconds = timestamped.local_seconds
    return seconds if timestamped.offsets is None else seconds - timestamped.offsets


def group_rows_by_series(timestamped: TimestampedTable, column: str | None) -> dict[str, Ints]:
    """Return the row indices for each name in `column`, in order of first appearance.

    The result is empty if `column` is None or blank.

    Raises:
        InputError: A row has no name, or two names that differ only in case or punctuation have
            no timestamp in common, and so appear to be one series.
    """
    table = timestamped.table
    if column is None or table.cells[column].isna().all():
        return {}
    text = table.get_text(column)
    if text.hasnans:
        # A cell that is merged over the rows of its series stores the name once.
        written_names = text.dropna()
        if pd.isna(text.iloc[0]) or not written_names[~written_names.index.duplicated()].is_unique:
            cell = table.describe_cell(int(text.isna().argmax()), column)
            raise InputError(Message("readers.missing_series_name", cell=cell))
        text = text.ffill()
    codes, raw_names = pd.factorize(text)
    # Unicode can store an accent as part of its letter or as a combining character.
    normalized_codes, names = pd.factorize(raw_names.str.normalize("NFC"))
    codes = normalized_codes[codes]
    row_groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])

    local_seconds = timestamped.local_seconds
    rows_by_key: dict[str, Ints] = {}
    for name, rows in zip(names, row_groups, strict=True):
        other_rows = rows_by_key.setdefault(column_names.to_snake_case(name), rows)
        if (
            other_rows is not rows
            and not np.isin(local_seconds[rows], local_seconds[other_rows]).any()
        ):
            raise InputError(
                Message(
                    "readers.inconsistent_series_name",
                    cell=table.describe_cell(int(rows[0]), column),
                    other_name=text.iloc[other_rows[0]],
                )
            )
    return dict(zip(map(unescape_formula, names), row_groups, strict=True))


def _find_quantity_column(timestamped: TimestampedTable) -> list[str]:
    """Return a list of the column that labels rows as load and as export, reactive or forecast."""
    table, has_keyword = timestamped.table, column_names.has_keyword
    for column in list_unassigned_columns(timestamped, [table.melted_column]):
        if table.is_numeric(column) or has_keyword(column, "quality"):
            continue
        if table.get_sample(column).nunique() > MAX_QUANTITY_LABEL_COUNT:
            continue
        labels = table.get_text(column).unique()
        if len(labels) <= MAX_QUANTITY_LABEL_COUNT and not labels.isna().any():
            loads = [name for name in labels if not has_keyword(name, *OTHER_QUANTITIES)]
            if len(loads) < len(labels) and has_keyword(" ".join(loads), "measured"):
                return [column]
    return []


def _compute_duplicate_fraction(timestamped: TimestampedTable, columns: Sequence[str]) -> float:
    """Return the fraction of rows that repeat an earlier row's time and its labels in `columns`."""
    codes = encode_series(timestamped, columns)
    keys = get_elapsed_seconds(timestamped) * (codes.max() + 1) + codes
    return float((np.diff(np.sort(keys, kind="stable")) == 0).sum() / len(keys))
