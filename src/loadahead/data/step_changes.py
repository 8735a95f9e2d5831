"""Interpretation of a change of step: what the readings measure, and whether some were lost."""

from dataclasses import replace
from enum import StrEnum
from itertools import pairwise

import numpy as np

from loadahead.data.regular_grid import Observations
from loadahead.data.sampling import Sampling
from loadahead.data.time_grid import DAY, HOUR

# A shorter run of a longer step may be due to lost readings.
MIN_RUN_SECONDS = DAY - HOUR
# The same for power between runs of a shorter step, and the window in which levels are compared.
WEEK = 7 * DAY
# Energy per reading is proportional to step ** 1, and power to step ** 0.
MAX_POWER_EXPONENT, MIN_ENERGY_EXPONENT = 0.35, 0.65


class Quantity(StrEnum):
    """What a reading measures: energy in its interval, power, or the state of a register."""

    ENERGY = "energy"
    POWER = "power"
    REGISTER = "register"


def infer_quantity(readings: Observations, sampling: Sampling) -> Quantity | None:
    """Infer the quantity from the level on both sides of each lasting change of step."""
    runs = [run for run in split_runs(sampling) if get_span(sampling, run) >= MIN_RUN_SECONDS]
    exponents = [
        _compute_level_exponent(readings, sampling, earlier, later)
        for earlier, later in pairwise(runs)
        if sampling.steps[earlier.start] != sampling.steps[later.start]
    ]
    exponent = np.median(exponents or [np.nan])
    if exponent >= MIN_ENERGY_EXPONENT:
        return Quantity.ENERGY
    return Quantity.POWER if exponent <= MAX_POWER_EXPONENT else None


def split_runs(sampling: Sampling) -> list[range]:
    """Return the rows of each run of regular readings with one step."""
    bounds = np.flatnonzero(np.diff(sampling.steps, prepend=-1, append=-1)).tolist()
    return [range(start, stop) for start, stop in pairwise(bounds) if sampling.steps[start]]


def get_span(sampling: Sampling, run: range) -> int:
    """Return the seconds that the readings of `run` cover."""
    return len(run) * int(sampling.steps[run.start])


def _compute_level_exponent(
    readings: Observations, sampling: Sampling, earlier: range, later: range
) -> float:
    """Return log(ratio of levels) / log(ratio of steps) for two runs, near where they meet.

    The levels are compared at the same hours of the day, if the runs have any in common.
    """
    steps = sampling.steps[[earlier.start, later.start]]
    windows = np.array(earlier[-WEEK // steps[0] :]), np.array(later[: WEEK // steps[1]])
    hours = [sampling.times[rows] % DAY // HOUR for rows in windows]
    common_hours = np.intersect1d(hours[0], hours[1])
    levels = [
        np.abs(readings.values[rows][np.isin(row_hours, common_hours) | (not len(common_hours))])
        for rows, row_hours in zip(windows, hours, strict=True)
    ]
    if not all(level.any() for level in levels):
        return np.nan
    return float(np.log(levels[0].mean() / levels[1].mean()) / np.log(steps[0] / steps[1]))


def reinterpret_lost_readings(
    readings: Observations, sampling: Sampling, quantity: Quantity | None
) -> Sampling:
    """Give a brief run of a longer step its neighbor's step, so that it is readings with gaps.

    Energy keeps the longer step if its level shows that each reading covers that step.
    """
    runs, steps = split_runs(sampling), sampling.steps.copy()
    for index, run in enumerate(runs):
        step = sampling.steps[run.start]
        finer_runs = [
            other
            for other in runs[max(index - 1, 0) : index + 2]
            if sampling.steps[other.start] < step and step % sampling.steps[other.start] == 0
        ]
        may_be_outage = (len(finer_runs) == 2 or step > HOUR) and quantity != Quantity.ENERGY
        max_span = WEEK if may_be_outage else MIN_RUN_SECONDS
        if not finer_runs or get_span(sampling, run) >= max_span:
            continue
        neighbor = max(finer_runs, key=len)
        pair = sorted([run, neighbor], key=lambda rows: rows.start)
        if (
            quantity != Quantity.ENERGY
            or not _compute_level_exponent(readings, sampling, *pair) >= MIN_ENERGY_EXPONENT
        ):
            steps[run.start : run.stop] = sampling.steps[neighbor.start]
    return replace(sampling, steps=steps)
