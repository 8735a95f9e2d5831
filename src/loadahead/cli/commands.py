"""The commands. Their docstrings are their help. Imports are lazy, so that `--help` is fast."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated
lazy from importlib.util import find_spec

import typer

import loadahead as la
from loadahead.cli.inputs import check_destinations, read_inputs, resolve_inputs
from loadahead.cli.options import (
    Layout,
    LoadFiles,
    OutputFile,
    ReportOptions,
    build_declared_flag,
    build_flag,
    parse_only,
    parse_periods,
    parse_settings,
)
from loadahead.cli.terminal import print_messages, show_progress
from loadahead.errors import InputError, build_missing_extra_error
from loadahead.messages import Message, Option, Severity, remove_labels
from loadahead.options import (
    BacktestOptions,
    ForecastOptions,
    ModelOptions,
    ParallelOptions,
    ReadOptions,
)
lazy from loadahead.analysis.scenarios import check_limit
lazy from loadahead.cli import output
lazy from loadahead.data.durations import parse_optional_duration
lazy from loadahead.data.time_grid import parse_day_number
lazy from loadahead.io.writers.atomic_write import find_unused_path
lazy from loadahead.results import check_layout, require_single_history
lazy from loadahead.server.app import run_server
lazy from loadahead.studies.run import check_study
lazy from loadahead.workflows.backtest import BacktestRequest
lazy from loadahead.workflows.forecast import ForecastRequest, check_period, check_whole_day

SERVER_MODULES = ("fastapi", "python_multipart", "uvicorn")


def run_forecast(
    *,
    files: LoadFiles = None,
    forecast_options: ForecastOptions,
    limit: Annotated[
        float | None,
        build_flag("--limit", "LOAD", "Give the probability of exceeding this load.", float),
    ] = None,
    reference: Annotated[
        str | None,
        build_flag("--reference", "DATE", "The past day to explain against.", panel="Report"),
    ] = None,
    out: OutputFile = None,
    layout: Layout = "long",
    read_options: ReadOptions,
    report_options: ReportOptions,
    model_options: ModelOptions,
    parallel_options: ParallelOptions,
) -> None:
    """Forecast the load. A terminal gets a summary, and a pipe gets CSV."""

    def check_fleet(fleet: la.Fleet) -> None:
        check_period(fleet, request, period)
        if layout == "days":
            check_whole_day(fleet, request, period)
        if (limit, reference) != (None, None):
            require_single_history(fleet, Option("reference" if limit is None else "limit"))

    request = ForecastRequest.from_options(model_options)
    period = request.parse_period(forecast_options)
    check_limit(limit or 0)
    if reference is not None:
        parse_day_number(reference, Option("reference"))
        if not report_options.report:
            raise InputError(Message("cli.needs_report", name=Option("reference")))
    report_options.require_report_for_language(layout)
    fleet = read_inputs(files, read_options, out, report_options, layout=layout, check=check_fleet)
    with show_progress("Forecasting") as progress:
        result = la.forecast(
            fleet,
            store=read_options.store,
            progress=progress,
            **vars(forecast_options),
            **vars(model_options),
            **vars(parallel_options),
        )
    output.deliver_forecast(result, out, layout, report_options, limit, reference)


def run_backtest(
    *,
    files: LoadFiles = None,
    backtest_options: BacktestOptions,
    out: OutputFile = None,
    layout: Layout = "long",
    read_options: ReadOptions,
    report_options: ReportOptions,
    model_options: ModelOptions,
    parallel_options: ParallelOptions,
) -> None:
    """Forecast past days with no look-ahead, and score them beside the naive baseline."""

    def check_fleet(fleet: la.Fleet) -> None:
        # Among several series, one whose readings do not span the period is skipped instead.
        if fleet.is_single_series:
            request.build_schedule(fleet.first_history)

    request = BacktestRequest.from_options(model_options, backtest_options)
    report_options.require_report_for_language(layout)
    fleet = read_inputs(
        files,
        read_options,
        out,
        report_options,
        layout=layout,
        is_read_only=True,
        check=check_fleet,
    )
    with show_progress("Backtesting") as progress:
        result = la.backtest(
            fleet,
            progress=progress,
            **vars(backtest_options),
            **vars(model_options),
            **vars(parallel_options),
        )
    output.deliver_backtest(result, out, layout, report_options, backtest_options.pass_mark)


def run_study(
    *,
    paper: Annotated[
        str,
        typer.Argument(metavar="sun|yuan|mu", help="MKFC-BiLSTM, chaos-MLP or VMD-AHA-LSTM."),
    ],
    files: LoadFiles = None,
    starts: Annotated[
        list[str] | None,
        build_flag("--from", "DATE", "The first day of a test period. May repeat."),
    ] = None,
    ends: Annotated[
        list[str] | None,
        build_flag("--to", "DATE", "Its last day. By default it has 14 days, or 7 for yuan."),
    ] = None,
    seeds: Annotated[
        int, build_flag("--seeds", "N", "The number of times each network is trained.", int)
    ] = 3,
    output_directory: Annotated[
        Path | None,
        build_flag("--folder", "DIR", "For the tables and figures. By default a new study-NAME."),
    ] = None,
    out: Annotated[
        Path | None, build_flag("--out", "FILE", "Also write every fit's scores here.")
    ] = None,
    settings: Annotated[list[str] | None, build_declared_flag(ModelOptions, "settings")] = None,
    train: Annotated[str | None, build_declared_flag(ModelOptions, "train")] = None,
    seed: Annotated[int, build_declared_flag(ModelOptions, "seed")] = ModelOptions.seed,
    read_options: ReadOptions,
    report_options: ReportOptions,
) -> None:
    """Reproduce a paper's experiments on this data, with no look-ahead. It takes some minutes."""
    periods, hyperparameters = parse_periods(starts or [], ends or []), parse_settings(settings)
    check_study(paper, periods, range(seed, seed + seeds))
    parse_optional_duration(train, Option("train"))
    fleet = read_inputs(
        files,
        read_options,
        out,
        report_options,
        output_directory=output_directory,
        is_read_only=True,
        check=require_single_history,
    )
    with show_progress("Studying") as progress:
        result = la.study(
            paper,
            fleet,
            periods=periods,
            train=train,
            seeds=seeds,
            seed=seed,
            settings=hyperparameters,
            progress=progress,
        )
    directory = output_directory or find_unused_path(Path(f"study-{paper}"))
    output.deliver_study(result, directory, out, report_options)


def run_convert(
    *,
    files: LoadFiles = None,
    out: OutputFile = None,
    layout: Layout = "long",
    faults: Annotated[
        bool, build_flag("--faults", "", "Add a column with the faults that cleaning flags.")
    ] = False,
    read_options: ReadOptions,
    report_options: ReportOptions,
) -> None:
    """Write the load and its weather as one long table, without cleaning."""
    report_options.require_report_for_language(layout)
    fleet = read_inputs(files, read_options, out, report_options, layout=layout)
    with show_progress("Converting"):
        result = la.convert(fleet, faults=faults)
    output.deliver_table(result, out, layout, report_options)


def run_inspect(
    *,
    files: LoadFiles = None,
    out: Annotated[
        Path | None, build_flag("--out", "FILE", "Write the list of gaps and faults.")
    ] = None,
    read_options: ReadOptions,
    report_options: ReportOptions,
    parallel_options: ParallelOptions,
) -> None:
    """Show how a file is read, its gaps and faults, and its load profile."""
    report_options.require_report_for_language()
    sources, read_options = resolve_inputs(files, read_options)
    try:
        fleet = read_inputs(sources, read_options, out, report_options, is_read_only=True)
    except InputError as error:
        # A file that the store would reject is one that the user has reason to inspect.
        if remove_labels(error.message).code != "ingest.rejected":
            raise
        print_messages(error.message.with_severity(Severity.WARNING))
        forced_options = replace(read_options, force=True)
        fleet = read_inputs(sources, forced_options, out, report_options, is_read_only=True)
    with show_progress("Inspecting"):
        result = la.inspect(fleet, **vars(parallel_options))
    output.deliver_inspection(result, out, report_options)


def list_issued(
    *,
    directory: Annotated[
        Path | None, typer.Argument(metavar="STORE", help="The store's directory.")
    ] = None,
    store: Annotated[Path | None, build_flag("--store", "DIR", "The same as STORE.")] = None,
    only: Annotated[list[str] | None, build_declared_flag(ReadOptions, "only")] = None,
    out: OutputFile = None,
    layout: Layout = "long",
    report_options: ReportOptions,
) -> None:
    """List every forecast that a store has issued, and score them against its readings."""
    if (directory and store) or not (store := directory or store):
        raise InputError(Message("cli.needs_one_store"))
    report_options.require_report_for_language(layout)
    check_layout(layout)
    check_destinations([out], [], report_options, store)
    result = la.issued(store, only=parse_only(only))
    if report_options.report:
        require_single_history(result.history, Option("report"))
    output.deliver_issued(result, out, layout, report_options)


def start_server(
    *,
    host: Annotated[
        str, build_flag("--host", "ADDRESS", "Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="N", help="0 selects a free port.")
    ] = 8000,
    store: Annotated[
        Path | None, build_flag("--store", "DIR", "The store for the JSON API.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(
            "--token", envvar="LOADAHEAD_TOKEN", metavar="SECRET", help="What clients must send."
        ),
    ] = None,
    allowed_hosts: Annotated[
        list[str] | None,
        build_flag("--allow-host", "NAME", "Another host name that clients use. May repeat."),
    ] = None,
    workers: Annotated[int | None, build_declared_flag(ParallelOptions, "workers")] = None,
) -> None:
    """Serve a page that forecasts from uploaded files, and a JSON API on a store."""
    if not all(map(find_spec, SERVER_MODULES)):
        raise build_missing_extra_error(Message("cli.server"), "serve")
    worker_count = ParallelOptions(workers=workers).workers
    run_server(host, port, store, token, allowed_hosts or [], worker_count, print_messages)
