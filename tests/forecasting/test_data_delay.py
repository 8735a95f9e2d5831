"""Forecasts and backtests of readings that arrive late."""

import pandas as pd
import pytest
from helpers import (
    TESTED_MODELS,
    MeanModel,
    UnbatchedModel,
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
)

import loadahead as la

LOAD_TABLE = make_load_table(days=49)
READINGS, VINTAGES = LOAD_TABLE[["time", "load"]], make_weather_vintages(LOAD_TABLE)
PERIOD = {"start": "2024-02-20", "end": "2024-02-23", "issue": "13:00"}


def test_model_receives_delayed_readings_and_current_weather():
    model, history = MeanModel(), la.read(READINGS, weather=VINTAGES)
    result = la.backtest(history, model=model, data_delay="30h", **PERIOD)
    assert len(model.calls) == 4
    for _, known in model.calls:
        issue_time = known.clock.to_timestamp(known.as_of)
        assert known.load.index[-1] == issue_time - pd.Timedelta(hours=31)
        assert known.covariates[0].forecast.known_at.max() == known.as_of - 3600
    assert set(result.table["degraded"]) == {""}
    assert result.protocol.endswith("Readings arrive 30h late.")


@pytest.mark.parametrize("name", ["naive", "linear", "auto", "chaos-mlp"])
def test_delayed_batches_equal_loop(name):
    table = READINGS.copy()
    # A spike, a stuck meter and a negative load, each unknown at one issue time only.
    table.loc[table["time"] == "2024-02-20 08:00", "load"] *= 10
    table.loc[table["time"].between("2024-02-20 23:00", "2024-02-21 09:00"), "load"] = 900.0
    table.loc[table["time"] == "2024-02-22 05:00", "load"] *= -1
    history, model = la.read(table, weather=VINTAGES), TESTED_MODELS[name]
    batched, looped = (
        la.backtest(history, model=variant, data_delay="13h", **PERIOD).table
        for variant in (model, UnbatchedModel(model))
    )
    assert_same_quantiles(batched, looped, rtol=1e-5)


def test_delay_equals_removing_late_readings():
    options = {"as_of": "2024-02-20 10:00", "model": "linear"}
    delayed = la.forecast(LOAD_TABLE, data_delay="10h", **options).table
    truncated = la.forecast(mask_load_from(LOAD_TABLE, "2024-02-20"), **options).table
    assert_same_quantiles(delayed, truncated)
    assert set(delayed["degraded"]) == {""}
    assert set(truncated["degraded"]) == {"no load for 10 hours before the issue time"}


def test_outage_beyond_delay_is_degraded():
    table = mask_load_from(LOAD_TABLE, "2024-02-19")
    result = la.forecast(table, as_of="2024-02-20 10:00", data_delay="10h", model="naive")
    assert set(result.table["degraded"]) == {"no load for 34 hours before the issue time"}


@pytest.mark.parametrize(("delay", "expected_hour"), [("10h", 10), ("0h", 0)])
def test_default_issue_time_is_arrival_of_last_reading(delay, expected_hour):
    table = la.forecast(READINGS, data_delay=delay, model="naive").table
    assert set(table["issued_at"]) == {pd.Timestamp(2024, 2, 26, expected_hour)}


def test_stored_daily_runs_equal_backtest(tmp_path):
    options = {"model": "linear", "data_delay": "13h"}
    expected = la.backtest(READINGS, **options, **PERIOD).table
    for day, rows in expected.groupby(expected["issued_at"].dt.normalize()):
        readings = READINGS[READINGS["time"] < day]
        as_of = rows["issued_at"].iloc[0]
        result = la.forecast(readings, as_of=as_of, store=tmp_path, **options)
        assert_same_quantiles(result.table.tail(24), rows)


def test_delayed_run_does_not_reuse_fit_that_saw_later_readings(tmp_path):
    options = {"as_of": "2024-02-20 10:00", "model": "linear"}
    la.forecast(READINGS, store=tmp_path, **options)
    stored = la.forecast(READINGS, store=tmp_path, data_delay="34h", **options)
    assert_same_quantiles(stored.table, la.forecast(READINGS, data_delay="34h", **options).table)
    assert "store.fit.reused" not in repr(stored.messages)
