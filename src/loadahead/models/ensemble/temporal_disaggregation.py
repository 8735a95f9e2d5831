"""Disaggregation of predicted block means to the step of the series."""

import numpy as np

from loadahead.algorithms.moving_averages import compute_ewm_mean
from loadahead.arrays import Floats, Ints, coalesce_arrays, shift_rows
from loadahead.models.ensemble.combination import combine_predictions
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix

# The short memory tracks the time of sunset, and the long one averages out meter noise.
PROFILE_HALF_LIVES_DAYS = (3, 30)


def disaggregate_blocks(matrix: OriginLeadMatrix, block_means: Floats) -> Floats:
    """Expand `block_means`, shape (rows, blocks), to shape (rows, leads).

    The result is a mean-preserving interpolation, plus the load's recent deviation from such an
    interpolation. Rows start at `matrix.first_predicted_row`.
    """
    if len(matrix.block_edges) - 1 == len(matrix.leads):
        return block_means
    rows, lag_days = slice(matrix.first_predicted_row, None), matrix.target_lag_days
    interpolation = build_interpolation_matrix(matrix.block_edges)
    actual_means = matrix.block_loads.copy()
    actual_means[rows] = coalesce_arrays(actual_means[rows], block_means)
    deviations = matrix.loads - actual_means @ interpolation
    observed_deviations = shift_rows(deviations, lag_days)
    profiles = [
        compute_ewm_mean(observed_deviations, half_life, 0, 1)
        for half_life in PROFILE_HALF_LIVES_DAYS
    ]
    profiles.append(np.nan_to_num(matrix.recent_day_type_averagers[-1](deviations)))
    predicted_deviations = combine_predictions(
        [profile[rows] for profile in profiles], deviations[rows], lag_days
    )
    return block_means @ interpolation + predicted_deviations


def build_interpolation_matrix(block_edges: Ints) -> Floats:
    """Build the (blocks, leads) map from block means to a piecewise linear curve with those means.

    `block_edges` holds the first lead of each block, then the end of the last block. The curve's
    knots are the block centers.
    """
    centers = (block_edges[1:] + block_edges[:-1] - 1) / 2
    leads = np.arange(block_edges[0], block_edges[-1])
    if len(centers) == 1:
        return np.ones((1, len(leads)))
    left_knots = np.clip(np.searchsorted(centers, leads) - 1, 0, len(centers) - 2)
    fractions = (leads - centers[left_knots]) / np.diff(centers)[left_knots]
    identity = np.eye(len(centers))
    basis = identity[:, left_knots] * (1 - fractions) + identity[:, left_knots + 1] * fractions
    basis_sums = np.add.reduceat(basis, block_edges[:-1] - block_edges[0], axis=1)
    return np.linalg.solve(basis_sums / np.diff(block_edges), basis).astype(float)
