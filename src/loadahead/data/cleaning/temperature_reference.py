"""The accepted temperatures with which new values are compared, and what they predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.covariates import MIN_DAY_SECONDS
from loadahead.data.time_grid import DAY
from loadahead.data.weather_units import FAHRENHEIT, list_possible_temperature_units

WINDOW_SECONDS, YEAR_SECONDS = 30 * DAY, round(365.25 * DAY)
MIN_REFERENCE_SAMPLES = 5
# The fraction of a departure from the monthly mean that persists after one day.
DAILY_PERSISTENCE = 0.6
# A continental climate warms or cools by this many Celsius degrees a day, for this many days.
SEASONAL_DEGREES_PER_DAY, MAX_SEASONAL_DAYS = 0.3, 100
# A monthly median above the first of these is in Fahrenheit, and so is a wider 5-95% range.
MAX_CELSIUS_LEVEL, MAX_CELSIUS_SPREAD = 35, 18


class Prediction(NamedTuple):
    """What a reference predicts for one new value, or for the mean of several.

    Attributes:
        value: The raw new value or mean.
        last: The corresponding last value of the reference.
        expected: `last`, moved toward the reference's mean according to the time since then.
        typical_change: The 90th percentile of the reference's changes over that time, in Celsius.
    """

    value: float
    last: float
    expected: float
    typical_change: float


@dataclass(frozen=True, eq=False)
class TemperatureReference:
    """A window of `WINDOW_SECONDS` in a history of accepted temperatures.

    Attributes:
        all_times: Ascending epoch seconds, at least `MIN_REFERENCE_SAMPLES` of them.
        all_values: The temperature at each, in one unit.
        unit: That unit, if it is known.
        rows: The window.
        age_seconds: The distance in the seasonal cycle from the window to the new values.
    """

    all_times: Ints
    all_values: Floats
    unit: str | None
    rows: slice
    age_seconds: int

    @classmethod
    def from_history(cls, times: Ints, values: Floats, unit: str | None, time: int) -> Self:
        """Select the latest window, or one from an earlier year that is nearer `time` in season."""
        stop, age = len(times), max(time - int(times[-1]), 0)
        first_stop = max(np.searchsorted(times, times[0] + WINDOW_SECONDS), MIN_REFERENCE_SAMPLES)
        for anniversary in range(time - YEAR_SECONDS, times[0] - YEAR_SECONDS, -YEAR_SECONDS):
            index = int(max(np.searchsorted(times, anniversary + WINDOW_SECONDS // 2), first_stop))
            distance = max(abs(anniversary - int(times[index - 1])), WINDOW_SECONDS // 2)
            if distance < age:
                stop, age = index, distance
        start = int(np.searchsorted(times, times[stop - 1] - WINDOW_SECONDS))
        return cls(times, values, unit, slice(min(start, stop - MIN_REFERENCE_SAMPLES), stop), age)

    @property
    def times(self) -> Ints:
        return self.all_times[self.rows]

    @property
    def values(self) -> Floats:
        return self.all_values[self.rows]

    @property
    def is_daily(self) -> bool:
        return bool(np.diff(self.times[-MIN_REFERENCE_SAMPLES:]).min() >= MIN_DAY_SECONDS)

    @property
    def span_seconds(self) -> int:
        """The duration of the window; 0 if it is constant, or was extended across a long gap."""
        span = int(self.times[-1] - self.times[0])
        return span if span <= WINDOW_SECONDS and np.ptp(self.values) else 0

    @property
    def seasonal_change(self) -> float:
        """The change of season that `age_seconds` allows, in Celsius."""
        return SEASONAL_DEGREES_PER_DAY * min(max(self.age_seconds / DAY - 1, 0), MAX_SEASONAL_DAYS)

    @cached_property
    def quantiles(self) -> Floats:
        """The 5%, 50% and 95% quantiles of `values`."""
        return np.quantile(self.values, [0.05, 0.5, 0.95])

    @cached_property
    def possible_units(self) -> tuple[str, ...]:
        if self.unit:
            return (self.unit,)
        return list_possible_temperature_units(self.all_times, self.all_values)

    @cached_property
    def degree_size(self) -> float:
        """The size of a Celsius degree in the most probable unit of the values."""
        low, level, high = self.quantiles
        is_fahrenheit = self.possible_units == (FAHRENHEIT,) or (
            FAHRENHEIT in self.possible_units
            and (level > MAX_CELSIUS_LEVEL or high - low > MAX_CELSIUS_SPREAD)
        )
        return 1.8 if is_fahrenheit else 1

    def is_in_range(self, values: Floats | float, margin: float = 0) -> Bools:
        """Test `values` against the 5-95% range, extended by `margin` times its width."""
        low, _, high = self.quantiles
        return np.maximum(low - values, values - high) <= margin * (high - low)

    def predict_value(self, time: int, value: float) -> Prediction:
        """Predict `value`, at most a day after the window, from the last and the diurnal cycle."""
        last, gap = self.values[-1], time - int(self.times[-1])
        lags = np.arange(max(self.span_seconds // DAY, 1)) * DAY
        last_normal, normal = (
            np.interp(end - lags, self.times, self.values).mean()
            for end in (self.times[-1], time - DAY)
        )
        expected = normal + (last - last_normal) * DAILY_PERSISTENCE ** (gap / DAY)
        # The diurnal cycle is predicted, so the error is at most the change over a whole day.
        typical_change = min(self._compute_typical_change(lag, 1) for lag in (gap, DAY))
        return Prediction(value, last, expected, typical_change)

    def predict_mean(self, times: Ints, values: Floats) -> Prediction:
        """Predict the mean of `values` from the same times of day on the nearest day."""
        lag_days = np.ceil(np.maximum(times - self.times[-1], 0) / DAY).astype(int)
        last = np.interp(times - lag_days * DAY, self.times, self.values).mean()
        anomaly = self.values[self.times > self.times[-1] - DAY].mean() - self.values.mean()
        expected = last - anomaly * (1 - (DAILY_PERSISTENCE**lag_days).mean())
        typical_change = self._compute_typical_change(min(lag_days[0], 3) * DAY, len(values))
        return Prediction(values.mean(), last, expected, typical_change)

    def compute_variability_ratio(self, times: Ints, values: Floats) -> float:
        """Return the mean absolute increment of `values`, relative to that of the window.

        Increments span at least 3 hours, so that the noise of a sensor matters little.
        """
        lag = max(int(np.diff(times).min()), DAY // 8)
        new, usual = (
            np.abs(y - np.interp(x - lag, x, y))[x >= min(x[0] + lag, x[-1])].mean()
            for x, y in ((times, values), (self.times, self.values))
        )
        return float(new / usual) if new and usual else np.nan

    def _compute_typical_change(self, lag_seconds: int, sample_count: int) -> float:
        """Return the 90th percentile of the change of a `sample_count` mean, in Celsius."""
        changes = self.values - np.interp(self.times - lag_seconds, self.times, self.values)
        means = np.convolve(changes, np.full(sample_count, 1 / sample_count), "valid")
        return float(np.quantile(np.abs(means), 0.9)) / self.degree_size
