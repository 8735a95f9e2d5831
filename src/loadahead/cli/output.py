"""Delivering a result: to a file, to a pipe as CSV, or to a terminal as a summary."""

import errno
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from rich.console import Console, RenderableType

from loadahead.cli import summary
from loadahead.cli.options import ReportOptions
from loadahead.cli.terminal import (
    PARTIAL_FAILURE_STATUS,
    create_console,
    is_terminal,
    print_messages,
    run_all_steps,
    show_progress,
)
from loadahead.data.fleet import Fleet
from loadahead.errors import InputError
from loadahead.forecasting.diagnostics import is_lost_feed_warning
from loadahead.interfaces import Interface
from loadahead.io.writers.atomic_write import write_table
from loadahead.io.writers.formats import OutputTable, write_csv
from loadahead.messages import Message, Severity, remove_labels
from loadahead.options import DEFAULT_PASS_MARK
from loadahead.results import Backtest, Forecast, Inspection, Issued, Result, Study
from loadahead.workflows.ingest import is_replacement_warning
lazy from loadahead.cli.inspection_summary import build_inspection_summary
lazy from loadahead.cli.study_summary import build_study_summary

# More messages of a fleet than this with one code are shortened to the first and a count.
MAX_SIMILAR_MESSAGES = 3
# These messages are never shortened, because each names a series that has no result.
EXCLUSION_CODES = ("workflows.series_skipped", "workflows.series_failed")


def deliver_forecast(
    result: Forecast,
    output_file: Path | None,
    layout: str,
    report_options: ReportOptions,
    limit: float | None,
    reference: str | None,
) -> None:
    """Output a forecast, with the probability of exceeding any `limit`."""

    def print_summary() -> None:
        if is_terminal():
            create_console().print(summarize_forecast(result, "Forecast"))
        if limit is not None:
            text = summary.format_risk(result.risk(limit))
            _create_summary_console(output_file).print(text, soft_wrap=True)

    send = partial(_send_table, result, output_file, layout, report_options.lang)
    _deliver_result(result, report_options, send, print_summary, limit=limit, reference=reference)


def deliver_backtest(
    result: Backtest,
    output_file: Path | None,
    layout: str,
    report_options: ReportOptions,
    pass_mark: float,
) -> None:
    """Output a backtest's table, and print its scores."""
    protocol = result.protocol_message.render(Interface.CLI)
    scores = _summarize_scores(result, result.scores, protocol, pass_mark)
    send = partial(_send_table, result, output_file, layout, report_options.lang)
    print_scores = partial(_create_summary_console(output_file).print, scores)
    _deliver_result(result, report_options, send, print_scores)


def deliver_table(
    result: Result, output_file: Path | None, layout: str, report_options: ReportOptions
) -> None:
    """Output a converted table; to a terminal, only its first and last rows."""

    def print_preview() -> None:
        table = result.arranged(layout, report_options.lang)
        create_console().print(table.to_string(max_rows=12, max_cols=8, index=False))
        print_messages(Message("cli.preview_hint"))

    send = partial(_send_table, result, output_file, layout, report_options.lang)
    _deliver_result(
        result, report_options, print_preview if is_terminal() and not output_file else send
    )


def deliver_issued(
    result: Issued, output_file: Path | None, layout: str, report_options: ReportOptions
) -> None:
    """Output a store's issued forecasts, and print their scores for each horizon."""

    def print_scores() -> None:
        console = _create_summary_console(output_file)
        if result.scores is None:
            console.print(Message("cli.no_actuals").render())
            return
        for horizon, rows in result.scores.groupby("horizon"):
            title = f"Forecasts of {horizon!s}, as issued"
            scores = rows.droplevel("horizon")
            console.print(_summarize_scores(result, scores, title, DEFAULT_PASS_MARK))

    send = partial(_send_table, result, output_file, layout, report_options.lang)
    _deliver_result(result, report_options, send, print_scores)


def deliver_inspection(
    result: Inspection, output_file: Path | None, report_options: ReportOptions
) -> None:
    """Print an inspection's summary, and save its gaps and faults to any `output_file`."""
    print_summary = partial(create_console().print, build_inspection_summary(result))
    save = partial(save_table, result.table, output_file)
    _deliver_result(result, report_options, save, print_summary)


def deliver_study(
    result: Study, directory: Path, output_file: Path | None, report_options: ReportOptions
) -> None:
    """Print a study's tables, and save its files to `directory`."""

    def save_files() -> None:
        result.save(directory, report_options.lang)
        print_messages(Message("cli.wrote_study", directory=directory))

    console = create_console()
    run_all_steps(
        lambda: console.print(build_study_summary(result, console.options.ascii_only)),
        partial(print_messages, *_drop_printed_messages(result.messages)),
        save_files,
        partial(save_table, result.scores, output_file),
        partial(_write_report, result, report_options),
    )


def summarize_forecast(result: Forecast, title: str) -> RenderableType:
    """Build the terminal summary of a forecast, for one series or a fleet."""
    if isinstance(result.history, Fleet):
        rows = result.table[result.table["time"] >= result.requested_start]
        return summary.build_fleet_summary(rows, result.history, title)
    console = create_console()
    return summary.build_forecast_summary(
        result.table, title, result.history, console.width, console.options.ascii_only
    )


def save_table(table: OutputTable, path: Path | None) -> None:
    """Write `table` to `path` and say so, unless `path` is None."""
    if path:
        write_table(table, path)
        print_messages(Message("cli.wrote_table", count=len(table), path=path))


def _deliver_result(
    result: Result, report_options: ReportOptions, *steps: Callable[[], object], **options: Any
) -> None:
    """Print the messages, run `steps` and write any report.

    Then exit with `PARTIAL_FAILURE_STATUS` if a series failed or has lost its load feed.
    """
    messages = _drop_printed_messages(result.messages)
    write_report = partial(_write_report, result, report_options, **options)
    if isinstance(result.history, Fleet):
        # After the summary, whose row for each series would scroll them off the screen.
        run_all_steps(*steps, write_report, partial(print_messages, *_shorten_messages(messages)))
    else:
        run_all_steps(partial(print_messages, *messages), *steps, write_report)
    errors = []
    if any(map(is_lost_feed_warning, messages)):
        errors.append(Message("cli.lost_feed", Severity.ERROR))
    if result.failures:
        errors.append(Message("cli.partial_failure", Severity.ERROR, count=len(result.failures)))
    if errors:
        print_messages(*errors)
        raise typer.Exit(PARTIAL_FAILURE_STATUS)


def _drop_printed_messages(messages: Sequence[Message]) -> list[Message]:
    """Drop the warnings that were printed directly after the ingest."""
    return [message for message in messages if not is_replacement_warning(message)]


def _shorten_messages(messages: Sequence[Message]) -> list[Message]:
    """Shorten a fleet's messages that share a code, and put the most severe last."""
    groups: dict[tuple[Severity, bool, str], list[Message]] = defaultdict(list)
    for message in messages:
        code = remove_labels(message).code
        groups[message.severity, code in EXCLUSION_CODES, code].append(message)
    shortened = []
    for key in sorted(groups, key=lambda key: key[:2]):
        (severity, is_exclusion, _), group = key, groups[key]
        if is_exclusion or len(group) <= MAX_SIMILAR_MESSAGES:
            shortened += group
        else:
            count = len(group) - 1
            shortened.append(Message("cli.similar_messages", severity, first=group[0], count=count))
    return shortened


def _send_table(result: Result, output_file: Path | None, layout: str, lang: str) -> None:
    send_table(result.build_output(layout, lang), output_file)


def send_table(table: OutputTable, output_file: Path | None) -> None:
    """Write `table` to `output_file`, or else to standard output if that is not a terminal."""
    if output_file or is_terminal():
        save_table(table, output_file)
        return
    try:
        write_csv(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Typer exits quietly on a closed pipe, which Windows reports as EINVAL.
        if error.errno == errno.EPIPE or (error.errno, sys.platform) == (errno.EINVAL, "win32"):
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None
        raise InputError(Message("cli.output_unwritable", reason=error.strerror)) from None


def _write_report(result: Result | Study, report_options: ReportOptions, **options: Any) -> None:
    if path := report_options.report:
        with show_progress("Writing the report"):
            result.report(path, report_options.lang, **options)
        print_messages(Message("cli.wrote_report", path=path))


def _create_summary_console(output_file: Path | None) -> Console:
    """Create a console on standard output, or on standard error if the table is being piped."""
    return create_console(stderr=not (output_file or is_terminal()))


def _summarize_scores(
    result: Result, scores: pd.DataFrame, title: str, pass_mark: float
) -> RenderableType:
    if isinstance(result.history, Fleet):
        return summary.build_fleet_score_table(scores, title)
    return summary.build_score_table(scores, title, pass_mark)
