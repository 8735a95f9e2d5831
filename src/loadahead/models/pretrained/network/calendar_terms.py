"""Calendar features of single days, and the calendar's similarity between days."""

from typing import Any, NamedTuple

import numpy as np

from loadahead.models.pretrained.network.backend import (
    Array,
    average_rows,
    compute_decay,
    stack_channels,
    to_float,
)
from loadahead.models.pretrained.network.inputs import DayColumns

DAYS_PER_YEAR = 365.25
WORKDAY, HOLIDAY = 0, 3
FESTIVAL_KNOT_DAYS = (-16, -10, -6, -3, -1, 0, 1, 3, 5, 7, 10, 14, 21)


class DayRelations(NamedTuple):
    """Matrices of shape (rows, rows) that relate the target days of two rows.

    Attributes:
        same_holiday: Near 1 for the same day relative to the same holiday. It is a kernel.
        festival_distance: The difference of their festival offsets.
        season_distance: The days between their dates within the year.
    """

    same_holiday: Array
    festival_distance: Array
    season_distance: Array


def relate_days(xp: Any, days: DayColumns) -> DayRelations:
    """Compare every pair of `days`."""

    def subtract_pairs(column: Array) -> Array:
        return column[:, None] - column

    has_same_name = (subtract_pairs(days.holiday_id) == 0) & (days.holiday_id > 0)
    differs_in_kind = xp.abs(subtract_pairs(to_float(days.day_type == WORKDAY)))
    distance = xp.abs(subtract_pairs(days.holiday_offset)) + differs_in_kind
    within_year = xp.abs(subtract_pairs(days.day_of_year))
    return DayRelations(
        same_holiday=has_same_name * compute_decay(xp, distance, 0.6),
        festival_distance=subtract_pairs(days.festival_offset),
        season_distance=xp.minimum(within_year, 366 - within_year),
    )


def compute_festival_proximity(xp: Any, days: DayColumns) -> Array:
    """Return about 1 in the weeks of Spring Festival or from Christmas to New Year, and else 0."""
    half_width = 8 + 9 * days.is_lunar
    return compute_decay(xp, ((days.festival_offset - 3) / half_width) ** 4, 1)


def compute_representativeness(xp: Any, days: DayColumns) -> Array:
    """Return the weight of each day in a typical profile: low for holidays and festivals."""
    is_holiday = to_float(days.day_type == HOLIDAY)
    return (1 - 0.9 * is_holiday) * (1 - 0.9 * compute_festival_proximity(xp, days))


def build_calendar_terms(xp: Any, target_days: DayColumns, origin_days: DayColumns) -> Array:
    """Return the calendar features of each row, (rows, terms)."""
    days, terms = target_days, []
    terms += [days.weekday == weekday for weekday in range(7)]
    for either in (days, origin_days):
        terms += [either.day_type == day_type for day_type in range(1, 4)]
        terms += [either.is_official, either.is_moved, either.is_optional, either.is_makeup]
        terms += [either.is_bridge, either.follows_day_off, either.precedes_day_off]
        terms += [either.follows_official, either.precedes_official, either.holiday_id > 0]
        terms += [xp.tanh(either.holiday_offset / 3), xp.tanh(either.break_days / 5)]
        terms += [xp.tanh(either.break_day / 3), compute_festival_proximity(xp, either)]
        terms += [either.daylight_saving_hours / 2]
    angle = days.day_of_year * (2 * np.pi / DAYS_PER_YEAR)
    terms += [wave(order * angle) / order for order in (1, 2, 3) for wave in (xp.sin, xp.cos)]
    for knot in FESTIVAL_KNOT_DAYS:
        distance = (days.festival_offset - knot) / (1 + abs(knot) / 4)
        terms.append(2 * compute_decay(xp, distance * distance, 1))
    terms += [days.is_lunar, days.is_lunar * compute_festival_proximity(xp, days)]
    offsets, weights = days.daylight_saving_hours, xp.ones_like(days.weekday)
    terms += [offsets - average_rows(xp, offsets, weights, span) for span in (3, 20)]
    return stack_channels(xp, terms)
