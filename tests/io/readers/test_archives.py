"""Zip archives and compressed files: which members are read, and the limits on inflation."""

import bz2
import gzip
import lzma
import struct
import tracemalloc
import zipfile
from compression import zstd
from io import BytesIO

import numpy as np
import pytest
from helpers import make_alternating_load

import loadahead as la
from loadahead.io.readers.formats import archives

LOAD = make_alternating_load(days=3)
CSV = LOAD.to_csv(index=False).encode()
WEATHER = LOAD[["time"]].assign(temperature=np.resize([4.5, 5.0, 6.5], len(LOAD)))
DAILY_FILES = {
    f"{day}.csv": rows.to_csv(index=False) for day, rows in LOAD.groupby(LOAD["time"].dt.date)
}


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := BytesIO(), "w", method) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def build_workbook():
    LOAD.to_excel(buffer := BytesIO(), index=False)
    return buffer.getvalue()


def patch_directory(data, offset, value):
    """Overwrite the bytes at `offset` in the first entry of a zip archive's central directory."""
    start = data.index(b"PK\x01\x02") + offset
    return data[:start] + value + data[start + len(value) :]


def assert_is_load(history):
    assert list(la.convert(history).table["load"]) == list(LOAD["load"])


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compressed_file_is_read(read_text, module):
    assert_is_load(read_text(module.compress(CSV)))


@pytest.mark.parametrize(
    "members",
    [
        {"export/": "", "export/load.csv": CSV, "__MACOSX/export/._load.csv": b"\0\5\26\7"},
        {"load.csv": CSV, "terms.pdf": b"%PDF-1.7", "about.txt": 'Call "support\non weekdays.'},
        {"load.csv": CSV, "meter.csv": "installed,multiplier\n2019-05-02,40\n"},
        {"load.csv": CSV, "empty.csv": "time,load\n"},
        {"metadata.csv": CSV},
        {"outer.zip": build_zip({"load.csv.gz": gzip.compress(CSV)})},
        {"load.json": LOAD.to_json(orient="records", date_format="iso")},
        {"load.parquet": LOAD.to_parquet()},
        {"load.xlsx": build_workbook()},
        DAILY_FILES,
    ],
    ids=lambda members: list(members)[-1],
)
def test_data_members_of_zip_are_read(read_text, members):
    assert_is_load(read_text(build_zip(members)))


def test_workbook_named_zip_is_read_as_workbook(tmp_path):
    (path := tmp_path / "load.zip").write_bytes(build_workbook())
    assert_is_load(la.read(path))


def test_dated_metadata_beside_weather_is_skipped_and_listed(tmp_path):
    metadata = "Von_Datum;Lufttemperatur\n" + "".join(f"20{n}0101;2\n" for n in range(10, 24))
    members = {"Metadaten_Geraete.txt": metadata, "produkt.txt": WEATHER.to_csv(index=False)}
    (path := tmp_path / "weather.zip").write_bytes(build_zip(members))
    history = la.read(LOAD, weather=path)
    assert list(la.convert(history).table["temperature"]) == list(WEATHER["temperature"])
    assert "skipped Metadaten_Geraete.txt" in history.reading


def test_load_member_is_not_read_as_weather(tmp_path):
    members = {"load.csv": CSV, "weather.csv": WEATHER.to_csv(index=False)}
    (path := tmp_path / "both.zip").write_bytes(build_zip(members))
    assert list(la.convert(la.read(path, weather=path)).table) == ["time", "load", "temperature"]


def test_sheet_option_selects_members_and_series_option_names_them(read_text):
    other = LOAD.assign(load=LOAD["load"] + 1).to_csv(index=False)
    data = build_zip({"north.csv": CSV, "south.csv": other})
    with pytest.raises(la.InputError, match=r"south\.csv"):
        read_text(data)
    for pattern in ("north", "north.csv", "n*"):
        assert_is_load(read_text(data, sheet=pattern))
    assert list(read_text(data, series="sheet")) == ["north", "south"]


def test_date_order_of_daily_members_is_inferred_from_all_of_them(read_text):
    table = LOAD.assign(time=LOAD["time"] - np.timedelta64(2, "D"))
    members = {
        f"{day}.csv": rows.to_csv(index=False, date_format="%m/%d/%Y %H:%M")
        for day, rows in table.groupby(table["time"].dt.day)
    }
    assert list(la.convert(read_text(build_zip(members))).table["time"]) == list(table["time"])


def test_report_line_with_a_date_above_the_header_is_a_title(read_text):
    rows = "".join(f"D,DEMAND,3,{time},{load}\n" for time, load in LOAD.to_numpy())
    text = f"C,REPORT,PUBLIC,2024/03/16,411\nI,DEMAND,3,INTERVAL_DATETIME,TOTAL_DEMAND\n{rows}"
    assert_is_load(read_text(build_zip({"report.csv": text})))


def test_member_name_in_local_code_page_is_decoded(read_text):
    name = "负荷数据.csv".encode("gbk")
    data = build_zip({"x" * len(name): CSV}).replace(b"x" * len(name), name)
    assert "负荷数据.csv" in read_text(data).reading


@pytest.mark.parametrize(
    ("data", "error_pattern"),
    [
        (build_zip({"a.csv": CSV})[:-60], "incomplete"),
        (gzip.compress(CSV)[:-20], "incomplete"),
        (patch_directory(build_zip({"a.csv": CSV}), 8, b"\1"), r"/a\.csv is protected by a pass"),
        (patch_directory(build_zip({"a.csv": CSV}), 10, b"\x09"), r"/a\.csv .* Unpack"),
        (build_zip({}), "no files"),
        (build_zip({"bill.pdf": b"%PDF-1.7", "readme.txt": "Your bill."}), r"/bill\.pdf is a PDF"),
        (build_zip({"a.txt": CSV, "b.txt": b"<html>"}), r"/b\.txt is a web page"),
        (build_zip({"a.csv": CSV + b"2024-03-16 00:00:00,about 5\n"}), r"/a\.csv, row 74"),
        (build_zip({"a.csv": "name,load\nnorth,1\nsouth,2\n"}), r"/a\.csv: no column holds dates"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "nested"),
        (build_zip({f"{n}.csv": "" for n in range(4001)}), "more than 4,000 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_archive_is_rejected_with_its_cause(read_text, data, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        read_text(data)


@pytest.mark.parametrize(
    "build_archive",
    [
        lambda rows: gzip.compress(rows),
        lambda rows: gzip.compress(rows[: len(rows) // 50]) * 50,
        lambda rows: gzip.compress(b"\n" * 500_000),
        lambda rows: build_zip({f"{n}.csv": rows[: len(rows) // 50] for n in range(50)}),
        lambda rows: build_zip({"inner.zip": build_zip({"a.csv": rows})}),
        lambda rows: build_zip({"a.xlsx": build_zip({"xl/workbook.xml": rows})}),
        lambda rows: patch_directory(build_zip({"a.csv": rows}), 24, struct.pack("<I", 999)),
    ],
    ids=["gzip", "concatenated", "newlines", "members", "nested", "workbook", "false size"],
)
def test_oversized_archive_is_rejected_without_being_held_in_memory(
    read_text, monkeypatch, build_archive
):
    monkeypatch.setattr(archives, "MIN_INFLATED_LIMIT", 1_000_000)
    monkeypatch.setattr(archives, "BLOCK_BYTES", 2**16)
    rows = b"2024-03-13 00:00,1.5\n" * 500_000
    data = build_archive(rows)
    read_text(gzip.compress(CSV))  # Imports the reader.
    tracemalloc.start()
    try:
        with pytest.raises(la.InputError, match=r"inflates to more than|damaged"):
            read_text(data)
        assert tracemalloc.get_traced_memory()[1] < len(rows) / 10
    finally:
        tracemalloc.stop()


def test_export_with_long_constant_columns_is_within_the_limit(read_text, monkeypatch):
    monkeypatch.setattr(archives, "MIN_INFLATED_LIMIT", 0)
    table = make_alternating_load(days=30).assign(description="Validated active import. " * 10)
    text = table.to_csv(index=False).encode()
    assert len(text) > 100 * len(data := lzma.compress(text))
    assert list(la.convert(read_text(data)).table["load"]) == list(table["load"])


def test_members_with_the_same_load_column_are_joined_unless_one_is_a_forecast(read_text):
    first = LOAD[:24].to_csv(index=False)
    second = LOAD[24:].assign(status="ok").to_csv(index=False)
    assert_is_load(read_text(build_zip({"day ahead 1.csv": first, "day ahead 2.csv": second})))
    with pytest.raises(la.InputError, match="could be in"):
        read_text(build_zip({"actual.csv": first, "forecast.csv": second}))
