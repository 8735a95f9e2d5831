"""The schedule, table, progress and input errors of `loadahead.backtest`."""

import numpy as np
import pandas as pd
import pytest
from helpers import MeanModel, make_load_table

import loadahead as la

HISTORY = la.read(make_load_table(days=60))
PERIOD = {"start": "2024-02-05", "end": "2024-02-07"}


def format_spans(table):
    """Return each forecast's issue time, first time and last time, each as day/hour."""
    spans = table.groupby("issued_at")["time"].agg(["min", "max"]).reset_index()
    return [" ".join(f"{time:%d/%H}" for time in row) for row in spans.itertuples(index=False)]


@pytest.mark.parametrize(
    ("options", "expected_spans", "expected_protocol"),
    [
        ({}, ["05/00 05/00 05/23", "06/00 06/00 06/23", "07/00 07/00 07/23"], "at the midnight"),
        (
            {"issue": "10:00", "horizon": "2d", "every": "2d"},
            ["04/10 05/00 06/23", "06/10 07/00 08/23"],
            "at 10:00 on the day before, horizon 2d",
        ),
        ({"horizon": "36h"}, ["05/00 05/00 06/11", "06/12 06/12 07/23"], "every 36 hours"),
        (
            {"horizon": "2h", "every": "30h"},
            ["05/00 05/00 05/01", "06/06 06/06 06/07", "07/12 07/12 07/13"],
            "every 30 hours, horizon 2h",
        ),
    ],
)
def test_schedule_options_determine_issue_times_and_rows(
    options, expected_spans, expected_protocol
):
    result = la.backtest(HISTORY, **PERIOD, model="naive", **options)
    assert format_spans(result.table) == expected_spans
    assert expected_protocol in result.protocol
    assert "observed weather" in result.protocol
    np.testing.assert_array_equal(result.table["actual"], HISTORY.load[result.table["time"]])


def test_naive_baseline_is_scored_on_same_rows_but_omitted_from_table():
    result = la.backtest(HISTORY, **PERIOD, model="linear")
    expected_columns = ["time", "issued_at", "forecast", "p10", "p90", "degraded", "actual"]
    assert list(result.table) == expected_columns
    assert result.scores.loc["naive", "used"].equals(result.scores.loc["linear", "used"])
    weekly_lag_mae = HISTORY.load.diff(168)["2024-02-05":"2024-02-07"].abs().mean()
    assert result.scores["value"]["naive", "mae"] == pytest.approx(weekly_lag_mae)


def test_naive_with_one_hour_horizon_repeats_last_reading():
    table = la.backtest(HISTORY, **PERIOD, model="naive", horizon="1h").table
    np.testing.assert_allclose(table["forecast"], HISTORY.load.shift()[table["time"]])


def test_user_model_receives_only_past_load_and_is_refitted_periodically():
    model = MeanModel()
    result = la.backtest(HISTORY, start="2024-02-05", end="2024-02-20", model=model, train="28d")
    assert "".join(method[0] for method, _ in model.calls) == "fuuuuuufuuuuuufu"
    issue_times = result.table["issued_at"].unique()
    for (method, history), issue_time in zip(model.calls, issue_times, strict=True):
        assert history.load.index[-1] + pd.Timedelta("1h") == issue_time
        assert method == "update" or len(history.load) == 28 * 24
    assert result.table["p10"].isna().all()
    assert result.scores["value"]["MeanModel", "mae"] > 0


def test_predict_batch_is_not_called_without_declared_capability():
    class UndeclaredBatchModel(MeanModel):
        def predict_batch(self, state, tasks):
            return [np.zeros((24, 3)) for _ in tasks]

    result = la.backtest(HISTORY, **PERIOD, model=UndeclaredBatchModel())
    assert (result.table["forecast"] > 50).all()


def test_prediction_of_wrong_shape_raises_error_with_expected_shapes():
    class WrongShapeModel(MeanModel):
        def predict(self, state, task):
            return np.ones(3)

    with pytest.raises(la.InputError, match=r"shape \(24, 3\) or \(24,\)"):
        la.backtest(HISTORY, **PERIOD, model=WrongShapeModel())


def test_progress_callback_counts_up_to_total():
    calls = []
    la.backtest(HISTORY, **PERIOD, model=MeanModel(), progress=lambda *counts: calls.append(counts))
    assert calls == [(1, 6), (2, 6), (3, 6), (6, 6)]


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"start": "2024-02-09"}, 'start="2024-02-09" is after end="2024-02-07"'),
        ({"start": "2024-01-10"}, "readings on 2 days"),
        ({"end": "2025-01-01"}, 'end="2025-01-01" is outside the readings'),
        ({"start": "05/02/2024"}, "`start` '05/02/2024' is not a"),
        ({"start": "2024-02-05 10:00"}, "has a time of day"),
        ({"issue": "25:00"}, "not a time of day"),
        ({"issue": "10:00", "horizon": "4h"}, "whole days"),
        ({"every": "6h"}, "such as 24h"),
        ({"pass_mark": 0.97}, "percentage"),
    ],
)
def test_invalid_backtest_options_are_rejected(options, expected_error):
    with pytest.raises(la.InputError, match=expected_error):
        la.backtest(HISTORY, **PERIOD | options)


@pytest.mark.parametrize("column", ["load", "temperature"])
def test_model_fitted_during_outage_is_refitted_after_recovery(column):
    table, model = make_load_table(), MeanModel()
    outage_date = "2024-02-09" if column == "load" else "2024-02-10"
    table.loc[table["time"].dt.strftime("%F") == outage_date, column] = np.nan
    la.backtest(table, start="2024-02-10", end="2024-02-13", model=model)
    assert [method for method, _ in model.calls] == ["fit", "fit", "update", "update"]
