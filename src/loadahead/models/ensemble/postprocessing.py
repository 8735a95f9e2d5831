"""Conversion of an ensemble's block targets to transformed loads at the series' step."""

import numpy as np

from loadahead.models.base import RollingOriginPredictions
from loadahead.models.ensemble.bias_correction import estimate_persistent_bias
from loadahead.models.ensemble.combination import EnsembleForecast
from loadahead.models.ensemble.extrapolation_limit import limit_extrapolation
from loadahead.models.ensemble.temporal_disaggregation import disaggregate_blocks
from loadahead.models.features.origin_lead_matrix import SHORT_HORIZON_DAYS
from loadahead.models.features.regression_dataset import RegressionDataset
from loadahead.models.quantile_calibration import is_irregular_row


def postprocess_predictions(
    dataset: RegressionDataset, forecast: EnsembleForecast
) -> RollingOriginPredictions:
    """Unscale the targets, limit extrapolation, correct persistent bias and disaggregate blocks.

    `forecast` covers the rows of `dataset` from `matrix.first_predicted_row` on.
    """
    matrix, rows = dataset.matrix, slice(dataset.matrix.first_predicted_row, None)
    block_means = dataset.baseline[rows] + dataset.target_scale * forecast.targets
    block_means = limit_extrapolation(matrix, block_means)
    # At longer leads, or without weather data, residuals of one sign are mostly due to the weather.
    if matrix.target_lag_days <= SHORT_HORIZON_DAYS and not matrix.segment.missing_covariates:
        is_regular = dataset.is_calibration_row & ~is_irregular_row(matrix)
        residuals = np.where(is_regular[rows, None], matrix.block_loads[rows] - block_means, np.nan)
        block_means += estimate_persistent_bias(residuals, matrix.target_lag_days)[:, None]
    return RollingOriginPredictions(
        matrix,
        disaggregate_blocks(matrix, block_means),
        dataset.is_calibration_row[rows],
        forecast.weights,
    )
