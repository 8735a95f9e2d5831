"""Which new readings a store rejects as mistakes, and which corrections it accepts."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, make_load_table, snapshot_directory
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli.app import app
from loadahead.data.series_names import find_respelled_name

FULL_TABLE = make_load_table("2024-02-01", 36, "30min")
STORED_ROWS, NEW_DAY = FULL_TABLE[["time", "load"]][:-48], FULL_TABLE[["time", "load"]][-48:]
LAST_DAY = STORED_ROWS[-48:]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def scale_load(table, factor):
    return table.assign(load=table["load"] * factor)


def set_load(table, hours, value):
    return table.assign(load=table["load"].mask(table["time"].dt.hour.isin(hours), value))


def to_fleet(table, names):
    return pd.concat(table.assign(series=name) for name in names)


def assert_rejected_until_forced(directory, source, expected_cause):
    snapshot = snapshot_directory(directory)
    with pytest.raises(la.InputError, match=f"{expected_cause}.*force=True"):
        la.read(source, store="grid")
    assert snapshot_directory(directory) == snapshot
    la.read(source, store="grid", force=True)
    assert snapshot_directory(directory) != snapshot


@pytest.mark.parametrize(
    "new_rows",
    [
        scale_load(STORED_ROWS, 7),
        scale_load(STORED_ROWS, 0.87),
        scale_load(STORED_ROWS[-200:], 1.5),
        scale_load(LAST_DAY, 0.1),
        scale_load(LAST_DAY, -1),
        scale_load(LAST_DAY[10:12], 1000),
        scale_load(STORED_ROWS[-400:-1], 0),
        scale_load(STORED_ROWS, 0),
        STORED_ROWS.assign(load=np.roll(STORED_ROWS["load"], 20)),
        pd.concat([STORED_ROWS[:-96], scale_load(STORED_ROWS[-96:-48], 0.1), LAST_DAY, NEW_DAY]),
    ],
)
def test_very_different_replacement_is_rejected(tmp_path, new_rows):
    la.read(STORED_ROWS, store="grid")
    assert_rejected_until_forced(tmp_path, new_rows, "very different")


def test_rescaled_day_of_volatile_net_load_is_rejected_but_its_revision_is_not(tmp_path):
    rng = np.random.default_rng(0)
    table = STORED_ROWS.assign(
        load=np.repeat(rng.normal(0, 50, 35 * 4), 12) + rng.normal(size=1680)
    )
    table.loc[LAST_DAY.index, "load"] = rng.normal(40, 10, 48)
    la.read(table, store="grid")
    la.read(table[-48:].eval("load = load + 15"), store="grid")
    assert_rejected_until_forced(tmp_path, scale_load(table[-48:], 0.1), "very different")


@pytest.mark.parametrize(
    ("stored_day", "corrected_day"),
    [
        (LAST_DAY, scale_load(LAST_DAY, 1.1)),
        (scale_load(LAST_DAY, 0.1), LAST_DAY),
        (scale_load(LAST_DAY, 1000), LAST_DAY),
        (set_load(LAST_DAY, [3], 99999), LAST_DAY),
        (set_load(LAST_DAY, [3], 99999), set_load(LAST_DAY, [3], 97000)),
        (set_load(LAST_DAY, range(10, 24), 0), LAST_DAY),
        (LAST_DAY, set_load(LAST_DAY, range(6, 18), 0)),
        (LAST_DAY, set_load(LAST_DAY, range(19, 24), 0)),
        (LAST_DAY, scale_load(LAST_DAY[20:], 0)),
        (LAST_DAY, scale_load(LAST_DAY, 0)),
        (set_load(LAST_DAY, range(10, 24), 90), set_load(LAST_DAY, range(10, 24), 0)),
    ],
)
def test_correction_is_stored_without_force(stored_day, corrected_day):
    la.read(pd.concat([STORED_ROWS[:-48], stored_day]), store="grid")
    history = la.read(corrected_day, store="grid")
    np.testing.assert_array_equal(history.load[corrected_day["time"]], corrected_day["load"])


def test_zeros_replace_estimates_in_hours_that_are_usually_zero():
    table = set_load(STORED_ROWS, [*range(8), *range(14, 24)], 0)
    estimates = table[-20:].assign(load=np.arange(1.0, 21))
    la.read(pd.concat([table[:-20], estimates]), store="grid")
    assert_history_equals(la.read(table[-48:], store="grid"), table)


def test_placeholder_zeros_are_reported_and_replace_readings_only_with_force():
    la.read(STORED_ROWS, store="grid")
    template = set_load(LAST_DAY, range(10, 24), 0)
    history = la.read(template, store="grid")
    assert_history_equals(history, STORED_ROWS)
    assert "28 stored readings were not replaced" in " ".join(history.notes)
    assert (la.read(template, store="grid", force=True).load == 0).sum() == 28


@pytest.mark.parametrize(
    ("timezone", "hours_ahead"), [(None, 24), (None, 24 * 115), ("Asia/Tokyo", 4)]
)
def test_readings_dated_in_future_are_rejected(tmp_path, timezone, hours_ahead):
    now = pd.Timestamp.now(timezone).floor("h")
    table = STORED_ROWS.assign(time=pd.date_range(end=now, periods=1680, freq="30min"))
    la.read(table, store="grid", stamps="start")
    misdated = table[-47:].assign(time=table["time"][-47:] + pd.Timedelta(hours=hours_ahead))
    assert_rejected_until_forced(tmp_path, misdated, "in the future")


def test_naive_readings_in_future_are_rejected_by_clock_of_country(tmp_path):
    now = pd.Timestamp.now("Asia/Shanghai").floor("h").tz_localize(None)
    table = STORED_ROWS.assign(time=pd.date_range(end=now, periods=1680, freq="30min"))
    la.read(table, store="grid", stamps="start", country="CN")
    misdated = table[-5:].assign(time=table["time"][-5:] + pd.Timedelta(hours=5))
    assert_rejected_until_forced(tmp_path, misdated, "in the future")


@pytest.mark.parametrize("model", ["naive", "linear"])
@pytest.mark.parametrize(("name", "layout"), [("sheet.xlsx", "days"), ("sheet.csv", "days-start")])
def test_forecast_sheet_is_rejected_even_if_another_run_made_it(tmp_path, model, name, layout):
    la.read(STORED_ROWS, store="grid")
    la.forecast(STORED_ROWS, model=model).save(name, layout)
    assert_rejected_until_forced(tmp_path, name, "of a forecast that loadahead wrote")


@pytest.mark.parametrize(("decimal_count", "edited_count"), [(15, 0), (2, 12), (0, 0)])
def test_rounded_or_edited_copy_of_issued_forecast_is_rejected(
    tmp_path, decimal_count, edited_count
):
    table = la.forecast(STORED_ROWS, model="linear", store="grid").table
    load = table["forecast"] + 3 * (table.index < edited_count)
    copy = table[["time"]].assign(load=load.round(decimal_count))
    assert_rejected_until_forced(tmp_path, copy, "equal the forecast")


@pytest.mark.parametrize("load", [NEW_DAY["load"].round(), STORED_ROWS["load"][-336:-288].values])
def test_readings_near_forecast_or_copied_from_last_week_are_stored(load):
    la.forecast(STORED_ROWS, model=["naive", "linear"], store="grid")
    assert la.read(NEW_DAY.assign(load=load), store="grid").reading_count == len(FULL_TABLE)


@pytest.mark.parametrize(
    ("name", "stored_name", "is_respelled"),
    [
        ("F1", "F01", True),
        ("f-01", "F01", True),
        ("North Gate", "northgate", True),
        ("Zurich", "Zürich", True),
        ("7.0", "007", True),
        ("\uff26\uff11", "F1", True),
        ("Nortgate 2", "Northgate 2", True),
        ("F10", "F01", False),
        ("1-11", "11-1", False),
        ("Feeder B", "Feeder A", False),
        ("north", "south", False),
        ("城东变", "城西变", False),
    ],
)
def test_find_respelled_name(name, stored_name, is_respelled):
    assert (find_respelled_name(name, [stored_name], True) == stored_name) == is_respelled


def test_respelled_series_is_rejected_and_others_are_stored(tmp_path):
    la.read(to_fleet(STORED_ROWS, ["F01", "F02"]), store="grid")
    fleet = la.read(to_fleet(NEW_DAY, ["F01", "F2", "F03"]), store="grid")
    assert "'F02'" in fleet.failed["F2"]
    assert list(la.read(store="grid")) == ["F01", "F02", "F03"]
    assert_rejected_until_forced(tmp_path, to_fleet(NEW_DAY, ["F2"]), "resembles")


def test_rejected_series_does_not_store_weather_from_its_file():
    la.read(to_fleet(FULL_TABLE[:-48], "ab"), store="grid")
    wrong_rows = scale_load(FULL_TABLE[-96:], 5).assign(temperature=30.0, series="b")
    fleet = la.read(pd.concat([FULL_TABLE[-48:].assign(series="a"), wrong_rows]), store="grid")
    assert list(fleet.failed) == ["b"]
    stored_table = la.convert(la.read(store="grid", only="b")).table
    np.testing.assert_array_equal(stored_table.iloc[:, 1:], FULL_TABLE[:-48].iloc[:, 1:])


def test_only_stores_all_series_and_shared_weather_and_reports_other_series():
    la.read(to_fleet(STORED_ROWS, "abc"), weather=FULL_TABLE[:-48], store="grid")
    table = pd.concat([to_fleet(NEW_DAY, "abd"), to_fleet(scale_load(LAST_DAY, 9), "c")])
    history = la.read(table, weather=FULL_TABLE, store="grid", only="a")
    assert history.series == "a"
    assert any(note.startswith("c: On 1 day") for note in history.notes)
    fleet = la.read(store="grid")
    assert [history.reading_count for history in fleet.values()] == [1728, 1728, 1680, 48]
    assert {len(history.covariates[0].observed.value) for history in fleet.values()} == {1728}


def test_only_gives_unnamed_readings_own_weather_and_country_to_that_series():
    la.read(to_fleet(STORED_ROWS, "ab"), country="DE", store="grid")
    weather = FULL_TABLE[["time", "temperature"]]
    for name, offset, country in (("a", 0, "PL"), ("b", 5, None)):
        own_weather = weather.assign(temperature=weather["temperature"] + offset)
        la.read(NEW_DAY, weather=own_weather, country=country, store="grid", only=name)
    first, second = la.read(store="grid").values()
    assert (first.calendar.country, second.calendar.country) == ("PL", "DE")
    assert first.reading_count == second.reading_count == 1728
    times = weather["time"]
    np.testing.assert_allclose(second.weather(times) - first.weather(times), 5)


@pytest.mark.parametrize(
    "command", ["inspect", "backtest --from 2024-03-07 --to 2024-03-07 --model naive"]
)
def test_read_only_command_uses_new_file_and_leaves_store_unchanged(tmp_path, command):
    la.read(STORED_ROWS, store="grid")
    NEW_DAY.to_csv("new.csv", index=False)
    snapshot = snapshot_directory(tmp_path)
    result = run_command(f"{command} new.csv --store grid --country DE")
    assert (result.exit_code, "1,728 readings" in result.stderr) == (0, True)
    assert run_command(f"{command} new.csv --store absent").exit_code == 1
    assert snapshot_directory(tmp_path) == snapshot
    assert not (tmp_path / "absent").exists()


def test_command_names_force_flag_and_stores_readings_with_it():
    la.read(STORED_ROWS, store="grid")
    scale_load(LAST_DAY, 0.1).to_csv("new.csv", index=False)
    command = "forecast new.csv --store grid --model naive"
    for rejected_command, expected_status in ((command, 1), ("inspect new.csv --store grid", 0)):
        result = run_command(rejected_command)
        assert (result.exit_code, "--force" in result.stderr) == (expected_status, True)
    assert "replaced by new values: 48" in run_command(f"{command} --force").stderr
