"""Downsampling for charts that preserves peaks and valleys."""

import numpy as np

from loadahead.arrays import Floats, Ints


def select_extreme_indices(values: Floats, bucket_count: int) -> Ints:
    """Return the sorted indices of both ends of `values` and of each bucket's minimum and maximum.

    `values` is split into at most `bucket_count` equal buckets. An all-NaN bucket contributes the
    index of a NaN, so that a line through the selected values still shows the gap.
    """
    if len(values) <= 2 * bucket_count:
        return np.arange(len(values))
    bucket_size = -(-len(values) // bucket_count)
    padded = np.pad(values, (0, -len(values) % bucket_size), constant_values=np.nan)
    buckets = padded.reshape(-1, bucket_size)
    starts = bucket_size * np.arange(len(buckets))
    minimum_indices = starts + np.where(np.isnan(buckets), np.inf, buckets).argmin(axis=1)
    maximum_indices = starts + np.where(np.isnan(buckets), -np.inf, buckets).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], minimum_indices, maximum_indices]))


def compute_block_maxima(
    values: Floats, max_rows: int, max_columns: int
) -> tuple[Floats, int, int]:
    """Max-pool the matrix `values` to at most (`max_rows`, `max_columns`), skipping NaN.

    Returns:
        The pooled matrix, and the height and width of a block.
    """
    row_count, column_count = values.shape
    block_height, block_width = -(-row_count // max_rows), -(-column_count // max_columns)
    pooled = np.fmax.reduceat(values, np.arange(0, row_count, block_height), axis=0)
    pooled = np.fmax.reduceat(pooled, np.arange(0, column_count, block_width), axis=1)
    return pooled, block_height, block_width
