"""End-to-end run time of loadahead and its peers. Their processes alternate within one run.

python -m benchmarks.peer_speed DATA_DIRECTORY [SUITE...] [--chronos-every 1d] [--runs 5]

The suites are start, first, backtest and fleet. All except start need the `peers` extra.
The suite first runs OpenSTEF; see `benchmarks.peers` for its h5py requirement.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ..measure import LOADAHEAD_COMMAND, ResourceUsage, measure_command
from ..peers.tables import compute_nmae, select_common_rows

OPENSTEF_COMMAND = (sys.executable, "-m", "benchmarks.peer_speed.openstef")
MLFORECAST_COMMAND = (sys.executable, "-m", "benchmarks.peer_speed.mlforecast")
FLEET_MODELS = ("pretrained", "linear")
MLFORECAST_PRESETS = ("plain", "tuned")
# The fleet's issue dates are evenly spaced between these.
FLEET_PERIOD = ("2024-01-23", "2024-12-06")

type CommandsByName = Mapping[str, Sequence[object]]


def compare_commands(title: str, repetitions: Iterable[CommandsByName]) -> None:
    """Run the commands of each repetition, and print a table under `title`.

    The table has each command's median time, its ratio to the first command's, and peak memory.
    """
    usages: dict[str, list[ResourceUsage]] = defaultdict(list)
    for commands in repetitions:
        for name, command in commands.items():
            usages[name].append(measure_command(*command))
    seconds = pd.DataFrame({name: [run.seconds for run in runs] for name, runs in usages.items()})
    table = seconds.agg(["median", "min", "max"]).T
    table["ratio"] = table["median"] / table["median"].iloc[0]
    table["MB"] = [round(max(run.megabytes for run in runs)) for runs in usages.values()]
    print(f"\n{title}, seconds\n{table.round(3)}", flush=True)


def compare_startup() -> None:
    """Compare the start-up time of loadahead with the import time of pandas."""
    commands = {
        "import pandas": (sys.executable, "-c", "import pandas"),
        "import loadahead": (sys.executable, "-c", "import loadahead"),
        "loadahead --help": (*LOADAHEAD_COMMAND, "--help"),
    }
    compare_commands("Start-up", [commands] * 21)


def compare_first_forecast(data_directory: Path, output_directory: Path, run_count: int) -> None:
    """Compare `auto` and `pretrained` with OpenSTEF on a fit and one forecast of China area 1."""
    input_path = data_directory / "china_area1.parquet"
    output_path = output_directory / "out.parquet"
    forecast = (*LOADAHEAD_COMMAND, "forecast", input_path, "--country", "CN", "--out", output_path)
    openstef = (*OPENSTEF_COMMAND, input_path, output_path)
    pretrained = (*forecast, "--model", "pretrained")
    commands = {"auto": forecast, "pretrained": pretrained, "OpenSTEF": openstef}
    lean = {"OpenSTEF, lean": (*openstef, "--lean", "--threads")}
    threaded = {"OpenSTEF, threads": (*openstef, "--threads")}
    compare_commands("First forecast", [commands | threaded | lean] * run_count)


def compare_backtest(
    data_directory: Path, output_directory: Path, chronos_every: str, precision: str
) -> None:
    """Compare `auto` and `pretrained` with Chronos-2 on a one-year backtest of China area 1.

    `chronos_every` is the interval between the issue times of Chronos. Its time per forecast is
    constant, so the time for a year can be extrapolated from a subsample.
    """
    backtest = (
        *(*LOADAHEAD_COMMAND, "backtest", data_directory / "china_area1.parquet"),
        *("--country", "CN", "--from", "2014-01-01", "--to", "2014-12-31"),
    )
    chronos = ("--model", "chronos", "--set", f"precision={precision}", "--every", chronos_every)
    options = {"auto": (), "pretrained": ("--model", "pretrained"), "Chronos-2": chronos}
    paths = {name: output_directory / f"{name}.parquet" for name in options}
    commands = {name: (*backtest, "--out", paths[name], *options[name]) for name in options}
    compare_commands("One-year backtest", [commands])
    tables = {name: pd.read_parquet(path) for name, path in paths.items()}
    for name, rows in select_common_rows(tables).items():
        issue_count = tables[name]["issued_at"].nunique()
        print(f"{name}: {issue_count} forecasts; nMAE on the common days {compute_nmae(rows):.3f}%")


def compare_fleet(data_directory: Path, output_directory: Path, run_count: int) -> None:
    """Compare `FLEET_MODELS` with mlforecast on day-ahead forecasts of the US fleet."""
    input_path, names = data_directory / "us_fleet.parquet", [*FLEET_MODELS, *MLFORECAST_PRESETS]
    dates = pd.date_range(*FLEET_PERIOD, periods=run_count).strftime("%F")
    paths = {
        (name, date): output_directory / f"{name} {date}.parquet"
        for name in names
        for date in dates
    }
    forecast = (*LOADAHEAD_COMMAND, "forecast", input_path, "--country", "US")

    def build_commands(date: str) -> CommandsByName:
        commands: dict[str, Sequence[object]] = {
            name: (*forecast, "--model", name, "--as-of", date, "--out", paths[name, date])
            for name in FLEET_MODELS
        }
        for preset in MLFORECAST_PRESETS:
            peer_arguments = input_path, paths[preset, date], date, preset
            commands[f"mlforecast, {preset}"] = (*MLFORECAST_COMMAND, *peer_arguments)
        return commands

    compare_commands("Day-ahead forecast of a fleet", map(build_commands, dates))
    flags = _read_fleet_column(data_directory / "us_fleet_flags.parquet", "flag")
    actual = _read_fleet_column(input_path, "load").drop(flags.index, errors="ignore")
    forecasts = {
        name: pd.concat(_read_fleet_column(paths[name, date], "forecast") for date in dates)
        for name in names
    }
    rows = pd.DataFrame(forecasts).join(actual, how="inner").dropna()
    maes = rows[names].sub(rows["load"], axis=0).abs().groupby("series").mean()
    nmaes = 100 * maes.div(rows["load"].abs().groupby("series").mean(), axis=0)
    print(f"nMAE in % over {len(nmaes)} series, on unflagged readings")
    print(nmaes.agg(["mean", "median"]).round(2))


def _read_fleet_column(path: Path, column: str) -> pd.Series:
    """Read `column` from the Parquet file `path`, indexed by series name and UTC time."""
    table = pd.read_parquet(path).astype({"series": "str"})
    table["time"] = pd.to_datetime(table["time"], utc=True)
    return table.set_index(["series", "time"])[column]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("suites", nargs="*", default=["start", "first", "backtest", "fleet"])
    parser.add_argument("--chronos-every", default="1d")
    parser.add_argument(
        "--chronos-precision", default="float32", help="or bfloat16, if it is faster"
    )
    parser.add_argument("--runs", type=int, default=5, help="of the suites first and fleet")
    arguments = parser.parse_args()
    with TemporaryDirectory() as output_directory:
        directories = arguments.data_directory, Path(output_directory)
        suites: dict[str, Callable[[], None]] = {
            "start": compare_startup,
            "first": lambda: compare_first_forecast(*directories, arguments.runs),
            "backtest": lambda: compare_backtest(
                *directories, arguments.chronos_every, arguments.chronos_precision
            ),
            "fleet": lambda: compare_fleet(*directories, arguments.runs),
        }
        for name in arguments.suites:
            suites[name]()


if __name__ == "__main__":
    main()
