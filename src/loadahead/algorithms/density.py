"""DBSCAN, with a radius estimated from the data and a rule that labels new points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

from loadahead.arrays import Floats, Ints

NOISE = -1
# Added to the radius, so that rounding cannot exclude the point that determined it.
RADIUS_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class DensityClusters:
    """The core points, (cores, features), their cluster labels and the neighborhood radius."""

    cores: Floats
    core_labels: Ints
    radius: float

    def labels(self, points: Floats) -> Ints:
        """Label each row of `points` as its nearest core point within `radius`, or as `NOISE`."""
        distances = cdist(points, self.cores)
        nearest_labels = self.core_labels[distances.argmin(axis=1)]
        return np.where(distances.min(axis=1) <= self.radius, nearest_labels, NOISE)


def dbscan(samples: Floats, radius: float | None = None) -> DensityClusters:
    """Cluster `samples`, (samples, features), by density.

    A core point has k = 2 * features samples within `radius`, including itself. The default radius
    is at the knee of the sorted k-distances, where they lie furthest below the straight line from
    their minimum to their maximum. A radius too small for any core point is raised to give one.
    """
    min_samples = min(2 * samples.shape[1], len(samples))
    k_distances = np.sort(np.sort(cdist(samples, samples))[:, min_samples - 1])
    chord = np.linspace(k_distances[0], k_distances[-1], len(k_distances))
    knee_distance = k_distances[(chord - k_distances).argmax()]
    radius = float(knee_distance if radius is None else max(radius, k_distances[0])) + RADIUS_MARGIN
    estimator = DBSCAN(radius, min_samples=min_samples).fit(samples)
    core_labels = estimator.labels_[estimator.core_sample_indices_]
    return DensityClusters(estimator.components_, core_labels, radius)
