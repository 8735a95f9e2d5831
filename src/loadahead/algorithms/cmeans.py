"""Multi-kernel fuzzy c-means (Huang, Chuang and Chen, 2012), with FCM and KFCM as special cases.

It minimizes J = sum of u^m D over samples and clusters. Here u is a membership, m the fuzziness,
and D the squared distance to a cluster's center under the combined kernel, the sum of w^2 K over
kernels K. The kernel weights w sum to one and are learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from loadahead.algorithms.kernels import Kernel
from loadahead.arrays import Floats, Ints

MIN_LOG_ARGUMENT = 1e-300
# Two centers coincide if their squared distance is at most this.
MIN_CENTER_SEPARATION = 1e-12
# The candidates when the number of clusters is chosen automatically.
CLUSTER_COUNTS = range(2, 7)


@dataclass(frozen=True, eq=False)
class FuzzyClusters:
    """A fitted fuzzy clustering.

    Attributes:
        samples: The training samples, (samples, features).
        kernels: The kernels that were combined.
        fuzziness: The exponent m.
        shares: (samples, clusters). A center is the mean of the samples in feature space, weighted
            by its column. Clusters are sorted by their mean of the first feature.
        weights: The kernel weights w, (kernels,).
        trace: J after each iteration.
    """

    samples: Floats
    kernels: tuple[Kernel, ...]
    fuzziness: float
    shares: Floats
    weights: Floats
    trace: Floats

    @property
    def objective(self) -> float:
        """The final value of J."""
        return float(self.trace[-1])

    @property
    def mixture(self) -> Floats:
        """Each kernel's fraction of the combined kernel (beta in Sun et al.), (kernels,)."""
        return self.weights**2 / (self.weights**2).sum()

    @property
    def xie_beni(self) -> float:
        """The Xie-Beni index: J per sample over the minimum squared distance between centers.

        Lower is better. It is infinite if two centers coincide.
        """
        products = self.shares.T @ self._compute_combined_kernel(self.samples) @ self.shares
        distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
        separation = distances[np.triu_indices(len(distances), 1)].min(initial=np.inf)
        if separation > MIN_CENTER_SEPARATION:
            return self.objective / len(self.samples) / separation
        return np.inf

    def memberships(self, points: Floats) -> Floats:
        """Return the memberships of `points`, (points, features), which need not be samples.

        The result is (points, clusters), and each row sums to one.
        """
        diagonals = np.array([kernel.compute_diagonal(points) for kernel in self.kernels])
        distances = _compute_squared_distances(
            self.weights**2 @ diagonals,
            self._compute_combined_kernel(points),
            self._compute_combined_kernel(self.samples),
            self.shares,
        )
        return np.exp(_compute_log_memberships(distances, self.fuzziness))

    def labels(self, points: Floats) -> Ints:
        """Return the cluster of highest membership for each row of `points`."""
        return self.memberships(points).argmax(axis=1)

    def _compute_combined_kernel(self, points: Floats) -> Floats:
        """Return the combined kernel between `points` and the samples, (points, samples)."""
        matrices = [kernel(points, self.samples) for kernel in self.kernels]
        return np.tensordot(self.weights**2, matrices, 1)


def cmeans(
    samples: Floats,
    clusters: int | None = 3,
    kernels: Sequence[Kernel] | None = None,
    *,
    fuzziness: float = 1.08,
    tolerance: float = 1e-4,
    rounds: int = 300,
    starts: int = 10,
    seed: int = 0,
) -> FuzzyClusters:
    """Cluster `samples` from several random initializations, and return the lowest J.

    Args:
        samples: (samples, features), all finite.
        clusters: The number of clusters, or None to choose from 2 to 6 by the Xie-Beni index.
        kernels: By default a linear and a Gaussian kernel, normalized. `[Kernel()]` gives plain
            fuzzy c-means, and a Gaussian kernel alone gives KFCM.
        fuzziness: The exponent m, above 1. Near 1, memberships are nearly crisp.
        tolerance: Stop when no membership changes by this much in an iteration.
        rounds: The maximum number of iterations from each initialization.
        starts: The number of initializations.
        seed: The seed of the initial memberships.
    """
    samples = np.asarray(samples, float)
    if not np.isfinite(samples).all() or fuzziness <= 1:
        raise ValueError("C-means needs finite `samples`, and a `fuzziness` above 1.")
    counts = CLUSTER_COUNTS if clusters is None else [clusters]
    distinct_count = len(np.unique(samples, axis=0))
    if distinct_count < max(counts[0], 2):
        raise ValueError(f"{distinct_count} distinct samples cannot form {counts[0]} clusters.")
    if kernels is None:
        kernels = [kernel.normalised(samples) for kernel in (Kernel(), Kernel.gaussian(samples))]
    # A kernel with zero variance has zero cost, and would take all the weight.
    kernels = tuple(kernel for kernel in kernels if kernel.compute_variance(samples) > 0)
    gram_matrices = np.array([kernel(samples, samples) for kernel in kernels])
    rng = np.random.default_rng(seed)

    def fit_clusters(count: int) -> FuzzyClusters:
        runs = [
            _minimize_objective(gram_matrices, memberships, fuzziness, tolerance, rounds)
            for memberships in rng.dirichlet(np.ones(count), (starts, len(samples)))
        ]
        coefficients, weights, trace = min(runs, key=lambda run: run[-1][-1])
        order = np.argsort(samples[:, 0] @ coefficients)
        return FuzzyClusters(samples, kernels, fuzziness, coefficients[:, order], weights, trace)

    # The index is zero with one cluster per sample, so the count is limited to half the samples.
    candidates = [count for count in counts if count == counts[0] or 2 * count <= distinct_count]
    return min(map(fit_clusters, candidates), key=lambda clustering: clustering.xie_beni)


def _minimize_objective(
    gram_matrices: Floats,
    memberships: Floats,
    fuzziness: float,
    tolerance: float,
    max_iterations: int,
) -> tuple[Floats, Floats, Floats]:
    """Update centers, kernel weights and memberships in turn. No update increases J.

    `gram_matrices` is (kernels, samples, samples), and the initial `memberships` are
    (samples, clusters). Returns the `shares`, `weights` and `trace` of `FuzzyClusters`.
    """
    log_memberships, trace = np.log(memberships), []
    diagonals = np.einsum("kii->ki", gram_matrices)
    for _ in range(max_iterations):
        # In log space nothing underflows, so a nearly empty cluster moves to its nearest samples.
        coefficients = softmax(fuzziness * log_memberships, axis=0)
        kernel_distances = _compute_squared_distances(
            diagonals, gram_matrices, gram_matrices, coefficients
        )
        kernel_costs = (np.exp(fuzziness * log_memberships) * kernel_distances).sum(axis=(1, 2))
        weights = softmax(-np.log(np.maximum(kernel_costs, MIN_LOG_ARGUMENT)))
        distances = np.tensordot(weights**2, kernel_distances, 1)
        previous, log_memberships = log_memberships, _compute_log_memberships(distances, fuzziness)
        trace.append((np.exp(fuzziness * log_memberships) * distances).sum())
        if np.abs(np.exp(log_memberships) - np.exp(previous)).max() < tolerance:
            break
    return coefficients, weights, np.array(trace)


def _compute_squared_distances(
    diagonal: Floats, cross_kernel: Floats, gram_matrix: Floats, coefficients: Floats
) -> Floats:
    """Return squared distances from points to centers in feature space, (..., points, clusters).

    An optional leading axis indexes kernels.

    Args:
        diagonal: K(x, x) for each point, (..., points).
        cross_kernel: K between points and samples, (..., points, samples).
        gram_matrix: K between samples, (..., samples, samples).
        coefficients: Each sample's weight in each center, (samples, clusters).
    """
    squared_norms = (coefficients * (gram_matrix @ coefficients)).sum(axis=-2, keepdims=True)
    return np.maximum(diagonal[..., None] - 2 * cross_kernel @ coefficients + squared_norms, 0)


def _compute_log_memberships(squared_distances: Floats, fuzziness: float) -> Floats:
    """Return log u, for u proportional to D^(-1 / (m - 1)), (points, clusters).

    The power itself would overflow: at the default fuzziness its exponent is -12.5.
    """
    logits = -np.log(np.maximum(squared_distances, MIN_LOG_ARGUMENT)) / (fuzziness - 1)
    return logits - logsumexp(logits, axis=1, keepdims=True)
