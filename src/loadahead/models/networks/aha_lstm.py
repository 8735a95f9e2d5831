"""`aha-lstm`: an LSTM tuned by the Artificial Hummingbird Algorithm (AHA)."""

from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np

from loadahead.algorithms.search import Hummingbirds, Problem
from loadahead.algorithms.training import Examples
from loadahead.arrays import Floats, Ints
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.hyperparameters import declare_range
from loadahead.models.networks.baselines import Lstm
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.encoded_training_set import EncodedTrainingSet
from loadahead.models.networks.protocol import Forecaster
from loadahead.models.networks.training_set import TrainingSet
from loadahead.models.networks.window_encoder import NetworkForecaster
from loadahead.parallel.threads import map_in_threads

# Learning rates within 25% of each other give similar results, so they are rounded to a
# logarithmic grid, and each grid value is trained once.
LEARNING_RATES_PER_DECADE = 10

type Candidate = tuple[int, float]
"""A unit count and a learning rate."""


@dataclass(frozen=True, eq=False)
class HyperparameterSearchResult:
    """The result of a search for `units` and `learning_rate`.

    Attributes:
        units: The selected unit count.
        learning_rate: The selected learning rate.
        losses: The validation loss of each evaluated candidate, infinite if its training diverged.
        trace: The best loss initially and after each round.
    """

    units: int
    learning_rate: float
    losses: dict[Candidate, float]
    trace: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedForecaster(NetworkForecaster):
    """A `NetworkForecaster` with the search that selected its hyperparameters."""

    search_result: HyperparameterSearchResult


@dataclass(frozen=True, kw_only=True)
class AhaLstm(Lstm):
    """An LSTM whose unit count and learning rate are searched on logarithmic scales.

    One member of the initial population is at `units` and `learning_rate`.
    """

    birds: int = declare_range(5, 3, 100)
    """The population size."""
    rounds: int = declare_range(10, 0, 1000)
    """The number of search iterations. With 0, `units` and `learning_rate` are used unchanged."""
    trial_steps: int = declare_range(90, 1, 100_000)
    """The maximum number of gradient steps for a candidate."""
    # The bounds of the search.
    min_units: int = declare_range(8, 1, 512)
    max_units: int = declare_range(128, 1, 512)
    min_learning_rate: float = declare_range(1e-4, 1e-6, 100.0)
    max_learning_rate: float = declare_range(1e-1, 1e-6, 100.0)

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        for name, low, high in (
            ("units", self.min_units, self.max_units),
            ("learning_rate", self.min_learning_rate, self.max_learning_rate),
        ):
            if low >= high:
                raise InputError(
                    Message("networks.empty_search_range", name=name, low=low, high=high)
                )

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        training_set = TrainingSet(deseasonalized, horizon_steps, seed)
        weather, holdout_days = self.fit_weather_inputs(deseasonalized), training_set.holdout_days
        encoded = EncodedTrainingSet.from_training_set(training_set, weather)
        search_result = self.search_hyperparameters(encoded.split_examples(holdout_days), seed)
        return self.train_tuned_forecaster(encoded, holdout_days, search_result, seed), holdout_days

    def search_hyperparameters(
        self, examples: tuple[Examples, Examples], seed: int
    ) -> HyperparameterSearchResult:
        """Find the candidate of lowest validation loss on the (training, validation) `examples`."""
        if not self.rounds:
            return HyperparameterSearchResult(self.units, self.learning_rate, {}, np.empty(0))
        log_low = np.log([self.min_units, self.min_learning_rate])
        log_range = np.log([self.max_units, self.max_learning_rate]) - log_low
        losses: dict[Candidate, float] = {}

        def decode_point(point: Floats) -> Candidate:
            """Map a `point` of the unit square to a candidate within the bounds."""
            units, learning_rate = np.exp(log_low + point * log_range)
            grid_index = round(LEARNING_RATES_PER_DECADE * np.log10(learning_rate))
            return round(units), float(10 ** (grid_index / LEARNING_RATES_PER_DECADE))

        def compute_loss(candidate: Candidate) -> float:
            units, learning_rate = candidate
            model = replace(self, units=units, learning_rate=learning_rate, steps=self.trial_steps)
            network = model.train_network(examples, seed)
            return np.inf if network.diverged else network.loss

        def evaluate_points(points: Floats) -> Floats:
            candidates = [decode_point(point) for point in points]
            pending = sorted(set(candidates) - set(losses), reverse=True)
            losses.update(zip(pending, map_in_threads(compute_loss, pending), strict=True))
            return np.array([losses[candidate] for candidate in candidates])

        start = (np.log([[self.units, self.learning_rate]]) - log_low) / log_range
        problem = Problem(evaluate_points, np.zeros(2), np.ones(2), np.clip(start, 0, 1))
        result = Hummingbirds(size=self.birds, rounds=self.rounds).minimise(problem, seed)
        return HyperparameterSearchResult(*decode_point(result.point), losses, result.trace)

    def apply_search_result(self, search_result: HyperparameterSearchResult) -> Self:
        """Return a copy with the unit count and learning rate of `search_result`."""
        return replace(self, units=search_result.units, learning_rate=search_result.learning_rate)

    def train_tuned_forecaster(
        self,
        encoded: EncodedTrainingSet,
        holdout_days: Ints,
        search_result: HyperparameterSearchResult,
        seed: int,
    ) -> TunedForecaster:
        """Train the candidate of `search_result` on `encoded`, for the full `steps`."""
        model = self.apply_search_result(search_result)
        network = model.train_network(encoded.split_examples(holdout_days), seed)
        return TunedForecaster(
            encoded.encoder, network, network.diverged, search_result=search_result
        )
