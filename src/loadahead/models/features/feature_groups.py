"""Feature columns in named groups. A group has one ridge penalty, or one kernel relevance."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from loadahead.arrays import Floats, Ints

# Rows transposed at a time: few enough to stay in the CPU cache.
TRANSPOSE_CHUNK_ROWS = 16
# Smaller eigenvalues of a Gram matrix are rounding error.
MIN_EIGENVALUE = 1e-9


@dataclass(eq=False)
class FeatureGroups:
    """Columns by group name, in insertion order. Each column broadcasts to (rows, blocks)."""

    columns: dict[str, list[Floats]] = field(default_factory=lambda: defaultdict(list))

    def add_columns(self, group: str, *columns: Floats) -> None:
        """Append `columns` to `group`, in place."""
        self.columns[group] += columns

    def append_group(self, group: str, columns: list[Floats]) -> FeatureGroups:
        """Return a copy with the new `group`, or `self` if `columns` is empty."""
        return FeatureGroups(self.columns | {group: columns}) if columns else self

    def compress_group(self, group: str) -> FeatureGroups:
        """Return a copy with the (rows, 1) columns of `group` rotated onto their principal axes.

        Axes with a zero eigenvalue are dropped. A ridge with one penalty for the group makes the
        same predictions. Columns with NaN are not rotated: they may be derived from the load, and
        a later load must not affect an earlier row even by a rounding error.
        """
        complete = np.hstack([x for x in self.columns[group] if not np.isnan(x).any()])
        eigenvalues, eigenvectors = np.linalg.eigh(complete.T @ complete)
        rotated = (complete @ eigenvectors[:, eigenvalues > MIN_EIGENVALUE]).T[..., None]
        incomplete = [x for x in self.columns[group] if np.isnan(x).any()]
        return FeatureGroups(self.columns | {group: [*rotated, *incomplete]})

    def get_group_indices(self) -> Ints:
        """Return the index of each column's group, shape (columns,)."""
        column_counts = [len(columns) for columns in self.columns.values()]
        return np.repeat(np.arange(len(self.columns)), column_counts)

    def stack_columns(self, block_count: int) -> Floats:
        """Return all columns as (rows, `block_count`, columns), with the neutral 0 for NaN."""
        columns = [column for group in self.columns.values() for column in group]
        by_column = np.empty((len(columns), len(columns[0]), block_count))
        for destination, column in zip(by_column, columns, strict=True):
            destination[:] = column
        stacked = np.empty((*by_column.shape[1:], len(by_column)))
        for start in range(0, len(stacked), TRANSPOSE_CHUNK_ROWS):
            rows = slice(start, start + TRANSPOSE_CHUNK_ROWS)
            chunk = stacked[rows]
            chunk[:] = by_column[:, rows].transpose(1, 2, 0)
            chunk[np.isnan(chunk)] = 0
        return stacked


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of an `OriginLeadMatrix`, in one form for each kind of model."""

    linear: FeatureGroups = field(default_factory=FeatureGroups)
    """Many additive features for ridge regression, mostly deviations from the day type mean."""
    nonlinear: FeatureGroups = field(default_factory=FeatureGroups)
    """A few features whose interactions a nonlinear ensemble member can learn."""
    exogenous: FeatureGroups = field(default_factory=FeatureGroups)
    """The weather and calendar of each block, with no lagged load."""
