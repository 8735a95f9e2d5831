"""Conversion of NEM12, the interval meter data format of Australia's electricity market.

Record 200 starts a channel of a connection point (NMI), and states its unit and step. Each record
300 has one day of its values, and records 400 give the quality of ranges of that day's intervals.
"""

import csv
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.time_grid import DAY, HOUR, MINUTE
from loadahead.data.units import WATTS_PER_UNIT, find_unit, is_energy_unit
from loadahead.errors import InputError
from loadahead.io.readers.tables import SourceTable
from loadahead.messages import Message
from loadahead.options import ReadOptions

# The first letter of the suffix of a channel of energy that is drawn from the grid.
CONSUMPTION_PREFIX = "E"
NULL_QUALITY = "N"
# Western Australia, whose NMIs have this prefix, has a separate market at UTC+8.
MARKET_TIMEZONE, WESTERN_TIMEZONE = timezone(timedelta(hours=10)), timezone(timedelta(hours=8))
WESTERN_NMI_PREFIX = "80"
TIME_COLUMN, LOAD_COLUMN, ROW_COLUMN = "interval start", "load (kWh)", "row"


@dataclass(frozen=True, eq=False)
class DayRecord:
    """A record 300: its row in the file, when it was last updated, and its values in kWh."""

    row_number: int
    update_time: str
    values: Floats


type Channels = dict[str, dict[date, DayRecord]]
"""The records of one NMI, by channel suffix and day."""


def read_nem12(data: bytes, source: str, options: ReadOptions) -> SourceTable:
    """Return a row for each NMI and interval of the UTF-8 text `data`.

    The load is the sum of the consumption channels. Each channel of active energy also has a
    column, which `options.load` can select.
    """
    channels_by_nmi = _parse_records(data, source)
    suffixes = sorted({suffix for channels in channels_by_nmi.values() for suffix in channels})
    load_suffixes = tuple(suffix for suffix in suffixes if suffix.startswith(CONSUMPTION_PREFIX))
    if not load_suffixes and not (suffixes and options.load):
        raise InputError(Message("readers.nem12_without_consumption", source=source))
    detected_format = [Message("readers.format.nem12", channels=load_suffixes or options.load)]
    names = [LOAD_COLUMN] if load_suffixes else []
    if len(suffixes) > 1 or options.load:
        names += [f"{suffix} (kWh)" for suffix in suffixes]
    parts = defaultdict(list)
    for nmi, channels in channels_by_nmi.items():
        counts = {len(record.values) for days in channels.values() for record in days.values()}
        columns = _build_columns(channels, math.gcd(*counts))
        row_count = len(columns[TIME_COLUMN])
        columns["series"] = np.full(row_count, nmi)
        for name in (*names, TIME_COLUMN, "series", ROW_COLUMN):
            parts[name].append(columns.get(name, np.full(row_count, np.nan)))
        if len(counts) > 1:
            minutes = DAY // MINUTE // math.gcd(*counts)
            detected_format.append(Message("readers.format.nem12_step", minutes=minutes))
    columns = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    row_numbers = columns.pop(ROW_COLUMN)
    # Rounding removes the floating-point error of the sums.
    cells = pd.DataFrame(columns, row_numbers).round(dict.fromkeys(names, 9))
    if options.timezone:
        is_western = all(nmi.startswith(WESTERN_NMI_PREFIX) for nmi in channels_by_nmi)
        zone = WESTERN_TIMEZONE if is_western else MARKET_TIMEZONE
        cells[TIME_COLUMN] = cells[TIME_COLUMN].dt.tz_localize(zone)
    return SourceTable(source, cells, tuple(dict.fromkeys(detected_format)))


def _parse_records(data: bytes, source: str) -> dict[str, Channels]:
    """Return the channels of active energy or power of each NMI. A day's last update applies."""
    channels_by_nmi: dict[str, Channels] = defaultdict(lambda: defaultdict(dict))
    nmi, suffix, factor, point_count, values = "", "", None, 0, np.empty(0)
    rows = csv.reader(data.decode().splitlines(), skipinitialspace=True)
    try:
        for fields in rows:
            match fields:
                case ["200", nmi, _, _, suffix, _, _, unit, minutes, *_] if int(minutes) > 0:
                    point_count = DAY // MINUTE // int(minutes)
                    factor = _get_kwh_factor(unit, int(minutes) * MINUTE)
                case ["300", _, quality, *_] if quality[:1].isalpha():  # A day with no values.
                    values = np.empty(0)
                case ["300", day, *rest] if 0 < point_count <= len(rest):
                    quality, _, _, update_time, *_ = *rest[point_count:], "", "", "", ""
                    if not re.fullmatch(r"([A-Z]\d*)?", quality.strip()):
                        raise ValueError(quality)
                    values = np.array([cell or "nan" for cell in rest[:point_count]], float)
                    values *= np.nan if quality == NULL_QUALITY else factor or 1
                    if factor:
                        days = channels_by_nmi[nmi][suffix.upper()]
                        record = DayRecord(rows.line_num, update_time, values)
                        earlier_record = days.setdefault(date.fromisoformat(day), record)
                        if update_time >= earlier_record.update_time:
                            days[date.fromisoformat(day)] = record
                case ["400", first, last, quality, *_]:
                    if quality == NULL_QUALITY:
                        values[int(first) - 1 : int(last)] = np.nan
                case [] | ["100" | "500" | "900", *_]:
                    pass
                case _ if any(map(str.strip, fields)):
                    raise ValueError(fields[0])
    except ValueError, csv.Error:
        location = Message("readers.location.row", source=source, number=rows.line_num)
        raise InputError(Message("readers.invalid_nem12_record", location=location)) from None
    return channels_by_nmi


def _get_kwh_factor(stated_unit: str, step: int) -> float | None:
    """Return the kWh in one `stated_unit` over `step` seconds, or None for a unit such as kvarh."""
    unit = find_unit(stated_unit) or ""
    if not (watts := WATTS_PER_UNIT.get(unit.removesuffix("h"))):
        return None
    return watts / 1000 * (1 if is_energy_unit(unit) else step / HOUR)


def _build_columns(channels: Channels, point_count: int) -> dict[str, Any]:
    """Return the arrays of one NMI's columns, at `point_count` intervals per day."""
    row_numbers = {day: days[day].row_number for days in channels.values() for day in days}
    all_days = np.array(sorted(row_numbers))
    columns, load = {}, np.zeros((len(all_days), point_count))
    has_load = np.zeros(len(all_days), bool)
    for suffix, days in channels.items():
        energy = np.full(load.shape, np.nan)
        energy[all_days.searchsorted(np.array(list(days)))] = [
            record.values.reshape(point_count, -1).sum(axis=1) for record in days.values()
        ]
        columns[f"{suffix} (kWh)"] = energy.ravel()
        if suffix.startswith(CONSUMPTION_PREFIX):
            # A channel is not missing before it was installed, or after it was removed.
            is_installed = (all_days >= min(days)) & (all_days <= max(days))
            load[is_installed] += energy[is_installed]
            has_load |= is_installed
    load[~has_load] = np.nan
    times_of_day = np.arange(0, DAY, DAY // point_count).astype("timedelta64[s]")
    return columns | {
        LOAD_COLUMN: load.ravel(),
        TIME_COLUMN: (all_days.astype("datetime64[s]")[:, None] + times_of_day).ravel(),
        ROW_COLUMN: np.repeat([row_numbers[day] for day in all_days], point_count),
    }
