"""`naive`, the baseline: the load one week earlier, or persistence for a short horizon."""

from dataclasses import dataclass
from typing import override

import numpy as np

from loadahead.arrays import coalesce_arrays
from loadahead.data.time_grid import HOUR
from loadahead.models.base import DirectModel, RollingOriginPredictions, declare_window_days
from loadahead.models.features.origin_lead_matrix import RESIDUAL_HISTORY_DAYS, OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.protocol import Task

# Up to this horizon, persistence is the more accurate of the two baselines.
MAX_PERSISTENCE_SECONDS = 3 * HOUR
MAX_LAG_WEEKS = 4


@dataclass(frozen=True, kw_only=True)
class Naive(DirectModel[bool]):
    """The seasonal naive forecast. Its only fitted parameter is whether to use persistence.

    If last week's reading is missing, it falls back to earlier weeks, then to the latest day, and
    then to the last reading.
    """

    window_days: int = declare_window_days(RESIDUAL_HISTORY_DAYS + 7 * MAX_LAG_WEEKS)

    @override
    def fit_parameters(self, series: ScaledSeries, task: Task) -> bool:
        """Return whether the horizon of `task` is short enough for persistence."""
        return (task.stop_interval - task.first_interval) * series.step <= MAX_PERSISTENCE_SECONDS

    @override
    def predict_all_origins(
        self, use_persistence: bool, matrix: OriginLeadMatrix
    ) -> RollingOriginPredictions:
        series, rows = matrix.series, slice(matrix.first_predicted_row, None)
        origins = matrix.origins[rows, None]
        # The last reading; if it is missing, the mean of the last hour, or of the last day.
        window_lengths = (1, series.slots_per_hour, series.slots)
        last_load = coalesce_arrays(
            *(series.compute_means(origins - length, origins) for length in window_lengths)
        )
        if use_persistence and matrix.segment.start * series.step <= MAX_PERSISTENCE_SECONDS:
            medians = np.repeat(last_load, len(matrix.leads), axis=1)
        else:
            lag_days = [
                *range(matrix.weekly_lag_days, matrix.weekly_lag_days + 7 * MAX_LAG_WEEKS, 7),
                matrix.target_lag_days,
            ]
            lagged_loads = (
                series.get_values(origins + matrix.leads - lag * series.slots) for lag in lag_days
            )
            medians = coalesce_arrays(*lagged_loads, last_load)
        return RollingOriginPredictions(matrix, medians, matrix.is_usable_row[rows])
