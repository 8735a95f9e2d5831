"""OpenSTEF 4's XGBoost and ensemble presets, with added latest-load and rest-day features."""

import logging
from dataclasses import dataclass, replace
from typing import Any, override

import pandas as pd
from openstef_core.datasets import TimeSeriesDataset
from openstef_core.mixins import TransformPipeline
from openstef_core.types import LeadTime, Q
from openstef_meta.presets import (
    EnsembleForecastingWorkflowConfig,
    create_ensemble_forecasting_workflow,
)
from openstef_models.presets import ForecastingWorkflowConfig, create_forecasting_workflow
from openstef_models.presets.forecasting_workflow import LocationConfig
from openstef_models.transforms.postprocessing import QuantileSorter
from openstef_models.utils.data_split import DataSplitter

import loadahead as la

from .tabular import WeeklyRefitModel, build_input_table, drop_timezone
from .tasks import TASKS, BenchmarkTask, ModelConfig

DAY = pd.Timedelta(days=1)
# The history passed to `predict`. OpenSTEF's lags need 14 days before the first forecast time.
CONTEXT_DAYS = 16
# OpenSTEF derives features such as wind power and dew point from the columns with these names.
COLUMN_NAMES = {
    "irradiance": "radiation",
    "wind_speed": "windspeed",
    "humidity": "relative_humidity",
}
# The maximum lead time of each task. A week is split, so that its first days have recent lags.
HORIZONS = frozendict(
    post_covid=("40h",),
    dutch_net_load=("38h",),
    tetouan=("38h",),
    new_england=("24h",),
    victoria=("24h",),
    uk_substation=("38h",),
    china_area1=("24h",),
    new_england_week=("48h", "168h"),
    tasmania_hour=("1h",),
)
# The ensemble preset runs on only these tasks, because its fit takes two to three times as long.
ENSEMBLE_TASK_NAMES = ("post_covid", "dutch_net_load", "tetouan")

# A fitted OpenSTEF workflow for each horizon.
type Workflows = dict[pd.Timedelta, Any]


def configure_xgboost(task_name: str) -> ModelConfig:
    """Return the configuration of the XGBoost preset for the task `task_name`."""
    task = TASKS[task_name]
    model = OpenStefModel(benchmark=task, preset="xgboost", horizons=HORIZONS[task_name])
    if task_name == "tasmania_hour":
        model = replace(model, training_days=120)
    return ModelConfig(model, is_subsampled=task.horizon != "1d")


def configure_ensemble(task_name: str) -> ModelConfig | None:
    """Return the configuration of the ensemble preset, or None if it skips `task_name`."""
    if task_name not in ENSEMBLE_TASK_NAMES:
        return None
    return ModelConfig(
        OpenStefModel(benchmark=TASKS[task_name], preset="ensemble", horizons=HORIZONS[task_name])
    )


@dataclass(frozen=True, kw_only=True)
class OpenStefModel(WeeklyRefitModel[Workflows]):
    """Adapts an OpenSTEF preset to the `loadahead.Model` protocol.

    Attributes:
        benchmark: Provides the location and the model ID.
        preset: "xgboost" or "ensemble".
        horizons: In ascending order. Each has a workflow, which predicts the leads up to it.
        training_days: The maximum length of the training data.
    """

    benchmark: BenchmarkTask
    preset: str
    horizons: tuple[str, ...]
    training_days: int = 1500

    @override
    def fit_estimator(
        self, history: la.History, task: la.Task, previous: Workflows | None
    ) -> Workflows:
        logging.getLogger("openstef_models").setLevel(logging.ERROR)
        table = build_input_table(history, task, self.training_days)
        workflows = {}
        for horizon in map(pd.Timedelta, self.horizons):
            workflows[horizon] = self._create_workflow(task, horizon)
            workflows[horizon].fit(self._build_dataset(table[: -len(task.times)], task, horizon))
        return workflows

    @override
    def predict_quantiles(
        self, estimator: Workflows, history: la.History, task: la.Task
    ) -> pd.DataFrame:
        table = build_input_table(history, task, CONTEXT_DAYS)
        issue_time, predictions = drop_timezone(task.issued_at), []
        for horizon, workflow in estimator.items():
            dataset = self._build_dataset(table, task, horizon)
            start = issue_time.tz_localize(dataset.index.tz).to_pydatetime()
            prediction = workflow.predict(dataset, forecast_start=start)
            quantiles = drop_timezone(prediction.quantiles_data)
            predictions.append(quantiles[quantiles.index < issue_time + horizon])
        return pd.concat(predictions).groupby(level=0).first()

    def _build_dataset(self, table: pd.DataFrame, task: la.Task, horizon: pd.Timedelta) -> Any:
        step = pd.Timedelta(seconds=task.clock.step)
        table = table.assign(**self._build_latest_load_features(table["load"], task, horizon, step))
        # OpenSTEF requires a time zone. A fixed offset preserves the local times, and is within
        # about an hour of solar time.
        coordinates = self.benchmark.coordinates
        hours_west = -round(coordinates[1] / 15) if coordinates else 0
        table = table.rename(columns=COLUMN_NAMES).tz_localize(f"Etc/GMT{hours_west:+d}")
        return TimeSeriesDataset(
            table.rename_axis("timestamp"), sample_interval=step.to_pytimedelta()
        )

    def _build_latest_load_features(
        self, load: pd.Series, task: la.Task, horizon: pd.Timedelta, step: pd.Timedelta
    ) -> dict[str, Any]:
        """Return features of `load` as of each row's issue time.

        OpenSTEF's built-in lags omit the latest load, because each is at least `horizon` long.
        """
        times, issue_time = pd.DatetimeIndex(load.index), drop_timezone(task.issued_at)
        issue_interval = min(horizon.ceil("h"), DAY)
        issue_times = issue_time + (times + step - horizon - issue_time).ceil(issue_interval)
        filled_load = load.ffill()
        return {
            "lead": (times - issue_times) / DAY,
            "last_reading": filled_load.reindex(issue_times - step).to_numpy(),
            "last_day_mean": load.rolling(DAY).mean().reindex(issue_times - step).to_numpy(),
            "latest_at_this_time": filled_load.reindex(
                times - (times + step - issue_times).ceil(DAY)
            ).to_numpy(),
        }

    def _create_workflow(self, task: la.Task, horizon: pd.Timedelta) -> Any:
        coordinates, country = self.benchmark.coordinates, self.benchmark.country
        location: dict[str, Any] = {}
        if coordinates and country:
            location = {"coordinate": coordinates, "country_code": country[:2]}
        settings = {
            "model_id": self.benchmark.dataset,
            "quantiles": [Q(level) for level in task.quantiles],
            "sample_interval": pd.Timedelta(seconds=task.clock.step).to_pytimedelta(),
            "horizons": [LeadTime(horizon.to_pytimedelta())],
            "location": LocationConfig(**location),
            "mlflow_storage": None,
            # There is no early stopping, so a validation set would only reduce the training data.
            "data_splitter": DataSplitter(val_fraction=0, test_fraction=0),
        }
        if self.preset == "ensemble":
            return create_ensemble_forecasting_workflow(
                EnsembleForecastingWorkflowConfig(**settings)
            )
        config = ForecastingWorkflowConfig(model=self.preset, **settings)
        workflow = create_forecasting_workflow(config)
        # The preset's other postprocessing step takes half the fit time to add a `stdev` column.
        workflow.model.postprocessing = TransformPipeline(transforms=[QuantileSorter()])
        return workflow
