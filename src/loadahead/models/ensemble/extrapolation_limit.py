"""A soft limit on how far a forecast may exceed the historical maximum.

In a heat wave outside the training range, the additive effects on log load multiply. Real load
saturates, because all cooling equipment is already running.
"""

import numpy as np

from loadahead.arrays import Floats
from loadahead.models.features.covariate_statistics import DAYS_PER_YEAR
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix

# The largest excess over the historical maximum, as a fraction of (maximum - mean).
HEADROOM_FRACTION = 0.25


def limit_extrapolation(matrix: OriginLeadMatrix, block_means: Floats) -> Floats:
    """Compress with tanh the excess of `block_means` over the maximum load before each origin.

    `block_means` is transformed load from `matrix.first_predicted_row` on, shape (rows, blocks).
    Less than a year of history may not include the annual peak, so the headroom then grows in
    inverse proportion to its length.
    """
    series, origins = matrix.series, matrix.origins[matrix.first_predicted_row :]
    maximum = series.get_maximum_before(origins)
    peak_height = maximum - series.compute_means(np.full_like(origins, series.first_slot), origins)
    year_to_history = DAYS_PER_YEAR * series.slots / np.maximum(origins - series.first_slot, 1)
    headroom = (
        HEADROOM_FRACTION
        * np.maximum(peak_height, series.estimate_prior_error(matrix.leads[-1:]))
        * np.maximum(year_to_history, 1)
    )[:, None]
    excess = block_means - maximum[:, None]
    limited_means = maximum[:, None] + headroom * np.tanh(excess / headroom)
    return np.where(excess > 0, limited_means, block_means)
