"""Array type aliases and the array helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Float32s = NDArray[np.float32]
type NetworkWeights = dict[str, Any]
"""The parameter arrays of a neural network, possibly nested, by name."""


def concatenate_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Concatenate `range(starts[i], stops[i])` for all `i`.

    Returns:
        The integers, and for each of them the index `i` of its range.
    """
    sizes = stops - starts
    range_indices = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(range_indices)) + (stops - np.cumsum(sizes))[range_indices], range_indices


def sort_unique(values: Ints) -> Ints:
    """Return the distinct `values` in ascending order, as `np.unique` does.

    Plain `np.unique` hashes integers, which takes about a second for a million timestamps.
    `return_counts` selects its sorting implementation, which is much faster on such input.
    """
    return np.unique(values, return_counts=True)[0]


def shift_rows(values: Floats, row_count: int, fill_value: float = np.nan) -> Floats:
    """Return an array whose row `i` is `values[i - row_count]`, or else `fill_value`."""
    result = np.full(values.shape, fill_value, float)
    result[row_count:] = values[: max(len(values) - row_count, 0)]
    return result


def take_or_nan(values: Floats, indices: Ints) -> Floats:
    """Return `values[indices]`, with NaN for an index that is negative or out of range."""
    is_inside = (indices >= 0) & (indices < len(values))
    return np.where(is_inside, values[np.where(is_inside, indices, 0)], np.nan)


def divide_or_nan(numerator: Floats, denominator: Floats | Ints) -> Floats:
    """Return `numerator / denominator`, with NaN where `denominator` is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def round_significant(values: Floats, reference: Floats | None = None) -> Floats:
    """Round away floating-point error: all beyond 15 digits of the largest of `reference`.

    The default `reference` is `values`.
    """
    magnitude = np.nanmax(np.abs(values if reference is None else reference), initial=0)
    return values.round(14 - int(np.log10(1 + magnitude)))


def compute_nanmean(values: Floats, axis: int) -> Floats:
    """Average along `axis`, ignoring NaN. An all-NaN slice gives NaN without a warning."""
    return divide_or_nan(np.nansum(values, axis), np.isfinite(values).sum(axis))


def coalesce_arrays(*arrays: Floats | float) -> Floats:
    """Return, for each element, the value of the first of `arrays` in which it is not NaN."""
    result = np.asarray(arrays[0])
    for fallback in arrays[1:]:
        result = np.where(np.isnan(result), fallback, result)
    return result


def iterate_padded_batches[T: (np.float32, np.float64)](
    rows: NDArray[T], batch_size: int
) -> Iterator[NDArray[T]]:
    """Yield batches of exactly `batch_size` rows, padding the last one with zeros.

    A constant shape lets a JIT-compiled function process all batches with one compilation.
    """
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        padding = np.zeros((batch_size - len(batch), *rows.shape[1:]), rows.dtype)
        yield np.concatenate([batch, padding]) if len(padding) else batch


def find_runs(mask: Bools) -> tuple[Ints, Ints]:
    """Return the start and the exclusive stop of each run of true values in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_first_outside(values: Floats, start: int, center: float, tolerance: float) -> int:
    """Return the first index from `start` with `|value - center| > tolerance`, or `len(values)`."""
    chunk_size = 64  # The result is usually near `start`, so the search uses doubling chunks.
    while start < len(values):
        is_outside = np.abs(values[start : start + chunk_size] - center) > tolerance
        if is_outside.any():
            return start + int(is_outside.argmax())
        start, chunk_size = start + chunk_size, 2 * chunk_size
    return len(values)
