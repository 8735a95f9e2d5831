"""Running models over a schedule, and arranging their quantiles as output tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.forecasting.degradation import get_degradation_reasons
from loadahead.forecasting.diagnostics import get_input_messages, get_period_messages
from loadahead.forecasting.rolling_origin import (
    Prediction,
    fit_and_predict,
    predict_from_state,
    run_rolling_origin,
)
from loadahead.forecasting.schedule import Schedule
from loadahead.forecasting.switch_off import ZeroModel, is_switched_off
from loadahead.messages import Message, label_message
from loadahead.models.protocol import Model, Task

type ProgressCallback = Callable[[int, int], None]
"""Called with the number of completed forecasts and the total number."""


@dataclass(frozen=True)
class PredictionOptions:
    """Options that apply to every model of a run. The caller has validated them.

    Attributes:
        quantiles: The quantile levels that get an output column.
        train: The length of the training window, or None for the whole history.
        seed: The seed of the models' random number generators.
        progress: Receives progress updates, if not None.
    """

    quantiles: Sequence[float]
    train: Duration | None
    seed: int
    progress: ProgressCallback | None

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantile levels to predict: `quantiles` and the median, in ascending order."""
        return tuple(sorted({0.5, *self.quantiles}))


@dataclass(frozen=True, eq=False)
class SeriesForecast:
    """The forecasts of one series at one issue time.

    Attributes:
        tables: The output table of each model, by model name.
        messages: Diagnostics of the period, the inputs and the fits.
        predictions: What is needed to explain each model's forecast, by model name.
        schedule: A schedule with a single forecast.
        past_forecasts: With a store, each model's recently issued forecasts and the actual load.
        past_scores: The scores of `past_forecasts`, or None if it is empty.
        degradation_reasons: The message for each non-empty text of the `degraded` column.
    """

    tables: dict[str, pd.DataFrame]
    messages: list[Message]
    predictions: dict[str, Prediction]
    schedule: Schedule
    past_forecasts: dict[str, pd.DataFrame] = field(default_factory=dict)
    past_scores: pd.DataFrame | None = None
    degradation_reasons: Mapping[str, Message] = field(default_factory=dict)


class ForecastTables(NamedTuple):
    """The forecasts of one series over a schedule.

    Attributes:
        tables: The output table of each model, by model name. All have the same rows in the same
            order.
        messages: The messages of the fits, labeled with the model name.
        degradation_reasons: The message for each non-empty text of the `degraded` column.
    """

    tables: dict[str, pd.DataFrame]
    messages: list[Message]
    degradation_reasons: Mapping[str, Message]


def build_forecast_tables(
    history: History, models: Mapping[str, Model], schedule: Schedule, options: PredictionOptions
) -> ForecastTables:
    """Run the rolling-origin loop over `schedule` for each of `models`."""
    tasks = schedule.build_tasks(history.clock, options.levels, options.seed)
    completed_count = 0

    def advance_progress(task_count: int) -> None:
        nonlocal completed_count
        completed_count += task_count
        if options.progress:
            options.progress(completed_count, len(tasks) * len(models))

    quantiles_by_model: dict[str, Floats] = {}
    messages: list[Message] = []
    for name, model in models.items():
        quantiles_by_model[name], fit_messages = run_rolling_origin(
            model, history, tasks, options.train, advance_progress
        )
        messages += [label_message(name, message) for message in fit_messages]
    reasons = get_degradation_reasons(history, schedule)
    tables = _build_tables(history, schedule, options, quantiles_by_model, reasons.column)
    return ForecastTables(tables, messages, reasons.messages)


def forecast_series(
    history: History,
    models: Mapping[str, Model],
    schedule: Schedule,
    options: PredictionOptions,
    predict_task: Callable[[str, Task], Prediction] | None = None,
) -> SeriesForecast:
    """Make the single forecast of `schedule` with each of `models`.

    Each model is fitted, unless `predict_task(model_name, task)` is passed to produce the
    predictions in another way, such as from a stored fit. A series that is switched off is
    forecast at zero instead.
    """
    (task,) = schedule.build_tasks(history.clock, options.levels, options.seed)
    predictions: dict[str, Prediction] = {}
    is_off = is_switched_off(history, task.issue_time)
    for name, model in models.items():
        if is_off:
            history_as_of = history.slice_as_of(task.issue_time)
            prediction = predict_from_state(ZeroModel(), None, history_as_of, task)
        elif predict_task:
            prediction = predict_task(name, task)
        else:
            prediction = fit_and_predict(model, history, task, options.train)
        predictions[name] = prediction.drop_before(int(schedule.first_intervals[0]))
        if options.progress:
            options.progress(len(predictions), len(models))
    quantiles_by_model = {
        name: prediction.select_quantiles(options.levels)
        for name, prediction in predictions.items()
    }
    reasons = get_degradation_reasons(history, schedule)
    tables = _build_tables(history, schedule, options, quantiles_by_model, reasons.column)
    messages = get_period_messages(history, schedule)
    messages += get_input_messages(history, schedule, next(iter(tables.values())), reasons.messages)
    for name, prediction in predictions.items():
        messages += [label_message(name, message) for message in dict.fromkeys(prediction.messages)]
    return SeriesForecast(
        tables, messages, predictions, schedule, degradation_reasons=reasons.messages
    )


def stack_model_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, with their keys in a `model` column if there is more than one."""
    table = stack_tables("model", tables)
    return table.drop(columns="model") if len(tables) == 1 else table


def stack_tables(column: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, with their keys in a new first column named `column`."""
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)


def _build_tables(
    history: History,
    schedule: Schedule,
    options: PredictionOptions,
    quantiles_by_model: Mapping[str, Floats],
    degraded_column: pd.Index,
) -> dict[str, pd.DataFrame]:
    """Build each model's output table from its quantiles, of shape (rows, `options.levels`)."""
    clock, levels = history.clock, options.levels
    intervals, forecast_indices = schedule.rows
    time_columns = {
        "time": clock.to_timestamps(clock.get_interval_start(intervals)),
        "issued_at": clock.to_timestamps(schedule.issue_times[forecast_indices]),
    }
    column_levels = {"forecast": 0.5}
    column_levels |= {f"p{100 * level:g}": level for level in sorted(options.quantiles)}
    text_columns: dict[str, pd.Index | str] = {"degraded": degraded_column}
    if unit := history.slice_as_of(int(schedule.issue_times[-1])).unit:
        text_columns["unit"] = unit
    return {
        name: pd.DataFrame(
            time_columns
            | {column: quantiles[:, levels.index(level)] for column, level in column_levels.items()}
            | text_columns
        )
        for name, quantiles in quantiles_by_model.items()
    }
