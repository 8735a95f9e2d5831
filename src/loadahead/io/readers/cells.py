"""A grid of text cells, and operations on one column of text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loadahead.arrays import Bools, Floats, Ints
from loadahead.messages import Message, Text
lazy from loadahead.parallel.threads import map_in_threads

# Includes the no-break space, the ideographic space and the byte order mark.
WHITESPACE = " \t\r\n\u00a0\u3000\ufeff"
BLOCK_ROW_COUNT = 2**18
# No number, timestamp or name is this long. Filling merged cells and melting repeat a cell's text.
MAX_CELL_LENGTH = 1000
# These replace a workbook's formula that has no cached value, by the type that it seems to give.
UNCACHED_NUMBER, UNCACHED_TEXT = "=(formula, no cached value)", "=(text formula, no cached value)"
UNCACHED_FORMULAS = (UNCACHED_NUMBER, UNCACHED_TEXT)


@dataclass(frozen=True, eq=False)
class CellGrid:
    """The cells of a text file or a sheet, before its header is known.

    Attributes:
        source: The name of the file or sheet in messages.
        cells: Text, or NaN for a blank. The index holds the file's 1-based row numbers.
        detected_format: What was detected about the file, for display.
        separator: The field separator of a text file.
        field_counts: The number of fields in each row of a text file.
        sheet_name: The name of the sheet in its workbook.
    """

    source: Text
    cells: pd.DataFrame
    detected_format: tuple[Message, ...] = ()
    separator: str | None = None
    field_counts: Ints | None = None
    sheet_name: str = ""


def map_row_blocks[Result](
    function: Callable[[pd.Series], Result], text: pd.Series
) -> list[Result]:
    """Apply `function` to each block of `BLOCK_ROW_COUNT` rows of `text`, on several threads."""
    if len(text) <= BLOCK_ROW_COUNT:
        return [function(text)]
    starts = range(0, len(text), BLOCK_ROW_COUNT)
    return map_in_threads(function, (text.iloc[row : row + BLOCK_ROW_COUNT] for row in starts))


def trim_cells(text: pd.Series, characters: str = WHITESPACE) -> pd.Series:
    """Strip `characters` from both ends of each cell, and replace empty cells with NaN.

    A cell is truncated to `MAX_CELL_LENGTH` characters.
    """

    def trim_block(block: pd.Series) -> pd.Series:
        trimmed = block.str.strip(characters)
        lengths = pc.binary_length(pa.array(trimmed))
        # Keeping an unchanged block lets the next one reuse the memory of `trimmed`.
        if pc.sum(lengths) != pc.sum(pc.binary_length(pa.array(block))):
            block = trimmed
        min_length, max_length = pc.min_max(lengths).as_py().values()
        if max_length and max_length > MAX_CELL_LENGTH:
            block = block.str.slice(stop=MAX_CELL_LENGTH)
        return block.mask(block == "") if min_length == 0 else block

    return pd.concat(map_row_blocks(trim_block, text))


def unescape_formula(name: str) -> str:
    """Remove the leading apostrophe that stops a spreadsheet from evaluating `name`."""
    return re.sub(r"^'(?=[-=+@])", "", name)


def cast_text(text: pd.Series, data_type: pa.DataType) -> Floats:
    """Parse `text` strictly as `data_type`, with NaN for blanks. A timestamp counts its unit.

    Raises:
        pyarrow.ArrowInvalid: A cell is not a valid `data_type`.
    """

    def cast_block(block: pd.Series) -> np.ndarray:
        values = pa.array(block).cast(data_type)
        if pa.types.is_timestamp(data_type):
            values = values.cast(pa.int64())
        return values.to_numpy(zero_copy_only=False)

    return np.concatenate(map_row_blocks(cast_block, text), dtype=float)


def search_cells(text: pd.Series, pattern: str) -> Bools:
    """Return whether each cell contains a match of the RE2 `pattern`.

    `Series.str.contains` first parses its pattern in Python, which is slow for a long one.
    """
    matches = pc.match_substring_regex(pa.array(text, pa.large_string()), pattern)
    return matches.fill_null(False).to_numpy(zero_copy_only=False)


def match_cells(text: pd.Series, pattern: str) -> Bools:
    """Return whether each cell, after NFKC normalization, starts with a match of `pattern`."""
    cells, match = text.to_numpy(object, na_value=""), re.compile(pattern).match
    return np.array([bool(match(unicodedata.normalize("NFKC", cell))) for cell in cells], bool)
