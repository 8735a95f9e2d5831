"""Selection and standardization of covariates, which makes features independent of their units."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.covariates import Covariate
from loadahead.data.history import History
from loadahead.data.time_grid import HOUR
from loadahead.messages import Message, Severity
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.weather_delay import (
    DELAYED_KINDS,
    GENERATION_KINDS,
    estimate_weather_delay,
)

KNOT_QUANTILES = (0.15, 0.4, 0.65, 0.88)
# A standardized value saturates this many standard deviations outside the training range.
SATURATION_MARGIN = 1.5
# Further covariates add more run time and variance than information.
MAX_COVARIATES = 8
MIN_WEATHER_DAYS = 5
DAYS_PER_YEAR = 365.2425


@dataclass(frozen=True, eq=False)
class CovariateStatistics:
    """The distribution of one covariate in the training period.

    `mean`, `standard_deviation`, `minimum` and `maximum` are in the covariate's unit.
    """

    name: str
    kind: str
    mean: float
    standard_deviation: float
    minimum: float
    maximum: float
    knots: Floats
    """The standardized values at `KNOT_QUANTILES`."""
    is_daily: bool
    """Whether the source has one value per day."""
    climatology_coefficients: Floats | None
    """Annual harmonics of the standardized value, (terms, hours); None without a full year."""
    delay_seconds: int
    """The correction of its timestamps, from `estimate_weather_delay`."""

    def select_covariate(self, history: History) -> Covariate:
        """Return the covariate of `history` that this describes, with corrected timestamps."""
        covariate = next(item for item in history.covariates if item.name == self.name)
        return covariate.delay_samples(self.delay_seconds)

    def standardize_values(self, values: Floats) -> Floats:
        """Return the z-scores of `values`, saturating smoothly outside the training range."""
        clipped = np.clip(values, self.minimum, self.maximum)
        excess = SATURATION_MARGIN * np.tanh(
            (values - clipped) / self.standard_deviation / SATURATION_MARGIN
        )
        return (clipped - self.mean) / self.standard_deviation + excess

    def compute_climatology(self, days: Ints) -> Floats | None:
        """Return the standardized seasonal mean on `days`, (days, hours), or None if not fitted."""
        if self.climatology_coefficients is None:
            return None
        return _build_annual_basis(days) @ self.climatology_coefficients


def fit_covariate_statistics(series: ScaledSeries) -> tuple[CovariateStatistics, ...]:
    """Select up to `MAX_COVARIATES` covariates of `series`, and fit their statistics.

    A covariate must vary, and have `MIN_WEATHER_DAYS` of values. Those known ahead come first.
    Within that order, temperatures come first, then temperature extremes, and ties are broken by
    correlation with the load.
    """
    days = np.arange(series.first_slot // series.slots, series.fitted_slot // series.slots)
    hourly_slots = series.get_hourly_slots(days).ravel()
    times, load = series.to_epoch_seconds(hourly_slots), series.get_values(hourly_slots)
    drivers = [
        covariate.interpolate_as_of(series.fitted_at, times)
        for covariate in series.history.covariates
        if covariate.kind in GENERATION_KINDS and not _is_daily(covariate)
    ]
    delay_hours = estimate_weather_delay(load, drivers, series.hours_per_day)
    candidates = []
    for original in series.history.covariates:
        is_delayed = original.kind in DELAYED_KINDS and not _is_daily(original)
        delay_seconds = is_delayed * delay_hours * series.slots_per_hour * series.step
        covariate = original.delay_samples(delay_seconds)
        values = covariate.interpolate_as_of(series.fitted_at, times)
        if (
            np.isfinite(values).sum() >= MIN_WEATHER_DAYS * series.hours_per_day
            and np.nanstd(values) > 1e-9
        ):
            sort_key = (
                covariate.is_past_only,
                covariate.kind != "temperature",
                covariate.kind != "temperature_extreme",
                -compute_load_correlation(values, load, 7 * series.hours_per_day),
            )
            candidates.append(
                (sort_key, _compute_statistics(covariate, days, values, delay_seconds))
            )
    candidates.sort(key=lambda candidate: candidate[0])
    return tuple(statistics for _, statistics in candidates[:MAX_COVARIATES])


def describe_delays(covariate_statistics: Iterable[CovariateStatistics]) -> tuple[Message, ...]:
    """Return a warning if the timestamps of any of the covariates were corrected."""
    if not (delayed := [item for item in covariate_statistics if item.delay_seconds]):
        return ()
    hours, names = delayed[0].delay_seconds / HOUR, tuple(item.name for item in delayed)
    if hours > 0:
        return (Message("features.weather_early", Severity.WARNING, names=names, hours=hours),)
    return (Message("features.weather_late", Severity.WARNING, names=names, hours=-hours),)


def compute_load_correlation(values: Floats, load: Floats, lag: int) -> float:
    """Measure how closely `load` follows the covariate `values`, from 0 to 1.

    This is the absolute cosine similarity of their differences over `lag` steps, using the centered
    covariate or its square, whichever gives more. Differences that are NaN count as zero.
    """
    centered = values - np.nanmean(values)
    differences = np.nan_to_num([x[lag:] - x[:-lag] for x in (load, centered, centered**2)])
    norms = np.linalg.norm(differences, axis=1) + 1e-12
    return float(np.abs(differences[1:] @ differences[0] / norms[1:] / norms[0]).max())


def _compute_statistics(
    covariate: Covariate, days: Ints, hourly_values: Floats, delay_seconds: int
) -> CovariateStatistics:
    values = hourly_values[np.isfinite(hourly_values)]
    mean, standard_deviation = values.mean(), values.std()
    standardized = (hourly_values.reshape(len(days), -1) - mean) / standard_deviation
    return CovariateStatistics(
        name=covariate.name,
        kind=covariate.kind,
        mean=mean,
        standard_deviation=standard_deviation,
        minimum=values.min(),
        maximum=values.max(),
        knots=(np.quantile(values, KNOT_QUANTILES) - mean) / standard_deviation,
        is_daily=_is_daily(covariate),
        climatology_coefficients=_fit_climatology(days, standardized),
        delay_seconds=delay_seconds,
    )


def _is_daily(covariate: Covariate) -> bool:
    return (covariate.observed if len(covariate.observed.start) else covariate.forecast).is_daily


def _fit_climatology(days: Ints, values: Floats) -> Floats | None:
    """Regress `values`, (days, hours), on annual harmonics; None if a month has no complete day."""
    is_complete = np.isfinite(values).all(axis=1)
    months = days[is_complete] % DAYS_PER_YEAR * 12 // DAYS_PER_YEAR
    if len(np.unique(months)) < 12:
        return None
    basis = _build_annual_basis(days[is_complete])
    return np.linalg.lstsq(basis, values[is_complete])[0].astype(float)


def _build_annual_basis(days: Ints) -> Floats:
    """Return an intercept and the first two annual harmonics, shape (days, 5)."""
    angles = 2 * np.pi * days[:, None] / DAYS_PER_YEAR * np.arange(1, 3)
    return np.column_stack([np.ones(len(days)), np.cos(angles), np.sin(angles)])
