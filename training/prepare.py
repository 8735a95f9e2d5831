"""Conversion of the source tables to a `Corpus`.

The calendars come from the product's own code, so this module needs the product's Python version.
"""

from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.calendar import Calendar
from loadahead.models.pretrained.calendar_columns import encode_days
from loadahead.models.pretrained.network.inputs import HOURS_PER_DAY, PHYSICAL_CHANNELS
from training.corpus import NO_REGION, Corpus, RealSeries
from training.sources import CALENDAR_WEIGHTS, SOURCES, Source

CALENDAR_DATES = pd.date_range("2004-01-01", "2026-12-31")
# A series with a smaller fraction of valid readings supplies only its weather.
MIN_VALID_FRACTION = 0.6


def prepare_corpus(data_directory: Path) -> Corpus:
    """Read `<source>.parquet` for each of `SOURCES` in `data_directory`."""
    days = CALENDAR_DATES.to_numpy("datetime64[D]").astype(np.int64)
    zones = {source.region: ZoneInfo(source.timezone) for source in SOURCES.values()}
    calendars = {
        region: np.array(encode_days(Calendar.from_region(region), zones.get(region), days))
        for region in sorted({NO_REGION, *zones, *CALENDAR_WEIGHTS})
    }
    series = [
        item
        for name, source in SOURCES.items()
        for item in _split_series(name, source, pd.read_parquet(data_directory / f"{name}.parquet"))
    ]
    return Corpus(series, calendars)


def _split_series(name: str, source: Source, table: pd.DataFrame) -> Iterator[RealSeries]:
    """Yield each series of `table`, as hourly means on whole days."""
    for series_name, rows in table.groupby("series", observed=True):
        dates = pd.date_range(rows["time"].min().normalize(), rows["time"].max().normalize())
        hours = pd.date_range(dates[0], periods=HOURS_PER_DAY * len(dates), freq="h")
        hourly = rows.groupby(rows["time"].dt.floor("h")).mean(numeric_only=True).reindex(hours)
        weather = hourly.reindex(columns=PHYSICAL_CHANNELS).interpolate(limit_direction="both")
        load = _remove_faults(hourly["load"])
        is_excluded = str(series_name).startswith(source.excluded_prefixes)
        if is_excluded or np.isfinite(load).sum() < MIN_VALID_FRACTION * hourly["load"].count():
            load[:] = np.nan
        # Weather that was interpolated over days does not explain the load.
        load[hourly["temperature"].notna().rolling(13, center=True, min_periods=1).sum() == 0] = (
            np.nan
        )
        yield RealSeries(
            name,
            source.region,
            int(CALENDAR_DATES.searchsorted(dates[0])),
            load.reshape(-1, HOURS_PER_DAY),
            weather.to_numpy(float).T.reshape(len(PHYSICAL_CHANNELS), -1, HOURS_PER_DAY),
        )


def _remove_faults(load: pd.Series) -> Floats:
    """Return `load` without drop-outs, stuck readings and spikes, at a mean magnitude of 1.

    This looks ahead, which is harmless in training data.
    """
    ratios = load / load.abs().median()
    is_low = ratios < 0.15
    is_fault = is_low & (is_low.mean() < 0.02)
    is_fault |= ratios.groupby((ratios.diff() != 0).cumsum()).transform("size") > 6
    deviations = ratios - ratios.rolling(5, center=True, min_periods=1).median()
    is_fault |= deviations.abs() > 8 * ratios.diff().abs().quantile(0.9)
    is_fault |= ratios.abs() > 8 * ratios.abs().quantile(0.9)
    valid = ratios.mask(is_fault)
    return (valid / valid.abs().mean()).to_numpy(float, copy=True)
