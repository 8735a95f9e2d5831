"""Base classes of the built-in models.

A prediction splits its tasks into lead segments. For each segment the model predicts the median
from the task's origin and from the same time on earlier days. The residuals at those earlier
origins calibrate the other quantiles.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import ClassVar, NamedTuple, override

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.history import History
from loadahead.messages import Message
from loadahead.models.features.lead_segments import TaskSegment, split_tasks
from loadahead.models.features.origin_lead_matrix import RESIDUAL_HISTORY_DAYS, OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.hyperparameters import declare_range, validate_hyperparameters
from loadahead.models.protocol import MIN_HISTORY_DAYS, Capabilities, PredictionDetails, Task
from loadahead.models.quantile_calibration import compute_quantile_offsets
from loadahead.parallel.threads import get_cpu_count, limit_blas_threads, map_in_threads

MAX_WINDOW_DAYS = 31 * 366
# Each segment takes much memory. A day-ahead forecast has three: the rest of today, and tomorrow
# before and after the 24-hour lead.
MAX_PARALLEL_SEGMENTS = 3

type QuantileCalibrator = Callable[
    [OriginLeadMatrix, Floats, Ints, tuple[float, ...]], tuple[Floats, Floats]
]
"""A function with the arguments and the results of `compute_quantile_offsets`."""


@dataclass(frozen=True, eq=False)
class FittedState[Parameters]:
    """The transformed history, which an update extends, and the parameters, which stay fixed."""

    series: ScaledSeries
    parameters: Parameters


class RollingOriginPredictions(NamedTuple):
    """Out-of-sample predictions for the rows of `matrix` from `matrix.first_predicted_row` on.

    Attributes:
        matrix: The origins and leads that were predicted.
        medians: The predicted transformed loads, shape (rows, leads).
        is_calibration_row: Whether a row was predicted under the conditions of a real forecast, so
            that its residuals may calibrate the quantiles, shape (rows,).
        weights: For an ensemble, the weight of each member, shape (rows,).
        calibrate: Computes the quantiles around `medians`.
    """

    matrix: OriginLeadMatrix
    medians: Floats
    is_calibration_row: Bools
    weights: Mapping[str, Floats] = frozendict()
    calibrate: QuantileCalibrator = compute_quantile_offsets


class _SegmentForecast(NamedTuple):
    """The forecast of one task's part in one lead segment.

    Attributes:
        task_segment: That part.
        quantiles: Transformed loads, shape (task_segment.leads, quantiles).
        row: The index of the task's origin in `weights` and `residuals`.
        weights: The weight of each ensemble member, shape (predicted rows,).
        residuals: Standardized residuals, shape (predicted rows, leads of the lead segment). It has
            no rows if only the median was requested.
    """

    task_segment: TaskSegment
    quantiles: Floats
    row: int
    weights: Mapping[str, Floats]
    residuals: Floats


def declare_window_days(default: int) -> int:
    """Declare the `window_days` field: the maximum number of days of history that a fit uses."""
    return declare_range(default, MIN_HISTORY_DAYS, MAX_WINDOW_DAYS)


@dataclass(frozen=True, kw_only=True)
class RollingOriginModel[Parameters](ABC):
    """A model that predicts from its earlier daily origins along with the requested one.

    Subclasses implement `fit_parameters` and `predict_matrices`.

    Attributes:
        window_days: The maximum number of days of history that a fit uses. The default is three
            years, plus five weeks for the lag features of the first rows.
    """

    capabilities: ClassVar = Capabilities(
        supports_batches=True,
        provides_details=True,
        supports_partial_tasks=True,
        learns_in_update=False,
    )

    window_days: int = declare_window_days(1130)

    def __post_init__(self) -> None:
        validate_hyperparameters(self)

    @abstractmethod
    def fit_parameters(self, series: ScaledSeries, task: Task, /) -> Parameters:
        """Estimate from `series` what stays fixed until the next fit. `task` is predicted first."""

    @abstractmethod
    def predict_matrices(
        self, parameters: Parameters, matrices: Iterable[OriginLeadMatrix], /
    ) -> Iterator[RollingOriginPredictions]:
        """Yield the predictions for each of `matrices`, in order. They all have the same series."""

    def get_fit_messages(self, state: FittedState[Parameters]) -> tuple[Message, ...]:
        """Return a message for each fallback that the fit took."""
        return ()

    def fit(self, history: History, task: Task) -> FittedState[Parameters]:
        """Fit the target transform and the parameters to the last `window_days` of `history`."""
        series = ScaledSeries.from_history(history, self.window_days)
        with limit_blas_threads():
            return FittedState(series, self.fit_parameters(series, task))

    def update(self, state: FittedState[Parameters], history: History) -> FittedState[Parameters]:
        """Return `state` with its series extended to `history`, and the same parameters."""
        return replace(state, series=state.series.update_history(history))

    def predict(self, state: FittedState[Parameters], task: Task) -> Floats:
        """Return the forecast loads for `task`, shape (times, quantiles)."""
        return self.predict_batch(state, [task])[0]

    def predict_batch(self, state: FittedState[Parameters], tasks: Sequence[Task]) -> list[Floats]:
        """Return the forecast loads for each of `tasks`, which all have the same quantiles."""
        return _assemble_loads(state.series, tasks, self._predict_segments(state, tasks))

    def predict_with_details(self, state: FittedState[Parameters], task: Task) -> PredictionDetails:
        """Return `predict`'s quantiles with the member weights and residuals behind them."""
        forecasts = list(self._predict_segments(state, [task]))
        interval_count = task.stop_interval - task.first_interval
        weights: dict[str, Floats] = defaultdict(lambda: np.zeros(interval_count))
        residuals = np.full((RESIDUAL_HISTORY_DAYS, interval_count), np.nan)
        for forecast in forecasts:
            task_segment = forecast.task_segment
            for name, member_weights in forecast.weights.items():
                weights[name][task_segment.row_slice] = member_weights[forecast.row]
            lead_indices = task_segment.leads - task_segment.segment.start
            recent = forecast.residuals[: forecast.row][::-1][:RESIDUAL_HISTORY_DAYS, lead_indices]
            residuals[: len(recent), task_segment.row_slice] = recent
        loads = _assemble_loads(state.series, [task], forecasts)[0]
        return PredictionDetails(loads, dict(weights), residuals)

    def _predict_segments(
        self, state: FittedState[Parameters], tasks: Sequence[Task]
    ) -> Iterator[_SegmentForecast]:
        """Forecast all parts of `tasks`. Parts with equal lead segments are rows of one matrix."""
        groups = defaultdict(list)
        for task_segment in split_tasks(state.series, tasks):
            groups[task_segment.segment].append(task_segment)
        matrices = (
            OriginLeadMatrix(state.series, segment, max(part.day for part in task_segments))
            for segment, task_segments in groups.items()
        )
        with limit_blas_threads():
            for predictions in self.predict_matrices(state.parameters, matrices):
                task_segments = groups[predictions.matrix.segment]
                yield from _calibrate_quantiles(predictions, task_segments, tasks[0].quantiles)


@dataclass(frozen=True, kw_only=True)
class DirectModel[Parameters](RollingOriginModel[Parameters]):
    """A model that predicts each lead directly from the origin, and each segment independently."""

    @abstractmethod
    def predict_all_origins(
        self, parameters: Parameters, matrix: OriginLeadMatrix, /
    ) -> RollingOriginPredictions:
        """Predict each row of `matrix` from the data known at that row's issue time."""

    @override
    def predict_matrices(
        self, parameters: Parameters, matrices: Iterable[OriginLeadMatrix]
    ) -> Iterator[RollingOriginPredictions]:
        return predict_in_parallel(partial(self.predict_all_origins, parameters), matrices)


def predict_in_parallel(
    predict_matrix: Callable[[OriginLeadMatrix], RollingOriginPredictions],
    matrices: Iterable[OriginLeadMatrix],
) -> Iterator[RollingOriginPredictions]:
    """Map `predict_matrix` over `matrices` in threads, up to `MAX_PARALLEL_SEGMENTS` at a time."""
    batch_size = MAX_PARALLEL_SEGMENTS if get_cpu_count() > 1 else 1
    for batch in batched(matrices, batch_size, strict=False):
        yield from map_in_threads(predict_matrix, batch)


def _calibrate_quantiles(
    predictions: RollingOriginPredictions,
    task_segments: Sequence[TaskSegment],
    levels: tuple[float, ...],
) -> Iterator[_SegmentForecast]:
    """Select the medians of each of `task_segments`, and add the offset of each quantile level."""
    matrix, medians = predictions.matrix, predictions.medians
    rows = np.array([part.day for part in task_segments]) - matrix.days[matrix.first_predicted_row]
    quantiles, residuals = medians[rows, :, None], medians[:0]
    if len(levels) > 1:
        calibration_medians = np.where(predictions.is_calibration_row[:, None], medians, np.nan)
        offsets, residuals = predictions.calibrate(matrix, calibration_medians, rows, levels)
        quantiles = quantiles + offsets
    for task_segment, row_quantiles, row in zip(task_segments, quantiles, rows, strict=True):
        task_quantiles = row_quantiles[task_segment.leads - matrix.segment.start]
        yield _SegmentForecast(task_segment, task_quantiles, row, predictions.weights, residuals)


def _assemble_loads(
    series: ScaledSeries, tasks: Sequence[Task], forecasts: Iterable[_SegmentForecast]
) -> list[Floats]:
    """Join `forecasts` into one (times, quantiles) array for each task, in the load's unit."""
    task_ends = np.cumsum([task.stop_interval - task.first_interval for task in tasks])
    quantiles = np.empty((task_ends[-1], len(tasks[0].quantiles)))
    for forecast in forecasts:
        quantiles[forecast.task_segment.row_slice] = forecast.quantiles
    loads = np.split(series.transform.inverse_transform(quantiles), task_ends[:-1])
    return [
        series.history.clip_negative_forecasts(task_loads, task.first_interval)
        for task, task_loads in zip(tasks, loads, strict=True)
    ]
