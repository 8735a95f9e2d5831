"""The period, columns, degraded rows and input errors of `loadahead.forecast`."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import MeanModel, make_load_table, mask_load_from

import loadahead as la

LOAD_TABLE = make_load_table(step="15min")


def run_forecast(table=LOAD_TABLE, model="linear", **options):
    return la.forecast(table, model=model, **options)


@pytest.mark.parametrize(
    ("as_of", "horizon", "expected_first", "expected_last"),
    [
        (None, "1d", "12 00:00", "12 23:45"),
        ("2024-02-05 10:00", "1d", "05 10:00", "06 23:45"),
        ("2024-02-05 00:01", timedelta(days=2), "05 00:00", "07 23:45"),
        ("2024-02-05 10:00", "24h", "05 10:00", "06 09:45"),
        ("2024-02-05 10:00", "15min", "05 10:00", "05 10:00"),
        ("2024-02-05 10:07", "15min", "05 10:00", "05 10:15"),
    ],
)
def test_as_of_and_horizon_determine_forecast_period(as_of, horizon, expected_first, expected_last):
    table = mask_load_from(LOAD_TABLE, "2024-02-12")
    result = run_forecast(table, as_of=as_of, horizon=horizon, model="naive")
    first_time, last_time = f"2024-02-{expected_first}", f"2024-02-{expected_last}"
    assert list(result.table["time"]) == list(pd.date_range(first_time, last_time, freq="15min"))
    assert f"covers {first_time} to {last_time}" in result.notes[0]
    assert "already begun" in result.notes[1]
    assert (result.table["degraded"] == "").all()


def test_as_of_now_reports_load_outage_without_stale_warning():
    now = pd.Timestamp.now("Asia/Tokyo")
    table = make_load_table(str((now - pd.Timedelta(days=30)).date()), 33, timezone="Asia/Tokyo")
    result = run_forecast(mask_load_from(table, now.floor("h") - pd.Timedelta(days=3)), as_of="now")
    assert set(result.table["degraded"]) == {"no load for 3 days before the issue time"}
    assert "already begun" not in " ".join(result.notes)


def test_rows_after_end_of_weather_are_degraded():
    result = run_forecast(mask_load_from(LOAD_TABLE, "2024-02-18"), horizon="2d")
    assert list(result.table["degraded"]) == [""] * 96 + ["missing temperature"] * 96
    assert "Degraded in 96 of 192 rows: missing temperature." in result.notes


def test_columns_match_requested_quantiles_and_models():
    table = run_forecast(model=["linear", "naive"], quantiles=[0.975, 0.025]).table
    assert list(table) == ["model", "time", "issued_at", "forecast", "p2.5", "p97.5", "degraded"]
    assert table["model"].value_counts().to_dict() == {"linear": 96, "naive": 96}


@pytest.mark.parametrize("options", [{"train": "14d"}, {"settings": {"window_days": "14"}}])
def test_load_before_training_window_is_ignored(options):
    expected = run_forecast(LOAD_TABLE[-14 * 96 :]).table["forecast"]
    table = LOAD_TABLE.assign(load=LOAD_TABLE["load"].where(LOAD_TABLE["time"] >= "2024-02-05", 1))
    result = run_forecast(table, **options)
    np.testing.assert_allclose(result.table["forecast"], expected, rtol=0.01)


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"horizon": "15d"}, "limit of 14d"),
        ({"horizon": "0d"}, "not a duration"),
        ({"horizon": 24}, "not a duration"),
        ({"as_of": "2024-01-12"}, "readings on 4 days"),
        ({"as_of": "2020-01-01"}, "readings on 0 days"),
        ({"as_of": "2204-01-01"}, "over a year after"),
        ({"as_of": "2024-02-05 10:00+01:00"}, r"read\(timezone="),
        ({"train": "3d"}, r"at least 7 days.*train|train.*at least 7"),
        ({"seed": -1}, "seed=-1 is not a non-negative"),
        ({"quantiles": [10, 90]}, "0.001.*0.999"),
        ({"model": "oracle"}, "Choose from auto"),
        ({"model": object()}, "not a model"),
        ({"model": MeanModel}, "not a model"),
        ({"settings": {"depth": 3}}, "depth.*window_days"),
        ({"settings": {"window_days": "many"}}, "window_days.*many"),
        ({"settings": {"window_days": 0}}, "window_days.*from 7 to"),
    ],
)
def test_invalid_forecast_options_are_rejected(options, expected_error):
    with pytest.raises(la.InputError, match=expected_error):
        run_forecast(**options)


def test_covariate_without_past_values_degrades_forecast():
    weather = pd.DataFrame({"date": ["2024-02-19"], "temperature_max_forecast": [9]})
    result = run_forecast(la.read(LOAD_TABLE, weather=weather))
    assert set(result.table["degraded"]) == {"no past temperature_max to learn from"}


@pytest.mark.parametrize(
    ("is_zero", "expected_reason"),
    [
        (
            LOAD_TABLE["time"] >= "2024-02-12",
            "no sound load for 4 days before the issue time (drop-out)",
        ),
        (LOAD_TABLE["time"].dt.hour > 20, ""),
    ],
)
def test_trailing_zeros_degrade_forecast_unless_they_recur_daily(is_zero, expected_reason):
    table = LOAD_TABLE.assign(load=LOAD_TABLE["load"].mask(is_zero, 0))
    assert set(run_forecast(table, as_of="2024-02-16").table["degraded"]) == {expected_reason}
