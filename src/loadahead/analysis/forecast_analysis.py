"""The derived views of one model's forecast of one series."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from loadahead.analysis.attribution import ANALYSIS_WINDOW_DAYS, Attribution, compute_attribution
from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.analysis.daily_summary import summarize_days, summarize_forecast
from loadahead.analysis.scenarios import Scenarios
from loadahead.analysis.similar_days import find_reference_day, find_similar_days
from loadahead.data.history import History
from loadahead.data.time_grid import TimeLike, parse_day_number
from loadahead.errors import InputError
from loadahead.forecasting.forecast_table import SeriesForecast
from loadahead.messages import Message, Option


@dataclass(frozen=True, eq=False)
class ForecastAnalysis:
    """The summary, scenarios, similar days and attribution of the forecast by `model`."""

    forecast: SeriesForecast
    history: History
    model: str

    @classmethod
    def from_forecast(cls, forecast: SeriesForecast, history: History, model: str | None) -> Self:
        """Select `model` from `forecast`, or its first model if `model` is None."""
        if model is not None and model not in forecast.tables:
            raise InputError(
                Message("analysis.unknown_model", model=repr(model), choices=tuple(forecast.tables))
            )
        return cls(forecast, history, model or next(iter(forecast.tables)))

    @property
    def table(self) -> pd.DataFrame:
        """The model's forecast table."""
        return self.forecast.tables[self.model]

    @cached_property
    def history_as_of(self) -> History:
        """The history as of the issue time."""
        return self.history.slice_as_of(int(self.forecast.schedule.issue_times[0]))

    @property
    def requested_rows(self) -> pd.DataFrame:
        """The rows of the requested horizon, without the rest of the issue day before it."""
        schedule = self.forecast.schedule
        return self.table.iloc[schedule.first_scored_intervals[0] - schedule.first_intervals[0] :]

    @cached_property
    def summary(self) -> pd.Series:
        """The peak, valley and energy of `requested_rows`."""
        return summarize_forecast(self.requested_rows, self.history.clock.step).iloc[0]

    @property
    def peak_day(self) -> int:
        """The local day of the peak in `summary`, counted from 1970-01-01."""
        return parse_day_number(self.summary["peak_time"])

    @cached_property
    def scenarios(self) -> Scenarios:
        """Load trajectories that are consistent with the forecast's quantiles."""
        return Scenarios(self.forecast.predictions[self.model])

    @cached_property
    def daily_summary(self) -> pd.DataFrame:
        """Each date's peak, valley and energy, and its likely peak hours if there are quantiles."""
        summary = summarize_days(self.table, self.history.clock.step)
        if not self.scenarios.has_interval:
            return summary
        return summary.join(self.scenarios.find_peak_hours(), "date")

    @cached_property
    def daily_matrix(self) -> DailyMatrix:
        """The recent history by day, extended through the last forecast day."""
        last_day = parse_day_number(self.table["time"].iloc[-1])
        return DailyMatrix.from_history(self.history_as_of, ANALYSIS_WINDOW_DAYS, last_day)

    def find_similar_days(self) -> pd.DataFrame:
        """Return the past days that are most similar to `peak_day`."""
        return find_similar_days(self.daily_matrix, self.peak_day)

    def select_reference_day(self, reference: TimeLike | None) -> int:
        """Return the day number of `reference`, or by default of a recent day like `peak_day`."""
        if reference is None:
            return find_reference_day(self.daily_matrix, self.peak_day)
        return parse_day_number(reference, Option("reference"))

    def compute_attribution(
        self, reference: TimeLike | None, requested_rows_only: bool = False
    ) -> Attribution:
        """Decompose the difference from the day `reference`.

        With `requested_rows_only`, the result covers only `requested_rows`.
        """
        skipped_interval_count = (
            len(self.table) - len(self.requested_rows) if requested_rows_only else 0
        )
        return compute_attribution(
            self.model,
            self.forecast.predictions[self.model],
            self.history_as_of,
            self.select_reference_day(reference),
            skipped_interval_count,
        )
