"""Fits each model variant before each test period, and evaluates it under each protocol."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np
import pandas as pd

from loadahead.data.actuals import get_scorable_load
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY
from loadahead.forecasting.forecast_table import ProgressCallback
from loadahead.forecasting.rolling_origin import predict_tasks, select_training_window
from loadahead.forecasting.schedule import Schedule, build_backtest_schedule
from loadahead.messages import Message
from loadahead.models.base import MAX_WINDOW_DAYS
from loadahead.models.protocol import MIN_HISTORY_DAYS
from loadahead.models.registry import check_settings, create_builtin_model
from loadahead.parallel.threads import limit_blas_threads, map_in_threads
from loadahead.studies.model_variants import ModelVariant
from loadahead.studies.periods import Period

# The evaluation protocols, named for their horizons.
ONE_STEP, DAY_AHEAD, WEEK_AHEAD = "one step", "day ahead", "week ahead"


@dataclass(frozen=True, eq=False)
class VariantRun:
    """The forecasts of one variant for one period, protocol and seed.

    Attributes:
        table: The columns `time`, `forecast` and `actual`.
        forecaster: The trained network, or None if the model has none.
        seconds: The time of fit and forecasts together, since either may dominate.
        messages: The fallbacks that the fit reported.
    """

    variant: ModelVariant
    period: Period
    protocol: str
    seed: int
    table: pd.DataFrame
    forecaster: Any
    seconds: float
    messages: tuple[Message, ...]

    @property
    def label(self) -> str:
        """The label of the variant."""
        return self.variant.label


@dataclass(frozen=True, eq=False)
class Experiment:
    """The data and options that all variants of a study have in common.

    Attributes:
        training_duration: The length of history that each fit receives.
        settings: The user's hyperparameters, for each variant that has them and does not fix them.
        progress: Called with the number of completed fits and the total number.
    """

    history: History
    periods: Sequence[Period]
    training_duration: Duration
    seeds: range
    settings: Mapping[str, object]
    progress: ProgressCallback | None

    @property
    def window_days(self) -> int:
        """`training_duration` in days, so that no model's default window gives it less history."""
        days_rounded_up = -(-self.training_duration.seconds // DAY)
        return int(np.clip(days_rounded_up, MIN_HISTORY_DAYS, MAX_WINDOW_DAYS))

    def get_training_history(self, period: Period) -> History:
        """Return the history that a fit before `period` receives."""
        issue_time = int(self.build_schedule(period, DAY_AHEAD).issue_times[0])
        window = select_training_window(self.history, issue_time, self.training_duration)
        return window.slice_as_of(issue_time)

    def build_schedule(self, period: Period, protocol: str) -> Schedule:
        """Build the issue times of `protocol` from the first midnight of `period`."""
        horizon_seconds = {ONE_STEP: self.history.clock.step, DAY_AHEAD: DAY, WEEK_AHEAD: 7 * DAY}
        horizon = Duration(horizon_seconds[protocol], is_whole_days=protocol != ONE_STEP)
        last_day = period.last - pd.Timedelta(days=6) if protocol == WEEK_AHEAD else period.last
        return build_backtest_schedule(
            self.history, str(period.first.date()), str(last_day.date()), horizon, "00:00", None
        )

    def run_variants(
        self, variants: Sequence[ModelVariant], *, include_week_ahead: bool = False
    ) -> list[VariantRun]:
        """Run `variants` in order, for each seed, period and protocol.

        The week-ahead protocol reuses the day-ahead fit.
        """
        check_settings([variant.model for variant in variants], self.settings)
        common_settings = {"window_days": self.window_days, **self.settings}
        models = [
            create_builtin_model(variant.model, {**common_settings, **variant.settings})
            for variant in variants
        ]
        for period in self.periods:
            self.get_training_history(period)  # Raises for an invalid period before any fit.
        # The protocols of one group use the same fit.
        protocol_groups = [
            (ONE_STEP,),
            (DAY_AHEAD, WEEK_AHEAD) if include_week_ahead else (DAY_AHEAD,),
        ]
        seeded_count = sum(len(self.seeds) if variant.is_stochastic else 1 for variant in variants)
        total_fit_count = seeded_count * len(self.periods) * len(protocol_groups)
        fit_counter = count(1)

        def run_job(job: tuple[int, Period, tuple[str, ...]]) -> list[VariantRun]:
            seed, period, protocols = job
            runs: list[VariantRun] = []
            for variant, model in zip(variants, models, strict=True):
                if variant.is_stochastic or seed == self.seeds[0]:
                    forecasters = {run.label: run.forecaster for run in runs}
                    adapted_model = variant.adapt_model(model, forecasters)
                    runs += self._fit_and_predict(variant, adapted_model, seed, period, protocols)
                    if self.progress:
                        self.progress(next(fit_counter), total_fit_count)
            return runs

        with limit_blas_threads():
            job_runs = map_in_threads(run_job, product(self.seeds, self.periods, protocol_groups))
        return [run for runs in job_runs for run in runs]

    def _fit_and_predict(
        self,
        variant: ModelVariant,
        model: Any,
        seed: int,
        period: Period,
        protocols: tuple[str, ...],
    ) -> Iterator[VariantRun]:
        """Fit `model` for the first of `protocols`, and yield a run for each of them."""
        clock = self.history.clock
        schedules = [self.build_schedule(period, protocol) for protocol in protocols]
        first_task = schedules[0].build_tasks(clock, (0.5,), seed)[0]
        window = select_training_window(self.history, first_task.issue_time, self.training_duration)
        start_time = time.perf_counter()
        state = model.fit(window.slice_as_of(first_task.issue_time), first_task)
        fit_seconds = time.perf_counter() - start_time
        messages = model.get_fit_messages(state)
        forecaster = getattr(state.parameters, "forecaster", None)
        for protocol, schedule in zip(protocols, schedules, strict=True):
            start_time = time.perf_counter()
            tasks = schedule.build_tasks(clock, (0.5,), seed)
            predictions = list(predict_tasks(model, state, window, tasks))
            seconds = fit_seconds + time.perf_counter() - start_time
            # An interval that spans midnight is forecast with both days, and scored with the first.
            intervals, task_indices = schedule.rows
            is_scored = intervals >= schedule.first_scored_intervals[task_indices]
            table = pd.DataFrame(
                {
                    "time": clock.to_timestamps(clock.get_interval_start(intervals[is_scored])),
                    "forecast": np.concatenate(predictions)[is_scored, 0],
                    "actual": get_scorable_load(self.history, intervals[is_scored]),
                }
            )
            yield VariantRun(variant, period, protocol, seed, table, forecaster, seconds, messages)
