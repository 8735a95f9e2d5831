"""Feature selection by Spearman's rank correlation with a target."""

import numpy as np
from scipy.stats import spearmanr

from loadahead.arrays import Floats, Ints


def spearman(factors: Floats, target: Floats) -> Floats:
    """Return the rank correlation of each column of `factors`, (rows, columns), with `target`.

    Tied values get their mean rank. The result is NaN for a constant column, and zero for the
    other columns if `target` is constant.
    """
    if not (np.isfinite(factors).all() and np.isfinite(target).all()):
        raise ValueError("`factors` and `target` need a finite value in every row. Drop the rest.")
    correlations = np.where(np.ptp(factors, axis=0) > 0, 0.0, np.nan)
    if np.ptp(target) > 0:
        for column in np.flatnonzero(correlations == 0):
            correlations[column] = spearmanr(factors[:, column], target).statistic
    return correlations


def screened(correlations: Floats, threshold: float = 0.3, least: int = 2) -> Ints:
    """Return the indices of `correlations` of magnitude `threshold` or more, largest first.

    If fewer than `least` qualify, the `least` largest are returned. NaN is never selected.
    """
    magnitudes = np.abs(correlations).round(12)
    ranking = np.argsort(-magnitudes, kind="stable")[: np.isfinite(magnitudes).sum()]
    return ranking[: max(int((magnitudes >= threshold).sum()), least)]
