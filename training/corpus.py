"""The prepared corpus: real series and calendars as plain arrays, in one file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.models.pretrained.network.inputs import DayColumns

# The region of a calendar with weekends only.
NO_REGION = "none"


@dataclass(frozen=True)
class RealSeries:
    """One series on an hourly grid of local time.

    Attributes:
        source: The name of its data set.
        region: The key of its calendar.
        first_day: The index of its first day in the calendars.
        load: Scaled to a mean magnitude of 1, (days, 24). NaN where unknown.
        weather: The physical channels, (channels, days, 24). A missing channel is NaN.
    """

    source: str
    region: str
    first_day: int
    load: Floats
    weather: Floats

    @cached_property
    def has_load(self) -> bool:
        return bool(np.isfinite(self.load).any())


@dataclass(frozen=True)
class Corpus:
    """Real series, and calendars of shape (columns, days) that all cover the same days."""

    series: list[RealSeries]
    calendars: dict[str, Floats]

    def get_days(self, region: str, indices: Ints) -> DayColumns:
        """Return the days at `indices` in the calendar of `region`."""
        return DayColumns(*self.calendars[region][:, indices])

    def save(self, path: Path) -> None:
        """Write an .npz file to `path`."""
        arrays = {f"calendar/{region}": days for region, days in self.calendars.items()}
        for index, series in enumerate(self.series):
            arrays[f"load/{index}"] = series.load.astype(np.float16)
            arrays[f"weather/{index}"] = series.weather.astype(np.float16)
        labels = [(series.source, series.region, str(series.first_day)) for series in self.series]
        np.savez_compressed(path, allow_pickle=False, labels=np.array(labels), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file that `save` wrote."""
        with np.load(path) as file:
            series = [
                RealSeries(
                    source, region, int(day), file[f"load/{index}"], file[f"weather/{index}"]
                )
                for index, (source, region, day) in enumerate(file["labels"].tolist())
            ]
            keys = [key for key in file if key.startswith("calendar/")]
            return cls(series, {key.removeprefix("calendar/"): file[key] for key in keys})
