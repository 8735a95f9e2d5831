"""Latency of every command, model and format, through each interface, on simulated inputs.

python -m benchmarks.interface_latency [SUITE...] [--only INPUT]

The suites are commands, python, http, formats, models and studies. This needs the `test` extra.
Times are end to end, so they include start-up and compilation.
"""

import argparse
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import httpx2
import numpy as np
import pandas as pd
import psutil

import loadahead as la
from loadahead.data.synthetic import simulate_town
from loadahead.models.registry import MODELS

from .measure import LOADAHEAD_COMMAND, ResourceMonitor, ResourceUsage, measure_command

# Day count, step and weather column count. After the first, the sizes are pairs in the ratio 1:10.
INPUT_SIZES = {
    "2 weeks, hourly": (14, "1h", 1),
    "1 year, 5 min": (364, "5min", 1),
    "10 years, 5 min": (3640, "5min", 1),
    "72 days, 1 min": (72, "1min", 1),
    "2 years, 1 min": (720, "1min", 1),
    "5 weather columns": (730, "15min", 5),
    "50 weather columns": (730, "15min", 50),
}
FORECAST_DATE = date(2025, 6, 12)
TEST_START, TEST_END = (str(FORECAST_DATE - timedelta(days)) for days in (7, 1))
# Keeps each request body below the server's size limit.
MAX_CELLS_PER_REQUEST = 500_000

# The name and the resource usage of each operation in a suite.
type Measurements = Iterator[tuple[str, ResourceUsage]]


@dataclass(frozen=True)
class SimulatedInput:
    """A `table` of load and weather, and the `directory` for its CSV file and for all outputs."""

    table: pd.DataFrame
    directory: Path

    @classmethod
    def from_size(
        cls, directory: Path, day_count: int, step: str, weather_column_count: int
    ) -> Self:
        """Simulate and write `day_count` days of load, and weather through `FORECAST_DATE`."""
        start = FORECAST_DATE - timedelta(day_count)
        table = simulate_town(start, day_count + 1, step=step, country="DE")
        table.loc[table["time"] >= pd.Timestamp(FORECAST_DATE), "load"] = np.nan
        noise = np.random.default_rng(0).normal(size=(weather_column_count - 1, len(table)))
        for station, station_noise in enumerate(noise, 2):
            table[f"temperature_{station}"] = (table["temperature"] + station_noise / 2).round(1)
        data = cls(table, directory)
        table.to_csv(data.csv_path, index=False)
        return data

    @property
    def csv_path(self) -> Path:
        return self.directory / "load.csv"

    def run_command(self, command: str, *options: object) -> ResourceUsage:
        """Measure the loadahead subcommand `command` on `csv_path`, with `options` appended."""
        return measure_command(
            *LOADAHEAD_COMMAND, *command.split(), self.csv_path, "--country", "DE", *options
        )


def measure_cli(data: SimulatedInput) -> Measurements:
    """Measure the main commands on `data`."""
    store_directory = data.directory / "store"
    report, store = ("--report", data.directory / "report.html"), ("--store", store_directory)
    period = "--from", TEST_START, "--to", TEST_END
    yield "inspect --report", data.run_command("inspect", *report)
    yield "forecast", data.run_command("forecast")
    yield "forecast --report", data.run_command("forecast", *report)
    yield "backtest --report, a week", data.run_command("backtest", *period, *report)
    yield "forecast --store, first", data.run_command("forecast", *store, "--as-of", TEST_END)
    yield "forecast --store, next", measure_command(*LOADAHEAD_COMMAND, "forecast", *store)
    yield "issued", measure_command(*LOADAHEAD_COMMAND, "issued", store_directory)


def measure_python_api(data: SimulatedInput) -> Measurements:
    """Measure the main functions on `data`, in this process."""

    def measure_call(call: Callable[[], object]) -> ResourceUsage:
        with ResourceMonitor(psutil.Process()) as monitor:
            call()
        return monitor.usage

    yield "la.read", measure_call(lambda: la.read(data.csv_path, country="DE"))
    history = la.read(data.table, country="DE")
    yield "la.forecast", measure_call(lambda: la.forecast(history))
    usage = measure_call(lambda: la.backtest(history, start=TEST_START, end=TEST_END))
    yield "la.backtest, a week", usage


def measure_http_api(data: SimulatedInput) -> Measurements:
    """Start a server on a free loopback port, and measure it on requests with `data`."""
    store_directory = data.directory / "server-store"
    command = [*LOADAHEAD_COMMAND, "serve", "--port", "0", "--store", str(store_directory)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            first_line = server.stderr.readline()
            if not (url_match := re.search(r"http://127\.0\.0\.1:\d+/", first_line)):
                raise RuntimeError(f"Expected the server's URL on stderr, got {first_line!r}.")
            with httpx2.Client(base_url=url_match[0], timeout=600, trust_env=False) as client:
                for operation, send_request in _build_requests(data, client).items():
                    with ResourceMonitor(psutil.Process(server.pid)) as monitor:
                        send_request()
                    yield operation, monitor.usage
        finally:
            server.terminate()


def _build_requests(data: SimulatedInput, client: httpx2.Client) -> dict[str, Callable[[], None]]:
    """Return a function for each operation. JSON is serialized here, so that it is not timed."""
    table, row_count = data.table, MAX_CELLS_PER_REQUEST // data.table.shape[1]
    batches = (table[start : start + row_count] for start in range(0, len(table), row_count))
    readings_bodies = [
        f'{{"country": "DE", "readings": {batch.to_json(orient="records", date_format="iso")}}}'
        for batch in batches
    ]

    def run_upload_job() -> None:
        form = {"settings": json.dumps({"forecast": True, "read_options": {"country": "DE"}})}
        files = {"load": (data.csv_path.name, data.csv_path.read_bytes())}
        job_id = client.post("jobs", data=form, files=files).raise_for_status().json()["job"]
        while (status := client.get(f"jobs/{job_id}").json())["stage"] != "done":
            time.sleep(0.1)
        # The server ignores an unknown form field, and by default a job only reads its files.
        assert "sheets" in status, f"The job produced no forecast: {status}"

    def post_json(path: str, *bodies: str) -> None:
        headers = {"Content-Type": "application/json"}
        for body in bodies:
            client.post(path, content=body, headers=headers).raise_for_status()

    return {
        "upload page: forecast, report and spreadsheet": run_upload_job,
        "POST readings, all": lambda: post_json("api/readings", *readings_bodies),
        "POST forecasts": lambda: post_json("api/forecasts", "{}"),
    }


def measure_formats(data: SimulatedInput) -> Measurements:
    """Measure the conversion of `data` to each output format."""
    for extension in ("parquet", "csv", "json", "xlsx"):
        output_path = data.directory / f"out.{extension}"
        yield f"convert to .{extension}", data.run_command("convert", "--out", output_path)


def measure_models(data: SimulatedInput) -> Measurements:
    """Measure a forecast from `data` with each model except `auto` and `chronos`."""
    for name in MODELS:
        if name not in ("auto", "chronos"):
            yield f"--model {name}", data.run_command("forecast", "--model", name)


def measure_studies(data: SimulatedInput) -> Measurements:
    """Measure each study with one seed and one test week, if `data` has more than 60 days."""
    if data.table["time"].dt.date.nunique() > 60:
        options = "--seeds", 1, "--from", TEST_START, "--to", TEST_END
        for paper in ("sun", "yuan", "mu"):
            usage = data.run_command(f"study {paper}", *options, "--folder", data.directory / paper)
            yield f"study {paper}, a week", usage


SUITES = frozendict(
    commands=measure_cli,
    python=measure_python_api,
    http=measure_http_api,
    formats=measure_formats,
    models=measure_models,
    studies=measure_studies,
)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--only", action="append", choices=INPUT_SIZES)
    arguments = parser.parse_args()
    usages = {}
    for size_name in arguments.only or INPUT_SIZES:
        with TemporaryDirectory() as directory:
            data = SimulatedInput.from_size(Path(directory), *INPUT_SIZES[size_name])
            for suite in arguments.suites:
                for operation, usage in SUITES[suite](data):
                    usages[operation, size_name] = usage
                    print(f"{size_name}; {operation}: {usage}", flush=True)
    table = pd.DataFrame(map(vars, usages.values()), pd.MultiIndex.from_tuples(usages))
    for column in table:
        print(f"\n{column}\n{table[column].unstack(sort=False).round(1).to_string()}")


if __name__ == "__main__":
    main()
