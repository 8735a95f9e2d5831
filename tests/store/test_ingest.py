"""Adding files to a store. A daily file is too short for its format to be detected from it."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_load_table, snapshot_directory

import loadahead as la

LOAD_TABLE = make_load_table("2024-02-01", 34, "15min")
STORED_ROWS = LOAD_TABLE[LOAD_TABLE["time"] < "2024-03-04"]
NEW_ROWS = LOAD_TABLE[LOAD_TABLE["time"] >= "2024-03-04"]
STORED_COUNT = len(STORED_ROWS)


@pytest.mark.parametrize(
    ("row_format", "timestamp_offset", "initial_options"),
    [
        ("{t:%d/%m/%Y %H:%M},{v}", "0s", {}),
        ("{t:%m/%d/%Y %H:%M},{v}", "0s", {}),
        ("{t},{v}", "15min", {"stamps": "end"}),
    ],
)
@pytest.mark.parametrize("row_count", [1, 40, 96])
def test_short_file_is_read_with_format_of_first_file(
    tmp_path, row_format, timestamp_offset, initial_options, row_count
):
    path = tmp_path / "load.csv"
    for table, options in ((STORED_ROWS, initial_options), (NEW_ROWS[:row_count], {})):
        path.write_text(format_lines(table, "time,load", row_format, timestamp_offset))
        history = la.read(path, store=tmp_path / "store", **options)
    assert_history_equals(history, LOAD_TABLE[: STORED_COUNT + row_count])


def test_daily_weather_declared_covariates_and_cumulative_option_persist(tmp_path):
    table = LOAD_TABLE.assign(
        temperature=LOAD_TABLE.groupby(LOAD_TABLE["time"].dt.date)["temperature"].transform("mean"),
        plan=np.cos(LOAD_TABLE.index / 9),
        load=LOAD_TABLE["load"].cumsum(),
    )
    options = {"covariates": "plan", "cumulative": True}
    la.read(table[:STORED_COUNT], store=tmp_path, **options)
    history = la.read(table[STORED_COUNT - 1 :], store=tmp_path)
    expected = la.read(table, **options)
    pd.testing.assert_frame_equal(la.convert(history).table, la.convert(expected).table)
    assert history.covariates[0].observed.is_daily


def test_new_readings_are_converted_to_stored_unit_and_timezone(tmp_path):
    table = make_load_table("2024-03-10", 24, timezone="Europe/Berlin")[["time", "load"]]
    la.read(table[:400].assign(unit="MW"), store=tmp_path)
    converted_table = table.assign(
        time=table["time"].dt.tz_convert("UTC"), load=1000 * table["load"], unit="kW"
    )
    history = la.read(converted_table[400:], store=tmp_path)
    np.testing.assert_allclose(history.load, table["load"])
    assert (history.unit, list(history.load.index)) == ("MW", list(table["time"]))


@pytest.mark.parametrize(
    ("new_rows", "expected_error"),
    [
        (NEW_ROWS[::4], "not every 15 minutes"),
        (
            NEW_ROWS.assign(time=NEW_ROWS["time"] + pd.Timedelta("5min")),
            "off the store's 15-minute grid",
        ),
        (NEW_ROWS[:1].assign(time=pd.Timestamp("2022-03-04")), "from the other readings"),
        (
            NEW_ROWS[:1].assign(time=pd.Timestamp.now().floor("D") + pd.Timedelta("9D")),
            "in the future",
        ),
        (NEW_ROWS[::4].drop(NEW_ROWS.index[8]), "not every 15 minutes"),
        (NEW_ROWS.rename(columns={"load": "feeder 9"}), "'feeder 9'.*'load'"),
        (NEW_ROWS[1:97], 'stamps="end"'),
        (NEW_ROWS.assign(time=NEW_ROWS["time"].dt.tz_localize("Asia/Shanghai")), "timezone-naive"),
        (NEW_ROWS.assign(unit="MWh"), r"in MWh\b.*in MW\b"),
        (NEW_ROWS.assign(series="other"), "one series with no name"),
    ],
)
def test_incompatible_readings_are_rejected_and_store_is_unchanged(
    tmp_path, new_rows, expected_error
):
    la.read(STORED_ROWS.assign(unit="MW"), store=tmp_path)
    snapshot = snapshot_directory(tmp_path)
    with pytest.raises(la.InputError, match=expected_error):
        la.read(new_rows, store=tmp_path)
    assert snapshot_directory(tmp_path) == snapshot


def test_rejected_series_does_not_block_other_series_or_first_reading_of_new_one(tmp_path):
    la.read(pd.concat([STORED_ROWS.assign(series=name) for name in "ab"]), store=tmp_path)
    new_tables = [
        NEW_ROWS.assign(series="a"),
        NEW_ROWS[::4].assign(series="b"),
        NEW_ROWS[:1].assign(series="c"),
    ]
    assert list(la.read(pd.concat(new_tables), store=tmp_path).failed) == ["b"]
    counts = {name: history.load.count() for name, history in la.read(store=tmp_path).items()}
    assert counts == {"a": len(LOAD_TABLE), "b": STORED_COUNT, "c": 1}


def test_saved_options_apply_only_to_tables_with_same_header(tmp_path):
    def to_end_labeled_table(table):
        end_times = table["time"] + pd.Timedelta("15min")
        return pd.DataFrame({"time": end_times, "feeder": table["load"], "total load": 1.0})

    la.read(to_end_labeled_table(STORED_ROWS), load="feeder", stamps="end", store=tmp_path)
    history = la.read(to_end_labeled_table(NEW_ROWS[:9]), store=tmp_path)
    assert_history_equals(history, LOAD_TABLE[: STORED_COUNT + 9])
    with pytest.raises(la.InputError, match="stamps="):
        la.read(NEW_ROWS[9:20], store=tmp_path)
    la.read(NEW_ROWS[9:20], stamps="start", store=tmp_path)
    assert_history_equals(la.read(NEW_ROWS[20:], store=tmp_path), LOAD_TABLE)


def test_detected_decimal_comma_does_not_replace_saved_decimal_point(tmp_path):
    path, store = tmp_path / "load.csv", tmp_path / "store"
    for day, remark, decimal in ((1, "ok", "point"), (2, "0,5", None), (3, "ok", None)):
        rows = [f"2024-01-0{day} {hour:02}:00;1,2{hour:02};{remark}" for hour in range(24)]
        path.write_text("\n".join(["time;load;remark", *rows]))
        history = la.read(path, load="load", decimal=decimal, store=store)
    np.testing.assert_array_equal(history.load, np.tile(np.arange(1200, 1224), 3))


def test_date_order_is_saved_separately_for_load_and_weather(tmp_path):
    load_path, weather_path = tmp_path / "load.csv", tmp_path / "weather.csv"
    for table in (STORED_ROWS, NEW_ROWS[:96]):
        load_path.write_text(format_lines(table, "time,load", "{t:%d/%m/%Y %H:%M},{v}"))
        weather_path.write_text(format_lines(table, "time,humidity", "{t:%m/%d/%Y %H:%M},{v}"))
        history = la.read(load_path, weather=weather_path, store=tmp_path / "store")
    humidity = la.convert(history).table["humidity"]
    np.testing.assert_array_equal(humidity, LOAD_TABLE["load"][: STORED_COUNT + 96])


def test_trailing_zeros_of_resent_template_do_not_replace_readings(tmp_path):
    la.read(STORED_ROWS, store=tmp_path)
    last_day = STORED_ROWS[-96:]
    template = last_day.assign(load=last_day["load"].where(last_day["time"].dt.hour < 10, 0))
    assert_history_equals(la.read(template, store=tmp_path), STORED_ROWS)


def test_non_cumulative_load_with_header_of_cumulative_table_is_rejected(tmp_path):
    la.read(STORED_ROWS.assign(load=STORED_ROWS["load"].cumsum()), cumulative=True, store=tmp_path)
    with pytest.raises(la.InputError, match=r"does not (rise|increase)"):
        la.read(NEW_ROWS, store=tmp_path)


def test_second_occurrence_of_repeated_hour_does_not_replace_first(tmp_path):
    table = make_load_table("2024-10-20", 8, timezone="Europe/Berlin")[["time", "load"]]
    naive_table = table.assign(time=table["time"].dt.tz_localize(None))
    fold_index = int(naive_table["time"].duplicated().argmax())
    la.read(naive_table[:fold_index], timezone="Europe/Berlin", store=tmp_path)
    with pytest.raises(la.InputError, match="twice"):
        la.read(naive_table[fold_index:], store=tmp_path)
    assert_history_equals(la.read(naive_table[fold_index - 1 :], store=tmp_path), table)


def test_station_weather_is_stored_for_existing_new_and_rejected_series(tmp_path):
    load_table = LOAD_TABLE[["time", "load"]]
    weather = pd.concat(
        LOAD_TABLE.assign(station=name).drop(columns="load") for name in ("north", "south")
    )
    is_stored = weather["time"] < "2024-03-04"
    fleet_table = pd.concat(load_table[:STORED_COUNT].assign(series=name) for name in "ab")
    la.read(fleet_table, weather=weather[is_stored], store=tmp_path)
    conflicting_rows = pd.concat([load_table[-2:], load_table[-1:].assign(load=1.0)])
    for _, station_rows in weather[~is_stored].groupby("station"):
        fleet = la.read(conflicting_rows.assign(series="b"), weather=station_rows, store=tmp_path)
        assert list(fleet.failed) == ["b"]
    la.read(load_table[-1:].assign(series="c"), store=tmp_path)
    fleet = la.read(load_table[-3:-2].assign(series="c"), store=tmp_path)
    assert (fleet.failed, fleet["c"].clock.step) == ({}, 900)
    for history in fleet.values():
        value_counts = [len(covariate.observed.value) for covariate in history.covariates]
        assert value_counts == [len(LOAD_TABLE)] * 2


def test_saved_series_column_applies_to_file_with_one_series(tmp_path):
    table = LOAD_TABLE[["time", "load"]]
    la.read(pd.concat(table[:STORED_COUNT].assign(owner=name) for name in "ab"), store=tmp_path)
    fleet = la.read(table[STORED_COUNT:].assign(owner="b"), store=tmp_path)
    assert_history_equals(fleet["b"], LOAD_TABLE)


@pytest.mark.parametrize(("country", "expected_region"), [(None, "DE"), ("AT", "AT"), ("none", "")])
def test_time_zone_gives_the_country_unless_the_store_has_one(tmp_path, country, expected_region):
    table = make_load_table(days=14)
    first = la.read(table[:-24], timezone="Europe/Berlin", country=country, store=tmp_path / "s")
    notes = " ".join(la.forecast(first, model="naive").notes)
    assert ("The holidays of DE are used" in notes) == (country is None)
    second = la.read(table[-24:], timezone="Europe/Berlin", store=tmp_path / "s")
    assert first.calendar.region == second.calendar.region == expected_region
