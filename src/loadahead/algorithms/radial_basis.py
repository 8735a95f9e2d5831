"""A radial basis function (RBF) network with k-means centers and ridge output weights."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.cluster.vq import kmeans2

from loadahead.arrays import Float32s, Floats

# The candidate center counts are `max_centers` over each divisor, but at least MIN_CENTER_COUNT.
CENTER_COUNT_DIVISORS = (16, 4, 1)
MIN_CENTER_COUNT = 8
# Candidate spreads, as multiples of the inputs' RMS distance from their mean.
RELATIVE_SPREADS = (1, 2, 4, 8)
# Candidate ridge penalties, as multiples of the mean eigenvalue of the centered Gram matrix.
RELATIVE_PENALTIES = (1e-3, 1e-2, 0.1, 1, 10, 100)
# Missing targets are imputed with the fitted values, and the weights refitted, this many times.
IMPUTATION_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class RbfNetwork:
    """A linear layer on the activations `2^(-|x - center|^2 / spread^2)`.

    Attributes:
        centres: (units, flattened inputs).
        spread: The distance from its center at which a unit's activation is one half.
        weights: (units, outputs).
        bias: (outputs,).
    """

    centres: Floats
    spread: float
    weights: Floats
    bias: Floats

    def __call__(self, inputs: Floats | Float32s) -> Floats:
        """Map `inputs`, (rows, ...), to (rows, outputs)."""
        activations = _compute_activations(_flatten_rows(inputs), self.centres, self.spread)
        return activations @ self.weights + self.bias


def radial_basis(
    training: tuple[Float32s, Float32s],
    validation: tuple[Float32s, Float32s],
    seed: int = 0,
    *,
    max_centers: int = 256,
) -> RbfNetwork:
    """Fit an RBF network, selecting its center count, spread and penalty by validation MAE.

    Args:
        training: Inputs, (rows, ...), and targets, (rows, outputs), with NaN for a missing target.
        validation: Inputs and targets for the selection.
        seed: The seed of the k-means initialization.
        max_centers: The largest candidate center count. The default tries 16, 64 and 256.
    """
    inputs, targets = map(_flatten_rows, training)
    validation_inputs, validation_targets = _flatten_rows(validation[0]), validation[1]
    rms_distance = float(np.sqrt(inputs.var(axis=0).sum())) or 1.0
    center_sets = [
        _fit_centers(inputs, min(count, len(inputs)), seed)
        for count in _list_center_counts(max_centers)
    ]

    def fit_candidates() -> Iterator[tuple[float, RbfNetwork]]:
        for centers, spread in product(center_sets, rms_distance * np.array(RELATIVE_SPREADS)):
            activations = _compute_activations(inputs, centers, spread)
            validation_activations = _compute_activations(validation_inputs, centers, spread)
            for weights, bias in _fit_ridge_path(activations, targets):
                predictions = validation_activations @ weights + bias
                mae = np.nanmean(np.abs(predictions - validation_targets))
                yield float(mae), RbfNetwork(centers, float(spread), weights, bias)

    _, network = min(fit_candidates(), key=lambda candidate: candidate[0])
    return network


def _list_center_counts(max_centers: int) -> list[int]:
    counts = (max(max_centers // divisor, MIN_CENTER_COUNT) for divisor in CENTER_COUNT_DIVISORS)
    return sorted({min(count, max_centers) for count in counts})


def _flatten_rows(rows: Floats | Float32s) -> Floats:
    return rows.reshape(len(rows), -1).astype(float)


def _fit_centers(inputs: Floats, count: int, seed: int) -> Floats:
    # `kmeans2` warns of an empty cluster, which is harmless: its center does not move.
    with warnings.catch_warnings(action="ignore"):
        return kmeans2(inputs, count, minit="points", rng=np.random.default_rng(seed))[0]


def _compute_activations(inputs: Floats, centers: Floats, spread: float) -> Floats:
    squared_norms = np.square(inputs).sum(axis=1)[:, None] + np.square(centers).sum(axis=1)
    return np.exp2((2 * inputs @ centers.T - squared_norms) / spread**2)


def _fit_ridge_path(activations: Floats, targets: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield the weights and bias for each of `RELATIVE_PENALTIES`.

    `activations` is (rows, units), and `targets` is (rows, outputs) with NaN where missing.
    """
    means, is_missing = activations.mean(axis=0), np.isnan(targets)
    centered, zero_filled = activations - means, np.nan_to_num(targets)
    eigenvalues, eigenvectors = np.linalg.eigh(centered.T @ centered)
    cross_products, target_sums = centered.T @ zero_filled, zero_filled.sum(axis=0)
    # Only the rows with a missing target change between imputations.
    is_incomplete = is_missing.any(axis=1)
    incomplete_rows, missing_mask = centered[is_incomplete], is_missing[is_incomplete]
    for penalty in RELATIVE_PENALTIES:
        penalized = eigenvalues + penalty * eigenvalues.mean() + 1e-12
        inverse = eigenvectors / penalized @ eigenvectors.T
        weights, intercept = inverse @ cross_products, target_sums / len(activations)
        for _ in range(IMPUTATION_ITERATIONS):
            imputed = missing_mask * (incomplete_rows @ weights + intercept)
            weights = inverse @ (cross_products + incomplete_rows.T @ imputed)
            intercept = (target_sums + imputed.sum(axis=0)) / len(activations)
        yield weights, intercept - means @ weights
