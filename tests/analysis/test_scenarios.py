"""`Forecast.risk` and `Forecast.days`."""

import numpy as np
import pandas as pd
import pytest
from helpers import MeanModel, make_load_table, mask_load_from

import loadahead as la

LOAD_TABLE = make_load_table("2023-01-01", 400)


@pytest.fixture(scope="module")
def day_ahead_forecast():
    table = mask_load_from(LOAD_TABLE, "2024-02-01")
    return la.forecast(table, model="linear", quantiles=[0.2, 0.9])


@pytest.mark.parametrize(("column", "expected"), [("p20", 0.8), ("forecast", 0.5), ("p90", 0.1)])
def test_probability_of_exceeding_a_quantile_is_one_minus_its_level(
    day_ahead_forecast, column, expected
):
    risk = day_ahead_forecast.risk(day_ahead_forecast.table[column][18])
    assert risk.by_time.iloc[18] == pytest.approx(expected, abs=0.005)


def test_total_probability_decreases_with_limit_and_is_within_union_bounds(day_ahead_forecast):
    risks = [day_ahead_forecast.risk(limit) for limit in np.linspace(50, 150, 41)]
    probabilities = [risk.chance for risk in risks]
    assert probabilities == sorted(probabilities, reverse=True)
    assert (probabilities[0], probabilities[-1]) == (1, 0)
    assert all(risk.by_time.max() <= risk.chance <= risk.by_time.sum() + 1e-9 for risk in risks)


@pytest.mark.parametrize(("noise_shape", "expected"), [((400, 24), 1 - 0.9**24), ((400, 1), 0.1)])
def test_correlated_residuals_reduce_probability_of_exceeding(noise_shape, expected):
    noise = np.broadcast_to(np.random.default_rng(0).normal(size=noise_shape), (400, 24))
    table = LOAD_TABLE[["time"]].assign(load=100 + noise.ravel())
    forecast = la.forecast(la.read(table, clean=False), model="linear")
    limit = forecast.table["p90"].mean()
    assert forecast.risk(limit).chance == pytest.approx(expected, abs=0.06)


def test_peak_hours_include_both_of_two_equal_peaks():
    hour = LOAD_TABLE["time"].dt.hour
    load = 100 + 20 * hour.isin([9, 18]) + np.random.default_rng(0).normal(size=len(hour))
    forecast = la.forecast(la.read(LOAD_TABLE[["time"]].assign(load=load)), model="linear")
    day = forecast.days().iloc[0]
    assert (day["peak_hours"], day["peak_hours_chance"]) == ("09:00-10:00, 18:00-19:00", 1)


def test_negative_limit_is_exceeded_by_lower_load():
    table = make_load_table().assign(load=lambda rows: rows["load"] - 200)
    forecast = la.forecast(table, model="linear")
    valley = forecast.table["forecast"].min()
    assert (forecast.risk(valley + 20).chance, forecast.risk(valley - 40).chance) == (1, 0)


def test_daily_summary_matches_peak_valley_and_energy_of_table():
    forecast = la.forecast(make_load_table(step="15min"), as_of="2024-02-15 10:00", model="naive")
    by_day = forecast.table.groupby(forecast.table["time"].dt.date)["forecast"]
    expected = pd.DataFrame(
        {"peak": by_day.max(), "valley": by_day.min(), "energy": by_day.sum() / 4}
    )
    np.testing.assert_allclose(forecast.days()[list(expected)], expected)
    assert list(forecast.days()["hours"]) == [14, 24]


def test_risk_rejects_model_without_interval_and_non_finite_limit():
    with pytest.raises(la.InputError, match="needs a prediction interval"):
        la.forecast(make_load_table(), model=MeanModel()).risk(100)
    with pytest.raises(la.InputError, match="nan is not a finite number"):
        la.forecast(make_load_table(), model="naive").risk(np.nan)


def test_limit_exceeded_all_day_gives_full_hour_range(day_ahead_forecast):
    assert list(day_ahead_forecast.risk(1).by_day["hours"]) == ["00:00-24:00"]
