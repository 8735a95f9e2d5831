"""Fit time of the papers' three methods on 31 days of 15-minute load, against `reference_lstm`.

python benchmarks/fit_speed.py DATA_DIRECTORY [--help]

Each fit runs in a new process, so the time includes compilation. It excludes imports. Each model is
then tested on the next 14 days, without a refit.
"""

import argparse
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
lazy import reference_lstm

import loadahead as la
from loadahead.arrays import Floats
from loadahead.data.durations import Duration
from loadahead.data.time_grid import DAY
from loadahead.forecasting.rolling_origin import predict_tasks, select_training_window
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.registry import create_builtin_model
from loadahead.studies.experiment import DAY_AHEAD, ONE_STEP, Experiment
from loadahead.studies.periods import Period
lazy from loadahead.models.features.daily_weather import DailyWeather
lazy from loadahead.models.features.weather_regimes import WeatherRegimes

TRAINING_DAYS, TEST_DAYS = 31, 14
METHODS = ("mkfc-bilstm", "vmd-aha-lstm", "chaos-mlp")

# Takes an experiment, a method and a protocol. Returns the forecasts and the fit time in seconds.
type Implementation = Callable[[Experiment, str, str], tuple[Floats, float]]


class FitMeasurement(NamedTuple):
    fit_seconds: float
    mape_percent: float
    peak_gigabytes: float


def run_builtin_model(experiment: Experiment, method: str, protocol: str) -> tuple[Floats, float]:
    """The `Implementation` that uses the built-in model named `method`."""
    model = create_builtin_model(method, {})
    schedule = experiment.build_schedule(experiment.periods[0], protocol)
    tasks = schedule.build_tasks(experiment.history.clock, (0.5,), 0)
    issue_time = tasks[0].issue_time
    history = select_training_window(experiment.history, issue_time, experiment.training_duration)
    start_time = perf_counter()
    state = model.fit(history.slice_as_of(issue_time), tasks[0])
    fit_seconds = perf_counter() - start_time
    return np.concatenate(list(predict_tasks(model, state, history, tasks))), fit_seconds


def run_reference_model(
    experiment: Experiment,
    method: str,
    protocol: str,
    *,
    timed_candidate_count: int,
    max_stalled_epochs: int,
) -> tuple[Floats, float]:
    """The `Implementation` that uses `reference_lstm`, which defines the keyword parameters."""
    history, period = experiment.history, experiment.periods[0]
    intervals, slots = period.get_intervals(history, TRAINING_DAYS), history.clock.slots
    load = history.get_load(intervals)
    if np.isnan(load).any():
        raise SystemExit("The reference implementation needs load without gaps. Change --start.")
    horizon_steps = 1 if protocol == ONE_STEP else slots
    problem = reference_lstm.ForecastProblem(
        load, TRAINING_DAYS * slots, horizon_steps, max_stalled_epochs
    )
    if method == "vmd-aha-lstm":
        return reference_lstm.run_vmd_aha_lstm(problem, timed_candidate_count)
    series = ScaledSeries.from_history(experiment.get_training_history(period), TRAINING_DAYS)
    regimes = WeatherRegimes.from_weather(DailyWeather.from_series(series), "mkfc", 3, "floor", 0)
    days = intervals[::slots] // slots
    day_regimes = regimes.assign_regimes(series.update_history(history), DAY * days, days)
    return reference_lstm.run_mkfc_bilstm(problem, day_regimes)


def measure_fit(
    data_directory: Path, start: str, implementation: Implementation, method: str, protocol: str
) -> FitMeasurement:
    """Run `implementation` in this process, with a test period that begins on the date `start`."""
    history = la.read(data_directory / "china_area1.parquet", country="CN")
    assert isinstance(history, la.History)
    period = Period.from_dates(start, None, TEST_DAYS, history)
    training_duration = Duration(TRAINING_DAYS * DAY, is_whole_days=True)
    experiment = Experiment(history, [period], training_duration, range(1), {}, None)
    forecasts, fit_seconds = implementation(experiment, method, protocol)
    actual = history.get_load(period.get_intervals(history))
    mape_percent = 100 * np.abs(forecasts.ravel() / actual - 1).mean()
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return FitMeasurement(fit_seconds, mape_percent, peak_gigabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--start", default="2014-07-01", help="the first test day")
    parser.add_argument("--timed", type=int, default=7, help="reference candidates to train, of 56")
    parser.add_argument(
        "--patience",
        dest="max_stalled_epochs",
        type=int,
        default=30,
        help="epochs without improvement after which the reference implementation stops",
    )
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--alone", action="store_true", help="skip the reference implementation")
    arguments = parser.parse_args()
    run_reference = partial(
        run_reference_model,
        timed_candidate_count=arguments.timed,
        max_stalled_epochs=arguments.max_stalled_epochs,
    )
    measure = partial(measure_fit, arguments.data_directory, arguments.start)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for method in arguments.methods:
            for protocol in (ONE_STEP, DAY_AHEAD):
                builtin = pool.submit(measure, run_builtin_model, method, protocol).result()
                line = (
                    f"{method}, {protocol}: {builtin.fit_seconds:.1f} s, "
                    f"MAPE {builtin.mape_percent:.3f}%, {builtin.peak_gigabytes:.2f} GB"
                )
                if method != "chaos-mlp" and not arguments.alone:
                    reference = pool.submit(measure, run_reference, method, protocol).result()
                    line += (
                        f"; reference {reference.fit_seconds:.0f} s, {reference.mape_percent:.3f}%:"
                        f" {reference.fit_seconds / builtin.fit_seconds:.1f} times"
                    )
                print(line, flush=True)


if __name__ == "__main__":
    main()
