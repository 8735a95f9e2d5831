"""Evaluates Sun et al.'s clustering in isolation: on labeled data, and on the training weather."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn import datasets
lazy from sklearn.metrics import silhouette_score
lazy from sklearn.preprocessing import minmax_scale

from loadahead.algorithms.agreement import agreement
from loadahead.algorithms.cmeans import CLUSTER_COUNTS, cmeans
from loadahead.algorithms.kernels import Kernel
from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.arrays import Floats, Ints
from loadahead.data.time_grid import DAY, to_naive_timestamps
from loadahead.messages import Message
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.weather_regimes import (
    CLUSTERING_METHODS,
    MAX_CLUSTERED_DAYS,
    NO_REGIME,
    WeatherRegimes,
    fit_clustering,
)
lazy from loadahead.algorithms.density import dbscan

# The neighborhood radii to try, for samples scaled to [0, 1].
DBSCAN_RADII = np.geomspace(0.02, 1, 50)


def describe_regime(label: int) -> Message:
    """Return the name of a cluster label: "regime a" for 0, and "no regime" for `NO_REGIME`."""
    if label < 0:
        return Message("studies.sun.no_regime")
    return Message("studies.sun.regime", letter=chr(ord("a") + label))


def build_correlation_table(weather_by_start: Mapping[str, DailyWeather]) -> TitledTable:
    """Tabulate each weather factor's correlation with the load, by the period's first date."""
    rows = [
        {
            "from": start,
            "factor": str(factor),
            "rho": rho,
            "kept": "yes" if factor in weather.factors else "",
        }
        for start, weather in weather_by_start.items()
        for factor, rho in weather.correlations.items()
    ]
    return TitledTable(Message("studies.sun.correlation_table"), pd.DataFrame(rows))


def build_agreement_table(seeds: range) -> TitledTable:
    """Tabulate each method's four agreement indices on standard data sets, averaged over `seeds`.

    The indices need true labels, which weather does not have.
    """
    labeled_datasets: dict[str, Any] = {
        "Iris": datasets.load_iris(return_X_y=True),
        "Wine": datasets.load_wine(return_X_y=True),
        "blobs": datasets.make_blobs(300, 3, cluster_std=[1, 2.5, 4], random_state=0),
        "moons": datasets.make_moons(300, noise=0.05, random_state=0),
    }
    rows = [
        {"data": name, "method": method} | indices
        for name, (samples, true_labels) in labeled_datasets.items()
        for method, indices in _score_methods(minmax_scale(samples), true_labels, seeds)
    ]
    table = pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean().reset_index()
    return TitledTable(Message("studies.sun.agreement_table"), table)


def build_cluster_count_table(
    weather_by_start: Mapping[str, DailyWeather], seed: int
) -> TitledTable:
    """Tabulate the validity indices of each cluster count, by the period's first date."""
    rows = []
    for start, weather in weather_by_start.items():
        samples = weather.samples[-MAX_CLUSTERED_DAYS:]
        distinct_count = len(np.unique(samples, axis=0)) if samples.size else 0
        for cluster_count in (count for count in CLUSTER_COUNTS if 2 * count <= distinct_count):
            clusters = cmeans(samples, cluster_count, seed=seed)
            labels = clusters.labels(samples)
            sizes = " ".join(map(str, np.bincount(labels, minlength=cluster_count)))
            indices = clusters.xie_beni, silhouette_score(samples, labels)
            rows.append((start, cluster_count, sizes, *indices, clusters.mixture[-1]))
    columns = ["from", "clusters", "days", "Xie-Beni", "silhouette", "Gaussian share"]
    table = pd.DataFrame(rows, columns=columns)
    return TitledTable(Message("studies.sun.cluster_count_table"), table)


def build_regime_scatter_figure(regimes: WeatherRegimes, panel: Message) -> TitledFigure:
    """Plot the training days on the three factors with the highest between-regime variance.

    With fewer than three factors, the date is an axis too.
    """
    weather, clusters = regimes.weather, regimes.clusters
    labels = clusters.labels(weather.samples) if clusters else np.full(len(weather.days), NO_REGIME)
    samples = pd.DataFrame(weather.samples, columns=[str(factor) for factor in weather.factors])
    variances = samples.groupby(labels).transform("mean").var().sort_values(ascending=False)
    points = pd.DataFrame(weather.unscaled, columns=samples.columns)[variances.index]
    points = points.assign(date=to_naive_timestamps(weather.days * DAY)).iloc[:, :3]
    return TitledFigure.from_panels(
        Message("studies.sun.regime_scatter_figure"),
        "points",
        {(panel, describe_regime(label)): points[labels == label] for label in np.unique(labels)},
    )


def _score_methods(
    samples: Floats, true_labels: Ints, seeds: range
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and the agreement indices of each clustering method, for each seed."""
    class_count = len(set(true_labels))
    for method, seed in product(CLUSTERING_METHODS, seeds):
        clusters = fit_clustering(samples, method, class_count, Kernel.gaussian(samples), seed)
        yield method.upper(), agreement(true_labels, clusters.labels(samples))
    # The other methods are given the true class count, so DBSCAN is also given its best radius.
    indices_by_radius = (
        agreement(true_labels, dbscan(samples, radius).labels(samples)) for radius in DBSCAN_RADII
    )
    best_indices = max(indices_by_radius, key=lambda indices: indices["ARI"])
    yield "DBSCAN, radius best for the labels", best_indices
