"""Diagnostic messages about a result: the period that it covers and the quality of its inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from loadahead.data.cleaning.fault_flags import describe_fault
from loadahead.data.covariates import Covariate, WeatherBasis
from loadahead.data.durations import describe_duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, TimeLike
from loadahead.data.timezones import find_country_timezone
from loadahead.forecasting.schedule import (
    Schedule,
    find_readings_end,
    get_current_time,
    parse_as_of,
)
from loadahead.forecasting.switch_off import find_valid_readings_end
from loadahead.messages import Message, Severity, remove_labels
from loadahead.models.features.covariate_statistics import MIN_WEATHER_DAYS

# The availability of a covariate is measured over the readings of this many recent days.
RECENT_DAYS = 60
# Fewer days of archived weather forecasts are too few to estimate the distribution of their errors.
MIN_FORECAST_ARCHIVE_DAYS = 14
# The most by which timezone-naive timestamps are assumed to be ahead of the system's time zone.
MAX_TIMEZONE_DIFFERENCE_SECONDS = 16 * HOUR
# With no valid reading for longer than this, the load feed counts as lost.
MAX_OUTAGE_DAYS = 7
# This many flagged values of one covariate suggest a different unit rather than isolated errors.
MIN_UNIT_MISMATCH_COUNT = 12


def get_period_messages(history: History, schedule: Schedule) -> list[Message]:
    """Describe the period of the single forecast in `schedule`, and the age of the last reading."""
    clock, issue_time = history.clock, int(schedule.issue_times[0])
    first_interval = int(schedule.first_intervals[0])
    last_reading_end = find_valid_readings_end(history, issue_time)
    assert last_reading_end is not None
    offset = (
        Message("forecasting.period.before_issue", age=describe_duration(age_seconds))
        if (age_seconds := issue_time - last_reading_end) > 0
        else Message("forecasting.period.at_issue")
    )
    last_interval = int(schedule.stop_intervals[0]) - 1
    messages = [
        Message(
            "forecasting.period.summary",
            first_time=clock.format_time(clock.get_interval_start(first_interval)),
            last_time=clock.format_time(clock.get_interval_start(last_interval)),
            reading_end=clock.format_time(last_reading_end),
            offset=offset,
        )
    ]

    readings_end = find_readings_end(history)
    trailing_zero_count = int(
        (history.reading_intervals >= clock.find_interval(readings_end)).sum()
    )
    if issue_time >= readings_end == last_reading_end and trailing_zero_count:
        messages.append(Message("forecasting.period.trailing_zeros", count=trailing_zero_count))

    cutoff_interval = clock.find_interval(history.get_load_cutoff(issue_time))
    if cutoff_interval - clock.find_interval(last_reading_end) > MAX_OUTAGE_DAYS * clock.slots:
        age = describe_duration(age_seconds)
        messages.append(Message("forecasting.lost_feed", Severity.WARNING, age=age))

    now = get_current_time(history)
    if now >= clock.get_interval_start(int(schedule.first_scored_intervals[0]) + 1):
        if readings_end > issue_time:
            age = describe_duration(now - issue_time)
            messages.append(Message("forecasting.stale_issue_time", Severity.WARNING, age=age))
        else:
            age = describe_duration(now - last_reading_end)
            messages.append(Message("forecasting.stale_readings", Severity.WARNING, age=age))
    return messages + get_future_reading_messages(history)


def get_future_reading_messages(history: History) -> list[Message]:
    """Warn if the last reading is further in the future than a time zone difference explains."""
    clock, readings_end = history.clock, find_readings_end(history)
    seconds_ahead = readings_end - get_current_time(history)
    tolerance_seconds = clock.step + HOUR if clock.timezone else MAX_TIMEZONE_DIFFERENCE_SECONDS
    if seconds_ahead <= tolerance_seconds:
        return []
    return [
        Message(
            "forecasting.future_reading",
            Severity.WARNING,
            time=clock.format_time(readings_end - clock.step),
            duration=describe_duration(seconds_ahead),
        )
    ]


def get_current_time_messages(
    history: History, as_of: TimeLike | None, is_live: bool
) -> list[Message]:
    """Report if the issue time depends on the wall clock, read in the system's time zone."""
    if not is_live or parse_as_of(as_of) is not None or history.clock.timezone:
        return []
    if find_country_timezone(history.calendar.country, get_current_time(history)) is not None:
        return []
    severity = Severity.INFO if as_of is None else Severity.WARNING
    return [Message("forecasting.system_timezone", severity)]


def get_input_messages(
    history: History,
    schedule: Schedule,
    table: pd.DataFrame,
    degradation_reasons: Mapping[str, Message],
) -> list[Message]:
    """Describe the inputs of a result: reading, calendar, cleaning, weather and degraded rows.

    Args:
        history: The whole series.
        schedule: The forecasts in `table`.
        table: One model's forecast table, or its backtest table with an `actual` column.
        degradation_reasons: The message for each text in the `degraded` column.
    """
    is_backtest = "actual" in table
    history_as_of = history.slice_as_of(int(schedule.issue_times[0]))
    # The gaps at a backtest's first issue time are not representative of its other issue times.
    gaps = (
        {}
        if is_backtest
        else history_as_of.find_weather_gaps(
            schedule.issue_times, schedule.first_intervals, schedule.stop_intervals
        )
    )
    lacks_future_weather = bool(gaps) and all(is_missing.all() for is_missing in gaps.values())
    cleaning_time = history.as_of if is_backtest else int(schedule.issue_times[-1])
    messages = [
        *history.messages,
        *history.calendar.get_messages(table["time"].min().date(), table["time"].max().date()),
        *get_cleaning_messages(history, cleaning_time),
        *get_weather_messages(history_as_of, lacks_future_weather),
    ]
    if "fault" in table:
        flagged_count = int((table["fault"] != "").sum())
        messages.append(Message("forecasting.cleaning.unscored_rows", count=flagged_count))
    if (table["degraded"] != "").any():
        messages.append(_describe_degraded_rows(table["degraded"], degradation_reasons))
    ended_names = [name for name, is_missing in gaps.items() if is_missing[-1]]
    return messages + _get_weather_end_messages(history_as_of, ended_names)


def get_cleaning_messages(history: History, as_of: int) -> list[Message]:
    """Describe the unit changes, the last level shift and the flagged values known at `as_of`."""
    if (cleaner := history.cleaner) is None:
        return [Message("forecasting.cleaning.disabled")]
    clock, cutoff = history.clock, history.get_load_cutoff(as_of)
    messages = []
    for change in cleaner.get_unit_changes(cutoff):
        change_time = clock.get_interval_start(cleaner.first_interval + change.reading_index)
        messages.append(
            Message(
                "forecasting.unit_change",
                Severity.WARNING,
                time=clock.format_time(change_time),
                factor=float(change.factor),
            )
        )
    if len(shift_intervals := cleaner.get_level_shifts(cutoff)):
        shift_time = clock.format_time(clock.get_interval_start(int(shift_intervals[-1])))
        messages.append(
            Message("forecasting.cleaning.level_shift", Severity.WARNING, time=shift_time)
        )
    messages += cleaner.get_weather_warnings(as_of)
    for column, faults in cleaner.build_fault_table(as_of).groupby("column", sort=False):
        messages.append(_describe_flagged_values(str(column), faults))
    return messages or [Message("forecasting.cleaning.no_faults")]


def get_weather_messages(history: History, lacks_future_weather: bool = False) -> list[Message]:
    """Describe the limitations of the covariates of `history`, a slice as of an issue time.

    `lacks_future_weather` means that no covariate has a value in the forecast period, so observed
    weather is not being used as a weather forecast.
    """
    messages = []
    if history.weather_basis is WeatherBasis.OBSERVED and not lacks_future_weather:
        messages.append(Message("forecasting.weather.observed_as_forecast"))
    clock = history.clock
    recent_times = clock.get_interval_start(history.reading_intervals[-RECENT_DAYS * clock.slots :])
    for covariate in history.covariates:
        name = covariate.name
        available_days, archived_days = (
            np.isfinite(source.interpolate_as_of(history.as_of, recent_times)).sum()
            * clock.step
            / DAY
            for source in (covariate, covariate.forecast)
        )
        required_archive_days = min(MIN_FORECAST_ARCHIVE_DAYS, available_days - 1)
        if available_days < MIN_WEATHER_DAYS:
            messages.append(
                Message("forecasting.weather.few_recent_values", Severity.WARNING, name=name)
            )
        elif len(covariate.forecast.value) and archived_days < required_archive_days:
            messages.append(Message("forecasting.weather.few_past_forecasts", name=name))
    return messages


def get_conversion_messages(history: History) -> list[Message]:
    """Return the reader's messages, and warn of the weather that a converted table omits."""
    messages = list(history.messages)
    if names := tuple(
        covariate.name for covariate in history.covariates if not covariate.forecast.is_always_known
    ):
        messages.append(
            Message("forecasting.conversion.omitted_forecasts", Severity.WARNING, names=names)
        )
    clock, last_time = history.clock, _find_last_value_time(history.covariates)
    load_end = clock.get_interval_start(history.first_interval + len(history.values))
    if last_time is not None and last_time >= load_end:
        messages.append(
            Message(
                "forecasting.conversion.omitted_future_weather",
                Severity.WARNING,
                time=clock.format_time(last_time),
            )
        )
    return messages


def is_stale_warning(message: Message) -> bool:
    """Return whether `message` warns that the forecast period has already begun."""
    code = remove_labels(message).code
    return code in ("forecasting.stale_issue_time", "forecasting.stale_readings")


def is_lost_feed_warning(message: Message) -> bool:
    """Return whether `message` warns of no valid reading for over `MAX_OUTAGE_DAYS`."""
    return remove_labels(message).code == "forecasting.lost_feed"


def is_unit_change_warning(message: Message) -> bool:
    """Return whether `message` warns that the unit of the load changed."""
    return remove_labels(message).code == "forecasting.unit_change"


def _describe_degraded_rows(column: pd.Series, reasons: Mapping[str, Message]) -> Message:
    """Count the non-empty values of a `degraded` column, and name the most frequent one."""
    counts = column[column != ""].value_counts()
    reason = reasons[counts.index[0]]
    if len(counts) > 1:
        reason = Message("forecasting.degradation.with_other_reasons", reason=reason)
    return Message(
        "forecasting.degraded",
        Severity.WARNING,
        count=int(counts.sum()),
        row_count=len(column),
        reason=reason,
    )


def _describe_flagged_values(column: str, faults: pd.DataFrame) -> Message:
    """Summarize `faults`, the rows of the fault table for the load or for one covariate."""
    fault_counts = tuple(
        Message("forecasting.cleaning.fault_count", fault=describe_fault(str(name)), count=count)
        for name, count in faults["fault"].value_counts().items()
    )
    latest_fault = faults.iloc[faults["time"].argmax()]
    summary = Message(
        "forecasting.cleaning.flagged_values",
        count=len(faults),
        column=Message("forecasting.cleaning.load") if column == "load" else column,
        fault_counts=fault_counts,
        value=float(latest_fault["value"]),
        time=f"{latest_fault['time']:%Y-%m-%d %H:%M}",
    )
    if column != "load" and len(faults) >= MIN_UNIT_MISMATCH_COUNT:
        return Message("forecasting.cleaning.unit_mismatch", Severity.WARNING, summary=summary)
    return summary


def _get_weather_end_messages(history_as_of: History, names: Sequence[str]) -> list[Message]:
    """Report the last value of the covariates in `names`, which end before the forecast does."""
    covariates = [covariate for covariate in history_as_of.covariates if covariate.name in names]
    if (last_time := _find_last_value_time(covariates)) is None:
        return []
    return [
        Message(
            "forecasting.weather.ends_early",
            Severity.WARNING,
            names=tuple(names),
            time=history_as_of.clock.format_time(last_time),
        )
    ]


def _find_last_value_time(covariates: Sequence[Covariate]) -> int | None:
    """Return the latest start time of an observed or forecast value, or None if there is none."""
    return max(
        (
            int(vintages.start.max())
            for covariate in covariates
            for vintages in (covariate.observed, covariate.forecast)
            if len(vintages.start)
        ),
        default=None,
    )
