"""Point-in-time cleaning of weather: invalid values are excluded, and other units converted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loadahead.arrays import Bools
from loadahead.data.cleaning import temperature
from loadahead.data.cleaning.weather_corrections import Correction
from loadahead.data.cleaning.weather_ranges import (
    SCALED_UNITS,
    UNIT_RANGES,
    convert_by_range,
    convert_by_scale,
    detect_invalid_values,
    detect_placeholder_zeros,
    find_first_unit,
)
from loadahead.data.covariates import Covariate, CovariateVintages
from loadahead.data.time_grid import DAY, TimeGrid
from loadahead.data.weather_units import TEMPERATURE_KINDS
from loadahead.messages import Message, Severity

# If forecasts begin longer than this before the observations, they set the covariate's unit.
MAX_FORECAST_HEAD_START_SECONDS = 2 * DAY


@dataclass(frozen=True, eq=False)
class CleanedCovariate:
    """A covariate after cleaning, with the corrections that excluded or converted a value."""

    covariate: Covariate
    corrections: tuple[Correction, ...]

    def get_excluded_samples(self, as_of: int) -> CovariateVintages:
        """Return the raw samples that were known and excluded at `as_of`, in epoch seconds."""
        parts = [
            correction.samples.select_rows(np.isnan(correction.values) & is_known)
            for correction, is_known in self._iterate_corrections(as_of)
        ]
        return _concatenate_samples(self.covariate.observed, parts)

    def get_conversion_warnings(self, as_of: int, grid: TimeGrid) -> list[Message]:
        """Return a warning for each unit from which values had been converted by `as_of`."""
        starts_by_units = defaultdict(list)
        for correction, is_known in self._iterate_corrections(as_of):
            is_used = is_known & np.isfinite(correction.values)
            for rows, (_, source, target) in correction.conversions:
                starts_by_units[source, target].append(
                    correction.samples.start[rows][is_used[rows]]
                )
        return [
            Message(
                "weather.evident_unit",
                Severity.WARNING,
                count=len(starts),
                name=self.covariate.name,
                time=grid.format_time(int(starts[0])),
                source=source,
                target=target,
            )
            for (source, target), parts in starts_by_units.items()
            if len(starts := np.unique(np.concatenate(parts)))
        ]

    def _iterate_corrections(self, as_of: int) -> Iterator[tuple[Correction, Bools]]:
        """Yield each correction that was not yet revised at `as_of`, with its known samples."""
        for correction, following in zip(self.corrections, [*self.corrections[1:], None]):  # noqa: B905
            is_revision = following and following.revised_rows is not None
            if not (following and is_revision and following.samples.known_at[0] <= as_of):
                yield correction, correction.samples.known_at <= as_of


def clean_covariate(covariate: Covariate) -> CleanedCovariate:
    """Exclude the invalid samples of `covariate`, and convert the rest to the unit of its first.

    Each decision uses only the samples that were known when it takes effect.
    """
    kind, unit = covariate.kind, covariate.unit
    observed, observed_faults = _remove_invalid_samples(
        covariate.observed, kind, covariate.observed
    )
    forecast, forecast_faults = _remove_invalid_samples(covariate.forecast, kind, observed)
    is_forecast_first = bool(len(forecast.start)) and (
        not len(observed.start)
        or forecast.start.min() < observed.start[0] - MAX_FORECAST_HEAD_START_SECONDS
    )
    first_samples = forecast if is_forecast_first else observed
    if kind in TEMPERATURE_KINDS:
        observed_parts, forecast_parts = _correct_temperatures(
            observed, forecast, unit, is_forecast_first
        )
    elif kind in UNIT_RANGES:
        unit = find_first_unit(first_samples.value, kind)
        observed_parts, forecast_parts = (
            [convert_by_range(samples, kind, unit)] for samples in (observed, forecast)
        )
    elif kind in SCALED_UNITS and unit in (None, *SCALED_UNITS[kind]):
        observed_parts, forecast_parts = (
            [convert_by_scale(samples, first_samples, kind)] for samples in (observed, forecast)
        )
    else:
        observed_parts, forecast_parts = (
            [Correction.from_unchanged(samples)] for samples in (observed, forecast)
        )
    cleaned = replace(
        covariate,
        observed=_concatenate_samples(observed, [part.cleaned_samples for part in observed_parts]),
        forecast=_concatenate_samples(forecast, [part.cleaned_samples for part in forecast_parts]),
    )
    corrections = (observed_faults, *observed_parts, forecast_faults, *forecast_parts)
    return CleanedCovariate(cleaned, _drop_empty_corrections(corrections))


def _remove_invalid_samples(
    samples: CovariateVintages, kind: str, observed: CovariateVintages
) -> tuple[CovariateVintages, Correction]:
    """Split `samples` into the valid ones, and a correction that excludes the others."""
    is_invalid = detect_invalid_values(samples.value, kind)
    is_invalid |= detect_placeholder_zeros(samples, kind, observed)
    faults = Correction(samples.select_rows(is_invalid), np.full(is_invalid.sum(), np.nan))
    return samples.select_rows(~is_invalid) if is_invalid.any() else samples, faults


def _correct_temperatures(
    observed: CovariateVintages,
    forecast: CovariateVintages,
    unit: str | None,
    is_forecast_first: bool,
) -> tuple[list[Correction], list[Correction]]:
    """Return the corrections of the observations, and those of the forecasts."""
    earlier = temperature.NO_VALUES
    if is_forecast_first and len(observed.start):
        head = forecast.slice_as_of(int(observed.known_at[0]))
        head = head.select_rows(head.start < observed.start[0])
        parts = temperature.correct_forecasts(head, observed.select_rows(slice(0)), unit)
        head = _concatenate_samples(head, [part.cleaned_samples for part in parts])
        times, rows = np.unique(head.start, return_index=True)
        earlier = times, head.value[rows]
    correction = temperature.correct_observations(observed, earlier, unit)
    return [correction], list(
        temperature.correct_forecasts(forecast, correction.cleaned_samples, unit)
    )


def _drop_empty_corrections(corrections: Sequence[Correction]) -> tuple[Correction, ...]:
    """Keep the corrections that change a value, are revisions, or are revised."""
    is_revision = [correction.revised_rows is not None for correction in corrections] + [False]
    return tuple(
        correction
        for index, correction in enumerate(corrections)
        if correction.conversions
        or any(is_revision[index : index + 2])
        or np.isnan(correction.values).any()
    )


def _concatenate_samples(
    template: CovariateVintages, parts: Sequence[CovariateVintages]
) -> CovariateVintages:
    """Join `parts` in order of `known_at`. `template` supplies the other attributes."""
    if len(parts) == 1:
        return parts[0]
    parts = [template.select_rows(slice(0)), *parts]
    joined = CovariateVintages(
        np.concatenate([part.start for part in parts]),
        np.concatenate([part.end for part in parts]),
        np.concatenate([part.known_at for part in parts]),
        np.concatenate([part.value for part in parts]),
        template.is_circular,
    )
    return joined.select_rows(np.argsort(joined.known_at, kind="stable"))
