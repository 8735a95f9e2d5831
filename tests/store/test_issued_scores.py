"""Which of a store's forecasts are scored, under a simulated wall clock."""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import MeanModel, make_load_table

import loadahead as la

TIMEZONE = "Asia/Tokyo"
LOAD_TABLE = make_load_table("2024-03-01", 30, timezone=TIMEZONE)[["time", "load"]]


class ConstantModel(MeanModel):
    def __init__(self, level):
        self.level = level

    def fit(self, history, task):
        return float(self.level)

    def update(self, state, history):
        return state


class OtherModel(ConstantModel):
    pass


@pytest.fixture
def run_at(tmp_path, monkeypatch):
    """Return a function that forecasts `level` at the wall-clock time `now`, in March 2024."""

    def run_forecast(now, level, model_class=ConstantModel, readings_end=None, **options):
        timestamp = pd.Timestamp(f"2024-03-{now}", tz=TIMEZONE)
        monkeypatch.setattr(time, "time", timestamp.timestamp)
        end = f"2024-03-{readings_end}" if readings_end else timestamp.normalize()
        readings = LOAD_TABLE[LOAD_TABLE["time"] < end]
        return la.forecast(readings, model=model_class(level), store=tmp_path, **options)

    return run_forecast


def get_scored_levels(store):
    """Return the forecast level of each scored day of the month."""
    rows = la.issued(store).table.query("scored")
    assert rows["time"].is_unique
    return dict(zip(rows["time"].dt.day, rows["forecast"], strict=True))


def test_day_is_scored_once_by_last_live_run(run_at, tmp_path):
    run_at("20 08:00", 1)
    run_at("20 10:00", 2, as_of="now")
    run_at("20 23:00", 3)
    run_at("21 09:00", 4)
    result = run_at("22 09:00", 5)
    assert get_scored_levels(tmp_path) == {21: 3, 22: 4, 23: 5}
    issued = la.issued(tmp_path)
    assert not issued.table["backdated"].any()
    assert issued.table["created_at"].max() == pd.Timestamp("2024-03-22 09:00", tz=TIMEZONE)
    expected_mae = LOAD_TABLE["load"][LOAD_TABLE["time"].dt.day == 21].mean() - 3
    for scores in (issued.scores.loc["1d"], result.past_scores, la.score(issued, LOAD_TABLE[:504])):
        assert scores["value"]["ConstantModel", "mae"] == pytest.approx(expected_mae)
        assert scores["used"]["ConstantModel", "daily_accuracy"] == 1


@pytest.mark.parametrize(
    ("now", "options"),
    [
        ("20 15:00", {"as_of": "2024-03-20 12:00"}),
        ("21 00:10", {"as_of": "2024-03-20 23:50"}),
        ("21 09:00", {"days": "today"}),
        ("23 09:00", {"as_of": "2024-03-20 10:00"}),
        ("23 09:00", {"as_of": "2024-03-21 00:00"}),
    ],
)
def test_backdated_forecast_is_marked_and_does_not_displace_live_one(
    run_at, tmp_path, now, options
):
    run_at("20 10:00", 1, as_of="now")
    result = run_at(now, 2, **options)
    assert any("stored as backdated" in note for note in result.notes)
    assert get_scored_levels(tmp_path) == {21: 1}
    table = la.issued(tmp_path).table
    assert table["backdated"].equals(table["forecast"] == 2)


def test_backdated_forecast_made_with_readings_does_not_displace_one_without(run_at, tmp_path):
    run_at("29 09:00", 1, readings_end="20", as_of="2024-03-20 10:00")
    run_at("29 09:05", 2, readings_end="20", as_of="2024-03-20 11:00")
    run_at("29 09:10", 3, readings_end="22", as_of="2024-03-20 12:00")
    assert get_scored_levels(tmp_path) == {21: 2}
    assert any("include backdated" in note for note in la.issued(tmp_path).notes)


def test_intraday_forecasts_are_scored_once_for_each_lead(run_at, tmp_path):
    for now, level in (("20 10:05", 1), ("20 10:20", 2), ("20 11:05", 3)):
        run_at(now, level, readings_end=f"{now[:5]}:00", horizon="2h")
    run_at("21 09:00", 4, as_of="2024-03-20 09:00", horizon="2h")
    rows = la.issued(tmp_path).table.query("scored")
    expected = [(9, 4), (10, 2), (11, 2), (11, 3), (12, 3)]
    assert sorted(zip(rows["time"].dt.hour, rows["forecast"], strict=True)) == expected


def test_models_are_compared_on_common_days(run_at, tmp_path):
    for day in (20, 21, 22):
        run_at(f"{day} 09:00", 1)
    run_at("22 09:05", 1, OtherModel)
    run_at("24 09:00", 1)
    issued = la.issued(tmp_path)
    mae = issued.scores.xs("mae", level="score")[["value", "used", "skipped"]].to_numpy(float)
    np.testing.assert_array_equal(mae[0], mae[1])
    assert list(mae[0, 1:]) == [24, 48]
    assert any("all of them forecast" in note for note in issued.notes)


def test_retired_model_is_scored_separately_with_a_warning(run_at, tmp_path):
    run_at("20 09:00", 1, OtherModel)
    for day in (21, 22, 24):
        run_at(f"{day} 09:00", 1)
    issued = la.issued(tmp_path)
    assert list(issued.scores.xs("mae", level="score")["used"]) == [48, 24]
    assert any("OtherModel" in note and "not comparable" in note for note in issued.notes)
    assert issued.plot().data


def test_forecasts_whose_readings_were_removed_are_listed_and_skipped(run_at, tmp_path):
    for day in (20, 21, 24):
        run_at(f"{day} 09:00", 1)
    la.Store(tmp_path).remove(start="2024-03-21", end="2024-03-21")
    assert la.issued(tmp_path).scores.iloc[0][["used", "skipped"]].tolist() == [24, 24]
    la.Store(tmp_path).remove(start="2024-03-15")
    issued = la.issued(tmp_path)
    assert issued.scores is None
    assert issued.table["scored"].sum() == 3 * 24


def test_format_1_forecasts_are_scored_and_not_displaced(tmp_path):
    store = shutil.copytree(Path(__file__).parent / "format-1" / "store", tmp_path / "store")
    original = la.issued(store)
    table = original.table
    assert table["created_at"].isna().all()
    assert not table["backdated"].any()
    assert table["scored"].equals(table["asked"] & (table["revision"] == 1))

    model = table["model"].iloc[0]
    as_of = table["issued_at"].iloc[0]
    la.forecast(la.read(store=store), as_of=as_of, model=model, train="7d", store=store)
    updated = la.issued(store)
    assert updated.table["backdated"].any()
    pd.testing.assert_frame_equal(updated.scores, original.scores)
    updated.save(tmp_path / "issued.xlsx")
