"""Series whose load has been zero for over a week."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUANTILE_COLUMNS, MeanModel, assert_same_quantiles, make_load_table

import loadahead as la
from loadahead.forecasting.diagnostics import is_lost_feed_warning

# The readings end on 18 March.
LOAD_TABLE = make_load_table(days=70)[["time", "load"]]


def switch_off(start, end="2025", load=0.0, table=LOAD_TABLE):
    return table.assign(load=table["load"].mask(table["time"].between(start, end, "left"), load))


def assert_zero_and_degraded(table):
    assert (table[QUANTILE_COLUMNS] == 0).all(axis=None)
    assert table["degraded"].str.contains("switched off").all()


@pytest.mark.parametrize(
    "history",
    [
        la.read(switch_off("2024-03-10")),
        la.read(switch_off("2024-01-25 11:00")),
        la.read(switch_off("2024-03-08"), clean=False),
        la.read(
            switch_off("2024-03-08", load=pd.Series(np.random.default_rng(0).normal(size=1680)))
        ),
    ],
)
def test_every_model_forecasts_zero_for_day_after_last_reading(history):
    result = la.forecast(history, model=["auto", "naive", "lstm", MeanModel()])
    assert set(result.table["time"].dt.day) == {18}
    assert_zero_and_degraded(result.table)
    assert not any(map(is_lost_feed_warning, result.messages))


def test_report_and_risk_of_switched_off_series(tmp_path):
    table = switch_off("2024-02-01", table=make_load_table(days=36))
    table.loc[table["time"] >= "2024-02-12", "load"] = None
    result = la.forecast(table)
    assert result.risk(10).chance == 0
    result.report(tmp_path / "page.html", limit=10)
    assert "switched off" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_zeros_in_future_are_not_readings(set_wall_clock):
    set_wall_clock("2024-03-05 09:00")
    table = la.forecast(la.read(switch_off("2024-03-05"), country="DE"), model="naive").table
    assert table["time"].iloc[-1] == pd.Timestamp("2024-03-06 23:00")
    assert (table["forecast"] > 0).all()
    assert set(table["degraded"]) == {""}


def test_one_zero_before_long_gap_is_lost_feed():
    table = switch_off("2024-03-01")[: 53 * 24 + 2]
    result = la.forecast(table, as_of="2024-03-12", model="naive")
    assert (result.table["forecast"] > 0).all()
    assert any(map(is_lost_feed_warning, result.messages))


def test_switched_off_series_of_fleet_is_not_retired(tmp_path):
    tables = {"on": LOAD_TABLE, "off": switch_off("2024-02-01 11:00")}
    result = la.forecast(pd.concat(tables, names=["series"]), model="naive", workers=1)
    assert not result.skipped
    assert_zero_and_degraded(result.table.query("series == 'off'"))
    result.report(tmp_path / "page.html")


def test_backtest_is_zero_from_eighth_day_until_load_returns_and_equals_stored_runs(tmp_path):
    table = switch_off("2024-03-01", "2024-03-11")
    backtest = la.backtest(table, start="2024-03-07", end="2024-03-13", model="linear").table
    is_off = backtest["time"].between("2024-03-09", "2024-03-12", "left")
    assert_zero_and_degraded(backtest[is_off])
    assert (backtest.loc[~is_off, "forecast"] > 0).all()
    for issue_time, rows in backtest.groupby("issued_at"):
        readings = table[table["time"] < issue_time]
        result = la.forecast(readings, as_of=issue_time, model="linear", store=tmp_path)
        assert_same_quantiles(result.table, rows)
        assert list(result.table["degraded"]) == list(rows["degraded"])


def test_backtest_within_switch_off_is_zero():
    table = switch_off("2024-02-20")
    assert_zero_and_degraded(la.backtest(table, start="2024-03-07", end="2024-03-09").table)
