"""Synthetic load and temperature of a town, for the demo and the tests. None of it is measured."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.calendar import Calendar

DEMO_HISTORY_DAYS = 400
DEMO_WEATHER_FORECAST_DAYS = 3


def simulate_demo_town(
    timezone: str, country: str, now: pd.Timestamp | None = None
) -> pd.DataFrame:
    """Simulate load up to `now`, with a temperature forecast that extends a few days further."""
    now = now or pd.Timestamp.now(timezone)
    start = now.date() - timedelta(DEMO_HISTORY_DAYS)
    day_count = DEMO_HISTORY_DAYS + DEMO_WEATHER_FORECAST_DAYS
    table = simulate_town(start, day_count, timezone=timezone, country=country)
    table["load"] = table["load"].where(table["time"].shift(-1) <= now)
    names = {"load": "simulated load (MW)", "temperature": "temperature_forecast"}
    return table.rename(columns=names)


def simulate_town(
    start: date,
    days: int,
    *,
    step: str = "15min",
    timezone: str | None = None,
    country: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate base, residential, commercial, heating and cooling load, with multiplicative noise.

    Args:
        start: The first local date.
        days: The number of whole local days.
        step: The interval length, as a pandas frequency.
        timezone: An IANA name, or None for timezone-naive timestamps.
        country: The region whose holidays reduce the commercial load.
        seed: The seed of the noise.

    Returns:
        A table with the columns `time`, `load` (about 100) and `temperature` (Celsius).
    """
    rng = np.random.default_rng(seed)
    end = start + timedelta(days)
    times = pd.date_range(start, end, freq=step, tz=timezone, inclusive="left")
    local_times = times.tz_localize(None)
    hour = (local_times.hour + local_times.minute / 60).to_numpy()
    steps_per_hour = pd.Timedelta("1h") / pd.Timedelta(step)

    def sample_noise(correlation_hours: float) -> Floats:
        """Interpolate linearly between standard normal samples `correlation_hours` apart."""
        spacing = correlation_hours * steps_per_hour
        knots = np.arange(0, len(times) + spacing, spacing)
        return np.interp(np.arange(len(times)), knots, rng.normal(size=len(knots)))

    def compute_peak(center_hour: float | Floats, width_hours: float) -> Floats:
        """Return a daily Gaussian peak of height 1."""
        return np.exp(-(((hour - center_hour) / width_hours) ** 2))

    # 1 on January 20, and -1 half a year later.
    season = np.cos(2 * np.pi * (local_times.day_of_year.to_numpy() - 20) / 365.25)
    temperature = 13 - 11 * season + 4 * np.cos(2 * np.pi * (hour - 15) / 24)
    temperature += 3.5 * sample_noise(40) + 0.7 * sample_noise(4)
    # Buildings have thermal inertia.
    smoothed_temperature = pd.Series(temperature).ewm(halflife=3 * steps_per_hour).mean().to_numpy()
    day_table = Calendar.from_region(country).get_day_table(start, end)
    is_workday = day_table["workday"].reindex(local_times.normalize()).to_numpy()

    residential = (
        10 * compute_peak(8, 2) + 24 * compute_peak(19.5 - season, 2.6) + 10 * compute_peak(13, 4)
    )
    commercial_profile = compute_peak(10.5, 2.8) + 0.9 * compute_peak(15.5, 2.6)
    commercial = np.where(is_workday, 30, 6) * commercial_profile
    heating = 1.1 * np.maximum(13 - smoothed_temperature, 0)
    cooling = 2.2 * np.maximum(smoothed_temperature - 20, 0)
    load = 62 + residential + commercial + heating + cooling
    load *= (
        1 + 0.012 * sample_noise(30) + 0.008 * sample_noise(3) + 0.004 * rng.normal(size=len(times))
    )
    return pd.DataFrame({"time": times, "load": load.round(2), "temperature": temperature.round(1)})
