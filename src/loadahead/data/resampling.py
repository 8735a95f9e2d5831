"""Resampling of load readings with several steps, or with none, to one regular grid.

A reading covers the time from its timestamp to the next one, up to its step. Energy is divided
among the intervals that it overlaps, and power is averaged over them, weighted by time. Readings
whose timestamps mark interval ends are resampled in reversed time, where they mark starts.
"""

from dataclasses import dataclass, replace
from datetime import tzinfo
from math import lcm

import numpy as np

from loadahead.arrays import Floats, Ints, concatenate_ranges, round_significant
from loadahead.data.durations import describe_duration
from loadahead.data.regular_grid import (
    MAX_ISOLATED_READINGS,
    Observations,
    build_off_grid_error,
    build_step_error,
    check_time_span,
    compute_mode,
    sort_load_readings,
)
from loadahead.data.sampling import (
    MIN_RUN_LENGTH,
    Sampling,
    has_several_series,
    infer_sampling,
    omits_repeats,
)
from loadahead.data.step_changes import (
    MIN_RUN_SECONDS,
    Quantity,
    get_span,
    infer_quantity,
    reinterpret_lost_readings,
    split_runs,
)
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.messages import Message, Text

# A step that covers less of the time than this does not set the step of the whole series.
MIN_STEP_SHARE = 0.1
# The step of irregular readings, if at least half are closer than this. Otherwise it is an hour.
IRREGULAR_STEP = 15 * MINUTE
# The same bound for a register, whose increments are imprecise by the age of two readings.
MAX_REGISTER_GAP = 3 * MINUTE
# An irregular reading holds for this multiple of the 99th percentile of the gaps, up to a day.
HOLD_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Resampler:
    """The properties of one series that determine how its readings are resampled.

    Attributes:
        source: The name of its tables, for error messages.
        timezone: Its time zone, or None if it is timezone-naive.
        quantity: What it measures, or None if no unit is stated.
        is_end_labeled: Whether the timestamps mark interval ends.
        known_grid: The grid of the stored series, if any.
    """

    source: Text
    timezone: tzinfo | None
    quantity: Quantity | None
    is_end_labeled: bool
    known_grid: TimeGrid | None

    def resample(
        self, readings: Observations, blank_times: Ints
    ) -> tuple[TimeGrid, Observations, list[Message]]:
        """Resample `readings`, which have two or more distinct times.

        Args:
            readings: The readings, with their timestamps as written, to the second.
            blank_times: The times of rows without a value. Each ends an irregular reading.

        Returns:
            The grid, the value of each interval by its start, and notes on what was done.
        """
        sign = -1 if self.is_end_labeled else 1
        readings, sampling = self._classify(readings, sign)
        quantity = self.quantity or infer_quantity(readings, sampling)
        run_steps = sampling.steps
        sampling = reinterpret_lost_readings(readings, sampling, quantity)
        step, phase = self._select_grid(readings, sampling, sign)
        if quantity == Quantity.POWER:
            # Power at the grid's own step fills its intervals, even if readings were lost.
            sampling = replace(sampling, steps=np.where(run_steps == step, step, sampling.steps))
        if quantity is None:
            self._reject_unknown_quantity(sampling, step)
            quantity = Quantity.POWER
        messages = _describe_changes(readings, sampling, step, quantity, sign)

        is_used = (sampling.steps <= HOUR) & (~sampling.is_extra | (quantity == Quantity.ENERGY))
        rows = np.flatnonzero(is_used)
        rows = rows[np.argsort(sampling.times[rows], kind="stable")]
        readings, sampling = readings.select_rows(rows), sampling.select_rows(rows)
        blank_times = np.sort(sign * blank_times)
        durations = _measure_durations(readings, sampling, blank_times, step, phase, quantity)
        resampled = _aggregate(readings, sampling.times, durations, step, phase, quantity)
        if len(resampled.values) < (1 if self.known_grid else 2):
            raise InputError(Message("data.resampling.too_short", source=self.source))
        if self.is_end_labeled:
            resampled = replace(resampled, epoch_seconds=-resampled.epoch_seconds - step)
        return TimeGrid(step, sign * phase % step, self.timezone), resampled, messages

    def _classify(self, readings: Observations, sign: int) -> tuple[Observations, Sampling]:
        """Return the readings sorted by `sign * time` without duplicates, and their sampling."""
        order = np.argsort(readings.epoch_seconds, kind="stable")
        grid = TimeGrid(MINUTE, timezone=self.timezone)
        max_isolated_count = 0 if self.known_grid else MAX_ISOLATED_READINGS
        check_time_span(readings.select_rows(order), grid, max_isolated_count)
        order = order[::sign]
        readings = readings.select_rows(order)
        times, indices = np.unique(sign * readings.epoch_seconds, return_inverse=True)
        is_log = self.quantity in (Quantity.POWER, None) and omits_repeats(readings)
        sampling = infer_sampling(times, is_log)
        # This rejects two regular readings at one time.
        regular_rows = np.flatnonzero(sampling.steps[indices])
        sort_load_readings(readings.select_rows(regular_rows), self.timezone)
        irregular_rows = np.flatnonzero(sampling.steps[indices] == 0)
        if has_several_series(readings.select_rows(irregular_rows), order[irregular_rows]):
            message = Message("data.resampling.several_series", source=self.source)
            raise AmbiguousInputError(message, "series")
        # A log may have several states in one second, of which the last holds.
        readings = readings.select_rows(np.flatnonzero(np.diff(indices, append=len(times))))
        # Overlapping exports may repeat a reading with a timestamp that differs by seconds.
        is_repeat = (np.diff(times) < MINUTE) & (np.diff(readings.values) == 0)
        is_repeat = sampling.is_extra & (np.append(is_repeat, False) | np.append(False, is_repeat))
        return readings.select_rows(np.flatnonzero(~is_repeat)), sampling.select_rows(~is_repeat)

    def _select_grid(
        self, readings: Observations, sampling: Sampling, sign: int
    ) -> tuple[int, int]:
        """Return the step, and the phase of `sign * time`, of the resampled series."""
        times, steps = sampling.times, sampling.steps
        is_regular = (steps > 0) & (steps <= HOUR) & ~sampling.is_extra
        if grid := self.known_grid:
            phase = sign * grid.phase % grid.step
            is_off_grid = is_regular & ((times - phase) % np.gcd(steps, grid.step) != 0)
            # A logger's phase drifts, or changes when it restarts.
            is_off_grid &= not (readings.epoch_seconds % MINUTE).any()
            if len(times) <= MIN_RUN_LENGTH and not (is_regular & (steps < grid.step)).all():
                # So few rows do not show whether a time is imprecise or mistyped.
                errors = (sign * readings.epoch_seconds - phase + MINUTE // 2) % grid.step
                is_off_grid = errors >= MINUTE
            if is_off_grid.any():
                raise build_off_grid_error(readings, grid, int(is_off_grid.argmax()))
            return grid.step, phase

        gaps = np.diff(times)
        spacings = np.where(steps > 0, steps, np.append(gaps, gaps[-1:]))
        if (spacing := int(np.median(spacings))) > HOUR:
            raise build_step_error(spacing, self.source)
        irregular_seconds = np.minimum(gaps, HOUR)[steps[:-1] == 0].sum()
        candidates, counts = np.unique(steps[is_regular], return_counts=True)
        seconds = candidates * counts
        major_steps = candidates[seconds >= MIN_STEP_SHARE * (seconds.sum() + irregular_seconds)]
        if len(major_steps):
            step = lcm(*major_steps.tolist())
            step = step if step <= HOUR else int(major_steps.max())
        else:
            max_gap = MAX_REGISTER_GAP if self.quantity == Quantity.REGISTER else IRREGULAR_STEP
            step = IRREGULAR_STEP if np.median(gaps) <= max_gap else HOUR
        if step in major_steps:
            return step, compute_mode(times[is_regular & (steps == step)] % step)
        first_time = readings.epoch_seconds[:1]
        offset = TimeGrid(MINUTE, timezone=self.timezone).to_local_seconds(first_time) - first_time
        return step, int(-sign * offset[0] % step)

    def _reject_unknown_quantity(self, sampling: Sampling, step: int) -> None:
        """Raise if a lasting run has another step, so that its sums and its means would differ."""
        for run in split_runs(sampling):
            run_step = int(sampling.steps[run.start])
            is_lasting = get_span(sampling, run) >= MIN_RUN_SECONDS or self.known_grid
            if run_step < step and is_lasting:
                raise InputError(
                    Message(
                        "data.resampling.unknown_quantity",
                        source=self.source,
                        spacing=describe_duration(run_step),
                        step=describe_duration(step),
                    )
                )


def _measure_durations(
    readings: Observations,
    sampling: Sampling,
    blank_times: Ints,
    step: int,
    phase: int,
    quantity: Quantity,
) -> Ints:
    """Return the seconds that each reading covers, on a grid with `step` and `phase`."""
    times, is_irregular = sampling.times, sampling.steps == 0
    next_gaps, previous_gaps = np.diff(times, append=times[-1] + DAY), np.diff(times, prepend=0)
    durations = sampling.steps.copy()
    if quantity != Quantity.ENERGY:
        # A sample of power, or of a register, says nothing about the following intervals.
        durations = np.minimum(durations, step)
    # An extra reading before a gap is as long as the one before it.
    durations = np.where(sampling.is_extra & (next_gaps > durations), previous_gaps, durations)
    if is_irregular.any():
        gaps = next_gaps[:-1][is_irregular[:-1]]
        typical_gap, long_gap = np.quantile(gaps, [0.5, 0.99]) if len(gaps) else (0, 0)
        blank_indices = np.searchsorted(blank_times, times, "right")
        next_blanks = np.append(blank_times, times[-1] + DAY)[blank_indices]
        # A load that is off has no changes to log, so a long gap after a zero is not an outage.
        max_hold = int(np.clip(HOLD_FACTOR * long_gap, step, DAY))
        holds = np.minimum(next_blanks - times, np.where(readings.values == 0, DAY, max_hold))
        # The last state holds to the end of its interval, if about half of that has elapsed.
        remainder = step - (times[-1] - phase) % step
        is_complete = remainder <= typical_gap + (0 if quantity == Quantity.ENERGY else step / 2)
        holds[-1] = min(holds[-1], remainder if is_complete else 1)
        durations = np.where(is_irregular, holds, durations)
    return np.minimum(durations, next_gaps)


def _aggregate(
    readings: Observations, starts: Ints, durations: Ints, step: int, phase: int, quantity: Quantity
) -> Observations:
    """Return the value of each interval that the readings cover: wholly, or half if of power.

    The value of a register is its state at the start of the interval.
    """
    starts, stops = starts - phase, starts - phase + durations
    intervals, rows = concatenate_ranges(starts // step, -(-stops // step))
    overlaps = np.minimum(stops[rows], (intervals + 1) * step)
    overlaps -= np.maximum(starts[rows], intervals * step)
    firsts = np.flatnonzero(np.diff(intervals, prepend=intervals[:1] - 1))
    coverage = np.add.reduceat(overlaps, firsts)
    values: Floats = readings.values[rows]
    if quantity == Quantity.REGISTER:
        values, is_valid = values[firsts], starts[rows[firsts]] <= intervals[firsts] * step
    else:
        is_energy = quantity == Quantity.ENERGY
        totals = (
            durations[rows] if is_energy else coverage.repeat(np.diff(firsts, append=len(rows)))
        )
        values = np.add.reduceat(values * (overlaps / totals), firsts)
        values = np.where(overlaps[firsts] == totals[firsts], values, round_significant(values))
        is_valid = coverage >= (step if is_energy else step / 2)
    located = readings.select_rows(rows[firsts])
    resampled = replace(located, epoch_seconds=intervals[firsts] * step + phase, values=values)
    return resampled.select_rows(np.flatnonzero(is_valid))


def _describe_changes(
    readings: Observations, sampling: Sampling, step: int, quantity: Quantity, sign: int
) -> list[Message]:
    """Return a note for each kind of reading that is not taken as it is."""
    steps, is_energy = sampling.steps, quantity == Quantity.ENERGY
    shifts = np.abs(sampling.times - sign * readings.epoch_seconds)
    masks = {
        "irregular": steps == 0,
        "finer": (steps > 0) & (steps < step),
        "divided" if is_energy else "coarser": (steps > step) & (steps <= HOUR),
        "too_coarse": steps > HOUR,
        "extra_summed" if is_energy else "extra_omitted": sampling.is_extra,
        "moved": shifts > MINUTE // 2,
    }
    return [
        Message(
            f"data.resampling.{kind}",
            count=len(rows),
            location=readings.describe_row(int(rows[::sign][0])),
            spacing=describe_duration(compute_mode(steps[rows])),
            minutes=step // MINUTE,
            method=Message(f"data.resampling.method.{quantity}"),
        )
        for kind, mask in masks.items()
        if len(rows := np.flatnonzero(mask))
    ]
