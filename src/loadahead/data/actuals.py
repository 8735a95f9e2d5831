"""The actual load against which forecasts are scored.

Cleaning also flags real events, such as load shedding, so that models do not learn from them.
Scores exclude only *meter faults*: flagged readings that do not measure the load at all.
"""

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.cleaning.fault_flags import FAULT_NAMES, STUCK
from loadahead.data.cleaning.flatlines import NOISE_FLOOR_FRACTION
from loadahead.data.cleaning.rolling_statistics import LEVEL_QUANTILE, LEVEL_WINDOW_DAYS
from loadahead.data.cleaning.unit_changes import convert_to_latest_unit
from loadahead.data.history import History

# A flagged reading above this multiple of the largest valid one has the wrong scale.
MAX_PEAK_RATIO = 5


def get_meter_faults(history: History, intervals: Ints) -> pd.Index:
    """Return the fault name of each of `intervals` that has a meter fault, and otherwise "".

    A flagged reading is a meter fault if it is stuck, about zero, above `MAX_PEAK_RATIO` times the
    peak, or negative in a series whose valid readings never are.
    """
    fault_names, cleaner = history.get_fault_names(intervals), history.cleaner
    is_flagged = np.asarray(fault_names != "")
    if cleaner is None or not is_flagged.any():
        return fault_names
    indices = intervals[is_flagged] - cleaner.first_interval
    loads = convert_to_latest_unit(cleaner.values, cleaner.get_unit_changes(history.as_of))[indices]
    valid_loads = pd.Series(cleaner.get_cleaned_load(history.as_of)).dropna()
    window = valid_loads.abs().rolling(LEVEL_WINDOW_DAYS * history.clock.slots, min_periods=1)
    levels = np.interp(indices, valid_loads.index, window.quantile(LEVEL_QUANTILE))
    is_meter_fault = np.asarray(fault_names == FAULT_NAMES[STUCK])
    is_meter_fault[is_flagged] |= (
        (np.abs(loads) <= 2 * NOISE_FLOOR_FRACTION * levels)
        | (np.abs(loads) > MAX_PEAK_RATIO * valid_loads.abs().max())
        | ((loads < 0) & (valid_loads.min() > 0))
    )
    return fault_names.where(is_meter_fault, "")


def get_scorable_load(history: History, intervals: Ints) -> Floats:
    """Return the load in `intervals` as read, with NaN for gaps and meter faults."""
    return np.where(get_meter_faults(history, intervals) == "", history.get_load(intervals), np.nan)
