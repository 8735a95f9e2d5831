"""What else a feeder's meter sees: generation, large customers and switching.

Each function takes a unit of the mean demand.
"""

import numpy as np
from scipy.special import expit

from loadahead.arrays import Floats
from loadahead.models.pretrained.network.inputs import DayColumns
from training.simulator.sampler import Sampler, smooth_exponentially, warp_time
from training.simulator.weather import Weather


def add_network_assets(
    sampler: Sampler, load: Floats, days: DayColumns, weather: Weather
) -> Floats:
    """Return `load` with a random selection of assets and switching events."""
    flag, log_uniform = sampler.draw_flag, sampler.draw_log_uniform
    # Generation, large customers and switching tend to occur together, on distribution networks.
    is_feeder = flag(0.35)
    if flag(0.7 if is_feeder else 0.25):
        load = load - log_uniform(*((0.2, 3) if is_feeder else (0.03, 0.7))) * simulate_solar(
            sampler, weather
        )
    if flag(0.5 if is_feeder else 0.06):
        load = load - log_uniform(*((0.3, 4) if is_feeder else (0.03, 0.3))) * simulate_wind(
            sampler, weather
        )
    for _ in range(2):
        if flag(0.3 if is_feeder else 0.06):
            size = log_uniform(0.05, 1.2) if is_feeder else log_uniform(0.02, 0.3)
            load = load + size * simulate_large_customer(sampler, days, weather)
    for _ in range(2):
        if flag(0.35 if is_feeder else 0.1):  # A transfer of load to or from another feeder.
            episodes = sampler.draw_episodes(24 * log_uniform(30, 400), 24 * log_uniform(0.3, 200))
            change = sampler.rng.choice([-1, 1]) * log_uniform(0.04, 0.7) * episodes
            load = load + change * (load if flag(0.6) else 1 + 0.3 * sampler.draw_shape())
    if flag(0.15):  # A period with another daily routine, such as Ramadan or a new tariff.
        episodes = sampler.draw_episodes(24 * log_uniform(100, 400), 24 * log_uniform(20, 100))
        load = load + log_uniform(0.02, 0.15) * (episodes > 0) * sampler.draw_shape()
    if flag(0.2):  # Outages and meter faults that cleaning does not detect.
        episodes = sampler.draw_episodes(24 * log_uniform(20, 200), log_uniform(1, 12))
        load = load * (1 - sampler.draw_uniform(-0.4, 0.9) * episodes)
    return load


def simulate_solar(sampler: Sampler, weather: Weather) -> Floats:
    """Return solar generation, of about 1 at noon on a clear day."""
    uniform = sampler.draw_uniform
    # A tilted panel gains in winter, and a panel that faces east or west peaks at another time.
    output = warp_time(weather.irradiance, uniform(-0.7, 0.7)) / 800
    output = output ** uniform(0.9, 1.25) * (1 - uniform(0, 0.3) * weather.season)
    output *= (1 - uniform(0, 0.005) * (weather.temperature - 15)) * np.exp(
        0.06 * sampler.draw_shape()
    )
    # Broken cloud differs most between the weather station and the panels.
    cloud = weather.cloud_cover / 100
    errors = sampler.draw_hourly_process(uniform(1, 8)) * (0.3 + 2 * cloud * (1.2 - cloud))
    output *= np.exp(uniform(0.03, 0.35) * errors)
    inverter_limit = uniform(0.7, 2.5)
    output = output / (1 + (output / inverter_limit) ** 6) ** (1 / 6)
    growth = np.exp(
        uniform(0, 0.3) * np.linspace(-0.5, 0.5, len(output))[:, None] * len(output) / 365
    )
    return output * growth * _simulate_availability(sampler, 0.25)


def simulate_wind(sampler: Sampler, weather: Weather) -> Floats:
    """Return wind generation, from 0 to 1."""
    uniform = sampler.draw_uniform
    # The weather data has errors of timing and of speed, and wakes depend on the direction.
    timing_error = uniform(0, 2.5) * sampler.draw_hourly_process(20, 5) + uniform(-1, 1)
    speed = warp_time(smooth_exponentially(weather.wind_speed, uniform(0.3, 2)), timing_error)
    speed *= 1 + uniform(0, 0.1) * np.cos(weather.wind_direction + uniform(0, 7))
    speed *= np.exp(uniform(0, 0.08) * sampler.draw_shape()) / speed.mean()
    errors = sampler.draw_hourly_process(uniform(1.5, 10)) + 0.4 * sampler.draw_hourly_process(80)
    speed += uniform(0.05, 0.3) * errors * (0.5 + 0.5 * speed)
    output = expit((speed - uniform(0.95, 1.6)) / uniform(0.16, 0.36))
    return output * _simulate_availability(sampler, 0.6)


def simulate_large_customer(sampler: Sampler, days: DayColumns, weather: Weather) -> Floats:
    """Return the load or generation of a plant that runs on a schedule or on prices."""
    uniform, log_uniform = sampler.draw_uniform, sampler.draw_log_uniform
    is_workday = (days.day_type == 0)[:, None]
    match sampler.rng.integers(4):
        case 0:  # A factory that switches between states.
            drive = sampler.draw_hourly_process(log_uniform(4, 300)) + uniform(0, 2) * is_workday
            output = expit(
                log_uniform(2, 20) * (drive + uniform(0, 1) * sampler.draw_shape() - 0.7)
            )
        case 1:  # Greenhouse lighting or storage heating, with a season and drifting hours.
            start = uniform(20, 27) + uniform(0, 1.5) * sampler.draw_daily_process(
                log_uniform(2, 60)
            )
            length = np.clip(uniform(5, 14) - uniform(0, 5) * weather.season, 1, 20)
            season = uniform(-0.5, 0.5) - weather.season + 0.25 * sampler.draw_daily_process(20)
            output = sampler.draw_pulse(start, start + length) * expit(log_uniform(2, 10) * season)
            output *= np.exp(-uniform(0, 0.003) * weather.irradiance)
        case 2:  # A cogeneration plant or a battery that follows the market price.
            price = sampler.draw_pulse(7, 10.5) + 1.3 * sampler.draw_pulse(17, 21.5)
            price = price + uniform(0, 0.6) * (is_workday - weather.wind_speed / 4)
            price += uniform(0.05, 0.4) * sampler.draw_drifting_shape(log_uniform(0.5, 20))
            price += uniform(0.1, 0.6) * sampler.draw_hourly_process(log_uniform(5, 500))
            output = -expit(log_uniform(2, 10) * (price - uniform(0, 0.8)))
        case _:  # Irrigation or a seasonal process.
            season = np.cos(2 * np.pi * days.day_of_year[:, None] / 365.25 + uniform(0, 7))
            drive = season + uniform(0.1, 0.6) * sampler.draw_hourly_process(
                log_uniform(50, 600), 10
            )
            output = expit(log_uniform(2, 12) * drive) * np.exp(0.2 * sampler.draw_shape())
    return output * np.exp(uniform(0, 0.2) * sampler.draw_hourly_process(log_uniform(1, 30)))


def _simulate_availability(sampler: Sampler, probability: float) -> Floats | float:
    """Return the fraction of a plant in service. With `probability`, it has outages."""
    if not sampler.draw_flag(probability):
        return 1
    log_uniform = sampler.draw_log_uniform
    outages = sampler.draw_episodes(24 * log_uniform(5, 150), 24 * log_uniform(0.3, 20))
    drift = np.exp(sampler.draw_uniform(0, 0.15) * sampler.draw_daily_process(30))
    return np.maximum(1 - sampler.draw_uniform(0.3, 1.5) * outages, 0) * drift
