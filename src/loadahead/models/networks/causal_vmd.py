"""Causal variational mode decomposition (VMD): each origin's window is decomposed separately."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from loadahead.algorithms.vmd import vmd
from loadahead.arrays import Floats, Ints
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.protocol import WindowBatch

WINDOW_DAYS = 7
# A week of 5-minute readings. A mode's impulse response is some tens of samples long, so a longer
# window changes little.
MAX_WINDOW_LENGTH = 2016
# Each window starts from the center frequencies of the whole training period, so that a mode covers
# the same frequencies in every window.
MAX_SWEEPS = 30
CHUNK_ROWS = 512


class ModeDecomposition(Protocol):
    """A decomposition of the deviations into components that sum to them.

    The components are the modes, lowest frequency first, and then the residual.
    """

    @property
    def window_length(self) -> int:
        """The number of slots before an origin that it reads."""

    def compute_tails(self, batch: WindowBatch, length: int) -> Floats:
        """Return the last `length` values before each origin, (components, rows, length)."""

    def compute_values(self, deseasonalized: DeseasonalizedLoad, slots: Ints) -> Floats:
        """Return each component's value at each of `slots`, (components, slots)."""


@dataclass(frozen=True, eq=False)
class CausalVmd:
    """A `ModeDecomposition` without look-ahead.

    Attributes:
        center_frequencies: The initial centers for every window, in cycles per slot, (modes,).
        alpha: The bandwidth penalty.
        window_length: The length of each decomposed window, in slots.
    """

    center_frequencies: Floats
    alpha: float
    window_length: int

    @classmethod
    def from_load(cls, deseasonalized: DeseasonalizedLoad, mode_count: int, alpha: float) -> Self:
        """Estimate the center frequencies by decomposing the whole training period."""
        decomposition = vmd(deseasonalized.get_training_values(), mode_count, alpha=alpha)
        window = min(WINDOW_DAYS * deseasonalized.series.slots, MAX_WINDOW_LENGTH)
        return cls(decomposition.centres, alpha, window)

    def compute_tails(self, batch: WindowBatch, length: int) -> Floats:
        """Return the last `length` values before each origin, (components, rows, length)."""
        chunks = _split_rows(batch.windows)
        return np.hstack([self._decompose_windows(windows, length) for windows in chunks])

    def compute_values(self, deseasonalized: DeseasonalizedLoad, slots: Ints) -> Floats:
        """Return each component's value at each of `slots`, (components, slots).

        The value at a slot is the last one in the decomposition of the window that ends with it.
        """
        chunks = (
            deseasonalized.get_windows(chunk + 1, self.window_length)
            for chunk in _split_rows(slots)
        )
        return np.hstack([self._decompose_windows(windows, 1) for windows in chunks])[..., 0]

    def _decompose_windows(self, windows: Floats, tail_length: int) -> Floats:
        """Decompose each row of `windows`, and return (components, rows, tail_length)."""
        centers = self.center_frequencies
        result = vmd(windows, len(centers), alpha=self.alpha, start=centers, most_sweeps=MAX_SWEEPS)
        components = [*result.modes.swapaxes(0, 1), result.residual]
        return np.array([component[:, -tail_length:] for component in components])


def _split_rows(array: np.ndarray) -> list[np.ndarray]:
    return np.split(array, range(CHUNK_ROWS, len(array), CHUNK_ROWS))
