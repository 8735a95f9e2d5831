"""The target transform: logarithmic if the load stays well above zero, and otherwise linear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Floats

# The transform is logarithmic if the load's LOW_QUANTILE exceeds this fraction of its median.
MIN_LOW_TO_MEDIAN_RATIO = 0.15
LOW_QUANTILE = 0.01
# The logarithmic range extends by this factor below LOW_QUANTILE and above the maximum.
LOG_RANGE_MARGIN = 2


@dataclass(frozen=True)
class TargetTransform:
    """An invertible map from the load to a dimensionless target.

    With `ratio = load / scale`, the target is `1 + log(ratio)` for a ratio from 1 to
    `max_ratio`, and continues along the tangent at both ends. So a load that becomes negative
    stays finite, and a wide prediction interval cannot grow exponentially. If `max_ratio` is
    None, the target is `ratio`.
    """

    scale: float
    max_ratio: float | None

    @classmethod
    def from_load(cls, load: Floats) -> Self:
        """Fit the transform to `load`, ignoring NaN."""
        low, median, maximum = np.nanquantile(load, [LOW_QUANTILE, 0.5, 1])
        if low > MIN_LOW_TO_MEDIAN_RATIO * median > 0:
            scale = float(low) / LOG_RANGE_MARGIN
            return cls(scale, LOG_RANGE_MARGIN * float(maximum) / scale)
        return cls(float(np.nanmean(np.abs(load))) or 1.0, None)

    @property
    def is_logarithmic(self) -> bool:
        return self.max_ratio is not None

    def transform(self, load: Floats) -> Floats:
        """Convert `load` from its unit to the target scale."""
        ratio = load / self.scale
        if self.max_ratio is None:
            return ratio
        clipped_ratio = np.clip(ratio, 1, self.max_ratio)
        return np.log(clipped_ratio) + ratio / clipped_ratio

    def inverse_transform(self, scaled: Floats) -> Floats:
        """Convert `scaled` from the target scale to the load's unit."""
        if self.max_ratio is None:
            return self.scale * scaled
        log_ratio = np.clip(scaled - 1, 0, np.log(self.max_ratio))
        return self.scale * np.exp(log_ratio) * (scaled - log_ratio)
