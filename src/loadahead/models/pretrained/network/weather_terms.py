"""Basis functions of the weather, in which the response of most loads is nearly linear."""

from typing import Any

import numpy as np

from loadahead.models.pretrained.network.backend import Array, stack_channels
from loadahead.models.pretrained.network.inputs import (
    GENERIC_CHANNEL_COUNT,
    HOURS_PER_DAY,
    WEATHER_WINDOW_HOURS,
)

# The value of each channel that the series lacks.
DEFAULT_WEATHER = np.array([15, 65, 0, 4, 50, *[0] * GENERIC_CHANNEL_COUNT], np.float32)
TEMPERATURE_KNOTS_CELSIUS = (2, 9, 15, 20, 25, 30)
# A turbine's power curve is a sum of these sigmoids, for wind measured at 10 m or at hub height.
WIND_KNOTS_METERS_PER_SECOND = (3, 5, 8, 11)


def build_weather_terms(xp: Any, window: Array, positions: Array, clock_hours: Array) -> Array:
    """Evaluate the basis functions, each scaled to vary by about 1 from day to day.

    Args:
        xp: The array module.
        window: Hourly weather, (channels, rows, hours).
        positions: The times to evaluate, in hours from the start of `window`, (times,).
        clock_hours: The time of day of each of `positions`.

    Returns:
        An array of shape (rows, times, terms).
    """
    window = xp.where(xp.isfinite(window), window, DEFAULT_WEATHER[:, None, None])
    temperature, humidity, irradiance, wind, cloud, *generic_channels = window
    ages = positions - (xp.arange(WEATHER_WINDOW_HOURS, dtype=np.float32)[:, None] + 0.5)

    def average_around(values: Array, width_hours: float, offset_hours: float = 0) -> Array:
        """Apply a triangular kernel, which for a width of 1 interpolates linearly."""
        centered_ages = ages + xp.minimum(offset_hours, -ages[-1])
        weights = xp.maximum(1 - xp.abs(centered_ages) / width_hours, 0)
        return values @ (weights / weights.sum(0))

    def average_before(values: Array, time_constant_hours: float) -> Array:
        weights = xp.exp(-xp.minimum(xp.abs(ages) / time_constant_hours, 30)) * (ages > -0.51)
        return values @ (weights / weights.sum(0))

    def apply_hinge(values: Array) -> Array:
        return (values + xp.sqrt(values * values + 6)) / 12

    daylight = xp.maximum(xp.sin((clock_hours - 6) * (np.pi / 13)), 0)
    current = average_around(temperature, 1)
    fast, medium, slow = (average_before(temperature, hours) for hours in (2, 12, 48))
    last_day = temperature[:, -HOURS_PER_DAY:]
    day_mean, day_maximum = last_day.mean(1, keepdims=True), last_day.max(1, keepdims=True)
    cooling, heating = apply_hinge(fast - 20), apply_hinge(14 - fast)
    terms = [(values - 15) / 6 for values in (current, fast, medium, slow, day_mean, day_maximum)]
    terms += [apply_hinge(fast - knot) for knot in TEMPERATURE_KNOTS_CELSIUS]
    terms += [apply_hinge(medium - 19), apply_hinge(slow - 19), apply_hinge(12 - medium)]
    terms += [cooling * daylight, heating * daylight]

    moisture = (average_around(humidity, 2) - 65) / 20
    terms += [moisture, moisture * xp.tanh(cooling)]

    sunshine = xp.maximum(average_around(irradiance, 1), 0) / 200
    terms += [sunshine, xp.sqrt(sunshine), sunshine * xp.sin(clock_hours * (np.pi / 12))]
    terms += [average_around(irradiance, 1, 1) / 200, average_before(irradiance, 2) / 200]
    terms += [irradiance[:, -HOURS_PER_DAY:].mean(1, keepdims=True) / 150]
    overcast = (average_around(cloud, 2) - 50) / 40
    terms += [overcast / 2, overcast * daylight]

    speed = average_around(wind, 2)
    terms += [xp.tanh((speed - knot) / (1 + knot / 5)) for knot in WIND_KNOTS_METERS_PER_SECOND]
    smoothed_speeds = average_around(wind, 6), average_around(wind, 2, 2), average_before(wind, 2)
    terms += [3 * xp.tanh((values - 4) / 9) for values in smoothed_speeds]

    for channel in generic_channels:
        values = average_around(channel, 1)
        terms += [values / 2, xp.sqrt(values * values + 0.3) / 2, average_before(channel, 8) / 2]
    return stack_channels(xp, terms)
