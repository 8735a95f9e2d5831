"""The rolling-origin loop: slice the history at the issue time, fit or update, and predict.

A forecast is one step of the loop and a backtest is many, so both run the same code.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.errors import InputError, InsufficientHistoryError
from loadahead.forecasting.refit_policy import RefitPolicy
from loadahead.forecasting.switch_off import ZeroModel, measure_switch_off_seconds
from loadahead.messages import Message
from loadahead.models.protocol import (
    MIN_HISTORY_DAYS,
    BatchModel,
    DetailedModel,
    Model,
    PredictionDetails,
    Task,
    get_capabilities,
)

# Predicted in addition to the requested quantile levels, so that the probability of exceeding any
# load can be interpolated.
RISK_QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's forecast for one task, with the inputs that are needed to explain it.

    Attributes:
        model: The model that predicted.
        state: Its state, fitted on or updated with `history_as_of`.
        history_as_of: The training window, as known at the issue time.
        task: Its `quantiles` label the columns of `details.quantiles`.
        details: The quantiles, and any member weights and residuals.
        messages: The fallbacks that the fit took, and whether a stored fit was used.
    """

    model: Model
    state: Any
    history_as_of: History
    task: Task
    details: PredictionDetails
    messages: tuple[Message, ...] = ()

    def select_quantiles(self, levels: Sequence[float]) -> Floats:
        """Return the quantiles at `levels`, a subset of `task.quantiles`. Shape (times, levels)."""
        return self.details.quantiles[:, [self.task.quantiles.index(level) for level in levels]]

    def drop_before(self, interval: int) -> Prediction:
        """Return the prediction without its times before `interval`."""
        rows, details = slice(interval - self.task.first_interval, None), self.details
        weights = {name: values[rows] for name, values in details.weights.items()}
        return replace(
            self,
            task=replace(self.task, first_interval=interval),
            details=PredictionDetails(details.quantiles[rows], weights, details.residuals[:, rows]),
        )


def run_rolling_origin(
    model: Model,
    history: History,
    tasks: Sequence[Task],
    train: Duration | None,
    advance_progress: Callable[[int], None],
) -> tuple[Floats, list[Message]]:
    """Predict `tasks` in order, refitting `model` whenever `RefitPolicy` requires it.

    Tasks at which the series is switched off are forecast at zero, and do not reach `model`.

    Args:
        model: The model to fit and update.
        history: The whole series. The model receives only slices as of an issue time.
        tasks: In ascending order of issue time.
        train: The length of the training window, or None for the whole history.
        advance_progress: Called with the number of tasks completed since its previous call.

    Returns:
        The concatenated quantiles of all tasks, with shape (rows, levels), and the distinct
        messages of the fits.
    """
    task_quantiles: list[Floats] = []
    messages: list[Message] = []
    is_on = measure_switch_off_seconds(history, np.array([task.issue_time for task in tasks])) == 0
    for training_history, fit_tasks in _group_tasks_by_fit(
        history, [*compress(tasks, is_on)], train
    ):
        state = model.fit(training_history.slice_as_of(fit_tasks[0].issue_time), fit_tasks[0])
        task_quantiles += predict_tasks(model, state, training_history, fit_tasks, advance_progress)
        if get_capabilities(model).provides_details:
            messages += cast(DetailedModel, model).get_fit_messages(state)
    for index in np.flatnonzero(~is_on).tolist():
        task_quantiles.insert(index, ZeroModel().predict(None, tasks[index]))
        advance_progress(1)
    return np.concatenate(task_quantiles), list(dict.fromkeys(messages))


def fit_and_predict(
    model: Model, history: History, task: Task, train: Duration | None
) -> Prediction:
    """Fit `model` on the last `train` of `history` before the issue time, and predict `task`."""
    training_history = select_training_window(history, task.issue_time, train)
    history_as_of = training_history.slice_as_of(task.issue_time)
    return predict_from_state(model, model.fit(history_as_of, task), history_as_of, task)


def predict_from_state(model: Model, state: Any, history_as_of: History, task: Task) -> Prediction:
    """Predict `task` from a `state` that was fitted on or updated with `history_as_of`.

    A model that provides details also predicts `RISK_QUANTILE_LEVELS`.
    """
    if not get_capabilities(model).provides_details:
        quantiles = validate_prediction(model.predict(state, task), task)
        details = PredictionDetails(quantiles, {}, np.empty((0, len(quantiles))))
        return Prediction(model, state, history_as_of, task, details)
    detailed_model = cast(DetailedModel, model)
    task = replace(task, quantiles=tuple(sorted({*task.quantiles, *RISK_QUANTILE_LEVELS})))
    details = detailed_model.predict_with_details(state, task)
    details = details._replace(quantiles=validate_prediction(details.quantiles, task))
    messages = detailed_model.get_fit_messages(state)
    return Prediction(model, state, history_as_of, task, details, messages)


def predict_tasks(
    model: Model,
    state: Any,
    training_history: History,
    tasks: Sequence[Task],
    advance_progress: Callable[[int], None] = lambda task_count: None,
) -> Iterator[Floats]:
    """Yield the quantiles of each task, with shape (times, levels), without refitting.

    Args:
        model: The model to update.
        state: The result of fitting `model` at the issue time of `tasks[0]`.
        training_history: The series from the start of that fit's training window.
        tasks: In ascending order of issue time.
        advance_progress: Called with the number of tasks completed since its previous call.
    """
    if len(tasks) > 1 and get_capabilities(model).supports_batches:
        yield from _predict_in_batches(
            cast(BatchModel, model), state, training_history, tasks, advance_progress
        )
        return
    for task in tasks:
        if task is not tasks[0]:
            state = model.update(state, training_history.slice_as_of(task.issue_time))
        yield validate_prediction(model.predict(state, task), task)
        advance_progress(1)


def select_training_window(history: History, issue_time: int, train: Duration | None) -> History:
    """Drop the load before the training window of a fit at `issue_time`.

    The window is the last `train` up to the last reading, or everything if `train` is None. The
    result is not sliced at `issue_time`, so it also serves later updates.

    Raises:
        InsufficientHistoryError: The window has readings on fewer than `MIN_HISTORY_DAYS` days.
    """
    history_as_of = history.slice_as_of(issue_time)
    _require_min_history(history_as_of, lambda: _suggest_earliest_issue_time(history, issue_time))
    if train:
        stop_interval = int(history_as_of.reading_intervals[-1]) + 1
        history = history.drop_before(stop_interval - train.seconds // history.clock.step)
        _require_min_history(
            history.slice_as_of(issue_time), lambda: Message("forecasting.history.increase_train")
        )
    return history


def validate_prediction(prediction: Floats, task: Task) -> Floats:
    """Check a model's output for `task`, and return sorted quantiles of shape (times, levels).

    A point forecast of shape (times,) becomes the median, with NaN at the other levels.

    Raises:
        InputError: `prediction` has another shape, or a value that is not finite.
    """
    prediction = np.asarray(prediction, float)
    expected_shape = (task.stop_interval - task.first_interval, len(task.quantiles))
    non_finite_count = int(np.count_nonzero(~np.isfinite(prediction)))
    if prediction.shape not in (expected_shape, expected_shape[:1]) or non_finite_count:
        raise InputError(
            Message(
                "forecasting.invalid_prediction",
                issue_time=str(task.issued_at),
                quantile_shape=str(expected_shape),
                point_shape=str(expected_shape[:1]),
                shape=str(prediction.shape),
                non_finite_count=non_finite_count,
            )
        )
    if prediction.ndim == 1:
        return np.where(np.equal(task.quantiles, 0.5), prediction[:, None], np.nan)
    return np.sort(prediction, axis=1)


def _predict_in_batches(
    model: BatchModel,
    state: Any,
    training_history: History,
    tasks: Sequence[Task],
    advance_progress: Callable[[int], None],
) -> list[Floats]:
    """Predict `tasks` with one update for each group that can share a slice of the history."""
    quantiles_by_index: dict[int, Floats] = {}
    issue_times = np.array([task.issue_time for task in tasks])
    for task_indices, history_as_of in training_history.iterate_as_of_groups(issue_times):
        batch = model.predict_batch(
            model.update(state, history_as_of), [tasks[index] for index in task_indices]
        )
        quantiles_by_index |= zip(task_indices.tolist(), batch, strict=True)
        advance_progress(len(task_indices))
    return [
        validate_prediction(quantiles_by_index[index], task) for index, task in enumerate(tasks)
    ]


def _group_tasks_by_fit(
    history: History, tasks: Sequence[Task], train: Duration | None
) -> Iterator[tuple[History, Sequence[Task]]]:
    """Yield each fit's `select_training_window` and the consecutive tasks that use that fit."""
    if not tasks:
        return
    policy = RefitPolicy.from_tasks(history, tasks)
    start_index = 0
    while start_index < len(tasks):
        training_history = select_training_window(history, tasks[start_index].issue_time, train)
        conditions = policy.get_fit_conditions(start_index, training_history)
        is_due_later = policy.is_refit_due(conditions)[start_index + 1 :]
        # The appended True ends the last group.
        stop_index = start_index + 1 + int(np.append(is_due_later, True).argmax())
        yield training_history, tasks[start_index:stop_index]
        start_index = stop_index


def _find_first_reading_of_each_day(history: History) -> Ints:
    """Return the first interval with a reading in each 24 hours from `history.first_interval`."""
    days = (history.reading_intervals - history.first_interval) // history.clock.slots
    _, first_indices = np.unique(days, return_index=True)
    return history.reading_intervals[first_indices]


def _require_min_history(history_as_of: History, build_advice: Callable[[], Message]) -> None:
    """Raise `InsufficientHistoryError` if fewer than `MIN_HISTORY_DAYS` days have a reading."""
    day_count = len(_find_first_reading_of_each_day(history_as_of))
    if day_count < MIN_HISTORY_DAYS:
        raise InsufficientHistoryError(
            Message(
                "forecasting.history.too_short",
                count=day_count,
                issue_time=history_as_of.clock.format_time(history_as_of.as_of),
                min_count=MIN_HISTORY_DAYS,
                advice=build_advice(),
            )
        )


def _suggest_earliest_issue_time(history: History, issue_time: int) -> Message:
    """Name the first time after `issue_time` that has enough history, or advise adding data."""
    first_readings = _find_first_reading_of_each_day(history)
    if len(first_readings) >= MIN_HISTORY_DAYS:
        clock = history.clock
        earliest_time = clock.get_interval_start(int(first_readings[MIN_HISTORY_DAYS - 1]) + 1)
        if earliest_time > issue_time:
            return Message(
                "forecasting.history.earliest_issue_time", time=clock.format_time(earliest_time)
            )
    return Message("forecasting.history.add_readings")
