"""Scores count each day once, compare models on common points, and include real events."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la

LOAD_TABLE = make_load_table("2024-03-01", 35, timezone="Europe/Berlin")[["time", "load"]]
HISTORY = la.read(LOAD_TABLE)
PERCENTAGE_SCORES = ["mape", "peak_mape", "daily_accuracy", "days_passed"]


def select_period(table, start, stop):
    return table[table["time"].between(start, stop, "left")]


def make_forecast(start, stop, error, table=LOAD_TABLE, **columns):
    """Make a forecast from `start` to `stop` that exceeds the load of `table` by `error`."""
    rows = select_period(table, start, stop)
    return rows[["time"]].assign(forecast=rows["load"] + error, **columns)


def scale_load(table, start, stop, factor):
    is_scaled = table["time"].between(start, stop, "left")
    return table.assign(load=table["load"].mask(is_scaled, factor * table["load"]))


def test_day_is_scored_by_last_forecast_issued_before_it_began():
    runs = [
        ("2024-03-29 10:00", "2024-03-31", 1),
        ("2024-03-29 16:00", "2024-03-31", 2),
        ("2024-03-30 08:00", "2024-03-31", 0),
        ("2024-03-30 10:00", "2024-04-01", 2),
    ]
    forecasts = pd.concat(
        make_forecast(max(issued_at, "2024-03-30"), stop, error, issued_at=issued_at)
        for issued_at, stop, error in runs
    )
    scores = la.score(forecasts, HISTORY).loc["forecast"]
    assert scores.loc["mae", ["value", "used"]].tolist() == pytest.approx([2, 24 + 23])
    assert scores.loc["peak_mae", ["value", "used"]].tolist() == pytest.approx([2, 2])


def test_intraday_backtest_scores_every_lead_and_each_day_once():
    backtest = la.backtest(
        HISTORY, start="2024-03-20", end="2024-03-21", horizon="4h", every="1h", model="naive"
    )
    assert backtest.scores["used"]["naive"][["mae", "peak_mae"]].tolist() == [48 * 4, 2]
    np.testing.assert_allclose(
        la.score(backtest, HISTORY)["value"].astype(float), backtest.scores["value"].astype(float)
    )


@pytest.mark.parametrize("is_blank", [False, True])
def test_model_that_omits_its_worst_day_scores_the_same_as_a_complete_one(is_blank):
    errors = np.repeat([1.0, 50, 3], 24)
    complete = make_forecast("2024-03-20", "2024-03-23", errors, model="complete")
    complete = complete.assign(p10=complete["forecast"] - 2, p90=complete["forecast"] + 2)
    partial = complete.assign(model="partial", forecast=complete["forecast"].mask(errors == 50))
    partial.loc[errors == 3, "p10"] = np.nan
    partial = partial if is_blank else partial.dropna(subset="forecast")
    scores = la.score(pd.concat([complete, partial]), HISTORY)
    pd.testing.assert_frame_equal(scores.loc["complete"], scores.loc["partial"])
    counts = scores.loc["complete", ["value", "used", "skipped"]]
    assert counts.loc["mae"].tolist() == pytest.approx([2, 48, 24])
    assert counts.loc["coverage"].tolist() == pytest.approx([100, 24, 48])


def test_model_without_quantiles_does_not_remove_coverage_of_others():
    point = make_forecast("2024-03-20", "2024-03-21", 1, model="point")
    interval = point.assign(model="interval", p10=0, p90=1e6)
    coverage = la.score(pd.concat([point, interval]), HISTORY).xs("coverage", level="score")
    assert coverage["used"].to_dict() == {"point": 0, "interval": 24}


@pytest.mark.parametrize("step", ["15min", "1h"])
@pytest.mark.parametrize(
    ("factor", "is_scored"),
    [(0.7, True), (0.15, True), (2.5, True), (0, False), (0.001, False), (100, False), (-1, False)],
)
def test_flagged_readings_are_scored_unless_the_meter_failed(step, factor, is_scored):
    clean_table = make_load_table("2024-03-01", 25, step)[["time", "load"]]
    history = la.read(scale_load(clean_table, "2024-03-20 14:00", "2024-03-20 16:00", factor))
    event_count = len(history.faults)
    assert event_count == pd.Timedelta("2h") / pd.Timedelta(step)
    scores = la.score(make_forecast("2024-03-20", "2024-03-21", 0, clean_table), history)
    accuracy = 100 * max(1 - abs(1 / factor - 1) / np.sqrt(12), 0) if is_scored else 100
    assert scores["value"]["forecast", "daily_accuracy"] == pytest.approx(accuracy)
    backtest = la.backtest(history, start="2024-03-20", end="2024-03-20", model="naive")
    skipped_counts = [table["skipped"].iloc[0] for table in (scores, backtest.scores)]
    assert skipped_counts == [0 if is_scored else event_count] * 2


def test_stuck_meter_is_skipped_and_counted():
    is_stuck = LOAD_TABLE["time"].between("2024-03-20 08:00", "2024-03-20 15:00")
    table = LOAD_TABLE.assign(load=LOAD_TABLE["load"].mask(is_stuck).ffill())
    scores = la.score(make_forecast("2024-03-20", "2024-03-21", 1), table).loc["forecast"]
    assert scores.loc["mae", ["value", "used", "skipped"]].tolist() == pytest.approx([1, 16, 8])


def test_external_forecast_is_scored_in_latest_unit():
    table = scale_load(LOAD_TABLE, "2024-03-20 12:00", "2025-01-01", 1000)
    scores = la.score(make_forecast("2024-03-19", "2024-03-23", 1), table)
    assert scores["value"]["forecast", "mae"] == pytest.approx(1000)


@pytest.mark.parametrize("minimum_load", [-20, 0.01])
def test_percentage_scores_are_missing_for_net_load(minimum_load, tmp_path):
    period = ("2024-03-20", "2024-03-29")
    offset = minimum_load - select_period(LOAD_TABLE, *period)["load"].min()
    history = la.read(LOAD_TABLE.assign(load=LOAD_TABLE["load"] + offset))
    backtest = la.backtest(history, start=period[0], end="2024-03-28", model="naive")
    values = backtest.scores["value"]["naive"]
    assert list(values.index[values.isna()]) == PERCENTAGE_SCORES
    backtest.report(tmp_path / "report.html")
    assert "use the MAE" in (tmp_path / "report.html").read_text("utf-8")
