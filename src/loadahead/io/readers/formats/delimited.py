"""Decoding and splitting of delimited text files, such as CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
lazy import chardet

from loadahead.arrays import Ints
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import WHITESPACE, CellGrid, trim_cells
from loadahead.io.readers.formats.size_limits import get_max_cell_count
from loadahead.messages import Message, Text

MAX_ROW_COUNT = 50_000_000
UTF8_ENCODINGS = ("ascii", "utf-8", "utf-8-sig")
# Without a list of candidates, a short header is often detected as a rare encoding.
ENCODINGS = (*UTF8_ENCODINGS, "gb18030", "cp932", "cp949", "cp1252")
# These are detected from their NUL bytes, with or without a byte order mark.
WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
START_BYTES = 2**14
# Control characters other than whitespace, escape and end of file. Random bytes are 10% of these.
CONTROL_BYTES = bytes({*range(32)} - {*b"\t\n\v\f\r\x1a\x1b"})
MAX_CONTROL_FRACTION = 0.02
# In order of preference. The comma is last, because it also occurs in the numbers of files that
# have another separator.
SEPARATORS = "\t;|,"
SAMPLE_BYTES, SAMPLE_ROW_COUNT = 2**20, 200
# The number of non-ASCII blocks of `SAMPLE_BYTES` from which the encoding is detected.
ENCODING_SAMPLE_BLOCKS = 4
BLOCK_BYTES, MAX_BLOCK_BYTES = 2**22, 2**31 - 1


class NonTabularFileError(InputError):
    """A file is HTML, XML or JSON with no table, such as a failed feed's error response."""


def validate_row_count(row_count: int, source: Text) -> None:
    """Raise `InputError` if `row_count` exceeds `MAX_ROW_COUNT`."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(Message("readers.too_many_rows", source=source, limit=MAX_ROW_COUNT))


def decode_text(
    data: bytes, source: str, user_encoding: str | None
) -> tuple[bytes, tuple[Message, ...]]:
    """Return the text file `data` as UTF-8, and a description of any other encoding that it had.

    Args:
        data: The contents of the file.
        source: Its path, for messages.
        user_encoding: Its encoding, or None to detect it.
    """
    encoding = user_encoding or _detect_wide_encoding(data)
    if not encoding and _is_binary(data[:START_BYTES]):
        raise InputError(Message("readers.unsupported.binary", source=source))
    if not (encoding := encoding or detect_encoding(data)):
        raise AmbiguousInputError(Message("readers.unknown_encoding", source=source), "encoding")
    name = encoding.upper().replace("_", "-")
    detected_format = () if encoding in UTF8_ENCODINGS else (Message("common.text", text=name),)
    return _convert_to_utf8(data, source, encoding), detected_format


def read_delimited_text(data: bytes, source: str) -> CellGrid:
    """Detect the separator of the UTF-8 text `data`, and split it into trimmed cells."""
    byte_blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // SAMPLE_BYTES + 1)
    line_count = sum(int(np.count_nonzero(block == ord("\n"))) for block in byte_blocks)
    validate_row_count(line_count, source)
    lines = data[:SAMPLE_BYTES].decode(errors="ignore").splitlines()[:SAMPLE_ROW_COUNT]
    if not lines:
        return CellGrid(source, pd.DataFrame())
    _reject_markup(lines, source)
    if len(lines) == 1 and len(data) > SAMPLE_BYTES:
        raise InputError(Message("readers.row_too_long", source=source))
    if (separator := _detect_separator(lines)) is None:
        blocks = (re.sub(rb"(?<=\S) +(?=\S)", b"\t", block) for block in _iterate_blocks(data))
        data, separator = b"".join(blocks), "\t"
        lines = ["\t".join(line.split()) for line in lines]
    widths = Counter(len(_split_line(line, separator)) for line in lines if line)
    width = max(widths, key=widths.__getitem__, default=1)
    cells, field_counts = _parse_cells(data, source, separator, width, len(widths) == 1)
    validate_row_count(len(cells), source)
    if b'"' in data:
        _reject_unclosed_quote(cells, source, separator, line_count)
    # Arrow treats a quote that follows a space as part of the cell.
    has_space_before_quote = any(f'{separator} "' in line for line in lines)
    padding = WHITESPACE + '"' if has_space_before_quote else WHITESPACE
    cells = cells.apply(trim_cells, characters=padding)
    return CellGrid(source, cells, (), separator, field_counts)


def detect_encoding(data: bytes) -> str | None:
    """Return the one of `ENCODINGS` that chardet detects for `data`, or None."""
    if data.isascii():
        return "ascii"
    sample = _sample_non_ascii_cells(data)
    return chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"]


def _detect_wide_encoding(data: bytes) -> str | None:
    """Return the one of `WIDE_ENCODINGS` that decodes `data` to the most ASCII text, or None."""
    ascii_counts = {}
    for encoding in WIDE_ENCODINGS if 0 in (start := data[:START_BYTES]) else ():
        text = start.decode(encoding, "replace")
        ascii_text = text.encode("ascii", "ignore")
        if 10 * len(ascii_text) > len(text) and not _is_binary(ascii_text):
            ascii_counts[encoding] = len(ascii_text)
    return max(ascii_counts, key=ascii_counts.__getitem__, default=None)


def _is_binary(data: bytes) -> bool:
    """Return whether `data` has too many control bytes, apart from the NULs that pad a log."""
    data = data.rstrip(b"\0") or data
    return len(data.translate(None, CONTROL_BYTES)) < (1 - MAX_CONTROL_FRACTION) * len(data)


def _iterate_blocks(data: bytes) -> Iterator[bytes]:
    """Split `data` into blocks of whole lines, each of about `SAMPLE_BYTES`."""
    stream = BytesIO(data)
    return iter(lambda: stream.read(SAMPLE_BYTES) + stream.readline(), b"")


def _sample_non_ascii_cells(data: bytes) -> bytes:
    """Return the non-ASCII cells of the lines of `data` that differ in more than their digits.

    On a whole table, the digits and repeated names skew chardet's statistics.
    """

    def join_non_ascii(parts: Iterable[bytes], max_count: int) -> bytes:
        return b"".join(islice((part for part in parts if not part.isascii()), max_count))

    text = join_non_ascii(_iterate_blocks(data), ENCODING_SAMPLE_BLOCKS)
    lines = {line.translate(None, b"0123456789"): line for line in BytesIO(text)}
    text = join_non_ascii(lines.values(), SAMPLE_ROW_COUNT)
    cells = re.findall(rb"[^,;\t\n]*[,;\t\n]?", text)
    return b"".join(cell for cell in cells if not cell.isascii())


def _convert_to_utf8(data: bytes, source: str, encoding: str) -> bytes:
    """Convert `data` from `encoding` to UTF-8 without a byte order mark, as Arrow requires."""
    if encoding in UTF8_ENCODINGS and data.isascii():
        return data
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError, LookupError:
        raise InputError(
            Message("readers.wrong_encoding", source=source, encoding=encoding)
        ) from None


def _reject_markup(lines: list[str], source: str) -> None:
    """Raise `NonTabularFileError` if the first `lines` of a file are HTML or XML."""
    if re.match(r"(?i)\W*<([!?]|html|table|meta|[\w:]+(>\s*<| xmlns))", "".join(lines[:9])):
        raise NonTabularFileError(Message("readers.markup_file", source=source))


def _split_line(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        # A field exceeds `csv.field_size_limit`, as a wide row does under the wrong separator.
        return line.split(separator)


def _detect_separator(lines: list[str]) -> str | None:
    """Return the first of `SEPARATORS` that splits nearly as many data lines as any other.

    Returns None if none splits a quarter of them, in which case spaces separate the fields.
    """
    data_lines = [line for line in lines if re.search(r"\d", line)] or lines
    unquoted_lines = [re.sub(r'"[^"]*"', "", line) for line in data_lines]
    split_counts = {
        separator: sum(separator in line for line in unquoted_lines) for separator in SEPARATORS
    }
    max_count = max(split_counts.values())
    if 4 * max_count < len(data_lines):
        return None
    return next(separator for separator in SEPARATORS if split_counts[separator] >= 0.8 * max_count)


def _parse_cells(
    data: bytes, source: str, separator: str, width: int, is_regular: bool
) -> tuple[pd.DataFrame, Ints]:
    """Return the cells, indexed by 1-based row number, and the number of fields in each row.

    Threads are tried if the sampled rows have one width (`is_regular`), and fail at any other.
    A row must fit in one of Arrow's blocks, and an unclosed quote joins the rest of the file into
    one row. A failed parse is therefore retried with the largest possible block.
    """
    max_block_bytes = min(len(data), MAX_BLOCK_BYTES)
    attempts = (BLOCK_BYTES, is_regular), (BLOCK_BYTES, False), (max_block_bytes, False)
    for block_bytes, use_threads in dict.fromkeys(attempts):
        with suppress(pa.ArrowInvalid):
            return _parse_with_arrow(data, source, separator, width, block_bytes, use_threads)
    raise InputError(Message("readers.row_too_long", source=source))


def _parse_with_arrow(
    data: bytes, source: str, separator: str, width: int, block_bytes: int, use_threads: bool
) -> tuple[pd.DataFrame, Ints]:
    """Parse the rows of `width` fields with Arrow, and the others, such as titles, with `csv`."""
    column_names = list(map(str, range(width)))
    ragged_rows: dict[int, list[str]] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows[row.number] = _split_line(row.text, separator)
        return "skip"

    regular_cells = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=use_threads, column_names=column_names, block_size=block_bytes
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            # With threads, Arrow does not report the number of a skipped row.
            invalid_row_handler=None if use_threads else collect_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(column_names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    ).to_pandas()
    regular_cells = regular_cells.set_axis(range(width), axis="columns")
    row_numbers = pd.RangeIndex(1, len(regular_cells) + len(ragged_rows) + 1)
    if not ragged_rows:
        return regular_cells.set_axis(row_numbers), np.broadcast_to(width, len(row_numbers))
    field_counts = np.full(len(row_numbers), width)
    ragged_numbers = np.array(list(ragged_rows))
    field_counts[ragged_numbers - 1] = list(map(len, ragged_rows.values()))
    # Every row is padded to the widest.
    if field_counts.max() * len(field_counts) > get_max_cell_count(int(field_counts.sum())):
        raise InputError(Message("readers.row_too_long", source=source))
    max_count = max(map(len, ragged_rows.values()))
    rows = [row + [""] * (max_count - len(row)) for row in ragged_rows.values()]
    ragged_cells = pd.DataFrame(rows, ragged_numbers, dtype="str")
    ragged_cells = ragged_cells.apply(trim_cells)
    regular_cells = regular_cells.set_axis(row_numbers.delete(ragged_numbers - 1))
    return pd.concat([regular_cells, ragged_cells]).sort_index(), field_counts


def _reject_unclosed_quote(
    cells: pd.DataFrame, source: str, separator: str, line_count: int
) -> None:
    """Raise `InputError` if a cell contains a data row, as it does after an unclosed quote."""
    if line_count <= len(cells):
        return
    data_row_pattern = rf"\n[^\n]*\d[-/.:]\d[^\n]*[{separator}] ?-?\d"
    contains_row = cells.apply(lambda text: text.str.contains(data_row_pattern)).any(axis=1)
    if len(row_numbers := cells.index[contains_row]):
        raise InputError(
            Message("readers.unclosed_quote", source=source, number=int(row_numbers[0]))
        )
