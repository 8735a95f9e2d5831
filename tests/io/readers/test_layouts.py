"""Tables with one day per row or column, workbooks, and several series in one table."""

from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from helpers import assert_history_equals, make_alternating_load
from hypothesis import given
from hypothesis import strategies as st

import loadahead as la

HOURLY = make_alternating_load()


def make_day_rows(table, labels):
    """Return a title row, a header with `labels`, and a row for each day with its total."""
    days = table.groupby(table["time"].dt.date)["load"]
    body = [[f"{day.year}年{day.month}月{day.day}日", *load, load.sum()] for day, load in days]
    return [["日负荷曲线 单位：MW"], ["日期", *labels, "合计"], *body]


def transpose_rows(rows):
    """Transpose all rows below the title."""
    return [rows[0], *map(list, zip(*rows[1:], strict=True))]


def format_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def make_long_rows(table):
    return [list(table.columns), *map(list, table.itertuples(index=False))]


@pytest.mark.parametrize("orient_rows", [list, transpose_rows])
@pytest.mark.parametrize("minutes", [5, 15, 30, 60])
@pytest.mark.parametrize(
    ("format_label", "is_end_labeled"),
    [
        (lambda start, step: "{:02}:{:02}".format(*divmod(start, 60)), False),
        (lambda start, step: "{}:{:02}".format(*divmod(start + step, 60)), True),
        (lambda start, step: "{}:{:02}".format(*divmod((start + step) % 1440, 60)), True),
        (lambda start, step: "T{:02}{:02}".format(*divmod(start, 60)), False),
        (lambda start, step: f"h{start // step + 1}", True),
        (lambda start, step: start // step + 1, True),
        (
            lambda start, step: "{}:{:02}-{}:{:02}".format(
                *divmod(start, 60), *divmod(start + step, 60)
            ),
            False,
        ),
    ],
)
def test_day_per_row_or_column_reads_with_any_point_labels(
    read_text, orient_rows, minutes, format_label, is_end_labeled
):
    table = make_alternating_load(step=f"{minutes}min")
    rows = make_day_rows(table, [format_label(start, minutes) for start in range(0, 1440, minutes)])
    history = read_text(format_csv(orient_rows(rows)))
    assert_history_equals(history, table)
    assert (history.is_end_labeled, history.unit, history.notes) == (is_end_labeled, "MW", ())


def test_closing_midnight_is_dropped_if_day_has_opening_midnight(read_text):
    rows = make_day_rows(HOURLY, [f"{hour}:00" for hour in range(25)])
    assert_history_equals(read_text(format_csv(rows)), HOURLY)


def test_daily_weather_column_is_repeated_for_each_point(read_text):
    rows = make_day_rows(HOURLY, range(1, 25))
    rows[1][-1] = "最高温度"
    for row, max_temperature in zip(rows[2:], (21, 25, 23), strict=True):
        row[-1] = max_temperature
    history = read_text(format_csv(rows))
    assert history.weather(history.load.index).iloc[[0, 23, 24, 71], 0].tolist() == [21, 21, 25, 23]


def test_load_wildcard_reads_hundreds_of_columns_as_series():
    loads = pd.DataFrame(np.arange(150) + HOURLY[["load"]].to_numpy(), HOURLY["time"])
    assert_history_equals(la.read(loads.add_prefix("no. "), load="*")["no. 0"], HOURLY)


def test_24_numbered_feeders_are_not_read_as_hours():
    table = HOURLY[["time"]].assign(**{f"feeder {n}": HOURLY["load"] + n for n in range(1, 25)})
    with pytest.raises(la.InputError, match="load="):
        la.read(table)
    fleet = la.read(table, load="feeder *")
    assert len(fleet) == 24
    assert_history_equals(fleet["feeder 7"], HOURLY.assign(load=HOURLY["load"] + 7))


@pytest.mark.parametrize("column", ["series", "anything"])
def test_series_names_remain_text(read_text, column):
    names = ["007", "7", "NA", "=1+1"]
    tables = [
        HOURLY.assign(**{column: name}, load=HOURLY["load"] + n) for n, name in enumerate(names)
    ]
    text = pd.concat([*tables, HOURLY.assign(**{column: "dead"}, load=np.nan)]).to_csv(index=False)
    fleet = read_text(text)
    assert (list(fleet), fleet.empty) == (names, ("dead",))
    assert_history_equals(fleet["NA"], tables[2])
    assert_history_equals(read_text(text, only="7"), tables[1])


def test_year_month_day_columns_combine_with_series_column(read_text):
    header = ["zone_id", "year", "month", "day", *(f"h{hour}" for hour in range(1, 25))]
    days = HOURLY["load"].to_numpy().reshape(3, 24)
    rows = [[zone, 2024, 3, 13 + day, *days[day] * zone] for zone in (1, 2) for day in range(3)]
    assert_history_equals(
        read_text(format_csv([header, *rows]))["2"], HOURLY.assign(load=2 * HOURLY["load"])
    )


def test_weather_station_applies_to_same_named_series_or_else_to_all():
    loads = pd.concat([HOURLY.assign(series=name) for name in "ab"])
    weather = pd.concat(
        [HOURLY[["time"]].assign(station=name, temp=value) for name, value in (("a", 5), ("b", 9))]
    )
    matched = la.read(loads, weather=weather)["b"]
    assert matched.weather(matched.load.index).iloc[0].to_dict() == {"temp": 9}
    shared = la.read(HOURLY, weather=weather)
    assert shared.weather(matched.load.index).iloc[0].to_dict() == {"temp (a)": 5, "temp (b)": 9}


def test_excel_date_and_time_cells_are_read(tmp_path):
    inexact_times = HOURLY.assign(time=HOURLY["time"] - pd.Timedelta("3ms"))
    assert_history_equals(
        la.read(write_workbook(tmp_path / "a.xlsx", Data=make_long_rows(inexact_times))), HOURLY
    )
    labels = [*(time(hour) for hour in range(1, 24)), timedelta(1)]
    assert_history_equals(
        la.read(
            write_workbook(tmp_path / "b.xlsx", Data=transpose_rows(make_day_rows(HOURLY, labels)))
        ),
        HOURLY,
    )


def test_xls_workbook_is_read(tmp_path):
    workbook, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    sheet = workbook.add_sheet("Data")
    for row, (timestamp, load) in enumerate(make_long_rows(HOURLY)):
        sheet.write(row, 0, timestamp, date_style)
        sheet.write(row, 1, load)
    workbook.save(tmp_path / "load.xls")
    assert_history_equals(la.read(tmp_path / "load.xls"), HOURLY)


def test_sheets_are_joined_if_headers_match_and_otherwise_require_selection(tmp_path):
    weather = HOURLY.rename(columns={"load": "temperature"}).assign(temperature=12)
    sheets = {
        "Notes": [["Read me"]],
        "One": make_long_rows(HOURLY[:24]),
        "Two": make_long_rows(HOURLY[24:]),
    }
    path = write_workbook(tmp_path / "a.xlsx", **sheets, Sky=make_long_rows(weather))
    history = la.read(path, weather=path)
    assert_history_equals(history, HOURLY)
    assert [covariate.name for covariate in history.covariates] == ["temperature"]
    path = write_workbook(
        tmp_path / "b.xlsx", **sheets, Other=make_long_rows(HOURLY.rename(columns={"load": "B"}))
    )
    with pytest.raises(la.InputError, match=r"sheet Other.*sheet="):
        la.read(path)
    assert_history_equals(la.read(path, sheet="Other"), HOURLY)


@given(
    step=st.sampled_from(["5min", "10min", "15min", "30min", "1h"]),
    timezone=st.sampled_from([None, "Europe/Berlin", "America/New_York", "Asia/Kolkata"]),
    start=st.sampled_from(["2024-02-28", "2024-03-09", "2024-03-30", "2024-10-26", "2024-11-02"]),
    names=st.sampled_from([[None], ["007", "7"], ["NA", "=SUM(A1)", "馈线一", 'a,b;"c"']]),
    unit=st.sampled_from([None, "MW", "万kW"]),
    layout=st.sampled_from(["long", "days-start", "days-end"]),
    suffix=st.sampled_from([".csv", ".xlsx", ".parquet"]),
    seed=st.integers(0, 999),
)
def test_history_round_trips_through_every_layout_and_format(
    tmp_path_factory, step, timezone, start, names, unit, layout, suffix, seed
):
    rng, tables = np.random.default_rng(seed), {}
    for name in names:
        table = make_alternating_load(start, 3, step, timezone)[
            rng.integers(9) : -rng.integers(1, 9)
        ]
        load = rng.normal(scale=10.0 ** rng.integers(6), size=len(table)).round(seed % 5)
        load[rng.integers(1, len(load) - 1, 6)] = np.nan
        tables[name] = table.assign(series=name, load=load, unit=unit)
    path = tmp_path_factory.mktemp("layout") / f"load{suffix}"
    la.convert(la.read(pd.concat(tables.values()), stamps="start")).save(path, layout)
    result = la.read(path, timezone=timezone, stamps="start" if layout == "long" else None)
    for name, history in result.items() if len(names) > 1 else [(None, result)]:
        assert_history_equals(history, tables.pop(name))
        assert (history.unit, history.is_end_labeled) == (unit, layout == "days-end")
    assert not tables


def test_load_block_is_detected_or_requires_load_option(read_text):
    def format_blocks(*prefixes):
        header = ["date", *(f"{prefix}{hour}" for hour in range(1, 25) for prefix in prefixes)]
        days = HOURLY.groupby(HOURLY["time"].dt.date)["load"]
        rows = [[day, *(cell for value in load for cell in (1, value))] for day, load in days]
        return format_csv([header, *rows])

    for other_prefix in ("kVArh_", "Flag"):
        assert_history_equals(history := read_text(format_blocks(other_prefix, "kWh_")), HOURLY)
        assert history.unit == "kWh"
    with pytest.raises(la.InputError, match=r"'A\*' and 'B\*'.*load="):
        read_text(format_blocks("A", "B"))
    assert_history_equals(read_text(format_blocks("A", "B"), load="B*"), HOURLY)


def test_day_crossing_midnight_is_rejected(read_text):
    with pytest.raises(la.InputError, match="past midnight"):
        read_text(format_csv(make_day_rows(HOURLY, [f"{hour % 24}:00" for hour in range(6, 30)])))


def test_load_sheet_is_never_read_as_weather(tmp_path):
    load, weather = (
        make_day_rows(table, range(1, 25))[1:] for table in (HOURLY, HOURLY.assign(load=12))
    )
    path = write_workbook(tmp_path / "a.xlsx", 负荷=load, 温度=weather)
    history = la.read(path, weather=[path, HOURLY.rename(columns={"load": "MW"}).assign(rh=50)])
    assert history.weather(history.load.index).mean().to_dict() == {"温度": 12, "rh": 50}
    with pytest.raises(la.InputError, match="named as weather"):
        la.read(HOURLY, weather=write_workbook(tmp_path / "b.xlsx", A=load, B=weather))


def test_sheets_can_be_series_and_plan_sheet_is_not_joined(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", North=make_long_rows(HOURLY), South=make_long_rows(HOURLY[:9])
    )
    assert_history_equals(la.read(path, series="sheet")["South"], HOURLY[:9])
    path = write_workbook(
        tmp_path / "b.xlsx", 实际=make_long_rows(HOURLY[:48]), 计划=make_long_rows(HOURLY[48:])
    )
    with pytest.raises(la.InputError, match="sheet="):
        la.read(path)


def test_composed_and_decomposed_accents_name_one_series():
    names = np.where(HOURLY.index == 5, "Cre\u0301teil", "Cr\xe9teil")
    assert_history_equals(la.read(HOURLY.assign(feeder=names)), HOURLY)


def test_series_name_with_two_spellings_is_rejected():
    with pytest.raises(la.InputError, match=r"row 5: feeder is 'north\.', .* 'North'"):
        la.read(HOURLY.assign(feeder=np.where(HOURLY.index == 5, "north.", "North")))


def test_quality_flag_column_is_not_read_as_weather(tmp_path):
    rows = [
        ["日時", "気温(℃)", "気温(℃)"],
        ["", "", "品質情報"],
        *([timestamp, 5, 8] for timestamp in HOURLY["time"]),
    ]
    (path := tmp_path / "weather.csv").write_text(format_csv(rows), "cp932")
    history = la.read(HOURLY, weather=path)
    assert history.weather(history.load.index).mean().to_dict() == {"気温": 5}
