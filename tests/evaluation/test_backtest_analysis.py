import numpy as np
import pytest
from helpers import MeanModel, make_load_table

import loadahead as la

HISTORY = la.read(make_load_table("2024-02-01", 100, timezone="Europe/Berlin"), country="DE")


class MeanModelCopy(MeanModel):
    """Makes the same predictions as `MeanModel`, under another name."""


@pytest.fixture(scope="module")
def backtest():
    models = ["linear", MeanModel(), MeanModelCopy()]
    return la.backtest(HISTORY, start="2024-03-10", end="2024-05-05", issue="10:00", model=models)


def test_comparison_gives_mae_change_and_significance_for_each_pair(backtest):
    comparison = backtest.comparison().set_index(["model", "rival"])
    mae = backtest.scores.xs("mae", level=1)["value"]
    for (model, rival), row in comparison.iterrows():
        assert row["change"] == pytest.approx(100 * (mae[model] / mae[rival] - 1))
        assert row["low"] <= row["change"] <= row["high"]
    pairs = [("linear", "MeanModel"), ("MeanModel", "naive"), ("MeanModel", "MeanModelCopy")]
    assert list(comparison["verdict"][pairs]) == ["better", "worse", "within noise"]


def test_comparison_of_five_days_reports_too_few_days():
    backtest = la.backtest(HISTORY, start="2024-03-10", end="2024-03-14", model="linear")
    assert list(backtest.comparison()["verdict"]) == ["too few days"]


def test_comparison_of_constant_load_ignores_rounding_errors():
    backtest = la.backtest(
        make_load_table().assign(load=5.0), start="2024-02-01", end="2024-02-14", model="linear"
    )
    assert list(backtest.comparison()["verdict"]) == ["within noise"]


def test_errors_are_grouped_by_local_time_and_calendar(backtest):
    rows = backtest.table[backtest.table["model"] == "linear"]
    absolute_errors, times = (rows["forecast"] - rows["actual"]).abs(), rows["time"]
    lead_hours = (times - rows["issued_at"]).dt.total_seconds() / 3600 + 1
    group_masks = {
        ("time of day", 7): times.dt.hour == 7,
        ("month", "2024-04"): times.dt.month == 4,
        ("day type", "holiday"): times.dt.strftime("%m-%d").isin(["03-29", "04-01", "05-01"]),
        ("lead", 20): lead_hours == 20,
    }
    for (by, group), mask in group_masks.items():
        assert backtest.errors(by)["linear"][group] == pytest.approx(absolute_errors[mask].mean())


def test_errors_with_unknown_grouping_raises_error_that_lists_choices(backtest):
    with pytest.raises(la.InputError, match=r"'week'.*'lead', 'time of day'"):
        backtest.errors("week")


def test_daily_accuracy_and_calibration_agree_with_scores(backtest):
    scores, analysis = backtest.scores["value"]["linear"], backtest.analysis
    daily_accuracy = analysis.compute_daily_accuracy()["linear"]
    assert daily_accuracy.mean() == pytest.approx(scores["daily_accuracy"])
    calibration = analysis.compute_calibration()
    assert list(calibration) == ["linear", "naive"]
    assert 100 * np.ptp(calibration["linear"]) == pytest.approx(scores["coverage"])
