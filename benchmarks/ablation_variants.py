"""The variants of `auto` that `ablation.py` measures. Each applies a method from a paper."""

from dataclasses import replace
from typing import override

import numpy as np
import pandas as pd

from loadahead.algorithms.chaos import embedding_delay, mutual_information
from loadahead.algorithms.cmeans import cmeans
from loadahead.algorithms.embedding import ranked_lags
from loadahead.algorithms.gaussian_process import KernelHyperparameters, predict_sequentially
from loadahead.algorithms.search import Hummingbirds, Problem
from loadahead.algorithms.vmd import vmd
from loadahead.arrays import Floats, Ints
from loadahead.models.auto import Auto
from loadahead.models.ensemble.gaussian_process import select_tuning_data
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.regression_dataset import FeatureSchema, RegressionDataset
from loadahead.models.features.scaled_series import ScaledSeries

REGIME_COUNT, MAX_CLUSTERED_DAYS = 3, 730
VMD_WINDOW_DAYS, MODE_COUNT = 14, 5
LAG_WINDOW_DAYS, MAX_LAG_DAYS, EMBEDDING_DIMENSION, LAG_COUNT = 56, 21, 12, 8
# The search multiplies each of these kernel fields by a factor within exp(+-MAX_LOG_FACTOR).
SEARCHED_FIELDS = ("variances", "relevances", "amplitude", "drift")
MAX_LOG_FACTOR = 1.5


class WeatherRegimeAuto(Auto):
    """Sun et al.: adds each day's weather regime memberships, alone and times the latest load."""

    @override
    def build_dataset(self, schema: FeatureSchema, matrix: OriginLeadMatrix) -> RegressionDataset:
        dataset = super().build_dataset(schema, matrix)
        weather_columns = dataset.features.exogenous.columns.get("weather")
        if not weather_columns:
            return dataset
        weather = np.nan_to_num(np.column_stack([x.mean(axis=1) for x in weather_columns]))
        training_weather = weather[matrix.is_training_row][-MAX_CLUSTERED_DAYS:]
        minimums, ranges = training_weather.min(axis=0), np.ptp(training_weather, axis=0) + 1e-9
        regimes = cmeans(
            (training_weather - minimums) / ranges, REGIME_COUNT, fuzziness=1.5, starts=2
        )
        memberships = np.hsplit(regimes.memberships((weather - minimums) / ranges), REGIME_COUNT)
        latest_load = dataset.features.linear.columns["latest load"][0]
        interactions = [membership * latest_load for membership in memberships]
        return dataset.add_feature_group("regimes", [*memberships, *interactions], memberships)


class VmdAuto(Auto):
    """Mu et al.: adds the VMD modes of the `VMD_WINDOW_DAYS` days before each origin.

    Each mode gives two features: its last value, and its latest value at the block's time of day.
    """

    @override
    def build_dataset(self, schema: FeatureSchema, matrix: OriginLeadMatrix) -> RegressionDataset:
        dataset, series = super().build_dataset(schema, matrix), matrix.series
        day_hours = series.hours_per_day
        windows = _build_hourly_windows(series, matrix.origins, VMD_WINDOW_DAYS * day_hours)
        modes = vmd(windows, MODE_COUNT, most_sweeps=60).modes.swapaxes(0, 1)
        same_hour_indices = matrix.block_edges[:-1] // series.slots_per_hour % day_hours - day_hours
        compute_deviations = matrix.origin_day_type_averager.compute_deviations
        deviations = [
            *compute_deviations([mode[:, -1:] for mode in modes]),
            *compute_deviations([mode[:, same_hour_indices] for mode in modes]),
        ]
        columns = [deviation / dataset.target_scale.mean() for deviation in deviations]
        return dataset.add_feature_group("modes", columns, [])


class PhaseSpaceLagAuto(Auto):
    """Yuan et al.: adds the load at the lags whose phase-space vectors best match the latest."""

    @override
    def build_dataset(self, schema: FeatureSchema, matrix: OriginLeadMatrix) -> RegressionDataset:
        dataset, series = super().build_dataset(schema, matrix), matrix.series
        day_hours, fit_origins = series.hours_per_day, np.array([series.fitted_slot])
        window = _build_hourly_windows(series, fit_origins, LAG_WINDOW_DAYS * day_hours)[0]
        delay = embedding_delay(mutual_information(window, day_hours)) or 1
        lag_hours = ranked_lags(window, EMBEDDING_DIMENSION, delay, MAX_LAG_DAYS * day_hours)
        lag_slots = series.slots_per_hour * lag_hours
        # A shorter lag would refer to load after the origin.
        causal_lags = lag_slots[lag_slots >= matrix.segment.stop][:LAG_COUNT]
        edges = matrix.origins[:, None] + matrix.block_edges
        loads = [
            series.compute_means(edges[:, :-1] - lag, edges[:, 1:] - lag) for lag in causal_lags
        ]
        deviations = matrix.day_type_averager.compute_deviations(loads)
        columns = [deviation / dataset.target_scale.mean() for deviation in deviations]
        return dataset.add_feature_group("lags", columns, [])


class KernelSearchAuto(Auto):
    """Mu et al.: refines the fitted kernel with the artificial hummingbird algorithm.

    The objective is the weighted absolute error of sequential predictions on the later half of the
    tuning data.
    """

    @override
    def fit_kernel(self, datasets: list[RegressionDataset]) -> KernelHyperparameters:
        kernel, tuning_data = super().fit_kernel(datasets), select_tuning_data(datasets)

        def scale_kernel(log_factors: Floats) -> KernelHyperparameters:
            factors = zip(SEARCHED_FIELDS, np.exp(log_factors), strict=True)
            fields = {name: getattr(kernel, name) * factor for name, factor in factors}
            return replace(kernel, **fields)

        def compute_loss(log_factors: Floats) -> float:
            candidate = scale_kernel(log_factors)
            block_residuals = (
                data.weights * (data.targets - predict_sequentially(candidate, data, 1))
                for data in tuning_data
            )
            return sum(np.abs(x[len(x) // 2 :]).sum() for x in block_residuals)

        bounds = np.full(len(SEARCHED_FIELDS), MAX_LOG_FACTOR)
        problem = Problem(
            lambda points: np.array([*map(compute_loss, points)]),
            low=-bounds,
            high=bounds,
            start=np.zeros((1, len(bounds))),
        )
        return scale_kernel(Hummingbirds(size=5, rounds=5).minimise(problem).point)


def _build_hourly_windows(series: ScaledSeries, origins: Ints, hour_count: int) -> Floats:
    """Return the hourly means before each origin, shape (origins, `hour_count`).

    A gap is filled from the same window, so that no load after the origin is used.
    """
    edges = origins[:, None] + series.slots_per_hour * np.arange(-hour_count, 1)
    means = pd.DataFrame(series.compute_means(edges[:, :-1], edges[:, 1:]))
    return means.ffill(axis=1).bfill(axis=1).fillna(0).to_numpy()
