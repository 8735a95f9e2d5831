"""The linear and Gaussian kernels of multi-kernel c-means.

Normalize each to unit variance on its samples before combining them. Otherwise the kernel with the
smaller values takes all the weight.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import cdist, pdist

from loadahead.arrays import Floats

type Width = Literal["floor", "width", "rate"]
"""How `Kernel.gaussian` converts sigma to a width."""

# A Gaussian kernel is degenerate if 90% of its off-diagonal values are below VANISHING_VALUE, or if
# all are above SATURATED_VALUE.
VANISHING_VALUE, SATURATED_VALUE = 1e-6, 0.98


@dataclass(frozen=True)
class Kernel:
    """The Gaussian kernel `exp(-|x - y|^2 / width) / scale`, or `x . y / scale` with no `width`.

    Every array of samples or points is (rows, features).
    """

    width: float | None = None
    scale: float = 1.0

    @classmethod
    def gaussian(cls, samples: Floats, sigma: float = 0.005, reading: Width = "floor") -> Self:
        """Build a Gaussian kernel from the `sigma` of Sun et al., which has three interpretations.

        With `reading="floor"` it is the kernel's minimum value on `samples`. With "width" it is the
        usual standard deviation, so `width = 2 sigma^2`. With "rate", `width = 1 / sigma`.
        """
        floor_width = pdist(samples, "sqeuclidean").max(initial=0) / -np.log(sigma) or 1.0
        return cls({"floor": float(floor_width), "width": 2 * sigma**2, "rate": 1 / sigma}[reading])

    def __call__(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel matrix, (rows of `left`, rows of `right`)."""
        if self.width is None:
            return left @ right.T / self.scale
        return np.exp(-cdist(left, right, "sqeuclidean") / self.width) / self.scale

    def compute_diagonal(self, samples: Floats) -> Floats:
        """Return K(x, x) for each row of `samples`."""
        unscaled = np.square(samples).sum(axis=1) if self.width is None else np.ones(len(samples))
        return unscaled / self.scale

    def compute_variance(self, samples: Floats) -> float:
        """Return the total variance of `samples` in the kernel's feature space."""
        return float(self.compute_diagonal(samples).mean() - self(samples, samples).mean())

    def normalised(self, samples: Floats) -> Self:
        """Return a copy scaled to unit variance on `samples`, unless their variance is zero."""
        return replace(self, scale=self.scale * (self.compute_variance(samples) or 1))

    def is_degenerate(self, samples: Floats) -> bool:
        """Return whether a Gaussian kernel acts on `samples` as the identity or a linear kernel."""
        if self.width is None:
            return False
        values = np.exp(-pdist(samples, "sqeuclidean") / self.width)
        return bool(np.quantile(values, 0.9) < VANISHING_VALUE or values.min() > SATURATED_VALUE)
