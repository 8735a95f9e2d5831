"""The transformed load indexed by local time, so that every day has the same number of slots.

A *local slot index* is `day * slots + slot`, with local days counted from 1970-01-01. An hour that
daylight saving skips is NaN. An hour that it repeats has the values of fold 0, so that a later
reading never changes a slot.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints, coalesce_arrays, compute_nanmean, divide_or_nan
from loadahead.data.covariates import Covariate
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, to_naive_timestamps
from loadahead.models.features.target_transform import TargetTransform

# Prevents division by zero for a constant series; far below the noise of any real meter.
MIN_ERROR_SCALE = 1e-7
# The prior error is estimated on this many days before the fit.
PRIOR_ERROR_DAYS = 56


@dataclass(frozen=True, eq=False)
class ScaledSeries:
    """A history with a fixed target transform.

    Fitted parameters may use only data known at `fitted_at`, although an update extends `history`.
    """

    history: History
    transform: TargetTransform
    fitted_at: int
    """The time of the fit, in epoch seconds."""
    fitted_slot: int
    """The local slot index after the last reading at the fit."""

    @classmethod
    def from_history(cls, history: History, window_days: int) -> Self:
        """Fit the transform on the last `window_days` of `history`, and drop the earlier data."""
        history = history.drop_before(
            int(history.reading_intervals[-1]) + 1 - window_days * history.clock.slots
        )
        last_slot = int(history.clock.to_local_slots(history.reading_intervals[-1:])[0])
        return cls(history, TargetTransform.from_load(history.values), history.as_of, last_slot + 1)

    def update_history(self, history: History) -> Self:
        """Return a copy with the newer `history`, and the same start, transform and fit time."""
        return replace(self, history=history.drop_before(self.history.first_interval))

    @property
    def slots(self) -> int:
        """The number of slots in a day."""
        return self.history.clock.slots

    @property
    def step(self) -> int:
        """The length of a slot, in seconds."""
        return self.history.clock.step

    @cached_property
    def slots_per_hour(self) -> int:
        """The largest slot count that fits in an hour and divides a day.

        For a step that does not divide an hour, such as 8 minutes, an "hour" is therefore shorter.
        """
        return max(n for n in range(1, HOUR // self.step + 1) if self.slots % n == 0)

    @property
    def hours_per_day(self) -> int:
        """24, or more if the step does not divide an hour."""
        return self.slots // self.slots_per_hour

    @cached_property
    def first_slot(self) -> int:
        """The local slot index of the first interval."""
        return int(self.history.clock.to_local_slots(np.array([self.history.first_interval]))[0])

    def to_epoch_seconds(self, slot_indices: Ints) -> Ints:
        """Return the start of each local slot in `slot_indices`, in epoch seconds."""
        return self.history.clock.localize_seconds(slot_indices * self.step)

    def get_calendar(self, days: Ints) -> pd.DataFrame:
        """Return one calendar row for each local day from `days[0]` through `days[-1]`."""
        first_date, last_date = to_naive_timestamps(days[[0, -1]] * DAY).date
        return self.history.calendar.get_day_table(first_date, last_date)

    def get_hourly_slots(self, days: Ints) -> Ints:
        """Return the local slot index at the start of each hour of `days`, (days, hours)."""
        return days[:, None] * self.slots + np.arange(0, self.slots, self.slots_per_hour)

    def get_hourly_covariate(self, covariate: Covariate, days: Ints) -> Floats:
        """Return `covariate` on `days` as known at `history.as_of`, (days, hours)."""
        hourly_slots = self.get_hourly_slots(days)
        times = self.to_epoch_seconds(hourly_slots.ravel())
        return covariate.interpolate_as_of(self.history.as_of, times).reshape(hourly_slots.shape)

    def get_values(self, slot_indices: Ints) -> Floats:
        """Return the scaled load at `slot_indices` (any shape), with NaN where there is none."""
        load = self._padded_load
        return load[np.clip(slot_indices - self.first_slot + 1, 0, len(load) - 1)]

    def get_maximum_before(self, slot_indices: Ints) -> Floats:
        """Return the maximum scaled load before each of `slot_indices`, or NaN if there is none."""
        running_maximum = np.fmax.accumulate(self._padded_load)
        return running_maximum[np.clip(slot_indices - self.first_slot, 0, len(running_maximum) - 1)]

    def compute_means(self, starts: Ints, stops: Ints) -> Floats:
        """Return the mean scaled load in each slot range [start, stop), or NaN if it has none."""
        return divide_or_nan(*self._sum_ranges(starts, stops))

    def compute_filled_fraction(self, starts: Ints, stops: Ints) -> Floats:
        """Return the fraction of each slot range [start, stop) that has readings."""
        _, reading_counts = self._sum_ranges(starts, stops)
        return reading_counts / (stops - starts)

    def estimate_prior_error(self, leads: Ints) -> Floats:
        """Estimate the scaled MAE at `leads` (in slots), for use before there are any residuals.

        It is interpolated log-log from the one-step error to the one-day error, and then grows
        with the fourth root of the lead.
        """
        step_error, day_error = self._naive_errors
        exponent = np.log(leads + 1) / np.log(self.slots)
        error = step_error ** np.maximum(1 - exponent, 0) * day_error ** np.minimum(exponent, 1)
        return error * np.maximum(leads / self.slots, 1) ** 0.25

    @cached_property
    def _naive_errors(self) -> tuple[float, float]:
        """The mean absolute one-step change of the seasonal naive residual, and its MAE.

        The seasonal naive forecast is the load a week earlier, or else a day earlier.
        """
        start = max(self.first_slot, self.fitted_slot - PRIOR_ERROR_DAYS * self.slots)
        slot_indices = np.arange(start, self.fitted_slot)
        naive_forecast = coalesce_arrays(
            self.get_values(slot_indices - 7 * self.slots),
            self.get_values(slot_indices - self.slots),
        )
        residuals = self.get_values(slot_indices) - naive_forecast
        day_error = coalesce_arrays(compute_nanmean(np.abs(residuals), 0), 0.1)
        step_error = coalesce_arrays(compute_nanmean(np.abs(np.diff(residuals)), 0), day_error)
        return max(float(step_error), MIN_ERROR_SCALE), max(float(day_error), MIN_ERROR_SCALE)

    @cached_property
    def _padded_load(self) -> Floats:
        """The scaled load from `first_slot`, with a NaN at each end for out-of-range indices."""
        history = self.history
        slot_indices, first_occurrences = np.unique(
            history.clock.to_local_slots(history.intervals), return_index=True
        )
        is_in_range = slot_indices >= self.first_slot
        load = np.full(slot_indices[-1] - self.first_slot + 3, np.nan)
        load[slot_indices[is_in_range] - self.first_slot + 1] = self.transform.transform(
            history.values[first_occurrences[is_in_range]]
        )
        return load

    def _sum_ranges(self, starts: Ints, stops: Ints) -> tuple[Floats, Floats]:
        """Return the sum and the count of the readings in each slot range [start, stop)."""
        sums, counts = self._prefix_sums
        lower, upper = (
            np.clip(bounds - self.first_slot + 1, 0, len(sums) - 1) for bounds in (starts, stops)
        )
        return sums[upper] - sums[lower], counts[upper] - counts[lower]

    @cached_property
    def _prefix_sums(self) -> tuple[Floats, Floats]:
        """The sum and the count of the readings before each index of `_padded_load`."""
        load = np.append(np.nan, self._padded_load)
        return np.nancumsum(load), np.cumsum(np.isfinite(load), dtype=float)
