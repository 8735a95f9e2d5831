"""Amazon's pretrained Chronos models, used zero-shot. They need the `chronos` extra."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri
lazy import torch

from loadahead.arrays import Floats, divide_or_nan
from loadahead.data.history import History
from loadahead.errors import InputError, build_missing_extra_error
from loadahead.messages import Message
from loadahead.models.features.covariate_statistics import compute_load_correlation
from loadahead.models.hyperparameters import declare_choice, declare_range, validate_hyperparameters
from loadahead.models.pretrained.step_grid import StepGrid
from loadahead.models.protocol import Capabilities, Task

# The pipeline classes that accept no covariates.
UNIVARIATE_PIPELINES = ("ChronosPipeline", "ChronosBoltPipeline")
# Archived weather forecasts replace the observations if they cover at least this fraction of the
# steps that have any value.
MIN_ARCHIVE_FRACTION = 0.9


@dataclass(frozen=True, kw_only=True)
class Chronos:
    """A pretrained model. Nothing is trained, so the state is the history.

    Attributes:
        checkpoint: A model ID on the Hugging Face Hub, or the directory of a saved model.
        context: The maximum number of past steps to read. The checkpoint may have a lower limit.
        weather_columns: The maximum number of covariates to read.
        precision: The floating-point type of the matrix products.
    """

    capabilities: ClassVar = Capabilities(learns_in_update=False)

    checkpoint: str = "amazon/chronos-2"
    context: int = declare_range(8192, 32, 65536)
    weather_columns: int = declare_range(3, 0, 16)
    precision: str = declare_choice("float32", "bfloat16")

    def __post_init__(self) -> None:
        validate_hyperparameters(self)

    def fit(self, history: History, task: Task) -> History:
        """Return `history` as the state."""
        return history

    def update(self, state: History, history: History) -> History:
        """Return `history` as the new state."""
        return history

    def predict(self, state: History, task: Task) -> Floats:
        """Return the forecast loads for `task`, shape (times, quantiles)."""
        pipeline = load_pipeline(self.checkpoint)
        max_context_length = min(self.context, pipeline.model_context_length)
        grid = StepGrid.from_task(state, task, max_context_length, pipeline.model_prediction_length)
        load = grid.resample_load(state)
        inputs: Any = _standardize_values(load)
        if type(pipeline).__name__ not in UNIVARIATE_PIPELINES:
            covariates = _select_covariates(state, grid, load, self.weather_columns)
            covariates.append(grid.compute_non_workday_fractions(state))
            inputs = _build_covariate_inputs(inputs, covariates)
        quantiles = self._predict_quantiles(pipeline, inputs, grid.prediction_length, task)
        forecast = np.nanmean(load) + np.nanstd(load) * grid.interpolate_to_task(quantiles)
        return state.clip_negative_forecasts(forecast, task.first_interval)

    def _predict_quantiles(self, pipeline: Any, inputs: Any, step_count: int, task: Task) -> Floats:
        """Run `pipeline` on `inputs`. Return standardized loads, shape (step_count, quantiles)."""
        # A sampling model has no fixed quantile levels.
        trained_levels = getattr(pipeline, "quantiles", task.quantiles)
        levels = np.clip(task.quantiles, min(trained_levels), max(trained_levels))
        device_type = pipeline.inner_model.device.type
        with (
            warnings.catch_warnings(),
            torch.random.fork_rng(),
            torch.autocast(device_type, torch.bfloat16, enabled=self.precision == "bfloat16"),
        ):
            warnings.filterwarnings("ignore", "We recommend keeping prediction length")
            torch.manual_seed(task.seed)
            batch = [inputs if isinstance(inputs, dict) else torch.tensor(inputs)]
            outputs, _ = pipeline.predict_quantiles(batch, step_count, levels.tolist())
        quantiles = np.sort(outputs[0].double().numpy().reshape(step_count, -1))
        # The library repeats its outermost quantile for any level beyond it. Extrapolate such
        # levels by the ratio of the normal distribution's quantiles.
        median = quantiles[:, [task.quantiles.index(0.5)]]
        tail_factors = np.nan_to_num(divide_or_nan(ndtri(task.quantiles), ndtri(levels)), nan=1)
        return median + (quantiles - median) * tail_factors


@lru_cache(maxsize=2)
def load_pipeline(checkpoint: str) -> Any:
    """Load the pipeline of `checkpoint`, on a GPU if one is available, or raise `InputError`."""
    # Imported here, because a lazy import would raise its ImportError outside this handler.
    try:
        from chronos import BaseChronosPipeline
    except ImportError as error:
        feature = Message("models.chronos.import_failure", reason=str(error))
        raise build_missing_extra_error(feature, "chronos") from error
    directory = Path(checkpoint).expanduser()
    is_path = directory.is_absolute() or checkpoint.startswith(".")
    if is_path and not directory.is_dir():
        reason = Message("models.chronos.missing_directory")
        raise InputError(Message("models.chronos.load_failure", name=checkpoint, reason=reason))
    try:
        return BaseChronosPipeline.from_pretrained(
            str(directory) if is_path else checkpoint,
            device_map="cuda" if torch.cuda.is_available() else "cpu",
            dtype=torch.float32,
        )
    # The hub, its HTTP client and the weights' reader each raise their own exception types.
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            Message("models.chronos.load_failure", name=checkpoint, reason=first_line)
        ) from error


def _select_covariates(
    history: History, grid: StepGrid, load: Floats, max_count: int
) -> list[Floats]:
    """Return the values on all steps of `grid` of the `max_count` most informative covariates.

    Each covariate costs as much inference time as the load. They are ranked by whether they have
    future values, then by whether they are a temperature, then by their correlation with `load`.
    """
    epoch_seconds = grid.to_epoch_seconds(history)
    steps_per_week = 7 * history.clock.slots // grid.slots_per_step
    candidates = []
    for covariate in history.covariates:
        best_values, forecast_values = (
            grid.compute_step_means(source.interpolate_as_of(history.as_of, epoch_seconds))
            for source in (covariate, covariate.forecast)
        )
        # Past forecasts have the bias and the error of the current one, so the model can see both.
        min_forecast_count = MIN_ARCHIVE_FRACTION * np.isfinite(best_values).sum()
        has_archive = np.isfinite(forecast_values).sum() >= min_forecast_count
        values = forecast_values if has_archive else best_values
        past_values = values[: grid.context_length]
        has_variation = np.isfinite(past_values).any() and (
            np.nanmax(past_values) > np.nanmin(past_values)
        )
        # Wind direction wraps around at north, which the model would read as a large change.
        if has_variation and covariate.kind != "wind_direction":
            is_past_only = bool(np.isnan(values[grid.context_length :]).all())
            correlation = compute_load_correlation(
                _standardize_values(past_values),
                _standardize_values(load),
                min(steps_per_week, grid.context_length // 2),
            )
            rank = (is_past_only, covariate.kind != "temperature", -correlation)
            candidates.append((rank, values))
    candidates.sort(key=lambda candidate: candidate[0])
    return [values for _, values in candidates[:max_count]]


def _build_covariate_inputs(load: Floats, covariates: list[Floats]) -> dict[str, Any]:
    """Build the library's input format. A covariate with no future values is past-only."""
    columns = {
        f"covariate {index}": _standardize_values(values) for index, values in enumerate(covariates)
    }
    future_columns = {name: values[len(load) :] for name, values in columns.items()}
    return {
        "target": load,
        "past_covariates": {name: values[: len(load)] for name, values in columns.items()},
        "future_covariates": {
            name: values for name, values in future_columns.items() if np.isfinite(values).any()
        },
    }


def _standardize_values(values: Floats) -> Floats:
    """Standardize in float64. The model's own float32 scaling would depend on the unit."""
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1)
