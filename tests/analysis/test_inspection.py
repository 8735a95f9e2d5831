"""`loadahead.inspect`: gaps, faults, facts and the load profile."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table
from scipy.stats import spearmanr

import loadahead as la

LOAD_TABLE = make_load_table("2023-01-02", 364)


@pytest.fixture(scope="module")
def profile_tables():
    return la.inspect(LOAD_TABLE).tables


def test_gaps_and_faults_are_listed_and_excluded_from_peak():
    table = make_load_table()
    table.loc[300:309, "load"] = np.nan
    table.loc[500, "load"] = 9999
    inspection = la.inspect(table)
    assert inspection.table.to_numpy().tolist() == [
        [table["time"][300], table["time"][310], 10, "gap"],
        [table["time"][500], table["time"][501], 1, "spike"],
    ]
    facts = inspection.facts.iloc[0]
    assert (facts["missing"], facts["set_aside"]) == (10, 1)
    assert facts["peak"] == table["load"].drop(500).max()


def test_sensitivity_recovers_simulated_slopes_and_thresholds():
    temperature = LOAD_TABLE.groupby(LOAD_TABLE["time"].dt.date)["temperature"].transform("mean")
    noise = np.random.default_rng(0).normal(size=len(LOAD_TABLE))
    load = 100 + 2 * np.maximum(8 - temperature, 0) + 5 * np.maximum(temperature - 19, 0) + noise
    slopes = la.inspect(LOAD_TABLE.assign(load=load)).tables["sensitivity"].set_index("side")
    np.testing.assert_allclose(slopes["per degree"].astype(float), [2, 5], rtol=0.1)
    np.testing.assert_allclose(slopes["threshold"].astype(float), [8, 19], atol=0.7)


def test_typical_days_and_correlations_match_direct_computation(profile_tables):
    by_time = LOAD_TABLE.set_index("time")
    load_at_nine = by_time.at_time("09:00")["load"]
    workday_load = load_at_nine[load_at_nine.index.day_of_week < 5]
    assert profile_tables["typical days"]["workday"][9] == workday_load.median()
    expected_rho = spearmanr(by_time.resample("D").mean()).statistic
    rho = profile_tables["spearman"].set_index("factor")["rho"]["temperature"]
    assert rho == pytest.approx(expected_rho, abs=1e-5)
    assert profile_tables["regimes"]["days"].sum() == 364


def test_modes_sum_to_load_and_include_daily_period(profile_tables):
    components = profile_tables["mode curves"].drop(columns=["time", "load"])
    np.testing.assert_allclose(components.sum(axis=1), LOAD_TABLE["load"].tail(28 * 24))
    assert (profile_tables["modes"]["period, h"] - 24).abs().min() < 1


@pytest.mark.parametrize(
    ("table", "expected_names"),
    [
        (make_load_table(days=1).head(5), set()),
        (make_load_table(days=3)[["time", "load"]], {"typical days", "typical workdays"}),
        (make_load_table()[["time"]].assign(load=5.0), {"typical days", "typical workdays"}),
    ],
)
def test_tables_without_enough_data_are_omitted_and_reported(table, expected_names, tmp_path):
    inspection = la.inspect(table)
    assert set(inspection.tables) == expected_names
    inspection.report(tmp_path / "page.html")
    assert "What this data cannot show" in (tmp_path / "page.html").read_text("utf-8")


def test_fleet_inspection_has_facts_for_each_series():
    fleet_table = pd.concat(
        [make_load_table().assign(series="a"), make_load_table().assign(series="b").drop([40, 41])]
    )
    inspection = la.inspect(fleet_table)
    assert inspection.facts[["series", "missing"]].to_numpy().tolist() == [["a", 0], ["b", 2]]
    assert list(inspection.table["series"]) == ["b"]
