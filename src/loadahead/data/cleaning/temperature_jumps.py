"""Classification of an abrupt change of temperature as weather, a change of unit or a fault."""

from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.cleaning.temperature_reference import Prediction, TemperatureReference
from loadahead.data.covariates import MAX_INTERPOLATION_GAP_SECONDS, MIN_DAY_SECONDS
from loadahead.data.time_grid import DAY
from loadahead.data.weather_units import CELSIUS, FAHRENHEIT, UNITS_BY_KIND, UnitConversion

CONVERSIONS = tuple(
    UnitConversion("temperature", *units) for units in permutations(UNITS_BY_KIND["temperature"], 2)
)
# The following temperature differences are in Celsius.
# The change of the sharpest weather fronts in one step.
MAX_FRONT_DEGREES = 15
# The same between an observation and a forecast, which adds the forecast's error.
MAX_FORECAST_STEP_DEGREES = 20
# A smaller change is never attributed to a unit. Above -22 °C, Fahrenheit differs by more.
MIN_UNIT_CHANGE_DEGREES = 8
# An invalid jump must exceed this multiple of the typical change.
THRESHOLD_FACTOR = 4
# The lower the median of a short history, the less probable it is to be in Fahrenheit. These are
# medians, and the further evidence that a conversion to Fahrenheit requires at each.
FAHRENHEIT_LEVELS, FAHRENHEIT_PENALTIES = (5, 15, 22), (9, 4, 0)
# The 90th percentile of the absolute error is about this multiple of the scale of its distribution.
QUANTILE_TO_SCALE = 1.8
# The weight of the mean of a forecast beside its first value, with which it is correlated.
MEAN_WEIGHT = 0.5


class ErrorModel(NamedTuple):
    """Student's t distribution for the error of a prediction.

    Attributes:
        degrees_of_freedom: The fewer, the heavier the tails.
        min_typical_error: A lower bound on the 90th percentile of the absolute error.
        max_converted_error: The largest error of a converted value, in typical errors.
    """

    degrees_of_freedom: int
    min_typical_error: float
    max_converted_error: float = np.inf

    def compute_log_density(self, error: float) -> float:
        """Return the log-density of `error`, which is in typical errors, up to a constant."""
        freedom = self.degrees_of_freedom
        return float(-(freedom + 1) / 2 * np.log1p((QUANTILE_TO_SCALE * error) ** 2 / freedom))


# Fronts give the change in one step heavy tails. The change of a daily mean is nearly normal.
STEP_ERROR, FORECAST_STEP_ERROR = ErrorModel(4, 2, 4), ErrorModel(4, 3.5, 4)
DAILY_ERROR = ErrorModel(30, 5.5, 2.5)
# The first value after a gap that is too long to interpolate, and at most a day.
GAP_ERROR = ErrorModel(4, 4.5, 4)
# The departure of any temperature from the median of its month.
CLIMATE_ERROR = ErrorModel(30, 7, 2)
# The logarithm of a day's variability relative to its month's.
VARIABILITY_ERROR = ErrorModel(4, 0.7)


@dataclass(frozen=True)
class TemperatureJump:
    """New values, and what their reference predicts for them.

    Attributes:
        reference: The accepted values.
        predictions: The prediction for the first value or for the mean, or both in that order,
            each with the distribution of its error.
        is_step: Whether the first value directly continues the reference.
        variability_ratio: The variability of the raw values relative to the reference's, or NaN.
    """

    reference: TemperatureReference
    predictions: tuple[tuple[Prediction, ErrorModel], ...]
    is_step: bool = False
    variability_ratio: float = np.nan

    @classmethod
    def from_block(
        cls, reference: TemperatureReference, times: Ints, values: Floats, is_run_start: bool
    ) -> Self:
        """Compare `values`, at the ascending `times`, with `reference`.

        `is_run_start` means that the reference is from another source, as observations are for a
        forecast. Otherwise, a direct continuation is judged by its first value alone.
        """
        gap = int(times[0] - reference.times[-1])
        is_near = 0 < gap <= DAY and not reference.is_daily
        is_step = is_near and gap <= MAX_INTERPOLATION_GAP_SECONDS
        predictions, ratio = [], np.nan
        if is_near:
            step_model = FORECAST_STEP_ERROR if is_run_start else STEP_ERROR
            model = step_model if is_step else GAP_ERROR
            predictions.append((reference.predict_value(int(times[0]), values[0]), model))
        if is_run_start or not is_step:
            predictions.append((reference.predict_mean(times, values), DAILY_ERROR))
            if times[-1] - times[0] >= DAY / 2 and not reference.is_daily:
                ratio = reference.compute_variability_ratio(times, values)
        return cls(reference, tuple(predictions), is_step, ratio)

    @classmethod
    def from_level(cls, reference: TemperatureReference, values: Floats) -> Self:
        """Compare the median of `values` with that of `reference`, regardless of its last days."""
        level = reference.quantiles[1]
        return cls(reference, ((Prediction(np.median(values), level, level, 0), CLIMATE_ERROR),))

    @property
    def prediction(self) -> Prediction:
        """The most precise of `predictions`."""
        return self.predictions[0][0]

    def find_alternative(
        self, current: UnitConversion | None
    ) -> tuple[UnitConversion | None, float]:
        """Return the conversion, or None for none, that best replaces `current`, and its evidence.

        The evidence is -inf if no alternative fits. A reference of under a day supports none.
        """
        is_small_change = (
            len(self.predictions) == 1 and self.compute_change(current) < MIN_UNIT_CHANGE_DEGREES
        )
        if is_small_change or (not current and self.reference.span_seconds < MIN_DAY_SECONDS):
            return current, -np.inf
        targets = (current.target,) if current else self.reference.possible_units
        scores = {
            conversion: self.compute_evidence(conversion, current) - self._get_penalty(conversion)
            for conversion in (None, *(item for item in CONVERSIONS if item.target in targets))
            if conversion != current and self._is_plausible(conversion)
        }
        return max(scores.items(), key=lambda item: item[1], default=(current, -np.inf))

    def compute_evidence(
        self, conversion: UnitConversion | None, current: UnitConversion | None
    ) -> float:
        """Return the logarithm of the likelihood ratio of `conversion` to `current`."""
        return self._compute_log_likelihood(conversion) - self._compute_log_likelihood(current)

    def is_out_of_range(self, conversion: UnitConversion | None) -> bool:
        """Return whether the converted value is far outside the reference's range."""
        value = convert_temperatures(np.array(self.prediction.value), conversion)
        return not self.reference.is_in_range(value, 0.5)

    def exceeds_weather(self, conversion: UnitConversion | None, max_degrees: float) -> bool:
        """Return whether the change exceeds `max_degrees` and any usual or seasonal change."""
        threshold = max(max_degrees, THRESHOLD_FACTOR * self.prediction.typical_change)
        change = self.compute_change(conversion)
        return change > threshold + 2 * self.reference.seasonal_change

    def compute_change(self, conversion: UnitConversion | None) -> float:
        """Return the distance from `prediction.last` after `conversion`, in Celsius."""
        value = float(convert_temperatures(np.array(self.prediction.value), conversion))
        return abs(value - self.prediction.last) / self.reference.degree_size

    def _compute_error(
        self, prediction: Prediction, model: ErrorModel, conversion: UnitConversion | None
    ) -> float:
        """Return the error of `prediction` after `conversion`, in typical errors."""
        typical_error = max(prediction.typical_change, model.min_typical_error)
        typical_error += self.reference.seasonal_change
        error = float(convert_temperatures(np.array(prediction.value), conversion))
        return (error - prediction.expected) / self.reference.degree_size / typical_error

    def _is_plausible(self, conversion: UnitConversion | None) -> bool:
        prediction, model = self.predictions[0]
        return abs(self._compute_error(prediction, model, conversion)) <= model.max_converted_error

    def _compute_log_likelihood(self, conversion: UnitConversion | None) -> float:
        """Return the log-density of the raw values under `conversion`, up to a constant."""
        log_scale = float(np.log(np.ptp(convert_temperatures(np.arange(2.0), conversion))))
        total = log_scale + sum(
            weight * model.compute_log_density(self._compute_error(prediction, model, conversion))
            for (prediction, model), weight in zip(self.predictions, (1, MEAN_WEIGHT), strict=False)
        )
        if np.isfinite(self.variability_ratio):
            error = np.log(self.variability_ratio) + log_scale
            total += VARIABILITY_ERROR.compute_log_density(
                error / VARIABILITY_ERROR.min_typical_error
            )
        return total

    def _get_penalty(self, conversion: UnitConversion | None) -> float:
        """Return the evidence against the reference being in the target unit of `conversion`."""
        reference = self.reference
        if conversion and conversion.target == FAHRENHEIT and CELSIUS in reference.possible_units:
            return float(np.interp(reference.quantiles[1], FAHRENHEIT_LEVELS, FAHRENHEIT_PENALTIES))
        return 0


def convert_temperatures(values: Floats, conversion: UnitConversion | None) -> Floats:
    """Return `values` after `conversion`, or unchanged if that is None."""
    return conversion.convert_values(values) if conversion else values


def detect_jumps(previous: Floats, values: Floats) -> Bools:
    """Mask the `values` whose change from `previous` may be a fault or a change of unit."""
    changes = np.abs(values - previous)
    is_jump = changes > MAX_FRONT_DEGREES
    rows = np.flatnonzero(changes > MIN_UNIT_CHANGE_DEGREES)
    for conversion in CONVERSIONS if len(rows) else ():
        converted = conversion.convert_values(values[rows])
        is_jump[rows] |= np.abs(converted - previous[rows]) < changes[rows]
    return is_jump
