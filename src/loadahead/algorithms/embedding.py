"""Delay embedding (phase-space reconstruction), and lag selection based on it (Yuan et al.)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadahead.arrays import Floats, Ints


def embed(series: Floats, dimension: int, delay: int) -> Floats:
    """Return the delay vectors of `series`, (vectors, dimension).

    Row `j` is `series[j], series[j + delay], ..., series[j + (dimension - 1) * delay]`.
    """
    span = (dimension - 1) * delay + 1
    if dimension < 1 or delay < 1 or span > len(series):
        raise ValueError(
            f"{len(series)} samples cannot be embedded in dimension {dimension} at delay {delay}."
        )
    return sliding_window_view(np.asarray(series, float), span)[:, ::delay]


def ranked_lags(
    series: Floats, dimension: int, delay: int, longest: int, *, spaced: bool = False
) -> Ints:
    """Return the lags from 1 to `longest` samples by descending score, the shorter first in a tie.

    The score of a lag is the absolute correlation between the last delay vector of `series` and
    the vector that many samples earlier. With `spaced`, the only candidates are the lags 1,
    1 + delay, 1 + 2 delay, and so on.
    """
    vectors = embed(series, dimension, delay)[::-1][: longest + 1]
    centered = vectors - vectors.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centered, axis=1)
    scores = np.abs(centered @ centered[0]) / np.maximum(norms * norms[0], np.finfo(float).tiny)
    lags = np.arange(1, len(vectors), delay if spaced else 1)
    # Scores are rounded, so that floating-point error does not break a tie.
    return lags[np.argsort(-scores[lags].round(12), kind="stable")]
