"""The regular sequence of time steps on which a pretrained model reads and predicts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Floats, Ints, compute_nanmean, divide_or_nan
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, to_naive_timestamps
from loadahead.models.protocol import Task

# Longer steps than this would blur the daily profile.
MAX_STEP_SECONDS = HOUR


@dataclass(frozen=True, eq=False)
class StepGrid:
    """The context steps up to the last reading, followed by the steps to predict.

    Steps follow local time, so every day has the same number. A step is one slot of the series, or
    several if the horizon would otherwise exceed what the model predicts in one pass.

    Attributes:
        slot_indices: The local slot indices in each step, shape (steps, slots per step).
        context_length: The number of context steps.
        task_slots: The local slot index of each interval of the task.
    """

    slot_indices: Ints
    context_length: int
    task_slots: Ints

    @classmethod
    def from_task(
        cls, history: History, task: Task, max_context_length: int, max_prediction_length: int
    ) -> Self:
        """Build the grid for `task`. The two limits are the model's, in steps."""
        grid = history.clock
        max_width = MAX_STEP_SECONDS // grid.step
        task_slots = grid.to_local_slots(np.arange(task.first_interval, task.stop_interval))
        recent_readings = history.reading_intervals[-max_context_length * max_width :]
        reading_slots = grid.to_local_slots(recent_readings)
        # When daylight saving time ends, the task can repeat slots that already have a reading.
        origin = reading_slots[reading_slots < task_slots.min()].max() + 1
        # Whole weeks without readings are skipped, which preserves the sequence of weekdays.
        first_future_slot = task_slots.min() - (task_slots.min() - origin) % (7 * grid.slots)
        future_count = task_slots.max() + 1 - first_future_slot
        widths = [width for width in range(1, max_width + 1) if grid.slots % width == 0]
        step_width = next(
            (width for width in widths if future_count <= width * max_prediction_length), widths[-1]
        )
        available_length = -int((reading_slots.min() - origin) // step_width)
        context_length = min(available_length, max_context_length)
        past = np.arange(origin - context_length * step_width, origin)
        future = first_future_slot + np.arange(future_count + -future_count % step_width)
        slot_indices = np.concatenate([past, future]).reshape(-1, step_width)
        return cls(slot_indices, context_length, task_slots)

    @property
    def prediction_length(self) -> int:
        """The number of steps to predict."""
        return len(self.slot_indices) - self.context_length

    @property
    def slots_per_step(self) -> int:
        """The number of slots of the series in one step."""
        return self.slot_indices.shape[1]

    def resample_load(self, history: History) -> Floats:
        """Return the mean load of `history` in each context step; NaN where it has no reading."""
        readings = history.reading_intervals
        slot_offsets = history.clock.to_local_slots(readings) - self.slot_indices[0, 0]
        steps = slot_offsets // self.slots_per_step
        in_context = (steps >= 0) & (steps < self.context_length)
        loads = history.get_load(readings[in_context])
        sums = np.bincount(steps[in_context], loads, self.context_length)
        counts = np.bincount(steps[in_context], minlength=self.context_length)
        return divide_or_nan(sums.astype(float), counts.astype(float))

    def to_epoch_seconds(self, history: History) -> Ints:
        """Return the start time of each slot on the time grid of `history`, flattened."""
        grid = history.clock
        last_start = grid.get_interval_start(history.reading_intervals[-1:])
        phase_seconds = grid.to_local_seconds(last_start) % grid.step
        return grid.localize_seconds(self.slot_indices.ravel() * grid.step + phase_seconds)

    def compute_step_means(self, slot_values: Floats) -> Floats:
        """Average `slot_values`, one for each slot, over each step, ignoring NaN."""
        return compute_nanmean(slot_values.reshape(self.slot_indices.shape), axis=1)

    def compute_non_workday_fractions(self, history: History) -> Floats:
        """Return the fraction of each step that is not on a workday in the history's calendar."""
        days = self.slot_indices.ravel() // history.clock.slots
        first_date, last_date = to_naive_timestamps(days[[0, -1]] * DAY).date
        calendar = history.calendar.get_day_table(first_date, last_date)
        is_workday = calendar["workday"].to_numpy(float)
        return self.compute_step_means(1 - is_workday[days - days[0]])

    def interpolate_to_task(self, predictions: Floats) -> Floats:
        """Interpolate `predictions`, shape (prediction_length, columns), to `task_slots`."""
        centers = self.slot_indices[self.context_length :].mean(axis=1)
        return np.column_stack(
            [np.interp(self.task_slots, centers, column) for column in predictions.T]
        )
