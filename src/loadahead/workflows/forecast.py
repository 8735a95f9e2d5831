"""A forecast of each series of a fleet at one issue time, with or without a store."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from loadahead.data.durations import Duration, describe_duration, parse_optional_duration
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.time_grid import DAY
from loadahead.errors import InputError, InsufficientHistoryError
from loadahead.evaluation.metrics import select_relative_metric
from loadahead.forecasting import schedule
from loadahead.forecasting.diagnostics import get_current_time_messages
from loadahead.forecasting.forecast_table import (
    PredictionOptions,
    ProgressCallback,
    SeriesForecast,
    forecast_series,
    stack_model_tables,
)
from loadahead.forecasting.period import ForecastPeriod, PeriodRequest, resolve_period
from loadahead.forecasting.switch_off import find_valid_readings_end
from loadahead.messages import Message, Option, Text, label_message
from loadahead.models.protocol import MIN_HISTORY_DAYS, Model
from loadahead.models.registry import resolve_models
from loadahead.options import ForecastOptions, ModelOptions, ParallelOptions
from loadahead.workflows.fleet import FleetResult, map_series
lazy from loadahead.store import forecast_archive
lazy from loadahead.workflows.stored_forecast import (
    ArtifactRepository,
    SeriesArtifacts,
    open_artifact_repository,
)

# A series whose last valid reading is this much older than the fleet's counts as retired.
RETIREMENT_SECONDS = 30 * DAY

# A dataclass would evaluate the name itself, and so import the store for every forecast.
type UnsavedArtifacts = SeriesArtifacts | None


@dataclass(frozen=True, eq=False)
class ForecastRequest:
    """`ModelOptions` with the models created and the durations parsed."""

    models: dict[str, Model]
    horizon: Duration
    data_delay: Duration | None
    options: PredictionOptions

    @classmethod
    def from_options(cls, options: ModelOptions) -> ForecastRequest:
        """Resolve `options`. Call this before an ingest, so that a bad option changes no store."""
        train = parse_optional_duration(options.train, Option("train"))
        if train and train.seconds <= (MIN_HISTORY_DAYS - 1) * DAY:
            raise InputError(
                Message("workflows.train_too_short", train=str(train), days=MIN_HISTORY_DAYS)
            )
        return cls(
            resolve_models(options.model, options.settings),
            schedule.parse_horizon(options.horizon),
            schedule.parse_data_delay(options.data_delay),
            PredictionOptions(options.quantiles, train, options.seed, None),
        )

    def parse_period(self, options: ForecastOptions) -> PeriodRequest:
        """Validate the period of a single forecast, as far as that needs no data."""
        return PeriodRequest.from_options(options.as_of, self.horizon, options.days)

    def apply_data_delay(self, fleet: Fleet) -> Fleet:
        """Return a copy of `fleet` whose readings become known after `data_delay`."""
        seconds = self.data_delay.seconds if self.data_delay else 0
        histories = {
            name: replace(history, data_delay_seconds=seconds) for name, history in fleet.items()
        }
        return replace(fleet, histories=histories)

    def set_progress(self, progress: ProgressCallback | None) -> ForecastRequest:
        """Return a copy that reports each series' finished forecasts to `progress`."""
        return replace(self, options=replace(self.options, progress=progress))


@dataclass(frozen=True, eq=False)
class SeriesForecastResult:
    """One series' forecast, as a worker returns it.

    Attributes:
        table: The forecasts of all models.
        messages: Its notes and warnings.
        degradation_reasons: The message for each text of the `degraded` column.
        past_scores: The scores of the store's recent forecasts, if there are any.
        requested_start: The first time of the requested whole days, after the rest of today.
        details: The fitted states, for analysis. Only a single series retains them.
        artifacts: The fits and forecasts to store, until they have been saved.
    """

    table: pd.DataFrame
    messages: Sequence[Message]
    degradation_reasons: Mapping[str, Message]
    past_scores: pd.DataFrame | None
    requested_start: pd.Timestamp
    details: SeriesForecast | None
    artifacts: UnsavedArtifacts


def check_period(fleet: Fleet, request: ForecastRequest, period: PeriodRequest) -> None:
    """Raise `InputError` if `fleet` cannot be forecast for `period`. Call it before an ingest."""
    if period.as_of is not None or period.days is not None:
        _resolve_shared_period(request.apply_data_delay(fleet), period, None)


def check_whole_day(fleet: Fleet, request: ForecastRequest, period: PeriodRequest) -> None:
    """Raise `InputError` if the forecast for `period` would cover no whole local day."""
    if period.horizon.is_whole_days:
        return
    issue_time = _resolve_shared_period(request.apply_data_delay(fleet), period, None)[0].issue_time
    clock = fleet.first_history.clock
    issue_times = np.array([schedule.resolve_issue_time(fleet.first_history, issue_time)])
    planned = schedule.Schedule.from_issue_times(clock, issue_times, period.horizon)
    # The local days of the intervals on each side of the forecast.
    intervals = np.concatenate([planned.first_intervals - 1, planned.stop_intervals])
    day_before, day_after = clock.to_local_days(clock.get_interval_start(intervals))
    if day_after - day_before < 2:
        raise InputError(Message("writers.no_whole_day"))


def forecast_fleet(
    fleet: Fleet,
    request: ForecastRequest,
    period_request: PeriodRequest,
    store: Path | None,
    parallel: ParallelOptions,
    progress: ProgressCallback | None,
) -> FleetResult[SeriesForecastResult]:
    """Forecast every series at one issue time, and commit the fits and forecasts to any `store`.

    `progress` counts the models of a single series, or else the series.
    """
    fleet, is_single = request.apply_data_delay(fleet), fleet.is_single_series
    if is_single:
        request, progress = request.set_progress(progress), None
    with open_artifact_repository(store) if store else nullcontext() as repository:
        period, active_until = _resolve_shared_period(fleet, period_request, repository)
        time_messages = get_current_time_messages(
            fleet.first_history, period_request.as_of, period.is_live
        )
        job = partial(_forecast_series, request, period, active_until, time_messages, is_single)

        def load_artifacts(name: str) -> tuple[SeriesArtifacts | None]:
            if repository is None:
                return (None,)
            epoch_seconds = schedule.resolve_issue_time(fleet[name], period.issue_time)
            return (repository.load_artifacts(name, epoch_seconds),)

        def save_artifacts(name: str, result: SeriesForecastResult) -> SeriesForecastResult:
            if repository and result.artifacts:
                repository.save_artifacts(name, result.artifacts)
            return replace(result, artifacts=None)

        return map_series(
            fleet,
            job,
            parallel,
            progress,
            load_arguments=load_artifacts,
            store_result=save_artifacts,
        )


def _forecast_series(
    request: ForecastRequest,
    period: ForecastPeriod,
    active_until: int,
    time_messages: Sequence[Message],
    is_detailed: bool,
    history: History,
    artifacts: SeriesArtifacts | None,
) -> SeriesForecastResult:
    if not is_detailed:
        _require_active(history, active_until)
    series_schedule = period.build_schedule(history)
    arguments = history, request.models, series_schedule, request.options
    if artifacts is None:
        forecast = forecast_series(*arguments)
    else:
        forecast, artifacts = artifacts.issue_forecast(*arguments, period.is_fixed)
    if is_detailed:
        forecast = replace(
            forecast, messages=[*forecast.messages, *_describe_past_scores(forecast)]
        )
    start = history.clock.get_interval_start(int(series_schedule.first_scored_intervals[0]))
    return SeriesForecastResult(
        table=stack_model_tables(forecast.tables),
        messages=[*forecast.messages, *time_messages],
        degradation_reasons=forecast.degradation_reasons,
        past_scores=forecast.past_scores,
        requested_start=history.clock.to_timestamp(start),
        details=forecast if is_detailed else None,
        artifacts=artifacts,
    )


def _resolve_shared_period(
    fleet: Fleet, request: PeriodRequest, repository: ArtifactRepository | None
) -> tuple[ForecastPeriod, int]:
    """Return the period, and when the fleet's last known readings arrived, in epoch seconds."""
    # On copies, so that the arrays that this caches are not retained for the whole fleet.
    ends = {name: schedule.find_readings_end(replace(history)) for name, history in fleet.items()}
    latest_name = max(ends, key=ends.__getitem__)
    latest = fleet[latest_name]

    def get_last_issue_time() -> int | None:
        if repository is None:
            return None
        return forecast_archive.find_last_issue_time(repository.directory, latest_name)

    period = resolve_period(request, latest, fleet.values(), get_last_issue_time)
    issue_time = schedule.resolve_issue_time(latest, period.issue_time)
    # Among three or more series the second latest, or one mistyped date would retire the others.
    active_until = sorted(ends.values())[-2 if len(ends) > 2 else -1]
    return period, min(issue_time, active_until + latest.data_delay_seconds)


def _require_active(history: History, active_until: int) -> None:
    if (readings_end := find_valid_readings_end(history, active_until)) is None:
        return
    age_seconds = history.get_load_cutoff(active_until) - readings_end
    if age_seconds > RETIREMENT_SECONDS:
        raise InsufficientHistoryError(
            Message("workflows.series_retired", age=describe_duration(age_seconds))
        )


def _describe_past_scores(forecast: SeriesForecast) -> list[Message]:
    """Return a message for each model about how the store's recent forecasts scored."""
    messages = []
    for model, rows in forecast.past_forecasts.items():
        assert forecast.past_scores is not None
        scores = pd.Series(forecast.past_scores["value"][model], dtype=float)
        scored_rows = rows[rows["actual"].notna()]
        error: Text = f"{scores['mae']:,.4g}"
        if pd.notna(percent := scores[select_relative_metric(scores)]):
            error = Message("workflows.error_with_percent", error=error, percent=percent)
        coverage: Text = ""
        if pd.notna(scores["coverage"]):
            coverage = Message("workflows.past_coverage", percent=scores["coverage"])
        message = Message(
            "workflows.past_scores",
            count=scored_rows["issued_at"].nunique(),
            since=scored_rows["time"].iloc[0],
            error=error,
            coverage=coverage,
        )
        messages.append(label_message(model, message))
    return messages
