"""The outcome of evaluating weather samples: the values to use, and what was done to the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from loadahead.arrays import Bools, Floats
from loadahead.data.covariates import CovariateVintages
from loadahead.data.weather_units import UnitConversion


@dataclass(frozen=True, eq=False)
class Correction:
    """The corrected values of some raw samples.

    Attributes:
        samples: The raw samples.
        values: The value of each in the covariate's unit, or NaN if it is excluded.
        conversions: The rows that were converted, with the conversion.
        revised_rows: If this supersedes an earlier correction of the same samples, the mask of the
            values that changed. `samples.known_at` is then the time of the revision.
    """

    samples: CovariateVintages
    values: Floats
    conversions: Sequence[tuple[slice | Bools, UnitConversion]] = ()
    revised_rows: Bools | None = None

    @classmethod
    def from_unchanged(cls, samples: CovariateVintages) -> Self:
        """Accept all of `samples` as they are."""
        return cls(samples, samples.value)

    @property
    def last_conversion(self) -> UnitConversion | None:
        """The conversion of the last sample, if any."""
        indices = np.arange(len(self.values))
        if self.conversions and indices[self.conversions[-1][0]][-1] == indices[-1]:
            return self.conversions[-1][1]
        return None

    @property
    def cleaned_samples(self) -> CovariateVintages:
        """The samples to use. A revision keeps its NaN, which override the earlier values."""
        rows = np.isfinite(self.values) if self.revised_rows is None else self.revised_rows
        return replace(self.samples, value=self.values).select_rows(rows)

    def revise_from(self, previous: Correction, known_at: int) -> Correction | None:
        """Return this as a revision of `previous` at `known_at`, or None if no value changes."""
        is_changed = ~np.isclose(self.values, previous.values, equal_nan=True)
        if not is_changed.any():
            return None
        samples = replace(self.samples, known_at=np.full(len(self.values), known_at))
        return replace(self, samples=samples, revised_rows=is_changed)
