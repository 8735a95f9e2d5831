"""Quantiles from the pretrained network's predictive distribution, recalibrated on past residuals.

The network gives the width and the skew for each day and hour. A residual is standardized by the
width on its own side of the median, and the empirical quantiles of the last year's standardized
residuals correct any persistent error in the widths.
"""

from dataclasses import dataclass

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Floats, Ints, divide_or_nan, shift_rows
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import MIN_ERROR_SCALE
from loadahead.models.pretrained.network.forward import MEDIAN_INDEX, QUANTILE_LEVELS
from loadahead.models.quantile_calibration import (
    compute_empirical_quantiles,
    compute_gap_factors,
    compute_laplace_quantiles,
)

# The network's own quantiles count as this many days of residuals.
NETWORK_PRIOR_DAYS = 40
# The levels whose distances from the median are the widths.
WIDTH_INDICES = [QUANTILE_LEVELS.index(0.1), QUANTILE_LEVELS.index(0.9)]
# The ratio of such a width to the mean absolute value, for normal and for Laplace residuals alike.
WIDTH_TO_MAE_RATIO = 1.6
WITHIN_BLOCK_HALF_LIFE_DAYS = 20


@dataclass(frozen=True, eq=False)
class NetworkCalibrator:
    """A `QuantileCalibrator` with the network's `block_quantiles`, (rows, blocks, levels)."""

    block_quantiles: Floats

    def __call__(
        self, matrix: OriginLeadMatrix, medians: Floats, rows: Ints, quantiles: tuple[float, ...]
    ) -> tuple[Floats, Floats]:
        residuals, levels = (
            matrix.loads[matrix.first_predicted_row :] - medians,
            np.array(quantiles),
        )
        block_sizes = np.diff(matrix.block_edges)
        block_offsets = self.block_quantiles - self.block_quantiles[..., MEDIAN_INDEX, None]
        block_widths = np.maximum(np.abs(block_offsets[..., WIDTH_INDICES]), MIN_ERROR_SCALE)
        within_block = _estimate_within_block_widths(matrix, residuals)
        # Training has few long outages, after which the network is too confident.
        widths = (
            np.hypot(block_widths, within_block[..., None])
            * compute_gap_factors(matrix)[:, None, None]
        )
        lower, upper = (np.repeat(widths[..., side], block_sizes, axis=1) for side in (0, 1))
        standardized = residuals / np.where(residuals < 0, lower, upper)

        sides = (levels > 0.5).astype(int)
        prior = _interpolate_levels(block_offsets[rows], levels) / block_widths[rows][..., sides]
        empirical, day_counts = compute_empirical_quantiles(matrix, standardized, rows, levels)
        credibility = (day_counts / (day_counts + NETWORK_PRIOR_DAYS))[:, None]
        multipliers = prior + credibility * (empirical[:, None] - prior)
        # No quantile crosses the median, even if most residuals have one sign.
        multipliers = np.where(multipliers * (levels - 0.5) > 0, multipliers, 0)
        return np.repeat(multipliers * widths[rows][..., sides], block_sizes, axis=1), standardized


def _interpolate_levels(offsets: Floats, levels: Floats) -> Floats:
    """Map axis -1 of `offsets` from `QUANTILE_LEVELS` to `levels`, with exponential tails."""
    knots = compute_laplace_quantiles(np.array(QUANTILE_LEVELS))
    positions = compute_laplace_quantiles(levels)
    left = np.clip(np.searchsorted(knots, positions) - 1, 0, len(knots) - 2)
    fractions = (positions - knots[left]) / np.diff(knots)[left]
    return offsets[..., left] + fractions * np.diff(offsets)[..., left]


def _estimate_within_block_widths(matrix: OriginLeadMatrix, residuals: Floats) -> Floats:
    """Estimate the width that the variation within each block adds, shape (rows, blocks)."""
    starts, sizes = matrix.block_edges[:-1] - matrix.block_edges[0], np.diff(matrix.block_edges)
    counts = np.add.reduceat(np.isfinite(residuals), starts, axis=1, dtype=float)

    def average_blocks(values: Floats) -> Floats:
        return divide_or_nan(np.add.reduceat(np.nan_to_num(values), starts, axis=1), counts)

    deviations = residuals - np.repeat(average_blocks(residuals), sizes, axis=1)
    magnitudes = shift_rows(average_blocks(np.abs(deviations)), matrix.target_lag_days)
    return WIDTH_TO_MAE_RATIO * compute_ewm_mean(magnitudes, WITHIN_BLOCK_HALF_LIFE_DAYS, 0, 1e-9)
