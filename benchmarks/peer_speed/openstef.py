"""OpenSTEF's XGBoost preset at its defaults: fit on a file, and forecast the day after its load.

python -m benchmarks.peer_speed.openstef CHINA.parquet OUT.parquet [--lean] [--threads]

`--lean` omits the preset's validation split and its `stdev` column, as `benchmarks.peers` does.
`--threads` runs XGBoost on all cores instead of the preset's one.
"""

import sys
from datetime import timedelta

import pandas as pd
from openstef_core.datasets import TimeSeriesDataset
from openstef_core.mixins import TransformPipeline
from openstef_core.types import LeadTime, Q
from openstef_models.presets import ForecastingWorkflowConfig, create_forecasting_workflow
from openstef_models.presets.forecasting_workflow import LocationConfig
from openstef_models.transforms.postprocessing import QuantileSorter
from openstef_models.utils.data_split import DataSplitter

STEP, DAY = timedelta(minutes=15), timedelta(days=1)
# The history passed to `predict`. OpenSTEF's lags need 14 days before the first forecast time.
CONTEXT_DAYS = 16
COLUMN_NAMES = {"temperature_mean": "temperature", "humidity": "relative_humidity"}


def main(input_path: str, output_path: str, *options: str) -> None:
    is_lean = "--lean" in options
    table = pd.read_parquet(input_path).set_index("time").rename_axis("timestamp")
    table = table.rename(columns=COLUMN_NAMES).tz_localize("Etc/GMT-8")
    issue_time = table["load"].dropna().index[-1] + STEP
    overrides = {}
    if is_lean:
        overrides["data_splitter"] = DataSplitter(val_fraction=0, test_fraction=0)
    workflow = create_forecasting_workflow(
        ForecastingWorkflowConfig(
            model_id="peer_speed",
            model="xgboost",
            quantiles=[Q(0.1), Q(0.5), Q(0.9)],
            sample_interval=STEP,
            horizons=[LeadTime(DAY)],
            location=LocationConfig(coordinate=(30.0, 115.0), country_code="CN"),
            mlflow_storage=None,
            **overrides,
        )
    )
    if is_lean:
        workflow.model.postprocessing = TransformPipeline(transforms=[QuantileSorter()])
    if "--threads" in options:
        forecaster = workflow.model.forecaster
        workflow.model.forecaster = type(forecaster)(**dict(forecaster) | {"n_jobs": -1})
    workflow.fit(TimeSeriesDataset(table[: issue_time - STEP], sample_interval=STEP))
    recent_rows = table[issue_time - CONTEXT_DAYS * DAY : issue_time + DAY - STEP]
    dataset = TimeSeriesDataset(recent_rows, sample_interval=STEP)
    prediction = workflow.predict(dataset, forecast_start=issue_time.to_pydatetime())
    prediction.quantiles_data.to_parquet(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
