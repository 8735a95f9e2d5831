"""The intervals of a history that have no reading, or whose reading is flagged."""

import numpy as np
import pandas as pd

from loadahead.data.history import History

GAP = "gap"


def label_intervals(history: History) -> pd.Series:
    """Label each interval from the first reading to the last with `GAP`, its fault name or ""."""
    fault_names = history.get_fault_names(history.intervals)
    return pd.Series(fault_names).mask(np.isnan(history.values), GAP)


def list_problems(history: History) -> pd.DataFrame:
    """Return a row for each run of intervals with the same `problem`. `end` is exclusive."""
    labels, clock = label_intervals(history), history.clock
    starts = np.flatnonzero(labels != labels.shift())
    stops = np.append(starts[1:], len(labels))
    is_problem = (labels.iloc[starts] != "").to_numpy()
    starts, stops = starts[is_problem], stops[is_problem]
    columns = {
        "start": clock.to_timestamps(clock.get_interval_start(history.first_interval + starts)),
        "end": clock.to_timestamps(clock.get_interval_start(history.first_interval + stops)),
        "intervals": stops - starts,
        "problem": labels.iloc[starts].array,
    }
    return pd.DataFrame(columns)
