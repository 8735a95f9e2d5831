"""Rejection of a workbook that would take too much memory, before this process opens it.

Calamine has no memory limit. It allocates the bounding rectangle of a sheet's cells, at 32 bytes
per cell, and copies a shared string into every cell that refers to it.
"""

import re
import string
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

import numpy as np
lazy import psutil

from loadahead.errors import InputError
from loadahead.io.readers.formats import size_limits
from loadahead.messages import Message

MIN_INFLATED_LIMIT, MAX_INFLATION_RATIO = 50_000_000, 200
MAX_CELL_COUNT = 50_000_000
SCAN_BLOCK_BYTES = 2**22
FILLED_CELL_PATTERN = re.compile(rb'<c r="([A-Z]{1,3}\d{1,10})"[^>]*+(?<!/)>')
STRING_INDEX_PATTERN = re.compile(rb't="s"[^>]*+>\s*+<v>(\d{1,10})</v>')
POLL_INTERVAL_SECONDS = 0.005
# Errors other than a lack of memory are left for the real read to report.
TRIAL_READ_SCRIPT = """
import io, sys
data = io.BytesIO(sys.stdin.buffer.read())
try:
    from python_calamine import CalamineWorkbook
    workbook = CalamineWorkbook.from_filelike(data)
    sheets = (workbook.get_sheet_by_name(n, load_merged_cells=False) for n in workbook.sheet_names)
    rows = [sheet.to_python(skip_empty_area=False) for sheet in sheets]
except BaseException as error:
    sys.exit(isinstance(error, MemoryError))
"""


class SheetExtent(NamedTuple):
    """The letters of the last column and the number of the last row that have a filled cell."""

    last_column: bytes
    row_count: int
    filled_count: int


def inflate_members(data: bytes, source: str) -> dict[str, bytes]:
    """Return the members of the zip archive `data` by name, unless they are too large."""
    limit = max(MAX_INFLATION_RATIO * len(data), MIN_INFLATED_LIMIT)
    limit = min(limit, size_limits.MAX_INFLATED_BYTES)
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if (inflated_bytes := sum(member.file_size for member in archive.infolist())) > limit:
            raise InputError(
                Message(
                    "readers.workbook_too_large",
                    source=source,
                    megabytes=inflated_bytes / 1e6,
                    limit=limit / 1e6,
                )
            )
        # The checksum fails for a member that is larger than declared.
        return {
            member.filename: archive.open(member).read(member.file_size + 1)
            for member in archive.infolist()
        }


def validate_workbook_size(data: bytes, members: Mapping[str, bytes], source: str) -> None:
    """Raise `InputError` if the workbook `data`, with any zip `members`, is too large to open.

    The size of an xlsx file in the usual form is computed from its XML. Any other workbook, such as
    an xls file, is measured by reading it in a child process.
    """
    sheets = [xml for xml in members.values() if b"sheetData" in xml]
    shared_strings = b"".join(
        xml for name, xml in members.items() if "sharedstrings" in name.lower()
    )
    extents = [extent for xml in sheets if (extent := _find_extent(xml))]
    if sheets and len(extents) == len(sheets) and b":si" not in shared_strings[:2000]:
        filled_count = sum(extent.filled_count for extent in extents)
        _validate_extents(extents, filled_count, source)
        _validate_shared_strings(sheets, shared_strings, filled_count, source)
    else:
        _validate_by_trial_read(data, source)


def _validate_extents(extents: list[SheetExtent], filled_count: int, source: str) -> None:
    """Raise `InputError` if one sheet, or all of them together, span too many cells."""
    remaining_count = size_limits.get_max_cell_count(filled_count)
    for column, row_count, _ in extents:
        # Column letters are a bijective base-26 number, in which A (ASCII 65) is 1.
        column_count = sum((code - 64) * 26**power for power, code in enumerate(reversed(column)))
        if column_count * row_count > (limit := min(remaining_count, MAX_CELL_COUNT)):
            raise InputError(
                Message(
                    "readers.sheet_too_large",
                    source=source,
                    column=column.decode(),
                    row_count=row_count,
                    limit=limit,
                )
            )
        remaining_count -= column_count * row_count


def _find_extent(xml: bytes) -> SheetExtent | None:
    """Return the extent of a sheet, or None if some cell is not in the form that Excel writes."""
    columns, row_count, filled_count, start = {b""}, 0, 0, 0
    while start < len(xml):
        # Each block ends before a tag, or at the end of `xml`.
        end = xml.find(b"<", start + SCAN_BLOCK_BYTES) % (len(xml) + 1)
        references = b" ".join(FILLED_CELL_PATTERN.findall(xml, start, end))
        columns.update(references.translate(None, string.digits.encode()).split())
        digits = references.translate(None, string.ascii_uppercase.encode())
        rows = np.fromstring(digits, np.int64, sep=" ")
        row_count, filled_count = int(rows.max(initial=row_count)), filled_count + len(rows)
        start = end
    if b"<sheetData" not in xml or filled_count != xml.count(b"</c>"):
        return None
    last_column = max(columns, key=lambda letters: (len(letters), letters))
    return SheetExtent(last_column, row_count, filled_count)


def _validate_shared_strings(
    sheets: Collection[bytes], shared_strings: bytes, filled_count: int, source: str
) -> None:
    """Raise `InputError` if the cells of `sheets` refer to too much text in `shared_strings`."""
    starts = [match.start() for match in re.finditer(rb"<si[\s/>]", shared_strings)]
    lengths = np.diff([*starts, len(shared_strings)]).tolist()
    max_length = max(lengths, default=0)
    if max_length * filled_count <= size_limits.get_max_text_bytes(filled_count):
        return
    counts = Counter(
        int(match[1]) for xml in sheets for match in STRING_INDEX_PATTERN.finditer(xml)
    )
    text_bytes = sum(lengths[index] * counts[index] for index in counts if index < len(lengths))
    # A reference in an unusual form may be to the longest string.
    reference_count = sum(xml.count(b'"s"') + xml.count(b"'s'") for xml in sheets)
    text_bytes += max_length * (reference_count - counts.total())
    size_limits.validate_text_size(text_bytes - len(shared_strings), filled_count, source)


def _validate_by_trial_read(data: bytes, source: str) -> None:
    """Read `data` in a child process, and kill it and raise `InputError` if it grows too large."""
    command = [sys.executable, "-P", "-c", TRIAL_READ_SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdin
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(data)
            while child.returncode is None:
                size_limits.validate_memory_size(_measure_memory(child.pid), len(data), source)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(POLL_INTERVAL_SECONDS)
        finally:
            child.kill()
    if child.returncode:  # An allocation failed.
        size_limits.validate_memory_size(sys.maxsize, len(data), source)


def _measure_memory(pid: int) -> int:
    """Return the resident bytes of the Python process `pid`, or 0 if it has exited."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # On Windows, a virtual environment's python.exe only launches the interpreter.
        children = process.children() if sys.platform == "win32" else []
        return sum(member.memory_info().rss for member in (process, *children))
    return 0
