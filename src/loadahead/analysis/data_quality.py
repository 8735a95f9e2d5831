"""Summary statistics and diagnostic messages on the quality of a history."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.analysis.gaps_and_faults import list_problems
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.time_grid import MINUTE
from loadahead.forecasting.diagnostics import get_cleaning_messages
from loadahead.messages import Message


class DataQuality(NamedTuple):
    """The outputs of `list_problems`, `build_facts_table` and `get_inspection_messages`."""

    problems: pd.DataFrame
    facts: pd.DataFrame
    messages: list[Message]


def assess_quality(history: History) -> DataQuality:
    """Collect the gaps and faults, the summary statistics and the messages of `history`."""
    return DataQuality(
        list_problems(history), build_facts_table(history), get_inspection_messages(history)
    )


def clean_history(history: History) -> History:
    """Return `history` as of the end of its last interval, without the flagged readings."""
    return history.slice_as_of(
        history.clock.get_interval_start(history.first_interval + len(history.values))
    )


def build_facts_table(source: History | Fleet) -> pd.DataFrame:
    """Return a row for each series. The peak, valley, mean and load factor use valid readings."""
    if isinstance(source, History):
        return pd.DataFrame([_compute_facts(source)])
    return pd.DataFrame(
        [{"series": name} | _compute_facts(history) for name, history in source.items()]
    )


def get_inspection_messages(history: History) -> list[Message]:
    """Return the messages from reading `history`, from its calendar and from cleaning it."""
    first_date, last_date = history.span.date
    return [
        *history.messages,
        *history.calendar.get_messages(first_date, last_date),
        *get_cleaning_messages(history, history.as_of),
    ]


def _compute_facts(history: History) -> dict[str, object]:
    valid_load = clean_history(history).load.dropna()
    first_time, last_time = history.span
    has_load_factor = valid_load.min() >= 0 and valid_load.any()
    return {
        "first": first_time,
        "last": last_time,
        "step_minutes": history.clock.step // MINUTE,
        "readings": history.reading_count,
        "missing": len(history.values) - history.reading_count,
        "set_aside": history.reading_count - len(valid_load),
        "sound_percent": 100 * len(valid_load) / len(history.values),
        "peak": valid_load.max(),
        "peak_time": valid_load.idxmax() if len(valid_load) else pd.NaT,
        "valley": valid_load.min(),
        "mean": valid_load.mean(),
        "load_factor": valid_load.mean() / valid_load.max() if has_load_factor else np.nan,
    }
