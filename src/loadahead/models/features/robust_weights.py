"""Huber weights, from the out-of-sample residuals of a pilot ridge regression.

They limit the influence of an outage or a strike, and move the fit from the mean toward the median.
"""

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.algorithms.online_regression import predict_pooled_ridge
from loadahead.arrays import Floats, shift_rows
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.hyperparameters import declare_range

# Beyond this multiple of the mean absolute residual, the weight is inverse to the residual.
HUBER_THRESHOLD = 1.6
# Targets have a scale of about 1. Larger ones than this are down-weighted in the pilot regression.
OUTLIER_TARGET = 5
# Residuals are clipped to this in the mean absolute residual.
MAX_RESIDUAL = 3


def declare_huber_refit_count() -> int:
    """Declare the model field that supplies `refit_count` to `compute_huber_weights`."""
    return declare_range(50, 1, 10_000)


def compute_huber_weights(
    matrix: OriginLeadMatrix,
    features: Floats,
    targets: Floats,
    weights: Floats,
    penalties: Floats,
    refit_count: int,
) -> Floats:
    """Return a factor in (0, 1] for each target, shape (rows, blocks). No row uses later rows.

    Args:
        matrix: The origins and leads of the rows.
        features: Shape (rows, blocks, columns).
        targets: Shape (rows, blocks).
        weights: Sample weights, shape (rows, blocks); 0 where there is no target.
        penalties: The ridge penalty of each column.
        refit_count: The approximate number of refits of the pilot regression over the history.
    """
    pilot_predictions = predict_pooled_ridge(
        features,
        targets,
        weights / np.maximum(np.abs(targets) / OUTLIER_TARGET, 1) ** 2,
        delay=1,
        first=0,
        stride=1 + int(matrix.is_training_row.sum()) // refit_count,
        half_life=300,
        penalty=penalties * targets.shape[1] ** 0.7,
    )
    absolute_residuals = np.where(weights > 0, np.abs(targets - pilot_predictions), np.nan)
    earlier_residuals = shift_rows(np.minimum(absolute_residuals, MAX_RESIDUAL), 1)
    residual_scale = compute_ewm_mean(earlier_residuals, half_life=100, prior=0.5, weight=3)
    return 1 / np.fmax(absolute_residuals / residual_scale / HUBER_THRESHOLD, 1)
