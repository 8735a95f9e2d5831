"""The network's `Backend` for JAX."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from loadahead.models.pretrained.network.backend import Backend

# A GPU inverts a larger triangular matrix faster by matrix products than by substitution.
MAX_SUBSTITUTION_SIZE = 96


def invert_lower(factor: Array) -> Array:
    """Invert lower triangular matrices, (..., size, size), by recursive halving."""
    size = factor.shape[-1]
    if size <= MAX_SUBSTITUTION_SIZE or size % 2:
        identity = jnp.broadcast_to(jnp.eye(size), factor.shape)
        return jax.lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)
    half = size // 2
    first, second = invert_lower(jnp.stack([factor[..., :half, :half], factor[..., half:, half:]]))
    corner = -second @ factor[..., half:, :half] @ first
    return jnp.block([[first, jnp.zeros_like(first)], [corner, second]])


@jax.custom_vjp
def factorize(matrix: Array) -> Array:
    """Return the lower Cholesky factor, with a derivative that uses `invert_lower`."""
    return jax.lax.linalg.cholesky(matrix, symmetrize_input=False)


def _factorize_and_save(matrix: Array) -> tuple[Array, Array]:
    factor = factorize(matrix)
    return factor, factor


def _differentiate_factorization(factor: Array, factor_gradient: Array) -> tuple[Array]:
    """Apply equation 10 of Murray (2016), "Differentiation of the Cholesky decomposition"."""
    with jax.default_matmul_precision("highest"):
        inverse, product = invert_lower(factor), factor.T @ jnp.tril(factor_gradient)
        gradient = inverse.T @ (jnp.tril(product) - jnp.diag(jnp.diagonal(product)) / 2) @ inverse
    return ((gradient + gradient.T) / 2,)


factorize.defvjp(_factorize_and_save, _differentiate_factorization)

JAX_BACKEND = Backend(
    xp=jnp,
    factorize=factorize,
    solve_lower=partial(jax.scipy.linalg.solve_triangular, lower=True),
    stop_gradient=jax.lax.stop_gradient,
    map_blocks=partial(jax.vmap, in_axes=1, out_axes=1),
    require_float32=partial(jax.default_matmul_precision, "highest"),
)
