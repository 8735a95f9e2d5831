"""Attribution of a forecast's difference from a reference day to weather, calendar and level."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from loadahead.analysis.additive_effects import estimate_additive_effects
from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.arrays import Floats, Ints, coalesce_arrays
from loadahead.data.covariates import Covariate, CovariateVintages
from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import DAY, to_naive_timestamps
from loadahead.errors import InputError
from loadahead.forecasting.rolling_origin import Prediction, validate_prediction
from loadahead.messages import Message
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.protocol import Task, get_capabilities
from loadahead.parallel.threads import limit_blas_threads

ATTRIBUTION_COMPONENTS = ("weather", "calendar", "level")
# Three years contain each season and holiday a few times, and still reflect the current customers.
ANALYSIS_WINDOW_DAYS = 1130


@dataclass(frozen=True, eq=False)
class Attribution:
    """A forecast, decomposed into a reference day's load and three additive components.

    Attributes:
        reference: The day whose load is in the column `reference`.
        table: At every `time`, `reference + weather + calendar + level = forecast`.
        weights: A row for each date and a column for each ensemble member. A model that is not an
            ensemble is its own only member.
        unit: The unit of the load.
        step: The length of an interval, in seconds.
        label_offset: The seconds from `time`, an interval's start, to the time shown in reports.
    """

    reference: date
    table: pd.DataFrame
    weights: pd.DataFrame
    unit: str | None
    step: int
    label_offset: int = 0


def compute_attribution(
    model_name: str,
    prediction: Prediction,
    history: History,
    reference_day: int,
    skipped_interval_count: int = 0,
) -> Attribution:
    """Decompose the difference between `prediction` and the load on `reference_day`.

    The weather component is the model's own response to the reference day's weather, plus the
    remaining additive weather effect. The calendar component is the additive calendar effect, and
    the level is the remainder.

    Args:
        model_name: The column name in `weights` if the model is not an ensemble.
        prediction: The forecast to decompose.
        history: All data as of the issue time. The `train` option may have given the model less.
        reference_day: A local day, counted from 1970-01-01.
        skipped_interval_count: The number of leading intervals to omit.
    """
    clock = history.clock
    task = replace(
        prediction.task, first_interval=prediction.task.first_interval + skipped_interval_count
    )
    reference_date = to_naive_timestamps(np.array([reference_day * DAY]))[0].date()
    target_days, slots = np.divmod(
        clock.to_local_slots(np.arange(task.first_interval, task.stop_interval)), clock.slots
    )
    window_days = max(ANALYSIS_WINDOW_DAYS, int(target_days[0]) - reference_day + 2)
    daily_matrix = DailyMatrix.from_history(history, window_days)
    reference_load = _get_reference_load(daily_matrix, reference_day, reference_date)[slots]

    # The counterfactual is the forecast under the reference day's weather.
    forecast = counterfactual = prediction.select_quantiles([0.5])[skipped_interval_count:, 0]
    if any(not covariate.is_past_only for covariate in history.covariates):
        history = _substitute_future_weather(history, reference_day)
        counterfactual = _predict_counterfactual(prediction, history.covariates, task)

    series = ScaledSeries.from_history(history, window_days)
    day_numbers = np.append(reference_day, np.unique(target_days))
    with limit_blas_threads():
        effect_changes = {
            name: effect[1:][target_days - target_days[0], slots] - effect[0, slots]
            for name, effect in estimate_additive_effects(series, day_numbers).items()
        }
    scaled_reference = series.transform.transform(reference_load)
    with_calendar = series.transform.inverse_transform(
        scaled_reference + effect_changes["calendar"]
    )
    # The remaining weather effect comes from the preceding days, such as heat stored in buildings.
    with_calendar_and_weather = series.transform.inverse_transform(
        scaled_reference + effect_changes["calendar"] + effect_changes["weather"]
    )
    table = pd.DataFrame(
        {
            "time": task.times,
            "reference": reference_load,
            "weather": forecast - counterfactual + with_calendar_and_weather - with_calendar,
            "calendar": with_calendar - reference_load,
            "level": counterfactual - with_calendar_and_weather,
            "forecast": forecast,
        }
    )
    member_weights = prediction.details.weights or {
        model_name: np.ones(skipped_interval_count + len(reference_load))
    }
    interval_weights = pd.DataFrame(member_weights)[skipped_interval_count:]
    daily_weights = interval_weights.groupby(pd.Index(task.times.date, name="date")).mean()
    return Attribution(
        reference_date, table, daily_weights, history.unit, clock.step, get_label_offset(history)
    )


def get_weather_on_day(
    history: History, covariate: Covariate, day_number: int, epoch_seconds: Ints
) -> Floats:
    """Return `covariate` on the day `day_number`, at the local times of day of `epoch_seconds`."""
    shifted_seconds = history.clock.localize_seconds(
        day_number * DAY + history.clock.to_local_seconds(epoch_seconds) % DAY
    )
    if not len(shifted_seconds):
        return np.empty(0)
    return covariate.interpolate_as_of(history.as_of, shifted_seconds)


def _get_reference_load(matrix: DailyMatrix, day_number: int, reference_date: date) -> Floats:
    """Return the day's load by slot, interpolated over short gaps and a skipped DST hour."""
    if day_number not in matrix.day_numbers[matrix.is_complete_day]:
        raise InputError(Message("analysis.incomplete_reference_day", date=str(reference_date)))
    load = pd.Series(matrix.loads[day_number - matrix.day_numbers[0]])
    return load.interpolate(limit_direction="both").to_numpy()


def _predict_counterfactual(
    prediction: Prediction, covariates: tuple[Covariate, ...], task: Task
) -> Floats:
    """Return the medians for `task`, predicted from the same state with other `covariates`.

    A model that does not support partial tasks is given its original task.
    """
    model, interval_count = prediction.model, task.stop_interval - task.first_interval
    if get_capabilities(model).supports_partial_tasks:
        task = replace(task, quantiles=(0.5,))
    else:
        task = replace(prediction.task, first_interval=task.clock.find_interval(task.issue_time))
    state = model.update(prediction.state, replace(prediction.history_as_of, covariates=covariates))
    quantiles = validate_prediction(model.predict(state, task), task)
    return quantiles[-interval_count:, task.quantiles.index(0.5)]


def _substitute_future_weather(history: History, day_number: int) -> History:
    """Replace the covariates from `history.as_of` onward by those of the day `day_number`.

    Only the values change, and not the times at which they become available.
    """

    def substitute_values(covariate: Covariate, vintages: CovariateVintages) -> CovariateVintages:
        is_future, values = vintages.start >= history.as_of, vintages.value.copy()
        substitutes = get_weather_on_day(history, covariate, day_number, vintages.start[is_future])
        values[is_future] = coalesce_arrays(substitutes, values[is_future])
        return replace(vintages, value=values)

    def substitute_covariate(covariate: Covariate) -> Covariate:
        observed = substitute_values(covariate, covariate.observed)
        forecast = substitute_values(covariate, covariate.forecast)
        if not observed.is_always_known:
            # Add the values as observations, or the model would apply its forecast bias correction.
            _, rows = np.unique(forecast.start, return_index=True)
            future_rows = rows[forecast.start[rows] >= history.as_of]
            observed = observed.append_vintage(forecast.select_rows(future_rows), history.as_of)
        return replace(covariate, observed=observed, forecast=forecast)

    return replace(history, covariates=tuple(map(substitute_covariate, history.covariates)))
