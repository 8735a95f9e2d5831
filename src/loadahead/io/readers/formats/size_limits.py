"""Limits on what a file may expand to, relative to the data that it really contains.

A cell that is empty, or that repeats a long text, takes almost no space in a workbook or a Parquet
file, but takes its full size in memory.
"""

from loadahead.errors import InputError
from loadahead.messages import Message

# Each limit is a base, which any file may use, plus an allowance that grows with its contents.
BASE_CELL_COUNT, CELLS_PER_FILLED_CELL = 10_000_000, 25
BASE_TEXT_BYTES, TEXT_BYTES_PER_CELL = 100_000_000, 64
BASE_MEMORY_BYTES, MEMORY_BYTES_PER_FILE_BYTE = 300_000_000, 100
# For a workbook. A sheet of a million rows and five columns inflates to about half.
MAX_INFLATED_BYTES = 500_000_000


def get_max_cell_count(filled_count: int) -> int:
    """Return how many cells a table may span if `filled_count` of them have a value."""
    return BASE_CELL_COUNT + CELLS_PER_FILLED_CELL * filled_count


def get_max_text_bytes(cell_count: int) -> int:
    """Return how much text the repetition of strings may add to a file with `cell_count` cells."""
    return BASE_TEXT_BYTES + TEXT_BYTES_PER_CELL * cell_count


def validate_text_size(text_bytes: int, cell_count: int, source: str) -> None:
    """Raise `InputError` if `text_bytes` of repeated strings exceed the limit for `cell_count`."""
    if text_bytes > (limit := get_max_text_bytes(cell_count)):
        raise InputError(Message("readers.text_too_large", source=source, limit=limit / 1e6))


def validate_memory_size(memory_bytes: int, file_bytes: int, source: str) -> None:
    """Raise `InputError` if `memory_bytes` is too much for a file of `file_bytes`."""
    if memory_bytes > (limit := BASE_MEMORY_BYTES + MEMORY_BYTES_PER_FILE_BYTE * file_bytes):
        raise InputError(Message("readers.expansion_too_large", source=source, limit=limit / 1e6))
