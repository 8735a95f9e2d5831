"""A control that measures a common data leak: applying VMD before the train/test split.

Its inputs depend on the test days, so it is not a forecasting model and only a study may use it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Self, override

import numpy as np

from loadahead.algorithms.vmd import vmd
from loadahead.arrays import Floats, Ints
from loadahead.data.history import History
from loadahead.models.networks.causal_vmd import ModeDecomposition
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.protocol import WindowBatch
from loadahead.models.networks.vmd_aha_lstm import VmdAhaLstm


@dataclass(frozen=True, eq=False)
class WholeSeriesModes:
    """A `ModeDecomposition` that looks values up in one decomposition of the whole series.

    `components` has shape (components, slots), and its first column is the slot `first_slot`.
    """

    components: Floats
    first_slot: int
    window_length: int = 1

    def compute_tails(self, batch: WindowBatch, length: int) -> Floats:
        """Return the `length` slots before each origin, shape (components, rows, length)."""
        slot_indices = batch.origins[:, None] + np.arange(-length, 0)
        return self.compute_values(batch.deseasonalized, slot_indices)

    def compute_values(self, deseasonalized: DeseasonalizedLoad, slot_indices: Ints) -> Floats:
        """Return each component at `slot_indices`, which are clipped to the decomposed range."""
        return self.components.take(slot_indices - self.first_slot, axis=1, mode="clip")


@dataclass(frozen=True, kw_only=True)
class LeakingVmdLstm(VmdAhaLstm):
    """`vmd-aha-lstm` with the training and test days decomposed together."""

    future_histories: Mapping[int, History] = field(default=frozendict(), repr=False)
    """By the issue time of a fit, the history through the end of its test period."""

    @classmethod
    def from_model(cls, model: VmdAhaLstm, future_histories: Mapping[int, History]) -> Self:
        """Copy the hyperparameters of `model`, with its hyperparameter search disabled."""
        return cls(**asdict(replace(model, rounds=0)), future_histories=future_histories)

    @override
    def fit_decomposition(self, deseasonalized: DeseasonalizedLoad) -> ModeDecomposition:
        series = deseasonalized.series
        future_history = self.future_histories[series.fitted_at]
        extended = replace(deseasonalized, series=series.update_history(future_history))
        result = vmd(extended.get_values(extended.slot_indices), self.modes, alpha=self.alpha)
        components = np.vstack([result.modes, result.residual])
        return WholeSeriesModes(components, int(extended.slot_indices[0]))
