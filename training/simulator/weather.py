"""The true weather of a random site."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from loadahead.arrays import Floats
from loadahead.models.pretrained.network.inputs import DayColumns, expand_daily_temperature
from training.simulator.sampler import HOURS, Sampler, smooth_exponentially, standardize


class Weather(NamedTuple):
    """The physical channels, and quantities that a user rarely has.

    Attributes:
        sun_height: The sine of the solar elevation.
        season: 1 at midsummer and -1 at midwinter, shape (days, 1).
        wind_direction: In radians.
    """

    temperature: Floats
    humidity: Floats
    irradiance: Floats
    wind_speed: Floats
    cloud_cover: Floats
    sun_height: Floats
    season: Floats
    wind_direction: Floats


def simulate_weather(sampler: Sampler, days: DayColumns, real: Floats | None) -> Weather:
    """Simulate weather on `days`. The finite channels of `real` replace the simulated ones."""
    uniform = sampler.draw_uniform
    latitude = np.radians(uniform(12, 60) if real is None else uniform(33, 56))
    angle = 2 * np.pi * days.day_of_year[:, None] / 365.25
    is_southern = sampler.draw_flag(0.2)
    if real is not None:
        is_southern = bool((standardize(real[0]) * np.cos(angle)).mean() > 0)
    season, lagged_season = ((2 * is_southern - 1) * np.cos(angle + lag) for lag in (0.17, -0.35))
    noon = uniform(11.3, 13) + days.daylight_saving_hours[:, None]
    declination, hour_angle = 0.409 * season, np.pi * (HOURS - noon) / 12
    sun_height = np.sin(latitude) * np.sin(declination)
    sun_height = sun_height + np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)

    cloudiness = sampler.draw_hourly_process(uniform(8, 35), 1)
    if real is not None:
        # Real days with a small range of temperature were cloudy.
        ranges = np.ptp(real[0], axis=1, keepdims=True) + np.zeros(24)
        cloudiness = 0.7 * (cloudiness - standardize(smooth_exponentially(ranges, 2)))
    cloud = expit(uniform(1.5, 3) * cloudiness + uniform(-1.5, 1.5) - uniform(0, 1) * season)
    clearness = 1 - uniform(0.65, 0.88) * cloud**2
    irradiance = uniform(950, 1120) * np.maximum(sun_height, 0) ** 1.15 * clearness

    ranges = uniform(5, 16) * (1 - 0.65 * smooth_exponentially(cloud, 2)) * (1 + 0.25 * season)
    cycle = expand_daily_temperature(np.zeros_like(ranges), ranges)
    synoptic = sampler.draw_hourly_process(uniform(35, 110), 6) * (1 - 0.25 * season)
    temperature = 31 + uniform(-3, 4) + cycle + uniform(0.2, 0.7) * sampler.draw_hourly_process(3)
    temperature += latitude * (uniform(7, 20) * lagged_season + uniform(3, 6.5) * synoptic - 24)
    humidity = uniform(50, 85) + 9 * sampler.draw_hourly_process(30, 2) - 3 * cycle
    humidity = np.clip(humidity + 20 * (cloud - 0.5), 8, 100)

    eastward, northward = (sampler.draw_hourly_process(uniform(18, 45), 2) for _ in range(2))
    eastward += uniform(0, 1.2)
    wind_speed = np.hypot(eastward, northward) * (1 - uniform(0, 0.2) * season)
    wind_speed *= 1 + uniform(-0.1, 0.3) * np.maximum(sun_height, 0)
    wind_speed *= uniform(2.5, 5.5) / wind_speed.mean()
    channels = np.array([temperature, humidity, irradiance, wind_speed, 100 * cloud])
    if real is not None:
        channels = np.where(np.isfinite(real), real, channels)
    return Weather(*channels, sun_height, season, np.arctan2(northward, eastward))  # type: ignore[call-arg]
