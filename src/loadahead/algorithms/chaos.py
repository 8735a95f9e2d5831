"""Chaos diagnostics: the embedding delay, embedding dimension and largest Lyapunov exponent.

Every `series` is one-dimensional, and delays are in samples. `apart` is the Theiler window: the
minimum separation in time, in samples, of two neighbors. Set it to about one period; otherwise
the nearest neighbor of a point is the next sample of the same trajectory.
"""

from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from loadahead.algorithms.embedding import embed
from loadahead.arrays import Bools, Floats, Ints

# Kennel, Brown and Abarbanel's criteria. A neighbor is false if its separation in the next
# coordinate exceeds FALSE_DISTANCE_RATIO times its distance, or if its distance with that
# coordinate exceeds FALSE_DISTANCE_STDS standard deviations of the series.
FALSE_DISTANCE_RATIO = 10
FALSE_DISTANCE_STDS = 2
MAX_FALSE_FRACTION = 0.01
# Cao's E1 counts as saturated above this value.
SATURATED_E1 = 0.95
# Rows of the distance matrix that are in memory at once.
DISTANCE_CHUNK_ROWS = 512

type Metric = Literal["euclidean", "chebyshev"]


def mutual_information(series: Floats, longest: int, bins: int = 16) -> Floats:
    """Estimate the mutual information, in nats, between `series` and its delayed copies.

    The estimate uses a histogram with `bins` equal bins per axis. The result is (longest + 1,),
    for the delays 0 to `longest`.
    """
    bin_indices = np.digitize(series, np.histogram_bin_edges(series, bins)[1:-1])

    def compute_information(delay: int) -> float:
        pairs = bin_indices[: len(bin_indices) - delay] * bins + bin_indices[delay:]
        joint = np.bincount(pairs, minlength=bins**2).reshape(bins, bins) / len(pairs)
        return entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum()

    return np.array([compute_information(delay) for delay in range(longest + 1)])


def embedding_delay(information: Floats) -> int | None:
    """Return the delay at the first local minimum of `mutual_information`'s result, or None."""
    return next((int(delay) for delay in np.flatnonzero(np.diff(information) > 0)), None)


def false_neighbours(series: Floats, delay: int, highest: int, apart: int) -> Floats:
    """Return the fraction of false nearest neighbors in each dimension from 1 to `highest`."""
    fractions = []
    for dimension in range(1, highest + 1):
        distances, separations = _measure_neighbors(series, dimension, delay, apart, "euclidean")
        is_distant = np.hypot(distances, separations) > FALSE_DISTANCE_STDS * np.std(series)
        fractions.append(np.mean((separations > FALSE_DISTANCE_RATIO * distances) | is_distant))
    return np.array(fractions)


def embedding_dimension(false_shares: Floats) -> int | None:
    """Return the first dimension in which `false_neighbours`'s result is under 1%, or None."""
    return _find_first_dimension(false_shares < MAX_FALSE_FRACTION)


def cao(series: Floats, delay: int, highest: int, apart: int) -> tuple[Floats, Floats]:
    """Return Cao's ratios E1 and E2 in each dimension from 1 to `highest`.

    E1 saturates near 1 at the embedding dimension. For noise, E2 is near 1 in every dimension.
    """
    measurements = [
        _measure_neighbors(series, dimension, delay, apart, "chebyshev")
        for dimension in range(1, highest + 2)
    ]
    mean_ratios = np.array(
        [np.mean(np.maximum(separations / distances, 1)) for distances, separations in measurements]
    )
    mean_separations = np.array([separations.mean() for _, separations in measurements])
    e1 = mean_ratios[1:] / mean_ratios[:-1]
    e2 = mean_separations[1:] / np.maximum(mean_separations[:-1], np.finfo(float).tiny)
    return e1, e2


def cao_dimension(growth: Floats) -> int | None:
    """Return the first dimension in which `growth`, the E1 from `cao`, has saturated, or None."""
    return _find_first_dimension(growth > SATURATED_E1)


def lyapunov(
    series: Floats, dimension: int, delay: int, apart: int, steps: int
) -> tuple[float, Floats]:
    """Estimate the largest Lyapunov exponent by Rosenstein's method.

    Noise also gives a positive exponent, so a positive value does not prove chaos.

    Returns:
        The exponent per sample, and the divergence curve whose slope it is: the mean log distance
        between nearest neighbors after 0 to `steps` samples, (steps + 1,).
    """
    vectors = embed(series, dimension, delay)
    points, neighbors, _ = _find_neighbors(vectors[: len(vectors) - steps], apart, "euclidean")
    divergence = np.empty(steps + 1)
    for step in range(steps + 1):
        distances = np.linalg.norm(vectors[points + step] - vectors[neighbors + step], axis=1)
        divergence[step] = np.log(distances[distances > 0]).mean()
    return float(np.polyfit(np.arange(steps + 1), divergence, 1)[0]), divergence


def _find_first_dimension(is_sufficient: Bools) -> int | None:
    """Return the first dimension that is sufficient, where index 0 is dimension 1."""
    return next((int(index) + 1 for index in np.flatnonzero(is_sufficient)), None)


def _measure_neighbors(
    series: Floats, dimension: int, delay: int, theiler_window: int, metric: Metric
) -> tuple[Floats, Floats]:
    """Return nearest neighbors' distances in `dimension`, and separations in the next one."""
    vectors = embed(series, dimension + 1, delay)
    points, neighbors, distances = _find_neighbors(vectors[:, :-1], theiler_window, metric)
    return distances, np.abs(vectors[points, -1] - vectors[neighbors, -1])


def _find_neighbors(
    vectors: Floats, theiler_window: int, metric: Metric
) -> tuple[Ints, Ints, Floats]:
    """Return the rows of `vectors` that have a nearest neighbor, its row, and its distance.

    Duplicates and rows fewer than `theiler_window` apart do not count as neighbors.
    """
    indices = np.arange(len(vectors))
    neighbors, distances = np.zeros(len(indices), int), np.zeros(len(indices))
    for rows in np.split(indices, indices[DISTANCE_CHUNK_ROWS::DISTANCE_CHUNK_ROWS]):
        pairwise = cdist(vectors[rows], vectors, metric)
        pairwise[(pairwise == 0) | (np.abs(rows[:, None] - indices) < theiler_window)] = np.inf
        neighbors[rows], distances[rows] = pairwise.argmin(axis=1), pairwise.min(axis=1)
    has_neighbor = np.isfinite(distances)
    if not has_neighbor.any():
        raise ValueError("No point has a neighbor: the series is constant or too short.")
    return indices[has_neighbor], neighbors[has_neighbor], distances[has_neighbor]
