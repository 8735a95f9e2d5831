"""Output formats, table layouts and atomic writes."""

import errno
import json
import os

import openpyxl
import pandas as pd
import pytest
from helpers import make_load_table, make_ramp, make_weather_vintages

import loadahead as la
from loadahead.io.writers.atomic_write import check_destination, write_table


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_csv_and_json_times_are_iso_8601_with_the_utc_offset_of_each_row(tmp_path):
    table = make_ramp("2024-10-27 01:00", 3, "1h", "Europe/Berlin")
    expected = [time.isoformat() for time in table["time"]]
    assert expected[1:] == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]
    for name in ("out.csv", "out.json"):
        write_table(table, tmp_path / name)
    assert pd.read_csv(tmp_path / "out.csv")["time"].tolist() == expected
    assert [row["time"] for row in json.loads((tmp_path / "out.json").read_text())] == expected


def test_json_numbers_use_the_shortest_exact_representation(tmp_path):
    write_table(pd.DataFrame({"load": [1039.1, None]}), tmp_path / "out.json")
    assert (tmp_path / "out.json").read_text() == '[{"load":1039.1},{"load":null}]'


def test_failed_write_preserves_the_old_file_and_removes_the_temporary_file(tmp_path, monkeypatch):
    output_path = tmp_path / "out.csv"
    output_path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(la.InputError, match="No space left"):
        write_table(make_ramp(), output_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_destination_linked_to_an_input_is_rejected(tmp_path, link_method):
    input_path, link_path = tmp_path / "load.csv", tmp_path / "link.csv"
    input_path.write_text("readings")
    getattr(link_path, link_method)(input_path)
    with pytest.raises(la.InputError, match="one of the inputs"):
        check_destination(link_path, [input_path])


def test_formula_like_text_is_written_as_text_in_csv_and_excel(tmp_path):
    series_names = ["=1+1", "{=A1}", "@x", "-7", "007", "http://localhost", "馈线"]
    table = pd.DataFrame({"series": series_names, "=column": -1.5})
    for name in ("out.csv", "out.xlsx"):
        write_table(table, tmp_path / name)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    expected_cells = [(name, "s") for name in series_names]
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == expected_cells
    assert (sheet["B1"].data_type, sheet["B2"].value) == ("s", -1.5)
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert lines[:2] == ["\ufeffseries,'=column", "'=1+1,-1.5"]
    assert lines[3:5] == ["'@x,-1.5", "'-7,-1.5"]


@pytest.mark.parametrize(
    ("stamps", "layout", "first_label", "last_label"),
    [
        ("start", "days", "00:00", "23:45"),
        ("end", "days", "00:15", "24:00"),
        ("start", "days-end", "00:15", "24:00"),
        ("end", "days-start", "00:00", "23:45"),
    ],
)
def test_wide_layout_labels_follow_the_input_unless_the_layout_specifies_them(
    stamps, layout, first_label, last_label
):
    table = make_load_table(days=14, step="15min")[["time", "load"]]
    table = table.rename(columns={"load": "load (MW)"})
    if stamps == "end":
        table["time"] += pd.Timedelta("15min")
    result = la.forecast(la.read(table, stamps=stamps), horizon="2d", model="naive")
    wide_table = result.arranged(layout)
    assert list(wide_table.columns[[0, 1, 96]]) == ["date", first_label, last_label]
    assert list(wide_table.columns[97:]) == ([] if layout == "days" else ["unit", "degraded"])
    assert wide_table["date"].astype(str).tolist() == ["2024-01-22", "2024-01-23"]
    forecasts = wide_table.loc[:, first_label:last_label].to_numpy().ravel()
    tolerance = 0.005 if layout == "days" else 0
    assert forecasts == pytest.approx(result.table["forecast"], rel=0, abs=tolerance)


def test_convert_does_not_leak_later_observations_or_forecast_vintages():
    table = make_load_table(days=2, step="30min").assign(humidity_forecast=50)
    table.loc[1::2, "temperature"] = None
    converted = la.convert(la.read(table, weather=make_weather_vintages(table.dropna()))).table
    pd.testing.assert_frame_equal(converted, table, check_dtype=False)


def test_excel_cells_have_native_types_and_missing_values_are_blank(tmp_path):
    table = make_ramp("2024-07-03 06:45", 2, "15min").assign(load=[1.5, None], asked=[True, False])
    table = table.assign(date=table["time"].dt.date, revision=[1, 2], degraded=["", "late"])
    write_table(table, tmp_path / "out.xlsx")
    sheet, day = openpyxl.load_workbook(tmp_path / "out.xlsx").active, pd.Timestamp("2024-07-03")
    assert list(sheet.values)[1:] == [
        (table["time"][0], 1.5, True, day, 1, None),
        (table["time"][1], None, False, day, 2, "late"),
    ]
    assert sheet["A2"].number_format == "yyyy-mm-dd hh:mm"
    assert sheet["D2"].number_format == "yyyy-mm-dd"


def test_full_disk_while_saving_a_workbook_raises_input_error(tmp_path, monkeypatch):
    def fail_to_store_workbook(workbook):
        workbook.worksheets()[0].row_data_fh.close()
        raise_disk_full()

    monkeypatch.setattr("xlsxwriter.Workbook._store_workbook", fail_to_store_workbook)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(la.InputError, match="No space left"):
        write_table(make_ramp(), tmp_path / "out.xlsx")


def test_save_rejects_input_files_and_paths_inside_the_store(tmp_path):
    load_path, weather_path = tmp_path / "load.xlsx", tmp_path / "weather.csv"
    with pd.ExcelWriter(load_path) as writer:
        make_ramp().to_excel(writer, sheet_name="load", index=False)
        pd.DataFrame({"note": ["text"]}).to_excel(writer, sheet_name="about", index=False)
    make_ramp()[["time"]].assign(temperature=5).to_csv(weather_path, index=False)
    result = la.convert(la.read(load_path, weather=weather_path, store=tmp_path / "store"))
    for path in (load_path, weather_path, tmp_path / "store" / "store.json"):
        with pytest.raises(la.InputError, match=r"one of the inputs|inside the store"):
            result.save(path)
