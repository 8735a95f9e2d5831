"""The reasons why a forecast is less reliable than usual: the values of the `degraded` column.

Each reason depends only on the data known at the issue time. The English text of the reasons is
public output, which stores and users' scripts contain, so it must not be reworded.
"""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.arrays import Ints
from loadahead.data.cleaning.fault_flags import describe_fault
from loadahead.data.durations import describe_duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR
from loadahead.data.unseen_holidays import find_unseen_holidays
from loadahead.forecasting.schedule import Schedule
from loadahead.forecasting.switch_off import measure_switch_off_seconds
from loadahead.forecasting.unmetered_times import find_unmetered_times
from loadahead.messages import Message
from loadahead.models.features.covariate_statistics import MIN_WEATHER_DAYS

# Meters routinely report late. A delay counts as an outage once it is this long, or as long as the
# horizon if that is shorter.
OUTAGE_DELAY_SECONDS = 3 * HOUR
# In the order of the masks of `find_unmetered_times`.
UNMETERED_REASONS = (
    Message("forecasting.degradation.unmetered_time_of_day"),
    Message("forecasting.degradation.unmetered_time_of_week"),
)


class DegradationReasons(NamedTuple):
    """The `degraded` column of a schedule's rows.

    Attributes:
        column: The reasons in English, or "" if there are none. Shape (rows,).
        messages: The translatable form of each non-empty value of `column`.
    """

    column: pd.Index
    messages: Mapping[str, Message]


def get_degradation_reasons(history: History, schedule: Schedule) -> DegradationReasons:
    """Return the reasons for each of `schedule.rows`.

    A reason applies either to a whole forecast, or to the rows that lack a covariate or past
    readings at their time.
    """
    intervals, forecast_indices = schedule.rows
    forecast_reasons = np.empty(len(schedule.issue_times), object)
    last_valid_intervals = np.zeros_like(schedule.issue_times)
    is_unmetered = np.zeros((len(UNMETERED_REASONS), len(intervals)), bool)
    for indices, history_as_of in history.iterate_as_of_groups(schedule.issue_times):
        issue_times = schedule.issue_times[indices]
        group_reasons = _find_forecast_reasons(history, history_as_of, issue_times, schedule)
        forecast_reasons[indices] = np.fromiter(group_reasons, object)
        last_valid_intervals[indices] = history_as_of.find_last_readings(issue_times)
        rows = np.flatnonzero(np.isin(forecast_indices, indices))
        is_unmetered[:, rows] = find_unmetered_times(
            history_as_of, last_valid_intervals[forecast_indices[rows]], intervals[rows]
        )
    gaps = history.slice_as_of(int(schedule.issue_times[-1])).find_weather_gaps(
        schedule.issue_times, schedule.first_intervals, schedule.stop_intervals
    )

    cutoffs = history.get_load_cutoff(schedule.issue_times)[forecast_indices]
    unseen_holidays = find_unseen_holidays(history, cutoffs, intervals)

    def describe_row(row: int) -> Message:
        reasons = forecast_reasons[forecast_indices[row]]
        reasons = (*reasons, *compress(UNMETERED_REASONS, is_unmetered[:, row]))
        if names := tuple(name for name, is_missing in gaps.items() if is_missing[row]):
            reasons = (*reasons, Message("forecasting.degradation.missing_weather", names=names))
        if names := tuple(name for name, is_unseen in unseen_holidays.items() if is_unseen[row]):
            reasons = (*reasons, Message("calendar.unseen_holiday", names=names))
        return Message("forecasting.degradation.reasons", reasons=reasons)

    # A backtest can have millions of rows, so each distinct combination is rendered only once.
    reason_codes, _ = pd.factorize(forecast_reasons)
    key_columns = [reason_codes[forecast_indices], *is_unmetered, *gaps.values()]
    key_columns += unseen_holidays.values()
    row_keys = pd.DataFrame(dict(enumerate(key_columns)))
    combination_codes = row_keys.groupby(list(row_keys.columns), sort=False).ngroup().to_numpy()
    _, first_rows = np.unique(combination_codes, return_index=True)
    messages = [describe_row(row) for row in first_rows.tolist()]
    texts = [message.render(language="en") for message in messages]
    return DegradationReasons(
        pd.Index(texts).take(combination_codes),
        {text: message for text, message in zip(texts, messages, strict=True) if text},
    )


def _find_forecast_reasons(
    history: History, history_as_of: History, issue_times: Ints, schedule: Schedule
) -> list[tuple[Message, ...]]:
    """Return the reasons that apply to all rows of the forecast at each of `issue_times`.

    `history_as_of` is `history`, cleaned as it was at those issue times.
    """
    clock, valid_intervals = history.clock, history_as_of.reading_intervals
    last_valid_intervals = history_as_of.find_last_readings(issue_times)
    last_raw_intervals = history.find_last_readings(issue_times)
    cutoffs = history.get_load_cutoff(issue_times)
    due_intervals = clock.find_interval(cutoffs - schedule.routine_delay_seconds)
    delays_seconds = (due_intervals - 1 - last_valid_intervals) * clock.step
    switch_off_seconds = measure_switch_off_seconds(history, issue_times)
    last_day_counts = np.searchsorted(
        valid_intervals, last_valid_intervals, side="right"
    ) - np.searchsorted(valid_intervals, last_valid_intervals - clock.slots, side="right")

    # Each reason, with a mask of the issue times at which it applies.
    masks = {
        Message("forecasting.degradation.sparse_last_day"): 2 * last_day_counts < clock.slots,
        Message("forecasting.degradation.empty_weather"): np.full(
            len(issue_times), history.has_empty_weather
        ),
    }
    for covariate in history_as_of.covariates:
        reason = Message("forecasting.degradation.new_covariate", name=covariate.name)
        masks[reason] = issue_times - covariate.start < MIN_WEATHER_DAYS * DAY

    def describe_load_outage(index: int) -> tuple[Message, ...]:
        issue_time, last_valid_interval = int(issue_times[index]), int(last_valid_intervals[index])
        if switch_off_seconds[index]:
            duration = describe_duration(int(switch_off_seconds[index]))
            return (Message("forecasting.degradation.switched_off", duration=duration),)
        age_seconds = issue_time - clock.get_interval_start(last_valid_interval + 1)
        last_due_interval = min(last_raw_intervals[index], due_intervals[index] - 1)
        if history.cleaner and last_valid_interval < last_due_interval:
            fault_name = history.cleaner.get_faults(int(cutoffs[index]))[last_raw_intervals[index]]
            age, fault = describe_duration(age_seconds), describe_fault(fault_name)
            return (Message("forecasting.degradation.flagged_load", age=age, fault=fault),)
        if delays_seconds[index] >= min(OUTAGE_DELAY_SECONDS, schedule.horizon.seconds):
            age = describe_duration(age_seconds)
            return (Message("forecasting.degradation.missing_load", age=age),)
        return ()

    return [
        (*describe_load_outage(index), *(reason for reason, mask in masks.items() if mask[index]))
        for index in range(len(issue_times))
    ]
