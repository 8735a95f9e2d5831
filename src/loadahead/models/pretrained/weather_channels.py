"""The assignment of a series' covariates to the network's channels, in physical units."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loadahead.arrays import Floats, Ints, compute_nanmean
from loadahead.data.weather_units import (
    CELSIUS,
    FAHRENHEIT,
    UNITS_BY_KIND,
    UnitConversion,
    list_possible_temperature_units,
)
from loadahead.models.features.covariate_statistics import CovariateStatistics
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.pretrained.network.inputs import GENERIC_CHANNEL_COUNT, PHYSICAL_CHANNELS

# The range of each physical channel, in the first unit of its kind in `UNITS_BY_KIND`.
CHANNEL_RANGES = frozendict(
    temperature=(-60, 60),
    humidity=(0, 110),
    irradiance=(-30, 1500),
    wind_speed=(0, 60),
    cloud_cover=(0, 113),
)
# If no unit is stated, it is the first whose bound is at least the 99th percentile.
UNIT_BOUNDS = frozendict(
    humidity={"0-1": 1.1, "%": np.inf},
    irradiance={"kW/m²": 1.5, "MJ/m²": 5, "W/m²": np.inf},
    wind_speed={"m/s": 25, "km/h": np.inf},
    cloud_cover={"0-1": 1.1, "okta": 10, "%": np.inf},
)
# Temperatures that fit both scales are in Fahrenheit if their median is above the first of these.
# So they are above the second if the load at night rises as they fall, which indicates heating.
MAX_CELSIUS_MEDIAN, MAX_HEATING_CELSIUS_MEDIAN = 40, 22
MAX_HEATING_CORRELATION = -0.2
NIGHT_HOURS = slice(0, 5)


@dataclass(frozen=True, eq=False)
class ChannelSource:
    """A covariate that supplies a channel, and its unit if the channel is physical."""

    statistics: CovariateStatistics
    unit: str | None = None

    def convert_values(self, values: Floats) -> Floats:
        """Return `values` in the channel's unit, or standardized for a generic channel."""
        if self.unit is None:
            return self.statistics.standardize_values(values)
        kind = _get_channel_kind(self.statistics.kind)
        conversion = UnitConversion(kind, self.unit, next(iter(UNITS_BY_KIND[kind])))
        return np.clip(conversion.convert_values(values), *CHANNEL_RANGES[kind])


@dataclass(frozen=True, eq=False)
class WeatherChannels:
    """The sources of the network's channels.

    Attributes:
        physical: By the name of the channel.
        extremes: The daily extremes of temperature, if there is no hourly temperature.
        generic: The sources of the generic channels.
    """

    physical: dict[str, ChannelSource]
    extremes: tuple[ChannelSource, ...]
    generic: tuple[ChannelSource, ...]

    @property
    def covariate_statistics(self) -> list[CovariateStatistics]:
        """The statistics of every source."""
        sources = (*self.physical.values(), *self.extremes, *self.generic)
        return [source.statistics for source in sources]

    @property
    def is_daily(self) -> bool:
        """Whether the temperature has one value per day."""
        temperature = self.physical.get("temperature")
        return temperature.statistics.is_daily if temperature else bool(self.extremes)


def assign_channels(
    series: ScaledSeries, covariate_statistics: tuple[CovariateStatistics, ...]
) -> WeatherChannels:
    """Give each physical channel the first of `covariate_statistics` that is of its kind.

    The generic channels take the first of the rest that are known ahead. These include weather
    whose unit is not recognized, so the network never receives a value in the wrong unit's range.
    """
    by_kind = defaultdict(list)
    for statistics in covariate_statistics:
        by_kind[statistics.kind].append(statistics)
    known_ahead = [
        item
        for item in covariate_statistics
        if not item.select_covariate(series.history).is_past_only
    ]
    temperatures = by_kind["temperature"][:1]
    extremes = [item for item in by_kind["temperature_extreme"] if item in known_ahead][:2]
    if extremes and temperatures and temperatures[0] not in known_ahead:
        temperatures = []
    if temperatures and not temperatures[0].is_daily:
        extremes = []
    groups = [temperatures + extremes, *(by_kind[kind][:1] for kind in PHYSICAL_CHANNELS[1:])]
    sources = {
        item: source for group in groups if group for item, source in _resolve_units(series, group)
    }
    generic = [
        item for item in known_ahead if item not in sources and item.kind != "wind_direction"
    ]
    return WeatherChannels(
        physical={item.kind: source for item, source in sources.items() if item not in extremes},
        extremes=tuple(sources[item] for item in extremes if item in sources),
        generic=tuple(map(ChannelSource, generic[:GENERIC_CHANNEL_COUNT])),
    )


def _get_channel_kind(kind: str) -> str:
    return kind.removesuffix("_extreme")


def _resolve_units(
    series: ScaledSeries, group: list[CovariateStatistics]
) -> Iterator[tuple[CovariateStatistics, ChannelSource]]:
    """Yield each of `group` whose values fit its physical channel, with its unit.

    Covariates that state no unit, such as a day's maximum and minimum, are taken to share one.
    """
    days = np.arange(series.first_slot // series.slots, series.fitted_slot // series.slots)
    hourly_slots = series.get_hourly_slots(days)
    times = series.to_epoch_seconds(hourly_slots.ravel())
    covariates = [statistics.select_covariate(series.history) for statistics in group]
    samples = [covariate.interpolate_as_of(series.fitted_at, times) for covariate in covariates]
    for statistics, covariate, values in zip(group, covariates, samples, strict=True):
        kind, unit = _get_channel_kind(covariate.kind), covariate.unit
        if unit not in UNITS_BY_KIND[kind] and kind == "temperature":
            unlabeled = [
                item for item, other in zip(samples, covariates, strict=True) if not other.unit
            ]
            unit = _infer_temperature_unit(
                times, np.array(unlabeled or [values]), series.get_values(hourly_slots)
            )
        elif unit not in UNITS_BY_KIND[kind]:
            high = np.nanquantile(values, 0.99)
            unit = next(unit for unit, bound in UNIT_BOUNDS[kind].items() if high <= bound)
        conversion = UnitConversion(kind, str(unit), next(iter(UNITS_BY_KIND[kind])))
        low, high = conversion.convert_values(np.nanquantile(values, [0.01, 0.99]))
        minimum, maximum = CHANNEL_RANGES[kind]
        # A daily sum of radiation says nothing about the time of day.
        is_daily_sum = kind == "irradiance" and statistics.is_daily
        if minimum <= low and high <= maximum and not is_daily_sum:
            yield statistics, ChannelSource(statistics, unit)


def _infer_temperature_unit(times: Ints, samples: Floats, loads: Floats) -> str:
    """Return the unit of `samples`, (covariates, times). `loads` has them as (days, hours)."""
    maxima, means = np.fmax.reduce(samples), compute_nanmean(samples, 0)
    is_known = np.isfinite(means)
    unit, *alternatives = list_possible_temperature_units(times[is_known], maxima[is_known])
    median = np.median(means[is_known])
    if not alternatives or median <= MAX_HEATING_CELSIUS_MEDIAN:
        return unit
    correlation = _correlate_weekly_changes(
        means.reshape(loads.shape)[:, NIGHT_HOURS], loads[:, NIGHT_HOURS]
    )
    is_cold = median > MAX_CELSIUS_MEDIAN or correlation < MAX_HEATING_CORRELATION
    return FAHRENHEIT if is_cold else CELSIUS


def _correlate_weekly_changes(first: Floats, second: Floats) -> float:
    """Return the cosine similarity of the changes over 7 rows, counting NaN as no change."""
    first, second = (np.nan_to_num(values[7:] - values[:-7]).ravel() for values in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
