"""Scores of forecasts that were made elsewhere."""

from collections.abc import Mapping

import pandas as pd

from loadahead.data.history import History
from loadahead.evaluation.metrics import score_tables
from loadahead.evaluation.selection import drop_reruns
from loadahead.evaluation.unit_alignment import convert_to_latest_unit


def score_external_forecasts(
    tables: Mapping[str, pd.DataFrame], history: History, pass_mark: float
) -> pd.DataFrame:
    """Score the result of `read_forecasts` as `score_tables` does, in the load's latest unit."""
    selected_tables = {
        name: convert_to_latest_unit(drop_reruns(table, history.clock), history, ["issued_at"])
        for name, table in tables.items()
    }
    return score_tables(selected_tables, history.clock, pass_mark)
