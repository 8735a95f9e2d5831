"""The conversion of windows to network inputs, and of network outputs to deviations.

The input sequence is the last day, with one hour of readings per step. The outputs are all leads at
once, each as a scaled correction to the damped persistence forecast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Float32s, Floats, coalesce_arrays, compute_nanmean
from loadahead.messages import Message, Severity
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.day_types import WORKDAY
from loadahead.models.features.scaled_series import MIN_ERROR_SCALE, ScaledSeries
from loadahead.models.networks.persistence import fit_persistence
from loadahead.models.networks.protocol import WindowBatch

# The day-to-day change of the weather drives the load but is small relative to the weather's range,
# so it is multiplied by this.
WEATHER_CHANGE_GAIN = 5
# Weather factors are scaled to [0, 1]. This replaces those unknown today and yesterday.
NEUTRAL_WEATHER_FACTOR = 0.5


@dataclass(frozen=True, eq=False)
class WindowEncoder:
    """The scaling of a network's inputs and outputs, estimated on the training set.

    Attributes:
        level_scale: The mean absolute deviation.
        difference_scale: The mean absolute difference between consecutive deviations.
        target_scales: The MAE of the damped persistence forecast, (leads,).
        persistence: The coefficients of that forecast, (leads,).
        window_length: The number of slots read before an origin.
        weather: The daily weather factors to include in the inputs, if any.
    """

    level_scale: float
    difference_scale: float
    target_scales: Floats
    persistence: Floats
    window_length: int
    weather: DailyWeather | None

    @classmethod
    def from_batch(cls, batch: WindowBatch, targets: Floats, weather: DailyWeather | None) -> Self:
        """Estimate the scaling from `batch` and its `targets`, (rows, leads), NaN if missing."""
        last, previous = batch.windows[:, -1:], batch.windows[:, -2:-1]
        level_scale = max(float(np.abs(last).mean()), MIN_ERROR_SCALE)
        difference_scale = max(float(np.abs(last - previous).mean()), MIN_ERROR_SCALE)
        persistence = fit_persistence(last, targets)
        persistence_mae = compute_nanmean(np.abs(targets - persistence * last), 0)
        target_scales = np.fmax(persistence_mae, MIN_ERROR_SCALE)
        window_length = get_input_window_length(batch.series)
        return cls(
            level_scale, difference_scale, target_scales, persistence, window_length, weather
        )

    def encode_inputs(self, batch: WindowBatch) -> Float32s:
        """Return the network inputs for `batch`, (rows, hours, features).

        Each hour has its deviations and their differences, compressed by arcsinh so that an outlier
        cannot dominate. The calendar and weather features are repeated for every hour.
        """
        windows = batch.windows[:, -self.window_length :]
        shape = (-1, batch.series.hours_per_day, batch.series.slots_per_hour)
        scaled = windows[:, 1:] / self.level_scale, np.diff(windows) / self.difference_scale
        levels, differences = (
            np.arcsinh(part.astype(np.float32)).reshape(shape) for part in scaled
        )
        exogenous = np.column_stack(
            [*_build_calendar_features(batch), *_build_weather_features(batch, self.weather)]
        )
        repeated = np.broadcast_to(exogenous[:, None], (*levels.shape[:2], exogenous.shape[1]))
        return np.concatenate([levels, differences, repeated], axis=2, dtype=np.float32)

    def encode_targets(self, batch: WindowBatch, targets: Floats) -> Float32s:
        """Convert the deviations `targets`, (rows, leads), to the network's output scale."""
        corrections = targets - self._predict_persistence(batch)
        return (corrections / self.target_scales).astype(np.float32)

    def decode_outputs(self, batch: WindowBatch, outputs: Floats) -> Floats:
        """Convert the network's `outputs`, (rows, leads), to deviations."""
        return self._predict_persistence(batch) + self.target_scales * outputs

    def _predict_persistence(self, batch: WindowBatch) -> Floats:
        return self.persistence * batch.windows[:, -1:]


@dataclass(frozen=True, eq=False)
class NetworkForecaster:
    """A `Forecaster` with one trained network and its encoder."""

    encoder: WindowEncoder
    network: Callable[[Float32s], Floats]
    has_diverged: bool = False

    @property
    def window_length(self) -> int:
        """The number of slots read before an origin."""
        return self.encoder.window_length

    @property
    def messages(self) -> tuple[Message, ...]:
        """A warning if training diverged."""
        if self.has_diverged:
            return (Message("networks.training_diverged", Severity.WARNING),)
        return ()

    def predict_deviations(self, batch: WindowBatch) -> Floats:
        """Predict the deviations from each origin of `batch`, (rows, horizon_steps)."""
        return self.encoder.decode_outputs(batch, self.network(self.encoder.encode_inputs(batch)))


def get_input_window_length(series: ScaledSeries) -> int:
    """Return the slots that an encoder reads: one day, and one more for the first difference."""
    return series.slots + 1


def _build_calendar_features(batch: WindowBatch) -> list[Floats]:
    """Return the time of day, and the non-workday fractions of the window and of the horizon."""
    angle = 2 * np.pi * _compute_day_fractions(batch)
    days = batch.origin_days + np.arange(-1, 2)[:, None]
    is_day_off = (batch.deseasonalized.get_day_types(days) != WORKDAY).astype(float)
    return [np.sin(angle), np.cos(angle), *_average_daily_values(batch, is_day_off[..., None])]


def _build_weather_features(batch: WindowBatch, weather: DailyWeather | None) -> list[Floats]:
    """Return the weather factors over the horizon, and their change from the window."""
    if weather is None:
        return []
    yesterday, today, tomorrow = (
        weather.get_factors(batch.series, batch.issue_times, batch.origin_days + offset)
        for offset in (-1, 0, 1)
    )
    today = coalesce_arrays(today, yesterday, NEUTRAL_WEATHER_FACTOR)
    factors = np.array([coalesce_arrays(yesterday, today), today, coalesce_arrays(tomorrow, today)])
    window_mean, horizon_mean = _average_daily_values(batch, factors)
    return [2 * horizon_mean - 1, WEATHER_CHANGE_GAIN * (horizon_mean - window_mean)]


def _average_daily_values(batch: WindowBatch, daily_values: Floats) -> tuple[Floats, Floats]:
    """Return the time-weighted means over the window and over the horizon, each (rows, columns).

    `daily_values` is (3, rows, columns), for the days before, of and after each origin.
    """
    yesterday, today, tomorrow = daily_values
    today_fraction = _compute_day_fractions(batch)[:, None]
    tomorrow_fraction = batch.is_next_day.mean(axis=1, keepdims=True)
    window_mean = yesterday + today_fraction * (today - yesterday)
    return window_mean, today + tomorrow_fraction * (tomorrow - today)


def _compute_day_fractions(batch: WindowBatch) -> Floats:
    """Return the fraction of the day that has elapsed at each origin."""
    return batch.origins % batch.series.slots / batch.series.slots
