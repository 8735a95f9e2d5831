"""`Forecast.explain` and `Forecast.similar_days`."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import (
    MeanModel,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
    parametrize_models,
)

import loadahead as la

COMPONENTS = ["reference", "weather", "calendar", "level"]
LOAD_TABLE = make_load_table("2023-11-01", 190, country="DE")
# A Thursday, whose reference day is the Wednesday before it.
TARGET_DAY = "2024-04-18"


def explain_forecast(table, day=TARGET_DAY, reference=None):
    history = la.read(mask_load_from(table, day), country="DE")
    return la.forecast(history, model="linear").explain(reference)


def lower_future_temperature(table, degrees):
    """Subtract `degrees` from `TARGET_DAY` onward, without changing the load."""
    return table.assign(temperature=table["temperature"] - degrees * (table["time"] >= TARGET_DAY))


@pytest.mark.usefixtures("reduce_training_steps")
@parametrize_models
def test_components_sum_to_forecast_and_weights_sum_to_one(model):
    forecast = la.forecast(make_load_table(), model=model, as_of="2024-02-15 10:00")
    explanation = forecast.explain()
    np.testing.assert_allclose(
        explanation.table[COMPONENTS].sum(axis=1), forecast.table["forecast"]
    )
    assert list(explanation.table["time"]) == list(forecast.table["time"])
    np.testing.assert_allclose(explanation.weights.sum(axis=1), [1, 1])
    assert (explanation.weights >= 0).all(axis=None)


def test_reference_is_latest_day_of_same_type_unless_specified():
    load = LOAD_TABLE.set_index("time")["load"]
    assert explain_forecast(LOAD_TABLE, "2024-04-22").reference == date(2024, 4, 19)
    assert explain_forecast(LOAD_TABLE, "2024-04-20").reference == date(2024, 4, 13)
    explanation = explain_forecast(LOAD_TABLE, reference="2023-12-05")
    np.testing.assert_array_equal(explanation.table["reference"], load["2023-12-05"])


def test_lower_future_temperature_changes_only_weather_component():
    mild, cold = (
        explain_forecast(lower_future_temperature(LOAD_TABLE, degrees)).table for degrees in (0, 6)
    )
    assert (cold["weather"] - mild["weather"]).mean() > 2
    np.testing.assert_allclose(cold[["calendar", "level"]], mild[["calendar", "level"]], atol=1e-8)


def test_components_match_effects_of_synthetic_load():
    """The synthetic load rises by 1.1 per degree of smoothed temperature below 13.

    Its working-hours profile has an amplitude of 30 on workdays, and of 6 on other days.
    """
    saturday, thursday = "2024-02-10", "2024-02-01"
    smoothed_temperature = LOAD_TABLE.set_index("time")["temperature"].ewm(halflife=3).mean()
    heating = 1.1 * np.maximum(13 - smoothed_temperature, 0)
    hour = np.arange(24)
    profile = np.exp(-(((hour - 10.5) / 2.8) ** 2)) + 0.9 * np.exp(-(((hour - 15.5) / 2.6) ** 2))
    components = explain_forecast(LOAD_TABLE, saturday, reference=thursday).table
    expected_weather = heating[saturday].to_numpy() - heating[thursday].to_numpy()
    # The model captures part of a cold period through its lagged loads.
    assert 0.5 < components["weather"].mean() / expected_weather.mean() < 1.1
    assert np.abs(components["calendar"] + 24 * profile).mean() < 0.9


def test_holiday_is_attributed_to_calendar_and_step_change_to_level():
    holiday = explain_forecast(LOAD_TABLE, "2024-05-01", reference="2024-04-30").table
    assert holiday["calendar"].mean() == pytest.approx(-9.1, abs=1.5)
    with_step = LOAD_TABLE.assign(
        load=LOAD_TABLE["load"] + 10 * (LOAD_TABLE["time"] >= "2024-04-10")
    )
    original, shifted = (
        explain_forecast(table, reference="2024-04-04").table for table in (LOAD_TABLE, with_step)
    )
    assert (shifted["level"] - original["level"]).mean() == pytest.approx(10, abs=2)


def test_weather_component_is_zero_without_covariates():
    components = explain_forecast(LOAD_TABLE.drop(columns="temperature")).table
    assert (components["weather"].abs() < 1e-9).all()


def test_data_after_issue_time_does_not_change_attribution_similar_days_or_risk():
    table, issue_time = make_load_table(), pd.Timestamp("2024-02-14 10:00")
    vintages = make_weather_vintages(table)

    def analyze_with_future_offset(offset):
        is_future, is_late_vintage = table["time"] >= issue_time, vintages["issued_at"] > issue_time
        load = table.assign(
            **{column: table[column] + offset * is_future for column in ("load", "temperature")}
        )
        weather = vintages.assign(temperature=vintages["temperature"] + offset * is_late_vintage)
        forecast = la.forecast(la.read(load, weather=weather), as_of=issue_time, model="linear")
        return forecast.explain().table, forecast.similar_days(), forecast.risk(110).by_day

    for expected, actual in zip(
        analyze_with_future_offset(0), analyze_with_future_offset(12), strict=True
    ):
        pd.testing.assert_frame_equal(expected, actual)


@pytest.mark.parametrize(("day", "hour_count"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_dst_transition_on_target_or_reference_day_gives_no_missing_component(day, hour_count):
    start = str((pd.Timestamp(day) - pd.Timedelta(days=30)).date())
    history = la.read(make_load_table(start, 40, timezone="Europe/Berlin"))
    week_later = pd.Timestamp(day) + pd.Timedelta(days=7)
    for as_of, reference, expected_row_count in ((day, None, hour_count), (week_later, day, 24)):
        table = la.forecast(history, as_of=as_of, model="linear").explain(reference).table
        assert table[COMPONENTS].notna().all(axis=1).sum() == expected_row_count


def test_user_model_is_explained_as_single_member():
    forecast = la.forecast(make_load_table(), as_of="2024-02-15", model=["linear", MeanModel()])
    explanation = forecast.explain(model="MeanModel")
    assert explanation.weights.to_dict("list") == {"MeanModel": [1]}
    assert explanation.table["forecast"].nunique() == 1


def test_auto_weights_list_only_active_members():
    forecast = la.forecast(make_load_table(), as_of="2024-02-15", settings={"without": "process"})
    assert set(forecast.explain().weights) == {"pretrained"}


@pytest.mark.parametrize("reference", ["2024-02-15", "2024-02-17", "2020-01-01", "soon"])
def test_reference_that_is_not_a_complete_past_day_is_rejected(reference):
    forecast = la.forecast(make_load_table(), as_of="2024-02-15 22:00", model="naive")
    with pytest.raises(la.InputError, match="`reference`"):
        forecast.explain(reference)


def test_day_with_same_weather_and_type_is_most_similar():
    table = LOAD_TABLE.set_index("time")
    table.loc[TARGET_DAY, "temperature"] = table.loc["2024-03-05", "temperature"].to_numpy() - 0.1
    # A Sunday with identical weather must not match.
    table.loc["2024-04-14", "temperature"] = table.loc[TARGET_DAY, "temperature"].to_numpy()
    forecast = la.forecast(mask_load_from(table.reset_index(), TARGET_DAY), model="naive")
    similar_days = forecast.similar_days()
    assert similar_days["date"][0] == date(2024, 3, 5)
    assert similar_days["peak"][0] == table.loc["2024-03-05", "load"].max()
    assert set(similar_days["kind"]) == {"workday"}


def test_constant_weather_forecast_bias_does_not_change_weather_component():
    def compute_weather_component(bias):
        table = LOAD_TABLE.assign(temperature_forecast=LOAD_TABLE["temperature"] + bias)
        return explain_forecast(table).table["weather"].mean()

    expected = compute_weather_component(0)
    for bias in (-5, 5):
        assert compute_weather_component(bias) == pytest.approx(expected, abs=0.7)
