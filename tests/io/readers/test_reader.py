"""`loadahead.read` on valid and invalid load tables."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, make_alternating_load, make_ramp
from hypothesis import given
from hypothesis import strategies as st

import loadahead as la
from loadahead.io.readers.cells import BLOCK_ROW_COUNT
from loadahead.io.writers.atomic_write import write_table

STEP_MINUTES = [minutes for minutes in range(1, 61) if 1440 % minutes == 0]
TIMEZONES = [None, "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Melbourne"]


@given(
    step=st.sampled_from(STEP_MINUTES),
    timezone=st.sampled_from(TIMEZONES),
    start=st.sampled_from(["2024-03-09", "2024-03-30", "2024-10-26", "2024-11-02"]),
    suffix=st.sampled_from([".csv", ".parquet"]),
    seed=st.integers(0, 99),
)
def test_shuffled_history_round_trips_at_any_step_and_timezone(
    tmp_path_factory, step, timezone, start, suffix, seed
):
    rng = np.random.default_rng(seed)
    table = make_ramp(start, 3 * 1440 // step, f"{step}min", timezone)
    table["load"] = rng.integers(-3, 4, len(table)) / 4
    table.loc[rng.integers(1, len(table) - 1, 9), "load"] = np.nan
    path = tmp_path_factory.mktemp("read") / f"load{suffix}"
    write_table(table.dropna().sample(frac=1, random_state=seed), path)
    assert_history_equals(la.read(path), table)


def test_dataframe_series_and_overlapping_tables_are_read():
    table = make_ramp()
    assert_history_equals(la.read(table.set_index("time")), table)
    assert_history_equals(
        la.read(table.set_index("time")["load"].rename_axis(None).rename(None)), table
    )
    assert_history_equals(la.read(table[20:], table[:30]), table)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTime , Load (MW)\r\n2024-01-13 00:00,1.5\r\n\r\n  \r\n2024-01-13 01:00, 2 \r\n,\r\n",
        "timestamp;demand;\n2024/1/13 0:00;1.5;\n2024/1/13 1:00;2;\n",
        "when\tfeeder 7\n13.01.2024 00:00\t1.5\n13.01.2024 01:00\t2\n",
        "time,load\n1/13/2024 0:00,1.5\n1/13/2024 1:00,2\n1/13/2024 2:00,N/A\n",
        "time,load\n1/13/2024 12:00:00 AM,1.5\n1/13/2024 1:00:00 AM,2\n",
        ",time,load\n0,2024-01-13,1.5\n1,2024-01-13T00:59:59.997,2\n",
        "时间,负荷\n2024-01-13 00:00,1.5\n2024-01-13 01:00,2\n",
        "date,time,load\n2024-01-13,2024-01-13 00:00,1.5\n2024-01-13,2024-01-13 01:00,2\n",
    ],
)
def test_common_csv_dialects_are_read(read_text, text):
    assert_history_equals(read_text(text), make_ramp("2024-01-13", 2).assign(load=[1.5, 2]))


def test_ambiguous_date_requires_dayfirst_option(read_text):
    text = "time,load\n01/02/2024 00:00,1\n01/02/2024 01:00,2\n"
    with pytest.raises(la.InputError, match=r"dayfirst=True.* or .*dayfirst=False"):
        read_text(text)
    assert read_text(text, dayfirst=True).load.index[0].month == 2
    assert read_text(text, dayfirst=False).load.index[0].month == 1


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("direction", [1, -1])
def test_timezone_localizes_naive_timestamps_across_clock_change(start, direction):
    table = make_ramp(start, 144, "30min", "Europe/Berlin")
    naive_table = table.assign(time=table["time"].dt.tz_localize(None))[::direction]
    assert_history_equals(la.read(naive_table, timezone="Europe/Berlin"), table)


@pytest.mark.parametrize(
    ("options", "timezone", "expected_note"),
    [
        ({"country": "DE"}, "Europe/Berlin", "converted to Europe/Berlin"),
        ({"country": "CN"}, "Asia/Shanghai", "converted to Asia/Shanghai"),
        ({"country": "US-MA"}, "UTC", "read(timezone=...)"),
        ({}, "UTC", "read(timezone=...)"),
        ({"timezone": "America/Denver"}, "America/Denver", ""),
    ],
)
def test_utc_timestamps_are_converted_or_produce_note(options, timezone, expected_note):
    table = make_ramp(zone="UTC")
    history = la.read(table, **options)
    assert_history_equals(history, table)
    assert str(history.load.index.tz) == timezone
    assert expected_note in " ".join(history.notes)


@pytest.mark.parametrize(
    ("timezone", "country"), [("Europe/London", "GB"), ("America/Chicago", "US")]
)
def test_winter_offsets_and_country_determine_summer_offset(timezone, country):
    table = make_ramp(zone=timezone)
    grid = la.read(table.assign(time=table["time"].astype(str)), country=country).clock
    summer = pd.Timestamp("2024-07-01")
    assert grid.timezone.utcoffset(summer) == summer.tz_localize(timezone).utcoffset()


HOURLY_CSV = "time,load\n" + "".join(f"2024-03-31 {hour:02}:00,{hour}\n" for hour in range(6))


@pytest.mark.parametrize(
    ("text", "options", "error_pattern"),
    [
        (HOURLY_CSV + "2024-03-31 01:00,9\n", {}, r"row 3 and .*row 8: two .* \(1.0 and 9.0\)"),
        (HOURLY_CSV + "\n2024-03-31 06:00,12a\n", {}, "row 9: load is '12a'"),
        (HOURLY_CSV + "2024-03-31 06:00,inf\n", {}, "row 8: load is 'inf'"),
        (HOURLY_CSV + ",15\n2024-03-31 07:00,1\n", {}, "row 8: time is blank"),
        (HOURLY_CSV + "2024-13-31 06:00,1\n", {}, "row 8: time is '2024-13-31 06:00'"),
        (HOURLY_CSV.replace("03-31 00", "03-41 00"), {}, "row 2: time is '2024-03-41 00:00'"),
        (
            HOURLY_CSV + "load,time\n5,2024-03-31 06:00\n2024-03-31 07:00,1\n",
            {},
            "table at row 8, whose columns differ",
        ),
        (HOURLY_CSV.replace("01:00,1", '01:00,"1'), {}, "row 3: a quote"),
        (HOURLY_CSV.replace(",4", ",4 kW").replace(",5", ",5 MW"), {}, "row 7: .* one unit"),
        (HOURLY_CSV, {"encoding": "klingon"}, "encoding.*klingon"),
        (HOURLY_CSV, {"stamps": "middle"}, "stamps.*middle.*start.*end"),
        (HOURLY_CSV, {"series": "feeder"}, "no column 'feeder'"),
        ("<html><table><tr><td>1", {}, "web page"),
        (b"PK\x03\x04 cut short", {}, "damaged or incomplete"),
        (b"PAR1 cut short", {}, "Parquet"),
        (HOURLY_CSV + "2204-03-31 06:00,1\n", {}, "row 8: 2204-03-31 06:00 is 180 years from"),
        (HOURLY_CSV + "2024-03-31 06:00Z,1\n", {}, "row 8: .* UTC offset"),
        (HOURLY_CSV + "2024-03-31 06:00,1,5\n", {}, "row 8 has more fields"),
        (HOURLY_CSV, {"timezone": "Mars/Base"}, "IANA"),
        (HOURLY_CSV, {"load": "power"}, "no column 'power'"),
        (HOURLY_CSV, {"covariates": ["plan"]}, "'plan' is not a column"),
        (HOURLY_CSV, {"covariates": ["load"]}, "the load itself"),
        ("time,load\n2024-01-01,1\n2024-01-02,2\n", {}, "24 hours apart"),
        ("time,load\n2024-01-01 00:00,1\n2024-01-01 00:07,2\n", {}, "too few readings"),
        ("time,a,b\n2024-01-01 00:00,1,2\n", {}, "any of a, b. Name it with read\\(load="),
        ("time,load,load\n2024-01-01 00:00,1,2\n", {}, r"any of load, load \(2\)"),
        ("time,load\n2024-01-01 00:00,\n", {}, "fewer than two"),
        ("hour,load\n1,5\n2,6\n", {}, "no column holds dates"),
        ("time,load\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_invalid_file_raises_error_with_cause(read_text, text, options, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        read_text(text, **options)


def test_history_over_thirty_years_is_rejected():
    with pytest.raises(la.InputError, match="limit of 30 years"):
        la.read(make_ramp("1990-01-01"), make_ramp("2024-01-01"))


def test_url_is_treated_as_local_path():
    with pytest.raises(la.InputError, match="cannot be read"):
        la.read("file://localhost/load.csv")


@pytest.mark.parametrize("offset", ["+8", "+8:00", "+0800", " +08"])
def test_utc_offset_notations_are_parsed(read_text, offset):
    history = read_text(f"time,load\n2024-01-13 00:00{offset},1\n2024-01-13 01:00{offset},2\n")
    assert history.load.index[0].isoformat() == "2024-01-13T00:00:00+08:00"


def test_offsets_matching_diverging_timezones_require_timezone_option():
    table = make_ramp("2024-10-25", zone="America/Los_Angeles").astype({"time": str})
    with pytest.raises(la.InputError, match=r"Phoenix.*timezone"):
        la.read(table, country="US-CA")


def test_load_forecast_column_is_not_selected_as_load():
    table = make_ramp()
    assert_history_equals(la.read(table.assign(**{"Load (forecast)": 1})), table)


def test_row_multiindex_is_read_and_column_multiindex_is_rejected():
    table = make_ramp().assign(site="north")
    assert_history_equals(la.read([table.set_index(["time", "site"], drop=False)]), table)
    with pytest.raises(la.InputError, match="levels of column names"):
        la.read(table.set_index("time").resample("1h").agg({"load": ["mean"]}))


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
def test_irregularities_near_end_of_long_file_are_detected(read_text, timezone):
    table = make_ramp("2024-10-01", 200_000, "1min", timezone)
    text = table.to_csv(index=False).replace(",199000.0", ", 199000.0\xa0")
    load = read_text(text).load
    assert (load.index == table["time"]).all()
    np.testing.assert_array_equal(load, table["load"])
    with pytest.raises(la.InputError, match="row 200003: load is '1x'"):
        read_text(text + "A note\n" + text.splitlines()[-1].replace("199999.0", "1x"))


def test_unit_conversion_notes_follow_table_order():
    units = ["W", "GW", "万kW", "kW", "MW"]
    tables = [
        make_alternating_load(f"2024-01-0{day}", 1).rename(columns={"load": f"load ({unit})"})
        for day, unit in enumerate(units, 1)
    ]
    expected_notes = [f"Loads in {unit} were converted to MW." for unit in units[:-1]]
    assert list(la.read(tables).notes) == expected_notes


def test_error_in_file_of_several_blocks_names_row_after_a_ragged_one(read_text):
    table = make_ramp(periods=BLOCK_ROW_COUNT + 100)
    lines = [f" {time}+08:00 , {load}" for time, load in table.itertuples(index=False)]
    lines = ["time,load", *lines[:-50], "Page 2", *lines[-50:]]
    np.testing.assert_array_equal(read_text("\n".join(lines)).load, table["load"])
    with pytest.raises(la.InputError, match=f"row {len(lines)}:"):
        read_text("\n".join(lines) + "x4")
