"""Dates in captions, dates without separators, and markers of standard time."""

import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_alternating_load

import loadahead as la

HOURLY = make_alternating_load("2024-07-13")
DAYS = [HOURLY[:24], HOURLY[24:48], HOURLY[48:]]


def format_day(table, header, row="{t:%R},{v}"):
    return format_lines(table, header.format(day=table["time"].iloc[0]), row) + "\n"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,Time,kWh", "{t:%d%m%Y,%R},{v}"),
        ("Date,Time,kWh", "{t.month}{t:%d%Y,%R},{v}"),
        ("Date,Time,kWh", "{t:%m%d%y,%H%M},{v}"),
        ("Date,Time,kWh", "{t.month}{t:%d%y,%H%M},{v}"),
        ("日期,時間,kWh", "113{t:%m%d,%R},{v}"),
        ("Date,Time,kWh", "{t:%Y%m%d,%H%M%S},{v}"),
        ("日付,時間帯,kWh", "{t:%Y/%m/%d,%R}~,{v}"),
        ("2024年7月\n2024年8月1日作成\n日,時刻,kWh", "{t.day}日,{t:%R},{v}"),
        ("Date,Time,kWh", "{t:%F} 00:00:00,1899-12-30 {t:%T},{v}"),
        ("Date,Time,kWh", "{t:%m/%d/%Y},12/30/1899 {t:%I:%M:%S %p},{v}"),
        ("Time,kWh", lambda t, v: f"{t:%F} HE{t.hour + 1:02},{v}"),
        ("Doba,OREB,kWh,Publikacja", "{t:%F,%H:00 - %H:59},{v},2024-08-01 10:11"),
        ("Last updated 20-07-2024\n,Hour,kWh", "{t:%d-%m-%Y,%H},{v}"),
    ],
)
def test_timestamp_notation_is_parsed(read_text, header, row):
    assert_history_equals(read_text(format_lines(HOURLY, header, row)), HOURLY)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date: {day:%F}\nHour,load", lambda t, v: f"{t.hour + 1},{v}"),
        ("Meter,77\nDatum,{day:%d.%m.%Y}\nUhrzeit,kW", "{t:%R},{v}"),
        ("{day:%Y年%m月%d日}负荷日报\n制表日期: 2024-08-01\n时间,负荷", "{t:%R},{v}"),
        ("2024-08-01 10:30\nJournée du {day:%d/%m/%Y}\nHeures,Consommation", "{t:%R},{v}"),
        ("time,load\n{day:%F},", "{t:%R},{v}"),
    ],
)
@pytest.mark.parametrize("day_count", [1, 3])
def test_date_in_caption_applies_to_the_rows_below(read_text, header, row, day_count):
    history = read_text("".join(format_day(day, header, row) for day in DAYS[:day_count]))
    assert_history_equals(history, HOURLY[: 24 * day_count])


@pytest.mark.parametrize("title", ["Printed 2024-08-01", "2024-07-13 to 2024-07-14"])
def test_export_date_or_date_range_is_not_the_date_of_the_rows(read_text, title):
    with pytest.raises(la.InputError, match="no column holds dates"):
        read_text(format_day(DAYS[0], f"{title}\ntime,load"))


def test_date_columns_take_precedence_over_caption(read_text):
    text = format_lines(HOURLY, "Report 2024-08-01\nYear,Month,Day,Hour,kW", "{t:%Y,%m,%d,%H},{v}")
    assert_history_equals(read_text(text), HOURLY)


def test_date_and_24_numbers_without_header_are_a_day_per_row(read_text):
    rows = [[f"{day['time'].iloc[0]:%Y%m%d}", "E1", *map(str, day["load"])] for day in DAYS]
    assert_history_equals(read_text("\n".join(map(",".join, rows))), HOURLY)


def test_sheet_names_give_the_dates(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        for day in DAYS:
            table = day.assign(time=day["time"].dt.strftime("%R"))
            table.to_excel(writer, sheet_name=f"{day['time'].iloc[0]:%F}", index=False)
    assert_history_equals(la.read(path), HOURLY)


@pytest.mark.parametrize(
    ("header", "pattern"), [("time,load", "%F %R %Z"), ("time,Time Zone,load", "%F %R,%Z")]
)
def test_standard_time_marker_selects_second_occurrence_of_repeated_hour(
    read_text, header, pattern
):
    table = make_alternating_load("2023-11-04", zone="America/Chicago").drop(index=25)
    lines = [f"{time:{pattern}},{load}" for time, load in table.itertuples(index=False)]
    history = read_text("\n".join([header, *lines]), timezone="America/Chicago")
    assert list(history.load.dropna().index) == list(table["time"])


@pytest.mark.parametrize("first_minute", [0, 30])
def test_unnamed_columns_hold_the_extra_hour_of_a_long_day(read_text, first_minute):
    table = make_alternating_load("2023-10-28", step="30min", zone="Europe/Brussels")
    minutes = range(first_minute, first_minute + 1440, 30)
    lines = [",".join(["date", *(f"{value // 60}:{value % 60:02}" for value in minutes), "", ""])]
    days = table.groupby(table["time"].dt.date)["load"]
    lines += [",".join(map(str, [day, *load])) for day, load in days]
    assert_history_equals(read_text("\n".join(lines), timezone="Europe/Brussels"), table)
