"""Reverse deltas: the rows that turn a table of values back into its previous version."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.store.value_tables import ValueRows


class Delta(NamedTuple):
    """The rows in which two versions of a table differ.

    Attributes:
        previous: Those rows with their previous values, or NaN where `is_inserted`.
        is_inserted: Whether the previous version had no such row.
    """

    previous: ValueRows
    is_inserted: Bools


class ChangeCounts(NamedTuple):
    """How many values, not counting NaN, a change added, replaced and removed."""

    added: int
    replaced: int
    removed: int


def compute_delta(previous: ValueRows, current: ValueRows) -> tuple[Delta, Floats]:
    """Return the delta from `current` back to `previous`, and the current value in its rows."""
    # Most changes append rows, so skipping the common prefix leaves little to sort.
    length = min(len(previous.times), len(current.times))
    is_common = (
        (previous.times[:length] == current.times[:length])
        & (previous.issue_times[:length] == current.issue_times[:length])
        & _is_identical(previous.values[:length], current.values[:length])
    )
    suffix = slice(int(np.append(is_common, False).argmin()), None)
    previous, current = previous.select_rows(suffix), current.select_rows(suffix)

    rows = concatenate_rows([previous, current])
    first_indices, last_indices = _find_key_groups(rows)
    is_inserted = first_indices >= len(previous.times)
    is_deleted = last_indices < len(previous.times)
    previous_values = np.where(is_inserted, np.nan, rows.values[first_indices])
    current_values = np.where(is_deleted, np.nan, rows.values[last_indices])
    differs = is_inserted | is_deleted | ~_is_identical(previous_values, current_values)
    previous_rows = rows.select_rows(first_indices)._replace(values=previous_values)
    return Delta(previous_rows.select_rows(differs), is_inserted[differs]), current_values[differs]


def apply_delta(current: ValueRows, delta: Delta) -> ValueRows:
    """Return the previous version of `current`."""
    rows = concatenate_rows([current, delta.previous])
    is_inserted = np.concatenate([np.zeros(len(current.times), bool), delta.is_inserted])
    _, last_indices = _find_key_groups(rows)
    return rows.select_rows(last_indices[~is_inserted[last_indices]])


def count_changes(previous_values: Floats, current_values: Floats) -> ChangeCounts:
    """Count the changes between the aligned values of two versions, which are NaN if absent."""
    had_value, has_value = ~np.isnan(previous_values), ~np.isnan(current_values)
    return ChangeCounts(
        int((~had_value & has_value).sum()),
        int((had_value & has_value & (previous_values != current_values)).sum()),
        int((had_value & ~has_value).sum()),
    )


def concatenate_rows(parts: Sequence[ValueRows]) -> ValueRows:
    """Join `parts` in order, without sorting."""
    return ValueRows(*map(np.concatenate, zip(*parts, strict=True)))


def _is_identical(left: Floats, right: Floats) -> Bools:
    return (left == right) | (np.isnan(left) & np.isnan(right))


def _find_key_groups(rows: ValueRows) -> tuple[Ints, Ints]:
    """Return the indices of the first and last row with each (issue time, time), in that order."""
    order = np.lexsort((rows.times, rows.issue_times))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(rows.times[order]) != 0) | (np.diff(rows.issue_times[order]) != 0)
    return order[is_first], order[np.roll(is_first, -1)]
