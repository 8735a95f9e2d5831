"""Detection of wide encodings, and of the file types that are not read."""

import sqlite3
import zipfile
from contextlib import closing
from io import BytesIO

import numpy as np
import pytest
from helpers import make_alternating_load

import loadahead as la

LOAD = make_alternating_load(days=2)


def build_sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE readings (time, load)")
        return connection.serialize()


def build_office_file(member_name):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr(member_name, "<document/>")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "error_pattern"),
    [
        (b"%PDF-1.4\n1 0 obj\n", "PDF.*CSV"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "image"),
        (build_sqlite(), "SQLite"),
        (b"\x09\0\x04\0\x02\0\x10\0", "Excel 2 to 4.*xlsx"),
        (b"\x09\x04\x06\0\0\0\x10\0", "Excel 2 to 4.*xlsx"),
        (build_office_file("word/document.xml"), "Word"),
        (b"\xd0\xcf\x11\xe0" + "WordDocument".encode("utf-16-le"), "Word"),
        (b"7z\xbc\xaf\x27\x1c", "Unpack"),
        (b"\x89HDF\r\n\x1a\n", "NetCDF"),
        (b"100,NEM13,202401200900,FROM,TO", "NEM13"),
        (np.random.default_rng(0).bytes(2000), "binary file"),
        (np.arange(500.0).tobytes(), "binary file"),
        (bytes(2000), "binary file"),
        (b'<feed xmlns="http://www.w3.org/2005/Atom">', "XML"),
        (b"\n<!-- export -->\n<readings>", "XML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_file_is_named(read_text, data, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        read_text(data)


@pytest.mark.parametrize("name", ["BMU", "GRIB", "CDF", "<DATE>", "[time]"])
def test_header_that_resembles_a_signature_is_text(read_text, name):
    assert len(la.convert(read_text(LOAD.to_csv(index=False, header=[name, "load"]))).table) == 48


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("header", [["time", "load"], ["时间", "一号线上网负荷"]])
def test_wide_encoding_is_detected(read_text, encoding, header):
    history = read_text(LOAD.to_csv(index=False, header=header, sep="\t").encode(encoding))
    assert list(la.convert(history).table["load"]) == list(LOAD["load"])
    assert header[1] in history.reading
