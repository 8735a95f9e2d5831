"""One step of the rolling-origin loop, which reuses a stored fit where a backtest would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR
from loadahead.forecasting.refit_policy import RefitPolicy
from loadahead.forecasting.rolling_origin import Prediction, fit_and_predict, predict_from_state
from loadahead.forecasting.schedule import Schedule
from loadahead.messages import Message
from loadahead.models.protocol import Model, Task, get_capabilities
from loadahead.models.registry import MODELS
from loadahead.store.fingerprint import DataFingerprint
from loadahead.store.fit_serialization import StoredFit, serialize_settings
from loadahead.store.state_serialization import (
    UnserializableStateError,
    deserialize_state,
    serialize_state,
)

# A forecast of whole days needs a separate fit if its issue time of day differs by more than this.
MAX_TIME_OF_DAY_DIFFERENCE_SECONDS = 2 * HOUR
# The limits that `_prune_fits` applies to each series.
RECENT_FIT_COUNT = 3
MAX_FIT_COUNT = 24


class _FitCandidates(NamedTuple):
    """The stored fits that pass successive filters. Each list is a subset of the previous one."""

    same_model: list[StoredFit]
    same_settings: list[StoredFit]
    same_data: list[StoredFit]
    not_later: list[StoredFit]
    same_time_of_day: list[StoredFit]


@dataclass(frozen=True)
class CachedFitForecaster:
    """Predicts one task with one model, from a stored fit if one is valid.

    Attributes:
        model_name: The name of `model` in the output and in the store.
        model: A built-in or user-defined model.
        history: The whole series.
        task: The forecast to make.
        horizon: The horizon of `task`.
        train: The length of the training window, or None for the whole history.
    """

    model_name: str
    model: Model
    history: History
    task: Task
    horizon: Duration
    train: Duration | None

    def predict_with_fits(
        self, stored_fits: Sequence[StoredFit]
    ) -> tuple[Prediction, list[StoredFit]]:
        """Predict the task, given all `stored_fits` of the series.

        Returns:
            The prediction, whose last message says which fit was used or why a new one was needed,
            and the fits that replace `stored_fits`.
        """
        # Serialized before fitting, because a user's model may set attributes in `fit`.
        settings_json = serialize_settings(
            self.model, self.horizon, self.train, self.task.seed, self.history
        )
        candidates = self._filter_fits(stored_fits, settings_json)
        # The fits with these settings are discarded if their data has changed.
        fits = [
            fit
            for fit in stored_fits
            if fit in candidates.same_data or fit not in candidates.same_settings
        ]
        policy = RefitPolicy.from_tasks(self.history, [self.task])
        latest_fit = max(candidates.same_time_of_day, key=_get_fit_time, default=None)
        if latest_fit and not policy.is_refit_due(latest_fit.conditions)[0]:
            prediction, updated_fit = self._reuse_fit(latest_fit)
            fits[fits.index(latest_fit)] = updated_fit
            fit_time = self.history.clock.format_time(_get_fit_time(latest_fit))
            message = Message("store.fit.reused", time=fit_time)
        else:
            prediction, new_fit = self._fit_model(policy, settings_json)
            fits.append(new_fit)
            message = _describe_refit_reason(candidates)
        return replace(prediction, messages=(*prediction.messages, message)), _prune_fits(fits)

    def _filter_fits(self, stored_fits: Sequence[StoredFit], settings_json: str) -> _FitCandidates:
        same_model = [fit for fit in stored_fits if fit.model_name == self.model_name]
        same_settings = [fit for fit in same_model if fit.settings_json == settings_json]
        same_data = [fit for fit in same_settings if self._has_same_data(fit)]
        not_later = [fit for fit in same_data if not self._is_later_than_task(fit)]
        same_time_of_day = [fit for fit in not_later if self._has_same_time_of_day(fit)]
        return _FitCandidates(same_model, same_settings, same_data, not_later, same_time_of_day)

    def _has_same_data(self, fit: StoredFit) -> bool:
        """Return whether the data that `fit` depends on is unchanged, or nearly so.

        A model that learns in `update` would retain values that were since revised. Any other model
        forecasts from the current data, and a small revision hardly affects its parameters.
        """
        allow_small_revisions = not get_capabilities(self.model).learns_in_update
        if not fit.fingerprint.matches_past_data(self.history, allow_small_revisions):
            return False
        # On a rerun for the issue time of the fit itself, any new data must be part of the fit.
        is_rerun = self.task.issue_time == _get_fit_time(fit) == fit.fingerprint.issue_time
        return not is_rerun or fit.fingerprint.matches_all_data(self.history)

    def _is_later_than_task(self, fit: StoredFit) -> bool:
        """Return whether the parameters of `fit` depend on data after the task's issue time."""
        return fit.fingerprint.issue_time > self.task.issue_time

    def _has_same_time_of_day(self, fit: StoredFit) -> bool:
        """Return whether `fit` is for a similar time of day. Only whole-day horizons need this."""
        if not self.horizon.is_whole_days:
            return True
        fit_seconds, task_seconds = self.history.clock.to_local_seconds(
            np.array([_get_fit_time(fit), self.task.issue_time])
        )
        difference = int(task_seconds - fit_seconds)
        return min(difference % DAY, -difference % DAY) <= MAX_TIME_OF_DAY_DIFFERENCE_SECONDS

    def _fit_model(self, policy: RefitPolicy, settings_json: str) -> tuple[Prediction, StoredFit]:
        """Fit the model, and return its prediction and the new fit."""
        prediction = fit_and_predict(self.model, self.history, self.task, self.train)
        return prediction, StoredFit(
            self.model_name,
            settings_json,
            policy.get_fit_conditions(0, prediction.history_as_of),
            DataFingerprint.from_history(self.history, self.task.issue_time),
            self._serialize_state(prediction.state),
        )

    def _reuse_fit(self, fit: StoredFit) -> tuple[Prediction, StoredFit]:
        """Predict from `fit`, and return the prediction and the fit updated to its issue time."""
        issue_time = self.task.issue_time
        training_history = self.history.drop_before(fit.conditions.first_interval)
        history_as_of = training_history.slice_as_of(issue_time)
        state, is_up_to_date = self._restore_state(fit, training_history)
        if not is_up_to_date:
            state = self.model.update(state, history_as_of)
        prediction = predict_from_state(self.model, state, history_as_of, self.task)
        if not get_capabilities(self.model).learns_in_update:
            return prediction, fit
        return prediction, replace(
            fit,
            fingerprint=DataFingerprint.from_history(self.history, issue_time),
            serialized_state=self._serialize_state(prediction.state),
        )

    def _restore_state(self, fit: StoredFit, training_history: History) -> tuple[Any, bool]:
        """Return the state of `fit`, and whether it includes all data known at the issue time.

        A state that could not be serialized is recomputed by repeating the original fit.
        """
        issue_time = self.task.issue_time
        if fit.serialized_state is None:
            clock, fit_time = self.history.clock, _get_fit_time(fit)
            schedule = Schedule.from_issue_times(clock, np.array([fit_time]), self.horizon)
            (fit_task,) = schedule.build_tasks(clock, self.task.quantiles, self.task.seed)
            state = self.model.fit(training_history.slice_as_of(fit_time), fit_task)
            return state, fit_time == issue_time
        update_time = fit.fingerprint.issue_time
        state = deserialize_state(fit.serialized_state, training_history.slice_as_of(update_time))
        return state, update_time == issue_time and fit.fingerprint.matches_all_data(self.history)

    def _serialize_state(self, state: Any) -> bytes | None:
        """Serialize `state`, or return None if a user's model has an unserializable one.

        For a built-in model that is a bug, which would silently make every run refit, so the
        `UnserializableStateError` propagates.
        """
        try:
            return serialize_state(state)
        except UnserializableStateError:
            if self.model_name in MODELS:
                raise
            return None


def _get_fit_time(fit: StoredFit) -> int:
    return fit.conditions.issue_time


def _describe_refit_reason(candidates: _FitCandidates) -> Message:
    """Explain why none of `candidates` was reused."""
    if not candidates.same_model:
        return Message("store.fit.no_stored_fit")
    if not candidates.same_settings:
        return Message("store.fit.settings_changed")
    if len(candidates.same_data) < len(candidates.same_settings):
        return Message("store.fit.data_changed")
    if not candidates.not_later:
        return Message("store.fit.later_than_issue_time")
    if not candidates.same_time_of_day:
        return Message("store.fit.other_time_of_day")
    return Message("store.fit.refit_due")


def _prune_fits(fits: list[StoredFit]) -> list[StoredFit]:
    """Select at most `MAX_FIT_COUNT` of `fits`, which are in order of creation.

    It retains the fit with the latest issue time for each model and settings, and the last
    `RECENT_FIT_COUNT` created. A run for a past or mistyped date therefore does not evict the fit
    of the daily run.
    """
    latest_fits = {
        (fit.model_name, fit.settings_json): fit for fit in sorted(fits, key=_get_fit_time)
    }.values()
    recent_fits = fits[-RECENT_FIT_COUNT:]
    return [fit for fit in fits if fit in latest_fits or fit in recent_fits][-MAX_FIT_COUNT:]
