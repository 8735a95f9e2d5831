"""Merging newly read series into stored ones."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo

import numpy as np

from loadahead.data import column_names, units
from loadahead.data.day_form import DayForm
from loadahead.data.raw_series import RawCovariates, RawSeries
from loadahead.data.regular_grid import MAX_ISOLATED_READINGS, Observations, align_to_known_grid
from loadahead.data.step_changes import MIN_ENERGY_EXPONENT, WEEK
from loadahead.data.time_grid import DAY, HOUR, MINUTE
from loadahead.data.timezones import is_named_timezone
from loadahead.errors import InputError, format_suggestions
from loadahead.messages import Message, describe_items

type CovariateMerger = Callable[[RawCovariates, RawCovariates], RawCovariates]

# This many new readings at a longer step are another meter's, and not scattered corrections.
MIN_COARSER_READINGS = 12
# Fewer new readings than this may not show their table's number of decimals.
MIN_FORM_READINGS = 12
# The longest span of one weather forecast file, and the longest delay of one feed behind another.
MAX_DELIVERY_SPAN, MAX_FEED_DELAY = 17 * DAY, 2 * DAY


def merge_series(stored: RawSeries, new: RawSeries, merge_columns: CovariateMerger) -> RawSeries:
    """Return `stored` with the readings of `new`, converted to its unit.

    A new value replaces a stored one, and a blank erases nothing. `merge_columns` is
    `merge_covariates`, which the caller may cache for series that share their weather.

    Raises:
        InputError: If the series differ in time zone or step, or their units cannot be converted.
    """
    _reject_renamed_covariates(stored.raw_covariates, new.raw_covariates)
    subject = (
        Message("series.new_readings_of", series=stored.series)
        if stored.series
        else Message("series.new_readings")
    )
    timezone = _select_timezone(stored, new, subject)
    needs_conversion = new.unit and stored.unit and new.unit != stored.unit
    factor = units.get_conversion_factor(str(new.unit), str(stored.unit)) if needs_conversion else 1
    if factor is None:
        raise InputError(
            Message("series.unit_mismatch", subject=subject, new=new.unit, stored=stored.unit)
        )
    new_rows = _to_observations(new, subject)
    stored_rows = _to_observations(stored, Message("series.store"))
    new_rows = replace(new_rows, values=factor * new_rows.values)
    _require_same_step(stored, new_rows, subject)

    is_replaced = np.isin(stored_rows.epoch_seconds, new_rows.epoch_seconds, assume_unique=True)
    stored_rows = stored_rows.select_rows(np.flatnonzero(~is_replaced))
    clock, first_interval, values = align_to_known_grid(
        Observations.concatenate([stored_rows, new_rows]),
        replace(stored.clock, timezone=timezone),
        MAX_ISOLATED_READINGS,
    )
    values.flags.writeable = False
    return replace(
        stored,
        clock=clock,
        first_interval=first_interval,
        values=values,
        unit=stored.unit or new.unit,
        saved_options={**stored.saved_options, **new.saved_options},
        day_form=stored.day_form if needs_conversion else _merge_day_forms(stored, new),
        calendar=new.calendar.merge_over(stored.calendar),
        raw_covariates=merge_columns(stored.raw_covariates, new.raw_covariates),
    )


def merge_covariates(stored: RawCovariates, new: RawCovariates) -> RawCovariates:
    """Return the columns of both, with the new value where both have one."""
    columns = {(column.name, column.is_forecast): column for column in stored}
    for column in new:
        key = column.name, column.is_forecast
        columns[key] = columns[key].merge_newer(column) if key in columns else column
    return tuple(columns.values())


def find_discontinued_covariates(columns: RawCovariates) -> dict[str, int]:
    """Find covariates that were delivered once and ended while others continued.

    Returns:
        The time of each one's last value in epoch seconds, by name.
    """
    bounds: dict[str, list[int]] = defaultdict(list)
    for column in columns:
        bounds[column.name] += int(column.epoch_seconds.min()), int(column.epoch_seconds.max())
    latest = max(map(max, bounds.values()), default=0)
    return {
        name: max(times)
        for name, times in bounds.items()
        if max(times) - min(times) <= MAX_DELIVERY_SPAN and max(times) < latest - MAX_FEED_DELAY
    }


def resolve_stored_name(series: str, column: str, stored: Mapping[str, RawSeries]) -> str:
    """Return the name under which readings of `series`, from the load `column`, are stored.

    Raises:
        InputError: If they cannot be assigned to one of the `stored` series with certainty.
    """
    if series and set(stored) == {""}:
        raise InputError(Message("series.store_is_unnamed", series=series))
    if series or not stored:
        return series
    is_generic_column = not column or column_names.get_column_role(column) == "load"
    if not is_generic_column and all(raw.column == raw.series for raw in stored.values()):
        return column  # The stored series are the columns of one table.
    if len(stored) > 1:
        raise InputError(Message("series.readings_are_unnamed"))
    ((name, raw),) = stored.items()
    normalize_name = column_names.normalize_name
    if not is_generic_column and normalize_name(column) != normalize_name(raw.column):
        raise InputError(Message("series.column_mismatch", new=column, stored=raw.column or "load"))
    return name


def build_unknown_series_error(name: str, available: Sequence[str]) -> InputError:
    """Build the error for an `only` option that names none of the `available` series."""
    if not any(available):
        return InputError(Message("series.only_without_names", name=name))
    return InputError(
        Message(
            "series.unknown_series",
            name=name,
            suggestion=format_suggestions(name, available),
            available=describe_items(available),
        )
    )


def _merge_day_forms(stored: RawSeries, new: RawSeries) -> DayForm | None:
    if new.day_form is None or new.reading_count < MIN_FORM_READINGS:
        return stored.day_form or new.day_form
    return stored.day_form.merge_newer(new.day_form) if stored.day_form else new.day_form


def _to_observations(raw: RawSeries, source: Message) -> Observations:
    indices = np.flatnonzero(np.isfinite(raw.values))
    starts = raw.clock.get_interval_start(raw.first_interval + indices)
    return Observations(starts, raw.values[indices], lambda _: source)


def _require_same_step(stored: RawSeries, rows: Observations, subject: Message) -> None:
    clock, gaps = stored.clock, np.diff(rows.epoch_seconds)
    is_coarser = bool(len(gaps)) and clock.step < gaps.min() and np.median(gaps) <= HOUR
    if is_coarser and len(gaps) < MIN_COARSER_READINGS:
        # A few readings must also extend the history, with the energy of their longer step.
        level = np.nanmean(np.abs(stored.values[-WEEK // clock.step :]))
        is_coarser = (
            clock.find_interval(rows.epoch_seconds[0]) >= stored.first_interval + len(stored.values)
            and (stored.unit is None or units.is_energy_unit(stored.unit))
            and np.abs(rows.values).mean()
            > level * (gaps.min() / clock.step) ** MIN_ENERGY_EXPONENT
        )
    if is_coarser or (rows.epoch_seconds % clock.step != clock.phase).any():
        raise InputError(
            Message("series.step_mismatch", subject=subject, minutes=clock.step // MINUTE)
        )


def _select_timezone(stored: RawSeries, new: RawSeries, subject: Message) -> tzinfo | None:
    """Return the merged time zone, preferring a named one: a day's UTC offsets identify none."""
    stored_zone, new_zone = stored.clock.timezone, new.clock.timezone
    if is_named_timezone(new_zone) and stored_zone and not is_named_timezone(stored_zone):
        return new_zone
    starts = new.clock.get_interval_start(new.first_interval + np.arange(len(new.values)))
    if (stored_zone is None) == (new_zone is None) and (
        (stored.clock.to_local_seconds(starts) == new.clock.to_local_seconds(starts)).all()
        or (is_named_timezone(stored_zone) and not is_named_timezone(new_zone))
    ):
        return stored_zone
    if stored_zone is None:
        raise InputError(Message("series.store_is_naive", subject=subject, new=str(new_zone)))
    if new_zone is None:
        raise InputError(
            Message("series.readings_are_naive", subject=subject, stored=str(stored_zone))
        )
    raise InputError(
        Message(
            "series.timezone_mismatch", subject=subject, new=str(new_zone), stored=str(stored_zone)
        )
    )


def _reject_renamed_covariates(stored: RawCovariates, new: RawCovariates) -> None:
    """Reject a new weather column if a stored one of the same kind is absent.

    Under two names, one quantity would become two covariates, one of them always missing. They are
    not joined automatically, because another name may mean another unit or station.
    """
    stored_kinds, new_kinds = ({raw.name: raw.kind for raw in columns} for columns in (stored, new))
    absent = {stored_kinds[name]: name for name in sorted(stored_kinds.keys() - new_kinds)}
    for name in sorted(new_kinds.keys() - stored_kinds):
        if (kind := new_kinds[name]) and kind in absent:
            raise InputError(Message("series.renamed_weather", new=name, stored=absent[kind]))
