"""An origin-lead matrix as a regression problem: features, targets and sample weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.models.features.calendar import (
    add_calendar_features,
    compute_shutdown_depth,
    select_holiday_names,
)
from loadahead.models.features.covariate_statistics import (
    CovariateStatistics,
    fit_covariate_statistics,
)
from loadahead.models.features.feature_groups import FeatureGroups, FeatureSet
from loadahead.models.features.load_lags import add_load_features
from loadahead.models.features.optional_holidays import (
    OptionalHoliday,
    add_optional_holiday_features,
    select_optional_holidays,
)
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.robust_weights import compute_huber_weights
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.weather import add_weather_features

# The ridge penalty of each feature group. Holiday effects are rare and large, so their penalty is
# small enough for one example to move the coefficient.
GROUP_PENALTIES = {
    "latest load": 10,
    "level": 2,
    "lagged load": 80,
    "recent profile change": 40,
    "intraday load deviation": 60,
    "weekday": 10,
    "weekday in season": 60,
    "holiday": 0.5,
    "festival": 0.5,
    "daylight saving": 1,
    "temperature": 4,
    "temperature level": 15,
    "past temperature": 8,
    "acclimatization": 5,
    "temperature slope": 100,
    "temperature slope interactions": 120,
    "temperature profile": 100,
    "temperature profile interactions": 100,
    "cloud proxies": 120,
    "response": 1,
}
DEFAULT_PENALTY = 20
# For covariates other than temperature, at times other than the target block's.
ADJACENT_TIME_PENALTY = 80
# The sample weight of a row without weather data, which still informs the calendar effects.
MISSING_WEATHER_WEIGHT = 0.05
# The ratio of the root mean square to the mean absolute value, for heavy-tailed residuals.
RMSE_TO_MAE_RATIO = 1.4


@dataclass(frozen=True, eq=False)
class FeatureSchema:
    """The covariates and holidays that a fit selected. They fix the columns until the next fit."""

    covariate_statistics: tuple[CovariateStatistics, ...]
    holiday_names: tuple[str, ...]
    optional_holidays: tuple[OptionalHoliday, ...] = ()

    @classmethod
    def from_series(cls, series: ScaledSeries) -> Self:
        """Select the covariates and holidays from the part of `series` known at the fit."""
        return cls(
            fit_covariate_statistics(series),
            select_holiday_names(series),
            select_optional_holidays(series),
        )


@dataclass(frozen=True, eq=False)
class RegressionDataset:
    """One regression for each block of leads, with one row for each daily origin.

    The mean transformed load of a block is `baseline + target_scale * target`.

    Attributes:
        matrix: The origins and leads.
        features: The feature columns in named groups.
        linear_features: `features.linear` stacked, shape (rows, blocks, columns).
        baseline: The transformed load that a target of 0 stands for, shape (rows, blocks).
        target_scale: The approximate RMSE of `baseline` on the training rows, shape (blocks,).
        targets: Shape (rows, blocks); 0 where the load is unknown.
        weights: Sample weights, including the Huber weights, shape (rows, blocks); 0 where the load
            is unknown.
        has_weather: Whether a row had the weather data that a real forecast has, shape (rows,).
    """

    matrix: OriginLeadMatrix
    features: FeatureSet
    linear_features: Floats
    baseline: Floats
    target_scale: Floats
    targets: Floats
    weights: Floats
    has_weather: Bools

    @classmethod
    def from_matrix(
        cls,
        matrix: OriginLeadMatrix,
        schema: FeatureSchema,
        huber_refit_count: int,
        *,
        compress_holidays: bool = False,
    ) -> Self:
        """Build the features, targets and weights of `matrix`.

        Args:
            matrix: The origins and leads.
            schema: The covariates and holidays to build features for.
            huber_refit_count: The `refit_count` of `compute_huber_weights`.
            compress_holidays: Whether to reduce the holiday columns to a basis of their span. This
                speeds up a ridge regression, but the columns then differ between matrices.
        """
        features = FeatureSet()
        baseline = add_load_features(matrix, features)
        add_calendar_features(matrix, schema.holiday_names, features)
        add_optional_holiday_features(matrix, schema.optional_holidays, features)
        has_weather = add_weather_features(matrix, schema.covariate_statistics, features)
        if compress_holidays:
            features = replace(features, linear=features.linear.compress_group("holiday"))
        deviations = np.where(matrix.is_usable_row[:, None], matrix.block_loads - baseline, np.nan)
        target_scale = _estimate_target_scale(matrix, deviations)
        linear_features = features.linear.stack_columns(len(target_scale))
        targets = np.nan_to_num(deviations / target_scale)
        weights = np.isfinite(deviations) * _compute_weather_weights(has_weather)
        penalties = _get_group_penalties(features.linear)[features.linear.get_group_indices()]
        huber_weights = compute_huber_weights(
            matrix, linear_features, targets, weights, penalties, huber_refit_count
        )
        # The first Spring Festival has large pilot residuals, but its days are not outliers.
        weights *= np.maximum(huber_weights, compute_shutdown_depth(matrix.calendar))
        return cls(
            matrix, features, linear_features, baseline, target_scale, targets, weights, has_weather
        )

    def add_feature_group(
        self, name: str, linear_columns: list[Floats], nonlinear_columns: list[Floats]
    ) -> Self:
        """Return a copy with the feature group `name`. Each column broadcasts to (rows, blocks)."""
        features = replace(
            self.features,
            linear=self.features.linear.append_group(name, linear_columns),
            nonlinear=self.features.nonlinear.append_group(name, nonlinear_columns),
        )
        stacks = [self.linear_features]
        if linear_columns:
            stacks.append(FeatureGroups({name: linear_columns}).stack_columns(self.block_count))
        return replace(self, features=features, linear_features=np.concatenate(stacks, axis=2))

    @property
    def block_count(self) -> int:
        """The number of blocks of leads."""
        return len(self.target_scale)

    @cached_property
    def nonlinear_features(self) -> Floats:
        """`features.nonlinear` stacked, shape (rows, blocks, columns)."""
        return self.features.nonlinear.stack_columns(self.block_count)

    @cached_property
    def exogenous_features(self) -> Floats:
        """`features.exogenous` stacked, shape (rows, blocks, columns)."""
        return self.features.exogenous.stack_columns(self.block_count)

    @property
    def linear_group_indices(self) -> Ints:
        """The feature group of each column of `linear_features`."""
        return self.features.linear.get_group_indices()

    @property
    def group_penalties(self) -> Floats:
        """The default ridge penalty of each linear feature group."""
        return _get_group_penalties(self.features.linear)

    @property
    def observed_targets(self) -> Floats:
        """`targets`, with NaN where the load is unknown."""
        return np.where(self.weights > 0, self.targets, np.nan)

    @property
    def is_calibration_row(self) -> Bools:
        """Whether a row has the recent load and the weather data that a real forecast has."""
        return self.matrix.is_usable_row & self.has_weather

    @property
    def training_day_count(self) -> int:
        """The number of training rows that have weather data and at least one target."""
        has_target = self.weights.any(axis=1)
        return int((self.matrix.is_training_row & self.has_weather & has_target).sum())


def _estimate_target_scale(matrix: OriginLeadMatrix, deviations: Floats) -> Floats:
    """Estimate each block's RMS deviation from its mean absolute one. A prior counts as one row."""
    magnitudes = np.abs(deviations[matrix.is_training_row])
    prior = matrix.series.estimate_prior_error(matrix.block_edges[:-1])
    row_counts = np.isfinite(magnitudes).sum(0) + 1
    return RMSE_TO_MAE_RATIO * (np.nansum(magnitudes, 0) + prior) / row_counts


def _compute_weather_weights(has_weather: Bools) -> Floats:
    return np.where(has_weather, 1, MISSING_WEATHER_WEIGHT)[:, None]


def _get_group_penalties(groups: FeatureGroups) -> Floats:
    def get_penalty(name: str) -> float:
        if name.endswith(", context"):
            return ADJACENT_TIME_PENALTY
        return GROUP_PENALTIES.get(name, DEFAULT_PENALTY)

    return np.array([get_penalty(name) for name in groups.columns], float)
