"""The notations of timestamps, numbers and units in long tables, with synthetic loads.

In a row template, `t` is the naive timestamp and `v` is the load.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_alternating_load

import loadahead as la

HOURLY, QUARTER_HOURLY = make_alternating_load(), make_alternating_load(step="15min")
ISO_TIME = "{t:%Y-%m-%d %H:%M}"


def format_decimal_comma(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def format_interval_end(start, minutes):
    """Format the end of an interval as HH:MM, with 24:00 for the last of the day."""
    return "{:02}:{:02}".format(*divmod(start.hour * 60 + start.minute + minutes, 60))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{t:%d/%m/%Y},{t:%H:%M},{v}"),
        ("", "{t:%Y-%m-%d} {t:%H:%M} {v}"),
        ("", lambda t, v: f"{t:%Y%m%d},{t.hour * 4 + t.minute // 15 + 1},{v}"),
        ("2024/4/1 18:10 UPDATE\n\nDATE,TIME,実績(万kW)", "{t:%Y/%m/%d},{t.hour}:{t:%M},{v}"),
        ("Meter,4711\nFrom,2024-03-13\nTo,2024-03-15\n\nwhen,feeder", ISO_TIME + ",{v}"),
        (
            "sep=;\nZeit;Last;Preis",
            lambda t, v: f"{t:%d.%m.%Y %H:%M};{format_decimal_comma(v)};3,5",
        ),
        ("Date;Heures;Consommation", lambda t, v: f"{t:%d/%m/%Y;%Hh%M};{v:,}".replace(",", "\xa0")),
        ("Fecha|Hora|Demanda|Previsión", "{t:%d/%m/%y}|{t:%H:%M:%S}|{v}|7"),
        ("time,load\n,MW", ISO_TIME + ',"{v:,}"'),
        ("time,load", ISO_TIME + ",{v} kW"),
        ("time,Load forecast [MW],Actual Total Load [MW] - ES", ISO_TIME + ",1,{v}"),
        ("REGION,SETTLEMENTDATE,TOTALDEMAND,RRP", "X1,{t:%Y/%m/%d %H:%M:%S},{v},52.7"),
        (
            "数据时间,总有功功率（kw）,无功功率",
            "{t.year}年{t.month}月{t.day}日 {t.hour}时{t.minute}分,{v},3",
        ),
        ("日時,需要", "令和6年{t.month}月{t.day}日(水) {t:%H:%M},{v}"),
        ("time,load", "{t:%d-%b-%Y %I:%M %p},{v}"),
        ("time,load", '"{t:%a, %B %d, %Y %H:%M}",{v}'),
        ("time,load", "{t:%m/%d/%y %H:%M},{v}"),
        ("time,load", "{t:%Y%m%d%H%M},{v}"),
        ("time,load", "{t:%Y-%m-%d %H:%M}:03,{v}"),
        ("time,load", "{t:%FT%T}.000,{v}"),
        ("time,load", lambda t, v: f"{t:%F %T}.000{t.minute},{v}"),
        (
            "time,load",
            lambda t, v: f"{(t - pd.Timestamp('1899-12-30')) / pd.Timedelta('1D'):.6f},{v}",
        ),
        ("year,month,day,hour,minute,MW", "{t.year},{t.month},{t.day},{t.hour},{t.minute},{v}"),
        ("date,time,load", lambda t, v: f"{t:%Y-%m-%d},{t.hour * 100 + t.minute},{v}"),
        ("date,time,load", lambda t, v: f"{f'{t:%F}' if t == t.normalize() else ''},{t:%H:%M},{v}"),
        ("日期,时点,负荷(MW)", lambda t, v: f"{t:%F},{t.hour * 4 + t.minute // 15 + 1},{v}"),
        ("date,time,load", lambda t, v: f"{t:%F},{format_interval_end(t, 15)},{v}"),
        (
            "date,time,load",
            lambda t, v: f"{t:%F},{format_interval_end(t, 15).replace('24:', '00:')},{v}",
        ),
        ("time,load", lambda t, v: f"{t:%F} {format_interval_end(t, 15)},{v}"),
        ("date,time,load", lambda t, v: f"{t:%F},{t:%H:%M}-{format_interval_end(t, 15)},{v}"),
        ("time,load", lambda t, v: f"{t:%F %H:%M}-{format_interval_end(t, 15)},{v}"),
        (
            "Time (CET),load",
            lambda t, v: f"{t:%d.%m.%Y %R} - {t + pd.Timedelta('15min'):%d.%m.%Y %R},{v}",
        ),
        (
            "Datum;Ende;Anfang;Netzlast",
            lambda t, v: f"{t:%d.%m.%Y};{format_interval_end(t, 15)};{t:%R};{v}",
        ),
        ("to,from,load", lambda t, v: f"{t + pd.Timedelta('15min')},{t},{v}"),
        ("日期,时点,负荷,记录时间", "{t:%F},{t:%R},{v},{t:%F} 23:10"),
        ("PublishTime,SettlementDate,Time,Demand", "{t:%F} 23:10,{t:%F},{t:%R},{v}"),
        ("Date,Time,AM/PM,Load", "{t:%F},{t:%I:%M},{t:%p},{v}"),
        ("date,hour,interval,load", lambda t, v: f"{t:%F},{t.hour + 1},{t.minute // 15 + 1},{v}"),
        ("time,load", lambda t, v: f"{t + pd.Timedelta('14min')},{v}"),
        ("Id;Type;Grandeur\n1;Courbe;Consommation\nHorodate;Valeur", ISO_TIME + ";{v}"),
        *(
            (f"time,{other},{load}", ISO_TIME + ",{t.minute}.5,{v}")
            for other, load in [
                ("Charge ($)", "Usage (kWh)"),
                ("Load (%)", "P (MW)"),
                ("负荷(A)", "有功"),
                ("计划负荷", "实际值"),
                ("Einspeisung (kW)", "Bezug"),
                ("Max demand (kW)", "Import"),
            ]
        ),
        ("Interval End,load", lambda t, v: f"{t + pd.Timedelta('15min')},{v}"),
    ],
)
def test_long_table_reads_identically_in_every_notation(read_text, header, row):
    assert_history_equals(read_text(format_lines(QUARTER_HOURLY, header, row)), QUARTER_HOURLY)


@pytest.mark.parametrize("first_hour", [0, 1])
def test_hour_numbers_start_at_zero_or_one(read_text, first_hour):
    def format_row(t, v):
        return f"{t:%Y/%m/%d},{t.month},{t.day_of_week},{t.hour + first_hour},{v}"

    history = read_text(format_lines(HOURLY, "date,month,weekday,hour,demand", format_row))
    assert_history_equals(history, HOURLY)
    assert history.is_end_labeled == bool(first_hour)


def test_notes_totals_and_repeated_headers_are_skipped_and_listed(read_text):
    first_day, other_days = (
        format_lines(part, "time,load", ISO_TIME + ",{v}") for part in (HOURLY[:24], HOURLY[24:])
    )
    history = read_text(f"{first_day}Subtotal,5\n\n{other_days},99\nSource: invented, 2024\n")
    assert_history_equals(history, HOURLY)
    assert "same header, skipped rows 77, 78" in history.reading


@pytest.mark.parametrize(
    ("separator", "cells", "options", "expected_loads"),
    [
        (",", ['"16,853"', "985"], {}, [16853, 985]),
        (";", ["16,853", "985"], {}, [16.853, 985]),
        (";", ["16.853", "1.985,5"], {}, [16853, 1985.5]),
        (";", ["16.853", "0.985"], {}, [16.853, 0.985]),
        (";", ["16.853", "985"], {"decimal": "comma"}, [16853, 985]),
        (";", ["1'234'567.5", "(2.5)"], {}, [1234567.5, -2.5]),
        (",", ["\u22121.5", "2.5-"], {}, [-1.5, -2.5]),
        (",", ["\uff11\uff12", "1.5E+03"], {}, [12, 1500]),
    ],
)
def test_number_notations_are_parsed(read_text, separator, cells, options, expected_loads):
    text = format_lines(
        HOURLY[:2].assign(load=cells), f"time{separator}load", ISO_TIME + separator + "{v}"
    )
    assert read_text(text, **options).load.tolist() == expected_loads


@pytest.mark.parametrize(("separator", "cell"), [(";", "16.853"), ("\t", "16,853")])
def test_ambiguous_decimal_mark_is_rejected(read_text, separator, cell):
    with pytest.raises(la.InputError, match=f"row 1: .*{cell}.*decimal="):
        read_text(format_lines(HOURLY.assign(load=cell), "", ISO_TIME + separator + "{v}"))


def test_consecutive_days_determine_date_order(read_text):
    table = make_alternating_load("2024-02-03")
    for date_format in ("%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"):
        assert_history_equals(
            read_text(format_lines(table, "time,load", f"{{t:{date_format} %R}},{{v}}")), table
        )


def test_possible_end_labels_require_stamps_option(read_text):
    text = format_lines(QUARTER_HOURLY, "time,load", ISO_TIME + ",{v}", later="15min")
    with pytest.raises(la.InputError, match='stamps="end"'):
        read_text(text)
    assert_history_equals(read_text(text, stamps="end"), QUARTER_HOURLY)
    assert read_text(text, stamps="start").load.index[0].minute == 15


def test_utc_header_or_unix_time_marks_timestamps_as_utc(read_text):
    table = make_alternating_load(zone="UTC")
    for header, row in (
        ("Time (UTC),load", ISO_TIME + ",{v}"),
        ("time,load", lambda t, v: f"{t.value // 10**9},{v}"),
    ):
        assert_history_equals(
            read_text(format_lines(table, header, row), timezone="Asia/Tokyo"), table
        )


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
class TestClockChanges:
    TIMEZONE = "America/Chicago"

    def test_end_labels_with_offset_of_interval_start_are_localized(self, read_text, start):
        table = make_alternating_load(start, zone=self.TIMEZONE)
        text = format_lines(
            table, "Hour Ending,load", lambda t, v: f"{t:%m/%d/%Y} {format_interval_end(t, 60)},{v}"
        )
        text = "02:00 DST".join(text.rsplit("02:00", 2)[:2]) + "02:00" + text.rsplit("02:00", 1)[1]
        assert_history_equals(read_text(text, timezone=self.TIMEZONE), table)

    def test_end_labels_with_offset_of_interval_end_are_localized(self, read_text, start):
        table = make_alternating_load(start, step="15min", zone=self.TIMEZONE)
        end_labeled = table.assign(time=table["time"] + pd.Timedelta("15min"))
        text = format_lines(end_labeled, "time,load", ISO_TIME + ",{v}")
        assert_history_equals(read_text(text, timezone=self.TIMEZONE, stamps="end"), table)

    def test_hours_numbered_by_clock_are_localized(self, read_text, start):
        table = make_alternating_load(start, zone=self.TIMEZONE)
        text = format_lines(table, "date,hour,load", lambda t, v: f"{t:%F},{t.hour + 1},{v}")
        assert_history_equals(read_text(text, timezone=self.TIMEZONE), table)

    @pytest.mark.parametrize("step", ["30min", "1h"])
    def test_periods_counting_elapsed_time_are_localized_and_require_timezone(self, start, step):
        table = make_alternating_load(start, step=step, zone=self.TIMEZONE)
        days = table["time"].dt.date
        periods = table.assign(time=days, period=table.groupby(days).cumcount() + 1)
        assert_history_equals(
            la.read(periods.sample(frac=1, random_state=0), timezone=self.TIMEZONE), table
        )
        with pytest.raises(la.InputError, match=r"periods, not .* read\(timezone="):
            la.read(periods)


def test_blank_first_fold_does_not_shift_second_fold(read_text):
    table = make_alternating_load("2024-10-26", zone="Europe/Berlin")
    table.loc[26, "load"] = np.nan
    assert_history_equals(
        read_text(format_lines(table, "time,load", ISO_TIME + ",{v}"), timezone="Europe/Berlin"),
        table,
    )


def test_rows_without_load_do_not_determine_step(read_text):
    table = QUARTER_HOURLY.assign(
        load=QUARTER_HOURLY["load"].where(QUARTER_HOURLY.index % 2 == 0, "")
    )
    assert_history_equals(
        read_text(format_lines(table, "time,load", ISO_TIME + ",{v}")), QUARTER_HOURLY[::2]
    )


def test_tables_are_converted_to_last_unit():
    first_table = (
        HOURLY[:24].assign(load=HOURLY["load"] * 1000).rename(columns={"load": "load (kW)"})
    )
    history = la.read(first_table, HOURLY[24:].rename(columns={"load": "load (MW)"}))
    np.testing.assert_allclose(history.load, HOURLY["load"])
    assert history.unit == "MW"
    with pytest.raises(la.InputError, match="in kW, but another table is in MWh"):
        la.read(first_table, HOURLY[24:].rename(columns={"load": "load (MWh)"}))


@pytest.mark.parametrize("stamps", [None, "end"])
def test_cumulative_register_is_rejected_or_differenced(stamps):
    register = HOURLY.assign(load=123456.7 + HOURLY["load"].cumsum().shift(fill_value=0))
    with pytest.raises(la.InputError, match=r"cumulative meter register.*cumulative=True"):
        la.read(register, stamps=stamps)
    register.loc[40:, "load"] -= 200000
    expected = HOURLY[:-1].assign(load=HOURLY["load"].where(HOURLY.index != 39))
    assert_history_equals(la.read(register, cumulative=True, stamps=stamps), expected)


@pytest.mark.parametrize(
    "name",
    [
        "Température (°C)",
        "Lufttemperatur",
        "Temperatura",
        "气温",
        "温度℃",
        "Temperatur in °C",
        "気温(℃)",
    ],
)
def test_weather_column_is_recognized_in_six_languages(read_text, name):
    history = read_text(format_lines(HOURLY, f"time,{name},feeder 7", ISO_TIME + ",21℃,{v}"))
    assert_history_equals(history, HOURLY)
    assert [covariate.kind for covariate in history.covariates] == ["temperature"]
    assert history.weather(history.load.index).iloc[5, 0] == 21


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("time,需要(千kW)", "MW"),
        ("time,负荷(万 kW)", "万kW"),
        ("time,电量(亿千瓦时)", "亿kWh"),
        ("time,load (10MW)", None),
        ("主变容量50MVA\ntime,load", None),
        ("Values in kW\ntime,load", "kW"),
    ],
)
def test_unit_is_detected_only_from_complete_match(read_text, header, unit):
    assert read_text(format_lines(HOURLY, header, ISO_TIME + ",{v}")).unit == unit


@pytest.mark.parametrize(
    ("header", "row", "offset_hours"),
    [
        ("All times in UTC\ntime,load", ISO_TIME + ",{v}", 0),
        ("Zeit (UTC+1),Last", ISO_TIME + ",{v}", 1),
        ("time,timezone,load", ISO_TIME + ",GMT+9,{v}", 9),
        ("time,load", ISO_TIME + ":00 +0000 UTC,{v}", 0),
        ("Exported at 10:00 UTC\ntime,load", ISO_TIME + ",{v}", 5.5),
        ("(UTC+01:00) Amsterdam, Berlin\ntime,load", ISO_TIME + ",{v}", 5.5),
    ],
)
def test_stated_utc_offset_is_applied(read_text, header, row, offset_hours):
    history = read_text(format_lines(HOURLY, header, row), timezone="Asia/Kolkata")
    expected_start = pd.Timestamp("2024-03-13", tz="UTC") - pd.Timedelta(hours=offset_hours)
    assert history.load.index[0] == expected_start


def test_status_text_is_read_as_missing_value(read_text):
    table = HOURLY.assign(load=HOURLY["load"].mask(HOURLY.index.isin(range(3, 60))))
    assert_history_equals(
        read_text(format_lines(table, "time,kW", ISO_TIME + ",{v}").replace("nan", "Comm Fail")),
        table,
    )


@pytest.mark.parametrize(
    ("row", "error_pattern"),
    [
        (lambda t, v: f"{t:%Y-%d-%m %R},{v}" if t.day < 13 else f"{t:%d/%m/%Y %R},{v}", "swapped"),
        (lambda t, v: f"{t:%F %R},{v}" if t.day < 13 else f"{t:%b %d %R},{v}", "'Mar 13 00:00'"),
        (lambda t, v: f"{t:%F %R},{v}" if t.day < 13 else f",{v}", "row 26: time is blank"),
        ('"{t:%F %R},{v}"', "row 2"),
    ],
)
def test_malformed_timestamps_are_rejected_not_skipped(read_text, row, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        read_text(format_lines(make_alternating_load("2024-03-12"), "time,load", row))


def test_very_long_row_is_read(read_text):
    remark = "x" * 200_000
    text = format_lines(HOURLY, "time,load,remark", ISO_TIME + ",{v},").replace(
        ",\n", f",{remark}\n", 1
    )
    assert_history_equals(read_text(text), HOURLY)


def test_unclosed_quote_in_large_file_is_rejected_with_row_number(read_text):
    text = 'time,load,remark\n2024-03-13 00:00,1,ok\n2024-03-13 01:00,2,"ok\n'
    with pytest.raises(la.InputError, match=r"row 3: a quote .* is not closed"):
        read_text(text + "2024-03-13 02:00,3,ok\n" * 500_000)


def test_large_file_of_one_line_is_rejected(tmp_path):
    (tmp_path / "load.csv").write_text("2024-01-01 00:00,1.5," * 60_000)
    with pytest.raises(la.InputError, match="too long for a table"):
        la.read(tmp_path / "load.csv")
