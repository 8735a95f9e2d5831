"""The log, undo, redo and removal, compared with a plain in-memory model of a store."""

import copy
import io
import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, make_load_table, snapshot_directory
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli.app import app
from loadahead.store import revisions

LOAD_TABLE = make_load_table("2024-02-01", 21)
# These hours include the start of daylight saving time.
HOURS = pd.date_range("2024-03-29", periods=96, freq="h", tz="Europe/Berlin")
ALWAYS_KNOWN = -1


class StoreModel:
    """`state` maps a series name to its country and to its tables, as dicts of values by key."""

    def __init__(self):
        self.state, self.undo_stack, self.redo_stack = {}, [], []
        self.revision_states = []

    def commit_state(self, state):
        """Make `state` current, and return whether it is a change."""
        if state == self.state:
            return False
        self.undo_stack.append(self.state)
        self.state, self.redo_stack = state, []
        return True

    def revert_state(self, source_stack, destination_stack):
        if not source_stack:
            return False
        destination_stack.append(self.state)
        self.state = source_stack.pop()
        return True


def read_state(path):
    """Return the contents of the store at `path` in the form of `StoreModel.state`."""
    try:
        fleet = la.Fleet.from_histories(la.read(store=path))
    except la.InputError as error:
        assert error.message.code == "store.no_readings"
        return {}
    state = {}
    for name, history in fleet.items():
        weather = {
            (int(issue_time) if column.is_forecast else ALWAYS_KNOWN, int(time)): value
            for column in history.raw_series.raw_covariates
            for issue_time, time, value in zip(
                column.issue_times, column.epoch_seconds, column.values, strict=True
            )
        }
        assert np.isfinite(history.values[[0, -1]]).all()
        load = history.load.dropna().to_dict()
        state[name] = {"country": history.calendar.country, "load": load, "weather": weather}
    return state


def count_reading_changes(before, after):
    counts = Counter()
    for name in before | after:
        old, new = (state.get(name, {}).get("load", {}) for state in (before, after))
        counts["added"] += len(new.keys() - old.keys())
        counts["removed"] += len(old.keys() - new.keys())
        counts["replaced"] += sum(old[time] != new[time] for time in old.keys() & new.keys())
    return counts


def draw_hours(rng):
    start = rng.randrange(len(HOURS) - 3)
    return HOURS[start : start + rng.randint(3, 40)]


def ingest_readings(rng, path, model):
    """Add or correct readings of some series, with blanks, and sometimes set the country."""
    state, tables = copy.deepcopy(model.state), []
    country = rng.choice(["DE", "PL"]) if not state or rng.random() < 0.2 else None
    template = copy.deepcopy(next(iter(state.values()), {"country": None, "weather": {}}))
    for name in rng.sample("abc", rng.randint(1, 3)):
        hours = draw_hours(rng)
        values = [rng.choice([0.0, 5.0, -2.5, 7.25, rng.random(), np.nan]) for _ in hours]
        values[:3] = 9.0, 1.0, rng.random()
        tables.append(pd.DataFrame({"time": hours, "series": name, "load": values}))
        series = state.setdefault(name, copy.deepcopy(template) | {"load": {}})
        series["load"] |= pd.Series(values, hours).dropna().to_dict()
    for series in state.values():
        series["country"] = country or series["country"]
    options = {"timezone": "Europe/Berlin", "stamps": "start", "country": country}
    la.read(pd.concat(tables), store=path, force=True, **options)
    return model.commit_state(state)


def ingest_weather(rng, path, model):
    """Add or correct a vintage of the weather forecast, for all series."""
    if not model.state:
        return False
    state, hours = copy.deepcopy(model.state), draw_hours(rng)
    issue_time = HOURS[0] - pd.Timedelta(hours=rng.randrange(3))
    values = [rng.choice([4.0, 5.0, 6.5]) for _ in hours]
    la.read(
        weather=pd.DataFrame({"time": hours, "issued_at": issue_time, "temperature": values}),
        store=path,
    )
    for series in state.values():
        for time, value in zip(hours, values, strict=True):
            series["weather"][int(issue_time.timestamp()), int(time.timestamp())] = value
    return model.commit_state(state)


def run_if_possible(is_possible, operation, **arguments):
    if is_possible:
        operation(**arguments)
    else:
        with pytest.raises(la.InputError):
            operation(**arguments)
    return is_possible


def remove_data(rng, path, model):
    """Remove a series, or a range from one series or from all."""
    only, hours = rng.choice([None, *"abc"]), draw_hours(rng)
    is_whole_series = only and rng.random() < 0.4
    state = copy.deepcopy(model.state)
    for name in [name for name in state if only in (None, name)]:
        load = {time: value for time, value in state[name]["load"].items() if time not in hours}
        state[name]["load"] = load
        if is_whole_series or not load:
            del state[name]
    bounds = {} if is_whole_series else {"start": hours[0], "end": hours[-1]}
    return run_if_possible(model.commit_state(state), la.Store(path).remove, only=only, **bounds)


def undo_change(rng, path, model):
    is_possible = model.revert_state(model.undo_stack, model.redo_stack)
    return run_if_possible(is_possible, la.Store(path).undo)


def redo_change(rng, path, model):
    is_possible = model.revert_state(model.redo_stack, model.undo_stack)
    return run_if_possible(is_possible, la.Store(path).redo)


def restore_revision(rng, path, model):
    index = rng.randrange(len(model.revision_states))
    is_possible = model.commit_state(model.revision_states[index])
    return run_if_possible(is_possible, la.Store(path).restore, revision=index + 1)


def run_random_operations(path, seed, step_count):
    """Apply random operations and then undo them all, comparing with the model after each."""
    rng, model = random.Random(seed), StoreModel()
    weights = {ingest_readings: 4, ingest_weather: 2, remove_data: 2}
    weights |= {undo_change: 3, redo_change: 2, restore_revision: 1}

    def run_operation(operation):
        before = model.state
        is_changed = operation(rng, path, model)
        model.revision_states += [model.state] * is_changed
        assert list(read_state(path).items()) == list(model.state.items())
        log = la.Store(path).log()
        assert len(log) == len(model.revision_states)
        if is_changed:
            logged_counts = Counter(log.iloc[-1][["added", "replaced", "removed"]].to_dict())
            assert logged_counts == count_reading_changes(before, model.state)

    operations = rng.choices(list(weights), list(weights.values()), k=step_count)
    for operation in [ingest_readings, *operations]:
        run_operation(operation)
    while model.undo_stack:
        run_operation(undo_change)
    assert model.state == {}


@pytest.mark.parametrize("seed", range(4))
def test_random_ingests_removals_and_undos_agree_with_model(tmp_path, seed):
    run_random_operations(tmp_path, seed, 30)


@pytest.fixture
def store(tmp_path):
    la.forecast(LOAD_TABLE[:-24], model="naive", store=tmp_path / "grid")
    return la.Store(tmp_path / "grid")


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_log_command_lists_source_and_counts_of_readings_and_weather(store, tmp_path):
    path = tmp_path / "new.csv"
    LOAD_TABLE[-30:].eval("load = 1.01 * load\ntemperature = temperature + 1").to_csv(path)
    for _ in range(2):
        la.read(path, store=store.path)
    first, second = pd.read_csv(io.StringIO(run_command("store", "log", store.path).stdout)).iloc
    assert (first["added"], first["weather_added"], first["replaced"]) == (480, 480, 0)
    columns = ["added", "replaced", "weather_added", "weather_replaced", "first", "last"]
    assert list(second[columns]) == [24, 6, 24, 6, "2024-02-20 18:00", "2024-02-21 23:00"]
    assert second["source"].endswith("new.csv")


def test_undo_skips_forecasts_and_keeps_them_and_next_forecast_ignores_undone_data(store):
    expected = la.forecast(LOAD_TABLE[:-24], model="linear").table
    la.forecast(LOAD_TABLE[-48:].eval("load = 1.1 * load"), model="linear", store=store.path)
    issued_count = len(la.issued(store.path).table)
    assert "24 replaced, 24 removed" in run_command("store", "undo", store.path).stderr
    history = la.read(store=store.path)
    assert_history_equals(history, LOAD_TABLE[:-24])
    assert len(la.issued(store.path).table) == issued_count
    actual = la.forecast(history, model="linear", store=store.path).table
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    ("bounds", "expected_count"),
    [
        (["--from", "2024-02-05", "--to", "2024-02-06"], 48),
        (["--from", "2024-02-05 10:00", "--to", "2024-02-05T12:00"], 3),
        (["--from", "2024-02-05", "--to", "2024-02-06 00:00"], 25),
        (["--from", "2024-02-20"], 24),
        (["--to", "2024/2/1"], 24),
    ],
)
def test_remove_command_includes_both_bounds(store, bounds, expected_count):
    assert run_command("store", "remove", store.path, *bounds).exit_code == 0
    assert la.read(store=store.path).reading_count == 480 - expected_count


@pytest.mark.parametrize(
    "arguments",
    [
        "remove",
        "remove --only other",
        "remove --from 2025-01-01",
        "remove --from 2024-02-06 --to 2024-02-05",
        "remove --from yesterday",
        "redo",
    ],
)
def test_invalid_store_command_changes_and_creates_nothing(store, tmp_path, arguments):
    snapshot = snapshot_directory(tmp_path)
    for path in (store.path, tmp_path / "absent"):
        assert run_command("store", *arguments.split(), path).exit_code == 1
    assert snapshot_directory(tmp_path) == snapshot
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize(("step", "keeps_forecasts"), [("1h", True), ("30min", False)])
def test_removed_series_regains_its_forecasts_if_read_again_on_same_grid(
    store, step, keeps_forecasts
):
    store.remove(start="2000-01-01")
    la.forecast(make_load_table("2024-02-01", 21, step), model="naive", store=store.path)
    assert la.issued(store.path).table["issued_at"].nunique() == 1 + keeps_forecasts


def test_restore_command_recovers_revision_that_was_undone_before_another_ingest(store):
    store.undo()
    la.read(LOAD_TABLE[-24:], store=store.path)
    assert run_command("store", "restore", store.path, 1).exit_code == 0
    assert_history_equals(la.read(store=store.path), LOAD_TABLE[:-24])
    assert len(la.issued(store.path).table) == 24
    for revision in (1, 9):
        assert run_command("store", "restore", store.path, revision).exit_code == 1


def test_only_last_revisions_are_retained_and_their_files_are_deleted(store, monkeypatch):
    monkeypatch.setattr(revisions, "MAX_REVISION_COUNT", 3)
    for row in range(480, 485):
        la.read(LOAD_TABLE[row : row + 1], store=store.path)
    assert list(store.log()["revision"]) == [4, 5, 6]
    assert len(list(store.path.glob("files/*.deltas"))) == 3
    store.undo()
    store.undo()
    assert_history_equals(la.read(store=store.path), LOAD_TABLE[:483])


def test_undo_restores_series_whose_weather_station_is_missing(tmp_path):
    load, weather = LOAD_TABLE[["time", "load"]], LOAD_TABLE[["time", "temperature"]]
    fleet_table = pd.concat(load.assign(series=name) for name in "ab")
    la.read(fleet_table, weather=weather.assign(station="a"), store=tmp_path)
    expected_entries = json.loads((tmp_path / "store.json").read_text())["series"]
    la.Store(tmp_path).remove(only="b")
    la.Store(tmp_path).undo()
    assert json.loads((tmp_path / "store.json").read_text())["series"] == expected_entries
