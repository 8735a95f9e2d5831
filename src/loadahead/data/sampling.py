"""Inference of the local step of readings whose timestamps do not lie on one regular grid."""

from dataclasses import dataclass

import numpy as np

from loadahead.arrays import Bools, Ints, sort_unique
from loadahead.data.regular_grid import Observations, compute_mode
from loadahead.data.time_grid import DAY, HOUR, MINUTE

COMMON_STEPS = MINUTE * np.array([1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440])
# A gap matches a step, and a timestamp a grid point, within this fraction of the step.
JITTER_FRACTION = 0.2
# The fraction of the readings that must fit a step or a phase.
MIN_FIT = 0.9
# This many consecutive gaps of one length establish a step.
MIN_RUN_LENGTH = 6
# A day is irregular if more than this fraction of its rows, and this many, are off the grid.
MAX_OFF_GRID_FRACTION, MAX_OFF_GRID_COUNT = 0.25, 3
# Any timestamp fits a shorter step, so such a step must also be at least half of the gaps.
MIN_SPARSE_STEP = 5 * MINUTE
# Fewer rows may show a pattern by chance.
MIN_EVIDENCE_COUNT = 24
# The seconds by which the timestamps of one poll may differ.
MAX_POLL_DELAY = 5
# Adjacent rows of alternating series differ this many times more than those of one series.
MIN_ALTERNATION_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Sampling:
    """How each of a series' readings was sampled.

    Attributes:
        times: The grid point of each regular reading, and the exact time of any other.
        steps: The local step in seconds, or 0 on a day of irregular readings.
        is_extra: Whether the reading is off the grid, and another is closer to its grid point.
    """

    times: Ints
    steps: Ints
    is_extra: Bools

    def select_rows(self, mask: Bools | Ints) -> Sampling:
        return Sampling(self.times[mask], self.steps[mask], self.is_extra[mask])


def round_to_minutes(seconds: Ints) -> Ints:
    """Round `seconds` to the nearest multiple of 60."""
    return (seconds + MINUTE // 2) // MINUTE * MINUTE


def has_one_step(times: Ints, known_step: int | None = None) -> bool:
    """Return whether `times`, in any order, lie on one grid and have no run of a longer step.

    The grid has `known_step`, or else the most common gap. Times that all have a longer step than
    `known_step` count as scattered corrections.
    """
    gaps = np.diff(times)
    if len(gaps) and (gaps == gaps[0]).all():
        gaps = np.abs(gaps[:1][gaps[:1] != 0])
    else:
        gaps = np.diff(sort_unique(times))
    if not len(gaps):
        return True
    step = known_step or compute_mode(gaps)
    if step % MINUTE or DAY % step or (gaps % step).any():
        return False
    if gaps.min() > step:
        return True
    is_sparse = step < MIN_SPARSE_STEP and (gaps == step).mean() < 0.5
    run_steps = _find_run_steps(np.where(gaps <= DAY, gaps, 0), MIN_RUN_LENGTH)
    return not is_sparse and not (run_steps > step).any()


def infer_sampling(times: Ints, is_log: bool) -> Sampling:
    """Classify two or more strictly increasing `times` as regular, extra or irregular readings.

    If `is_log`, an absent row repeats the one before it, so that steps under an hour are irregular.
    """
    minutes = round_to_minutes(times)
    main_step = _find_main_step(minutes)
    steps = _infer_steps(times, main_step)
    phases = np.zeros_like(times)
    for step in np.unique(steps).tolist():
        phases[steps == step] = _infer_phase(times[steps == step], step)
    if main_step:
        # Lost readings can form runs of a longer step, in any phase.
        is_on_main_grid = minutes % main_step == compute_mode(minutes % main_step)
        phases = np.where(is_on_main_grid & (steps % main_step == 0), minutes, phases)
    errors = _measure_grid_errors(times, steps, phases)
    points, distances = times - errors, np.abs(errors)
    is_near = _is_within_jitter(errors, steps)

    # Each grid point takes its closest reading. A distant one fills a gap, but extends no series.
    order = np.lexsort((distances, points))
    is_extra = np.zeros(len(times), bool)
    is_extra[order[1:]] = np.diff(points[order]) == 0
    is_extra |= ~is_near & ((points > times[-1]) | (points < times[0]))

    days = (times - times[0] // DAY * DAY) // DAY
    row_counts = np.bincount(days)[days]
    is_off_grid = is_extra | ~is_near
    off_grid_counts = np.bincount(days, is_off_grid)[days]
    is_irregular = (off_grid_counts > MAX_OFF_GRID_FRACTION * row_counts) & (
        (off_grid_counts > MAX_OFF_GRID_COUNT) | (is_off_grid.mean() > MAX_OFF_GRID_FRACTION)
    )
    is_uneven = is_off_grid | (np.diff(points, append=points[-1]) > steps)
    is_sparse = (steps < MIN_SPARSE_STEP) & (3 * np.bincount(days, is_uneven)[days] > row_counts)
    is_irregular |= np.bincount(days, is_sparse)[days] > 0
    if is_log and is_uneven.sum() >= MIN_EVIDENCE_COUNT:
        is_irregular |= steps < HOUR
    return Sampling(
        np.where(is_irregular | is_extra, times, points),
        np.where(is_irregular, 0, steps),
        is_extra & ~is_irregular,
    )


def omits_repeats(readings: Observations) -> bool:
    """Return whether the sorted `readings` are a log of changes, even if they were polled.

    Such values often change by their resolution, but never repeat.
    """
    has_seconds = readings.epoch_seconds % MINUTE != 0
    changes = np.abs(np.diff(readings.values))[has_seconds[1:]]
    resolution = changes.min(initial=np.inf)
    return bool((changes < 1.01 * resolution).sum() >= MIN_EVIDENCE_COUNT)


def has_several_series(readings: Observations, row_indices: Ints) -> bool:
    """Return whether irregular `readings`, sorted by time, belong to more than one series.

    `row_indices` are their positions in the tables.
    """
    times, values = readings.epoch_seconds, readings.values
    rows = np.flatnonzero((np.diff(times) != 0) | (np.diff(values) != 0))
    if len(rows) < MIN_EVIDENCE_COUNT:
        return False
    times, values, table_order = times[rows], values[rows], np.argsort(row_indices[rows])
    gaps = np.abs(np.diff(times))
    # Each series is a sorted block of rows, and the blocks overlap in time.
    is_sorted = abs(np.sign(np.diff(times[table_order])).mean()) > MIN_FIT
    is_switch = (np.abs(np.diff(np.argsort(table_order))) > 1) & (gaps > MAX_POLL_DELAY)
    if is_sorted and is_switch.mean() > MAX_OFF_GRID_FRACTION:
        return True
    # Or `count` series alternate, at shared or periodic times. A switched load alternates too.
    has_shared_times = (gaps == 0).mean() > MAX_OFF_GRID_FRACTION
    max_change = np.abs(np.diff(values)).mean() / MIN_ALTERNATION_RATIO
    for count in range(2, MIN_EVIDENCE_COUNT // 2):
        if np.abs(values[count:] - values[:-count]).mean() < max_change:
            is_periodic = np.abs(gaps[count:] - gaps[:-count]) <= MAX_POLL_DELAY
            if has_shared_times or is_periodic.mean() >= MIN_FIT:
                return True
    return False


def _find_main_step(minutes: Ints) -> int | None:
    """Return the shortest common gap between `minutes`, if nearly all gaps are multiples of it."""
    gaps = np.diff(minutes)
    lengths, counts = np.unique(gaps, return_counts=True)
    step = int(lengths[2 * counts >= counts.max()][0])
    return step if step and DAY % step == 0 and (gaps % step == 0).mean() >= MIN_FIT else None


def _infer_steps(times: Ints, main_step: int | None) -> Ints:
    """Return the step of each reading: that of its run of equal gaps, or of a neighboring run."""
    gaps = np.diff(times)
    candidates = np.union1d(COMMON_STEPS, [main_step or MINUTE])
    nearest = candidates[np.searchsorted((candidates[1:] + candidates[:-1]) / 2, gaps)]
    matches = np.where(_is_within_jitter(gaps - nearest, nearest), nearest, 0)
    run_steps = np.append(_find_run_steps(matches, min(MIN_RUN_LENGTH, len(gaps))), 0)
    if not len(run_rows := np.flatnonzero(run_steps)):
        common_step = compute_mode(matches[matches > 0]) if matches.any() else HOUR
        return np.full(len(times), main_step or common_step)

    previous = np.cumsum(run_steps > 0) - 1
    neighbors = run_steps[run_rows[np.clip([previous, previous + 1], 0, len(run_rows) - 1)]]
    finer, coarser = neighbors.min(axis=0), neighbors.max(axis=0)
    if main_step:
        # Random gaps can form a coarser run by chance, which must not spread to its neighbors.
        finer = np.minimum(finer, main_step)
    spacings = np.minimum(np.append(gaps, DAY), np.append(DAY, gaps))
    is_coarse = spacings >= (1 - JITTER_FRACTION) * coarser
    return np.where(run_steps > 0, run_steps, np.where(is_coarse, coarser, finer))


def _find_run_steps(gaps: Ints, min_length: int) -> Ints:
    """Return `gaps` with 0 for each one that is not in a run of `min_length` equal gaps."""
    run_lengths = np.diff(np.flatnonzero(np.diff(gaps, prepend=-1, append=-1)))
    return np.where(np.repeat(run_lengths >= min_length, run_lengths), gaps, 0)


def _infer_phase(times: Ints, step: int) -> int:
    """Return the phase of most `times`, or 0 if they vary and 0 fits them as well."""
    phases = round_to_minutes(times) % step
    modal_phase = compute_mode(phases)
    if (phases == modal_phase).mean() >= MIN_FIT:
        return modal_phase
    errors = _measure_grid_errors(times, step, np.array([[0], [modal_phase]]))
    zero_fraction, modal_fraction = _is_within_jitter(errors, step).mean(axis=1)
    return 0 if zero_fraction >= MIN_FIT * modal_fraction else modal_phase


def _measure_grid_errors(times: Ints, steps: Ints | int, phases: Ints) -> Ints:
    """Return the signed distance of each time from its nearest grid point."""
    return (times - phases + steps // 2) % steps - steps // 2


def _is_within_jitter(errors: Ints, steps: Ints | int) -> Bools:
    return np.abs(errors) <= np.maximum(JITTER_FRACTION * steps, MINUTE // 2)
