"""What a run with invalid or unusual input changes in a store, and what it reports."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table, snapshot_directory
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli.app import app

FULL_TABLE = make_load_table("2024-02-01", 34)
LOAD_TABLE = FULL_TABLE[["time", "load"]]
WEATHER_TABLE = FULL_TABLE[["time", "temperature"]]
STORED_COUNT = 24 * 28
# A correction of the last stored day, and one new day.
REVISED_ROWS = LOAD_TABLE[STORED_COUNT - 24 : STORED_COUNT + 24].eval("load = 1.1 * load")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A working directory with the store `grid` and the file `new.csv`."""
    monkeypatch.chdir(tmp_path)
    la.read(FULL_TABLE[:STORED_COUNT], store="grid")
    REVISED_ROWS.to_csv("new.csv", index=False)


def run_command(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def run_forecast(*sources, **read_options):
    history = la.read(*sources, store="grid", **read_options)
    return la.forecast(history, model="naive", store="grid")


def get_first_mae(scores):
    return pd.Series(scores["value"]).xs("mae", level="score").iloc[0]


@pytest.mark.parametrize(
    "command",
    [
        "forecast --model lineer",
        "forecast --horizon 7",
        "forecast --as-of today",
        "forecast --as-of 2024-03-01T00:00Z",
        "forecast --workers 0",
        "forecast --train 3d",
        "forecast --load nothing",
        "backtest --from 2024-02-28 --to 2024-02-20",
        "backtest --from 2023-02-20 --to 2024-02-28",
        "backtest --from 2024-02-28T10:00 --to 2024-02-28",
        "study mu --seeds 0",
    ],
)
def test_rejected_command_neither_changes_nor_creates_store(tmp_path, command):
    snapshot = snapshot_directory(tmp_path)
    for store in ("grid", "absent"):
        assert run_command(f"{command} new.csv --store {store}").exit_code == 1
    assert snapshot_directory(tmp_path) == snapshot
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize("as_of", ["today", "2024-03-01T00:00Z"])
def test_rejected_python_call_neither_changes_nor_creates_store(tmp_path, as_of):
    snapshot = snapshot_directory(tmp_path)
    cases = [(REVISED_ROWS, "grid"), (la.read(REVISED_ROWS), "grid"), (REVISED_ROWS, "absent")]
    for source, store in cases:
        with pytest.raises(la.InputError):
            la.forecast(source, as_of=as_of, store=store)
    assert snapshot_directory(tmp_path) == snapshot


def test_store_changes_are_reported_even_if_forecast_fails():
    command = "forecast new.csv --model naive --store"
    stderr = run_command(f"{command} grid --as-of 2024-02-02").stderr
    assert "gained 24 readings" in stderr
    assert "replaced by new values: 24" in stderr
    assert "The earliest issue time is 2024-02-07 01:00" in stderr
    assert "new store" in run_command(f"{command} absent").stderr
    with pytest.raises(la.InputError, match="replaced by new values: 48"):
        la.forecast(LOAD_TABLE, as_of="2024-02-02", model="naive", store="grid")
    assert run_command(f"{command} grid").stderr.count("replaced") == 1


def test_renamed_weather_column_is_rejected_unless_both_names_are_present():
    weather = WEATHER_TABLE.assign(temp=WEATHER_TABLE["temperature"])[STORED_COUNT:]
    with pytest.raises(la.InputError, match=r"'temp'.*'temperature'"):
        la.read(weather=weather[["time", "temp"]], store="grid")
    assert len(la.read(weather=weather, store="grid").covariates) == 2


def test_discontinued_covariate_does_not_degrade_later_forecasts():
    run_forecast(weather=WEATHER_TABLE[STORED_COUNT:][:24].assign(gauge=np.arange(24)))
    result = run_forecast(LOAD_TABLE[STORED_COUNT:][:48], weather=WEATHER_TABLE)
    assert set(result.table["degraded"]) == {""}
    assert "few past days of gauge" in " ".join(result.notes)


def test_scores_after_unit_change_are_in_new_unit():
    def compute_issued_and_backtest_mae(history):
        backtest = la.backtest(history, start="2024-02-29", end="2024-03-02", model="naive")
        return np.array([get_first_mae(la.issued("grid").scores), get_first_mae(backtest.scores)])

    for new_count in (0, 24, 48):
        run_forecast(LOAD_TABLE[: STORED_COUNT + new_count])
    history = la.read(LOAD_TABLE[: STORED_COUNT + 72], store="grid")
    original_mae = compute_issued_and_backtest_mae(history)
    rescaled_rows = LOAD_TABLE[STORED_COUNT + 24 : STORED_COUNT + 72].eval("load = 1000 * load")
    history = la.read(rescaled_rows, store="grid", force=True)
    assert compute_issued_and_backtest_mae(history) == pytest.approx(1000 * original_mae)
