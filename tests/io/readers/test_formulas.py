"""Formulas with no cached value, as openpyxl (blank) and XlsxWriter (zero) write them."""

import pandas as pd
import pytest
import xlsxwriter
import xlwt
from helpers import assert_history_equals, make_alternating_load

import loadahead as la
from loadahead.io.readers.cells import UNCACHED_NUMBER
from loadahead.io.readers.formats.formulas import mark_uncached_formulas

HOURLY = make_alternating_load()[["time", "load"]]
TIMES, LOADS = list(HOURLY["time"].astype(str)), list(HOURLY["load"])
FORMULA = "=B2*2"


@pytest.fixture(params=["openpyxl", "xlsxwriter"])
def write_workbook(request, tmp_path):
    def write_sheets(*sheets):
        with pd.ExcelWriter(tmp_path / "load.xlsx", engine=request.param) as writer:
            for index, columns in enumerate(sheets):
                pd.DataFrame(columns).to_excel(writer, sheet_name=f"part{index}", index=False)
        return tmp_path / "load.xlsx"

    return write_sheets


@pytest.mark.parametrize(
    ("columns", "location"),
    [
        ({"raw": LOADS, "load": FORMULA}, "row 2: load"),
        ({"raw": LOADS, "load": '=IF(B2>0,B2,"n/a")'}, "row 2: load"),
        ({"raw": LOADS, "total (MW)": '=SUMIF(D:D,"a",B:B)'}, r"row 2: total \(MW\)"),
        ({"north": FORMULA}, "row 2: north"),
        ({"load": [*LOADS[:5], FORMULA, *LOADS[6:]]}, "row 7: load"),
        ({"load": LOADS, "temperature": FORMULA}, "row 2: temperature"),
        ({"load": LOADS, "series": '="a"&1'}, "row 2: series"),
        ({"load": LOADS, "time": "=Z1+1"}, "row 2: time"),
        ({"load": LOADS, "time": [TIMES[0], *["=A2+1/24"] * (len(TIMES) - 1)]}, "row 3: time"),
        ({"load": LOADS, "time": [*TIMES[:-1], "=A2+1/24"]}, f"row {len(TIMES) + 1}: time"),
        ({"raw": LOADS, "=Z1": LOADS}, "a column name"),
    ],
)
def test_uncached_formula_in_used_cell_is_rejected(write_workbook, columns, location):
    with pytest.raises(la.InputError, match=f"{location} is a formula with no cached value"):
        la.read(write_workbook({"time": TIMES} | columns))


def test_uncached_formula_in_wide_table_is_rejected(write_workbook):
    points = {f"{hour:02}:00": [1.5, 2.5] for hour in range(24)} | {"05:00": [1.5, FORMULA]}
    with pytest.raises(la.InputError, match="row 3: load is a formula"):
        la.read(write_workbook({"date": ["2024-01-01", "2024-01-02"]} | points))


def test_sheet_whose_dates_are_uncached_is_not_omitted(write_workbook):
    path = write_workbook({"time": TIMES, "load": LOADS}, {"time": "=Z1+1", "load": LOADS})
    with pytest.raises(la.InputError, match=r"part1, row 2: time is a formula"):
        la.read(path)


def test_uncached_column_that_could_be_load_needs_choice(write_workbook):
    path = write_workbook({"time": TIMES, "raw": LOADS, "scaled": FORMULA})
    with pytest.raises(la.InputError, match=r"raw.*scaled"):
        la.read(path)
    assert_history_equals(la.read(path, load="raw"), HOURLY)


@pytest.mark.parametrize(
    "columns",
    [
        {"load": LOADS, "doubled": FORMULA},
        {"north": LOADS, "notes": FORMULA},
        {"north": LOADS, "label": '=IF(B2>100,"high","")'},
        {"time": [*TIMES, "Total"], "load": [*LOADS, "=SUM(B2:B9)"]},
    ],
)
def test_uncached_formula_in_unused_cell_is_ignored(write_workbook, columns):
    path = write_workbook({"time": TIMES} | columns, {"peak": ["=MAX(part0!B:B)"]})
    assert_history_equals(la.read(path), HOURLY)


def test_uncached_formula_in_xls_is_rejected_only_if_used(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    rows = ([time, load, xlwt.Formula("B2*2")] for time, load in zip(TIMES, LOADS, strict=True))
    for row, values in enumerate([["time", "raw", "load"], *rows]):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    workbook.save(path := tmp_path / "load.xls")
    with pytest.raises(la.InputError, match="row 2: load is a formula with no cached value"):
        la.read(path)
    assert_history_equals(la.read(path, load="raw"), HOURLY)


def test_cached_values_are_read_including_zero(tmp_path):
    expected = HOURLY.assign(load=[0.0, *LOADS[1:]])
    with xlsxwriter.Workbook(tmp_path / "load.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["time", *TIMES])
        sheet.write(0, 1, "load")
        for row, load in enumerate(expected["load"], 1):
            sheet.write_formula(row, 1, "=Z1", None, load)
    assert_history_equals(la.read(tmp_path / "load.xlsx"), expected)


@pytest.mark.parametrize(
    ("cell", "is_marked"),
    [
        ('<c r="A1" t="str"><f>""</f><v></v></c>', False),
        ('<c r="A1"><f>1-1</f><v>0</v></c>', False),
        ('<c r="A1" t="e"><f>1/0</f><v>#DIV/0!</v></c>', False),
        ('<c r="A1" t="str"><f>B1</f></c>', True),
        ('<c r="A1"><f t="shared" si="0"/></c>', True),
        ('<x:c r="A1"><x:f>B1</x:f><x:v/></x:c>', True),
    ],
)
def test_only_formula_without_value_is_marked(cell, is_marked):
    prefix = "x:" * cell.startswith("<x:")
    members = {"sheet.xml": f"<{prefix}worksheet><{prefix}sheetData>{cell}".encode()}
    assert (UNCACHED_NUMBER.encode() in mark_uncached_formulas(b"", members)) == is_marked
