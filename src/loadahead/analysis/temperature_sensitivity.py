"""The change in daily mean load per heating degree and per cooling degree."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.algorithms.significance import estimate_mean
from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.arrays import Floats, compute_nanmean
from loadahead.data.covariates import Covariate
from loadahead.models.features.covariate_statistics import DAYS_PER_YEAR
from loadahead.models.quantile_calibration import is_special_day

MIN_REGRESSION_DAYS = 21
# The temperature quantile levels that are tried as the heating and cooling thresholds.
THRESHOLD_QUANTILES = np.linspace(0, 1, 26)
MIN_DAYS_BEYOND_THRESHOLD = 7


class _LeastSquaresFit(NamedTuple):
    coefficients: Floats
    pseudoinverse: Floats
    residuals: Floats


def estimate_temperature_sensitivity(
    matrix: DailyMatrix, temperature: Covariate
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Regress the daily mean load on heating and cooling degrees.

    The model is `a * max(cold - T, 0) + b * max(T - heat, 0)` plus controls for weekends, other
    weather and a trend, with the thresholds `cold <= heat` from a grid search. Holidays are
    excluded, because many are in the cold season and would mask its effect.

    Returns:
        Each complete day's mean `temperature` and `load`, and a table with a row for each `side`
        ("cold" or "heat") whose slope is statistically significant.
    """
    columns = {
        "date": matrix.dates,
        "kind": matrix.kinds.array,
        "temperature": matrix.get_hourly_covariate(temperature).mean(axis=1),
        "load": compute_nanmean(matrix.loads, 1),
    }
    daily_means = pd.DataFrame(columns)[matrix.is_complete_day].dropna()
    regular_days = daily_means[~is_special_day(matrix.calendar)[daily_means.index]]
    slopes = pd.DataFrame(columns=["side", "threshold", "per degree", "margin", "% per degree"])
    if len(regular_days) < MIN_REGRESSION_DAYS:
        return daily_means, slopes

    temperatures, loads = regular_days["temperature"].to_numpy(), regular_days["load"].to_numpy()
    scaled_time = np.interp(regular_days.index, regular_days.index[[0, -1]], [-1, 1])
    trend_degree = max(round(len(matrix.day_numbers) / DAYS_PER_YEAR), 1)
    controls = np.column_stack(
        [
            np.polynomial.legendre.legvander(scaled_time, trend_degree),
            regular_days["kind"] != "workday",
            *_build_weather_controls(matrix, regular_days.index),
        ]
    )

    def fit_regression(thresholds: tuple[float, ...]) -> _LeastSquaresFit:
        degrees = np.maximum([thresholds[0] - temperatures, temperatures - thresholds[1]], 0)
        degrees *= np.count_nonzero(degrees, axis=1, keepdims=True) >= MIN_DAYS_BEYOND_THRESHOLD
        features = np.column_stack([*degrees, controls])
        pseudoinverse = np.linalg.pinv(features)
        coefficients = pseudoinverse @ loads
        return _LeastSquaresFit(coefficients, pseudoinverse, loads - features @ coefficients)

    best_thresholds = min(
        combinations_with_replacement(np.quantile(temperatures, THRESHOLD_QUANTILES), 2),
        key=lambda thresholds: np.square(fit_regression(thresholds).residuals).sum(),
    )
    fit, load_scale = fit_regression(best_thresholds), np.abs(loads).mean()
    for index, side in enumerate(("cold", "heat")):
        slope = fit.coefficients[index]
        # The slope's error is the mean of these per-day influence terms.
        margin = estimate_mean(len(loads) * fit.pseudoinverse[index] * fit.residuals).margin
        if abs(slope) > max(margin, 1e-9 * load_scale):
            percent = 100 * slope / load_scale
            slopes.loc[len(slopes)] = side, best_thresholds[index], slope, margin, percent
    return daily_means, slopes


def _build_weather_controls(matrix: DailyMatrix, rows: pd.Index) -> Iterator[Floats]:
    """Yield the standardized daily means of the covariates other than temperature, for `rows`.

    Mild days are often windy, so behind-the-meter wind power would confound the temperature effect.
    """
    for covariate in matrix.covariates:
        if not covariate.kind.startswith("temperature") and covariate.kind != "wind_direction":
            hourly = matrix.get_hourly_covariate(covariate)
            daily = hourly.mean(axis=1)[rows]
            yield np.nan_to_num(daily - compute_nanmean(daily, 0)) / np.nanstd(hourly)
