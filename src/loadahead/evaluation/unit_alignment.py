"""Conversion of forecasts and actual loads to one unit, for a load whose unit has changed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.history import History
from loadahead.data.time_grid import to_seconds
from loadahead.evaluation.metrics import parse_quantile_columns


def convert_to_latest_unit(
    table: pd.DataFrame, history: History, key_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Convert the forecast, quantile and `actual` columns of `table` to the latest unit.

    Each forecast is in the unit in use at its `issued_at`, and each actual load is in the unit in
    which it was read. `table` is returned as it is if `history` has no unit change.

    A stored or external forecast may have been made from other readings, so its issue time does not
    determine its unit. For those, pass the `key_columns` that identify a forecast.
    """
    cleaner = history.cleaner
    if not cleaner or table.empty or not (changes := cleaner.get_unit_changes(history.as_of)):
        return table
    # factors[i] converts the unit in use after i changes to the latest unit.
    factors = np.cumprod([1, *(change.factor for change in changes[::-1])], dtype=np.float64)[::-1]
    change_indices = [change.reading_index for change in changes]
    intervals = history.clock.find_interval(to_seconds(table["time"]))
    reading_indices = intervals - cleaner.first_interval
    actual_factors = factors[np.searchsorted(change_indices, reading_indices, "right")]
    columns = ["forecast", *parse_quantile_columns(table.columns)]
    if key_columns:
        forecast_factors = _infer_factors_from_magnitude(
            table, columns, key_columns, factors, history
        )
    else:
        load_cutoffs = history.get_load_cutoff(to_seconds(table["issued_at"]))
        forecast_factors = factors[cleaner.count_unit_changes(load_cutoffs)]
    converted = {column: table[column] * forecast_factors for column in columns}
    table = table.assign(**converted, actual=table["actual"] * actual_factors)
    return table.drop(columns="unit", errors="ignore")


def _infer_factors_from_magnitude(
    table: pd.DataFrame,
    columns: list[str],
    key_columns: Sequence[str],
    factors: Floats,
    history: History,
) -> Floats:
    """For each row, select the factor that brings its forecast's maximum nearest the mean load."""
    forecast_keys = [table[key] for key in key_columns]
    magnitudes = table[columns].abs().max(axis=1).groupby(forecast_keys).transform("max").to_numpy()
    mean_absolute_load = np.nanmean(np.abs(history.slice_as_of(history.as_of).values))
    with np.errstate(divide="ignore"):
        log_ratios = np.log(np.outer(magnitudes, factors) / mean_absolute_load)
    return factors[np.abs(log_ratios).argmin(axis=1)]
