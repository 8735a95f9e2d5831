"""The operations in which NumPy and JAX differ, and array helpers that work with both."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

type Array = Any
"""A NumPy or JAX array of float32, unless stated otherwise."""

# `accumulate_rows` multiplies by square matrices of this size, so its time is linear in the rows.
ACCUMULATION_CHUNK_SIZE = 32
# A smaller decay factor than exp(-MAX_DECAY_EXPONENT) is set to 0, as denormal numbers are slow.
MAX_DECAY_EXPONENT = 60


@dataclass(frozen=True)
class Backend:
    """An array library.

    Attributes:
        xp: The module with NumPy's interface.
        factorize: Returns the lower Cholesky factor of a matrix.
        solve_lower: Solves a lower triangular system for one vector.
        stop_gradient: Returns its argument, as a constant for differentiation.
        map_blocks: Vectorizes a function of arrays over their axis 1.
        require_float32: Returns a context in which matrix products have full float32 precision.
    """

    xp: Any
    factorize: Callable[[Array], Array]
    solve_lower: Callable[[Array, Array], Array]
    stop_gradient: Callable[[Array], Array]
    map_blocks: Callable[[Callable[..., Array]], Callable[..., Array]]
    require_float32: Callable[[], AbstractContextManager[object]]


def _loop_over_blocks(function: Callable[..., Array]) -> Callable[..., Array]:
    def apply_function(*arrays: Array) -> Array:
        blocks = range(arrays[0].shape[1])
        return np.stack([function(*(array[:, block] for array in arrays)) for block in blocks], 1)

    return apply_function


NUMPY_BACKEND = Backend(
    xp=np,
    # The matrix is symmetric, so its transpose is the same matrix in LAPACK's memory order.
    factorize=lambda matrix: (
        scipy.linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False).T
    ),
    solve_lower=partial(scipy.linalg.solve_triangular, lower=True, check_finite=False),
    stop_gradient=lambda values: values,
    map_blocks=_loop_over_blocks,
    require_float32=nullcontext,
)


def to_float(values: Array) -> Array:
    """Convert `values`, such as a mask, to float32."""
    return values.astype(np.float32)


def stack_channels(xp: Any, channels: Sequence[Array]) -> Array:
    """Broadcast `channels` to one shape, and stack them along a new last axis."""
    return xp.moveaxis(xp.stack(xp.broadcast_arrays(*channels), dtype=np.float32), 0, -1)


def delay_rows(xp: Any, values: Array, lag: Array | int) -> Array:
    """Return `values` with row `i - lag` in row `i`, and zeros in the first `lag` rows."""
    rows = xp.arange(len(values)) - lag
    return values[xp.maximum(rows, 0)] * (rows >= 0).reshape(-1, *[1] * (values.ndim - 1))


def compute_ages(xp: Any, row_count: int) -> Array:
    """Return `i - j` for each pair of rows, shape (row_count, row_count)."""
    rows = xp.arange(row_count, dtype=np.float32)
    return rows[:, None] - rows


def compute_decay(xp: Any, distances: Array, length_scale: Array | float) -> Array:
    """Return exp(-|`distances`| / `length_scale`)."""
    exponents = xp.abs(distances) / length_scale
    return xp.exp(-xp.minimum(exponents, MAX_DECAY_EXPONENT)) * (exponents < MAX_DECAY_EXPONENT)


def accumulate_rows(xp: Any, values: Array, time_constant: float) -> Array:
    """Return in row `i` the sum over `j <= i` of `values[j] * exp((j - i) / time_constant)`."""
    row_count, size = len(values), ACCUMULATION_CHUNK_SIZE
    padded = xp.pad(values.reshape(row_count, -1), ((0, -row_count % size), (0, 0)))
    chunks = padded.reshape(-1, size, padded.shape[1])
    sums = xp.tril(compute_decay(xp, compute_ages(xp, size), time_constant)) @ chunks
    chunk_decay = compute_decay(xp, compute_ages(xp, len(chunks)) - 1, time_constant / size)
    earlier_sums = xp.tril(chunk_decay, -1) @ sums[:, -1]
    row_decay = compute_decay(xp, xp.arange(1, size + 1, dtype=np.float32), time_constant)
    sums += row_decay[:, None] * earlier_sums[:, None]
    return sums.reshape(padded.shape)[:row_count].reshape(values.shape)


def average_rows(
    xp: Any, values: Array, weights: Array, time_constant: float, lag: Array | int = 0
) -> Array:
    """Return in row `i` the exponentially weighted mean of `values` in the rows up to `i - lag`.

    `weights` has the shape of `values`. The mean is 0 where they are all 0.
    """
    sums = accumulate_rows(xp, xp.stack([values * weights, weights], 1), time_constant)
    return delay_rows(xp, sums[:, 0] / (sums[:, 1] + 1e-20), lag)
