"""Tables that characterize a load: typical days, weather dependence, modes and chaos."""

from dataclasses import replace

import numpy as np
import pandas as pd

from loadahead.analysis.chaos_diagnostics import (
    HOURS_PER_DAY,
    MAX_SERIES_HOURS,
    compute_chaos_diagnostics,
    resample_hourly_load,
)
from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.analysis.temperature_sensitivity import estimate_temperature_sensitivity
from loadahead.arrays import compute_nanmean
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, to_naive_timestamps
from loadahead.errors import InputError
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.day_types import DAY_KINDS
from loadahead.models.features.weather_regimes import WeatherRegimes
lazy from loadahead.algorithms.vmd import vmd

type Tables = dict[str, pd.DataFrame]

SENSITIVITY_WINDOW_DAYS = 1096
PROFILE_WINDOW_DAYS = 365
MODE_WINDOW_DAYS = 28
# With fewer days, weather regimes, modes and chaos diagnostics are not meaningful.
MIN_DAYS = 14
MODE_COUNT = 5
# Gaps are interpolated linearly. With more of them, modes and chaos would describe those lines.
MIN_FILLED_FRACTION = 0.8
SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")


def build_load_profile(history: History) -> Tables:
    """Return the tables of a cleaned `history` by name, omitting those that lack enough data."""
    if not len(history.reading_intervals):
        return {}
    # The analysis is retrospective, so covariates that have no forecasts are usable too.
    covariates = tuple(replace(covariate, is_past_only=False) for covariate in history.covariates)
    history = replace(history, covariates=covariates)
    last_years = DailyMatrix.from_history(history, SENSITIVITY_WINDOW_DAYS)
    last_year = DailyMatrix.from_history(history, PROFILE_WINDOW_DAYS)

    tables = _build_typical_day_tables(last_year)
    if last_years.temperature:
        tables["temperature"], tables["sensitivity"] = estimate_temperature_sensitivity(
            last_years, last_years.temperature
        )
    if last_year.is_complete_day.sum() >= MIN_DAYS:
        tables |= _build_weather_tables(last_year)
    if (mode_window := _select_recent_window(history, MODE_WINDOW_DAYS)) is not None:
        tables |= _build_mode_tables(mode_window)
        chaos_window = _select_recent_window(history, MAX_SERIES_HOURS // HOURS_PER_DAY)
        table, figure = compute_chaos_diagnostics([chaos_window or mode_window])
        tables |= {"chaos": table.data.drop(columns="before"), "chaos curves": figure.data}
    return tables


def _build_typical_day_tables(matrix: DailyMatrix) -> Tables:
    """Compute the median of each slot, for each kind of day and for each season's workdays."""
    hours = np.arange(matrix.series.slots) * matrix.series.step / HOUR
    loads = pd.DataFrame(matrix.loads, columns=hours)
    kinds = pd.CategoricalIndex(matrix.kinds, list(DAY_KINDS))
    seasons = pd.CategoricalIndex(np.take(SEASONS, matrix.dates.month % 12 // 3), list(SEASONS))
    is_complete_workday = matrix.is_complete_day & (kinds == "workday")
    groupings = {
        "typical days": loads[matrix.is_complete_day].groupby(kinds[matrix.is_complete_day]),
        "typical workdays": loads[is_complete_workday].groupby(seasons[is_complete_workday]),
    }
    return {
        name: groups.median().T.rename(columns=str).rename_axis("hour").reset_index()
        for name, groups in groupings.items()
        if len(groups)
    }


def _build_weather_tables(matrix: DailyMatrix) -> Tables:
    """Rank the weather factors by Spearman's correlation, and cluster the days into regimes."""
    try:
        weather = DailyWeather.from_series(matrix.series)
    except InputError:
        return {}
    rows = [
        (str(factor), rho, factor in weather.factors)
        for factor, rho in weather.correlations.items()
    ]
    spearman = pd.DataFrame(rows, columns=["factor", "rho", "kept"]).dropna()
    tables = {"spearman": spearman.sort_values("rho", key=abs, ascending=False, ignore_index=True)}
    clusters = WeatherRegimes.from_weather(weather, "mkfc", None, "floor", 0).clusters
    if clusters is None:
        return tables

    factors = pd.DataFrame(weather.unscaled, columns=list(map(str, weather.factors)))
    labels = pd.Series(clusters.labels(weather.samples))
    # Regimes are numbered by their mean of the first factor, which usually means cold to hot.
    regime_numbers = factors.iloc[:, 0].groupby(labels).mean().rank(method="first").astype(int)
    days = pd.DataFrame(
        {
            "date": to_naive_timestamps(weather.days * DAY),
            "regime": labels.map(regime_numbers),
            "load": compute_nanmean(matrix.loads[weather.days - matrix.day_numbers[0]], 1),
        }
    )
    days = pd.concat([days, factors], axis=1)
    # Columns are selected by position, because a covariate may have any name.
    by_regime = days.iloc[:, 2:].groupby(days.iloc[:, 1])
    summary = pd.concat([by_regime.size().rename("days"), by_regime.mean()], axis=1)
    return tables | {"regimes": summary.reset_index(allow_duplicates=True), "regime days": days}


def _select_recent_window(history: History, day_count: int) -> History | None:
    """Return the last `day_count` days, or None if they are too few, too sparse or constant."""
    slots_per_day = history.clock.slots
    window = history.drop_before(int(history.reading_intervals[-1]) + 1 - day_count * slots_per_day)
    window = window.drop_before(int(window.reading_intervals[0]))
    intervals = window.reading_intervals
    interval_count = intervals[-1] + 1 - intervals[0]
    is_usable = (
        interval_count >= MIN_DAYS * slots_per_day
        and len(intervals) >= MIN_FILLED_FRACTION * interval_count
        and np.ptp(window.get_load(intervals)) > 0
    )
    return window if is_usable else None


def _build_mode_tables(history: History) -> Tables:
    """Decompose the hourly load by VMD. The modes are numbered from the highest frequency."""
    load = resample_hourly_load(history)
    decomposition = vmd(load.to_numpy(), MODE_COUNT)
    modes = {f"IMF{MODE_COUNT - index}": mode for index, mode in enumerate(decomposition.modes)}
    # A mode with at most two cycles in the window is the trend, and has no period.
    frequencies = decomposition.centres
    periods_hours = np.where(frequencies * len(load) > 2, 1 / np.maximum(frequencies, 1e-9), np.nan)
    variance_percents = 100 * decomposition.modes.var(axis=1) / load.var()
    return {
        "modes": pd.DataFrame(
            {"mode": list(modes), "period, h": periods_hours, "variance %": variance_percents}
        ),
        "mode curves": load.reset_index().assign(**modes, residual=decomposition.residual),
    }
