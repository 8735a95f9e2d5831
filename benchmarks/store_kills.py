"""Kill commands while they write to a store, and check that nothing is lost.

python -m benchmarks.store_kills DATA_DIRECTORY [--kills 50]
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import loadahead as la

FORMAT_1_STORE = Path(__file__).parents[1] / "tests" / "store" / "format-1" / "store"


def read_state(store: Path) -> tuple[str, str, int]:
    """Return the data and the issued forecasts of `store` as CSV, and its revision count."""
    issued = la.issued(store).table[["time", "issued_at", "forecast"]]
    data = la.convert(la.read(store=store)).table
    return data.to_csv(), issued.to_csv(), len(la.Store(store).log())


def run_command(arguments: list[str], store: Path, kill_delay: float | None) -> float:
    """Run a command, and kill it `kill_delay` seconds after it first adds a file to `store`.

    Returns:
        The seconds from the first to the last change in the store's list of files.
    """
    command = [sys.executable, "-m", "loadahead", *arguments, str(store)]
    names, change_times = os.listdir(store / "files"), []  # noqa: PTH208
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        if (current_names := os.listdir(store / "files")) != names:  # noqa: PTH208
            names = current_names
            change_times.append(time.perf_counter())
        if change_times and kill_delay and time.perf_counter() > change_times[0] + kill_delay:
            process.kill()
    assert kill_delay or process.returncode == 0
    return change_times[-1] - change_times[0] if change_times else 0


def prepare_scenarios(table: pd.DataFrame, directory: Path) -> dict[str, tuple[Path, list[str]]]:
    """Return the initial store and the command of each scenario, by name."""
    store, new_path = directory / "initial", directory / "new.parquet"
    table = table.dropna(subset="load")
    la.forecast(table[:-192], model="naive", store=store)
    la.forecast(table[-192:-96], model="naive", store=store)
    table[-192:].eval("load = 1.01 * load").to_parquet(new_path)
    return {
        "ingest": (store, ["convert", str(new_path), "--store"]),
        "forecast": (store, ["forecast", "--horizon=2d", "--model=naive", "--store"]),
        "undo": (store, ["store", "undo"]),
        "remove": (store, ["store", "remove", "--from=2013-01-01", "--to=2013-12-31"]),
        "migration": (FORMAT_1_STORE, ["store", "remove", "--only=south"]),
    }


def check_kills(table: pd.DataFrame, directory: Path, kill_count: int) -> None:
    """Require each killed command to leave the state before or after it, and a rerun to finish."""
    scenarios, rng = prepare_scenarios(table, directory), np.random.default_rng(0)
    expected, outcomes = {}, Counter[tuple[str, str]]()
    for name, (initial, arguments) in scenarios.items():
        store = shutil.copytree(initial, directory / name)
        write_seconds = run_command(arguments, store, None)
        expected[name] = read_state(initial), read_state(store), write_seconds
    for index, name in enumerate(islice(cycle(scenarios), kill_count)):
        (initial, arguments), (before, after, write_seconds) = scenarios[name], expected[name]
        store = shutil.copytree(initial, directory / str(index))
        # Skewed to the start, because deleting files after the commit may take most of the time.
        run_command(arguments, store, 1e-6 + 1.3 * write_seconds * rng.uniform() ** 3)
        is_committed = (state := read_state(store)) == after
        if not is_committed:
            assert state == before, name
            run_command(arguments, store, None)
            assert read_state(store) == after, name
        outcomes[name, "after the commit" if is_committed else "before the commit"] += 1
    print(f"{kill_count} kills lost nothing.\n{pd.Series(outcomes).unstack(fill_value=0)}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    arguments = parser.parse_args()
    table = pd.read_parquet(arguments.data_directory / "china_area1.parquet")
    with TemporaryDirectory() as directory:
        check_kills(table, Path(directory), arguments.kills)


if __name__ == "__main__":
    main()
