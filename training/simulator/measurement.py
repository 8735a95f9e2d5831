"""The weather and covariates as a user has them: incomplete, daily, biased or forecast."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from loadahead.arrays import Bools, Floats
from loadahead.models.pretrained.network.inputs import (
    GENERIC_CHANNEL_COUNT,
    PHYSICAL_CHANNELS,
    DayColumns,
    expand_daily_temperature,
)
from training.simulator.sampler import Sampler, smooth_exponentially, standardize, warp_time
from training.simulator.weather import Weather

# The probability that a user has each physical channel.
CHANNEL_PROBABILITIES = (0.93, 0.5, 0.65, 0.65, 0.35)


class RecordedWeather(NamedTuple):
    """The channels of `NetworkInputs`, (channels, days, 24), with NaN for an absent channel.

    Attributes:
        observed: The values that are known afterward.
        forecast: The values that are known ahead.
        has_weather: Whether a day's values are data and not imputed, (days,).
        is_daily: Whether they are made from daily values.
    """

    observed: Floats
    forecast: Floats
    has_weather: Bools
    is_daily: bool


def simulate_covariates(
    sampler: Sampler, days: DayColumns, weather: Weather
) -> tuple[Floats, Floats]:
    """Return the generic channels, and their effect on a load with a mean of 1."""
    uniform, log_uniform = sampler.draw_uniform, sampler.draw_log_uniform
    channels = np.full((GENERIC_CHANNEL_COUNT, *weather.temperature.shape), np.nan)
    effect = np.zeros_like(weather.temperature)
    for index in range(sampler.rng.choice(len(channels) + 1, p=[0.55, 0.2, 0.12, 0.13])):
        size = 0.0
        match sampler.rng.integers(7):
            case 0:  # Precipitation.
                values = np.maximum(
                    weather.cloud_cover / 30 + sampler.draw_hourly_process(8) - 3, 0
                )
                size = log_uniform(0.001, 0.01)
            case 1:  # Dew point, apparent temperature or a second station.
                values = weather.temperature + uniform(0, 0.2) * weather.humidity
                values += uniform(0, 2) * sampler.draw_hourly_process(20)
            case 2:
                values = np.cos(weather.wind_direction + uniform(0, 7))
            case 3:  # Pressure.
                values = sampler.draw_hourly_process(80, 10) - 0.1 * weather.wind_speed
            case 4:  # Planned outages or events.
                episodes = sampler.draw_episodes(24 * log_uniform(2, 30), log_uniform(4, 100))
                values = np.ceil(episodes) if sampler.draw_flag(0.6) else episodes
                size = log_uniform(0.005, 0.15)
            case 5:  # A daily production plan.
                values = sampler.draw_daily_process(log_uniform(0.3, 20)) + np.zeros(24)
                values += uniform(0, 2) * (days.day_type == 0)[:, None]
                size = log_uniform(0.005, 0.25)
            case _:  # An hourly schedule or price.
                values = sampler.draw_hourly_process(log_uniform(2, 100))
                values += uniform(0, 1) * sampler.draw_shape()
                size = log_uniform(0.003, 0.25)
        channels[index] = values = np.clip(standardize(values), -6, 6)
        if sampler.draw_flag(0.3):
            values = np.logaddexp(0, 3 * sampler.rng.choice([-1, 1]) * values) / 2
        profile = np.exp(uniform(0, 0.4) * sampler.draw_shape())
        effect += sampler.rng.choice([-1, 1]) * size * values * profile
    return channels, effect


def record_weather(
    sampler: Sampler, weather: Weather, covariates: Floats, is_measured: Bools, is_exact: bool
) -> RecordedWeather:
    """Degrade `weather`.

    Args:
        sampler: The source of random numbers.
        weather: The true weather.
        covariates: The generic channels, which are recorded as they are.
        is_measured: Which physical channels a user may have.
        is_exact: Whether `weather` is still free of the errors of a distant station.
    """
    uniform, flag = sampler.draw_uniform, sampler.draw_flag
    observed = np.array(weather[: len(PHYSICAL_CHANNELS)])
    if is_exact:
        observed = _add_errors(sampler, observed, sampler.draw_log_uniform(0.1, 1.3))
    if flag(0.3):  # Timestamps that mark the end of an hour, or are in another zone.
        shift = sampler.rng.normal(0, 0.7)
        observed = np.array([warp_time(channel, shift) for channel in observed])
    observed[0] += sampler.rng.normal(0, 1.5)
    observed[3] *= uniform(1.6, 2.4) if flag(0.35) else uniform(0.6, 1.4)  # The mast's height.
    forecast = observed
    if flag(0.3):
        forecast = _add_errors(sampler, observed, sampler.draw_log_uniform(0.5, 3))
    elif flag(0.06):  # With no forecast, the last days' weather is assumed to persist.
        forecast = np.roll(lfilter([0.4], [1, -0.6], observed, axis=1), 2, axis=1)
        forecast[:, :8] = observed[:, :8]
    pair = np.array([np.concatenate([values, covariates]) for values in (observed, forecast)])

    is_present = (
        np.array([flag(probability) for probability in CHANNEL_PROBABILITIES]) & is_measured
    )
    if is_daily := flag(0.17):
        ranges = np.ptp(pair[:, 0], axis=-1, keepdims=True) if flag(0.85) else 0
        pair = pair.mean(axis=-1, keepdims=True) + np.zeros(24)
        pair[:, 0] = expand_daily_temperature(pair[:, 0], ranges)
        is_present[2] &= flag(0.2)
    pair[:, : len(is_present)][:, ~is_present] = np.nan
    if flag(0.07):
        pair[:, : len(is_present)] = np.nan

    has_weather = np.ones(sampler.day_count, bool)
    if flag(0.12):
        gaps = sampler.draw_episodes(
            24 * sampler.draw_log_uniform(30, 400), 24 * sampler.draw_log_uniform(1, 200)
        )
        has_weather = gaps[:, 12] == 0
        pair[:, :, ~has_weather] = pair.mean(axis=2, keepdims=True)
    return RecordedWeather(pair[0], pair[1], has_weather, is_daily)


def _add_errors(sampler: Sampler, channels: Floats, size: float) -> Floats:
    """Return the physical `channels` with errors. `size` is that of the temperature, in kelvin."""
    temperature, humidity, irradiance, wind_speed, cloud_cover = channels
    draw_errors = sampler.draw_hourly_process
    temperature = temperature + size * draw_errors(sampler.draw_uniform(5, 30), 1)
    if sampler.draw_flag(0.3):  # A forecast of the daily cycle with too little amplitude.
        temperature += 0.1 * size * (smooth_exponentially(temperature, 24) - temperature)
    cloud_errors = size * draw_errors(6)
    return np.array(
        [
            temperature,
            np.clip(humidity + 4 * size * draw_errors(8), 3, 100),
            np.minimum(irradiance * np.exp(-0.12 * cloud_errors), 1200),
            wind_speed * np.exp(0.1 * size * draw_errors(8, 1)),
            np.clip(cloud_cover + 10 * cloud_errors + 8 * draw_errors(3), 0, 100),
        ]
    )
