"""Cleaning: fault detection on raw US balancing-area load, and MAPE on a corrupted history.

python benchmarks/cleaning.py DATA_DIRECTORY
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import loadahead as la
from loadahead.arrays import Floats, Ints

CORRUPTED_FRACTION, SEED_COUNT = 0.02, 3
TEST_PERIOD = ("2006-01-01", "2006-12-31")
SHIFT_FACTOR, SHIFT_DATES = 1.15, ("2006-02-07", "2006-05-11", "2006-08-19", "2006-11-13")


def compare_with_reference_flags(data_directory: Path) -> None:
    """Print precision and recall, with Ruggles et al.'s screening rules as the reference."""
    fleet = la.read(data_directory / "us_fleet.parquet")
    assert isinstance(fleet, la.Fleet)
    faults = pd.concat({name: history.faults for name, history in fleet.items()}, names=["series"])
    flags = pd.read_parquet(data_directory / "us_fleet_flags.parquet").query("flag != 'MISSING'")
    merged = faults.reset_index("series").merge(flags, how="outer", on=["series", "time"])
    is_detected, is_in_reference = merged["fault"].notna(), merged["flag"].notna()
    precision, recall = is_in_reference[is_detected].mean(), is_detected[is_in_reference].mean()
    print(f"precision {precision:.3f}, recall {recall:.3f}")
    for mask, column in ((is_in_reference, "fault"), (is_detected, "flag")):
        print(mask.groupby(merged[column]).agg(["size", "mean"]).round(3))


def inject_faults(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return `table` with faults in `CORRUPTED_FRACTION` of the load and 0.4% of the temperatures.

    The five load faults affect equal numbers of readings: spikes, dropouts, stuck values, noise
    around zero and double-counted intervals.
    """
    rng, load = np.random.default_rng(seed), table["load"].to_numpy()
    # The maximum run length of each fault, and its values at the given rows.
    faults: list[tuple[int, Callable[[Ints], Floats]]] = [
        (1, lambda rows: load[rows] * rng.choice([1.3, 1.5, 2, 3, 10, 1000])),
        (6, lambda rows: load[rows] * rng.choice([0, 0, 0.3, 0.6, -1])),
        (24, lambda rows: load[rows[0] - 1]),
        (24, lambda rows: rng.normal(scale=0.001 * load.mean(), size=len(rows))),
        (1, lambda rows: load[rows] + load[rows - 1]),
    ]
    corrupted_load = load.copy()
    for max_length, generate_values in faults:
        remaining_count = CORRUPTED_FRACTION * len(load) / len(faults)
        while remaining_count > 0:
            rows = rng.integers(1, len(load) - max_length) + np.arange(rng.integers(max_length) + 1)
            corrupted_load[rows] = generate_values(rows)
            remaining_count -= len(rows)
    temperature = table["temperature"].copy()
    outlier_count = len(temperature) // 250
    outliers = rng.choice([54.9, -40], outlier_count)
    temperature[rng.integers(len(temperature), size=outlier_count)] = outliers
    return table.assign(load=corrupted_load, temperature=temperature)


def compute_percentage_errors(
    table: pd.DataFrame, start: str, end: str, model: str, *, clean: bool = True
) -> pd.Series:
    """Backtest `model` from `start` to `end`, and return its absolute percentage errors by time."""
    history = la.read(table, country="US-MA", clean=clean)
    backtest = la.backtest(history, start=start, end=end, model=model, quantiles=[])
    rows = backtest.table.set_index("time")
    return 100 * (rows["forecast"] / rows["actual"].replace(0, np.nan) - 1).abs()


def evaluate_injected_faults(table: pd.DataFrame) -> None:
    """Print the MAPE of `linear` on `table`, and on corrupted copies with and without cleaning."""
    original_errors = compute_percentage_errors(table, *TEST_PERIOD, "linear")
    for seed in range(SEED_COUNT):
        corrupted = inject_faults(table, seed)
        valid_times = table["time"][corrupted["load"] == table["load"]]
        cleaned_errors = compute_percentage_errors(corrupted, *TEST_PERIOD, "linear")
        uncleaned_errors = compute_percentage_errors(corrupted, *TEST_PERIOD, "linear", clean=False)
        original, cleaned, uncleaned = (
            errors[errors.index.isin(valid_times)].mean()
            for errors in (original_errors, cleaned_errors, uncleaned_errors)
        )
        print(
            f"MAPE on valid readings: {original:.3f}% original, {cleaned:.3f}% corrupted and "
            f"cleaned, {uncleaned:.3f}% corrupted and not cleaned"
        )


def evaluate_level_shifts(table: pd.DataFrame) -> None:
    """Print the MAPE of `auto` on each of 14 days from a level shift, over all `SHIFT_DATES`."""

    def compute_daily_mapes(shift_date: str, factor: float) -> Floats:
        factors = np.where(table["time"] < f"{shift_date} 11:00", 1, factor)
        shifted = table.assign(load=table["load"] * factors)
        end = str(pd.Timestamp(shift_date) + pd.Timedelta(days=13))
        errors = compute_percentage_errors(shifted, shift_date, end, "auto")
        return errors.resample("1D").mean().to_numpy()

    for factor in (1, SHIFT_FACTOR, 2 - SHIFT_FACTOR):
        mapes = [compute_daily_mapes(shift_date, factor) for shift_date in SHIFT_DATES]
        print(f"MAPE by day, after x {factor:.2f}:", np.mean(mapes, axis=0).round(1))


def main(data_directory: Path) -> None:
    compare_with_reference_flags(data_directory)
    table = pd.read_parquet(data_directory / "new_england.parquet")
    evaluate_injected_faults(table)
    evaluate_level_shifts(table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
