"""Results of the public API on synthetic data match the tables in `expected/`.

After an intended numerical change, record them again and review the diff:

    LOADAHEAD_RECORD=1 python run.py test tests/regression
"""

import os
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import loadahead as la

EXPECTED_DIRECTORY = Path(__file__).parent / "expected"
# Processors differ in float32 rounding, and training amplifies the difference.
RELATIVE_TOLERANCE = float(os.environ.get("LOADAHEAD_RECORDED_TOLERANCE", "2e-3"))
SMALL_LSTM = {"units": 4, "steps": 30}
MODEL_SETTINGS = {
    "naive": {},
    "linear": {},
    "auto": {},
    "bp": SMALL_LSTM,
    "rbf": {},
    "lstm": SMALL_LSTM,
    "bilstm": SMALL_LSTM,
    "mkfc-bilstm": SMALL_LSTM | {"layers": 1},
    "chaos-mlp": {"dimension": 13, "delay": 2, "lags": 6, "units": 4},
    "aha-lstm": SMALL_LSTM | {"rounds": 0},
    "vmd-aha-lstm": SMALL_LSTM | {"rounds": 0, "modes": 2},
}


def make_readings(day_count, step="1h", seed=0, generation=0):
    """Load and temperature from 2023-01-02, with no load on the last two days."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2023-01-02")
    time = pd.date_range(start, start + pd.Timedelta(days=day_count), freq=step, inclusive="left")
    day = ((time - start) / pd.Timedelta("1D")).to_numpy()
    anomaly = np.interp(day, np.arange(day_count + 1), rng.normal(size=day_count + 1))
    temperature = 12 - 10 * np.cos(day / 58.1) - 4 * np.cos(2 * np.pi * day) + 3 * anomaly
    profile = np.where(time.day_of_week < 5, 30, 15) * np.sin(np.pi * day) ** 2
    load = 70 + profile + np.abs(temperature - 15) + rng.normal(size=len(time))
    load -= generation * np.sin(np.pi * day) ** 8
    load[day >= day_count - 2] = np.nan
    return pd.DataFrame({"time": time, "load": load.round(2), "temperature": temperature.round(1)})


def make_faulty_readings():
    table = make_readings(63, "30min")
    table.loc[[700, 2100], "load"] = [900, 0]
    table.loc[1500:1520, "load"] = 80
    table.loc[2500:2530, "load"] = np.nan
    return table


def assert_matches_recording(name, table):
    path, text = EXPECTED_DIRECTORY / f"{name}.csv", table.to_csv(index=False, lineterminator="\n")
    if "LOADAHEAD_RECORD" in os.environ:
        path.write_text(text, "utf-8")
    pd.testing.assert_frame_equal(
        pd.read_csv(StringIO(text)),
        pd.read_csv(path),
        rtol=RELATIVE_TOLERANCE,
        atol=10 * RELATIVE_TOLERANCE,
    )


@pytest.mark.parametrize("model", MODEL_SETTINGS)
def test_model_forecast_matches_recording(model):
    result = la.forecast(make_readings(44), model=model, settings=MODEL_SETTINGS[model])
    assert_matches_recording(f"model-{model}", result.table)


def test_forecast_of_long_net_load_and_its_analysis_match_recording():
    """The history is long enough, and negative often enough, to train every ensemble member."""
    history = la.read(make_readings(340, generation=120), country="DE")
    result = la.forecast(history, as_of="2023-12-05 10:00")
    explanation = result.explain()
    assert_matches_recording("forecast", result.table)
    assert_matches_recording("forecast-attribution", explanation.table)
    assert_matches_recording("forecast-weights", explanation.weights)
    assert_matches_recording("forecast-similar-days", result.similar_days())


def test_backtest_with_faulty_readings_matches_recording():
    history = la.read(make_faulty_readings(), country="CN", timezone="Asia/Shanghai")
    result = la.backtest(
        history, start="2023-02-22", end="2023-02-24", issue="10:00", model="linear"
    )
    assert_matches_recording("backtest", result.table)
    assert_matches_recording("backtest-scores", result.scores.reset_index())
    assert_matches_recording("backtest-faults", history.faults)


def test_fleet_forecast_matches_recording():
    tables = {"north": make_readings(30), "south": make_readings(29, seed=1, generation=120)}
    fleet = pd.concat(table.assign(series=name) for name, table in tables.items())
    assert_matches_recording("fleet", la.forecast(fleet, model="linear").table)


def test_daily_store_runs_match_recording(tmp_path):
    table, store = make_readings(46), tmp_path / "store"
    for end in ("2023-02-12", "2023-02-13", "2023-02-14"):
        la.forecast(table.assign(load=table["load"].where(table["time"] < end)), store=store)
    issued = la.issued(store)
    assert_matches_recording("store", issued.table.drop(columns="created_at"))
    assert_matches_recording("store-scores", issued.scores.reset_index())
