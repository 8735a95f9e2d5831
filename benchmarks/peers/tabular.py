"""The input table and the weekly refit schedule of the peers that train on tabular data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import loadahead as la
from loadahead.arrays import Floats

REFIT_INTERVAL = pd.Timedelta(days=7)


def drop_timezone(timestamps: Any) -> Any:
    """Convert a pandas timestamp, index or table index to timezone-naive local time."""
    return timestamps.tz_localize(None)


def build_input_table(history: la.History, task: la.Task, day_count: int) -> pd.DataFrame:
    """Return load, weather and `rest_day`, from the last `day_count` days to the end of `task`.

    The index is timezone-naive local time, so that a lag of one day is the same time of day. If a
    covariate has forecasts, past rows hold them too: both peers were less accurate on observations.
    """
    load = history.load.tail(day_count * history.clock.slots)
    load = load.groupby(drop_timezone(load.index)).mean()
    step = pd.Timedelta(seconds=history.clock.step)
    times = pd.date_range(load.dropna().index[0], drop_timezone(task.times[-1]), freq=step)
    table = pd.DataFrame({"load": load}).reindex(times)
    issue_times = np.array([history.as_of])
    epoch_seconds = history.clock.localize_timestamps(times, "The input table")[None]
    for covariate in history.covariates:
        if not covariate.is_past_only:
            source = covariate.forecast if len(covariate.forecast.value) else covariate
            values = pd.Series(source.interpolate_by_issue(issue_times, epoch_seconds)[0], times)
            table[covariate.name] = values.interpolate(limit_direction="both")
    is_workday = history.calendar.get_day_table(times[0].date(), times[-1].date())["workday"]
    table["rest_day"] = 1.0 - is_workday[times.normalize()].to_numpy()
    return table


@dataclass
class WeeklyRefitState[Estimator]:
    """The latest history, and the estimator with the naive local time of its fit."""

    history: la.History
    fitted_at: pd.Timestamp
    estimator: Estimator


class WeeklyRefitModel[Estimator](ABC):
    """A `loadahead.Model` that refits its estimator whenever the fit is `REFIT_INTERVAL` old."""

    @abstractmethod
    def fit_estimator(
        self, history: la.History, task: la.Task, previous: Estimator | None
    ) -> Estimator:
        """Fit to `history`. `previous` is the expired estimator, or None when called from `fit`."""

    @abstractmethod
    def predict_quantiles(
        self, estimator: Estimator, history: la.History, task: la.Task
    ) -> pd.DataFrame:
        """Return a column for each quantile level of `task`, indexed by naive local time."""

    def fit(self, history: la.History, task: la.Task) -> WeeklyRefitState[Estimator]:
        estimator = self.fit_estimator(history, task, None)
        return WeeklyRefitState(history, drop_timezone(task.issued_at), estimator)

    def update(
        self, state: WeeklyRefitState[Estimator], history: la.History
    ) -> WeeklyRefitState[Estimator]:
        state.history = history
        return state

    def predict(self, state: WeeklyRefitState[Estimator], task: la.Task) -> Floats:
        issue_time = drop_timezone(task.issued_at)
        if issue_time - state.fitted_at >= REFIT_INTERVAL:
            state.estimator = self.fit_estimator(state.history, task, state.estimator)
            state.fitted_at = issue_time
        quantiles = self.predict_quantiles(state.estimator, state.history, task)
        return quantiles.loc[drop_timezone(task.times)].to_numpy()
