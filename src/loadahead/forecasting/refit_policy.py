"""The rule for when a model is refitted.

It depends only on the data, so daily runs with a store refit at the same issue times as a backtest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR
from loadahead.models.protocol import Task, stack_task_spans

# A refit is due once the training window has grown by a quarter, within these bounds.
MIN_REFIT_INTERVAL_SECONDS = 7 * DAY
MAX_REFIT_INTERVAL_SECONDS = 92 * DAY
# It is also due once the reading age or the fraction of missing weather has fallen by more than
# these tolerances since the fit.
READING_AGE_TOLERANCE_SECONDS = 2 * HOUR
MISSING_WEATHER_TOLERANCE = 0.1


@dataclass(frozen=True)
class FitConditions:
    """The state of the data when a model was fitted. Times are in epoch seconds.

    Attributes:
        issue_time: The issue time of the task that the model was fitted for.
        first_interval: The start of the training window.
        refit_time: The earliest issue time at which a periodic refit is due.
        unit_change_count: The number of changes of the load's unit detected by `issue_time`.
        reading_age_seconds: The time from the start of the last reading to `issue_time`.
        missing_weather_fraction: The fraction of the task's covariate values that were unknown.
    """

    issue_time: int
    first_interval: int
    refit_time: int
    unit_change_count: int
    reading_age_seconds: int
    missing_weather_fraction: float


@dataclass(frozen=True, eq=False)
class RefitPolicy:
    """Decides which tasks need a new fit.

    Each array has shape (tasks,), and holds the corresponding attribute of `FitConditions`.
    """

    issue_times: Ints
    unit_change_counts: Ints
    reading_ages_seconds: Ints
    missing_weather_fractions: Floats

    @classmethod
    def from_tasks(cls, history: History, tasks: Sequence[Task]) -> Self:
        """Measure the state of `history` at the issue time of each of `tasks`."""
        issue_times, first_intervals, stop_intervals = stack_task_spans(tasks)
        row_counts = stop_intervals - first_intervals
        gaps = history.find_weather_gaps(issue_times, first_intervals, stop_intervals)
        missing_by_row = (
            np.mean(list(gaps.values()), axis=0) if gaps else np.zeros(row_counts.sum())
        )
        last_reading_intervals = (
            history.find_last_readings(issue_times)
            if len(history.reading_intervals)
            else first_intervals
        )
        unit_change_counts = (
            history.cleaner.count_unit_changes(history.get_load_cutoff(issue_times))
            if history.cleaner
            else np.zeros_like(issue_times)
        )
        return cls(
            issue_times,
            unit_change_counts,
            issue_times - history.clock.get_interval_start(last_reading_intervals),
            np.add.reduceat(missing_by_row, np.cumsum(row_counts) - row_counts) / row_counts,
        )

    def get_fit_conditions(self, task_index: int, training_history: History) -> FitConditions:
        """Return the conditions of a fit on `training_history` for the task at `task_index`."""
        issue_time = int(self.issue_times[task_index])
        first_interval = int(training_history.first_interval)
        window_seconds = issue_time - training_history.clock.get_interval_start(first_interval)
        refit_interval_seconds = np.clip(
            window_seconds // 4, MIN_REFIT_INTERVAL_SECONDS, MAX_REFIT_INTERVAL_SECONDS
        )
        return FitConditions(
            issue_time=issue_time,
            first_interval=first_interval,
            refit_time=issue_time + int(refit_interval_seconds),
            unit_change_count=int(self.unit_change_counts[task_index]),
            reading_age_seconds=int(self.reading_ages_seconds[task_index]),
            missing_weather_fraction=float(self.missing_weather_fractions[task_index]),
        )

    def is_refit_due(self, conditions: FitConditions) -> Bools:
        """Return which tasks cannot reuse a fit made under `conditions`. Shape (tasks,)."""
        is_expired = self.issue_times >= conditions.refit_time
        # Parameters fitted during an outage of a feed are unsuitable once the feed has recovered.
        has_load_recovered = (
            self.reading_ages_seconds
            < conditions.reading_age_seconds - READING_AGE_TOLERANCE_SECONDS
        )
        has_weather_recovered = (
            self.missing_weather_fractions
            < conditions.missing_weather_fraction - MISSING_WEATHER_TOLERANCE
        )
        # Fitted parameters depend on the unit of the load.
        has_unit_changed = self.unit_change_counts != conditions.unit_change_count
        return is_expired | has_load_recovered | has_weather_recovered | has_unit_changed
