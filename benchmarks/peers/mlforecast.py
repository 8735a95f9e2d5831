"""Nixtla's mlforecast: one LightGBM model, applied recursively, with conformal intervals."""

from dataclasses import dataclass
from typing import Any, override

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import Differences
from mlforecast.utils import PredictionIntervals

import loadahead as la
from loadahead.arrays import Floats

from .tabular import WeeklyRefitModel, build_input_table, drop_timezone
from .tasks import ModelConfig

# The history passed to `predict`. The lags and differences need 15 days.
CONTEXT_DAYS = 22
CONFORMAL_WINDOW_COUNT = 10
# The best hyperparameters in the weeks before each task's test period. Other tasks use defaults.
TUNED_HYPERPARAMETERS: dict[str, dict[str, Any]] = {
    "tetouan": {"is_differenced": True, "has_short_lags": True},
    "uk_substation": {"has_short_lags": True},
    "china_area1": {"is_differenced": True},
    "tasmania_hour": {"has_short_lags": True, "training_days": 180},
}

# The fitted forecaster, and the half-width of the 80% prediction interval at each lead.
type FittedForecaster = tuple[MLForecast, Floats]


def configure_lightgbm(task_name: str) -> ModelConfig:
    """Return the mlforecast configuration for the task `task_name`."""
    model = MlForecastModel(**TUNED_HYPERPARAMETERS.get(task_name, {}))
    return ModelConfig(model, is_subsampled=True)


@dataclass(frozen=True, kw_only=True)
class MlForecastModel(WeeklyRefitModel[FittedForecaster]):
    """Adapts `MLForecast` to the `loadahead.Model` protocol.

    Attributes:
        is_differenced: Whether the target is the change from the previous day.
        has_short_lags: Whether to add lags of up to three hours. At longer leads, their values are
            the model's predictions.
        training_days: The maximum length of the training data.
    """

    is_differenced: bool = False
    has_short_lags: bool = False
    training_days: int = 1500

    @override
    def fit_estimator(
        self, history: la.History, task: la.Task, previous: FittedForecaster | None
    ) -> FittedForecaster:
        past, future = self._build_feature_tables(history, task, self.training_days)
        forecaster = self._create_forecaster(history.clock.slots)
        if previous:
            # Calibration costs several fits, so the weekly refits reuse the interval widths.
            _, half_widths = previous
            return forecaster.fit(past, static_features=[], as_numpy=True), half_widths
        intervals = PredictionIntervals(
            CONFORMAL_WINDOW_COUNT, len(future), method="conformal_error"
        )
        forecaster.fit(past, static_features=[], as_numpy=True, prediction_intervals=intervals)
        prediction = forecaster.predict(len(future), X_df=future, level=[80])
        return forecaster, (prediction["trees-hi-80"] - prediction["trees"]).to_numpy()

    @override
    def predict_quantiles(
        self, estimator: FittedForecaster, history: la.History, task: la.Task
    ) -> pd.DataFrame:
        forecaster, half_widths = estimator
        past, future = self._build_feature_tables(history, task, CONTEXT_DAYS)
        median = forecaster.predict(len(future), new_df=past, X_df=future).set_index("ds")["trees"]
        offsets = half_widths[np.minimum(np.arange(len(median)), len(half_widths) - 1)]
        return pd.DataFrame({0.1: median - offsets, 0.5: median, 0.9: median + offsets})

    def _build_feature_tables(
        self, history: la.History, task: la.Task, day_count: int
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the rows of the `day_count` days before `task`, and its rows without a target."""
        table = build_input_table(history, task, day_count)
        day_steps = history.clock.slots
        hour_steps = day_steps // 24
        # mlforecast does not accept missing targets.
        load = table.pop("load").interpolate(limit=hour_steps, limit_area="inside")
        load = load.fillna(load.shift(7 * day_steps)).ffill()
        columns = {}
        for name in table.columns:
            columns[name] = values = table[name]
            if name == "rest_day":
                columns |= {f"rest_day_{lag}": values.shift(lag * day_steps) for lag in (1, 2, 7)}
            elif name != "wind_direction":
                columns[f"{name}_change"] = values.diff(day_steps)
            if name.startswith("temperature"):
                for hours in (3, 24):
                    smoothed = values.ewm(span=hours * hour_steps).mean()
                    columns[f"{name}_{hours}h"] = smoothed
                    columns[f"{name}_{hours}h_change"] = smoothed.diff(day_steps)
        times = pd.DatetimeIndex(table.index)
        columns["time_of_day"] = pd.Series(times.hour + times.minute / 60, times)
        rows = pd.DataFrame(columns).bfill().assign(unique_id=0, ds=table.index, y=load)
        is_past = rows.index < drop_timezone(task.times).min()
        return (
            rows[is_past].reset_index(drop=True),
            rows[~is_past].drop(columns="y").reset_index(drop=True),
        )

    def _create_forecaster(self, day_steps: int) -> MLForecast:
        hour_steps = day_steps // 24
        lags = {days * day_steps for days in (1, 2, 3, 6, 7, 14)}
        if self.has_short_lags:
            lags |= {1, 2, 3, hour_steps, 2 * hour_steps, 3 * hour_steps}
        regressor = LGBMRegressor(
            n_estimators=300,
            learning_rate=1 / 15,
            num_leaves=63,
            colsample_bytree=0.7,
            max_bin=127,
            verbosity=-1,
        )
        return MLForecast(
            models={"trees": regressor},
            freq=f"{24 * 60 // day_steps}min",
            lags=sorted(lags),
            lag_transforms={1 if self.has_short_lags else day_steps: [RollingMean(day_steps)]},
            date_features=["dayofweek", "dayofyear"],
            target_transforms=[Differences([day_steps])] if self.is_differenced else None,
        )
