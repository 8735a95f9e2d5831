"""Daily forecasts from a store of China area 1, with one process per run.

python -m benchmarks.store DATA_DIRECTORY [--issue 00:00] [--days 30]
"""

import argparse
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import loadahead as la

QUANTILE_COLUMNS = ["p10", "forecast", "p90"]
FIRST_DAY = pd.Timestamp("2014-12-01")
STORE_NAME = "store"


def prepare_run(
    table: pd.DataFrame, directory: Path, start: pd.Timestamp, issue_time: pd.Timestamp
) -> list[str]:
    """Write one run's input to `directory`, and return the command that forecasts from it.

    The input has the load in `table` from `start` until `issue_time`, and two more days of weather.
    """
    input_path = directory / "new.parquet"
    rows = table[table["time"].between(start, issue_time + pd.Timedelta("2D"), "left")]
    rows.assign(load=rows["load"].where(rows["time"] < issue_time)).to_parquet(input_path)
    command = [sys.executable, "-m", "loadahead", "forecast", str(input_path)]
    return [*command, "--country", "CN", "--store", str(directory / STORE_NAME)]


def run_command(command: list[str]) -> float:
    """Run `command`, and return the elapsed seconds."""
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_daily_runs(table: pd.DataFrame, directory: Path, issue: str, day_count: int) -> None:
    """Forecast `day_count` days at the time of day `issue`, and compare them with a backtest."""
    store_directory, day = directory / STORE_NAME, pd.Timedelta("1D")
    first_issue_time = FIRST_DAY - (day - pd.Timedelta(f"{issue}:00")) % day
    times = [table["time"][0], *pd.date_range(first_issue_time, periods=day_count)]
    seconds = [run_command(prepare_run(table, directory, *span)) for span in pairwise(times)]
    issued = la.issued(store_directory).table
    last_day = FIRST_DAY + (day_count - 1) * day
    backtest = la.backtest(la.read(table, country="CN"), start=FIRST_DAY, end=last_day, issue=issue)
    stored_quantiles = issued[issued["asked"]][QUANTILE_COLUMNS].to_numpy()
    differences = np.abs(stored_quantiles / backtest.table[QUANTILE_COLUMNS].to_numpy() - 1)
    store_bytes = sum(path.stat().st_size for path in store_directory.rglob("*"))
    print(
        f"First run {seconds[0]:.1f} s; later runs: median {np.median(seconds[1:]):.1f} s, "
        f"maximum {max(seconds[1:]):.1f} s. Store size {store_bytes / 1e6:.1f} MB. "
        f"Maximum relative difference from the backtest {differences.max():.0e}."
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--issue", default="00:00")
    parser.add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    table = pd.read_parquet(arguments.data_directory / "china_area1.parquet")
    with TemporaryDirectory() as directory:
        measure_daily_runs(table, Path(directory), arguments.issue, arguments.days)


if __name__ == "__main__":
    main()
