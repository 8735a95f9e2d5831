"""Clustering of days into weather regimes."""

from dataclasses import dataclass
from typing import Protocol, Self, cast

import numpy as np

from loadahead.algorithms.cmeans import cmeans
from loadahead.algorithms.kernels import Kernel, Width
from loadahead.arrays import Floats, Ints
from loadahead.messages import Message, Severity
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.scaled_series import ScaledSeries
lazy from loadahead.algorithms.density import dbscan

CLUSTERING_METHODS = ("mkfc", "fcm", "kfcm", "dbscan")
NO_REGIME = -1
# The cost of c-means is quadratic in the sample count. Two years contain every regime.
MAX_CLUSTERED_DAYS = 730


class Clustering(Protocol):
    """The fitted result of `cmeans` or `dbscan`."""

    def labels(self, points: Floats) -> Ints:
        """Return the cluster index of each row of `points`, (samples, factors)."""


def fit_clustering(
    samples: Floats, method: str, cluster_count: int | None, gaussian_kernel: Kernel, seed: int
) -> Clustering:
    """Cluster `samples`, (days, factors) scaled to [0, 1].

    Args:
        method: One of `CLUSTERING_METHODS`: multi-kernel, plain or kernel fuzzy c-means, or DBSCAN.
        cluster_count: None selects it from the data, which DBSCAN always does.
        gaussian_kernel: Used by "mkfc" and "kfcm".
        seed: For the initialization of c-means.
    """
    if method == "dbscan":
        return dbscan(samples)
    linear_kernel = Kernel()
    kernels = {
        "mkfc": [linear_kernel, gaussian_kernel],
        "fcm": [linear_kernel],
        "kfcm": [gaussian_kernel],
    }[method]
    normalized_kernels = [kernel.normalised(samples) for kernel in kernels]
    return cmeans(samples, cluster_count, normalized_kernels, seed=seed)


@dataclass(frozen=True, eq=False)
class WeatherRegimes:
    """A clustering of `weather`. `clusters` is None if there are too few distinct samples."""

    weather: DailyWeather
    clusters: Clustering | None
    messages: tuple[Message, ...]

    @classmethod
    def from_weather(
        cls,
        weather: DailyWeather,
        method: str,
        cluster_count: int | None,
        sigma_mode: str,
        seed: int,
    ) -> Self:
        """Cluster the last `MAX_CLUSTERED_DAYS` of `weather`.

        `sigma_mode` is "floor", "width" or "rate", which `Kernel.gaussian` defines. The other
        parameters are those of `fit_clustering`.
        """
        samples = weather.samples[-MAX_CLUSTERED_DAYS:]
        if not samples.size or len(np.unique(samples, axis=0)) < max(cluster_count or 2, 2):
            return cls(weather, None, (Message("features.constant_weather"),))
        kernel = Kernel.gaussian(samples, reading=cast(Width, sigma_mode))
        messages = []
        if method in ("mkfc", "kfcm") and kernel.is_degenerate(samples):
            messages.append(
                Message("features.degenerate_kernel", Severity.WARNING, sigma_mode=sigma_mode)
            )
        clusters = fit_clustering(samples, method, cluster_count, kernel, seed)
        return cls(weather, clusters, tuple(messages))

    def assign_regimes(self, series: ScaledSeries, issue_times: Ints, days: Ints) -> Ints:
        """Return the regime of `days[i]` as known at `issue_times[i]`, or else `NO_REGIME`."""
        if self.clusters is None:
            return np.full(len(days), NO_REGIME)
        points = self.weather.get_factors(series, issue_times, days)
        labels = self.clusters.labels(np.nan_to_num(points))
        return np.where(np.isfinite(points).all(axis=1), labels, NO_REGIME)
