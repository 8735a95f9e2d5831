"""A backtest of each series of a fleet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from loadahead.data.durations import Duration, parse_optional_duration
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.evaluation.backtest import build_backtest_tables, describe_protocol
from loadahead.evaluation.backtest_analysis import BacktestAnalysis
from loadahead.evaluation.metrics import score_tables
from loadahead.evaluation.unit_alignment import convert_to_latest_unit
from loadahead.forecasting.diagnostics import get_input_messages
from loadahead.forecasting.forecast_table import ProgressCallback, stack_model_tables
from loadahead.forecasting.schedule import Schedule, build_backtest_schedule, check_backtest_period
from loadahead.messages import Message, Option
from loadahead.options import BacktestOptions, ModelOptions, ParallelOptions
from loadahead.workflows.fleet import FleetResult, map_series
from loadahead.workflows.forecast import ForecastRequest


@dataclass(frozen=True, eq=False)
class BacktestRequest:
    """The forecast to repeat, and when. `every` is `options.every`, parsed."""

    forecast: ForecastRequest
    options: BacktestOptions
    every: Duration | None

    @classmethod
    def from_options(cls, model_options: ModelOptions, options: BacktestOptions) -> BacktestRequest:
        """Resolve the options, and reject a period that no history could have."""
        forecast = ForecastRequest.from_options(model_options)
        every = parse_optional_duration(options.every, Option("every"))
        check_backtest_period(options.start, options.end, forecast.horizon, options.issue, every)
        return cls(forecast, options, every)

    def build_schedule(self, history: History) -> Schedule:
        """Return the issue times for `history`, or raise if its readings do not span the period."""
        options, horizon = self.options, self.forecast.horizon
        return build_backtest_schedule(
            history, options.start, options.end, horizon, options.issue, self.every
        )


@dataclass(frozen=True, eq=False)
class SeriesBacktestResult:
    """One series' backtest, as a worker returns it. Only a single series retains its `analysis`."""

    table: pd.DataFrame
    messages: Sequence[Message]
    degradation_reasons: Mapping[str, Message]
    scores: pd.DataFrame
    protocol: Message
    analysis: BacktestAnalysis | None


def backtest_fleet(
    fleet: Fleet,
    request: BacktestRequest,
    parallel: ParallelOptions,
    progress: ProgressCallback | None,
) -> FleetResult[SeriesBacktestResult]:
    """Backtest every series. `progress` counts a single series' forecasts, else the series."""
    if fleet.is_single_series:
        request, progress = replace(request, forecast=request.forecast.set_progress(progress)), None
    job = partial(_backtest_series, request, fleet.is_single_series)
    return map_series(request.forecast.apply_data_delay(fleet), job, parallel, progress)


def _backtest_series(
    request: BacktestRequest, is_detailed: bool, history: History
) -> SeriesBacktestResult:
    forecast, pass_mark = request.forecast, request.options.pass_mark
    schedule = request.build_schedule(history)
    tables, fit_messages, reasons = build_backtest_tables(
        history, forecast.models, schedule, forecast.options
    )
    aligned = {name: convert_to_latest_unit(table, history) for name, table in tables.items()}
    protocol = describe_protocol(history, schedule, forecast.options.train)
    if delay := forecast.data_delay:
        protocol = Message("forecasting.protocol.with_delay", protocol=protocol, delay=str(delay))
    return SeriesBacktestResult(
        table=stack_model_tables({name: tables[name] for name in forecast.models}),
        messages=[*get_input_messages(history, schedule, tables["naive"], reasons), *fit_messages],
        degradation_reasons=reasons,
        scores=score_tables(aligned, history.clock, pass_mark),
        protocol=protocol,
        analysis=BacktestAnalysis(aligned, history, pass_mark, reasons) if is_detailed else None,
    )
