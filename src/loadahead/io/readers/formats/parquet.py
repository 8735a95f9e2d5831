"""Reading a Parquet file, after checking the size that it decodes to."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from loadahead.errors import InputError
from loadahead.io.readers.formats import size_limits
from loadahead.io.readers.formats.delimited import validate_row_count
from loadahead.messages import Message

# The size of a number, or of the offset of a string.
VALUE_BYTES = 8
MIN_BATCH_ROWS, MAX_BATCH_ROWS = 64, 2**16


def read_parquet(data: bytes, source: str) -> pd.DataFrame:
    """Decode the Parquet file `data`. `source` is its path."""
    try:
        file = ParquetFile(pa.BufferReader(data))
        validate_row_count(file.metadata.num_rows, source)
        _validate_decoded_size(data, file.metadata, source)
        return file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            Message("readers.invalid_parquet", source=source, reason=str(error))
        ) from None


def _validate_decoded_size(data: bytes, metadata: Any, source: str) -> None:
    """Raise `InputError` if compression, runs or repeated strings hide too large a table."""
    columns = [
        (metadata.schema.column(index), _list_chunks(metadata, index))
        for index in range(metadata.num_columns)
    ]
    value_count = sum(chunk.num_values for _, chunks in columns for chunk in chunks)
    stated_bytes = sum(
        max(chunk.num_values * max(column.length, VALUE_BYTES), chunk.total_uncompressed_size)
        for column, chunks in columns
        for chunk in chunks
    )
    size_limits.validate_memory_size(stated_bytes, len(data), source)
    text_columns = {
        index: chunks
        for index, (column, chunks) in enumerate(columns)
        if column.physical_type == "BYTE_ARRAY"
    }
    for repeated_bytes in accumulate(_iterate_repeated_bytes(data, metadata, text_columns)):
        size_limits.validate_text_size(repeated_bytes, value_count, source)


def _list_chunks(metadata: Any, column_index: int) -> list[Any]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(column_index) for group in groups]


def _iterate_repeated_bytes(
    data: bytes, metadata: Any, text_columns: dict[int, list[Any]]
) -> Iterator[int]:
    """Yield terms whose sum is the text that decoding adds to `text_columns`, {index: chunks}.

    Batches are read as dictionaries, so that a repeated string is not copied. Arrow cannot do that
    for strings that repeat a prefix (DELTA_BYTE_ARRAY), whose batches are instead kept small.
    """
    plain_file = ParquetFile(pa.BufferReader(data), metadata=metadata)
    file = ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=list(text_columns))
    for index, chunks in text_columns.items():
        for group, chunk in enumerate(chunks):
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                # No string is longer than its chunk.
                safe_rows = size_limits.BASE_TEXT_BYTES // (chunk.total_uncompressed_size + 1)
                reader, batch_rows = plain_file.reader, max(safe_rows, MIN_BATCH_ROWS)
            elif "DICTIONARY" in str(chunk.encodings) and not _has_short_strings(
                file, group, index
            ):
                reader, batch_rows = file.reader, MAX_BATCH_ROWS
            else:
                continue
            yield -chunk.total_uncompressed_size
            for batch in reader.iter_batches(batch_rows, [group], [index], False):
                yield _count_text_bytes(batch.column(0))


def _has_short_strings(file: ParquetFile, group: int, column_index: int) -> bool:
    """Return whether a chunk's dictionary, which comes with its first row, has no long string."""
    batch = next(file.reader.iter_batches(1, [group], [column_index], False), None)
    if not batch or not isinstance(array := batch.column(0), pa.DictionaryArray):
        return False
    max_length = pc.max(pc.binary_length(array.dictionary)).as_py()
    return max_length is not None and max_length <= size_limits.TEXT_BYTES_PER_CELL


def _count_text_bytes(array: pa.Array) -> int:
    """Return the size of the strings in `array`, as if no dictionary were used."""
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.ExtensionArray):
        return _count_text_bytes(array.storage)
    if isinstance(array, pa.StructArray):
        return sum(map(_count_text_bytes, array.flatten()))
    return _count_text_bytes(array.values) if pa.types.is_nested(array.type) else array.nbytes
