"""The target of the networks: the deviation of the load from its seasonal profile.

A month of history has four Sundays, too few for a network to learn the weekly pattern. The profile
supplies that pattern, and leaves the weather, the level and short-term variation to the network.

The profile is not a mean of loads, which would jump at midnight when the day type changes. Instead
the centered load x is written as a first-order autoregression with *innovations* e:

    x[t] = decay * x[t - 1] + e[t]

The innovations are averaged over recent similar days at each time of day, and the same recursion
turns the averages into the profile.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_sum
from loadahead.arrays import Bools, Floats, Ints, coalesce_arrays, divide_or_nan, shift_rows
from loadahead.data.time_grid import HOUR
from loadahead.models.features.day_types import DAY_TYPE_SIMILARITY, get_day_types
from loadahead.models.features.scaled_series import ScaledSeries

# The half-life that determines `decay`.
INNOVATION_HALF_LIFE_SECONDS = 8 * HOUR
# The half-life of a past day's weight in the mean innovation.
AVERAGING_HALF_LIFE_DAYS = 7
# After this many days the recursion no longer depends on its initial value.
BURN_IN_DAYS = 4
# Innovations are noisy, so every day type has at least this weight in the mean for every other.
MIN_DAY_TYPE_SIMILARITY = 0.05


@dataclass(frozen=True, eq=False)
class DeseasonalizedLoad:
    """The scaled load minus its seasonal profile, or minus its training mean if not `has_profile`.

    Gaps are interpolated linearly. The values before an origin are therefore free of look-ahead
    only if the origin directly follows a reading, which `align_origins` ensures.
    """

    series: ScaledSeries
    has_profile: bool

    @cached_property
    def slot_indices(self) -> Ints:
        """All slots of the days from the first reading to the last."""
        history, slots_per_day = self.series.history, self.series.slots
        last_slot = history.clock.to_local_slots(history.reading_intervals[-slots_per_day:]).max()
        first_day, last_day = self.series.first_slot // slots_per_day, last_slot // slots_per_day
        return np.arange(first_day * slots_per_day, (last_day + 1) * slots_per_day)

    def align_origins(self, origins: Ints) -> Ints:
        """Move each of `origins` back to the slot after the last reading before it."""
        reading_slots = self.slot_indices[self._has_reading]
        return reading_slots[np.maximum(np.searchsorted(reading_slots, origins) - 1, 0)] + 1

    def get_values(self, slots: Ints) -> Floats:
        """Return the deviations at `slots`: interpolated in gaps, and zero before the history."""
        indices = np.clip(slots - self.slot_indices[0] + 1, 0, len(self.slot_indices))
        return self._padded_deviations[indices]

    def get_training_values(self) -> Floats:
        """Return the deviations from the first slot of the history to the time of the fit."""
        return self.get_values(np.arange(self.series.first_slot, self.series.fitted_slot))

    def get_windows(self, origins: Ints, length: int) -> Floats:
        """Return the `length` deviations before each of `origins`, (origins, length)."""
        return self.get_values(origins[:, None] + np.arange(-length, 0))

    def predict_profile(self, origins: Ints, first_leads: Ints, lead_count: int) -> Floats:
        """Predict the value that deviations are measured from, using data before each origin.

        Args:
            origins: Slot indices, (rows,).
            first_leads: The first lead to predict from each origin, in slots, (rows,).
            lead_count: The number of consecutive leads.

        Returns:
            The scaled load at a deviation of zero, (rows, lead_count).
        """
        if not self.has_profile:
            return np.full((len(origins), lead_count), self._training_mean)
        slots_per_day, first_slot = self.series.slots, self.slot_indices[0]
        burn_in = np.minimum(first_leads, BURN_IN_DAYS * slots_per_day)
        leads = (first_leads - burn_in)[:, None] + np.arange(burn_in.max() + lead_count)
        slots = origins[:, None] + leads
        # The last slot before the origin at the same time of day, relative to `first_slot`.
        source_indices = slots - slots_per_day * (leads // slots_per_day + 1) - first_slot
        day_types = self.get_day_types(slots // slots_per_day)
        innovations = np.nan_to_num(
            self._mean_innovations[day_types, np.maximum(source_indices, 0)]
        )
        # The recursion continues from the profile's value just before the origin.
        last_profile = self._historical_profile[origins - 1 - first_slot]
        innovations[:, 0] += self._decay ** (leads[:, 0] + 1) * last_profile
        profile = compute_ewm_sum(innovations.T, self._half_life_slots).T
        columns = burn_in[:, None] + np.arange(lead_count)
        return self._training_mean + np.take_along_axis(profile, columns, 1)

    def get_day_types(self, days: Ints) -> Ints:
        """Return the day type of each of the local `days`, in the same shape."""
        first_day = days.min() - 1  # A day's type depends on the previous day.
        calendar = self.series.get_calendar(np.arange(first_day, days.max() + 1))
        return get_day_types(calendar)[days - first_day]

    @cached_property
    def _training_mean(self) -> float:
        starts, stops = np.array([self.series.first_slot]), np.array([self.series.fitted_slot])
        return float(self.series.compute_means(starts, stops)[0])

    @property
    def _half_life_slots(self) -> float:
        return INNOVATION_HALF_LIFE_SECONDS / self.series.step

    @property
    def _decay(self) -> float:
        return 0.5 ** (1 / self._half_life_slots)

    @cached_property
    def _centered_load(self) -> Floats:
        return self.series.get_values(self.slot_indices) - self._training_mean

    @cached_property
    def _has_reading(self) -> Bools:
        return np.isfinite(self._centered_load)

    def _interpolate_gaps(self, values: Floats) -> Floats:
        """Interpolate `values` at the slots with no reading, and use zero before the first one."""
        reading_slots = self.slot_indices[self._has_reading]
        return np.interp(self.slot_indices, reading_slots, values[self._has_reading], left=0)

    @cached_property
    def _padded_deviations(self) -> Floats:
        """The deviations at `slot_indices`, after a zero that stands for all earlier slots."""
        profile = self._historical_profile if self.has_profile else 0
        return np.append(0, self._interpolate_gaps(self._centered_load - profile))

    @cached_property
    def _observed_innovations(self) -> Floats:
        """The innovations at `slot_indices`, with NaN in gaps of more than an hour."""
        reading_slots = np.concatenate([[-np.inf], self.slot_indices[self._has_reading], [np.inf]])
        spacing = np.diff(reading_slots)[np.searchsorted(reading_slots, self.slot_indices) - 1]
        load = self._interpolate_gaps(self._centered_load)
        innovations = load - self._decay * shift_rows(load, 1)
        return np.where(spacing <= self.series.slots_per_hour + 1, innovations, np.nan)

    @cached_property
    def _mean_innovations(self) -> Floats:
        """The mean innovation for each day type at each slot's time of day, (day types, slots).

        Each mean uses the data up to and including its slot.
        """
        innovations = self._observed_innovations.reshape(-1, 1, self.series.slots)
        similarity = np.maximum(DAY_TYPE_SIMILARITY, MIN_DAY_TYPE_SIMILARITY)
        # (days, day types, slots per day)
        weights = similarity.T[self._day_types, :, None] * np.isfinite(innovations)
        means = divide_or_nan(
            compute_ewm_sum(weights * np.nan_to_num(innovations), AVERAGING_HALF_LIFE_DAYS),
            compute_ewm_sum(weights, AVERAGING_HALF_LIFE_DAYS),
        )
        return means.swapaxes(0, 1).reshape(len(DAY_TYPE_SIMILARITY), -1)

    @cached_property
    def _day_types(self) -> Ints:
        """The type of each day in `slot_indices`."""
        return self.get_day_types(self.slot_indices[:: self.series.slots] // self.series.slots)

    @cached_property
    def _historical_profile(self) -> Floats:
        """The centered profile at `slot_indices`, each as predicted one day earlier.

        On the first day it equals the centered load.
        """
        slots_per_day, indices = self.series.slots, np.arange(len(self.slot_indices))
        previous_day_means = shift_rows(self._mean_innovations.T, slots_per_day)
        predicted = previous_day_means[indices, np.repeat(self._day_types, slots_per_day)]
        innovations = coalesce_arrays(predicted, self._observed_innovations, 0)
        first_reading = self._has_reading.argmax()
        innovations[first_reading] = self._centered_load[first_reading]
        return compute_ewm_sum(innovations, self._half_life_slots)
