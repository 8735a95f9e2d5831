"""The `days` layout returns the input's own form, and reads back equal."""

import csv
from dataclasses import dataclass, replace
from datetime import date
from io import StringIO

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import assert_history_equals, make_load_table, mask_load_from
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli.app import app
from loadahead.server.upload_worker import INPUT_DIRECTORY, run_upload_job

# The keys describe the label of point `n`, which counts from 0 and starts at minute `m`.
LABEL_FORMATTERS = {
    "T0000": lambda n, m, step: f"T{m // 60:02}{m % 60:02}",
    "T0015": lambda n, m, step: f"T{(m + step) // 60:02}{(m + step) % 60:02}",
    "0:15": lambda n, m, step: f"{(m + step) // 60}:{(m + step) % 60:02}",
    "00:00 (kW)": lambda n, m, step: f"{m // 60:02}:{m % 60:02} (kW)",
    "range": lambda n, m, step: f"{m // 60}:{m % 60:02}-{(m + step) // 60}:{(m + step) % 60:02}",
    "P1": lambda n, m, step: f"P{n + 1}",
    "第01点": lambda n, m, step: f"第{n + 1:02}点",
    "0": lambda n, m, step: str(n),
}
DATE_CELLS = {
    "YMD": "{0:%Y%m%d}",
    "日期": "{0.year}年{0.month}月{0.day}日",
    "数据日期": "{0.year}/{0.month}/{0.day}",
    "Datum": "{0:%d.%m.%Y}",
    "Date": "{0.month}/{0.day}/{0.year}",
    "Trading day": "{0:%d-%b-%y}",
    "date": "{0:%Y-%m-%d}",
    "year|month|day": "{0.year}|{0.month}|{0.day}",
}


@dataclass(frozen=True)
class Form:
    heading: str = "日期"
    labels: str = "T0015"
    minutes: int = 60
    decimal_count: int = 2
    is_transposed: bool = False
    notation: str = ",."
    names: tuple[str, ...] = ()

    def format_csv(self, table):
        """Return whole days of `time` and `load`, which has no clock change, in this form."""
        point_count = 1440 // self.minutes
        formatter = LABEL_FORMATTERS[self.labels]
        labels = [formatter(n, n * self.minutes, self.minutes) for n in range(point_count)]
        rows = [["zone"] * bool(self.names) + self.heading.split("|") + labels]
        for name in self.names or [None]:
            for day, loads in table.groupby(table["time"].dt.date)["load"]:
                numbers = [f"{load:.{self.decimal_count}f}" for load in loads]
                cells = [number.replace(".", self.notation[1]) for number in numbers]
                dates = DATE_CELLS[self.heading].format(day).split("|")
                rows.append([name] * bool(self.names) + dates + cells)
        stream = StringIO()
        writer = csv.writer(stream, delimiter=self.notation[0], lineterminator="\n")
        writer.writerows(zip(*rows, strict=True) if self.is_transposed else rows)
        return stream.getvalue()

    def write_csv(self, table, path):
        path.write_text(self.format_csv(table), "utf-8")
        return path


FORMS = st.builds(
    Form,
    heading=st.sampled_from(list(DATE_CELLS)),
    labels=st.sampled_from(list(LABEL_FORMATTERS)),
    minutes=st.sampled_from([15, 30, 60]),
    decimal_count=st.integers(0, 4),
    is_transposed=st.booleans(),
    notation=st.sampled_from([",.", ";,", "\t."]),
    names=st.sampled_from([(), ("007",), ("北区", "south")]),
).filter(lambda form: not (form.is_transposed and "|" in form.heading))


def make_readings(start="2024-02-23", days=8, minutes=60, **options):
    table = make_load_table(start, days, f"{minutes}min", **options)
    return table[["time"]].assign(load=table["load"] * 1.000123)


def save_csv(result, path, **options):
    result.save(path, "days", **options)
    return path.read_text("utf-8-sig")


def run_command(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@settings(max_examples=10)
@given(form=FORMS, suffix=st.sampled_from([".csv", ".xlsx"]))
@example(form=Form("Date", "P1"), suffix=".csv")
def test_every_form_is_returned_and_reads_back_equal(tmp_path_factory, form, suffix):
    directory, table = tmp_path_factory.mktemp("form"), make_readings(minutes=form.minutes)
    source = form.write_csv(table, directory / "load.csv")
    histories = la.read(source, decimal={".": "point", ",": "comma"}[form.notation[1]])
    converted = la.convert(histories)
    assert save_csv(converted, directory / "converted.csv") == source.read_text("utf-8")
    converted.save(directory / "converted.xlsx", "days")
    pd.testing.assert_frame_equal(
        la.convert(directory / "converted.xlsx").table, converted.table, check_exact=True
    )

    history = la.Fleet.from_histories(histories).first_history
    forecast = la.forecast(history, as_of="2024-03-01", model="naive")
    expected = replace(form, names=form.names[:1]).format_csv(
        forecast.table.assign(load=forecast.table["forecast"])
    )
    assert save_csv(forecast, directory / "forecast.csv") == expected
    forecast.save(directory / f"forecast{suffix}", "days")
    pd.testing.assert_frame_equal(
        la.score(directory / f"forecast{suffix}", history),
        la.score(forecast.table[["time", "forecast"]], history),
    )


@pytest.mark.parametrize("labels", ["T0015", "00:00 (kW)", "P1", "0"])
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_days_with_a_clock_change_keep_every_value(tmp_path, labels, minutes, start):
    form = Form(labels=labels, minutes=minutes, is_transposed=minutes == 15)
    source = form.write_csv(make_readings(days=2, minutes=minutes), tmp_path / "form.csv")
    table = make_readings(start, 3, minutes, timezone="Europe/Berlin")
    in_form = la.read(source)
    history = replace(
        la.read(table), day_form=in_form.day_form, is_end_labeled=in_form.is_end_labeled
    )
    text = save_csv(la.convert(history), tmp_path / "out.csv")
    read_back = la.read("out.csv", timezone="Europe/Berlin")
    assert_history_equals(read_back, table)
    assert save_csv(la.convert(read_back), tmp_path / "again.csv") == text


def test_closing_midnight_column_holds_the_first_value_of_the_next_day():
    columns = [f"{hour}:00" for hour in range(25)]
    values = [100 + np.arange(25) % 7, 103 + np.arange(25) % 5]
    table = pd.DataFrame(values, pd.Index(["2024-03-13", "2024-03-14"], name="day"), columns)
    sheet = la.convert(table).arranged("days")
    assert list(sheet) == ["day", *columns]
    np.testing.assert_array_equal(sheet["24:00"], [103, np.nan])


def test_rest_of_today_is_omitted_only_from_the_users_form():
    forecast = la.forecast(make_readings(), as_of="2024-03-01 10:00", horizon="2d", model="naive")
    assert list(forecast.arranged("days")["date"]) == [date(2024, 3, 2), date(2024, 3, 3)]
    assert len(forecast.arranged("days-start")) == 3


def test_forecast_without_a_whole_day_names_the_layout_that_takes_it():
    forecast = la.forecast(make_readings(), horizon="4h", model="naive")
    with pytest.raises(la.InputError, match=r"no whole day.*days-start"):
        forecast.arranged("days")


@pytest.mark.parametrize(
    ("mean", "reading_decimal_count", "expected_count"),
    [(500, 0, 0), (5, 0, 1), (0.1, 2, 3), (500, 15, 4), (5e-6, 20, 12)],
)
def test_rounding_follows_the_readings_unless_it_would_distort_the_forecast(
    tmp_path, mean, reading_decimal_count, expected_count
):
    table = make_readings(days=15)
    table["load"] = (table["load"] * mean / table["load"].mean()).round(reading_decimal_count)
    forecast = la.forecast(table, model="linear")
    _, *cells = save_csv(forecast, tmp_path / "out.csv").splitlines()[1].split(",")
    assert {len(cell.partition(".")[2]) for cell in cells} == {expected_count}
    assert list(map(float, cells)) == pytest.approx(forecast.table["forecast"], abs=mean / 40)


@pytest.mark.parametrize(
    ("headings", "lang", "expected_heading"),
    [
        (["时间", "负荷"], "en", "日期"),
        (["Zeitstempel", "Last"], "zh", "Datum"),
        (["time", "load"], "zh", "日期"),
        (["time", "load"], "en", "date"),
    ],
)
def test_long_input_gives_its_language_or_else_lang(headings, lang, expected_heading):
    make_readings().set_axis(headings, axis="columns").to_csv("load.csv", index=False)
    result = run_command(f"convert load.csv --layout days --lang {lang}")
    assert result.stdout.startswith(f"{expected_heading},00:00,01:00,")


def test_date_and_point_numbers_give_numbered_points():
    table = make_readings(days=2, minutes=15).round({"load": 1})
    table = pd.DataFrame(
        {
            "日期": table["time"].dt.strftime("%Y%m%d"),
            "点号": table.index % 96 + 1,
            "负荷": table.load,
        }
    )
    sheet = la.convert(table).arranged("days")
    assert list(sheet) == ["日期", *map(str, range(1, 97))]
    assert sheet.iloc[1].tolist() == [20240224, *table["负荷"][96:]]


def test_heading_with_another_time_zone_is_not_returned():
    table = (
        la.convert(make_readings(days=2)).arranged("days").rename(columns={"date": "Date (UTC)"})
    )
    history = la.read(table, timezone="Asia/Shanghai")
    assert la.convert(history).arranged("days").columns[0] == "date"


@pytest.mark.parametrize("is_transposed", [False, True])
def test_backtest_with_translated_model_heading_is_scored_by_model(tmp_path, is_transposed):
    form = Form(decimal_count=4, is_transposed=is_transposed)
    history = la.read(form.write_csv(make_readings(days=16), tmp_path / "load.csv"))
    backtest = la.backtest(history, start="2024-03-08", end="2024-03-09", model="linear,naive")
    assert save_csv(backtest, tmp_path / "out.csv").startswith("模型,")
    scores = la.score("out.csv", history)
    for model in ("linear", "naive"):
        expected = backtest.scores.loc[model].query("unit == '%'")["value"].iloc[0]
        assert scores.loc[model].query("unit == '%'")["value"].iloc[0] == pytest.approx(
            expected, abs=1e-3
        )


def test_series_in_different_units_get_a_unit_column():
    table = make_readings(days=2)
    fleet = pd.concat(table.assign(series=unit[0], unit=unit) for unit in ("kW", "MW"))
    assert list(la.convert(fleet).arranged("days")["unit"]) == ["kW", "kW", "MW", "MW"]


@pytest.mark.parametrize("is_transposed", [False, True])
def test_user_text_is_never_a_formula(tmp_path, is_transposed):
    form = Form(is_transposed=is_transposed, names=("=1+1", "@b"))
    text = form.format_csv(make_readings(days=2)).replace("日期", "=cmd").replace("T", "+T")
    (tmp_path / "load.csv").write_text(text, "utf-8")
    result = la.convert("load.csv")
    cells = save_csv(result, tmp_path / "out.csv").replace("\n", ",").split(",")
    assert {"'=cmd", "'=1+1", "'+T0100"} <= set(cells)
    result.save("out.xlsx", "days")
    types = {
        cell.value: cell.data_type
        for row in openpyxl.load_workbook("out.xlsx").active
        for cell in row
    }
    assert types["=cmd"] == types["=1+1"] == "s"
    for name in ("out.csv", "out.xlsx"):
        pd.testing.assert_frame_equal(la.convert(name).table, result.table)


def test_degraded_day_has_a_warning_and_a_comment_but_no_extra_cell(tmp_path):
    Form().write_csv(mask_load_from(make_readings(days=10), "2024-03-03"), tmp_path / "load.csv")
    result = run_command(
        "forecast load.csv --as-of 2024-03-04 --model naive --layout days --out out.xlsx"
    )
    assert "no load for" in result.stderr
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet.max_row, sheet.max_column, sheet["B2"].number_format) == (2, 25, "0.00")
    assert sheet["A2"].value == "2024年3月4日"
    assert "负荷" in sheet["A2"].comment.text


@pytest.mark.parametrize("suffix", [".json", ".parquet"])
def test_typed_formats_have_a_day_per_row(tmp_path, suffix):
    form = Form("Date", is_transposed=True, names=("a", "b"))
    text = form.format_csv(make_readings(days=2)).replace("2/23/2024", "2024-02-23")
    (tmp_path / "load.csv").write_text(text.replace("2/24/2024", "2024-02-24"))
    result = la.convert("load.csv")
    assert result.arranged("days").shape == (24, 5)
    result.save(f"out{suffix}", "days")
    table = pd.read_json("out.json") if suffix == ".json" else pd.read_parquet("out.parquet")
    assert list(table["Date"].astype(str)) == ["2024-02-23", "2024-02-24"] * 2


def test_store_returns_the_form_without_a_file_and_rejects_its_own_forecast(tmp_path):
    form = Form("YMD", "P1", decimal_count=1, is_transposed=True)
    la.read(form.write_csv(make_readings(days=15), tmp_path / "load.csv"), store="store")
    command = "forecast --store store --model linear --layout days"
    text = run_command(command).stdout
    assert text.startswith("YMD,20240309\nP1,")
    assert run_command("issued store --layout days").stdout == text
    (tmp_path / "forecast.csv").write_text(text)
    with pytest.raises(la.InputError, match="equal the forecast"):
        la.read("forecast.csv", store="store")
    run_command(f"{command} --out forecast.xlsx")
    with pytest.raises(la.InputError, match="sheet name of a forecast"):
        la.read("forecast.xlsx", store="other")


@pytest.mark.parametrize(("horizon", "has_whole_day"), [("23h", False), ("24h", True)])
def test_whole_day_is_checked_before_the_store_changes(tmp_path, horizon, has_whole_day):
    Form().write_csv(make_readings(), tmp_path / "load.csv")
    command = f"forecast load.csv --store store --model naive --layout days --horizon {horizon}"
    result = CliRunner().invoke(app, command.split())
    assert (result.exit_code == 0) == (tmp_path / "store").exists() == has_whole_day


def test_issued_has_only_the_last_revision_of_a_forecast():
    table = make_readings().round({"load": 1})
    for increment in (0, 1):
        history = la.read(table.assign(load=table["load"] + increment), store="store")
        forecast = la.forecast(history, model="naive", store="store")
    pd.testing.assert_frame_equal(la.issued("store").arranged("days"), forecast.arranged("days"))


def test_stored_form_follows_the_last_wide_table_and_undo(tmp_path):
    def get_headings():
        return list(la.convert(la.read(store="store")).arranged("days"))[:2]

    first, second, third = (make_readings(f"2024-02-{day}", 2) for day in (13, 15, 17))
    la.read(Form("YMD", "T0000").write_csv(first, tmp_path / "first.csv"), store="store")
    la.read(second, store="store")
    assert get_headings() == ["YMD", "T0000"]
    la.read(Form("日期", "0").write_csv(third, tmp_path / "third.csv"), store="store")
    assert get_headings() == ["日期", "0"]
    la.Store("store").undo()
    assert get_headings() == ["YMD", "T0000"]
    la.Store("store").redo()
    assert get_headings() == ["日期", "0"]


@pytest.mark.parametrize(("horizon", "expected_heading"), [("1d", "日期"), ("4h", "time")])
def test_web_download_has_the_form_if_a_whole_day_is_forecast(tmp_path, horizon, expected_heading):
    (tmp_path / INPUT_DIRECTORY).mkdir()
    Form().write_csv(make_readings(), tmp_path / INPUT_DIRECTORY / "load.csv")
    options = {"forecast": True, "model": "linear", "horizon": horizon, "read_options": {}}
    status = run_upload_job(tmp_path, ["load.csv"], [], options)
    assert openpyxl.load_workbook(status["sheets"][0]).active["A1"].value == expected_heading
