"""Synthetic data, model settings and assertions that the tests share."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import loadahead as la
from loadahead.data.synthetic import simulate_town
from loadahead.forecasting import schedule
from loadahead.models.networks.recursive_model import RecursiveModel
from loadahead.models.registry import MODELS, create_builtin_model

QUANTILE_COLUMNS = ["p10", "forecast", "p90"]
BENCH_DIRECTORY = Path(__file__).parents[2] / "shared" / "bench" / "data"

# Small networks with little search, but with enough training to affect a forecast.
FAST_SETTINGS = {"units": 4, "layers": 1, "steps": 30, "rounds": 0, "modes": 2}
FAST_SETTINGS |= {"dimension": 13, "delay": 2, "lags": 6, "generations": 2, "max_centers": 16}

# The defaults under the `reduce_training_steps` fixture.
REDUCED_TRAINING_SETTINGS = {
    "kernel_steps": 2,
    "kernel_steps_long_history": 2,
    "response_max_steps": 40,
    "prior_weight_days": 1000,  # So that an undertrained member keeps some weight.
    "huber_refit_count": 5,
    "generations": 2,
    "max_centers": 16,
}

# Chronos needs an extra and a checkpoint, so it is tested separately.
TESTED_MODELS = {
    name: create_builtin_model(name, REDUCED_TRAINING_SETTINGS | FAST_SETTINGS)
    for name in MODELS
    if name != "chronos"
}
# The names of the models that implement a published method.
PAPERS = ("mkfc-bilstm", "chaos-mlp", "vmd-aha-lstm")
NETWORKS = [name for name, model in TESTED_MODELS.items() if isinstance(model, RecursiveModel)]

parametrize_models = pytest.mark.parametrize("model", TESTED_MODELS.values(), ids=TESTED_MODELS)
requires_bench_data = pytest.mark.skipif(
    not BENCH_DIRECTORY.is_dir(), reason="the benchmark data is not available"
)


def parametrize_model_cases(argument_names, cases, all_cases_for=()):
    """Parametrize a test over `model` and `argument_names`, whose values are `cases`.

    Networks other than `bp` and those named in `all_cases_for` run the first case only. They share
    their base class with `bp`, and each new array shape takes seconds to compile.
    """
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    parameter_sets = [
        pytest.param(model, *case, id=f"{name}-{index}")
        for name, model in TESTED_MODELS.items()
        for index, case in enumerate(cases)
        if index == 0 or name not in NETWORKS or name in ("bp", *all_cases_for)
    ]
    return pytest.mark.parametrize(f"model, {argument_names}", parameter_sets)


def make_load_table(start="2024-01-08", days=42, step="1h", **options):
    """Simulate a table of `time`, `load` and `temperature`."""
    return simulate_town(date.fromisoformat(start), days, step=step, **options)


def mask_load_from(table, time):
    """Return `table` with NaN load from `time` on, and its weather unchanged."""
    return table.assign(load=table["load"].where(table["time"] < time))


def make_ramp(start="2024-01-01", periods=48, step="1h", zone=None):
    """Make a table in which each load equals its row index."""
    times = pd.date_range(start, periods=periods, freq=step, tz=zone)
    return pd.DataFrame({"time": times, "load": np.arange(periods, dtype=float)})


def make_alternating_load(start="2024-03-13", days=3, step="1h", zone=None):
    """Make whole days of distinct loads that alternate between low and high."""
    end = pd.Timestamp(start) + pd.Timedelta(days=days)
    times = pd.date_range(start, end, freq=step, tz=zone, inclusive="left")
    rows = np.arange(len(times))
    return pd.DataFrame({"time": times, "load": 1000 + 9000 * (rows % 2) + rows / 4})


def make_weather_vintages(table, every="12h", horizon="3D", seed=1):
    """Make forecasts of the temperature in `table`, each with its issue time and a random bias."""
    rng = np.random.default_rng(seed)
    vintages = []
    for issued_at in pd.date_range(table["time"].iloc[0], table["time"].iloc[-1], freq=every):
        rows = table.loc[table["time"].between(issued_at, issued_at + pd.Timedelta(horizon))]
        temperature = rows["temperature"] + rng.normal(scale=0.7)
        vintages.append(
            pd.DataFrame({"time": rows["time"], "issued_at": issued_at, "temperature": temperature})
        )
    return pd.concat(vintages, ignore_index=True)


def format_lines(table, header, row_format, later="0s"):
    """Return the text of a file with `header` and one line for each reading of `table`.

    `row_format` is a format string or a function. It receives the load as `v`, and as `t` the
    timezone-naive time plus the offset `later`.
    """
    times = table["time"].dt.tz_localize(None) + pd.Timedelta(later)
    format_row = row_format if callable(row_format) else row_format.format
    lines = [format_row(t=time, v=load) for time, load in zip(times, table["load"], strict=True)]
    return "\n".join([header, *lines] if header else lines) + "\n"


def requires_weather(model):
    """Return whether `model` clusters days by weather, and so cannot run without it."""
    return hasattr(model, "clusters")


def assert_same_quantiles(actual, expected, rtol=1e-7):
    """Assert that two forecast tables have the same `QUANTILE_COLUMNS`."""
    np.testing.assert_allclose(actual[QUANTILE_COLUMNS], expected[QUANTILE_COLUMNS], rtol=rtol)


def assert_history_equals(history, table):
    """Assert that `history` has exactly the times and loads of `table`."""
    assert list(history.load.index) == list(table["time"])
    np.testing.assert_array_equal(history.load, table["load"])


def compute_nmae(forecast, truth):
    """Return the MAE of the table `forecast` over the mean absolute load in the table `truth`."""
    rows = forecast.merge(truth, on="time")
    assert len(rows) == len(forecast)
    return (rows["forecast"] - rows["load"]).abs().mean() / rows["load"].abs().mean()


def fit_forecaster(model, history, horizon="1d"):
    """Fit the network model `model` at the end of `history`, and return its forecaster."""
    history = history if isinstance(history, la.History) else la.read(history)
    forecast_schedule = schedule.build_forecast_schedule(
        history, None, schedule.parse_horizon(horizon)
    )
    task = forecast_schedule.build_tasks(history.clock, (0.5,), 0)[0]
    return model.fit(history.slice_as_of(task.issue_time), task).parameters.forecaster


def snapshot_directory(directory):
    """Return the contents of each file under `directory` by relative path, except lock files."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(directory): path.read_bytes() for path in paths}


class MeanModel:
    """A user-defined model that predicts the mean load, and records each history it receives."""

    def __init__(self):
        self.calls = []

    def fit(self, history, task):
        self.calls.append(("fit", history))
        return history.load.mean()

    def update(self, state, history):
        self.calls.append(("update", history))
        return history.load.mean()

    def predict(self, state, task):
        return np.full(len(task.times), state)


class UnbatchedModel:
    """Wraps a model without its capabilities, so that it receives one issue time at a time."""

    def __init__(self, model):
        self.fit, self.update, self.predict = model.fit, model.update, model.predict
