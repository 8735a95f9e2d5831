"""The effect of the calendar on economic activity."""

import numpy as np
from scipy.special import expit

from loadahead.arrays import Floats
from loadahead.models.pretrained.network.inputs import DayColumns
from training.simulator.sampler import HOURS, Sampler, smooth_exponentially


def spread_over_hours(sampler: Sampler, daily: Floats) -> Floats:
    """Expand `daily`, (days,), so that an evening anticipates the next day and a night lags."""
    evening = sampler.draw_uniform(0, 0.6) * expit((HOURS - sampler.draw_uniform(16, 22)) / 2)
    night = sampler.draw_uniform(0, 0.9) * expit((sampler.draw_uniform(3, 7.5) - HOURS) / 1.2)
    hourly = daily[:, None] + evening * (np.roll(daily, -1) - daily)[:, None]
    hourly += night * (np.roll(daily, 1) - daily)[:, None]
    return smooth_exponentially(hourly, sampler.draw_log_uniform(0.3, 3))


def simulate_activity(sampler: Sampler, days: DayColumns) -> Floats:
    """Return each day's activity, (days,): about 1 on a workday and 0 on a Sunday."""
    uniform, is_workday = sampler.draw_uniform, days.day_type == 0
    by_weekday = sampler.draw_by_key(days.weekday) * sampler.draw_log_uniform(0.01, 0.15)
    activity = np.where(is_workday, 1, (days.day_type == 1) * uniform(0, 0.85)) + by_weekday
    activity -= days.is_makeup * uniform(0, 0.5)
    by_holiday = sampler.draw_by_key(days.holiday_id)
    holiday_level = uniform(-0.5, 0.4) + uniform(0.1, 0.45) * by_holiday
    holiday_level += days.is_moved * uniform(0, 0.7)
    activity = np.where(days.day_type == 3, np.minimum(holiday_level, 1), activity)
    activity -= days.is_optional * np.clip(uniform(0, 0.4) + 0.25 * by_holiday, 0, 1)
    activity -= is_workday * (
        uniform(0, 0.2) * days.precedes_official + uniform(0, 0.6) * days.is_bridge
    )
    activity -= is_workday * uniform(0, 0.25) * days.follows_official
    # Each day around a holiday has an effect that recurs, and one that does not.
    recurring = sampler.draw_by_key(
        64 * days.holiday_id.astype(int) + days.holiday_offset.astype(int)
    )
    irregular = (
        uniform(0, 0.12) * recurring + uniform(0.01, 0.08) * sampler.draw_daily_process(1)[:, 0]
    )
    activity += (days.holiday_id > 0) * irregular
    year_end = _draw_festival_shape(sampler, days, 3, 7) * (1 - days.is_lunar)
    activity -= sampler.draw_log_uniform(0.15, 1.3) * year_end * (0.3 + 0.7 * is_workday)
    for _ in range(sampler.rng.choice(4, p=[0.55, 0.25, 0.1, 0.1])):
        middle = uniform(190, 230) if sampler.draw_flag(0.6) else uniform(20, 345)
        is_vacation = expit(sampler.draw_log_uniform(4, 30) - np.abs(days.day_of_year - middle))
        activity -= uniform(0, 0.6) * is_vacation * is_workday
    if sampler.draw_flag(0.35):  # Holidays and closures that no calendar lists.
        is_closed = sampler.rng.random(len(activity)) < sampler.draw_log_uniform(0.002, 0.015)
        activity = np.where(is_closed, np.minimum(activity, uniform(0, 0.7)), activity)
    if sampler.draw_flag(0.15):  # A lockdown, with a slow recovery.
        elapsed = np.arange(len(activity)) - uniform(0, len(activity))
        decline = expit(elapsed / uniform(1, 4)) * np.exp(-np.abs(elapsed) / uniform(40, 300))
        activity -= uniform(0.3, 1) * decline * (0.3 + 0.7 * is_workday)
    return activity


def simulate_shutdowns(sampler: Sampler, days: DayColumns) -> tuple[Floats, Floats]:
    """Simulate the closure of industry for festivals and holidays.

    Returns:
        The decrease of the logarithm of all load, (days,), and the progress of the main festival,
        which is 1 at its deepest.
    """
    uniform, is_lunar = sampler.draw_uniform, bool(days.is_lunar[0])
    if not sampler.draw_flag(0.85 if is_lunar else 0.25):
        return np.zeros(len(days.weekday)), np.zeros(len(days.weekday))
    festival = _draw_festival_shape(sampler, days, *((6, 13) if is_lunar else (3, 7)))
    depth = sampler.draw_log_uniform(0.2, 1.8) if is_lunar else sampler.draw_log_uniform(0.05, 0.6)
    # Workers take the official day off more than a moved one, and return over a day or two.
    share = np.maximum(days.is_official, (days.day_type == 3) * uniform(0, 0.5)).astype(float)
    share *= np.exp(-uniform(0, 0.3) * np.abs(days.holiday_offset))
    share *= uniform(0.1, 0.45) * np.exp(uniform(0.1, 0.5) * sampler.draw_by_key(days.holiday_id))
    share += uniform(0, 0.5) * np.roll(share, 1) + uniform(0, 0.15) * np.roll(share, -1)
    variation = np.exp(uniform(0.02, 0.12) * sampler.draw_daily_process(uniform(20, 500))[:, 0])
    return depth * variation * (festival + share * (1 - festival) ** 3), festival


def _draw_festival_shape(
    sampler: Sampler, days: DayColumns, min_width_days: float, max_width_days: float
) -> Floats:
    """Draw a bell-shaped function of the festival offset, whose width varies between years."""
    offsets = days.festival_offset - sampler.draw_uniform(0, 3.5)
    before, after = sampler.rng.uniform(min_width_days, max_width_days, 2)
    variation = np.exp(sampler.draw_uniform(0.02, 0.12) * sampler.draw_daily_process(200)[:, 0])
    widths = np.where(offsets < 0, before * 0.85, after) * variation
    return np.exp(-(np.abs(offsets / widths) ** sampler.draw_uniform(1.3, 2.4)))
