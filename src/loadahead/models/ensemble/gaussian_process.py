"""The `process` member: a Gaussian process for each block, with a kernel tuned to the series."""

from dataclasses import dataclass
from typing import override

import numpy as np

from loadahead.algorithms.gaussian_process import (
    KernelHyperparameters,
    RegressionData,
    StepCounts,
    fit_hyperparameters,
    predict_sequentially,
)
from loadahead.arrays import Floats, Ints, shift_rows
from loadahead.models.ensemble.member import FitContext, Member, PredictionContext
from loadahead.models.features.regression_dataset import RegressionDataset
from loadahead.parallel.threads import map_in_threads

# Hyperparameters are fitted to this many evenly spaced blocks, on their last TUNING_DAYS days.
TUNING_BLOCK_COUNT = 8
TUNING_DAYS = 730
# The medians of the prior, which dominate on a short history. Targets have a variance of about 1.
PRIOR_AMPLITUDE, PRIOR_DRIFT, PRIOR_NOISE = 0.5, 0.01, 0.15
MAJOR_GROUPS = ("load", "temperature", "season", "acclimatization")
MINOR_GROUPS = (
    "level",
    "weekday",
    "day of the week",
    "past temperature",
    "minimum temperature",
    "temperature slope",
    "cloud proxies",
)
PRIOR_RELEVANCES = dict.fromkeys(MAJOR_GROUPS, 0.012) | dict.fromkeys(MINOR_GROUPS, 0.004)
DEFAULT_PRIOR_RELEVANCE = 0.02
# The concentration of the von Mises weights that interpolate hyperparameters over the time of day.
# A tuning block three hours away has about a quarter of the peak weight.
TIME_OF_DAY_CONCENTRATION = 5
# The prior weight approaches MAX_PRIOR_WEIGHT as the history grows, and is half of that with
# HALF_WEIGHT_DAYS. A tuned kernel needs far more data than the pretrained network does.
MAX_PRIOR_WEIGHT, HALF_WEIGHT_DAYS = 0.55, 300


@dataclass(frozen=True, eq=False)
class TimeOfDayKernel:
    """Kernel hyperparameters that vary with the time of day, because night and noon differ.

    Attributes:
        shared_kernel: The hyperparameters for the whole day.
        angles: The time of day of each tuning block in radians, shape (tuning blocks,).
        log_vectors: Their log hyperparameters, shape (tuning blocks, hyperparameters).
    """

    shared_kernel: KernelHyperparameters
    angles: Floats
    log_vectors: Floats

    def interpolate_kernels(self, angles: Floats) -> list[KernelHyperparameters]:
        """Return the hyperparameters at each time of day in `angles`, in radians."""
        weights = np.exp(TIME_OF_DAY_CONCENTRATION * np.cos(angles[:, None] - self.angles))
        log_vectors = weights @ self.log_vectors / weights.sum(axis=1, keepdims=True)
        return [self.shared_kernel.replace_values(log_vector) for log_vector in log_vectors]


@dataclass(frozen=True)
class GaussianProcessMember(Member[TimeOfDayKernel]):
    """Conditions on all days. `step_counts` is the parameter of `fit_hyperparameters`."""

    step_counts: StepCounts

    name = "process"

    @override
    def compute_prior_weights(self, dataset: RegressionDataset) -> Floats:
        known_counts = shift_rows(
            np.cumsum(dataset.weights.max(axis=1) > 0, dtype=float),
            dataset.matrix.target_lag_days,
            0,
        )
        day_counts = known_counts[dataset.matrix.first_predicted_row :]
        return MAX_PRIOR_WEIGHT * day_counts / (day_counts + HALF_WEIGHT_DAYS)

    @override
    def fit(self, context: FitContext) -> TimeOfDayKernel:
        """Fit one kernel, and refine it on each tuning block if they span a day and have data."""
        datasets = context.datasets
        kernel = context.fit_kernel(datasets)
        tuning_data, tuning_blocks = select_tuning_data(datasets), _select_tuning_blocks(datasets)
        if not context.is_whole_day or len(tuning_data) != sum(map(len, tuning_blocks)):
            return TimeOfDayKernel(kernel, np.zeros(1), kernel.to_log_vector()[None])

        def fit_block(data: RegressionData) -> Floats:
            return fit_hyperparameters(kernel, [data], kernel, self.step_counts).to_log_vector()

        angles = [
            dataset.matrix.block_angles[blocks]
            for dataset, blocks in zip(datasets, tuning_blocks, strict=True)
        ]
        log_vectors = map_in_threads(fit_block, tuning_data)
        return TimeOfDayKernel(kernel, np.concatenate(angles), np.array(log_vectors))

    @override
    def predict(self, state: TimeOfDayKernel, context: PredictionContext) -> Floats:
        dataset = context.dataset
        kernels = state.interpolate_kernels(dataset.matrix.block_angles)

        def predict_block(block: int) -> Floats:
            data = _select_block_data(dataset, block, slice(None))
            return predict_sequentially(kernels[block], data, dataset.matrix.target_lag_days)

        predictions = np.column_stack(map_in_threads(predict_block, range(dataset.block_count)))
        return predictions[dataset.matrix.first_predicted_row :]


def fit_shared_kernel(
    datasets: list[RegressionDataset], step_counts: StepCounts
) -> KernelHyperparameters:
    """Fit one set of hyperparameters to the tuning blocks of `datasets`, in `step_counts` steps."""
    prior = _build_prior_kernel(datasets[0])
    return fit_hyperparameters(prior, select_tuning_data(datasets), step_counts=step_counts)


def select_tuning_data(datasets: list[RegressionDataset]) -> list[RegressionData]:
    """Return the last `TUNING_DAYS` training rows of each tuning block that has any."""
    return [
        _select_block_data(dataset, block, rows)
        for dataset, blocks in zip(datasets, _select_tuning_blocks(datasets), strict=True)
        if len(rows := np.flatnonzero(dataset.matrix.is_training_row)[-TUNING_DAYS:])
        for block in blocks
    ]


def _build_prior_kernel(dataset: RegressionDataset) -> KernelHyperparameters:
    """Return the prior medians. The linear variances match the default ridge penalties."""
    nonlinear = dataset.features.nonlinear
    relevances = [PRIOR_RELEVANCES.get(name, DEFAULT_PRIOR_RELEVANCE) for name in nonlinear.columns]
    return KernelHyperparameters(
        linear_groups=dataset.linear_group_indices,
        nonlinear_groups=nonlinear.get_group_indices(),
        variances=PRIOR_NOISE / dataset.group_penalties,
        relevances=np.array(relevances),
        amplitude=PRIOR_AMPLITUDE,
        drift=PRIOR_DRIFT,
        noise=PRIOR_NOISE,
    )


def _select_tuning_blocks(datasets: list[RegressionDataset]) -> list[Ints]:
    """Space the tuning blocks evenly over all `datasets`, and return the block indices in each."""
    offsets = np.cumsum([0, *(dataset.block_count for dataset in datasets)])
    midpoints = np.unique(np.linspace(0, offsets[-1], 2 * TUNING_BLOCK_COUNT + 1)[1::2].astype(int))
    midpoints_by_dataset = np.split(midpoints, np.searchsorted(midpoints, offsets[1:-1]))
    return [
        indices - offset for indices, offset in zip(midpoints_by_dataset, offsets[:-1], strict=True)
    ]


def _select_block_data(
    dataset: RegressionDataset, block: int, rows: Ints | slice
) -> RegressionData:
    arrays = (dataset.linear_features, dataset.nonlinear_features, dataset.targets, dataset.weights)
    return RegressionData(*(array[rows, block] for array in arrays))
