"""Tracking the unit and the validity of temperatures through one run.

A *run* is a sequence of samples in time order: the observations, or one forecast vintage. Its first
values are compared with a reference, and each later jump with the values accepted before it. The
outcome applies until the next jump, or until later values contradict it.
"""

from typing import NamedTuple

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.cleaning.temperature_jumps import (
    MAX_FORECAST_STEP_DEGREES,
    MAX_FRONT_DEGREES,
    TemperatureJump,
    convert_temperatures,
    detect_jumps,
)
from loadahead.data.cleaning.temperature_reference import (
    MIN_REFERENCE_SAMPLES,
    TemperatureReference,
)
from loadahead.data.cleaning.weather_corrections import Correction
from loadahead.data.covariates import ALWAYS_KNOWN, MIN_DAY_SECONDS, CovariateVintages
from loadahead.data.time_grid import DAY
from loadahead.data.weather_units import UnitConversion

# Evidence for another unit is the logarithm of a likelihood ratio. This much makes it likely: it
# ends a conversion, and excludes a forecast.
LIKELY_EVIDENCE = 2
# This much starts a conversion after a single step.
STEP_EVIDENCE = 4
# From one day to the next, a record cold snap can resemble another unit. This much excludes a day.
DOUBTFUL_EVIDENCE = 5
# This much converts a forecast, or ends a conversion that no jump has ended.
STRONG_EVIDENCE = 9
# This multiple of a converted feed's prior evidence must be outweighed to use its values as given.
FEED_WEIGHT = 4
# Excluded values are converted once their evidence, summed over days, reaches this.
CUMULATIVE_EVIDENCE = 20
# The evidence at the start of a run is its values of this period.
MAX_BLOCK_SECONDS = 7 * DAY
# Each day, a conversion is tested on its values of this period.
REVIEW_SECONDS = 14 * DAY
# Excluded values are accepted once they have lasted as long as their reference, or this long.
MAX_EXCLUSION_SECONDS = 7 * DAY

type TimedValues = tuple[Ints, Floats]


class FeedState(NamedTuple):
    """What earlier runs from the same source imply for the next.

    Attributes:
        conversion: The conversion that they needed, or None.
        evidence: The prior evidence that the next run is in the same unit.
        excluded_since: The epoch seconds since which all their values were excluded, or None.
    """

    conversion: UnitConversion | None = None
    evidence: float = 0
    excluded_since: int | None = None


class RunTracker:
    """Evaluates one run.

    Attributes:
        run: The raw samples.
        earlier: The reference for the first sample, in the covariate's unit.
        unit: The covariate's unit, if it is stated.
        feed: The state before the first sample.
        conversion: The conversion in effect, or None.
    """

    def __init__(
        self, run: CovariateVintages, earlier: TimedValues, unit: str | None, feed: FeedState
    ) -> None:
        self.run, self.earlier, self.unit, self.feed = run, earlier, unit, feed
        self.conversion = feed.conversion
        self._values = np.full(len(run.value), np.nan)
        is_jump = detect_jumps(run.value[:-1], run.value[1:])
        self._jumps = np.append(np.flatnonzero(is_jump) + 1, len(run.value))
        self._arrival_times = np.where(run.known_at == ALWAYS_KNOWN, run.start, run.known_at)
        # The index at which `conversion` began.
        self._conversion_start = 0
        # The first arrival time of the current excluded values.
        self._excluded_since = feed.excluded_since
        # Their evidence for another unit, and the time of the last value that added to it.
        self._pending_evidence, self._pending_time = 0.0, 0

    def track_run(self) -> Correction:
        """Evaluate all samples."""
        conversions, start = [], 0
        while start < len(self._values):
            stop = self._evaluate_from(start)
            if self.conversion:
                if (end := self._find_contradiction(start, stop)) < stop:
                    self._values[end:stop] = self.run.value[end:stop]
                if end > start:
                    conversions.append((slice(start, end), self.conversion))
                if end < stop:
                    self.conversion = None
            start = stop
        return Correction(self.run, self._values, conversions)

    def _evaluate_from(self, start: int) -> int:
        """Evaluate the samples from index `start`, and return the index of the next evaluation."""
        run = self.run
        stop = int(self._jumps[np.searchsorted(self._jumps, start, side="right")])
        history = self._get_history(start)
        if len(history[0]) < MIN_REFERENCE_SAMPLES:
            return stop if self._is_initial_outlier(start, stop) else self._accept_rows(start, stop)
        reference = TemperatureReference.from_history(*history, self.unit, int(run.start[start]))
        if self._is_persistent(start, reference):
            return self._accept_rows(start, stop)
        # Only the samples that became known together with the first one are evidence.
        known_stop = int(np.searchsorted(run.known_at, run.known_at[start], side="right"))
        end_time = run.start[start] + (MIN_DAY_SECONDS if start else MAX_BLOCK_SECONDS)
        block_stop = min(stop, int(np.searchsorted(run.start, end_time, side="right")))
        block = slice(start, min(block_stop, known_stop))
        jump = TemperatureJump.from_block(reference, run.start[block], run.value[block], not start)
        conversion, evidence = jump.find_alternative(self.conversion)
        if evidence > self._get_threshold(jump, conversion, start):
            if not self._is_confirmed(jump, conversion, evidence, block):
                return self._exclude_rows(start, block.stop)
            self.conversion, self._conversion_start = conversion, start
        elif self._is_fault(jump, start, stop, known_stop):
            self._pending_evidence = 0
            following = convert_temperatures(run.value[start + 1 : block_stop], self.conversion)
            # A long exclusion is evaluated daily, and one against a short reference at each value.
            is_due = run.start[start + 1 : block_stop] - run.start[start] > reference.span_seconds
            is_next = np.append(reference.is_in_range(following) | is_due, True)
            return self._exclude_rows(start, start + 1 + int(np.argmax(is_next)))
        return self._accept_rows(start, stop)

    def _accept_rows(self, start: int, stop: int) -> int:
        """Accept the samples from index `start` to `stop` in the current unit; return `stop`."""
        self._values[start:stop] = convert_temperatures(self.run.value[start:stop], self.conversion)
        self._excluded_since, self._pending_evidence = None, 0
        return stop

    def _exclude_rows(self, start: int, stop: int) -> int:
        """Exclude the samples from index `start` to `stop`; return `stop`."""
        if self._excluded_since is None:
            self._excluded_since = int(self._arrival_times[start])
        return stop

    def _get_history(self, index: int) -> TimedValues:
        """Join `earlier` and the values accepted before `index`."""
        rows = np.flatnonzero(np.isfinite(self._values[:index]))
        times, values = self.earlier
        if len(rows):
            count = np.searchsorted(times, self.run.start[rows[0]])
            times = np.append(times[:count], self.run.start[rows])
            values = np.append(values[:count], self._values[rows])
        return times, values

    def _get_threshold(
        self, jump: TemperatureJump, conversion: UnitConversion | None, start: int
    ) -> float:
        """Return the evidence for `conversion` above which the current unit is in doubt."""
        if not start:
            # A forecast is not converted in a unit that is the less likely one.
            return self.feed.evidence + (LIKELY_EVIDENCE if conversion else 0)
        if self._pending_evidence or not conversion:
            return LIKELY_EVIDENCE
        return STEP_EVIDENCE if jump.is_step else DOUBTFUL_EVIDENCE

    def _is_confirmed(
        self,
        jump: TemperatureJump,
        conversion: UnitConversion | None,
        evidence: float,
        block: slice,
    ) -> bool:
        """Record the `evidence` of `block`, and return whether `conversion` is now evident."""
        start, is_pending = block.start, self._pending_evidence > 0
        if not conversion:
            return bool(start or evidence > LIKELY_EVIDENCE + FEED_WEIGHT * self.feed.evidence)
        # The values of one day are not independent, so together they count once.
        time = int(self.run.start[start])
        weight = min((time - self._pending_time) / DAY, 1) if is_pending else 1
        self._pending_evidence += weight * evidence
        self._pending_time = time
        values = self.run.value[start - is_pending : block.stop]
        # A single fault or a stuck sensor may resemble another unit, but does not vary.
        has_variation = bool(np.ptp(values) > 0)
        if not start:
            is_weather = has_variation or (self.run.is_daily and values[0] != 0)
            # Over more than one step, a front can make the same change as another unit.
            is_beyond_front = jump.is_step or (
                jump.compute_change(self.conversion) > MAX_FORECAST_STEP_DEGREES
            )
            return bool(is_weather and is_beyond_front and evidence > STRONG_EVIDENCE)
        min_evidence = STEP_EVIDENCE if jump.is_step else CUMULATIVE_EVIDENCE
        return has_variation and self._pending_evidence > min_evidence

    def _find_contradiction(self, start: int, stop: int) -> int:
        """Return the index from `start` at which `conversion` is refuted, or else `stop`.

        Converted values agree with each other even if the conversion is wrong. They are therefore
        compared daily with those from before it, which the seasons bring back within a year.
        """
        times, history = self.run.start, self._get_history(self._conversion_start)
        if len(history[0]) < MIN_REFERENCE_SAMPLES or np.isnan(self._values[start]):
            return stop
        _, offsets = np.unique((times[start:stop] - times[start]) // DAY, return_index=True)
        # The first value of a run was judged on more evidence than its level.
        for index in start + offsets[int(not start) :]:
            first = np.searchsorted(times, times[index] - REVIEW_SECONDS)
            values = self.run.value[max(first, self._conversion_start) : index + 1]
            reference = TemperatureReference.from_history(*history, self.unit, int(times[index]))
            jump = TemperatureJump.from_level(reference, values)
            if jump.compute_evidence(None, self.conversion) > STRONG_EVIDENCE:
                return int(index)
        return stop

    def _is_persistent(self, start: int, reference: TemperatureReference) -> bool:
        """Return whether excluded values have outlasted `reference`, and change as weather does."""
        if self._excluded_since is None:
            return False
        duration = self._arrival_times[start] - self._excluded_since
        # These are the last values up to `start`, or the first ones of a forecast.
        count = MIN_REFERENCE_SAMPLES
        values = self.run.value[max(start + 1 - count, 0) : start + 1 if start else count]
        return bool(
            duration > min(reference.span_seconds, MAX_EXCLUSION_SECONDS)
            and (np.ptp(values) > 0 or len(values) == 1)
            and not detect_jumps(values[:-1], values[1:]).any()
        )

    def _is_fault(self, jump: TemperatureJump, start: int, stop: int, known_stop: int) -> bool:
        """Return whether `jump`, at index `start`, is no weather in the current unit."""
        if stop == start + 1 < known_stop and not self.run.is_daily:
            # A single value that the next one contradicts, as at the start of a forecast.
            value, following = convert_temperatures(
                self.run.value[start : stop + 1], self.conversion
            )
            expected = jump.prediction.expected
            is_spike = abs(value - following) > MAX_FRONT_DEGREES * jump.reference.degree_size
            if is_spike and abs(following - expected) < abs(value - expected) / 2:
                return True
        max_degrees = MAX_FRONT_DEGREES if start else MAX_FORECAST_STEP_DEGREES
        # A fault continues while it is out of range. Values in a doubtful unit are no such fault.
        is_continued = start > 0 and self._excluded_since is not None and not self._pending_evidence
        return jump.is_out_of_range(self.conversion) and (
            is_continued or jump.exceeds_weather(self.conversion, max_degrees)
        )

    def _is_initial_outlier(self, start: int, stop: int) -> bool:
        """Return whether a first sample with no reference is far from all that directly follow."""
        values = self.run.value[: MIN_REFERENCE_SAMPLES + 1]
        if start or stop > 1 or len(values) <= MIN_REFERENCE_SAMPLES:
            return False
        distance = np.abs(values[1:] - values[0]).min()
        return bool(distance > max(1.8 * MAX_FRONT_DEGREES, 2 * np.ptp(values[1:])))
