"""Calibration of a report's probabilities: the peak hours, and exceeding a limit.

python -m benchmarks.risk_calibration DATA_DIRECTORY

`auto` forecasts every fourth day of each year-long task from midnight, and is refitted quarterly.
Each day has six limits, from half a width of the 80% prediction interval below the forecast peak to
one width above it.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import loadahead as la
from loadahead.analysis.scenarios import Scenarios
from loadahead.data.durations import Duration
from loadahead.data.time_grid import DAY
from loadahead.forecasting.rolling_origin import predict_from_state
from loadahead.forecasting.schedule import build_backtest_schedule
from loadahead.models.auto import Auto

from .peers.tasks import TASKS

TASK_NAMES = ("new_england", "victoria", "china_area1")
HORIZON = Duration(DAY, is_whole_days=True)
ISSUE_INTERVAL = Duration(4 * DAY, is_whole_days=True)
FORECASTS_PER_FIT = 23
# Each limit's distance from the forecast peak, in widths of the prediction interval.
LIMIT_OFFSETS = (-0.5, -0.25, 0, 0.25, 0.5, 1)


def iterate_events(history: la.History, start: str, end: str) -> Iterator[tuple[str, float, bool]]:
    """Yield the events predicted for `history` from `start` to `end`.

    Each is its type ("peak" or "limit"), its predicted probability, and whether it occurred.
    """
    schedule = build_backtest_schedule(history, start, end, HORIZON, "00:00", ISSUE_INTERVAL)
    model = Auto()
    for index, task in enumerate(schedule.build_tasks(history.clock, (0.1, 0.5, 0.9), 0)):
        history_as_of = history.slice_as_of(task.issue_time)
        if index % FORECASTS_PER_FIT == 0:
            state = model.fit(history_as_of, task)
        updated_state = model.update(state, history_as_of)
        prediction = predict_from_state(model, updated_state, history_as_of, task)
        intervals = np.arange(task.first_interval, task.stop_interval)
        actual = pd.Series(history.get_valid_load(intervals), task.times)
        scenarios = Scenarios(prediction)
        peak_hours, probability = scenarios.find_peak_hours().iloc[0]
        time_ranges = [time_range.split("-") for time_range in peak_hours.split(", ")]
        peak_time = f"{actual.idxmax():%H:%M}"
        yield "peak", probability, any(first <= peak_time < stop for first, stop in time_ranges)
        quantiles = prediction.select_quantiles(task.quantiles)
        lower, peak, upper = quantiles[quantiles[:, 1].argmax()]
        for limit in peak + np.array(LIMIT_OFFSETS) * (upper - lower):
            yield "limit", scenarios.compute_risk(limit).chance, actual.max() > limit


def main(data_directory: Path) -> None:
    rows = []
    for name in TASK_NAMES:
        task = TASKS[name]
        events = iterate_events(task.read_history(data_directory), task.start, task.end)
        rows += [(name, *event) for event in events]
    table = pd.DataFrame(rows, columns=["task", "event", "predicted", "observed"])
    peaks, limits = (table[table["event"] == event] for event in ("peak", "limit"))
    probability_bins = pd.cut(
        limits["predicted"], np.linspace(0, 1, 6).tolist(), include_lowest=True
    )
    for groups in (peaks.groupby("task"), limits.groupby(probability_bins)):
        print(groups[["predicted", "observed"]].mean().round(2).assign(count=groups.size()), "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
