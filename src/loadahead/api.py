"""The public functions. Import them from `loadahead`.

The workflows treat one series as a fleet of one. Only this module unwraps it.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from loadahead.analysis.data_quality import assess_quality, clean_history
from loadahead.analysis.scenarios import Risk
from loadahead.data.durations import parse_optional_duration
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.time_grid import TimeLike
from loadahead.errors import InputError
from loadahead.evaluation.external_forecasts import score_external_forecasts
from loadahead.evaluation.metrics import parse_quantile_columns
from loadahead.forecasting.diagnostics import get_conversion_messages
from loadahead.forecasting.forecast_table import ProgressCallback, stack_tables
from loadahead.forecasting.period import DaySelection
from loadahead.io.readers.forecasts import read_forecasts
from loadahead.io.readers.formats.files import open_table
from loadahead.io.writers.long_layout import build_long_table
from loadahead.messages import Message, Option
from loadahead.models.protocol import Model, Task
from loadahead.models.registry import ModelSelection
from loadahead.options import (
    DEFAULT_PASS_MARK,
    BacktestOptions,
    ForecastOptions,
    ModelOptions,
    ParallelOptions,
    ReadOptions,
    Source,
    check_pass_mark,
    to_tuple,
)
from loadahead.results import (
    Backtest,
    Destination,
    Explanation,
    Forecast,
    Inspection,
    Issued,
    Result,
    Study,
    require_single_history,
)
from loadahead.workflows.backtest import BacktestRequest, backtest_fleet
from loadahead.workflows.fleet import FleetResult, map_series
from loadahead.workflows.forecast import ForecastRequest, check_period, forecast_fleet
from loadahead.workflows.ingest import IngestResult, ingest_fleet, ingest_sources
from loadahead.workflows.store_history import Store
lazy from loadahead.analysis.load_profile import build_load_profile
lazy from loadahead.studies.run import run_study
lazy from loadahead.workflows.issued_forecasts import load_issued_forecasts

__all__ = [
    "Backtest",
    "Explanation",
    "Fleet",
    "Forecast",
    "History",
    "InputError",
    "Inspection",
    "Issued",
    "Model",
    "Result",
    "Risk",
    "Store",
    "Study",
    "Task",
    "backtest",
    "convert",
    "forecast",
    "inspect",
    "issued",
    "read",
    "score",
    "study",
]


def read(
    *sources: Source | Sequence[Source],
    weather: Source | Sequence[Source] | None = None,
    load: str | Sequence[str] | None = None,
    series: str | None = None,
    only: str | None = None,
    covariates: str | Sequence[str] | None = None,
    timezone: str | None = None,
    weather_timezone: str | None = None,
    dayfirst: bool | None = None,
    country: str | None = None,
    calendar: Source | None = None,
    sheet: str | Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
    cumulative: bool = ReadOptions.cumulative,
    clean: bool = ReadOptions.clean,
    store: Destination | None = None,
    force: bool = ReadOptions.force,
    check: Callable[[History | Fleet], object] = lambda histories: None,
) -> History | Fleet:
    """Read load with its weather and calendar: a `History`, or a `Fleet` for several series.

    Args:
        sources: Paths of CSV, Excel, Parquet, JSON, NEM12 or archive files, or DataFrames.
            Several are joined.
        weather: More tables. Their numeric columns are weather, except loads and quality flags.
        load: The load column, if its name is ambiguous. Several names, or a pattern such as
            "feeder *", give one series each.
        series: The column of series names, if that is ambiguous; or "sheet".
        only: The one series to return.
        covariates: Other columns that are known in advance, such as a production plan.
        timezone: An IANA name. It localizes timezone-naive timestamps, and converts others.
        weather_timezone: The IANA name for `weather` tables that state no time zone, such as "UTC".
            By default they are in the load's.
        dayfirst: Whether 01/02/2024 is in February, if no row shows it.
        country: The holiday calendar, such as "CN" or "US-MA", or "none". By default it is the
            store's, or else that of the country of `timezone`.
        calendar: A table of date, "holiday" or "workday", and name, which overrides that calendar.
        sheet: The worksheet or worksheets with the load.
        encoding: The text encoding of the load files, such as "gb18030".
        decimal: "point" or "comma", if no number shows which mark 1.234 has.
        stamps: Whether the load's timestamps mark the "start" or the "end" of their intervals.
        cumulative: Whether the load is a cumulative meter reading, to be differenced.
        clean: Whether faulty readings are flagged and excluded from the models' input.
        store: A store directory to add the data to. The result then has all of the store's data.
        force: Whether to store readings that the plausibility checks would reject.
        check: Called with the result. If it raises, the store is not changed.

    Raises:
        InputError: With the file, the row and the fix.
    """
    options = ReadOptions.from_keywords(
        weather=weather,
        load=load,
        series=series,
        only=only,
        covariates=covariates,
        timezone=timezone,
        weather_timezone=weather_timezone,
        dayfirst=dayfirst,
        country=country,
        calendar=calendar,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        stamps=stamps,
        cumulative=cumulative,
        clean=clean,
        store=store,
        force=force,
    )
    result = ingest_sources(
        _flatten_sources(sources), options, lambda fleet: check(_unwrap_fleet(fleet))
    )
    return _unwrap_fleet(result.fleet)


def convert(history: History | Fleet | Source, *, faults: bool = False) -> Result:
    """Return the uncleaned long table of `time`, `load` and weather, over the span of the load.

    Args:
        history: From `read`; or a path or DataFrame, which is read with the default options.
        faults: Whether to add a `fault` column with the reason why cleaning flags a reading.
    """
    job = partial(_convert_series, faults)
    converted = map_series(_load_fleet(history), job, ParallelOptions(workers=1))
    return Result(table=_stack_tables(converted, "table"), **_get_result_fields(converted))


def inspect(
    history: History | Fleet | Source, *, workers: int | None = None, cluster: str | None = None
) -> Inspection:
    """Return the gaps and faults of each series and, for a single series, its load profile.

    The arguments are those of `forecast`.
    """
    parallel, fleet = ParallelOptions(workers=workers, cluster=cluster), _load_fleet(history)
    quality = map_series(fleet, assess_quality, parallel)
    tables = (
        build_load_profile(clean_history(fleet.first_history)) if fleet.is_single_series else {}
    )
    return Inspection(
        table=_stack_tables(quality, "problems"),
        facts=_stack_tables(quality, "facts"),
        tables=tables,
        **_get_result_fields(quality),
    )


def forecast(
    history: History | Fleet | Source,
    *,
    as_of: TimeLike | None = None,
    days: DaySelection | None = None,
    horizon: str | timedelta = ModelOptions.horizon,
    data_delay: str | timedelta | None = None,
    model: ModelSelection = ModelOptions.model,
    settings: Mapping[str, object] | None = None,
    train: str | timedelta | None = None,
    quantiles: Sequence[float] = ModelOptions.quantiles,
    seed: int = ModelOptions.seed,
    store: Destination | None = None,
    force: bool = ReadOptions.force,
    workers: int | None = None,
    cluster: str | None = None,
    progress: ProgressCallback | None = None,
) -> Forecast:
    """Forecast the load from the data that was known at one issue time.

    Args:
        history: From `read`; or a path or DataFrame, which is read with the default options. The
            series of a fleet share one issue time, and the notes name any that has no forecast.
        as_of: The issue time, or "now". By default the end of the last reading; or, if the data is
            current, a time today, so that the forecast reaches through tomorrow.
        days: Exactly these whole local days, instead of `horizon`: a date, "tomorrow",
            "2024-07-04..2024-07-06", or a pair of dates.
        horizon: "1d" to "14d" for the rest of today plus that many whole local days, or a duration
            such as "15min" or "4h" from the issue time.
        data_delay: How late readings arrive, such as "10h". Models see only the readings that
            ended this long before the issue time.
        model: A name such as "auto" or "chaos-mlp", an object that implements `Model`, or a list.
        settings: Hyperparameters of the named models.
        train: The length of the training window, such as "31d".
        quantiles: The quantile levels of the prediction interval. `forecast` is always the median.
        seed: The random seed of the models.
        store: A directory that holds the readings, fits and forecasts from run to run.
        force: Whether to store readings that the plausibility checks would reject.
        workers: The number of worker processes for a fleet. By default one per core.
        cluster: The address of a Dask scheduler whose workers are used instead.
        progress: Called with the number of finished forecasts and the total.
    """
    options = ModelOptions.from_keywords(
        model=model,
        settings=settings,
        horizon=horizon,
        data_delay=data_delay,
        train=train,
        quantiles=quantiles,
        seed=seed,
    )
    request = ForecastRequest.from_options(options)
    parallel = ParallelOptions(workers=workers, cluster=cluster)
    period = request.parse_period(ForecastOptions(as_of=as_of, days=days))
    directory = None if store is None else Path(store)
    ingested = _ingest_history(
        history, directory, lambda fleet: check_period(fleet, request, period), force
    )
    try:
        forecasts = forecast_fleet(ingested.fleet, request, period, directory, parallel, progress)
    except Exception as error:
        for message in ingested.store_messages:
            error.add_note(message.render())
        raise
    return Forecast(
        table=_stack_tables(forecasts, "table"),
        past_scores=_stack_scores(forecasts, "past_scores"),
        details=forecasts.first_result.details,
        requested_start=forecasts.first_result.requested_start,
        degradation_reasons={
            text: reason
            for result in forecasts.results.values()
            for text, reason in result.degradation_reasons.items()
        },
        **_get_result_fields(forecasts),
    )


def issued(store: Destination, *, only: str | None = None) -> Issued:
    """Return every forecast that `store` has issued, with the actual load and the scores.

    Args:
        store: The store directory.
        only: The one series to return.
    """
    forecasts = load_issued_forecasts(Path(store), only)
    return Issued(
        table=_stack_tables(forecasts, "table"),
        scores=_stack_scores(forecasts, "scores"),
        **_get_result_fields(forecasts),
    )


def backtest(
    history: History | Fleet | Source,
    *,
    start: TimeLike,
    end: TimeLike,
    issue: str = BacktestOptions.issue,
    every: str | timedelta | None = None,
    horizon: str | timedelta = ModelOptions.horizon,
    data_delay: str | timedelta | None = None,
    model: ModelSelection = ModelOptions.model,
    settings: Mapping[str, object] | None = None,
    train: str | timedelta | None = None,
    quantiles: Sequence[float] = ModelOptions.quantiles,
    seed: int = ModelOptions.seed,
    pass_mark: float = DEFAULT_PASS_MARK,
    workers: int | None = None,
    cluster: str | None = None,
    progress: ProgressCallback | None = None,
) -> Backtest:
    """Repeat `forecast` over past days, and score it beside `naive` on the same points.

    Args:
        start: The first day of the first forecast.
        end: The first day of the last forecast.
        issue: "10:00" is 10:00 on the day before; "00:00" is the midnight that starts the day.
        every: The time between forecasts. By default a day, or a horizon that is not whole days.
        pass_mark: The daily accuracy, in percent, at which a day passes.

    The other arguments are those of `forecast`.
    """
    model_options = ModelOptions.from_keywords(
        model=model,
        settings=settings,
        horizon=horizon,
        data_delay=data_delay,
        train=train,
        quantiles=quantiles,
        seed=seed,
    )
    options = BacktestOptions.from_keywords(
        start=start, end=end, issue=issue, every=every, pass_mark=pass_mark
    )
    request = BacktestRequest.from_options(model_options, options)
    parallel = ParallelOptions(workers=workers, cluster=cluster)
    backtests = backtest_fleet(_load_fleet(history), request, parallel, progress)
    return Backtest(
        table=_stack_tables(backtests, "table"),
        scores=_stack_scores(backtests, "scores"),
        protocol_message=backtests.first_result.protocol,
        analysis=backtests.first_result.analysis,
        **_get_result_fields(backtests),
    )


def score(
    forecasts: Result | Source,
    history: History | Fleet | Source,
    *,
    pass_mark: float = DEFAULT_PASS_MARK,
) -> pd.DataFrame:
    """Score forecasts from any source against the readings of one series.

    Models are scored on their common points, and of several runs for a day only the last that was
    issued before it began.

    Args:
        forecasts: A result; or a table with `time` and `forecast`, and optionally `issued_at`,
            `model` and quantiles named like `p10`.
        history: From `read`; or a path or DataFrame, which is read with the default options.
        pass_mark: The daily accuracy, in percent, at which a day passes.

    Returns:
        A row for each (model, score), with its `value` (`pandas.NA` if it has none), its `unit`,
        and how many points or days (`of`) were `used` and `skipped`.
    """
    check_pass_mark(pass_mark)
    source = forecasts.table if isinstance(forecasts, Result) else forecasts
    history = require_single_history(_load_fleet(history))
    table = open_table(source, Message("workflows.forecast_table"), ReadOptions())
    tables = read_forecasts(table, list(parse_quantile_columns(table.columns)), history)
    return score_external_forecasts(tables, history, pass_mark)


def study(
    paper: str,
    history: History | Fleet | Source,
    *,
    periods: Sequence[tuple[TimeLike, TimeLike | None]] = (),
    train: str | timedelta | None = None,
    seeds: int = 3,
    seed: int = ModelOptions.seed,
    settings: Mapping[str, object] | None = None,
    progress: ProgressCallback | None = None,
) -> Study:
    """Reproduce a paper's experiments on one series, beside the baselines that it omitted.

    Args:
        paper: "sun", "yuan" or "mu".
        history: From `read`; or a path or DataFrame, which is read with the default options.
        periods: The first and last day of each test period; None as the last gives the paper's
            length. By default they are chosen from the last year, by the paper's criteria.
        train: The length of the training window. By default "31d", or "40d" for "yuan".
        seeds: The number of times that each network is trained.
        seed: The first of the consecutive seeds.
        settings: Hyperparameters for every row whose model has them and does not fix them.
        progress: Called with the number of finished fits and the total.
    """
    window = parse_optional_duration(train, Option("train"))
    history = require_single_history(_load_fleet(history))
    seed_range = range(seed, seed + seeds)
    result = run_study(paper, history, periods, window, seed_range, settings or {}, progress)
    return Study(**vars(result))


class _ConvertedSeries(NamedTuple):
    table: pd.DataFrame
    messages: Sequence[Message]


def _convert_series(has_faults: bool, history: History) -> _ConvertedSeries:
    return _ConvertedSeries(build_long_table(history, has_faults), get_conversion_messages(history))


def _flatten_sources(sources: Sequence[Any]) -> list[Source]:
    return [table for source in sources if source is not None for table in to_tuple(source)]


def _ingest_history(
    history: History | Fleet | Source,
    store: Path | None,
    check: Callable[[Fleet], object],
    is_forced: bool,
) -> IngestResult:
    """Read `history` if it is a source, and add it to any `store` unless `check` raises."""
    if not isinstance(history, History | Fleet):
        return ingest_sources(
            _flatten_sources([history]), ReadOptions(store=store, force=is_forced), check
        )
    fleet = Fleet.from_histories(history)
    return IngestResult(fleet) if store is None else ingest_fleet(store, fleet, check, is_forced)


def _load_fleet(history: History | Fleet | Source) -> Fleet:
    return _ingest_history(history, None, lambda fleet: None, False).fleet


def _unwrap_fleet(fleet: Fleet) -> History | Fleet:
    return fleet.first_history if fleet.is_single_series else fleet


def _get_result_fields(result: FleetResult[Any]) -> dict[str, Any]:
    """Return the fields that every `Result` has, apart from its table."""
    return {
        "history": _unwrap_fleet(result.fleet),
        "messages": result.messages,
        "skip_reasons": result.skipped,
        "failures": result.failures,
    }


def _stack_tables(result: FleetResult[Any], attribute: str) -> pd.DataFrame:
    """Concatenate each series' table `attribute`, with a `series` column for a fleet."""
    if result.fleet.is_single_series:
        return getattr(result.first_result, attribute)
    tables = {name: getattr(series, attribute) for name, series in result.results.items()}
    return stack_tables("series", tables)


def _stack_scores(result: FleetResult[Any], attribute: str) -> Any:
    """Concatenate each series' scores, with a `series` index level for a fleet; None if none."""
    if result.fleet.is_single_series:
        return getattr(result.first_result, attribute)
    scores = {name: getattr(series, attribute) for name, series in result.results.items()}
    scores = {name: table for name, table in scores.items() if table is not None}
    return pd.concat(scores, names=["series"]) if scores else None
