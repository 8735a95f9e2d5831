"""Validates a study's options, and runs the module of its paper."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module

import numpy as np

from loadahead.data.actuals import get_scorable_load
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, parse_day_number
from loadahead.errors import InputError
from loadahead.forecasting.diagnostics import get_cleaning_messages, get_weather_messages
from loadahead.forecasting.forecast_table import ProgressCallback
from loadahead.messages import Message, Severity
from loadahead.options import check_seed
from loadahead.studies.experiment import Experiment
from loadahead.studies.periods import (
    END_NAME,
    START_NAME,
    Period,
    PeriodBounds,
    list_candidate_periods,
)
from loadahead.studies.study_result import StudyResult

# Each is a module of this package that defines `TRAIN_DAYS`, `TEST_DAYS`, `select_default_periods`
# and `replicate_paper`.
PAPERS = ("sun", "yuan", "mu")
MAX_SEED_COUNT = 100


def check_study(paper: str, period_bounds: Sequence[PeriodBounds], seeds: range) -> None:
    """Raise `InputError` for options that are invalid regardless of the history."""
    if paper not in PAPERS:
        raise InputError(Message("studies.error.unknown_paper", name=repr(paper), choices=PAPERS))
    if not 1 <= len(seeds) <= MAX_SEED_COUNT:
        raise InputError(Message("studies.error.seed_count", maximum=MAX_SEED_COUNT))
    check_seed(seeds[0])
    for start, end in period_bounds:
        if parse_day_number(start, START_NAME) > parse_day_number(end or start, END_NAME):
            raise InputError(
                Message("studies.error.reversed_period", start=str(start), end=str(end))
            )


def run_study(
    paper: str,
    history: History,
    period_bounds: Sequence[PeriodBounds],
    training_duration: Duration | None,
    seeds: range,
    settings: Mapping[str, object],
    progress: ProgressCallback | None,
) -> StudyResult:
    """Replicate the experiments of `paper`, one of `PAPERS`, on `history`.

    Empty `period_bounds`, or a `training_duration` of None, select the paper's defaults.
    `Experiment` describes the other parameters.
    """
    check_study(paper, period_bounds, seeds)
    module = import_module(f"loadahead.studies.{paper}")
    training_duration = training_duration or Duration(module.TRAIN_DAYS * DAY, is_whole_days=True)
    periods = [
        Period.from_dates(start, end, module.TEST_DAYS, history) for start, end in period_bounds
    ]
    if len({period.first for period in periods}) < len(periods):
        raise InputError(Message("studies.error.duplicate_period"))
    if not periods:
        train_days = training_duration.seconds // DAY
        candidates = list_candidate_periods(history, module.TEST_DAYS, train_days)
        periods = module.select_default_periods(history, candidates)
    experiment = Experiment(history, periods, training_duration, seeds, settings, progress)
    for period in periods:
        _check_period_data(experiment, period)
    result = module.replicate_paper(experiment)
    return replace(result, messages=(*_iterate_data_messages(experiment), *result.messages))


def _check_period_data(experiment: Experiment, period: Period) -> None:
    """Raise `InputError` if the training load is constant, or `period` has no valid reading."""
    training_load, history = experiment.get_training_history(period).values, experiment.history
    if np.nanmin(training_load) == np.nanmax(training_load):
        raise InputError(Message("studies.error.constant_load", period=period.message))
    if np.isnan(get_scorable_load(history, period.get_intervals(history))).all():
        raise InputError(Message("studies.error.empty_period", period=period.message))


def _iterate_data_messages(experiment: Experiment) -> Iterator[Message]:
    """Yield the messages on reading, calendar, cleaning, weather and missing test readings."""
    history, periods = experiment.history, experiment.periods
    first_date = min(period.first for period in periods).date()
    last_date = max(period.last for period in periods).date()
    yield from history.messages
    yield from history.calendar.get_messages(first_date, last_date)
    yield from get_cleaning_messages(history, history.as_of)
    yield from get_weather_messages(experiment.get_training_history(periods[0]))
    for period in periods:
        is_missing = np.isnan(get_scorable_load(history, period.get_intervals(history)))
        if is_missing.any():
            yield Message(
                "studies.missing_readings",
                Severity.WARNING,
                period=period.message,
                count=int(is_missing.sum()),
                total=len(is_missing),
            )
