"""Backtests: rolling-origin forecasts of a past period, with the actual load and a baseline."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from loadahead.data.actuals import get_meter_faults
from loadahead.data.durations import Duration, describe_duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.forecasting.forecast_table import (
    ForecastTables,
    PredictionOptions,
    build_forecast_tables,
)
from loadahead.forecasting.schedule import Schedule
from loadahead.messages import Message
from loadahead.models.naive import Naive
from loadahead.models.protocol import Model


def build_backtest_tables(
    history: History, models: Mapping[str, Model], schedule: Schedule, options: PredictionOptions
) -> ForecastTables:
    """Forecast `schedule` with each of `models`, and with the `naive` baseline.

    The tables contain only the scored rows. They have an `actual` column, and a `fault` column if
    any reading has a meter fault.
    """
    models_with_baseline = {**models, "naive": models.get("naive", Naive())}
    forecasts = build_forecast_tables(history, models_with_baseline, schedule, options)
    intervals, forecast_indices = schedule.rows
    is_scored = intervals >= schedule.first_scored_intervals[forecast_indices]
    columns: dict[str, Any] = {"actual": history.get_load(intervals)}
    if (fault_names := get_meter_faults(history, intervals))[is_scored].any():
        columns["fault"] = fault_names
    tables = {name: table.assign(**columns)[is_scored] for name, table in forecasts.tables.items()}
    return forecasts._replace(tables=tables)


def describe_protocol(history: History, schedule: Schedule, train: Duration | None) -> Message:
    """State a backtest's period, issue times, horizon, training window and weather basis."""
    clock = history.clock
    first_date, last_date = clock.to_timestamps(
        clock.get_interval_start(schedule.first_scored_intervals[[0, -1]])
    ).strftime("%Y-%m-%d")
    parameters = {
        "count": len(schedule.issue_times),
        "first_date": first_date,
        "last_date": last_date,
        "issue_times": _describe_issue_times(clock, schedule),
        "horizon": _describe_exact_duration(schedule.horizon),
        "weather_basis": history.weather_basis.message,
    }
    if train:
        train_length = _describe_exact_duration(train)
        return Message("forecasting.protocol.sliding_window", train=train_length, **parameters)
    return Message("forecasting.protocol.expanding_window", **parameters)


def _describe_issue_times(clock: TimeGrid, schedule: Schedule) -> Message:
    issue_times = schedule.issue_times
    if not schedule.horizon.is_whole_days:
        if len(issue_times) == 1:
            return Message("forecasting.protocol.once")
        spacing = describe_duration(int(issue_times[1] - issue_times[0]))
        return Message("forecasting.protocol.periodically", spacing=spacing)
    if (clock.get_day_starts(clock.to_local_days(issue_times)) == issue_times).all():
        return Message("forecasting.protocol.at_midnight")
    # The minimum, because a daylight saving time transition can only delay an issue time.
    seconds_after_midnight = int((clock.to_local_seconds(issue_times) % DAY).min())
    time_of_day = f"{pd.Timestamp(seconds_after_midnight, unit='s'):%H:%M}"
    return Message("forecasting.protocol.on_previous_day", time=time_of_day)


def _describe_exact_duration(duration: Duration) -> Message:
    """Return a translatable `str(duration)`. Unlike `describe_duration`, it does not round."""
    if duration.is_whole_days:
        return Message("forecasting.protocol.days", count=duration.seconds // DAY)
    if duration.seconds % HOUR:
        return Message("forecasting.protocol.minutes", count=duration.seconds // MINUTE)
    return Message("forecasting.protocol.hours", count=duration.seconds // HOUR)
