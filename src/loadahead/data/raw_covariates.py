"""Covariate rows as they were read, and their conversion to `Covariate` objects.

The interpretation of a column depends on all its rows and on the other columns. A store therefore
saves the raw rows, so that appended rows are interpreted as they would be in one complete file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loadahead.arrays import Floats, Ints, sort_unique
from loadahead.data import column_names
from loadahead.data.covariates import (
    ALWAYS_KNOWN,
    MIN_DAY_SECONDS,
    Covariate,
    CovariateVintages,
    WeatherBasis,
)
from loadahead.data.regular_grid import compute_mode
from loadahead.data.time_grid import DAY, TimeGrid
from loadahead.data.weather_units import AIR_TEMPERATURE_KINDS, UnitConversion

# A column is daily if this many changes of value are all at least a day apart. Only the first
# changes are tested, so that later rows cannot alter the interpretation of earlier ones.
DAILY_TEST_CHANGE_COUNT = 5


@dataclass(frozen=True, eq=False)
class RawCovariate:
    """The observations or the forecasts of one quantity, sorted by issue time and then by time.

    Attributes:
        name: The quantity name.
        is_forecast: Whether the rows are forecasts rather than observations.
        is_declared: Whether the user declared it, with `covariates`, to be known in advance.
        is_shared: Whether it applies to every series.
        epoch_seconds: The time of each row.
        issue_times: The issue time of each row in epoch seconds, or `ALWAYS_KNOWN` if it has none.
        values: The value of each row. There are no rows if the series' station is missing.
        unit: The symbol of the values' unit, if a table stated it.
        is_read_in_tenths: Whether the table had tenths of `unit`. A store does not save this.
    """

    name: str
    is_forecast: bool
    is_declared: bool
    is_shared: bool
    epoch_seconds: Ints
    issue_times: Ints
    values: Floats
    unit: str | None = None
    is_read_in_tenths: bool = False

    @cached_property
    def kind(self) -> str | None:
        """The weather kind that the name, the unit and the first values indicate."""
        kind = column_names.detect_weather_kind(self.name, self.values, self.unit)
        if self.is_declared and not self.unit and not column_names.get_weather_kind(self.name):
            # A declared Q or T1 is more likely a plan, which the weather's checks must not alter.
            is_numbered = column_names.is_numbered_code(self.name)
            return kind if kind in AIR_TEMPERATURE_KINDS and not is_numbered else None
        return kind

    def drop_rows(self) -> RawCovariate:
        """Return the same column with no rows."""
        no_times = self.epoch_seconds[:0]
        return replace(self, epoch_seconds=no_times, issue_times=no_times, values=self.values[:0])

    def merge_newer(self, newer: RawCovariate) -> RawCovariate:
        """Combine the rows of both. For equal time and issue time, `newer` takes precedence."""
        if not len(self.values) or not len(newer.values):
            return self if len(self.values) else newer
        if self.unit and newer.unit and (kind := self.kind):
            conversion = UnitConversion(kind, newer.unit, self.unit)
            newer = replace(newer, values=conversion.convert_measurements(newer.values))
        epoch_seconds = np.concatenate([self.epoch_seconds, newer.epoch_seconds])
        issue_times = np.concatenate([self.issue_times, newer.issue_times])
        values = np.concatenate([self.values, newer.values])
        order = np.lexsort((epoch_seconds, issue_times))
        differs_from_next = (np.diff(epoch_seconds[order]) != 0) | (
            np.diff(issue_times[order]) != 0
        )
        rows = order[np.append(differs_from_next, True)]
        return replace(
            self,
            is_declared=self.is_declared or newer.is_declared,
            is_shared=self.is_shared and newer.is_shared,
            epoch_seconds=epoch_seconds[rows],
            issue_times=issue_times[rows],
            values=values[rows],
        )


def has_weather_forecasts(raw_covariates: Sequence[RawCovariate]) -> bool:
    """Return whether any of `raw_covariates` is a forecast of weather."""
    return any(raw.is_forecast and _is_weather(raw) for raw in raw_covariates)


def build_covariates(
    raw_covariates: Sequence[RawCovariate], grid: TimeGrid
) -> tuple[tuple[Covariate, ...], WeatherBasis]:
    """Pair the observations and forecasts of each quantity, and determine the weather basis.

    An observation is normally known once its period has ended. A quantity without forecasts is
    instead always known if it is declared, or if no weather quantity has forecasts.
    """
    observations = {raw.name: raw for raw in raw_covariates if not raw.is_forecast}
    forecasts = {raw.name: raw for raw in raw_covariates if raw.is_forecast}
    declared_names = {raw.name for raw in raw_covariates if raw.is_declared}
    names = list(dict.fromkeys([*observations, *forecasts]))
    first_columns = {raw.name: raw for raw in observations.values() if len(raw.values)}
    first_columns = observations | forecasts | first_columns
    kinds = {name: raw.kind for name, raw in first_columns.items()}
    has_forecasts = has_weather_forecasts(raw_covariates)
    covariates = []
    for name in names:
        observed = _build_vintages(observations.get(name), grid)
        forecast = _build_vintages(forecasts.get(name), grid)
        if name not in forecasts and (name in declared_names or not has_forecasts):
            observed = replace(observed, known_at=np.full_like(observed.known_at, ALWAYS_KNOWN))
        is_past_only = name not in forecasts and not observed.is_always_known
        kind, first = kinds[name] or "unknown", first_columns[name]
        covariates.append(
            Covariate(
                name, kind, observed, forecast, is_past_only, first.unit, first.is_read_in_tenths
            )
        )
    if has_forecasts:
        return tuple(covariates), WeatherBasis.FORECAST
    has_weather = any(map(_is_weather, raw_covariates))
    return tuple(covariates), WeatherBasis.OBSERVED if has_weather else WeatherBasis.NONE


def _is_weather(raw: RawCovariate) -> bool:
    return not raw.is_declared or column_names.get_weather_kind(raw.name) is not None


def _build_vintages(raw: RawCovariate | None, grid: TimeGrid) -> CovariateVintages:
    """Derive the period that each row of `raw` covers, and the time at which it became known."""
    if raw is None or not len(raw.values):
        no_times = np.empty(0, np.int64)
        return CovariateVintages(no_times, no_times, no_times, np.empty(0))
    starts, values, issue_times = raw.epoch_seconds, raw.values, raw.issue_times
    local_seconds = grid.to_local_seconds(starts)
    rollover = _detect_daily_rollover(local_seconds, values, issue_times)
    if rollover is None:
        ends = observed_at = starts + min(int(compute_mode(np.diff(sort_unique(starts)))), DAY)
    else:
        days = (local_seconds - rollover) // DAY
        starts_day = np.append(True, (np.diff(days) != 0) | (np.diff(issue_times) != 0))
        # Keep one sample for each day, and another where the value changes at a different hour.
        # That happens in summer if the file uses standard time all year.
        keep_mask = starts_day | np.append(True, np.diff(values) != 0)
        days, starts_day = days[keep_mask], starts_day[keep_mask]
        values, issue_times = values[keep_mask], issue_times[keep_mask]
        day_starts = grid.localize_seconds(days * DAY + rollover)
        day_ends = grid.localize_seconds((days + 1) * DAY + rollover)
        starts = np.where(starts_day, day_starts, starts[keep_mask])
        ends = np.where(np.roll(starts_day, -1), day_ends, np.roll(starts, -1))
        observed_at = np.maximum.accumulate(np.where(starts_day, ends, starts + DAY))
    known_at = issue_times if raw.is_forecast else observed_at
    is_circular = column_names.get_weather_kind(raw.name) == "wind_direction"
    return CovariateVintages(starts, ends, known_at, values, is_circular)


def _detect_daily_rollover(local_seconds: Ints, values: Floats, issue_times: Ints) -> int | None:
    """Return the seconds after midnight at which a daily column changes, or None if not daily.

    A column is daily if it has one timestamp for each day, or repeats each day's value on all the
    rows of that day.
    """
    unique_times = sort_unique(local_seconds)
    if len(unique_times) == len(np.unique(unique_times // DAY)):
        return 0
    is_change = (np.diff(values) != 0) & (np.diff(issue_times) == 0)
    change_times = local_seconds[1:][is_change][:DAILY_TEST_CHANGE_COUNT]
    if (
        len(change_times) < DAILY_TEST_CHANGE_COUNT
        or np.abs(np.diff(change_times)).min() < MIN_DAY_SECONDS
    ):
        return None
    return compute_mode(change_times % DAY)
