"""Forecast time for `us_fleet` on one process, on two and on a Dask cluster, and for copies of it.

python -m benchmarks.fleet DATA_DIRECTORY [--model linear] [--copies 10]

Each run is a complete command. One of the cluster's two workers is killed during its second run.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil
from distributed import LocalCluster

from loadahead.parallel.processes import THREAD_LIMITS

QUANTILE_COLUMNS = ["p10", "forecast", "p90"]
POLL_INTERVAL_SECONDS = 0.25


@dataclass
class ForecastRunner:
    """Runs `loadahead forecast` with `model`, and compares each output with the first one."""

    output_path: Path
    model: str
    first_output: pd.DataFrame | None = None

    def run_forecast(
        self,
        title: str,
        input_path: Path,
        *options: str,
        on_poll: Callable[[float], None] | None = None,
        environment: Mapping[str, str] = frozendict(),
    ) -> float:
        """Print the time and memory of one command, and return the time in seconds.

        Args:
            title: The label of the printed line.
            input_path: The fleet's file.
            options: Additional command-line arguments.
            on_poll: Called with the elapsed seconds at each poll of the running command.
            environment: Additional environment variables.
        """
        command = [sys.executable, "-m", "loadahead", "forecast", str(input_path), *options]
        command += ["--country", "US", "--model", self.model, "--out", str(self.output_path)]
        peak_bytes: dict[int, int] = {}  # By process ID.
        start_time = time.perf_counter()
        process = psutil.Popen(
            command, env={**os.environ, **environment}, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                for sampled in (process, *process.children()):
                    resident_bytes = sampled.memory_info().rss
                    peak_bytes[sampled.pid] = max(peak_bytes.get(sampled.pid, 0), resident_bytes)
            if on_poll:
                on_poll(time.perf_counter() - start_time)
            time.sleep(POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start_time
        assert process.returncode == 0, f"{command} exited with status {process.returncode}"
        output = pd.read_parquet(self.output_path)
        if self.first_output is None:
            self.first_output = output
        expected = self.first_output[QUANTILE_COLUMNS]
        max_difference = (output[QUANTILE_COLUMNS][: len(expected)] - expected).abs().max().max()
        main_megabytes = peak_bytes.pop(process.pid) / 1e6
        worker_megabytes = max(peak_bytes.values(), default=0) / 1e6
        print(
            f"{title}: {output['series'].nunique()} series in {seconds:.1f} s, "
            f"{main_megabytes:.0f} MB, largest worker {worker_megabytes:.0f} MB, "
            f"maximum difference from the first run {max_difference:g}",
            flush=True,
        )
        return seconds


def run_on_cluster(runner: ForecastRunner, input_path: Path) -> None:
    """Forecast `input_path` twice on a local cluster, and kill a worker halfway through run 2."""
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        options = "--cluster", cluster.scheduler_address
        first_run_seconds = runner.run_forecast("Dask", input_path, *options)
        pids_to_kill = [cluster.workers[0].pid]

        def kill_worker(elapsed_seconds: float) -> None:
            if pids_to_kill and elapsed_seconds > first_run_seconds / 2:
                psutil.Process(pids_to_kill.pop()).kill()

        runner.run_forecast("Dask, one worker killed", input_path, *options, on_poll=kill_worker)
        assert not pids_to_kill, "The run ended before the worker was killed."


def write_copies(input_path: Path, output_path: Path, copy_count: int) -> None:
    """Write to `output_path` a fleet with `copy_count` copies of each series in `input_path`."""
    table = pd.read_parquet(input_path).astype({"series": "str"})
    copies = (table.assign(series=table["series"] + f" {index}") for index in range(copy_count))
    pd.concat(copies).to_parquet(output_path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--model", default="linear")
    parser.add_argument("--copies", type=int, default=10)
    arguments = parser.parse_args()
    input_path = arguments.data_directory / "us_fleet.parquet"
    with TemporaryDirectory() as directory:
        runner = ForecastRunner(Path(directory, "out.parquet"), arguments.model)
        serial_seconds = runner.run_forecast(
            "One thread",
            input_path,
            "--workers",
            "1",
            environment=dict.fromkeys(THREAD_LIMITS, "1"),
        )
        parallel_seconds = runner.run_forecast("Two workers", input_path, "--workers", "2")
        print(f"Two workers give {serial_seconds / parallel_seconds:.2f} times the throughput.")
        if arguments.copies > 1:
            copies_path = Path(directory, "copies.parquet")
            write_copies(input_path, copies_path, arguments.copies)
            copies_seconds = runner.run_forecast("Copies", copies_path, "--workers", "2")
            print(f"The copies take {copies_seconds / parallel_seconds:.1f} times as long.")
        # This runs last, because Dask leaves its settings in the environment.
        run_on_cluster(runner, input_path)


if __name__ == "__main__":
    main()
