"""Forecasting a series with a store: reuse its fits, archive the forecast, and score past ones."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from loadahead.data.history import History
from loadahead.data.time_grid import HOUR, to_seconds
from loadahead.errors import InputError
from loadahead.evaluation import issued_scores
from loadahead.evaluation.selection import find_day_starts, mask_meter_faults
from loadahead.forecasting.forecast_table import PredictionOptions, SeriesForecast, forecast_series
from loadahead.forecasting.rolling_origin import Prediction
from loadahead.forecasting.schedule import Schedule, get_current_time
from loadahead.messages import Message, Severity
from loadahead.models.protocol import Model, Task
from loadahead.store import forecast_archive
from loadahead.store.directory import StoreDirectory, lock_store
from loadahead.store.fit_serialization import StoredFit, load_fits, save_fits
from loadahead.workflows.cached_fit import CachedFitForecaster

# A forecast made any longer after the issue time that the user specified is backdated.
MAX_CREATION_DELAY_SECONDS = HOUR


@dataclass(frozen=True)
class SeriesArtifacts:
    """The stored fits and forecast files that one forecast of a series reads or writes.

    Attributes:
        fits: All fits of the series.
        month_files: Parquet files of the forecast archive, by month.
    """

    fits: list[StoredFit]
    month_files: dict[str, bytes]

    def issue_forecast(
        self,
        history: History,
        models: Mapping[str, Model],
        schedule: Schedule,
        options: PredictionOptions,
        is_issue_time_fixed: bool = False,
    ) -> tuple[SeriesForecast, SeriesArtifacts]:
        """Make the single forecast of `schedule` as `forecast_series` does, reusing `fits`.

        It does not access the store, so it can run in a worker process. `is_issue_time_fixed`
        is whether the user specified the issue time. A default one may be hours old in a live run.

        Returns:
            The forecast, with the recent forecasts and their scores, and the artifacts to save.
        """
        fits = self.fits

        def predict_task(model_name: str, task: Task) -> Prediction:
            nonlocal fits
            forecaster = CachedFitForecaster(
                model_name, models[model_name], history, task, schedule.horizon, options.train
            )
            prediction, fits = forecaster.predict_with_fits(fits)
            return prediction

        forecast = forecast_series(history, models, schedule, options, predict_task)

        month_tables = {
            month: forecast_archive.read_month_table(data, history.clock)
            for month, data in self.month_files.items()
        }
        issue_month = forecast_archive.format_month(int(schedule.issue_times[0]))
        provenance = _build_provenance(history, schedule, is_issue_time_fixed)
        month_file, messages = forecast_archive.append_forecast(
            month_tables.get(issue_month), forecast, provenance
        )
        if month_file and provenance.backdated:
            severity = Severity.WARNING if provenance.hindsight else Severity.INFO
            messages.append(Message("evaluation.backdated", severity))

        past_tables = _select_recent_forecasts(month_tables.values(), forecast, history)
        forecast = replace(
            forecast,
            messages=forecast.messages + messages,
            past_forecasts=issued_scores.select_common_rows(past_tables),
            past_scores=issued_scores.score_issued_tables(past_tables, history.clock)
            if past_tables
            else None,
        )
        return forecast, SeriesArtifacts(fits, {issue_month: month_file} if month_file else {})


@dataclass(frozen=True)
class ArtifactRepository:
    """Loads and saves the artifacts of the series in a locked store."""

    directory: StoreDirectory

    def load_artifacts(self, series_name: str, issue_time: int) -> SeriesArtifacts:
        """Read the fits of a series, and the month files that a forecast at `issue_time` needs."""
        if series_name not in self.directory.series:
            raise InputError(Message("store.series_not_found", path=self.directory.path))
        return SeriesArtifacts(
            load_fits(self.directory, series_name),
            forecast_archive.load_recent_month_files(self.directory, series_name, issue_time),
        )

    def save_artifacts(self, series_name: str, artifacts: SeriesArtifacts) -> None:
        """Replace the fits of a series, and those of its month files that `artifacts` contains."""
        save_fits(self.directory, series_name, artifacts.fits)
        forecast_archive.save_month_files(self.directory, series_name, artifacts.month_files)


@contextmanager
def open_artifact_repository(store_path: Path) -> Iterator[ArtifactRepository]:
    """Lock a store, and commit all saved artifacts atomically unless the block raises."""
    with lock_store(store_path) as directory:
        yield ArtifactRepository(directory)
        directory.commit()


def _build_provenance(
    history: History, schedule: Schedule, is_issue_time_fixed: bool
) -> forecast_archive.ForecastProvenance:
    """Compare the single forecast of `schedule` with the wall clock and the stored readings."""
    clock, now = history.clock, get_current_time(history)
    # A forecast with a later day or interval still to come is live, at least for that part.
    if schedule.horizon.is_whole_days:
        deadline = find_day_starts(clock.get_interval_start(schedule.stop_intervals - 1), clock)[0]
    else:
        deadline = clock.get_interval_start(schedule.stop_intervals)[0] - 1
    if is_issue_time_fixed:
        deadline = min(deadline, schedule.issue_times[0] + MAX_CREATION_DELAY_SECONDS)
    return forecast_archive.ForecastProvenance(
        created_at=clock.to_timestamp(now),
        backdated=bool(now > deadline),
        hindsight=bool((history.reading_intervals >= schedule.first_scored_intervals[0]).any()),
    )


def _select_recent_forecasts(
    month_tables: Collection[pd.DataFrame], forecast: SeriesForecast, history: History
) -> dict[str, pd.DataFrame]:
    """Return the scored rows in the scoring window with the horizon of `forecast`, by model.

    The result covers those models of `forecast` that have at least one scorable reading.
    """
    if not month_tables:
        return {}
    issue_time, horizon = int(forecast.schedule.issue_times[0]), str(forecast.schedule.horizon)
    rows = pd.concat(month_tables, ignore_index=True)
    is_recent = (
        to_seconds(rows["issued_at"]) >= issue_time - forecast_archive.SCORING_WINDOW_SECONDS
    )
    has_ended = to_seconds(rows["time"]) + history.clock.step <= issue_time
    rows = issued_scores.add_score_columns(rows[is_recent & has_ended], history)
    tables = issued_scores.split_scored_rows(rows, history, horizon)
    return {
        name: tables[name].reindex(columns=[*table.columns, "actual", "fault"])
        for name, table in forecast.tables.items()
        if name in tables and mask_meter_faults(tables[name])["actual"].notna().any()
    }
