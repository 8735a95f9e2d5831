"""The members of `linear`: online ridge regressions with exponential forgetting."""

from dataclasses import dataclass

import numpy as np

from loadahead.algorithms.online_regression import predict_online_ridge, predict_pooled_ridge
from loadahead.arrays import Floats
from loadahead.models.features.regression_dataset import RegressionDataset

# The pooled ridge is refitted daily at first. The interval grows by one day for each this many
# training days.
TRAINING_DAYS_PER_REFIT_DAY = 150


@dataclass(frozen=True)
class BlockRidgeMember:
    """One ridge for each block, with the group penalties multiplied by `penalty_factor`."""

    name: str
    half_life_days: float
    penalty_factor: float

    def predict(self, dataset: RegressionDataset) -> Floats:
        """Predict the targets from `matrix.first_predicted_row` on, shape (rows, blocks)."""
        matrix = dataset.matrix
        penalties = self.penalty_factor * dataset.group_penalties[dataset.linear_group_indices]
        block_predictions = [
            predict_online_ridge(
                dataset.linear_features[:, block],
                dataset.targets[:, block],
                dataset.weights[:, block],
                delay=matrix.target_lag_days,
                first=matrix.first_predicted_row,
                half_life=self.half_life_days,
                penalty=penalties,
            )
            for block in range(dataset.block_count)
        ]
        return np.column_stack(block_predictions)


@dataclass(frozen=True)
class PooledRidgeMember:
    """One ridge for all blocks, which has few enough coefficients for a short history."""

    name: str
    half_life_days: float

    def predict(self, dataset: RegressionDataset) -> Floats:
        """Predict the targets from `matrix.first_predicted_row` on, shape (rows, blocks)."""
        matrix = dataset.matrix
        return predict_pooled_ridge(
            dataset.linear_features,
            dataset.targets,
            dataset.weights,
            delay=matrix.target_lag_days,
            first=matrix.first_predicted_row,
            stride=1 + int(matrix.is_training_row.sum()) // TRAINING_DAYS_PER_REFIT_DAY,
            half_life=self.half_life_days,
            # A day's residuals are strongly correlated, so its blocks count as about one sample.
            penalty=dataset.group_penalties[dataset.linear_group_indices] * dataset.block_count,
        )


# A row's weight halves every `half_life_days`.
RIDGE_MEMBERS = (
    # For a long, stationary history.
    BlockRidgeMember("long-ridge", half_life_days=500, penalty_factor=0.25),
    # For the weeks after a change in the load's behavior.
    BlockRidgeMember("short-ridge", half_life_days=60, penalty_factor=3),
    PooledRidgeMember("pooled-ridge", half_life_days=200),
)
