"""Online regressions, which predict each row from earlier rows.

In every function, the prediction of row `i` uses only the targets of rows up to `i - delay`. One
pass therefore gives both the current forecast and the out-of-sample predictions of all earlier
rows. A row with weight zero is predicted but not trained on; its target must still be finite.

`half_life` is the age in rows at which a sample's weight is halved, and `penalty` is the L2 penalty
on the coefficients. There is no intercept.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from loadahead.algorithms.moving_averages import compute_ewm_sum
from loadahead.arrays import Floats

# Replaces a weight of zero where its reciprocal, a noise variance, is needed.
MIN_WEIGHT = 1e-14
# Rows between full solves of `predict_online_ridge`. In between, it is updated in kernel form.
CHUNK_ROWS = 64


def compute_cholesky_factor(matrix: Floats) -> Floats:
    """Return the lower Cholesky factor of a symmetric `matrix`, reading only its upper triangle."""
    # NumPy's implementation releases the GIL, and SciPy's does not.
    return np.asarray(np.linalg.cholesky(matrix.T), float)


def predict_from_kernel(
    kernel: Floats, noise_variances: Floats, targets: Floats, delay: int
) -> Floats:
    """Return each row's Gaussian process posterior mean given the rows at least `delay` earlier.

    With K + diag(noise) = LL' and the innovations z = inv(L) y, the mean of row i given rows 0..m
    is L[i, :m+1] z[:m+1], which is y[i] minus the terms from m+1 to i.

    Args:
        kernel: K, (rows, rows). Only the upper triangle is read, and the diagonal is overwritten.
        noise_variances: Shape (rows,).
        targets: y, shape (rows,), with a prior mean of zero.
    """
    kernel.flat[:: len(kernel) + 1] += noise_variances
    factor = compute_cholesky_factor(kernel)
    innovations = blas.dtrsv(factor.T, targets, trans=True)
    predictions = targets.copy()
    for lag in range(min(delay, len(targets))):
        predictions[lag:] -= np.diagonal(factor, -lag) * innovations[: len(targets) - lag]
    return predictions


def predict_online_ridge(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    *,
    delay: int,
    first: int,
    half_life: float,
    penalty: Floats,
) -> Floats:
    """Predict the rows from index `first` by recursive least squares with exponential forgetting.

    Rows are processed in chunks. This turns the recursion into matrix products, and applies the
    full penalty again for each chunk, where the plain recursion would let it decay.

    Args:
        inputs: Shape (rows, columns).
        targets: Shape (rows,).
        weights: Sample weights, shape (rows,).
        penalty: Shape (columns,).

    Returns:
        The predictions, shape (rows - first,).
    """
    positive_weights = np.maximum(weights, MIN_WEIGHT)
    decay = 0.5 ** (np.arange(1, CHUNK_ROWS + delay) / half_life)
    solutions = _iterate_ridge_solutions(
        inputs[:, None],
        targets[:, None],
        weights[:, None],
        delay=delay,
        first=first,
        stride=CHUNK_ROWS,
        half_life=half_life,
        penalty=penalty,
    )
    predictions = []
    for training_row_count, chunk, factor, coefficients in solutions:
        # The ridge's posterior is the prior of a Gaussian process on the rows that it has not used.
        rows = slice(training_row_count, chunk.stop)
        mean = inputs[rows] @ coefficients
        # X inv(L)'. Solving from the right is twice as fast as from the left.
        whitened = blas.dtrsm(1, factor, inputs[rows], side=1, lower=True, trans_a=True)
        noise_variances = decay[: len(mean)] / positive_weights[rows]
        mean += predict_from_kernel(
            whitened @ whitened.T, noise_variances, targets[rows] - mean, delay
        )
        predictions.append(mean[chunk.start - training_row_count :])
    return np.concatenate(predictions)


def predict_pooled_ridge(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    *,
    delay: int,
    first: int,
    stride: int,
    half_life: float,
    penalty: Floats,
) -> Floats:
    """Predict the rows from index `first` with one ridge for all tasks, solved every `stride` rows.

    Args:
        inputs: Shape (rows, tasks, columns).
        targets: Shape (rows, tasks).
        weights: Sample weights, shape (rows, tasks).
        penalty: Shape (columns,).

    Returns:
        The predictions, shape (rows - first, tasks).
    """
    solutions = _iterate_ridge_solutions(
        inputs,
        targets,
        weights,
        delay=delay,
        first=first,
        stride=stride,
        half_life=half_life,
        penalty=penalty,
    )
    return np.concatenate(
        [inputs[solution.chunk] @ solution.coefficients for solution in solutions]
    )


def predict_batched_ridges(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    *,
    delay: int,
    stride: int,
    half_life: float,
    penalty: float,
) -> Floats:
    """Predict all rows with a separate ridge for each task, solved every `stride` rows.

    All Gram matrices are in memory at once, so this is for problems with few columns.

    Args:
        inputs: Shape (rows, tasks, columns).
        targets: Shape (rows, tasks).
        weights: Sample weights, shape (rows, tasks).

    Returns:
        The predictions, shape (rows, tasks).
    """
    row_count, task_count, column_count = inputs.shape
    # With the targets as a last column, one product gives both X'WX and X'Wy.
    augmented = np.concatenate([inputs, targets[..., None]], axis=2) * np.sqrt(weights)[..., None]
    # After the shift, a chunk has the rows that have become known by its first prediction.
    chunk_count = -(-row_count // stride)
    shifted = np.pad(augmented, ((delay + stride - 1, 0), (0, 0), (0, 0)))[: chunk_count * stride]
    chunks = shifted.reshape(chunk_count, stride, task_count, column_count + 1).swapaxes(1, 2)
    products = compute_ewm_sum(chunks.swapaxes(2, 3) @ chunks, half_life / stride)[..., :-1, :]
    coefficients = np.linalg.solve(
        products[..., :-1] + penalty * np.eye(column_count), products[..., -1:]
    )
    return np.einsum("rtc,rtc->rt", inputs, coefficients[np.arange(row_count) // stride, ..., 0])


class _RidgeSolution(NamedTuple):
    """The ridge on the first `training_row_count` rows, which predicts the rows in `chunk`."""

    training_row_count: int
    chunk: slice
    factor: Floats
    """The Cholesky factor of X'WX + diag(penalty), in the lower triangle."""
    coefficients: Floats


def _iterate_ridge_solutions(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    *,
    delay: int,
    first: int,
    stride: int,
    half_life: float,
    penalty: Floats,
) -> Iterator[_RidgeSolution]:
    """Solve the pooled ridge for each chunk of `stride` rows, on the rows known at its start."""
    row_count, _, column_count = inputs.shape
    # The exponentially weighted X'WX and X'Wy of the first `accumulated_count` rows.
    gram, cross_product = np.zeros((column_count, column_count), order="F"), np.zeros(column_count)
    accumulated_count = 0
    decay = 0.5 ** (np.arange(row_count + 1) / half_life)
    # BLAS and LAPACK are called directly: for matrices this small, the checks and copies in SciPy's
    # wrappers take as long as the arithmetic.
    for start in range(first, row_count, stride):
        training_row_count = max(start - delay + 1, 0)
        if new_count := training_row_count - accumulated_count:
            new_rows = slice(accumulated_count, training_row_count)
            root_weights = np.sqrt(weights[new_rows] * decay[new_count - 1 :: -1, None])
            new_inputs = np.multiply(inputs[new_rows], root_weights[..., None], order="C")
            new_inputs = new_inputs.reshape(-1, column_count)
            new_targets = (targets[new_rows] * root_weights).ravel()
            gram = blas.dsyrk(
                1, new_inputs.T, beta=decay[new_count], c=gram, lower=True, overwrite_c=True
            )
            cross_product = decay[new_count] * cross_product + new_targets @ new_inputs
            accumulated_count = training_row_count
        penalized_gram = gram.copy("F")
        penalized_gram.T.flat[:: column_count + 1] += penalty
        factor, coefficients, _ = lapack.dposv(
            penalized_gram, cross_product[:, None], lower=True, overwrite_a=True
        )
        chunk = slice(start, min(start + stride, row_count))
        yield _RidgeSolution(training_row_count, chunk, factor, coefficients[:, 0])
