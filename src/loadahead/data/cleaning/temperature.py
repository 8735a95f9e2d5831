"""Correction of observed and forecast temperatures, each against what was known at the time."""

from collections.abc import Iterator

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.cleaning.temperature_jumps import (
    CONVERSIONS,
    MAX_FRONT_DEGREES,
    MIN_UNIT_CHANGE_DEGREES,
    convert_temperatures,
    detect_jumps,
)
from loadahead.data.cleaning.temperature_runs import FeedState, RunTracker, TimedValues
from loadahead.data.cleaning.weather_corrections import Correction
from loadahead.data.covariates import ALWAYS_KNOWN, MAX_EPOCH_SECONDS, CovariateVintages
from loadahead.data.time_grid import DAY, HOUR
from loadahead.data.weather_units import list_possible_temperature_units

# A forecast without issue times is known at any time, but the observations that test it are not.
# It is therefore evaluated again at each of these times relative to its start.
REVIEW_OFFSETS_SECONDS = tuple(HOUR * hours for hours in (-96, -48, -24, -18, -12, -6, 0, 24, 168))
# Its first evaluation uses the observations from before any issue time that can reach its start.
MAX_LEAD_SECONDS = 15 * DAY
# A longer gap in such a forecast starts a new run.
MAX_RUN_GAP_SECONDS = 2 * DAY
# Observations that are older than this are a worse reference than earlier forecasts.
MAX_REFERENCE_AGE_SECONDS = 7 * DAY
# Past forecasts verify a feed's unit if they are within this many degrees of the observations.
MAX_VERIFICATION_ERROR = 5
# A feed that was verified in one unit over this period has this prior evidence of keeping it.
VERIFICATION_SECONDS, VERIFIED_EVIDENCE = 7 * DAY, 2

NO_VALUES: TimedValues = np.empty(0, np.int64), np.empty(0)


def correct_observations(
    samples: CovariateVintages, earlier: TimedValues, unit: str | None
) -> Correction:
    """Evaluate observed `samples`, whose first is compared with any `earlier` forecast values."""
    return RunTracker(samples, earlier, unit, FeedState()).track_run()


def correct_forecasts(
    samples: CovariateVintages, observed: CovariateVintages, unit: str | None
) -> Iterator[Correction]:
    """Evaluate each run of the forecast `samples` against the cleaned `observed` known at the time.

    A run without an issue time yields a further correction whenever later observations change it.
    """
    if not len(samples.start):
        return
    is_run_start = np.diff(samples.known_at, prepend=MAX_EPOCH_SECONDS) != 0
    is_run_start[1:] |= (samples.known_at[1:] == ALWAYS_KNOWN) & (
        samples.start[1:] - samples.end[:-1] > MAX_RUN_GAP_SECONDS
    )
    starts = np.flatnonzero(is_run_start)
    is_smooth = _find_smooth_runs(samples, observed, starts)
    # The latest raw forecast at each distinct time, and the latest accepted one.
    times, time_indices = np.unique(samples.start, return_inverse=True)
    latest_raw, latest = np.full((2, len(times)), np.nan)
    feed, is_faultless = FeedState(), True

    def correct_run(run: CovariateVintages, as_of: int) -> Correction:
        known = observed.slice_as_of(as_of)
        reference = known.start, known.value
        is_recent = len(known.start) and known.end[-1] > run.start[0] - MAX_REFERENCE_AGE_SECONDS
        if not is_recent and (is_accepted := np.isfinite(latest)).any():
            return RunTracker(
                run, (times[is_accepted], latest[is_accepted]), unit, feed
            ).track_run()
        if run.is_daily and not known.is_daily:
            reference = _compute_daily_means(*reference)
        state = _verify_feed((times, latest_raw), reference, unit) or FeedState(feed.conversion)
        return RunTracker(run, reference, unit, state).track_run()

    for start, stop, has_no_jump in zip(starts, [*starts[1:], None], is_smooth, strict=True):
        run = samples.select_rows(slice(start, stop))
        run_start, issue_time = int(run.start[0]), int(run.known_at[0])
        if issue_time == ALWAYS_KNOWN:
            first = last = correct_run(run, run_start - MAX_LEAD_SECONDS)
            yield first
            known_count = len(observed.slice_as_of(run_start - MAX_LEAD_SECONDS).start)
            for as_of in (run_start + offset for offset in REVIEW_OFFSETS_SECONDS):
                if known_count != (known_count := len(observed.slice_as_of(as_of).start)):
                    review = correct_run(run, as_of)
                    if revision := review.revise_from(last, as_of):
                        yield revision
                    last = review
        elif has_no_jump and is_faultless:
            yield (first := Correction.from_unchanged(run))
        else:
            yield (first := correct_run(run, issue_time))
        # Later vintages may depend on this one only as it was evaluated at first.
        is_accepted = np.isfinite(first.values)
        latest[time_indices[start:stop][is_accepted]] = first.values[is_accepted]
        latest_raw[time_indices[start:stop]] = run.value
        excluded_since = feed.excluded_since or (
            run_start if issue_time == ALWAYS_KNOWN else issue_time
        )
        feed = FeedState(first.last_conversion, 0, None if is_accepted.any() else excluded_since)
        is_faultless = not first.conversions and bool(is_accepted.all())


def _verify_feed(
    forecast: TimedValues, observed: TimedValues, unit: str | None
) -> FeedState | None:
    """Infer a feed's unit from its raw `forecast` of `observed` times; None if none fits."""
    if len(observed[0]) < 2:
        return None
    last_time = observed[0][-1]
    start_time = max(last_time - VERIFICATION_SECONDS, observed[0][0])
    rows = slice(*np.searchsorted(forecast[0], [start_time, last_time], side="right"))
    times, values = forecast[0][rows], forecast[1][rows]
    times, values = times[np.isfinite(values)], values[np.isfinite(values)]
    if not len(times):
        return None
    targets = (unit,) if unit else list_possible_temperature_units(*observed)
    conversions = [None, *(item for item in CONVERSIONS if item.target in targets)]
    converted = np.array([convert_temperatures(values, item) for item in conversions])
    errors = np.abs(converted - np.interp(times, *observed))  # (conversions, times)
    latest_errors = np.median(errors[:, times > times[-1] - DAY // 4], axis=1)
    # Where the units converge, a forecast's own error must not pass for a conversion.
    is_clear = latest_errors.min() + MIN_UNIT_CHANGE_DEGREES < latest_errors[0]
    best = int(latest_errors.argmin()) if is_clear else 0
    if latest_errors[best] > MAX_VERIFICATION_ERROR:
        return None
    agreement = (errors.argmin(axis=0) == best).mean() * np.ptp(times) / VERIFICATION_SECONDS
    return FeedState(conversions[best], VERIFIED_EVIDENCE * float(agreement))


def _find_smooth_runs(
    samples: CovariateVintages, observed: CovariateVintages, starts: Ints
) -> Bools:
    """Mask the runs at indices `starts` that need no evaluation, which is nearly all of them.

    Such a run has no jump. Its first value is near both the last observation and the last one at
    the same time of day, and no conversion brings it nearer.
    """
    first_times, issue_times = samples.start[starts], samples.known_at[starts]
    first_values = samples.value[starts]
    expected = np.append(np.nan, first_values[:-1])[None]
    if len(observed.start):
        last_rows = np.searchsorted(observed.known_at, issue_times, side="right") - 1
        ages = first_times - observed.start[last_rows]
        times = first_times + np.minimum(-ages // DAY, 0) * DAY
        rows = np.searchsorted(observed.start, times, side="right") - 1
        is_recent = (last_rows >= 0) & (rows >= 0) & (ages < MAX_REFERENCE_AGE_SECONDS)
        expected = np.where(is_recent, observed.value[[rows, last_rows]], expected)
    is_near = np.abs(first_values - expected) < MAX_FRONT_DEGREES
    for conversion in CONVERSIONS:
        converted = conversion.convert_values(first_values)
        is_near &= np.abs(first_values - expected) < np.abs(converted - expected)
    has_jump = np.append(False, detect_jumps(samples.value[:-1], samples.value[1:]))
    has_jump[starts] = ~is_near.all(axis=0)
    return ~np.logical_or.reduceat(has_jump, starts)


def _compute_daily_means(times: Ints, values: Floats) -> TimedValues:
    """Average `values` over the 24-hour periods that end with the last of the ascending `times`."""
    if not len(times):
        return times, values
    _, starts, counts = np.unique((times - times[-1] - 1) // DAY, True, return_counts=True)
    return times[starts], np.add.reduceat(values, starts) / counts
