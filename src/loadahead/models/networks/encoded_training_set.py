"""A training set as the input and target arrays of a network."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.algorithms.training import Examples, TrainedNetwork
from loadahead.arrays import Bools, Float32s, Floats, Ints
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.networks.protocol import WindowBatch
from loadahead.models.networks.training_set import TrainingSet
from loadahead.models.networks.window_encoder import (
    NetworkForecaster,
    WindowEncoder,
    get_input_window_length,
)

# Validation runs after every round of training, so its size is limited.
MAX_VALIDATION_ROWS = 384


@dataclass(frozen=True, eq=False)
class EncodedTrainingSet:
    """The rows of `training_set` after `encoder`.

    `inputs` is (origins, hours, features). `targets` is (origins, leads), with NaN where missing.
    """

    training_set: TrainingSet
    encoder: WindowEncoder
    inputs: Float32s
    targets: Float32s

    @classmethod
    def from_training_set(cls, training_set: TrainingSet, weather: DailyWeather | None) -> Self:
        """Encode the deviations of `training_set`, with `weather` as further inputs if passed."""
        window_length = get_input_window_length(training_set.deseasonalized.series)
        batch = training_set.build_batch(window_length)
        return cls.from_batch(training_set, batch, training_set.targets, weather)

    @classmethod
    def from_batch(
        cls,
        training_set: TrainingSet,
        batch: WindowBatch,
        targets: Floats,
        weather: DailyWeather | None,
    ) -> Self:
        """Encode any signal, such as one mode, at the origins of `training_set`.

        `batch` has the signal's windows, and `targets`, (origins, leads), its following values.
        """
        encoder = WindowEncoder.from_batch(batch, targets, weather)
        inputs = encoder.encode_inputs(batch)
        return cls(training_set, encoder, inputs, encoder.encode_targets(batch, targets))

    def split_examples(
        self, holdout_days: Ints, days: Ints | None = None
    ) -> tuple[Examples, Examples]:
        """Return training examples, and validation examples with the targets on `holdout_days`.

        If `days` is passed, both include only the targets that fall on those days.
        """
        is_included = np.isfinite(self.targets)
        if days is not None:
            is_included &= self.training_set.is_target_on(days)
        is_held_out = self.training_set.is_target_on(holdout_days)
        return (
            self._select_examples(is_included & ~is_held_out),
            self._select_examples(is_included & is_held_out, MAX_VALIDATION_ROWS),
        )

    def build_forecaster(self, network: TrainedNetwork) -> NetworkForecaster:
        """Combine the encoder with a `network` that was trained on these arrays."""
        return NetworkForecaster(self.encoder, network, network.diverged)

    def _select_examples(self, target_mask: Bools, max_rows: int | None = None) -> Examples:
        """Return the shuffled rows that have a target in `target_mask`, with NaN for the others."""
        rows = np.flatnonzero(target_mask.any(axis=1))
        rows = np.random.default_rng(self.training_set.seed).permutation(rows)[:max_rows]
        return Examples(self.inputs[rows], np.where(target_mask[rows], self.targets[rows], np.nan))
