"""mlforecast with one LightGBM model for each hourly series of a fleet, and one process per core.

python -m benchmarks.peer_speed.mlforecast FLEET.parquet OUT.parquet AS_OF plain|tuned

`plain` uses LightGBM's defaults, and `tuned` the hyperparameters in `benchmarks.peers.mlforecast`.
Neither computes a prediction interval.
"""

import sys
from typing import Any

import holidays
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import Differences

DAY_HOURS = 24
LIGHTGBM_PRESETS: dict[str, dict[str, Any]] = {
    "plain": {},
    "tuned": {
        "n_estimators": 300,
        "learning_rate": 1 / 15,
        "num_leaves": 63,
        "colsample_bytree": 0.7,
        "max_bin": 127,
    },
}
# A reading is an outlier if it is above or below the trailing weekly median by this factor.
OUTLIER_RATIO = 3
# A series is skipped if it is shorter, or if its last reading is older.
MIN_HISTORY_DAYS, MAX_READING_AGE_DAYS = 28, 30


def is_holiday(times: pd.Index) -> np.ndarray:
    """Return whether each of `times` is on a US public holiday."""
    times = pd.DatetimeIndex(times)
    dates = holidays.country_holidays("US", years=range(times.min().year, times.max().year + 1))
    return times.normalize().isin(pd.to_datetime(list(dates)))


def forecast_series(
    name: str, load: pd.Series, issue_time: pd.Timestamp, preset: str
) -> pd.DataFrame:
    """Clean `load`, fit a model with `preset`, and forecast the 24 hours from `issue_time`."""
    load = load.reindex(pd.date_range(load.index[0], issue_time, freq="h", inclusive="left"))
    median = load.rolling(7 * DAY_HOURS, min_periods=1).median()
    load = load.where(load.between(median / OUTLIER_RATIO, median * OUTLIER_RATIO) | (median <= 0))
    # mlforecast does not accept missing targets.
    load = load.interpolate(limit=2, limit_area="inside")
    load = load.fillna(load.shift(DAY_HOURS)).fillna(load.shift(7 * DAY_HOURS)).ffill().bfill()
    forecaster = MLForecast(
        models={"forecast": LGBMRegressor(**LIGHTGBM_PRESETS[preset], n_jobs=1, verbosity=-1)},
        freq="h",
        lags=[1, 2, 3, *(days * DAY_HOURS for days in (1, 2, 3, 6, 7, 14))],
        lag_transforms={1: [RollingMean(DAY_HOURS)]},
        date_features=["hour", "dayofweek", "dayofyear", is_holiday],
        target_transforms=[Differences([DAY_HOURS])],
    )
    training_table = pd.DataFrame({"unique_id": name, "ds": load.index, "y": load.to_numpy()})
    return forecaster.fit(training_table, as_numpy=True).predict(DAY_HOURS)


def main(input_path: str, output_path: str, as_of: str, preset: str) -> None:
    table, issue_time = pd.read_parquet(input_path).dropna(), pd.Timestamp(as_of)
    table["time"] = table["time"].dt.tz_localize(None)
    fleet = table[table["time"] < issue_time].set_index("time").groupby("series")["load"]
    forecasts = Parallel(-1)(
        delayed(forecast_series)(name, load, issue_time, preset)
        for name, load in fleet
        if len(load) >= MIN_HISTORY_DAYS * DAY_HOURS
        and (issue_time - load.index[-1]).days <= MAX_READING_AGE_DAYS
    )
    output = pd.concat(forecasts).rename(columns={"unique_id": "series", "ds": "time"})
    output.to_parquet(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
