"""The `response` member: networks that map weather and calendar to load, with no lagged load.

All blocks and leads share the networks. They are trained on the difference between a block and the
same block a few days earlier, so a drifting level does not bias them. Their predictions are
features of `process`.
"""

from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.random import Generator

from loadahead.algorithms.numpy_mlp import NumpyMlp, sample_weighted_rows, train_networks
from loadahead.arrays import Floats, Ints, compute_nanmean, shift_rows
from loadahead.models.ensemble.member import FitContext, Member, PredictionContext, Stage
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.regression_dataset import RegressionDataset
from loadahead.parallel.threads import map_in_threads

# With fewer training days, the networks extrapolate to unseen seasons, where `process` gives
# these features too much weight.
MIN_TRAINING_DAYS = 300
# Cross-fitting: runs of FOLD_RUN_DAYS days are assigned to the folds in rotation, and network `i`
# holds out fold `i % FOLD_COUNT`. A training day is predicted by the networks that held it out,
# because `process` would overfit to in-sample predictions.
NETWORK_COUNT, FOLD_COUNT, FOLD_RUN_DAYS = 8, 4, 5
UNIT_COUNT, BATCH_SIZE, LEARNING_RATE = 48, 96, 0.01
SAMPLE_HALF_LIFE_DAYS = 700
# The mean of the geometric distribution of the distance between the days of a training pair.
MEAN_PAIR_DISTANCE_DAYS = 7


@dataclass(frozen=True)
class ExogenousResponseMember(Member[list[NumpyMlp]]):
    """Trains its networks for one step per day of history, up to `max_steps`."""

    max_steps: int

    name = "response"
    stage = Stage.FEATURES

    @override
    def is_enabled(self, context: FitContext) -> bool:
        return context.training_day_count >= MIN_TRAINING_DAYS and context.is_whole_day

    @override
    def fit(self, context: FitContext) -> list[NumpyMlp]:
        datasets = context.datasets
        row_count = min(len(dataset.targets) for dataset in datasets)
        rows = slice(-row_count, None)
        # The blocks of all datasets are concatenated along axis 1.
        loads = np.hstack([_get_training_loads(dataset)[rows] for dataset in datasets])
        features = np.hstack(
            [dataset.exogenous_features[rows] for dataset in datasets], dtype=np.float32
        ).reshape(loads.size, -1)
        folds = np.hstack(
            [
                np.tile(_assign_folds(dataset.matrix)[rows, None], dataset.block_count)
                for dataset in datasets
            ]
        )
        mean_weekly_change = compute_nanmean(np.abs(loads - shift_rows(loads, 7)).ravel(), 0)
        scaled_loads = loads / np.fmax(mean_weekly_change, 1e-6)
        targets = np.nan_to_num(scaled_loads).astype(np.float32).ravel()

        networks, pairs, step_count = [], [], min(row_count, self.max_steps)
        for index, rng in enumerate(np.random.default_rng(context.seed).spawn(NETWORK_COUNT)):
            networks.append(NumpyMlp.initialize_weights(features.shape[1], UNIT_COUNT, rng))
            training_loads = np.where(folds == index % FOLD_COUNT, np.nan, loads)
            pairs.append(_sample_pairs(training_loads, rng, step_count))
        return train_networks(networks, features, targets, np.array(pairs), LEARNING_RATE)

    @override
    def predict(self, state: list[NumpyMlp], context: PredictionContext) -> Floats:
        """Use the held-out fold's networks for days before the fit, and all networks afterward."""
        matrix = context.dataset.matrix
        features = context.dataset.exogenous_features.astype(np.float32)
        fit_day = matrix.series.fitted_slot // matrix.series.slots
        is_before_fit = matrix.days + matrix.days_ahead < fit_day
        is_held_out = _assign_folds(matrix) == np.arange(FOLD_COUNT)[:, None]
        fold_weights = np.where(is_before_fit, is_held_out, 1 / FOLD_COUNT)

        def predict_fold(fold: int) -> Floats:
            responses = [network.predict(features) for network in state[fold::FOLD_COUNT]]
            return _build_response_features(matrix, np.mean(responses, axis=0))

        fold_features = map_in_threads(predict_fold, range(FOLD_COUNT))
        return np.einsum("fr,fcrb->crb", fold_weights, fold_features)


def _build_response_features(matrix: OriginLeadMatrix, response: Floats) -> Floats:
    """Derive features, shape (columns, rows, blocks), from `response`, shape (rows, blocks).

    They mirror the load features: the deviation from the seasonal profile in the target block, on
    the latest known day, and at the daily and weekly lags.
    """
    profile = matrix.day_type_averager(response)
    latest = shift_rows(response - profile, matrix.target_lag_days)
    columns = [response - profile, latest, latest.mean(axis=1, keepdims=True), latest[:, -1:]]
    columns += [
        shift_rows(response, lag_days) - profile
        for lag_days in (matrix.target_lag_days, matrix.weekly_lag_days)
    ]
    return np.nan_to_num(np.broadcast_arrays(*columns))


def _get_training_loads(dataset: RegressionDataset) -> Floats:
    """Return the block loads, with NaN outside the training rows that have weather data."""
    is_valid = dataset.matrix.is_training_row & dataset.has_weather
    return np.where(is_valid[:, None], dataset.matrix.block_loads, np.nan)


def _assign_folds(matrix: OriginLeadMatrix) -> Ints:
    """Return the fold of each row's target day."""
    return (matrix.days + matrix.days_ahead) // FOLD_RUN_DAYS % FOLD_COUNT


def _sample_pairs(loads: Floats, rng: Generator, step_count: int) -> Ints:
    """Sample pairs of flat indices into `loads`, shape (step_count, BATCH_SIZE, 2).

    A pair is a block, with recent days more likely, and the same block on an earlier day. `loads`
    is (rows, blocks), with NaN in blocks that must not be sampled.
    """
    (row_count, block_count), has_load = loads.shape, np.isfinite(loads)
    weights = has_load * 0.5 ** (np.arange(row_count)[::-1, None] / SAMPLE_HALF_LIFE_DAYS)
    # Oversample, because pairs with a missing load are dropped.
    candidate_count = step_count * BATCH_SIZE * 3 // 2
    later = sample_weighted_rows(weights.ravel() + 1e-12, rng, (candidate_count,))
    earlier = later - block_count * rng.geometric(1 / MEAN_PAIR_DISTANCE_DAYS, len(later))
    is_valid = (earlier >= 0) & has_load.take(later) & has_load.take(earlier, mode="clip")
    # If no pair is valid, `resize` fills with zeros. A block paired with itself has no gradient.
    return np.resize(np.column_stack([later, earlier])[is_valid], (step_count, BATCH_SIZE, 2))
