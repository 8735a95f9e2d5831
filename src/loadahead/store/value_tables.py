"""The Parquet files that hold a series' load or one of its covariates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from loadahead.arrays import Floats, Ints
from loadahead.data.covariates import ALWAYS_KNOWN
from loadahead.store.directory import ManifestEntry, StoreDirectory


class ValueRows(NamedTuple):
    """Values sorted by issue time and then by time, with no duplicates of that pair.

    Attributes:
        times: The time of each value, in epoch seconds.
        issue_times: Its issue time in epoch seconds, or `ALWAYS_KNOWN`, as for every reading.
        values: The values. The load has NaN in gaps.
    """

    times: Ints
    issue_times: Ints
    values: Floats

    @classmethod
    def from_load(cls, times: Ints, values: Floats) -> ValueRows:
        """Build the rows of a load, which has no issue times."""
        return cls(times, np.broadcast_to(np.int64(ALWAYS_KNOWN), len(times)), values)

    def select_rows(self, index: Any) -> ValueRows:
        """Return the rows that `index`, a mask, slice or array of indices, selects."""
        return ValueRows(*(column[index] for column in self))


NO_ROWS = ValueRows.from_load(np.empty(0, np.int64), np.empty(0))


def read_rows(directory: StoreDirectory, entry: ManifestEntry) -> ValueRows:
    """Read the load file or covariate file that `entry` refers to."""
    table = read_table(directory, entry)
    times = _to_epoch_seconds(table["time"])
    if "load" in table.column_names:
        return ValueRows.from_load(times, table["load"].to_numpy())
    return ValueRows(times, _to_epoch_seconds(table["issued_at"]), table["value"].to_numpy())


def write_rows(
    directory: StoreDirectory, rows: ValueRows, *, is_load: bool, has_timezone: bool
) -> ManifestEntry:
    """Write a load file or a covariate file, and return the entry that refers to it."""
    times = _to_arrow_timestamps(rows.times, has_timezone)
    if is_load:
        return write_table(directory, {"time": times, "load": rows.values})
    issue_times = _to_arrow_timestamps(rows.issue_times, has_timezone)
    return write_table(directory, {"time": times, "issued_at": issue_times, "value": rows.values})


def read_table(directory: StoreDirectory, entry: ManifestEntry) -> pa.Table:
    """Read the Parquet file that `entry` refers to."""
    return pyarrow.parquet.ParquetFile(pa.BufferReader(directory.read_file(entry))).read()


def write_table(
    directory: StoreDirectory, columns: Mapping[str, Any], suffix: str = ".parquet"
) -> ManifestEntry:
    """Write `columns`, one of which is `time`, as a Parquet file, and return its entry."""
    stream = pa.BufferOutputStream()
    pyarrow.parquet.write_table(
        pa.table(columns),
        stream,
        compression="zstd",
        # Delta encoding reduces evenly spaced timestamps to almost no bytes.
        column_encoding={"time": "DELTA_BINARY_PACKED"},
        use_dictionary=False,
    )
    return directory.write_file(stream.getvalue().to_pybytes(), suffix)


def _to_arrow_timestamps(epoch_seconds: Ints, has_timezone: bool) -> pa.Array:
    """Convert to millisecond timestamps, in UTC if `has_timezone`. `ALWAYS_KNOWN` is null."""
    timestamp_type = pa.timestamp("ms", "UTC" if has_timezone else None)
    return pa.array(1000 * epoch_seconds, mask=epoch_seconds == ALWAYS_KNOWN).cast(timestamp_type)


def _to_epoch_seconds(timestamps: pa.ChunkedArray) -> Ints:
    """Invert `_to_arrow_timestamps`."""
    return timestamps.cast(pa.int64()).fill_null(1000 * ALWAYS_KNOWN).to_numpy() // 1000
