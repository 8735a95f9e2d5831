"""Electricity demand: daily routines, the response to weather, and noise."""

import numpy as np
from scipy.special import expit

from loadahead.arrays import Floats
from loadahead.models.pretrained.network.inputs import DayColumns
from training.simulator.activity import simulate_activity, simulate_shutdowns, spread_over_hours
from training.simulator.sampler import Sampler, smooth_exponentially, warp_time
from training.simulator.weather import Weather


def simulate_demand(sampler: Sampler, days: DayColumns, weather: Weather) -> Floats:
    """Return positive demand with a mean of 1."""
    uniform, log_uniform = sampler.draw_uniform, sampler.draw_log_uniform
    daily_activity = simulate_activity(sampler, days)
    decrease, festival = simulate_shutdowns(sampler, days)
    # Deep in a festival, every day is a day off.
    daily_activity += (uniform(0, 0.4) - daily_activity) * np.minimum(1.3 * festival, 1)
    activity = np.maximum(spread_over_hours(sampler, daily_activity), -1.5)

    late_start = uniform(0, 2) * (1 - np.clip(daily_activity, 0, 1))[:, None]
    awake = sampler.draw_pulse(uniform(5, 8.5) + late_start, uniform(20.5, 24))
    work = sampler.draw_pulse(uniform(5.5, 9), uniform(15, 22))
    if sampler.draw_flag(0.35):
        work *= 1 - uniform(0, 0.7) * sampler.draw_pulse(11.7, uniform(12.8, 14))
    demand = 0.6 + uniform(0.05, 0.6) * awake + 0.05 * sampler.draw_shape()
    demand += uniform(0, 0.35) * sampler.draw_pulse(uniform(16, 19), uniform(20, 23))
    demand += activity * log_uniform(0.03, 1) * work
    demand += activity * log_uniform(0.01, 0.2) * (1 + 0.4 * sampler.draw_shape())
    if sampler.draw_flag(0.4):  # Another sector, with a calendar response of its own.
        other_activity = spread_over_hours(sampler, simulate_activity(sampler, days))
        demand += other_activity * log_uniform(0.01, 0.1) * sampler.draw_shape()
    angle = 2 * np.pi * days.day_of_year[:, None] / 365.25
    seasonal = [
        np.cos(order * angle + uniform(0, 7)) * sampler.draw_shape() / order
        for order in (1, 1, 2, 3)
    ]
    demand += log_uniform(0.004, 0.05) * np.sum(seasonal, axis=0)
    if sampler.draw_flag(0.08):  # A meter that stays on standard time.
        demand = warp_time(demand, days.daylight_saving_hours[:, None])
    darkness = 0.6 * expit(-15 * weather.sun_height) + 0.4 * np.exp(-weather.irradiance / 150)
    demand += log_uniform(0.02, 0.3) * darkness * (0.2 + awake)
    demand = np.maximum(demand, 0.1) + simulate_weather_response(sampler, weather, activity)

    level = log_uniform(0.004, 0.08) * sampler.draw_daily_process(log_uniform(40, 400))
    level += sampler.rng.normal(0, 0.04) * np.arange(len(demand))[:, None] / 365
    shutdown_profile = 1 + 0.07 * sampler.draw_shape() + uniform(0, 0.3) * (work - 0.5)
    level = level - spread_over_hours(sampler, decrease) * shutdown_profile
    demand *= np.exp(level + log_uniform(0.003, 0.07) * simulate_noise(sampler, work))
    return demand / demand.mean()


def simulate_weather_response(sampler: Sampler, weather: Weather, activity: Floats) -> Floats:
    """Return the load for cooling and heating, relative to a base load of about 1."""
    uniform, log_uniform = sampler.draw_uniform, sampler.draw_log_uniform
    fast = smooth_exponentially(weather.temperature, log_uniform(0.5, 5))
    slow = smooth_exponentially(weather.temperature, log_uniform(10, 80))
    sunshine = smooth_exponentially(weather.irradiance, uniform(0.5, 4)) / 800
    response = np.zeros_like(fast)
    cooling_threshold = max(uniform(16, 24), weather.temperature.mean() - 2)
    for sign, threshold in ((1, cooling_threshold), (-1, uniform(10, 19))):
        if sampler.draw_flag(0.15):
            continue
        apparent = fast + uniform(0.15, 0.75) * (slow - fast) + uniform(0, 4) * sunshine
        apparent += uniform(0, 0.08) * (weather.humidity - 65) * (sign > 0)
        apparent -= uniform(0, 0.4) * (weather.wind_speed - 4) + uniform(-2, 1) * weather.season
        apparent += log_uniform(0.1, 1) * sampler.draw_daily_process(10)
        softness, saturation = uniform(1, 4), log_uniform(10, 80)
        degrees = softness * np.logaddexp(0, sign * (apparent - threshold) / softness)
        daytime = uniform(0, 0.6 if sign > 0 else 0.2) * sampler.draw_pulse(8, 22)
        profile = np.exp(uniform(0.1, 0.4) * sampler.draw_shape() + daytime)
        occupancy = np.maximum(1 + uniform(-0.1, 0.5) * (activity - 1), 0.1)
        sensitivity = log_uniform(0.004, 0.06) * profile * occupancy
        response += sensitivity * saturation * np.tanh(degrees / saturation)
    return response


def simulate_noise(sampler: Sampler, work: Floats) -> Floats:
    """Return noise with a standard deviation of about 1. `work` is 1 in working hours."""
    uniform, log_uniform = sampler.draw_uniform, sampler.draw_log_uniform
    noise = uniform(0.2, 1) * sampler.draw_hourly_process(log_uniform(1.5, 10), uniform(0.05, 1.5))
    noise += uniform(0.2, 1) * sampler.draw_hourly_process(log_uniform(15, 150), uniform(0.05, 4))
    noise += log_uniform(0.04, 0.8) * sampler.draw_hourly_process(0.3)
    noise += uniform(0, 0.8) * work * sampler.draw_daily_process(log_uniform(0.3, 4))
    volatility = uniform(0, 0.5) * sampler.draw_daily_process(log_uniform(1, 30))
    noise *= np.exp(volatility + 0.2 * sampler.draw_shape())
    return noise + uniform(0.05, 0.6) * sampler.draw_drifting_shape(log_uniform(2, 60))
