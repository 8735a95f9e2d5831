"""Daily runs with a store agree with backtests, and with runs on the whole data without one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FAST_SETTINGS,
    MeanModel,
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
    snapshot_directory,
)

import loadahead as la
from loadahead.models.naive import Naive
from loadahead.models.registry import MODELS, create_builtin_model
from loadahead.store.state_serialization import UnserializableStateError

LOAD_TABLE = make_load_table("2024-02-01", 75, timezone="Europe/Berlin")
WEATHER_TABLE = LOAD_TABLE[["time", "temperature"]]


def localize_time(time):
    return pd.Timestamp(time, tz="Europe/Berlin")


def select_period(table, start, stop):
    return table[table["time"].between(localize_time(start), localize_time(stop), "left")]


def select_load(start, stop):
    return select_period(LOAD_TABLE, start, stop)[["time", "load"]]


def run_forecast(store, *sources, as_of=None, **read_options):
    """Add `sources` to `store`, and forecast from it with the `linear` model."""
    history = la.read(*sources, store=store, **read_options)
    return la.forecast(history, store=store, model="linear", as_of=as_of)


def has_note(result, text):
    return any(text in note for note in result.notes)


@pytest.fixture
def store(tmp_path):
    """A store whose model was fitted on 10 March and updated on 11 March."""
    path = tmp_path / "store"
    run_forecast(path, select_load("2024-02-01", "2024-03-10"), weather=WEATHER_TABLE, country="DE")
    result = run_forecast(path, select_load("2024-03-10", "2024-03-11"))
    assert has_note(result, "Used the stored fit")
    return path


@pytest.mark.usefixtures("reduce_training_steps")
def test_thirty_daily_runs_match_backtest_forecasts_and_scores(tmp_path):
    table = LOAD_TABLE.copy()
    table.loc[table["time"] == localize_time("2024-03-20 04:00"), "load"] = 5000
    table.loc[select_period(table, "2024-03-26 12:00", "2024-03-27 20:00").index, "load"] = np.nan
    vintages = make_weather_vintages(LOAD_TABLE)
    issue_times = pd.date_range("2024-03-09 10:00", periods=30)
    results = []
    for previous_time, issue_time in zip(["2024-02-01", *issue_times], issue_times, strict=False):
        is_new = vintages["issued_at"].between(*map(localize_time, (previous_time, issue_time)))
        new_rows = select_period(table, previous_time, issue_time)
        results.append(
            run_forecast(
                tmp_path, new_rows, weather=vintages[is_new], country="DE", as_of=issue_time
            )
        )

    history = la.read(table, weather=vintages, country="DE")
    backtest = la.backtest(
        history, start="2024-03-10", end="2024-04-08", issue="10:00", model="linear"
    )
    issued_table = la.issued(tmp_path).table
    scored_rows = issued_table[issued_table["asked"]]
    assert_same_quantiles(scored_rows, backtest.table)
    assert list(scored_rows["degraded"]) == list(backtest.table["degraded"])
    assert has_note(results[0], "the store had no fit")
    assert sum(has_note(result, "Refitted") for result in results) == 2
    past_rows = backtest.table[backtest.table["time"] < localize_time(issue_times[-1])]
    expected_mae = la.score(past_rows, history)["value"]["forecast", "mae"]
    assert results[-1].past_scores["value"]["linear", "mae"] == pytest.approx(expected_mae)
    assert results[-1].plot("record").data


@pytest.mark.usefixtures("reduce_training_steps")
@pytest.mark.parametrize("name", [name for name in MODELS if name != "chronos"])
def test_stored_fit_of_builtin_model_matches_next_backtest_forecast(name, tmp_path):
    options = {"model": name, "settings": vars(create_builtin_model(name, FAST_SETTINGS))}
    history = la.read(LOAD_TABLE)
    for as_of in ("2024-04-01", "2024-04-02"):
        result = la.forecast(history, as_of=as_of, store=tmp_path, **options)
    assert has_note(result, "Used the stored fit of 2024-04-01")
    assert list(tmp_path.glob("files/*.safetensors"))
    backtest = la.backtest(history, start="2024-04-01", end="2024-04-02", **options)
    assert_same_quantiles(result.table, backtest.table[24:], rtol=1e-5)


def test_unserializable_state_of_builtin_model_raises_error(tmp_path, monkeypatch):
    @dataclass
    class ParametersOutsideStatePackages:
        pass

    monkeypatch.setattr(Naive, "fit_parameters", lambda *_: ParametersOutsideStatePackages())
    with pytest.raises(UnserializableStateError, match="ParametersOutsideStatePackages"):
        la.forecast(LOAD_TABLE, model="naive", store=tmp_path)


class SerializableModel(MeanModel):
    def fit(self, history, task):
        self.calls.append("fit")
        return {"update_count": 0, "history": history, "mean": np.array([history.load.mean()])}

    def update(self, state, history):
        return state | {"update_count": state["update_count"] + 1}

    def predict(self, state, task):
        return np.full(len(task.times), state["mean"][0] + state["update_count"])


class UnserializableModel(MeanModel):
    def fit(self, history, task):
        self.calls.append("fit")
        return [pd.Series([history.load.mean()]), 0]

    def update(self, state, history):
        return [state[0], history.load.iloc[-1]]

    def predict(self, state, task):
        return np.full(len(task.times), state[0][0] + state[1])


@pytest.mark.parametrize(
    ("model_class", "expected_fit_count"), [(SerializableModel, 1), (UnserializableModel, 4)]
)
def test_user_model_state_is_stored_if_serializable_and_otherwise_recomputed(
    model_class, expected_fit_count, tmp_path
):
    calls, history = [], la.read(LOAD_TABLE)
    for as_of in ("2024-04-01", "2024-04-02", "2024-04-03", "2024-04-03"):
        model = model_class()
        la.forecast(history, as_of=as_of, model=model, store=tmp_path)
        calls += model.calls
    assert calls == ["fit"] * expected_fit_count
    backtest = la.backtest(history, start="2024-04-01", end="2024-04-03", model=model_class())
    np.testing.assert_allclose(la.issued(tmp_path).table["forecast"], backtest.table["forecast"])


@pytest.mark.parametrize("make_parameter", [lambda x: [x], lambda x: {0: x}, np.atleast_1d])
def test_changed_collection_attribute_of_user_model_causes_refit(make_parameter, tmp_path):
    class ConstantModel(MeanModel):
        def __init__(self, level):
            super().__init__()
            self.levels = make_parameter(level)

        def fit(self, history, task):
            return float(self.levels[0])

        def update(self, state, history):
            return state

    for level, is_reused in ((100, False), (100, True), (200, False)):
        result = la.forecast(LOAD_TABLE, model=ConstantModel(level), store=tmp_path)
        assert (result.table["forecast"] == level).all()
        assert has_note(result, "Used the stored fit") == is_reused


def test_attribute_set_during_fit_does_not_invalidate_stored_fit(tmp_path):
    class MutatingModel(MeanModel):
        def fit(self, history, task):
            self.is_fitted = True
            return super().fit(history, task)

    for as_of in ("2024-04-01", "2024-04-02"):
        result = la.forecast(LOAD_TABLE, as_of=as_of, model=MutatingModel(), store=tmp_path)
    assert has_note(result, "Used the stored fit")


def test_repeated_run_changes_neither_forecast_nor_store(store):
    new_rows = select_load("2024-03-10", "2024-03-12")
    first_result = run_forecast(store, new_rows, weather=WEATHER_TABLE)
    snapshot = snapshot_directory(store)
    pd.testing.assert_frame_equal(run_forecast(store, new_rows).table, first_result.table)
    assert snapshot_directory(store) == snapshot


def test_new_reading_replaces_stored_one_unless_it_is_missing(store):
    times = list(map(localize_time, ["2024-02-05 03:00", "2024-02-20 09:00", "2024-03-01 00:00"]))
    history = la.read(pd.DataFrame({"time": times, "load": [77.0, np.nan, 88.0]}), store=store)
    expected = select_load("2024-02-01", "2024-03-11").set_index("time")["load"]
    expected[times[::2]] = [77, 88]
    np.testing.assert_array_equal(la.read(store=store).load, expected)
    assert has_note(history, "replaced by new values: 2")


@pytest.mark.parametrize("change", ["load", "weather", "new weather", "calendar", "country"])
def test_change_to_past_data_causes_refit_that_matches_run_without_store(store, change):
    table, read_options = mask_load_from(LOAD_TABLE, localize_time("2024-03-12")), {}
    past_rows = select_period(table, "2024-02-09", "2024-02-10").index
    sources = [select_load("2024-03-11", "2024-03-12")]
    if change == "load":
        table.loc[past_rows, "load"] *= 1.1
        sources.append(table.loc[past_rows, ["time", "load"]])
    elif change == "weather":
        table.loc[past_rows, "temperature"] += 3
        read_options["weather"] = table.loc[past_rows, ["time", "temperature"]]
    elif change == "new weather":
        table["humidity"] = 60 + 20 * np.sin(table.index / 40)
        read_options["weather"] = table[["time", "humidity"]]
    elif change == "calendar":
        read_options["calendar"] = pd.DataFrame({"date": ["2024-02-13"], "kind": ["holiday"]})
    else:
        read_options["country"] = "DE-BE"
    result = run_forecast(store, *sources, **read_options)
    read_options.pop("weather", None)
    expected = la.forecast(la.read(table, **{"country": "DE"} | read_options), model="linear")
    assert has_note(result, "have changed")
    assert_same_quantiles(result.table, expected.table)


def test_late_weather_adds_revision_and_first_revision_is_scored(tmp_path):
    table = mask_load_from(LOAD_TABLE, localize_time("2024-03-10"))
    original = run_forecast(tmp_path, select_period(table, "2024-02-01", "2024-03-10"))
    late_weather = select_period(WEATHER_TABLE, "2024-03-10", "2024-03-11")
    revised = run_forecast(tmp_path, weather=late_weather)
    assert_same_quantiles(revised.table, la.forecast(table, model="linear").table)
    assert has_note(revised, "linear: This is revision 2")
    issued_table = la.issued(tmp_path).table
    assert_same_quantiles(issued_table[issued_table["revision"] == 1], original.table, rtol=0)
    assert_same_quantiles(issued_table[issued_table["revision"] == 2], revised.table, rtol=0)

    actual_rows = select_load("2024-03-10", "2024-03-11")
    la.read(actual_rows, store=tmp_path)
    expected_mae = (original.table["forecast"] - actual_rows["load"].to_numpy()).abs().mean()
    assert la.issued(tmp_path).scores["value"]["1d", "linear", "mae"] == pytest.approx(expected_mae)


@pytest.mark.parametrize(
    ("as_of", "expected_reason"),
    [
        ("2024-03-01", "later than the issue time"),
        ("2024-03-11 10:00", "another time of day"),
        ("2024-06-01", "a refit was due"),
    ],
)
def test_run_for_other_issue_time_neither_uses_nor_evicts_daily_fit(store, as_of, expected_reason):
    expected = la.forecast(la.read(store=store), model="linear", as_of=as_of)
    result = run_forecast(store, as_of=as_of)
    assert_same_quantiles(result.table, expected.table)
    assert has_note(result, expected_reason)
    next_result = run_forecast(store, select_load("2024-03-11", "2024-03-12"))
    assert has_note(next_result, "stored fit of 2024-03-10")


@pytest.mark.parametrize(
    "options", [{"train": "20d"}, {"seed": 1}, {"horizon": "2d"}, {"settings": {"window_days": 30}}]
)
def test_different_settings_get_separate_fit(store, options):
    history = la.read(store=store)
    result = la.forecast(history, model="linear", store=store, **options)
    assert has_note(result, "other settings")
    assert_same_quantiles(result.table, la.forecast(history, model="linear", **options).table)
    assert has_note(run_forecast(store), "stored fit of 2024-03-10")


def test_forecast_from_outdated_history_does_not_revert_correction(store):
    outdated_history, time = la.read(store=store), localize_time("2024-02-05")
    la.read(pd.DataFrame({"time": [time], "load": [1.0]}), store=store)
    la.forecast(outdated_history, model="naive", store=store)
    assert la.read(store=store).load[time] == 1


def test_fleet_store_forecasts_each_series_and_stores_common_weather_once(tmp_path):
    store = tmp_path / "store"
    fleet_table = pd.concat(
        LOAD_TABLE[["time"]].assign(series=name, load=LOAD_TABLE["load"] * factor)
        for factor, name in enumerate(["../a", "C:\\b", "file"], 1)
    )
    past_rows = select_period(fleet_table, "2024-02-01", "2024-03-10")
    run_forecast(store, past_rows, weather=WEATHER_TABLE)
    new_rows = select_period(fleet_table, "2024-03-10", "2024-03-11").query("series != 'file'")
    result = la.forecast(la.read(new_rows, store=store), model="linear", store=store, workers=2)
    backtest = la.backtest(LOAD_TABLE, start="2024-03-10", end="2024-03-11", model="linear")
    assert_same_quantiles(result.table.query("series == '../a'"), backtest.table[24:])
    assert result.table.query("series == 'file'")["degraded"].str.startswith("no load").all()
    assert list(result.past_scores.index.unique("series")) == ["../a", "C:\\b"]
    # A load file and a month file for each series, and one weather file.
    assert len(list(store.glob("files/*.parquet"))) == 3 + 3 + 1
    assert list(tmp_path.iterdir()) == [store]
