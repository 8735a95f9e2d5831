"""`vmd-aha-lstm` (Mu et al.): the sum of a tuned LSTM for each mode and one for the residual."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from loadahead.algorithms.training import Examples
from loadahead.arrays import Floats, Ints
from loadahead.messages import Message
from loadahead.models.hyperparameters import declare_choice, declare_range
from loadahead.models.networks.aha_lstm import AhaLstm, HyperparameterSearchResult, TunedForecaster
from loadahead.models.networks.causal_vmd import CausalVmd, ModeDecomposition
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.encoded_training_set import EncodedTrainingSet
from loadahead.models.networks.protocol import Forecaster, WindowBatch
from loadahead.models.networks.training_set import TrainingSet
from loadahead.models.networks.window_encoder import get_input_window_length
from loadahead.parallel.threads import map_in_threads


@dataclass(frozen=True, eq=False)
class ComponentForecaster:
    """A `Forecaster` with one of `networks` for each component of `decomposition`."""

    decomposition: ModeDecomposition
    networks: list[TunedForecaster]

    @property
    def window_length(self) -> int:
        """The number of slots read before an origin."""
        return self.decomposition.window_length

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages of all networks."""
        return tuple(message for network in self.networks for message in network.messages)

    def predict_deviations(self, batch: WindowBatch) -> Floats:
        """Predict each component for `batch` and return their sum, (rows, horizon_steps)."""
        tails = self.decomposition.compute_tails(batch, self.networks[0].window_length)
        predictions = [
            network.predict_deviations(replace(batch, windows=tail))
            for network, tail in zip(self.networks, tails, strict=True)
        ]
        return np.sum(predictions, axis=0)


@dataclass(frozen=True, kw_only=True)
class VmdAhaLstm(AhaLstm):
    """Causal VMD of the deviations, followed by an `AhaLstm` network for each component."""

    modes: int = declare_range(5, 1, 12)
    """The number of modes. The residual is one more component."""
    alpha: float = declare_range(2000.0, 1.0, 1e7)
    """The bandwidth penalty of VMD."""
    search: str = declare_choice("shared", "per-mode")
    """One search on the interleaved examples of all components, or one search per component."""

    def fit_decomposition(self, deseasonalized: DeseasonalizedLoad) -> ModeDecomposition:
        """Fit the decomposition on the training period of `deseasonalized`."""
        return CausalVmd.from_load(deseasonalized, self.modes, self.alpha)

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        training_set = TrainingSet(deseasonalized, horizon_steps, seed)
        decomposition = self.fit_decomposition(deseasonalized)
        holdout_days = training_set.holdout_days
        components = self._encode_components(training_set, decomposition)
        search_results = self._search_components(components, holdout_days, seed)

        def train_component(index: int) -> TunedForecaster:
            encoded, search_result = components[index], search_results[index]
            return self.train_tuned_forecaster(encoded, holdout_days, search_result, seed)

        networks = map_in_threads(train_component, range(len(components)))
        return ComponentForecaster(decomposition, networks), holdout_days

    def _encode_components(
        self, training_set: TrainingSet, decomposition: ModeDecomposition
    ) -> list[EncodedTrainingSet]:
        """Encode the windows and targets of each component at the origins of `training_set`."""
        deseasonalized = training_set.deseasonalized
        batch = training_set.build_batch(decomposition.window_length)
        has_target = np.isfinite(training_set.targets)
        slots, indices = np.unique(training_set.target_slots[has_target], return_inverse=True)
        tails = decomposition.compute_tails(batch, get_input_window_length(batch.series))
        weather = self.fit_weather_inputs(deseasonalized)
        component_values = decomposition.compute_values(deseasonalized, slots)
        components, targets = [], training_set.targets.copy()
        for tail, values in zip(tails, component_values, strict=True):
            targets[has_target] = values[indices]
            component_batch = replace(batch, windows=tail)
            components.append(
                EncodedTrainingSet.from_batch(training_set, component_batch, targets, weather)
            )
        return components

    def _search_components(
        self, components: list[EncodedTrainingSet], holdout_days: Ints, seed: int
    ) -> list[HyperparameterSearchResult]:
        """Return a search result for each of `components`, according to `search`."""
        splits = (component.split_examples(holdout_days) for component in components)
        if self.search == "per-mode":
            return [self.search_hyperparameters(examples, seed) for examples in splits]
        training, validation = zip(*splits, strict=True)
        examples = _interleave_examples(training), _interleave_examples(validation)
        return [self.search_hyperparameters(examples, seed)] * len(components)


def _interleave_examples(example_sets: tuple[Examples, ...]) -> Examples:
    """Take row `i` from set `i % len(example_sets)`. All sets have the same shape."""
    inputs, targets = example_sets[0].inputs.copy(), example_sets[0].targets.copy()
    for index, examples in enumerate(example_sets):
        rows = slice(index, None, len(example_sets))
        inputs[rows], targets[rows] = examples.inputs[rows], examples.targets[rows]
    return Examples(inputs, targets)
