"""Detection and summation of columns that hold the tariffs of one load."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from loadahead.arrays import Floats
from loadahead.data.column_names import get_weather_kind, has_keyword
from loadahead.data.units import find_unit
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import (
    COLUMN_JOINER,
    find_joined_columns,
    get_words,
    list_unassigned_columns,
    remove_keywords,
    sample_days,
)
from loadahead.io.readers.columns.load_columns import (
    LoadRank,
    build_ambiguous_load_error,
    rank_load_name,
    select_load_columns,
)
from loadahead.io.readers.columns.load_units import require_single_unit
from loadahead.io.readers.columns.series_columns import encode_series
from loadahead.io.readers.columns.tariffs import MAX_OVERLAP_FRACTION, TariffMatrix
from loadahead.io.readers.numbers import parse_ungrouped_numbers
from loadahead.io.readers.tables import SourceTable, is_mostly_true
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.options import ReadOptions

# A column with fewer blanks has gaps, and is not a tariff that is blank while it is idle.
MIN_BLANK_FRACTION = 0.1


def select_loads(
    timestamped: TimestampedTable,
    series_columns: Sequence[str],
    options: ReadOptions,
    stored_columns: Collection[str],
) -> tuple[TimestampedTable, list[str]]:
    """Return the table with a column for each sum that is a load, and the load columns.

    A sum of tariffs competes with the other columns in place of its parts. `stored_columns` are
    the load columns that a store read from earlier files with this header.

    Raises:
        AmbiguousInputError: The best candidate is one of several tariffs that overlap.
    """
    table, summed = timestamped.table, timestamped
    overlapping: dict[str, list[str]] = {}
    if options.load or table.melted_column:
        names = []
        for name in options.load:
            if len(columns := find_joined_columns(table, name)) > 1:
                summed = _sum_columns(summed, columns, series_columns, options.cumulative)
            names.append(COLUMN_JOINER.join(columns) or name)
        options = replace(options, load=tuple(names))
        return summed, select_load_columns(summed, series_columns, options, ())

    groups = [find_joined_columns(table, name) for name in stored_columns]
    for columns in groups or _group_tariff_columns(timestamped, series_columns):
        if len(columns) < 2 or not {*columns} <= {*summed.table.columns}:
            continue
        stem = remove_keywords(columns[0], "tariff")
        has_words = stem != columns[0]
        try:
            matrix = _build_matrix(sample_days(timestamped), columns, series_columns)
        except InputError:
            if has_words:
                raise
            continue  # Columns such as "T1" and "T2" may be unused.
        # The only active column of a weekend is summed too, so that the load keeps its name.
        is_named = has_keyword(columns[0], "tariff", "tariff_code") and (
            has_keyword(stem, "measured") or (np.abs(matrix.values) > 0).any(axis=0).sum() < 2
        )
        if not matrix.is_one_load(bool(is_named or has_words or stored_columns)):
            overlapping |= dict.fromkeys(columns if has_words else (), columns)
        elif not stored_columns and _has_total_column(timestamped, columns, matrix):
            cells = summed.table.cells.drop(columns=columns)
            summed = replace(summed, table=replace(table, cells=cells))
        else:
            summed = _sum_columns(summed, columns, series_columns, options.cumulative)
    load_columns = select_load_columns(summed, series_columns, options, stored_columns)
    if load_columns[0] in overlapping:
        raise build_ambiguous_load_error(table, overlapping[load_columns[0]])
    return (timestamped if load_columns[0] in table.columns else summed), load_columns


def _sum_columns(
    timestamped: TimestampedTable,
    columns: list[str],
    series_columns: Sequence[str],
    is_cumulative: bool,
) -> TimestampedTable:
    """Replace `columns`, which must have one unit, with a column such as "HT + NT"."""
    table = timestamped.table
    require_single_unit(table, list(filter(None, map(find_unit, columns))))
    totals = _build_matrix(timestamped, columns, series_columns).compute_totals(is_cumulative)
    cells = table.cells.drop(columns=columns).assign(**{COLUMN_JOINER.join(columns): totals})
    return replace(timestamped, table=replace(table, cells=cells))


def _group_tariff_columns(
    timestamped: TimestampedTable, series_columns: Sequence[str]
) -> list[list[str]]:
    """Return each group of columns whose names differ in a tariff, then those with many blanks."""
    table = timestamped.table
    groups: dict[frozenset[str], list[str]] = defaultdict(list)
    other_columns: list[str] = []
    for column in list_unassigned_columns(timestamped, series_columns):
        stem = remove_keywords(column, "tariff", "tariff_code")
        if rank_load_name(stem) > LoadRank.IMPLAUSIBLE and (
            table.is_numeric(column) or table.get_sample(column).empty
        ):
            (other_columns if stem == column else groups[_get_stem_words(stem)]).append(column)
    for (words, columns), column in product(groups.items(), other_columns):
        # "Saver kWh" is an unknown tariff if it is idle while "Peak kWh" is active.
        is_only_tariff = len(columns) == 1 and has_keyword(columns[0], "tariff")
        if is_only_tariff and words and words < _get_stem_words(column):
            sample = sample_days(timestamped).table
            loads = _parse_loads(sample, column)[_parse_loads(sample, columns[0]) > 0]
            if (loads > 0).sum() < MAX_OVERLAP_FRACTION * len(loads):
                columns.append(column)
    other_columns = [name for name in other_columns if not get_weather_kind(name)]
    sparse_columns = [
        name for name in other_columns if table.cells[name].isna().mean() > MIN_BLANK_FRACTION
    ]
    return [*groups.values(), sparse_columns]


def _get_stem_words(name: str) -> frozenset[str]:
    """Return the words of `name` other than tariffs, "total" and words such as "usage"."""
    return get_words(remove_keywords(name, "tariff", "tariff_code", "total", "demand"))


def _parse_loads(table: SourceTable, column: str) -> Floats:
    """Return `column` as numbers, with NaN for any invalid cell."""
    return parse_ungrouped_numbers(table.get_text(column))


def _has_total_column(
    timestamped: TimestampedTable, columns: list[str], matrix: TariffMatrix
) -> bool:
    """Return whether another column is the total of `columns`, by name or by value."""
    sample, totals = sample_days(timestamped).table, np.nansum(matrix.values, axis=1)
    return any(
        _get_stem_words(column) <= _get_stem_words(columns[0])
        or is_mostly_true(np.isclose(_parse_loads(sample, column), totals)[totals != 0])
        for column in list_unassigned_columns(timestamped, columns)
        if sample.is_numeric(column) and rank_load_name(column)
    )


def _build_matrix(
    timestamped: TimestampedTable, columns: list[str], series_columns: Sequence[str]
) -> TariffMatrix:
    values = np.column_stack([timestamped.table.parse_numbers(column) for column in columns])
    series = encode_series(timestamped, series_columns)
    return TariffMatrix(values, series, timestamped.local_seconds)
