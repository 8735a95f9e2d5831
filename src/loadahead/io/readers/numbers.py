"""Parsing of numbers with either decimal mark, digit grouping or a unit suffix."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from loadahead.arrays import Bools, Floats
from loadahead.data.column_names import VOCABULARY
from loadahead.data.units import ANY_UNIT_PATTERN
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import UNCACHED_NUMBER, cast_text
from loadahead.messages import Message

NUMBER_LIKE_PATTERN = r"[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?"
# A single mark before exactly three digits can be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER_PATTERN = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# The thousands separator that goes with each decimal mark.
THOUSANDS_SEPARATORS = frozendict({".": ",", ",": "."})

type CellDescriber = Callable[[int], Message]
"""Returns the location and contents of the cell at a row index, for an error message."""


@dataclass(frozen=True)
class DecimalFormat:
    """Table-wide evidence for the decimal mark.

    Attributes:
        user_mark: The mark from the `decimal` option.
        detected_mark: The mark of the unambiguous numbers in the table's first rows.
        field_separator: The separator of a text file.
        date_separator: The character between day and month in dates that end with the year.
    """

    user_mark: str | None = None
    detected_mark: str | None = None
    field_separator: str | None = None
    date_separator: str = ""

    def infer_mark(self, ambiguous_mark: str) -> str | None:
        """Return the decimal mark of a column that has only numbers like 1.234, or like 1,234.

        `ambiguous_mark` is the mark in those numbers. Returns None if the evidence is insufficient.
        """
        if self.detected_mark:
            return self.detected_mark
        separator = self.field_separator
        if separator == ";" or (self.date_separator and separator not in (",", None)):
            return "," if ambiguous_mark == "," and separator == ";" else None
        if ambiguous_mark == "." or (separator == "," and self.date_separator != "."):
            return "."
        return None


def mask_missing_markers(text: pd.Series) -> pd.Series:
    """Replace the usual markers of a missing value, such as "N/A", with NaN."""
    return text.mask(text.str.lower().isin(VOCABULARY["blanks"]))


def parse_ungrouped_numbers(text: pd.Series) -> Floats:
    """Parse numbers that have no thousands separators, with NaN for any other text."""
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)


def is_number_like(text: pd.Series) -> Bools:
    """Return whether each cell resembles a number in any supported notation."""
    is_number = _normalize_notation(text).str.fullmatch(NUMBER_LIKE_PATTERN)
    return (is_number | (text == UNCACHED_NUMBER)).to_numpy(bool)


def detect_decimal_mark(text: pd.Series) -> str | None:
    """Return the decimal mark of most of the unambiguous numbers, or None if there are none."""
    text = _normalize_notation(text)
    text = text[~text.str.fullmatch(AMBIGUOUS_NUMBER_PATTERN) & text.str.contains("[.,]")]
    match_counts = {
        mark: int(text.str.fullmatch(_build_number_pattern(mark)).sum())
        for mark in THOUSANDS_SEPARATORS
    }
    return max(match_counts, key=match_counts.__getitem__) if any(match_counts.values()) else None


def parse_numbers(
    text: pd.Series, decimal_format: DecimalFormat, describe_cell: CellDescriber
) -> Floats:
    """Parse a column of text, with NaN for cells that have no digits.

    Raises:
        AmbiguousInputError: The decimal mark cannot be determined.
        InputError: A cell has digits but is not a number, or the cells have different units.
    """
    if (decimal_format.user_mark or decimal_format.infer_mark(".")) == ".":
        with suppress(pa.ArrowInvalid):
            return cast_text(text, pa.float64())
        with suppress(pa.ArrowInvalid):
            return cast_text(mask_missing_markers(text), pa.float64())
    raw_text = text if text.dropna().str.isascii().all() else text.str.normalize("NFKC")
    # A status such as "Comm Fail" marks a missing reading, and cannot be a malformed number.
    raw_text = raw_text.where(raw_text.str.contains(r"\d"))
    _require_single_unit(raw_text, describe_cell)
    text = _normalize_notation(raw_text)
    mark = (
        decimal_format.user_mark
        or detect_decimal_mark(text)
        or _resolve_ambiguous_mark(text, decimal_format, describe_cell)
    )
    is_invalid = text.notna() & ~text.str.fullmatch(_build_number_pattern(mark))
    if len(invalid_rows := np.flatnonzero(is_invalid)):
        cell = describe_cell(int(invalid_rows[0]))
        raise InputError(Message("readers.invalid_number", cell=cell, mark=mark))
    text = text.str.replace(THOUSANDS_SEPARATORS[mark], "").str.replace(mark, ".")
    return cast_text(text, pa.float64())


def find_odd_numbers(text: pd.Series, decimal_format: DecimalFormat) -> Bools:
    """Mask the cells that are infinite, have digits but are no number, or have a rarer unit."""
    raw_text = text.str.normalize("NFKC")
    numbers = _normalize_notation(raw_text)
    mark = decimal_format.user_mark or detect_decimal_mark(numbers) or "."
    is_odd = raw_text.str.contains(r"(?i)\d|inf") & ~numbers.str.fullmatch(
        _build_number_pattern(mark)
    )
    units = _extract_units(raw_text.mask(is_odd))
    is_odd |= units.notna() & ~units.isin(units.mode())
    return is_odd.to_numpy(bool) | np.isinf(parse_ungrouped_numbers(numbers))


def _resolve_ambiguous_mark(
    text: pd.Series, decimal_format: DecimalFormat, describe_cell: CellDescriber
) -> str:
    """Return the decimal mark of a column in which no number determines it."""
    ambiguous_rows = np.flatnonzero(text.str.fullmatch(AMBIGUOUS_NUMBER_PATTERN))
    if not len(ambiguous_rows):
        return "."
    row = int(ambiguous_rows[0])
    if (mark := decimal_format.infer_mark(text.iloc[row][-4])) is None:
        message = Message("readers.ambiguous_decimal_mark", cell=describe_cell(row))
        raise AmbiguousInputError(message, "decimal", ["point", "comma"])
    return mark


def _build_number_pattern(decimal_mark: str) -> str:
    """Build the pattern of a well-formed number. Groups of two digits allow Indian notation."""
    separator = THOUSANDS_SEPARATORS[decimal_mark]
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{separator}]\d{{2,3}})*[{separator}]\d{{3}})"
    return rf"[+-]?(?:{integer}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][+-]?\d+)?"


def _normalize_notation(text: pd.Series) -> pd.Series:
    """Remove units and the spaces or apostrophes between thousands, and put minus signs first."""
    if not text.str.contains(r"[^\d.,-]|-$").any():
        return text
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    digit_group = ("(\\d)[ '\u2019](\\d{3})", r"\1\2")
    for pattern, replacement in (
        (rf"(\d) ?{ANY_UNIT_PATTERN}$", r"\1"),
        (r"^\((.+)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
        digit_group,
        digit_group,  # The matches of adjacent groups overlap, so one pass joins every other one.
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _extract_units(text: pd.Series) -> pd.Series:
    """Return the unit suffix of each cell in lower case, or NaN if it has none."""
    suffixed = text.where(text.str.contains(rf"\d ?{ANY_UNIT_PATTERN}$"))
    return suffixed.str.replace(r"^[^a-zA-Z°º%万千兆度]*", "", regex=True).str.lower()


def _require_single_unit(text: pd.Series, describe_cell: CellDescriber) -> None:
    """Raise `InputError` if the cells have different unit suffixes."""
    units = _extract_units(text)
    rows = np.flatnonzero(units.notna())
    units = units.iloc[rows]
    if units.nunique() > 1:
        cell = describe_cell(int(rows[np.argmax(units != units.iloc[0])]))
        raise InputError(
            Message("readers.mixed_cell_units", cell=cell, earlier_value=text.iloc[rows[0]])
        )
