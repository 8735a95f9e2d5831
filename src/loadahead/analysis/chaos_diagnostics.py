"""Tests for chaotic dynamics in a load, which Yuan et al. assume but do not demonstrate."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.algorithms import chaos
from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.arrays import Floats
from loadahead.data.history import History
from loadahead.messages import Message, Text

HOURS_PER_DAY = 24
MAX_DIMENSION = 10
# Used if the mutual information has no minimum: a quarter of the daily cycle.
DEFAULT_DELAY_HOURS = 6
DIVERGENCE_HOURS = 24
# The neighbor search is quadratic in the length, and longer series hardly change the results.
MAX_SERIES_HOURS = 2400

# The figure's panels. They share the column `at`, so each has its own x-axis label.
INFORMATION_PANEL = "mutual information by delay in hours"
FALSE_NEIGHBOR_PANEL = "false neighbours by dimension"
CAO_PANEL = "Cao's ratios by dimension"
DIVERGENCE_PANEL = "divergence of neighbours by hours later"
X_AXIS_LABELS = frozendict(
    {
        INFORMATION_PANEL: "delay in hours",
        FALSE_NEIGHBOR_PANEL: "dimension",
        CAO_PANEL: "dimension",
        DIVERGENCE_PANEL: "hours later",
    }
)


class _Diagnostics(NamedTuple):
    """One history's table row, and its curves by (panel, series)."""

    row: dict[str, object]
    curves: dict[tuple[Text, Text], pd.DataFrame]


def compute_chaos_diagnostics(histories: list[History]) -> tuple[TitledTable, TitledFigure]:
    """Return a table with a row for each history's hourly load, and the last history's curves."""
    results = [_diagnose_history(history) for history in histories]
    table = pd.DataFrame([result.row for result in results])
    table = table.astype({"dimension": "Int64", "Cao's dimension": "Int64"})
    return (
        TitledTable(Message("analysis.chaos.table", hours=DIVERGENCE_HOURS), table),
        TitledFigure.from_panels(Message("analysis.chaos.figure"), "lines", results[-1].curves),
    )


def resample_hourly_load(history: History) -> pd.Series:
    """Return the hourly mean load, interpolated linearly across gaps."""
    return history.load.resample("1h").mean().interpolate(limit_area="inside").dropna()


def _diagnose_history(history: History) -> _Diagnostics:
    """Estimate the embedding delay and dimension, and the largest Lyapunov exponent."""
    load = resample_hourly_load(history).to_numpy()[-MAX_SERIES_HOURS:]
    information = chaos.mutual_information(load, HOURS_PER_DAY)
    delay = chaos.embedding_delay(information) or DEFAULT_DELAY_HOURS
    max_dimension = min(MAX_DIMENSION, len(load) // (3 * delay))
    false_fractions = chaos.false_neighbours(load, delay, max_dimension, HOURS_PER_DAY)
    dimension = chaos.embedding_dimension(false_fractions)
    cao_e1, cao_e2 = chaos.cao(load, delay, max_dimension, HOURS_PER_DAY)
    lyapunov_dimension = dimension or int(false_fractions.argmin()) + 1
    exponent, divergence = chaos.lyapunov(
        load, lyapunov_dimension, delay, HOURS_PER_DAY, DIVERGENCE_HOURS
    )
    return _Diagnostics(
        row={
            "before": history.clock.format_time(history.as_of)[:10],
            "delay, h": delay,
            "dimension": dimension,
            "false neighbours %": 100 * false_fractions.min(),
            "Cao's dimension": chaos.cao_dimension(cao_e1),
            "Lyapunov, per h": exponent,
        },
        curves={
            (INFORMATION_PANEL, "nats"): _build_curve(information, first_x=0),
            (FALSE_NEIGHBOR_PANEL, "share"): _build_curve(false_fractions, first_x=1),
            (CAO_PANEL, "E1"): _build_curve(cao_e1, first_x=1),
            (CAO_PANEL, "E2"): _build_curve(cao_e2, first_x=1),
            (DIVERGENCE_PANEL, "mean log distance"): _build_curve(divergence, first_x=0),
        },
    )


def _build_curve(values: Floats, first_x: int) -> pd.DataFrame:
    return pd.DataFrame({"at": np.arange(len(values)) + first_x, "value": values})
