"""False alarms of the ingest checks: `us_fleet`, added to a store day by day and forecast.

python -m benchmarks.store_alarms DATA_DIRECTORY [--start 2024-07-01] [--days 31]

Each file also repeats the two days before, as a daily export often does. The first delivery of each
reading is an estimate with a 3% error, which the next file replaces.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import loadahead as la

ONE_DAY = pd.Timedelta("1D")
ESTIMATE_ERROR = 0.03


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--start", default="2024-07-01")
    parser.add_argument("--days", type=int, default=31)
    arguments = parser.parse_args()
    table = pd.read_parquet(arguments.data_directory / "us_fleet.parquet")
    days = pd.date_range(arguments.start, periods=arguments.days, tz=table["time"].dt.tz)
    rng, rejection_count, ingest_seconds = np.random.default_rng(0), 0, []
    with TemporaryDirectory() as store:
        fleet = la.read(table[table["time"] < days[0]], store=store)
        for day in days:
            la.forecast(fleet, model="naive", store=store)
            rows = table[table["time"].between(day - 2 * ONE_DAY, day + ONE_DAY, "left")]
            errors = rng.normal(0, ESTIMATE_ERROR, len(rows)) * (rows["time"] >= day)
            start_time = time.perf_counter()
            fleet = la.read(rows.assign(load=(rows["load"] * (1 + errors)).round()), store=store)
            ingest_seconds.append(time.perf_counter() - start_time)
            assert isinstance(fleet, la.Fleet)
            rejection_count += len(fleet.failed)
            for name, reason in fleet.failed.items():
                print(f"{day:%F} {name}: {reason}")
        revision_paths = [*Path(store).rglob("*.deltas"), *Path(store).rglob("*.zst")]
        revision_bytes = sum(path.stat().st_size for path in revision_paths)
    revision_kilobytes = revision_bytes / len(days) / 1e3
    print(
        f"{len(fleet)} series, {len(days)} days: {rejection_count} rejections. Median ingest "
        f"{np.median(ingest_seconds):.1f} s; {revision_kilobytes:.0f} kB per revision."
    )


if __name__ == "__main__":
    main()
