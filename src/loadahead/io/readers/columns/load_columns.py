"""Selection of the columns that hold the load, by their names and values."""

import re
from collections.abc import Collection, Sequence
from enum import IntEnum, auto
from fnmatch import fnmatchcase
from itertools import chain

import numpy as np
import pandas as pd

from loadahead.data import column_names
from loadahead.data.column_names import has_keyword
from loadahead.data.units import find_unit, has_other_unit
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import UNCACHED_FORMULAS
from loadahead.io.readers.columns.column_roles import (
    COLUMN_JOINER,
    get_words,
    has_fractions,
    is_code_name,
    list_unassigned_columns,
    remove_keywords,
    sample_days,
)
from loadahead.io.readers.columns.covariate_columns import is_weather_column
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import is_date_column
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions

# In fewer rows, a load may be constant by chance.
MIN_CONSTANT_ROW_COUNT = 8
# A column with a name such as "north zone" is a load, and not a code, if its values repeat less.
MIN_ROWS_PER_CODE = 10
# Meters name exported energy "A-" or "-A", and exported power "P-" or "-P". "Received" and
# "Lieferung" are export or import, depending on whether the utility or the customer says them.
NEGATIVE_DIRECTION_PATTERN = re.compile(r"(?<!\S)(-[AP]|[AP]-)(?![\w-])|(?i:received|lieferung)")


class LoadRank(IntEnum):
    """The evidence that a column is the load, in increasing order."""

    EXCLUDED = 0
    # A counter, a constant or possible weather. It is read only if there is nothing else.
    IMPLAUSIBLE = auto()
    # Named as the load, but empty or in a unit such as amperes.
    INDIRECT = auto()
    UNNAMED = auto()
    # A word such as "value" or "volume".
    VALUE_WORD = auto()
    APPARENT_POWER = auto()
    # A unit of power or energy, or a word such as "power".
    UNIT = auto()
    # A word such as "import", with the unit of a customer's meter.
    IMPORT = auto()
    # A word such as "load" or "demand" among others.
    LOAD_WORD = auto()
    LOAD_NAME = auto()


def select_load_columns(
    timestamped: TimestampedTable,
    series_columns: Sequence[str],
    options: ReadOptions,
    preferred_columns: Collection[str],
) -> list[str]:
    """Return the melted column, the columns that match `options.load`, or the only candidate.

    A column in `preferred_columns` is selected whatever its name and values.

    Raises:
        AmbiguousInputError: There are several candidates, or none.
    """
    table = timestamped.table
    if table.melted_column:
        return [table.melted_column]
    if options.load:
        unassigned_columns = list_unassigned_columns(timestamped, series_columns)
        matches = (_match_load_columns(table, name, unassigned_columns) for name in options.load)
        return list(dict.fromkeys(chain.from_iterable(matches)))
    candidates = [column for column in table.columns if column in preferred_columns]
    if len(candidates) != 1:
        candidates = find_load_candidates(timestamped, series_columns, options)
    if not candidates and not list_unassigned_columns(timestamped, series_columns):
        # A numeric column named like "feeder" is all that can hold the load.
        candidates = [
            name for name in series_columns if table.is_numeric(name) and not is_code_name(name)
        ]
    if len(candidates) > 1:
        raise build_ambiguous_load_error(table, candidates)
    if not candidates:
        other_columns = [column for column in table.columns if column not in timestamped.columns]
        column_list = describe_items(other_columns or table.columns)
        message = (
            Message("readers.weather_without_load", source=table.source, columns=column_list)
            if any(map(column_names.get_weather_kind, other_columns))
            else Message("readers.no_load_column", source=table.source, columns=column_list)
        )
        raise AmbiguousInputError(message, "load", other_columns)
    return candidates


def build_ambiguous_load_error(table: SourceTable, columns: list[str]) -> AmbiguousInputError:
    """Build the error for `columns` of which any may be the load."""
    names = describe_items(columns)
    message = Message("readers.ambiguous_load", source=table.source, columns=names)
    return AmbiguousInputError(message, "load", columns)


def find_load_candidates(
    timestamped: TimestampedTable, series_columns: Sequence[str], options: ReadOptions
) -> list[str]:
    """Return the columns that share the highest rank, unless all are excluded."""
    table = timestamped.table
    # A covariate that is named as the load is selected, and then rejected as a leak.
    covariates = {*map(table.find_column, options.covariates)} - {*table.find_role_columns("load")}
    columns = list_unassigned_columns(timestamped, [*series_columns, *covariates])
    ranks = {column: rank for column in columns if (rank := _rank_column(table, column))}
    if len(ranks) < 2 and sum(_is_possible_load(table, column) for column in columns) < 2:
        return list(ranks)
    sample = sample_days(timestamped).table
    scores = {name: _score_values(sample, name, series_columns, ranks[name]) for name in ranks}
    best_score = max(scores.values(), default=None)
    best = [column for column, score in scores.items() if score == best_score and score[0]]
    # "Demand (adjusted)" is a variant of "Demand".
    return [
        column
        for column in best
        if not has_keyword(column, "partial")
        or not any(get_words(other) < get_words(column) for other in best)
    ]


def rank_load_name(name: str) -> LoadRank:
    """Return the evidence in a column's `name` that it holds the load."""
    if COLUMN_JOINER in name and has_keyword(name, "tariff", "tariff_code"):
        name = remove_keywords(name.partition(COLUMN_JOINER)[0], "tariff", "tariff_code")
    unit = find_unit(name) or ""
    if column_names.get_column_role(name) == "load" and "VA" not in unit:
        return LoadRank.INDIRECT if has_other_unit(name) else LoadRank.LOAD_NAME
    if NEGATIVE_DIRECTION_PATTERN.search(name):
        return LoadRank.IMPLAUSIBLE
    if has_keyword(name, "other_quantity", "plan", "quality", "forecast"):
        return LoadRank.EXCLUDED
    if not has_other_unit(name):
        if "VA" in unit:
            return LoadRank.APPARENT_POWER
        if not has_keyword(name, "partial"):
            if has_keyword(name, "demand"):
                return LoadRank.LOAD_WORD
            # An import in MW is an exchange between areas.
            if has_keyword(name, "import") and unit.startswith(("W", "kW")):
                return LoadRank.IMPORT
        if unit or has_keyword(name, "load", "energy"):
            return LoadRank.UNIT
    if has_keyword(name, "never_load", "weather"):
        return LoadRank.EXCLUDED
    if has_other_unit(name):
        return LoadRank.INDIRECT if has_keyword(name, "load") else LoadRank.IMPLAUSIBLE
    return LoadRank.VALUE_WORD if has_keyword(name, "value", "import") else LoadRank.UNNAMED


def is_load_name(column: str) -> bool:
    """Return whether the name `column` mentions load, or a unit of power or energy."""
    return has_keyword(column, "load") or bool(find_unit(column))


def _rank_column(table: SourceTable, column: str) -> LoadRank:
    """Return the rank of the name `column`, unless the kind of its values contradicts it."""
    rank, sample = rank_load_name(column), table.get_sample(column)
    if not _is_possible_load(table, column):
        # An empty load is selected in order to be reported as empty.
        is_named = rank == LoadRank.LOAD_NAME or (sample.empty and rank > LoadRank.UNNAMED)
        return LoadRank.INDIRECT if is_named else LoadRank.EXCLUDED
    has_few_values = sample.nunique() <= 1 + len(sample) // MIN_ROWS_PER_CODE
    is_measured = find_unit(column) or has_fractions(table, column)
    if is_code_name(column) and has_few_values and not is_measured:
        return LoadRank.EXCLUDED
    return min(rank, LoadRank.IMPLAUSIBLE) if is_weather_column(table, column) else rank


def _score_values(
    table: SourceTable, column: str, series_columns: Sequence[str], rank: LoadRank
) -> tuple[LoadRank, bool, LoadRank]:
    """Return the sort key of a column: its rank given its values, whether they vary, and `rank`.

    A column with equal steps is a counter. One that is constant in each series is an identifier,
    a rating or a code. Zeros are weaker evidence, because a feeder may be switched off.
    """
    cells = table.cells[column]
    steps = np.diff(pd.to_numeric(cells.iloc[:100], errors="coerce").astype(float))
    step = steps[0] if len(steps) >= MIN_CONSTANT_ROW_COUNT else 1
    is_counter = len(steps) and step and (steps == step).all()
    if is_counter and rank < LoadRank.LOAD_NAME and not find_unit(column):
        return LoadRank.IMPLAUSIBLE, False, rank
    keys = [table.cells[name].ffill().to_numpy() for name in series_columns]
    groups = cells.groupby(keys or np.zeros(len(cells)))
    sample = table.get_sample(column)
    is_unknown = (
        groups.count().max() < MIN_CONSTANT_ROW_COUNT or sample.isin(UNCACHED_FORMULAS).any()
    )
    if is_unknown or groups.nunique().max() > 1:
        rank = max(rank, LoadRank.UNIT) if COLUMN_JOINER in column else rank
        return rank, True, rank
    is_zero = not sample.str.contains("[1-9]").any()
    if is_zero and (rank != LoadRank.LOAD_WORD or find_unit(column)):
        return rank, False, rank
    if is_zero or rank == LoadRank.LOAD_NAME:
        return LoadRank.VALUE_WORD, False, rank
    return LoadRank.IMPLAUSIBLE if rank > LoadRank.UNNAMED else LoadRank.EXCLUDED, False, rank


def _match_load_columns(table: SourceTable, name: str, unassigned_columns: list[str]) -> list[str]:
    """Return the column `name`, or else the possible loads that match it as a glob pattern."""
    if exact_match := table.find_column(name):
        return [exact_match]
    matches = [
        column
        for column in unassigned_columns
        if fnmatchcase(column, name) and _is_possible_load(table, column)
    ]
    if not matches:
        columns = describe_items(table.columns)
        raise InputError(
            Message("readers.unknown_column", source=table.source, name=name, columns=columns)
        )
    return matches


def _is_possible_load(table: SourceTable, column: str) -> bool:
    """Return whether `column` is numeric, and is not weather, a forecast, dates or booleans."""
    has_other_role = (
        (column_names.get_weather_kind(column) and not find_unit(column))
        or column_names.is_forecast_name(column)
        or is_date_column(table, column)
    )
    return table.is_numeric(column) and not has_other_role and table.cells[column].dtype != bool
