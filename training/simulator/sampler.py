"""Random parameters, daily shapes and stochastic processes."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from loadahead.arrays import Floats

# The midpoint of each hour of the day.
HOURS = np.arange(24) + 0.5
HARMONIC_ORDERS = np.repeat(np.arange(1, 9), 2)
HARMONICS = np.cos(np.pi * (HARMONIC_ORDERS[:, None] * HOURS / 12 + np.arange(16)[:, None] / 2))


def smooth_exponentially(values: Floats, time_constant: float) -> Floats:
    """Return the causal exponentially weighted mean of `values`, in their row-major order."""
    decay, flat = np.exp(-1 / time_constant), values.ravel()
    return (lfilter([1 - decay], [1, -decay], flat - flat[0]) + flat[0]).reshape(values.shape)


def standardize(values: Floats) -> Floats:
    """Return the z-scores of `values`."""
    return (values - values.mean()) / (values.std() + 1e-9)


def warp_time(values: Floats, shift_hours: Floats | float) -> Floats:
    """Return `values` as they are `shift_hours` later."""
    times = np.arange(values.size).reshape(values.shape)
    return np.interp(times + shift_hours, times.ravel(), values.ravel())


@dataclass(frozen=True)
class Sampler:
    """Draws the random parts of one series of `day_count` days."""

    rng: np.random.Generator
    day_count: int

    def draw_uniform(self, low: float = 0, high: float = 1) -> float:
        return self.rng.uniform(low, high)

    def draw_log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def draw_flag(self, probability: float) -> bool:
        return self.rng.random() < probability

    def draw_daily_process(self, time_constant_days: float) -> Floats:
        """Draw a stationary AR(1) process of variance 1, shape (days, 1)."""
        return self._draw_autoregression(self.day_count, time_constant_days)[:, None]

    def draw_hourly_process(self, time_constant_hours: float, smoothing_hours: float = 0) -> Floats:
        """Draw a stationary process of variance 1: AR(1), smoothed over `smoothing_hours`."""
        values = self._draw_autoregression(24 * self.day_count, time_constant_hours)
        if smoothing_hours:
            values = smooth_exponentially(values, smoothing_hours)
            values *= np.sqrt(1 + smoothing_hours / time_constant_hours)
        return values.reshape(-1, 24)

    def draw_shape(self) -> Floats:
        """Draw a smooth daily profile with a standard deviation of about 1, shape (24,)."""
        amplitudes = HARMONIC_ORDERS ** -self.draw_uniform(0.7, 2)
        return (self.rng.normal(size=len(HARMONICS)) * amplitudes) @ HARMONICS

    def draw_drifting_shape(self, time_constant_days: float) -> Floats:
        """Draw a daily profile whose harmonics are AR(1) processes."""
        coefficients = np.hstack([self.draw_daily_process(time_constant_days) for _ in range(10)])
        return coefficients / HARMONIC_ORDERS[:10] ** self.draw_uniform(0.4, 1.2) @ HARMONICS[:10]

    def draw_pulse(self, start_hour: Floats | float, stop_hour: Floats | float) -> Floats:
        """Draw a profile of about 1 from `start_hour` to `stop_hour`, which may pass midnight."""
        half_length = (stop_hour - start_hour) / 2
        distance = np.abs((HOURS - start_hour - half_length + 12) % 24 - 12)
        return expit((half_length - distance) / self.draw_log_uniform(0.2, 1.3))

    def draw_episodes(self, mean_gap_hours: float, mean_length_hours: float) -> Floats:
        """Draw a process that is 0, except in episodes that each have a level from 0 to 1."""
        hour_count = 24 * self.day_count
        count = int(2 * hour_count / (mean_gap_hours + mean_length_hours)) + 8
        lengths = self.rng.exponential([mean_gap_hours, mean_length_hours], (count, 2))
        lengths[:, 1] *= self.rng.lognormal(-0.25, 0.7, count)
        levels = np.column_stack([np.zeros(count), self.rng.random(count)]).ravel()
        indices = np.searchsorted(np.cumsum(lengths), np.arange(hour_count))
        return levels[np.minimum(indices, len(levels) - 1)].reshape(-1, 24)

    def draw_by_key(self, keys: Floats) -> Floats:
        """Draw one standard normal value for each distinct value in `keys`."""
        distinct, indices = np.unique(keys, return_inverse=True)
        return self.rng.normal(size=len(distinct))[indices]

    def _draw_autoregression(self, count: int, time_constant: float) -> Floats:
        decay, noise = np.exp(-1 / time_constant), self.rng.normal(size=count)
        noise[1:] *= np.sqrt(1 - decay**2)
        return np.asarray(lfilter([1], [1, -decay], noise))
