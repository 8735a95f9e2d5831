"""The calendar of a range of days, in the columns that the pretrained network reads."""

from datetime import timedelta, tzinfo
from zlib import crc32

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.calendar import Calendar
from loadahead.data.time_grid import DAY, to_naive_timestamps
from loadahead.data.timezones import compute_daylight_saving_hours
from loadahead.models.features.day_types import get_day_types
from loadahead.models.pretrained.network.inputs import DayColumns

# A day this close to a holiday break belongs to that holiday.
MAX_HOLIDAY_DISTANCE_DAYS = 2
# Days added at both ends, so that no column depends on where the range starts or stops.
MARGIN_DAYS = 20
# Every code is exact in float32.
HOLIDAY_ID_COUNT = 2**20


def encode_days(calendar: Calendar, timezone: tzinfo | None, days: Ints) -> DayColumns:
    """Return the float32 columns of the consecutive local `days`, counted from 1970-01-01."""
    first_date, last_date = to_naive_timestamps(days[[0, -1]] * DAY).date
    margin = timedelta(MARGIN_DAYS)
    table = calendar.get_day_table(first_date - margin, last_date + margin)
    dates = pd.DatetimeIndex(table.index)
    is_day_off = ~table["workday"].to_numpy()
    is_official = (table["holiday"] & ~table["moved"]).to_numpy()
    is_lunar = table["spring_festival"].notna().to_numpy()
    days_since_christmas = (dates.day_of_year - dates.is_leap_year - 359 + 182) % 365 - 182
    holiday_id, holiday_offset = _locate_holidays(table["name"].to_numpy(), is_official)
    columns = DayColumns(
        weekday=dates.day_of_week,
        day_type=get_day_types(table),
        day_of_year=dates.day_of_year,
        holiday_id=holiday_id,
        holiday_offset=holiday_offset,
        festival_offset=np.where(is_lunar, table["spring_festival"], days_since_christmas),
        is_lunar=is_lunar,
        is_official=is_official,
        is_moved=table["moved"],
        is_optional=table["optional"] != "",
        is_makeup=table["makeup"],
        is_bridge=table["bridge"],
        break_days=table["break_days"],
        break_day=table["break_day"],
        follows_day_off=np.roll(is_day_off, 1),
        precedes_day_off=np.roll(is_day_off, -1),
        follows_official=np.roll(is_official, 1),
        precedes_official=np.roll(is_official, -1),
        daylight_saving_hours=_measure_daylight_saving(calendar, timezone, days),
    )
    return DayColumns(*np.array(columns, np.float32)[:, MARGIN_DAYS:-MARGIN_DAYS])


def _measure_daylight_saving(calendar: Calendar, timezone: tzinfo | None, days: Ints) -> Floats:
    """Return the UTC offset on `days` and their margins, less the minimum of the year before."""
    all_days = np.arange(days[0] - MARGIN_DAYS - 365, days[-1] + MARGIN_DAYS + 1)
    offsets = compute_daylight_saving_hours(timezone, calendar.country, all_days)
    return np.clip(offsets[365:] - offsets[:365].min(), -1, 1)


def _locate_holidays(names: np.ndarray, is_official: np.ndarray) -> tuple[Ints, Ints]:
    """Return the `holiday_id` and `holiday_offset` of consecutive days with the given `names`."""
    rows = np.arange(len(names))
    ids, offsets = np.zeros_like(rows), np.zeros_like(rows)
    distances = np.full(len(names), MAX_HOLIDAY_DISTANCE_DAYS + 1)
    for run in np.split(rows, np.flatnonzero(names[1:] != names[:-1]) + 1):
        if name := names[run[0]]:
            run_distances = np.maximum(np.maximum(run[0] - rows, rows - run[-1]), 0)
            is_nearest = run_distances < distances
            ids[is_nearest] = crc32(name.encode()) % HOLIDAY_ID_COUNT + 1
            offsets[is_nearest] = rows[is_nearest] - run[is_official[run].argmax()]
            distances = np.minimum(distances, run_distances)
    return ids, offsets
