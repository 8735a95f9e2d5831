"""Backtest models on the benchmark tasks, save their forecasts, and print tables of all saved ones.

python -m benchmarks.peers DATA_DIRECTORY OUTPUT_DIRECTORY
    [--run NAME...] [--trials NAME...] [--again] [--judge NAME]

The peer libraries need the `peers` extra. Saved forecasts are reused, so `auto` can be run later
and from another environment. OpenSTEF depends on h5py: where that has no Python 3.15 wheel, it must
be built from source.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .tables import format_report
from .tasks import TASKS, ModelConfig
lazy from .chronos import configure_chronos
lazy from .mlforecast import configure_lightgbm
lazy from .openstef import configure_ensemble, configure_xgboost

# Each takes a task name, and returns None to skip the task. The lambdas defer the lazy imports, so
# a library is required only when it is run. Any other model name is one of loadahead's.
PEERS: dict[str, Callable[[str], ModelConfig | None]] = {
    "mlforecast": lambda task_name: configure_lightgbm(task_name),
    "openstef-xgboost": lambda task_name: configure_xgboost(task_name),
    "openstef-ensemble": lambda task_name: configure_ensemble(task_name),
    "chronos": lambda task_name: configure_chronos(task_name),
}


def save_backtest(model_name: str, task_name: str, data_directory: Path, output_path: Path) -> None:
    """Backtest `model_name` on `task_name`, and save its rows and CPU time to `output_path`."""
    config = PEERS[model_name](task_name) if model_name in PEERS else ModelConfig(model_name)
    if config is None:
        return
    task = TASKS[task_name]
    history = task.read_history(data_directory)
    start_time = time.process_time()
    rows = task.run_backtest(history, config)
    rows.attrs = {"seconds": time.process_time() - start_time}
    output_path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(output_path, index=False)
    print(f"{task_name}, {model_name}: {rows.attrs['seconds']:.0f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data_directory", type=Path, help="the directory of Parquet files")
    parser.add_argument("output_directory", type=Path, help="the directory of saved forecasts")
    parser.add_argument("--run", nargs="*", default=["naive", *PEERS, "auto"], metavar="NAME")
    parser.add_argument(
        "--trials", dest="task_names", nargs="+", default=list(TASKS), choices=TASKS, metavar="NAME"
    )
    parser.add_argument("--again", action="store_true", help="rerun and replace saved forecasts")
    parser.add_argument(
        "--judge",
        dest="candidate",
        default="auto",
        metavar="NAME",
        help="the model to compare with the best peer",
    )
    arguments = parser.parse_args()

    results = {}
    for task_name in arguments.task_names:
        task_directory = arguments.output_directory / task_name
        for model_name in arguments.run:
            path = task_directory / f"{model_name}.parquet"
            if arguments.again or not path.exists():
                save_backtest(model_name, task_name, arguments.data_directory, path)
        forecasts = {
            model_name: pd.read_parquet(path)
            for model_name in ("naive", *PEERS, arguments.candidate)
            if (path := task_directory / f"{model_name}.parquet").exists()
        }
        if forecasts:
            results[task_name] = forecasts
    print(format_report(results, arguments.candidate))


if __name__ == "__main__":
    main()
