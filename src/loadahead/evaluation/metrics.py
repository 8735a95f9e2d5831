"""Forecast metrics. Every score is finite or missing, and counts the samples that it skipped."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, compute_nanmean, divide_or_nan
from loadahead.data.time_grid import MINUTE, TimeGrid, to_seconds
from loadahead.evaluation.selection import (
    align_models,
    intersect_masks,
    mask_meter_faults,
    select_daily_curves,
)

# The fraction of a day's intervals that a daily score needs. A 23-hour day qualifies.
MIN_DAY_FRACTION = 0.9
# Percentage errors are omitted if loads near zero would make the MAPE of a constant error exceed
# this multiple of its nMAE.
MAX_MAPE_INFLATION = 3
DAILY_SCORE_UNITS = frozendict(
    peak_mae="load", peak_mape="%", peak_timing="min", daily_accuracy="%", days_passed="%"
)


class Score(NamedTuple):
    """One row of a score table. The field names are public column names."""

    score: str
    """The metric's name."""
    value: float
    unit: str
    """One of "%", "min", and "load" for the unit of the load."""
    used: int
    skipped: int
    of: str
    """What `used` and `skipped` count: "points" or "days"."""


def score_tables(
    tables: Mapping[str, pd.DataFrame], grid: TimeGrid, pass_mark: float
) -> pd.DataFrame:
    """Compute every metric for each model, on the points that all models have.

    Args:
        tables: By model name, a table with `time`, `issued_at`, `forecast` and `actual`, and
            optionally `fault` and quantile columns. Rows for the same time are in order of issue.
        grid: Defines the local days.
        pass_mark: The minimum daily accuracy that counts in `days_passed`, in percent.

    Returns:
        The fields of `Score`, indexed by (model, score).
    """
    tables = {name: mask_meter_faults(table) for name, table in tables.items()}
    point_tables = _mask_unshared_quantiles(align_models(tables))
    curves = align_models(
        {name: select_daily_curves(table, grid) for name, table in tables.items()}
    )
    model_scores = {}
    for name in tables:
        daily_scores = _average_daily_scores(compute_daily_scores(curves[name], grid), pass_mark)
        model_scores[name] = pd.DataFrame(
            [*compute_point_scores(point_tables[name]), *daily_scores]
        )
    scores = pd.concat(model_scores, names=["model"]).droplevel(1).set_index("score", append=True)
    return scores.astype({"value": "Float64"})


def summarize_series_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the first model's `error` (nMAE) and `coverage` for each series, in percent.

    `scores` is a fleet's score table, indexed by (series, model, score).
    """
    first_model = scores.index[0][1]
    values = pd.Series(scores["value"].astype(float).xs(first_model, level="model"))
    return values.unstack(sort=False).rename(columns={"nmae": "error"})[["error", "coverage"]]


def select_relative_metric(scores: pd.DataFrame | pd.Series) -> str:
    """Return "mape", or "nmae" if any MAPE in `scores` is missing or at least twice the nMAE."""
    return "mape" if np.all(scores["mape"] < 2 * scores["nmae"]) else "nmae"


def parse_quantile_columns(columns: Iterable[str]) -> dict[str, float]:
    """Map the `columns` named like `p10` to their quantile levels (0.1), in ascending order."""
    levels = {
        name: float(name[1:]) / 100 for name in columns if re.fullmatch(r"p\d\d?(\.\d+)?", name)
    }
    return dict(sorted(levels.items(), key=lambda item: item[1]))


def compute_point_scores(table: pd.DataFrame) -> Iterator[Score]:
    """Yield MAE, RMSE, MAPE, nMAE, bias, pinball loss and coverage over the rows of `table`.

    The pinball loss is the mean over the median (`forecast`) and the quantile columns. Coverage is
    that of the interval between the outermost quantile columns.
    """
    actual, forecast = table["actual"].to_numpy(float), table["forecast"].to_numpy(float)
    errors = forecast - actual
    actual = np.where(np.isnan(errors), np.nan, actual)
    mean_absolute_load = compute_nanmean(np.abs(actual), 0)
    mean_square = _average_terms("rmse", errors**2, "load")
    yield _average_terms("mae", np.abs(errors), "load")
    yield mean_square._replace(value=mean_square.value**0.5)
    yield _average_terms("mape", 100 * np.abs(errors) / _get_percentage_bases(actual), "%")
    yield _average_terms("nmae", 100 * divide_or_nan(np.abs(errors), mean_absolute_load), "%")
    yield _average_terms("bias", errors, "load")

    levels = parse_quantile_columns(table.columns)
    residuals = {level: actual - table[name].to_numpy(float) for name, level in levels.items()}
    losses = [
        np.maximum(level * residual, (level - 1) * residual)
        for level, residual in ({0.5: -errors} | residuals).items()
    ]
    all_nan = np.full(len(table), np.nan)
    yield _average_terms("pinball", np.mean(losses, axis=0) if levels else all_nan, "load")
    if len(levels) < 2:
        yield _average_terms("coverage", all_nan, "%")
    else:
        lower_residuals, *_, upper_residuals = residuals.values()
        is_covered = (lower_residuals >= 0) & (upper_residuals <= 0)
        is_missing = np.isnan(lower_residuals + upper_residuals)
        yield _average_terms("coverage", np.where(is_missing, np.nan, 100.0 * is_covered), "%")


def compute_daily_scores(table: pd.DataFrame, grid: TimeGrid) -> pd.DataFrame:
    """Score each daily load curve in `table`, which has one row per time.

    Returns:
        A row for each local day number, with `peak_mae`, `peak_mape` (%), `peak_timing` (minutes)
        and `daily_accuracy`, which is 100 * (1 - the RMS relative error) and at least 0. They are
        NaN for a day with less than `MIN_DAY_FRACTION` of its intervals.
    """
    epoch_seconds = to_seconds(table["time"])
    days = grid.to_local_days(epoch_seconds)
    rows = table[["forecast", "actual"]].assign(epoch_seconds=epoch_seconds, day=days)
    rows = rows.reset_index(drop=True).dropna()
    rows["base"] = _get_percentage_bases(rows["actual"].to_numpy(float))

    def select_complete_days(points: pd.DataFrame) -> pd.DataFrame:
        point_counts = points.groupby("day")["epoch_seconds"].transform("size")
        return points[point_counts >= MIN_DAY_FRACTION * grid.slots]

    points = select_complete_days(rows)
    forecast_peaks, actual_peaks = (
        points.loc[points.groupby("day")[column].idxmax()].set_index("day")
        for column in ("forecast", "actual")
    )
    peak_errors = (forecast_peaks["forecast"] - actual_peaks["actual"]).abs()
    timing_errors = (forecast_peaks["epoch_seconds"] - actual_peaks["epoch_seconds"]).abs()
    points = select_complete_days(points.dropna())
    squared_errors = (points["forecast"] / points["base"] - 1) ** 2
    rms_errors = squared_errors.groupby(points["day"]).mean() ** 0.5
    scores = {
        "peak_mae": peak_errors,
        "peak_mape": 100 * peak_errors / actual_peaks["base"],
        "peak_timing": timing_errors / MINUTE,
        "daily_accuracy": 100 * (1 - rms_errors).clip(lower=0),
    }
    return pd.DataFrame(scores, np.unique(days))


def _get_percentage_bases(actual: Floats) -> Floats:
    """Return the denominators of percentage errors: `actual`, with NaN for zeros.

    All are NaN for a net load: one that is ever negative, or exceeds `MAX_MAPE_INFLATION`.
    """
    is_positive = actual > 0
    loads = actual[is_positive]
    inflation = np.mean(loads) * np.mean(1 / loads) if len(loads) else np.inf
    if (actual < 0).any() or inflation > MAX_MAPE_INFLATION:
        return np.full(len(actual), np.nan)
    return np.where(is_positive, actual, np.nan)


def _mask_unshared_quantiles(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Set the quantiles of aligned `tables` to NaN where a model that has any lacks some."""
    quantiles = {
        name: table[list(parse_quantile_columns(table.columns))] for name, table in tables.items()
    }
    is_common = intersect_masks(
        [rows.notna().all(axis=1).to_numpy() & ~np.bool(rows.empty) for rows in quantiles.values()]
    )
    return {
        name: table.assign(
            **{str(column): table[column].where(is_common) for column in quantiles[name]}
        )
        for name, table in tables.items()
    }


def _average_daily_scores(daily_scores: pd.DataFrame, pass_mark: float) -> Iterator[Score]:
    accuracy = daily_scores["daily_accuracy"]
    days_passed = 100.0 * (accuracy >= pass_mark).where(accuracy.notna())
    daily_scores = daily_scores.assign(days_passed=days_passed)
    for name, unit in DAILY_SCORE_UNITS.items():
        yield _average_terms(name, daily_scores[name].to_numpy(float), unit, "days")


def _average_terms(name: str, terms: Floats, unit: str, sample_kind: str = "points") -> Score:
    """Return the mean of `terms` as a `Score`, in which NaN terms count as skipped."""
    used_count = int(np.isfinite(terms).sum())
    mean = float(compute_nanmean(terms, 0))
    return Score(name, mean, unit, used_count, len(terms) - used_count, sample_kind)
