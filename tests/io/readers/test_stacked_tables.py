"""Several tables below each other, and the details above a header."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_alternating_load

import loadahead as la
from loadahead.io.readers.formats.files import open_table
from loadahead.options import ReadOptions

HOURLY, QUARTER_HOURLY = make_alternating_load(), make_alternating_load(step="15min")
DOUBLED = HOURLY.assign(load=2 * HOURLY["load"])
DAYS = [HOURLY[:24], HOURLY[24:48], HOURLY[48:]]
ROW = "{t:%F %R},{v}"


def format_block(table, header, row=ROW):
    return format_lines(table, header, row).rstrip("\n") + "\n"


def format_wide_block(table, title):
    header = ",".join(["date", *map(str, range(1, 25))])
    days = table.groupby(table["time"].dt.date)["load"]
    return "\n".join([title, header, *(",".join(map(str, [day, *load])) for day, load in days), ""])


@pytest.mark.parametrize(
    "preamble",
    [
        "",
        "\nData for period starting: {day:%F} 00:00:00  for 24 hours\n",
        "Meter,4711\nDate,{day:%F}\nTotal,{day.day}.5\n",
        "Meter 4711, {day:%F}\nMeter reading,{day.day}00\n\n",
        "{day:%Y/%m/%d} 23:55 UPDATE\n",
        "Export ID,{day.day}7\nFile name,load_{day.day}.csv\n",
    ],
)
def test_daily_blocks_with_one_header_are_joined(read_text, preamble):
    blocks = (
        format_block(day, preamble.format(day=day["time"].iloc[0]) + "time,load") for day in DAYS
    )
    history = read_text("".join(blocks))
    assert_history_equals(history, HOURLY)
    assert "joined the tables" in history.reading


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("Meter,4711", "Meter,4712", ["4711", "4712"]),
        ("Zählpunkt: A\nStatus: ok", "Zählpunkt: B", ["A", "B"]),
        ("Kundnr,1", "Kundnr,2", ["1", "2"]),
        ("Feeder north", "Feeder south", ["Feeder north", "Feeder south"]),
        ("Actual", "Forecast", ["Actual", "Forecast"]),
    ],
)
def test_blocks_of_different_meters_are_series_even_without_overlap(
    read_text, first, second, names
):
    blocks = zip(DAYS, [f"{first}\n", f"{second}\n", ""], strict=True)
    fleet = read_text("".join(format_block(day, f"{title}time,load") for day, title in blocks))
    assert list(fleet) == names
    assert_history_equals(fleet[names[0]], HOURLY[:24])
    assert_history_equals(fleet[names[1]], HOURLY[24:])


def test_wide_blocks_with_same_dates_are_named_by_their_titles(read_text):
    fleet = read_text(format_wide_block(HOURLY, "North") + format_wide_block(DOUBLED, "South"))
    assert_history_equals(fleet["North"], HOURLY)
    assert_history_equals(fleet["South"], DOUBLED)


def test_wide_block_captioned_as_weather_is_not_load(read_text, tmp_path):
    text = format_wide_block(HOURLY, "负荷") + format_wide_block(HOURLY.assign(load=12), "温度")
    history = read_text(text, weather=tmp_path / "load.csv")
    assert_history_equals(history, HOURLY)
    assert history.weather(history.load.index).mean().to_dict() == {"温度": 12}


def test_note_within_a_table_is_not_a_header(read_text):
    text = format_block(DAYS[0], "time,load") + format_block(
        HOURLY[24:], "\nMeter replaced,see log"
    )
    assert_history_equals(read_text(text), HOURLY)


def test_blocks_in_different_units_are_converted(read_text):
    kilowatts = DAYS[0].assign(load=1000 * DAYS[0]["load"])
    history = read_text(
        format_block(kilowatts, "Unit: kW\ntime,load")
        + format_block(HOURLY[24:], "Unit: MW\ntime,load")
    )
    np.testing.assert_allclose(history.load, HOURLY["load"])


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("time,B (kW)", ROW, "B (kW)"),
        ("\nWann,Wieviel", ROW, "Wieviel"),
        ("code,when,B (kW)", "X,{t:%F %R},{v}", "B (kW)"),
        ("B (kW),time", "{v},{t:%F %R}", "B (kW)"),
    ],
)
def test_load_option_selects_among_blocks_with_different_columns(read_text, header, row, column):
    text = format_block(HOURLY, "time,A (kW)") + format_block(DOUBLED, header, row)
    with pytest.raises(la.InputError, match=r"table at row 1;.*table at row 7\d.*load="):
        read_text(text)
    assert_history_equals(read_text(text, load="A (kW)"), HOURLY)
    assert_history_equals(read_text(text, load=column), DOUBLED)


def test_daily_totals_and_summaries_are_skipped_with_a_note(read_text):
    history = read_text(
        format_block(HOURLY[::24], "date,total (kWh)", "{t:%F},{v}")
        + format_block(HOURLY, "\ntime,load")
        + "\npeak time,peak (kW)\n2024-03-14 18:00,9\n"
    )
    assert_history_equals(history, HOURLY)
    assert "summaries at row 80, no load from the table at row 1" in history.reading


def test_malformed_rows_before_a_repeated_header_are_rejected(read_text):
    blocks = format_block(DAYS[0], "time,load"), format_block(DAYS[1], "time,load")
    with pytest.raises(la.InputError, match="row 26: time is 'Mar 14 00:00'"):
        read_text("Mar 14 00:00,5\n".join(blocks))


def test_daily_files_with_two_tables_read_together_and_into_a_store(tmp_path):
    paths, row = [], "{t:%Y/%m/%d},{t.hour}:{t:%M},{v},80"
    for index, day in enumerate(DAYS):
        summary = "供給力(万kW),時間帯,更新日,予備率(%)\n4100,13:00〜14:00,3/1,8\n\n"
        text = (
            format_block(day, f"2024/3/20 23:55 UPDATE\n{summary}DATE,TIME,実績(万kW),%", row)
            + f"\n翌日の{summary}"
            + format_block(QUARTER_HOURLY[:96], "DATE,TIME,実績(15分)(万kW),太陽光発電(万kW)", row)
        )
        paths.append(tmp_path / f"{index}.csv")
        paths[-1].write_text(text, "cp932")
    assert_history_equals(la.read(paths, load="実績(万kW)"), HOURLY)
    la.read(paths[:2], load="実績(万kW)", store=tmp_path / "store")
    assert_history_equals(la.read(paths[2], store=tmp_path / "store"), HOURLY)


@pytest.mark.parametrize("location_count", [2, 210])
def test_weather_file_with_locations_and_hourly_and_daily_tables(tmp_path, location_count):
    path, locations = tmp_path / "weather.csv", range(location_count)
    lines = ["location_id,latitude,longitude", *(f"{index},41.5,-7.2" for index in locations)]
    lines += ["", "location_id,time,temperature_2m (°C)"]
    lines += [f"{index},{t:%FT%R},{index + 5}" for index in (0, 1) for t in HOURLY["time"]]
    lines += ["", "location_id,time,temperature_2m_max (°C)"]
    lines += [f"{index},{t:%F},{index + 9}" for index in (0, 1) for t in HOURLY["time"][::24]]
    path.write_text("\n".join(lines))
    history = la.read(HOURLY, weather=path)
    assert sorted(history.weather(history.load.index).mean()) == [5, 6, 9, 10]


@pytest.mark.parametrize(
    ("preamble", "expected_details"),
    [
        ("Name,SAMPLE\nEnd Date,03/17/2024", {"Name": "SAMPLE", "End Date": "03/17/2024"}),
        ("Account:,12,Unit:,kW", {"Account": "12", "Unit": "kW"}),
        ("Created at 10:30\nClock: UTC+01:00", {"Clock": "UTC+01:00"}),
        ("# HH = uur in UT, 1-24\n# T : graden\n#", {"HH": "uur in UT, 1-24", "T": "graden"}),
        ("lat,offset\n41.0,-18000\n", {"lat": "41.0", "offset": "-18000"}),
        ("Source,Id,A,B,Zone\nX,1,,,-7", {"Source": "X", "Id": "1", "Zone": "-7"}),
        ("Id,From,Step\n12,01/03/2024,30", {"Id": "12", "From": "01/03/2024", "Step": "30"}),
        ("From,01/03/2024,Days,3", {"From": "01/03/2024", "Days": "3"}),
        ("\n".join(["# note = 1.5, 2"] * 60), {"note": "1.5, 2"}),
    ],
)
@pytest.mark.parametrize(
    ("header", "row"),
    [("time,A,A", ROW + ",1"), ("Year,Month,Day,Hour,A", "{t:%Y,%m,%d,%H},{v}")],
)
def test_details_are_extracted_and_stay_out_of_column_names(
    tmp_path, preamble, expected_details, header, row
):
    (path := tmp_path / "a.csv").write_text(format_block(HOURLY, f"{preamble}\n{header}", row))
    table = open_table(path, "", ReadOptions())
    assert table.details == expected_details
    assert table.columns == header.replace("A,A", "A,A (2)").split(",")
    assert len(table.cells) == len(HOURLY)


def test_requested_sheet_may_hold_several_tables(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        DOUBLED.to_excel(writer, sheet_name="Other", index=False)
        HOURLY[::24].rename(columns={"load": "sum"}).to_excel(writer, sheet_name="A", index=False)
        HOURLY.to_excel(writer, sheet_name="A", index=False, startrow=6)
    assert_history_equals(la.read(path, sheet="A"), HOURLY)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("Meter: A\ntime,load", "Meter: B", ["A", "B"]),
        ("time,load\nMeter,41", "Meter,42", ["41", "42"]),
    ],
)
def test_meter_row_without_repeated_header_starts_a_series(read_text, first, second, names):
    fleet = read_text(format_block(DAYS[0], first) + format_block(HOURLY[24:], second))
    assert list(fleet) == names
    assert_history_equals(fleet[names[0]], HOURLY[:24])
    assert_history_equals(fleet[names[1]], HOURLY[24:])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Unit,kW\nMax,2024-03-13 01:00,9\nMin,2024-03-13 00:00,1\n\ntime,load,status", ROW + ",W"),
        ("C,REPORT,AEMO,2024/03/20,123\nI,3,REGIONID,WHEN,DEMAND", "D,3,NSW1," + ROW),
    ],
)
def test_details_with_dates_and_numbers_are_not_data(read_text, header, row):
    assert_history_equals(read_text(format_block(HOURLY, header, row)), HOURLY)
