"""The flags that select a forecast's period, and the exit status of a lost feed."""

import pandas as pd
import pytest
from helpers import make_load_table, mask_load_from, snapshot_directory
from typer.testing import CliRunner

from loadahead.cli.app import app

# The readings end on 19 February.
READINGS = make_load_table()[["time", "load"]]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_forecast(table, flags=""):
    table.to_csv("load.csv", index=False)
    command = f"forecast load.csv --model naive --workers 1 --out out.csv {flags}"
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_days_and_data_delay_select_rows_of_sheet():
    result = run_forecast(READINGS, "--days 2024-02-21..2024-02-22 --data-delay 34h --layout days")
    assert result.exit_code == 0
    sheet = pd.read_csv("out.csv")
    assert list(sheet["date"]) == ["2024-02-21", "2024-02-22"]
    assert "no load for" not in result.stderr


@pytest.mark.parametrize(
    ("table", "flags", "expected_status"),
    [
        (READINGS, "--as-of 2024-02-26", 0),
        (READINGS, "--as-of 2024-02-27", 3),
        (READINGS, "--as-of 2024-02-27 --data-delay 2d", 0),
        (READINGS.assign(load=READINGS["load"].mask(READINGS.index > 800, 77.7)), "", 3),
        (READINGS.assign(load=READINGS["load"].mask(READINGS.index > 800, 0)), "", 0),
        (pd.concat([READINGS.assign(series="a"), READINGS[:800].assign(series="b")]), "", 3),
    ],
)
def test_exit_status_is_3_after_week_without_valid_reading(table, flags, expected_status):
    result = run_forecast(table, flags)
    assert result.exit_code == expected_status
    assert ("no valid reading" in result.stderr) == bool(expected_status)
    assert pd.read_csv("out.csv")["forecast"].count() >= 24


def test_as_of_far_in_future_leaves_store_unchanged(tmp_path):
    run_forecast(mask_load_from(READINGS, "2024-02-18"), "--store grid")
    expected = snapshot_directory(tmp_path / "grid")
    result = run_forecast(READINGS, "--store grid --as-of 2924-02-19")
    assert (result.exit_code, "in the future" in result.stderr) == (1, True)
    assert snapshot_directory(tmp_path / "grid") == expected
