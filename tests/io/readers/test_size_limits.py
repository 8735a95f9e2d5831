"""Small files that would expand hugely are rejected, and ordinary ones are not."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from helpers import assert_history_equals, make_alternating_load

import loadahead as la
from loadahead.io.readers.cells import MAX_CELL_LENGTH
from loadahead.io.readers.formats.files import open_table
from loadahead.options import ReadOptions

HOURLY = make_alternating_load()[["time", "load"]]
LONG_TEXT = "x" * 32_000
ROW_COUNT = 15_000


def write_xlsx(path, rows):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return path


def replace_in_members(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in members.items():
            archive.writestr(name, xml.replace(old, new))


def write_rows_with_note(path, note):
    rows = [[str(time), load] for time, load in HOURLY.itertuples(index=False)]
    return write_xlsx(path, [["time", "load", "notes"], [*rows[0], note], *rows[1:]])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"", b"", "MB of text"),
        (b't="s"', b"t='s'", "MB of text"),
        (b'<c r="', b'<c s="0" r="', "MB in memory"),
    ],
)
def test_xlsx_with_repeated_long_string_is_rejected(tmp_path, old, new, cause):
    path = write_xlsx(tmp_path / "load.xlsx", [[1, LONG_TEXT]] * ROW_COUNT)
    replace_in_members(path, old, new)
    with pytest.raises(la.InputError, match=cause):
        la.read(path)


def test_xls_with_repeated_long_string_is_rejected(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row in range(ROW_COUNT):
        sheet.write(row, 0, LONG_TEXT)
    workbook.save(path := tmp_path / "load.xls")
    with pytest.raises(la.InputError, match="MB in memory"):
        la.read(path)


@pytest.mark.parametrize(
    ("column", "row", "sheet_count"), [("XFD", 10**6, 1), ("Z", 10**6, 1), ("D", 10**6, 3)]
)
def test_workbook_with_distant_cells_is_rejected(tmp_path, column, row, sheet_count):
    workbook = openpyxl.Workbook()
    for _ in range(sheet_count):
        sheet = workbook.create_sheet()
        sheet["A1"], sheet[f"{column}{row}"] = "time", "stray"
    workbook.save(path := tmp_path / "load.xlsx")
    with pytest.raises(la.InputError, match=f"column {column} and row {row:,}"):
        la.read(path)


def test_distant_cell_before_last_row_is_rejected(tmp_path):
    path = write_rows_with_note(tmp_path / "load.xlsx", "stray")
    replace_in_members(path, b'r="C2"', b'r="C900000000"')
    with pytest.raises(la.InputError, match="column C and row 900,000,000"):
        la.read(path)


def test_workbook_that_inflates_far_beyond_its_size_is_rejected(tmp_path):
    path = write_rows_with_note(tmp_path / "load.xlsx", "")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", " " * 60_000_000)
    with pytest.raises(la.InputError, match="inflates to 60 MB"):
        la.read(path)


@pytest.mark.parametrize("cell_start", [b'<c r="', b'<c s="0" r="'])
def test_workbook_with_one_long_note_is_read(tmp_path, monkeypatch, cell_start):
    monkeypatch.setattr(
        "loadahead.io.readers.formats.size_limits.BASE_TEXT_BYTES", 2 * len(LONG_TEXT)
    )
    path = write_rows_with_note(tmp_path / "load.xlsx", LONG_TEXT)
    replace_in_members(path, b'<c r="', cell_start)
    assert_history_equals(la.read(path), HOURLY)
    assert len(open_table(path, "", ReadOptions()).cells["notes"].iloc[0]) == MAX_CELL_LENGTH


def make_repeated_text(row_count=200_000):
    return pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int32), [LONG_TEXT])


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize(
    "column",
    [
        make_repeated_text(),
        pa.StructArray.from_arrays([make_repeated_text()], ["text"]),
        pa.ListArray.from_arrays([0, 200_000], make_repeated_text()),
    ],
    ids=["flat", "struct", "list"],
)
def test_parquet_with_dictionary_of_long_string_is_rejected(tmp_path, column, store_schema):
    path = tmp_path / "load.parquet"
    table = pa.table({"notes": column})
    pq.write_table(table, path, store_schema=store_schema, write_statistics=False)
    with pytest.raises(la.InputError, match="MB of text"):
        la.read(path)


def test_parquet_with_repeated_prefix_is_rejected(tmp_path):
    table = pa.table({"notes": [LONG_TEXT] * 100})
    table, path = pa.concat_tables([table] * 50), tmp_path / "load.parquet"
    pq.write_table(table, path, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    with pytest.raises(la.InputError, match="MB of text"):
        la.read(path)


def test_parquet_with_long_runs_in_many_columns_is_rejected(tmp_path):
    column = pa.nulls(10**6, pa.float64())
    pq.write_table(pa.table([column] * 50, list(map(str, range(50)))), tmp_path / "load.parquet")
    with pytest.raises(la.InputError, match="MB in memory"):
        la.read(tmp_path / "load.parquet")


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("str", {}),
        ("category", {}),
        ("str", {"use_dictionary": False}),
        ("str", {"use_dictionary": False, "column_encoding": {"notes": "DELTA_BYTE_ARRAY"}}),
    ],
)
def test_parquet_with_one_long_note_is_read(tmp_path, options, dtype):
    notes = pd.Series([LONG_TEXT, None, *["ok"] * (len(HOURLY) - 2)], HOURLY.index, dtype)
    HOURLY.assign(notes=notes).to_parquet(tmp_path / "load.parquet", row_group_size=50, **options)
    assert_history_equals(la.read(tmp_path / "load.parquet"), HOURLY)


def test_csv_with_one_very_wide_row_is_rejected(tmp_path):
    rows = ["time,load", *["2024-01-01 00:00,1"] * 20_000, "," * 50_000]
    (tmp_path / "load.csv").write_text("\n".join(rows))
    with pytest.raises(la.InputError, match="row too long"):
        la.read(tmp_path / "load.csv")
