"""Time to read a long-format CSV of ten million rows, against `pandas.read_csv` with date parsing.

python benchmarks/read_speed.py
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import loadahead as la

ROW_COUNT, REPEAT_COUNT = 10_000_000, 5


def write_load_csv(path: Path, series_count: int, utc_offset: str | None) -> None:
    """Write `ROW_COUNT` random loads in `series_count` series. Timestamps end in `utc_offset`."""
    series_length = ROW_COUNT // series_count
    step = "1min" if series_count == 1 else "15min"
    times = pd.date_range("2005-01-01", periods=series_length, freq=step)
    timestamps = pa.array(times.as_unit("s")).cast(pa.string()).to_pandas() + (utc_offset or "")
    table = pd.DataFrame({"time": pd.concat([timestamps] * series_count, ignore_index=True)})
    if series_count > 1:
        series_indices = pd.Series(np.arange(series_count).repeat(series_length))
        table["series"] = series_indices.map("feeder {}".format)
    table["load"] = np.random.default_rng(0).normal(500, 50, len(table)).round(2)
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), path, options)


def measure_reader(reader: Callable[[Path], object], path: Path) -> float:
    """Return the seconds that `reader` takes on `path`."""
    start_time = perf_counter()
    reader(path)
    return perf_counter() - start_time


def read_with_pandas(path: Path) -> pd.DataFrame:
    """Read `path` with `pandas.read_csv`, the baseline."""
    return pd.read_csv(path, parse_dates=["time"])


def main() -> None:
    with TemporaryDirectory() as directory:
        path = Path(directory, "load.csv")
        for series_count, utc_offset in ((1, None), (1, "+08:00"), (100, None)):
            write_load_csv(path, series_count, utc_offset)
            timings = [
                [measure_reader(reader, path) for reader in (la.read, read_with_pandas)]
                for _ in range(REPEAT_COUNT)
            ]
            seconds, pandas_seconds = np.median(timings, axis=0)
            print(
                f"{series_count} series, offset {utc_offset}: {seconds:.1f} s, "
                f"pandas {pandas_seconds:.1f} s: {seconds / pandas_seconds:.2f} times"
            )


if __name__ == "__main__":
    main()
