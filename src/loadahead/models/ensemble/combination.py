"""Combination of ensemble members' predictions by their recent out-of-sample errors.

Predictions and targets are (rows, columns), with one row a day. The weights of row `i` use the
targets of rows up to `i - lag_days` only.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Floats, compute_nanmean, divide_or_nan, shift_rows
from loadahead.models.features.regression_dataset import RegressionDataset

ERROR_HALF_LIFE_DAYS = 35
# A weight in an average is proportional to error ** -WEIGHT_EXPONENT: 5% more error halves it.
WEIGHT_EXPONENT = 14
# Its errors are shrunk toward equality, which counts as this many days of residuals.
EQUAL_ERROR_PRIOR_DAYS = 2

REGRESSION_HALF_LIFE_DAYS = 60
# An added member's weight is shrunk toward its prior, which by default counts as this many days.
DEFAULT_PRIOR_WEIGHT_DAYS = 15
MAX_WEIGHT = 0.8
# An added member's difference from the ensemble saturates at this multiple of the MAE.
MAX_DIFFERENCE_RATIO = 4
# The ensemble's MAE before any residual is known. Targets have a scale of about 1.
PRIOR_MAE = 0.5
# Weighting the regression by the ensemble's residuals shrinks its slope by about this factor.
ATTENUATION_CORRECTION = 1.6


class EnsembleForecast(NamedTuple):
    """The combined predictions, shape (rows, blocks), and each member's weights, shape (rows,)."""

    targets: Floats
    weights: dict[str, Floats]


def combine_members(
    dataset: RegressionDataset, predictions: Mapping[str, Floats]
) -> EnsembleForecast:
    """Average the `predictions` over the rows from `matrix.first_predicted_row` on.

    A member's predictions may start at any earlier row of `dataset`.
    """
    targets = dataset.observed_targets[dataset.matrix.first_predicted_row :]
    aligned_predictions = [values[-len(targets) :] for values in predictions.values()]
    weights = _compute_member_weights(aligned_predictions, targets, dataset.matrix.target_lag_days)
    return EnsembleForecast(
        _compute_weighted_sum(aligned_predictions, weights),
        dict(zip(predictions, weights.T, strict=True)),
    )


def combine_predictions(predictions: list[Floats], targets: Floats, lag_days: int) -> Floats:
    """Average `predictions`, each weighted by its recent absolute error against `targets`."""
    weights = _compute_member_weights(predictions, targets, lag_days)
    return _compute_weighted_sum(predictions, weights)


def add_weighted_member(
    forecast: EnsembleForecast,
    name: str,
    predictions: Floats,
    targets: Floats,
    lag_days: int,
    prior_weight: Floats | float,
    prior_weight_days: float = DEFAULT_PRIOR_WEIGHT_DAYS,
) -> EnsembleForecast:
    """Move `forecast` toward the `predictions` of the member `name` by a learned weight.

    The weight is the slope of a regression of the ensemble's residuals on the difference between
    the member and the ensemble. A less accurate member therefore still gets weight if its errors
    are independent of the ensemble's.

    Args:
        forecast: The ensemble so far.
        name: The member's key in the resulting weights.
        predictions: The member's predictions; NaN where it has none.
        targets: The observed targets; NaN where unknown.
        lag_days: The number of rows after which a row's targets are known.
        prior_weight: The weight without any residuals; broadcasts to the rows.
        prior_weight_days: The number of days of residuals that `prior_weight` counts as.
    """

    def compute_lagged_mean(values: Floats, prior: float, prior_days: float) -> Floats:
        observed_values = shift_rows(values, lag_days)
        return compute_ewm_mean(observed_values, REGRESSION_HALF_LIFE_DAYS, prior, prior_days)

    residuals = targets - forecast.targets
    mae = compute_lagged_mean(np.abs(residuals), PRIOR_MAE, 1)
    max_differences = MAX_DIFFERENCE_RATIO * mae
    differences = max_differences * np.tanh((predictions - forecast.targets) / max_differences)
    # Weighting by the inverse residual makes the regression minimize absolute, not squared, error.
    weighted_differences = differences / (np.abs(residuals) + mae / 2)
    daily_covariance = compute_nanmean(weighted_differences * residuals, 1)
    daily_variance = compute_nanmean(weighted_differences * differences, 1)
    # `credibility` is the weight of the observed days relative to the prior, from 0 to 1.
    covariance, variance, credibility = (
        compute_lagged_mean(values, 0, prior_weight_days)
        for values in (daily_covariance, daily_variance, _mark_observed(daily_covariance))
    )
    slope = ATTENUATION_CORRECTION * np.nan_to_num(divide_or_nan(covariance, variance))
    member_weight = np.clip(credibility * slope + (1 - credibility) * prior_weight, 0, MAX_WEIGHT)
    member_weight *= np.isfinite(differences).any(axis=1)
    weights = {other: (1 - member_weight) * weight for other, weight in forecast.weights.items()}
    return EnsembleForecast(
        forecast.targets + member_weight[:, None] * np.nan_to_num(differences),
        weights | {name: member_weight},
    )


def _compute_member_weights(predictions: list[Floats], targets: Floats, lag_days: int) -> Floats:
    """Return the weights of an average, shape (rows, members). Each row sums to 1."""
    errors = compute_nanmean(np.abs(np.stack(predictions, axis=1) - targets[:, None]), 2)
    # Halfway to relative errors, so that one outlier day cannot fix the weights for months.
    errors = divide_or_nan(errors, np.sqrt(errors.mean(axis=1, keepdims=True)))
    # `credibility` is the weight of the observed days relative to the prior, from 0 to 1.
    recent_errors, credibility = (
        compute_ewm_mean(
            shift_rows(values, lag_days), ERROR_HALF_LIFE_DAYS, 0, EQUAL_ERROR_PRIOR_DAYS
        )
        for values in (errors, _mark_observed(errors))
    )
    mean_errors = recent_errors.mean(axis=1, keepdims=True)
    relative_errors = np.nan_to_num(divide_or_nan(recent_errors, mean_errors), nan=1)
    weights = (credibility * relative_errors + 1 - credibility) ** -WEIGHT_EXPONENT
    return weights / weights.sum(axis=1, keepdims=True)


def _compute_weighted_sum(predictions: list[Floats], weights: Floats) -> Floats:
    return np.einsum("rm,rmc->rc", weights, np.stack(predictions, axis=1))


def _mark_observed(values: Floats) -> Floats:
    """Return 1 where `values` is finite, and NaN elsewhere."""
    return np.where(np.isfinite(values), 1.0, np.nan)
