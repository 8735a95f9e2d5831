"""The benchmark tasks: the dataset, the test period and the issue times of each backtest."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

import loadahead as la


@dataclass(frozen=True)
class ModelConfig:
    """A model for one task. `is_subsampled` is set if it is too slow to run at every issue time."""

    model: str | la.Model
    is_subsampled: bool = False


@dataclass(frozen=True, kw_only=True)
class BenchmarkTask:
    """A backtest. `start`, `end`, `issue` and `horizon` are the arguments of `la.backtest`.

    Attributes:
        dataset: The name of the Parquet file, without its extension.
        country: The holiday calendar.
        coordinates: Approximate latitude and longitude, for OpenSTEF's daylight features.
        sample_start: The first day for a subsampled model; by default `start`.
        sample_every: The interval between the issue times of a subsampled model.
        dst_transition_dates: Excluded from scores, because the files and the peers represent these
            days differently.
    """

    dataset: str
    country: str | None
    coordinates: tuple[float, float] | None
    start: str
    end: str
    issue: str = "00:00"
    horizon: str = "1d"
    sample_start: str | None = None
    sample_every: str | None = None
    dst_transition_dates: tuple[str, ...] = ()

    def read_history(self, data_directory: Path) -> la.History:
        """Read `dataset` from `data_directory`."""
        history = la.read(data_directory / f"{self.dataset}.parquet", country=self.country)
        assert isinstance(history, la.History)
        return history

    def run_backtest(self, history: la.History, config: ModelConfig) -> pd.DataFrame:
        """Backtest `config` on `history`, and return the rows to score, in naive local time."""
        table = la.backtest(
            history,
            model=config.model,
            start=self.sample_start if config.is_subsampled and self.sample_start else self.start,
            end=self.end,
            every=self.sample_every if config.is_subsampled else None,
            issue=self.issue,
            horizon=self.horizon,
        ).table
        for column in ("issued_at", "time"):
            table[column] = table[column].dt.tz_localize(None)
        is_transition_day = table["time"].dt.strftime("%F").isin(self.dst_transition_dates)
        is_scored = table["actual"].notna() & ~is_transition_day
        return table.loc[is_scored, ["issued_at", "time", "p10", "forecast", "p90", "actual"]]


NEW_ENGLAND = BenchmarkTask(
    dataset="new_england",
    country="US-MA",
    coordinates=(42.4, -71.1),
    start="2006-01-01",
    end="2006-12-31",
    sample_start="2006-01-04",
    sample_every="8d",
    dst_transition_dates=("2006-04-02", "2006-10-29"),
)

# Subsampled issue times are 8 days or 13 hours apart, so that they cover every weekday and hour.
TASKS = {
    "post_covid": BenchmarkTask(
        dataset="post_covid",
        country=None,
        coordinates=None,
        start="2021-01-18",
        end="2021-02-14",
        issue="08:00",
    ),
    "dutch_net_load": BenchmarkTask(
        dataset="dutch_net_load",
        country="NL",
        coordinates=(52.1, 5.3),
        start="2021-01-01",
        end="2021-01-27",
        issue="10:00",
    ),
    "tetouan": BenchmarkTask(
        dataset="tetouan",
        country="MA",
        coordinates=(35.6, -5.4),
        start="2017-10-01",
        end="2017-12-30",
        issue="10:00",
        sample_every="3d",
    ),
    "new_england": NEW_ENGLAND,
    "victoria": BenchmarkTask(
        dataset="victoria",
        country="AU-VIC",
        coordinates=(-37.8, 145.0),
        start="2014-01-01",
        end="2014-12-31",
        sample_start="2014-01-04",
        sample_every="8d",
        dst_transition_dates=("2014-04-06", "2014-10-05"),
    ),
    "uk_substation": BenchmarkTask(
        dataset="uk_substation",
        country="GB-ENG",
        coordinates=(50.4, -4.1),
        start="2019-07-01",
        end="2020-06-30",
        issue="10:00",
        sample_start="2019-07-04",
        sample_every="8d",
        dst_transition_dates=("2019-10-27", "2020-03-29"),
    ),
    "china_area1": BenchmarkTask(
        dataset="china_area1",
        country="CN",
        coordinates=(30.0, 115.0),  # The publisher does not identify the area.
        start="2014-01-01",
        end="2014-12-31",
        sample_start="2014-01-04",
        sample_every="8d",
    ),
    "new_england_week": replace(NEW_ENGLAND, end="2006-12-25", horizon="7d"),
    "tasmania_hour": BenchmarkTask(
        dataset="tasmania",
        country="AU-TAS",
        coordinates=(-42.9, 147.3),
        start="2026-04-01",
        end="2026-06-30",
        horizon="1h",
        sample_every="13h",
    ),
}
