"""Daily weather factors, screened by their rank correlation with the daily mean load."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from loadahead.arrays import Floats, Ints, compute_nanmean
from loadahead.data.covariates import Covariate
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.features.covariate_statistics import MIN_WEATHER_DAYS
from loadahead.models.features.scaled_series import ScaledSeries
lazy from loadahead.algorithms.screening import screened, spearman

# The fraction of a day that must have values for its daily statistics to be used.
MIN_DAY_FRACTION = 0.75
# A factor must have values on this fraction as many days as the most complete factor, because
# days that lack any factor are dropped.
MIN_RELATIVE_AVAILABILITY = 0.8
# Scaled factors are clipped this far outside the training range of [0, 1].
CLIP_MARGIN = 0.5


@dataclass(frozen=True)
class Factor:
    """A daily `statistic` ("mean", "max" or "min") of a covariate."""

    covariate_name: str
    statistic: str

    @override
    def __str__(self) -> str:
        if self.statistic == "mean":
            return self.covariate_name
        return f"{self.covariate_name}, daily {self.statistic}"


@dataclass(frozen=True, eq=False)
class DailyWeather:
    """The selected factors, with their training values and min-max scaling."""

    correlations: dict[Factor, float]
    """Each screened candidate's Spearman correlation with the daily mean load."""
    factors: tuple[Factor, ...]
    """The selected factors, by decreasing absolute correlation."""
    days: Ints
    """The local day number of each row of `samples`."""
    samples: Floats
    """The training values scaled to [0, 1], (days, factors)."""
    minimums: Floats
    ranges: Floats

    @classmethod
    def from_series(cls, series: ScaledSeries) -> Self:
        """Select and scale the factors on the training days of `series`.

        Raises:
            InputError: No weather is known ahead, or too few days have both load and weather.
        """
        candidates = _list_candidate_factors(series)
        days = np.arange(series.first_slot // series.slots, series.fitted_slot // series.slots)
        day_bounds = days * series.slots, (days + 1) * series.slots
        filled_fraction = series.compute_filled_fraction(*day_bounds)
        has_load = filled_fraction >= MIN_DAY_FRACTION * filled_fraction.max()
        days, load = days[has_load], series.compute_means(*day_bounds)[has_load]
        issue_times = np.full(len(days), series.fitted_at)
        values = _compute_factor_values(series, candidates, issue_times, days)

        columns = _select_usable_columns(values)
        has_weather = np.isfinite(values[:, columns]).all(axis=1)
        if (day_count := int(has_weather.sum())) < MIN_WEATHER_DAYS:
            raise InputError(
                Message(
                    "features.too_few_weather_days", count=day_count, min_count=MIN_WEATHER_DAYS
                )
            )
        values = values[has_weather][:, columns]
        usable_factors = [candidates[column] for column in columns]

        correlations = spearman(values.round(9), load[has_weather].round(12))
        selected = screened(correlations)
        minimums, ranges = values.min(axis=0)[selected], np.ptp(values, axis=0)[selected]
        return cls(
            correlations=dict(zip(usable_factors, correlations.tolist(), strict=True)),
            factors=tuple(usable_factors[column] for column in selected),
            days=days[has_weather],
            samples=(values[:, selected] - minimums) / ranges,
            minimums=minimums,
            ranges=ranges,
        )

    @property
    def unscaled(self) -> Floats:
        """`samples` in the covariates' units."""
        return self.samples * self.ranges + self.minimums

    def get_factors(self, series: ScaledSeries, issue_times: Ints, days: Ints) -> Floats:
        """Return the scaled factors of `days[i]` as known at `issue_times[i]` (epoch seconds).

        The shape is (len(days), factors). Values that were not known are NaN.
        """
        pairs = np.column_stack([issue_times, days])
        unique_pairs, pair_indices = np.unique(pairs, axis=0, return_inverse=True)
        values = _compute_factor_values(series, self.factors, *unique_pairs.T)
        scaled = (values - self.minimums) / self.ranges
        return np.clip(scaled, -CLIP_MARGIN, 1 + CLIP_MARGIN)[pair_indices]


def _list_candidate_factors(series: ScaledSeries) -> list[Factor]:
    """List the mean of each non-circular covariate known ahead, and temperature's extremes."""
    candidates = [
        Factor(covariate.name, statistic)
        for covariate in series.history.covariates
        if not covariate.is_past_only and covariate.kind != "wind_direction"
        for statistic in (("mean", "max", "min") if covariate.kind == "temperature" else ("mean",))
    ]
    if not candidates:
        raise InputError(Message("features.no_future_weather"))
    return candidates


def _select_usable_columns(values: Floats) -> Ints:
    """Return the indices of the sufficiently complete, distinct columns of `values`."""
    day_counts = np.isfinite(values).sum(axis=0)
    columns = np.flatnonzero(day_counts >= MIN_RELATIVE_AVAILABILITY * day_counts.max())
    # With one value per day, the maximum and minimum duplicate the mean.
    _, distinct = np.unique(values[:, columns].round(9).astype(str), return_index=True, axis=1)
    return columns[np.sort(distinct)]


def _compute_factor_values(
    series: ScaledSeries, factors: Sequence[Factor], issue_times: Ints, days: Ints
) -> Floats:
    """Return the unscaled `factors` of `days[i]` as known at `issue_times[i]`, (days, factors)."""
    unique_days, day_indices = np.unique(days, return_inverse=True)
    hourly_slots = series.get_hourly_slots(unique_days)
    times = series.to_epoch_seconds(hourly_slots.ravel()).reshape(hourly_slots.shape)[day_indices]

    def compute_daily_statistics(covariate: Covariate) -> dict[str, Floats]:
        hourly_values = covariate.interpolate_by_issue(issue_times, times)
        hourly_values[np.isfinite(hourly_values).mean(axis=1) < MIN_DAY_FRACTION] = np.nan
        return {
            "mean": compute_nanmean(hourly_values, 1),
            "max": np.fmax.reduce(hourly_values, axis=1),
            "min": np.fmin.reduce(hourly_values, axis=1),
        }

    requested_names = {factor.covariate_name for factor in factors}
    statistics = {
        covariate.name: compute_daily_statistics(covariate)
        for covariate in series.history.covariates
        if covariate.name in requested_names
    }
    columns = [statistics[factor.covariate_name][factor.statistic] for factor in factors]
    return np.reshape(columns, (len(factors), len(days))).T
