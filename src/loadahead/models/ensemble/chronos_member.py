"""The `chronos` member: zero-shot Chronos forecasts in `auto`."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from loadahead.arrays import Floats, compute_nanmean
from loadahead.models.ensemble.member import FitContext, Member, PredictionContext
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.pretrained.chronos import Chronos, load_pipeline
from loadahead.models.protocol import MIN_HISTORY_DAYS, Task

# Chronos also predicts from the origins of this many days before the fit, whose residuals determine
# its weight. Each origin costs one call of the model.
BACKTEST_DAYS = 14


@dataclass(frozen=True)
class ChronosMember(Member[int]):
    """Predicts the median with `model`. Nothing is trained, so the state is the random seed."""

    model: Chronos

    name = "chronos"
    # PyTorch uses all cores by itself, and later segments reuse the forecasts of earlier ones.
    supports_parallel_segments = False

    @override
    def check_requirements(self) -> None:
        load_pipeline(self.model.checkpoint)

    @override
    def fit(self, context: FitContext) -> int:
        return context.seed

    @override
    def predict(self, state: int, context: PredictionContext) -> Floats:
        """Predict the rows from `BACKTEST_DAYS` before the fit on. Earlier rows are NaN."""
        dataset = context.dataset
        matrix, series = dataset.matrix, dataset.matrix.series
        first_origin = max(
            series.fitted_slot - BACKTEST_DAYS * series.slots,
            series.first_slot + MIN_HISTORY_DAYS * series.slots,
        )
        # Rounded up to a multiple of two days, so that the segments in those days share one call.
        lead_count = 2 * series.slots * -(-matrix.segment.stop // (2 * series.slots))
        loads = np.full((len(matrix.days), lead_count), np.nan)
        for row in np.flatnonzero((matrix.origins >= first_origin) & matrix.has_recent_load):
            origin, issue_time = int(matrix.origins[row]), int(matrix.issue_times[row])
            # The history and its weather are fixed within one prediction, so the key omits them.
            key = (self.name, origin, issue_time, lead_count)
            if key not in context.cache:
                context.cache[key] = self._predict_from_origin(
                    series, origin, issue_time, lead_count, seed=state
                )
            loads[row] = context.cache[key]
        blocks = np.split(loads, matrix.block_edges, axis=1)[1:-1]
        block_means = np.column_stack([compute_nanmean(block, 1) for block in blocks])
        targets = (block_means - dataset.baseline) / dataset.target_scale
        return targets[matrix.first_predicted_row :]

    def _predict_from_origin(
        self, series: ScaledSeries, origin: int, issue_time: int, lead_count: int, seed: int
    ) -> Floats:
        """Predict the transformed load in `lead_count` local slots from the slot index `origin`."""
        grid, history = series.history.clock, series.history.slice_as_of(issue_time)
        # Readings after the origin are dropped, so a past forecast has the current data latency.
        readings = history.reading_intervals
        first_interval = int(readings[grid.to_local_slots(readings) < origin][-1]) + 1
        history = replace(history, values=history.values[: first_interval - history.first_interval])
        task = Task(grid, issue_time, first_interval, first_interval + lead_count, (0.5,), seed)
        medians = self.model.predict(history, task)[:, 0]
        # At a daylight saving transition, use fold 0 of a repeated slot and fill a skipped one.
        slot_indices, first_occurrences = np.unique(
            grid.to_local_slots(first_interval + np.arange(lead_count)), return_index=True
        )
        loads = np.interp(origin + np.arange(lead_count), slot_indices, medians[first_occurrences])
        return series.transform.transform(loads)
