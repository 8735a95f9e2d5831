"""The long layout: a history's raw values, with one row for each interval."""

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.covariates import MAX_EPOCH_SECONDS, CovariateVintages
from loadahead.data.history import History


def build_long_table(history: History, include_faults: bool) -> pd.DataFrame:
    """Tabulate `time`, `load`, `unit` if known, the covariates, and optionally `fault`.

    Forecasts that have issue times are omitted. As a single column, they would be read back as
    known at every issue time.
    """
    grid, starts = history.clock, history.clock.get_interval_start(history.intervals)
    columns = {"time": grid.to_timestamps(starts), "load": history.values, "unit": history.unit}
    for covariate in history.covariates:
        observed, forecast = covariate.observed, covariate.forecast
        for suffix, samples in (("", observed), ("_forecast", forecast)):
            if len(samples.value) and (samples is observed or samples.is_always_known):
                name = covariate.name + suffix
                values = _resample_covariate(samples, starts, grid.step)
                if covariate.is_read_in_tenths:
                    name, values = f"{name} (0.1 {covariate.unit})", (10 * values).round(9)
                columns[name] = values
    if include_faults:
        columns["fault"] = history.get_fault_names(history.intervals)
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def _resample_covariate(samples: CovariateVintages, starts: Ints, step: int) -> Floats:
    """Return the value in each interval of `step` seconds that begins at one of `starts`."""
    values = samples.interpolate_as_of(MAX_EPOCH_SECONDS, starts)
    if samples.is_always_known or samples.is_daily:
        return values
    # Interpolating between two observations would leak the later one, so such intervals get NaN.
    sample_starts = np.sort(samples.start)
    first_sample_indices = np.searchsorted(sample_starts, starts)
    has_sample = np.searchsorted(sample_starts, starts + step) > first_sample_indices
    return np.where(has_sample, values, np.nan)
