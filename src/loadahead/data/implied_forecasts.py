"""Weather that is not marked as a forecast, but is one because it is dated after the last reading.

This matters only beside marked forecasts. Without any, all weather is known at every issue time.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from loadahead.arrays import Ints
from loadahead.data.covariates import ALWAYS_KNOWN, MAX_EPOCH_SECONDS, Covariate
from loadahead.data.merging import MAX_DELIVERY_SPAN, merge_covariates
from loadahead.data.raw_covariates import RawCovariate, has_weather_forecasts
from loadahead.data.raw_series import RawCovariates, RawFleet, RawSeries
from loadahead.data.time_grid import DAY

# A marked forecast that was issued at most this long before the last reading takes precedence.
MAX_CURRENT_VINTAGE_AGE_SECONDS = DAY


def find_load_end(raw: RawSeries) -> int:
    """Return the end of the last nonzero reading in epoch seconds, since templates end in zeros."""
    indices = np.flatnonzero(np.isfinite(raw.values) & (raw.values != 0))
    count = int(indices[-1]) + 1 if len(indices) else len(raw.values)
    return raw.clock.get_interval_start(raw.first_interval + count)


def add_implied_forecasts(
    covariates: tuple[Covariate, ...], load_end: int
) -> tuple[Covariate, ...]:
    """Copy the observations after `load_end` to a vintage that is known from `load_end` on.

    No earlier issue time has access to that vintage, so it cannot affect a backtest.
    """
    extended = tuple(_add_implied_vintage(covariate, load_end) for covariate in covariates)
    return covariates if extended == covariates else extended


def archive_implied_forecasts(
    delivery: RawFleet,
    stored: Mapping[str, RawSeries],
    get_current_time: Callable[[RawSeries], int],
) -> RawFleet:
    """Add to `delivery` a vintage of its weather after the last reading of it and of `stored`.

    Observations later replace the unmarked rows in the store. The vintage remains, so a backtest
    uses the values that the live forecast used. Its issue time is the current time if the weather
    extends beyond that, and otherwise the end of the last reading.
    """
    all_series = [raw for raw in (*delivery.series.values(), *stored.values()) if len(raw.values)]
    if not any(has_weather_forecasts(raw.raw_covariates) for raw in all_series):
        return delivery
    load_end, now = max(map(find_load_end, all_series)), get_current_time(all_series[0])

    @cache
    def add_vintages(new: RawCovariates, old: RawCovariates) -> RawCovariates:
        if not has_weather_forecasts((*old, *new)):
            return new
        vintages = (_build_raw_vintage(column, new, old, load_end, now) for column in new)
        return merge_covariates(new, tuple(filter(None, vintages)))

    def extend_series(raw: RawSeries) -> RawSeries:
        # The readings of a single series need not be named.
        reference = stored.get(raw.series) or next(iter(stored.values()), None)
        old = reference.raw_covariates if reference else ()
        return replace(raw, raw_covariates=add_vintages(raw.raw_covariates, old))

    return replace(
        delivery, series={name: extend_series(raw) for name, raw in delivery.series.items()}
    )


def _add_implied_vintage(covariate: Covariate, load_end: int) -> Covariate:
    observed, forecast = covariate.observed, covariate.forecast
    if observed.is_always_known or observed.end[-1] <= load_end:
        return covariate
    is_current = (forecast.known_at == ALWAYS_KNOWN) | (
        (forecast.known_at <= load_end)
        & (forecast.known_at >= load_end - MAX_CURRENT_VINTAGE_AGE_SECONDS)
    )
    is_implied = observed.end > forecast.end[is_current].max(initial=load_end)
    if not is_implied.any():
        return covariate
    return replace(
        covariate, forecast=forecast.append_vintage(observed.select_rows(is_implied), load_end)
    )


def _build_raw_vintage(
    column: RawCovariate, new: RawCovariates, old: RawCovariates, load_end: int, now: int
) -> RawCovariate | None:
    """Return the future rows of the observation `column` as a vintage, or None if none is needed.

    `new` has all the columns of the delivery, and `old` those of the store.
    """
    times = column.epoch_seconds
    if column.is_forecast or column.is_declared or not len(times):
        return None
    issue_time = max(load_end, now) if now <= times[-1] else load_end
    marked_ends = [
        int(_get_row_ends(other.epoch_seconds).max())
        for other in new
        if other.is_forecast and other.name == column.name
    ]
    rows = np.flatnonzero(_get_row_ends(times) > max([issue_time, *marked_ends]))
    # Rows that extend further than any weather forecast are observations ahead of their load.
    if not len(rows) or times[-1] > issue_time + MAX_DELIVERY_SPAN:
        return None
    vintage = replace(
        column,
        is_forecast=True,
        epoch_seconds=times[rows],
        issue_times=np.full(len(rows), issue_time),
        values=column.values[rows],
    )
    # The same file may be delivered again, at a later time.
    is_repeated = any(
        np.array_equal(other.epoch_seconds[-len(rows) :], vintage.epoch_seconds)
        and np.array_equal(other.values[-len(rows) :], vintage.values)
        for other in old
        if other.is_forecast and other.name == column.name
    )
    return None if is_repeated else vintage


def _get_row_ends(times: Ints) -> Ints:
    """Return the end of the period of each row: the shortest spacing of `times`, up to a day."""
    return times + min(int(np.diff(np.unique(times)).min(initial=MAX_EPOCH_SECONDS)), DAY)
