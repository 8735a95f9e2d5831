"""The `demo` command: a forecast and its report for a simulated town."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import loadahead as la
from loadahead.cli.inputs import check_destinations
from loadahead.cli.options import OutputFile, ReportOptions, build_flag
from loadahead.cli.terminal import create_console, print_messages, run_all_steps, show_progress
from loadahead.errors import InputError
from loadahead.messages import Message
lazy from loadahead.cli.output import save_table, summarize_forecast
lazy from loadahead.data.synthetic import simulate_demo_town
lazy from loadahead.io.writers.atomic_write import find_unused_path

DEMO_LOCALE: dict[str, Any] = {"timezone": "Europe/Berlin", "country": "DE-BE"}


def run_demo(
    *,
    out: OutputFile = None,
    sample: Annotated[
        Path | None, build_flag("--sample", "FILE", "Also write the simulated input.")
    ] = None,
    report_options: ReportOptions,
) -> None:
    """Forecast tomorrow for a simulated town, and write its report."""
    check_destinations([out, sample], [], report_options)
    if out and sample and out.resolve() == sample.resolve():
        raise InputError(Message("cli.demo.same_file"))
    with show_progress("Forecasting"):
        table = simulate_demo_town(**DEMO_LOCALE)
        history = la.read(table, **DEMO_LOCALE)
        result = la.forecast(history)
    print_messages(Message("cli.demo.simulated", contents=history.describe_contents()))
    print_messages(*result.messages)
    create_console().print(summarize_forecast(result, "Forecast for a SIMULATED town"))

    def write_report() -> None:
        path = report_options.report or find_unused_path(Path("demo-report.html"))
        with show_progress("Writing the report"):
            result.report(path, report_options.lang)
        message = Message("cli.demo.open_report", path=path.resolve())
        create_console().print(message.render(), soft_wrap=True)

    run_all_steps(
        partial(save_table, result.table, out), partial(save_table, table, sample), write_report
    )
    print_messages(Message("cli.demo.next_step"))
