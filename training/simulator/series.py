"""One training series: real load, simulated load, or a mixture."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.models.pretrained.network.backend import Array
from loadahead.models.pretrained.network.inputs import PHYSICAL_CHANNELS, DayColumns
from training.corpus import NO_REGION, Corpus, RealSeries
from training.simulator.demand import simulate_demand
from training.simulator.measurement import record_weather, simulate_covariates
from training.simulator.network_assets import add_network_assets
from training.simulator.sampler import Sampler, warp_time
from training.simulator.weather import simulate_weather
from training.sources import CALENDAR_WEIGHTS, SOURCES

# The remaining series are wholly simulated, though their weather may be real.
REAL_FRACTION, MIXED_FRACTION = 0.24, 0.24
# This fraction of the simulated series repeat one season, so that a short example has a holiday
# several times.
SPLICED_FRACTION = 0.25


class TrainingSeries(NamedTuple):
    """A series on an hourly grid. `RecordedWeather` describes the weather.

    Attributes:
        load: With NaN for gaps, (hours,).
        weather: The observed and the forecast channels, (2, channels, hours).
        has_weather: Shape (days,).
        is_daily_weather: A scalar.
        calendar: The `DayColumns`, (columns, days).
    """

    load: Array
    weather: Array
    has_weather: Array
    is_daily_weather: Array
    calendar: Array


def simulate_series(corpus: Corpus, day_count: int, seed: tuple[int, ...]) -> TrainingSeries:
    """Return a random series of `day_count` days. It depends only on `corpus` and `seed`."""
    sampler = Sampler(np.random.default_rng(seed), day_count)
    rng, flag, kind = sampler.rng, sampler.draw_flag, sampler.draw_uniform()
    has_real_load = kind < REAL_FRACTION + MIXED_FRACTION
    real = _sample_real_series(corpus, sampler, has_real_load)
    region, first_day = real.region, real.first_day
    real_weather = real.weather if has_real_load or flag(0.5) else None
    is_spliced = not has_real_load and flag(SPLICED_FRACTION)
    if not has_real_load:
        weights = np.array([*CALENDAR_WEIGHTS.values()])
        region = str(rng.choice([*CALENDAR_WEIGHTS], p=weights / weights.sum()))
        if real_weather is None:
            first_day = int(rng.integers(corpus.calendars[region].shape[1] - day_count))
    day_indices = first_day + np.arange(day_count)
    if is_spliced:
        region, real_weather = "CN" if flag(0.3) else region, None
        day_indices = _splice_seasons(sampler, DayColumns(*corpus.calendars[region]))
    days = corpus.get_days(region, day_indices)
    weather = simulate_weather(sampler, days, real_weather)
    covariates, covariate_effect = simulate_covariates(sampler, days, weather)

    is_measured = np.ones(len(PHYSICAL_CHANNELS), bool)
    if kind < REAL_FRACTION:
        load, is_measured = real.load, np.isfinite(real.weather[:, 0, 0])
    else:
        load = simulate_demand(sampler, days, weather)
        if has_real_load:
            load = real.load + sampler.draw_uniform(0, 0.8) ** 2 * (load - real.load)
        load = add_network_assets(sampler, load, days, weather)
    load = load + covariate_effect
    if flag(0.3):
        load += sampler.draw_uniform(-0.25, 0.6)
    if flag(0.3):
        gap_hours, length_hours = (
            sampler.draw_log_uniform(200, 5000),
            sampler.draw_log_uniform(1, 200),
        )
        load[sampler.draw_episodes(gap_hours + 5 * length_hours, length_hours) > 0] = np.nan

    recorded = record_weather(sampler, weather, covariates, is_measured, not has_real_load)
    if flag(0.08):
        days = corpus.get_days(NO_REGION, day_indices)
    if has_real_load and flag(0.4):  # Another hemisphere, so that no date identifies a real day.
        days = days._replace(day_of_year=(days.day_of_year + rng.integers(160, 205)) % 365 + 1)
    channels = np.array([recorded.observed, recorded.forecast], np.float16)
    return TrainingSeries(
        load.ravel().astype(np.float32),
        channels.reshape(*channels.shape[:2], -1),
        recorded.has_weather,
        np.array(recorded.is_daily),
        np.array(days, np.float32),
    )


def _splice_seasons(sampler: Sampler, days: DayColumns) -> Ints:
    """Return indices into `days` that join the same few whole weeks of consecutive years."""
    anchor = (
        0
        if sampler.draw_flag(0.65)
        else sampler.rng.choice(days.festival_offset[days.is_official > 0])
    )
    mondays = np.flatnonzero(days.weekday[:-6] == 0)
    distances = np.abs((days.festival_offset[mondays] - anchor + 182) % 365 - 182)
    indices = (mondays[distances < sampler.draw_uniform(35, 60), None] + np.arange(7)).ravel()
    start = sampler.rng.integers(max(len(indices) - sampler.day_count, 1))
    return np.resize(indices, start + sampler.day_count)[start:]


def _sample_real_series(corpus: Corpus, sampler: Sampler, requires_load: bool) -> RealSeries:
    """Return `sampler.day_count` days of one real series, or of a weighted sum of neighbors."""
    rng, day_count = sampler.rng, sampler.day_count
    candidates = [item for item in corpus.series if not requires_load or item.has_load]
    counts = Counter(item.source for item in candidates)
    weights = np.array([SOURCES[item.source].weight / counts[item.source] for item in candidates])
    first = candidates[rng.choice(len(candidates), p=weights / weights.sum())]
    span = first.source, first.first_day, len(first.load)
    neighbors = [
        item for item in candidates if (item.source, item.first_day, len(item.load)) == span
    ]
    start = int(rng.integers(max(len(first.load) - day_count, 0) + 1))
    # A source with too few days is extended with missing load, and with last year's weather.
    rows = start + np.arange(day_count)
    is_beyond = rows >= len(first.load)
    rows[is_beyond] -= 365 * ((rows[is_beyond] - len(first.load)) // 365 + 1)
    load, weather = first.load[rows].astype(float), first.weather[:, rows].astype(float)
    if sampler.draw_flag(0.5):
        second, share = neighbors[rng.integers(len(neighbors))], sampler.draw_uniform(0, 0.5)
        if np.isfinite(second.load[rows]).mean() > 0.8:
            load += share * (second.load[rows] - load)
            weather += share * np.nan_to_num(second.weather[:, rows] - weather)
    load[is_beyond] = np.nan
    return RealSeries(
        first.source, first.region, first.first_day + start, _distort(sampler, load), weather
    )


def _distort(sampler: Sampler, load: Floats) -> Floats:
    """Change the shape of real `load`, so that the network cannot memorize it."""
    if sampler.draw_flag(0.5):
        load = np.sign(load) * np.abs(load) ** sampler.draw_log_uniform(0.6, 1.5)
    if sampler.draw_flag(0.5):
        load = load * np.exp(sampler.draw_uniform(0, 0.08) * sampler.draw_shape())
    if sampler.draw_flag(0.3):
        load = warp_time(load, int(sampler.rng.choice([-1, 1])))
    return load
