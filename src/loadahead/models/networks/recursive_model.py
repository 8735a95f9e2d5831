"""The base of all network models: predict up to a day at once, and recursively beyond that."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.messages import Message
from loadahead.models.base import (
    FittedState,
    RollingOriginModel,
    RollingOriginPredictions,
    declare_window_days,
)
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.hyperparameters import declare_choice
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.protocol import Forecaster, WindowBatch
from loadahead.models.protocol import Task

# Enough recursion steps for the rest of today and 14 days. After them the deviation decays to zero.
MAX_RECURSION_STEPS = 16
DECAY_HALF_LIFE_DAYS = 2
# A recursive forecast can diverge, so it is clipped to this multiple of the largest absolute
# deviation in the training data or in its window.
CLIP_FACTOR = 2
PREDICTION_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class RecursiveModelParameters:
    """The result of a fit.

    Attributes:
        forecaster: The trained network or networks.
        holdout_days: The days excluded from training, whose residuals calibrate the quantiles.
        horizon_steps: The number of leads that `forecaster` predicts at once.
        max_deviation: The largest absolute deviation in the training data.
    """

    forecaster: Forecaster
    holdout_days: Ints
    horizon_steps: int
    max_deviation: float


@dataclass(frozen=True, kw_only=True)
class RecursiveModel(RollingOriginModel[RecursiveModelParameters]):
    """A model that predicts deviations, and appends them to its window to predict further."""

    window_days: int = declare_window_days(120)
    baseline: str = declare_choice("typical", "none")
    """Whether the seasonal profile ("typical") is subtracted. The papers subtract none."""

    @abstractmethod
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        """Train a forecaster of `horizon_steps` leads, and return it with its held-out days."""

    def deseasonalize_series(self, series: ScaledSeries) -> DeseasonalizedLoad:
        """Return the deviations of `series` from the `baseline`."""
        return DeseasonalizedLoad(series, has_profile=self.baseline == "typical")

    @override
    def fit_parameters(self, series: ScaledSeries, task: Task) -> RecursiveModelParameters:
        stop_slot = int(task.clock.to_local_slots(np.array([task.stop_interval - 1]))[0]) + 1
        task_steps = max(stop_slot - series.fitted_slot, task.stop_interval - task.first_interval)
        horizon_steps = min(task_steps, series.slots)
        deseasonalized = self.deseasonalize_series(series)
        max_deviation = float(np.abs(deseasonalized.get_values(deseasonalized.slot_indices)).max())
        forecaster, holdout_days = self.train_forecaster(deseasonalized, horizon_steps, task.seed)
        return RecursiveModelParameters(forecaster, holdout_days, horizon_steps, max_deviation)

    @override
    def get_fit_messages(self, state: FittedState[RecursiveModelParameters]) -> tuple[Message, ...]:
        return state.parameters.forecaster.messages

    @override
    def predict_matrices(
        self, parameters: RecursiveModelParameters, matrices: Iterable[OriginLeadMatrix]
    ) -> Iterator[RollingOriginPredictions]:
        """Predict all `matrices` together, with one trajectory per origin and issue time."""
        matrices = list(matrices)
        deseasonalized = self.deseasonalize_series(matrices[0].series)
        requests = [
            _MatrixRequest.from_matrix(matrix, deseasonalized, parameters.holdout_days)
            for matrix in matrices
        ]
        keys = [np.column_stack([request.origins, request.issue_times]) for request in requests]
        unique_keys, key_indices = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
        lead_counts = np.zeros(len(unique_keys), int)
        requested_counts = np.concatenate([request.leads[:, -1] + 1 for request in requests])
        np.maximum.at(lead_counts, key_indices, requested_counts)
        trajectories = _predict_trajectories(
            parameters, deseasonalized, unique_keys[:, 0], unique_keys[:, 1], lead_counts
        )
        boundaries = np.cumsum([len(request.origins) for request in requests])[:-1]
        indices_by_request = np.split(key_indices, boundaries)
        for matrix, request, indices in zip(matrices, requests, indices_by_request, strict=True):
            origins, leads = request.origins, request.leads
            profile = deseasonalized.predict_profile(origins, leads[:, 0], len(matrix.leads))
            medians = np.full((len(request.is_predicted), len(matrix.leads)), np.nan)
            medians[request.is_predicted] = profile + trajectories.get_values(indices, leads)
            yield RollingOriginPredictions(matrix, medians, request.is_calibration_row)


@dataclass(frozen=True, eq=False)
class _MatrixRequest:
    """The rows of an `OriginLeadMatrix` to predict: those held out of the fit or after it.

    Attributes:
        is_predicted: The mask of those rows, from the matrix's `first_predicted_row` on.
        is_calibration_row: The subset that is out of sample and has a recent reading.
        origins: Each predicted row's origin, moved back to directly follow a reading.
        issue_times: Each predicted row's issue time, in epoch seconds.
        leads: The matrix's leads relative to `origins`, (predicted rows, leads).
    """

    is_predicted: Bools
    is_calibration_row: Bools
    origins: Ints
    issue_times: Ints
    leads: Ints

    @classmethod
    def from_matrix(
        cls, matrix: OriginLeadMatrix, deseasonalized: DeseasonalizedLoad, holdout_days: Ints
    ) -> Self:
        """Select the rows of `matrix`, for a fit that held out `holdout_days`."""
        series, rows = matrix.series, slice(matrix.first_predicted_row, None)
        origins = matrix.origins[rows]
        gap_slots = origins - deseasonalized.align_origins(origins)
        is_out_of_sample = np.isin(matrix.days[rows] + matrix.days_ahead, holdout_days)
        is_out_of_sample |= origins + matrix.segment.start >= series.fitted_slot
        has_full_window = origins > series.first_slot + series.slots
        has_recent_reading = gap_slots < series.slots_per_hour
        is_calibration_row = is_out_of_sample & has_recent_reading & has_full_window
        is_predicted = is_calibration_row | (origins > series.fitted_slot - series.slots)
        return cls(
            is_predicted,
            is_calibration_row,
            (origins - gap_slots)[is_predicted],
            matrix.issue_times[rows][is_predicted],
            gap_slots[is_predicted, None] + matrix.leads,
        )


@dataclass(frozen=True, eq=False)
class _Trajectories:
    """Predicted deviations as a ragged array.

    Trajectory `i` is `values[offsets[i] : offsets[i] + lengths[i]]`. Beyond its end, its last value
    decays with `half_life_slots`.
    """

    values: Floats
    offsets: Ints
    lengths: Ints
    half_life_slots: int

    def get_values(self, indices: Ints, leads: Ints) -> Floats:
        """Return the trajectories `indices`, (rows,), at `leads`, (rows, leads)."""
        stored_leads = np.minimum(leads, self.lengths[indices, None] - 1)
        decay = 0.5 ** ((leads - stored_leads) / self.half_life_slots)
        return self.values[self.offsets[indices, None] + stored_leads] * decay


def _predict_trajectories(
    parameters: RecursiveModelParameters,
    deseasonalized: DeseasonalizedLoad,
    origins: Ints,
    issue_times: Ints,
    lead_counts: Ints,
) -> _Trajectories:
    """Predict `lead_counts` leads from each of `origins`, in at most `MAX_RECURSION_STEPS`."""
    forecaster, horizon_steps = parameters.forecaster, parameters.horizon_steps
    lengths = horizon_steps * np.minimum(-(-lead_counts // horizon_steps), MAX_RECURSION_STEPS)
    offsets, values = np.cumsum(lengths) - lengths, np.empty(lengths.sum())
    all_rows = np.arange(len(origins))
    for rows in np.split(all_rows, all_rows[PREDICTION_CHUNK_ROWS::PREDICTION_CHUNK_ROWS]):
        windows = deseasonalized.get_windows(origins[rows], forecaster.window_length)
        maxima = np.abs(windows).max(axis=1, keepdims=True, initial=parameters.max_deviation)
        limits = CLIP_FACTOR * maxima
        for first_lead in range(0, lengths[rows].max(), horizon_steps):
            is_active = lengths[rows] > first_lead
            rows, windows, limits = rows[is_active], windows[is_active], limits[is_active]
            batch = WindowBatch(
                deseasonalized,
                origins[rows] + first_lead,
                issue_times[rows],
                windows,
                horizon_steps,
            )
            predictions = np.clip(forecaster.predict_deviations(batch), -limits, limits)
            values[offsets[rows, None] + first_lead + np.arange(horizon_steps)] = predictions
            windows = np.hstack([windows, predictions])[:, -forecaster.window_length :]
    half_life_slots = DECAY_HALF_LIFE_DAYS * deseasonalized.series.slots
    return _Trajectories(values, offsets, lengths, half_life_slots)
