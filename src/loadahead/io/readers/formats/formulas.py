"""Marking the formulas of a workbook that have no cached value.

A program that writes a workbook does not calculate it. Calamine reads such a formula as a blank or
a zero, so it is replaced by a marker, which is an error only where the cell is used.
"""

import re
import struct
import zipfile
from collections.abc import Mapping
from io import BytesIO

from loadahead.io.readers.cells import UNCACHED_NUMBER, UNCACHED_TEXT

FORMULA_ELEMENT = rb"<f\b[^>]*+(?:(?<=/)>|>(?P<formula>[^<]*+)</f>)\s*+"
NONZERO_VALUE = rb"<v>(?!0<)[^<]"
# A formula whose value is absent, empty or zero. This is much quicker to find than its cell.
SUSPECT_FORMULA_PATTERN = re.compile(rb"%b(?!%b)" % (FORMULA_ELEMENT, NONZERO_VALUE))
SUSPECT_CELL_PATTERN = re.compile(
    rb"<c\b(?P<attributes>[^>]*+)>\s*+%b" % FORMULA_ELEMENT
    + rb"(?:(?P<value_tag><v\b[^>]*+>)(?P<value>0?)(?:</v>)?\s*+)?</c>"
)
CALCULATED_CELL_PATTERN = re.compile(
    rb'<c r="(?P<column>[A-Z]+)[^>]*+>\s*+' + FORMULA_ELEMENT + NONZERO_VALUE
)
# A formula that has a non-empty string literal, or concatenates, is assumed to give text.
TEXT_FORMULA_PATTERN = re.compile(rb'^(?:[^"]|"")*+"|&amp;')

# The records of an xls file ([MS-XLS] 2.4.21 and 2.4.127). Each starts with its type and length.
XLS_FIRST_RECORD, XLS_FORMULA_TYPE, XLS_VALUE_OFFSET = b"\x09\x08\x10\x00\x00\x06", 6, 10
XLS_EMPTY_VALUE = b"\x03\0\0\0\0\0\xff\xff"
# Stands for `UNCACHED_NUMBER` in an xls file, in which a value must keep its length.
XLS_MARKER = -1.0123456789e307


def mark_uncached_formulas(data: bytes, members: Mapping[str, bytes]) -> bytes:
    """Return the workbook `data` with markers. `members` are its zip members, if it has any."""
    if not members:
        return _mark_xls(data)
    workbook_xml = members.get("xl/workbook.xml", b"")
    is_uncalculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml))
    marked_sheets = {
        name: marked_xml
        for name, xml in members.items()
        if b"sheetData" in xml and (marked_xml := _mark_sheet(xml, is_uncalculated))
    }
    if not marked_sheets:
        return data
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, xml in {**members, **marked_sheets}.items():
            archive.writestr(name, xml)
    return buffer.getvalue()


def _mark_xls(data: bytes) -> bytes:
    """Mark the formulas of an xls file if all are cached as empty text, as xlwt writes them."""
    if XLS_EMPTY_VALUE not in data:
        return data
    marked, offset = bytearray(data), data.find(XLS_FIRST_RECORD)
    while 0 <= offset <= len(data) - 4:
        record_type, length = struct.unpack_from("<HH", data, offset)
        if record_type == XLS_FORMULA_TYPE:
            if not data.startswith(XLS_EMPTY_VALUE, offset + XLS_VALUE_OFFSET):
                return data
            struct.pack_into("<d", marked, offset + XLS_VALUE_OFFSET, XLS_MARKER)
        offset = offset + 4 + length if record_type else -1  # Zeros pad the end of the stream.
    return bytes(marked)


def _mark_sheet(xml: bytes, is_uncalculated: bool) -> bytes | None:
    """Return the sheet's `xml` with markers, or None if it needs none.

    XlsxWriter, and so pandas, caches 0 for every formula and asks for a calculation on load. If
    `is_uncalculated`, zeros are therefore placeholders unless their column has another value.
    """
    if root := re.search(rb"<(\w+:)worksheet\b", xml[:1000]):
        xml = xml.replace(b"<" + root[1], b"<").replace(b"</" + root[1], b"</")
    if not SUSPECT_FORMULA_PATTERN.search(xml):
        return None
    calculated_cells = CALCULATED_CELL_PATTERN.finditer(xml) if is_uncalculated else ()
    calculated_columns = {cell["column"] for cell in calculated_cells}
    text_columns: set[bytes] = set()

    def mark_cell(cell: re.Match[bytes]) -> bytes:
        if cell["value"] == b"0":
            is_cached = not is_uncalculated or _get_column(cell) in calculated_columns
        else:
            # An empty value is the result of a formula that gives text.
            is_cached = bool(cell["value_tag"]) and b't="str"' in cell["attributes"]
        if is_cached:
            return cell[0]
        # A shared formula has its text only in its first cell.
        if TEXT_FORMULA_PATTERN.search((cell["formula"] or b"").replace(b"&quot;", b'"')):
            text_columns.add(_get_column(cell))
        marker = UNCACHED_TEXT if _get_column(cell) in text_columns else UNCACHED_NUMBER
        attributes = re.sub(rb'\st="\w*"', b"", cell["attributes"])
        return b'<c%b t="str"><v>%b</v></c>' % (attributes, marker.encode())

    marked_xml = SUSPECT_CELL_PATTERN.sub(mark_cell, xml)
    return None if marked_xml == xml else marked_xml


def _get_column(cell: re.Match[bytes]) -> bytes:
    """Return the column letters of a match of `SUSPECT_CELL_PATTERN`, or b"" if it has none."""
    return b"".join(re.findall(rb'\br="([A-Z]+)', cell["attributes"]))
