"""Rolling-origin predictions of an exact Gaussian process, from one Cholesky factorization."""

from loadahead.models.pretrained.network.backend import Array, Backend


def predict_rows(
    backend: Backend, kernel: Array, noise: Array, targets: Array, is_known: Array
) -> Array:
    """Predict each row from the rows that are known to it, with a prior mean of zero.

    With `kernel + diag(noise) = L @ L.T`, the innovations `e = solve(L, targets)` are independent,
    and `e[:n]` holds the same information as `targets[:n]`. So given the first `n` rows, the mean
    of row `i` is `L[i, :n] @ e[:n]`, and its variance is reduced by `L[i, :n] @ L[i, :n]`.

    Args:
        backend: The array library.
        kernel: The covariance of the latent function, (rows, rows).
        noise: The noise variance of each row. Only later rows depend on it, so it may be a function
            of the row's own target.
        targets: The observed values, (rows,).
        is_known: 1 at [i, j] if row `j` is known to row `i`. That must be the first few rows.

    Returns:
        The posterior mean and variance of the latent function, (rows, 2).
    """
    xp = backend.xp
    factor = backend.factorize(kernel + xp.diag(noise))
    known = factor * is_known
    means = known @ backend.solve_lower(factor, targets)
    variances = backend.stop_gradient(xp.diagonal(kernel) - xp.vecdot(known, known))
    return xp.stack([means, variances], -1)
