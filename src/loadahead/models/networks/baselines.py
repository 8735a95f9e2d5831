"""`bp`, `lstm` and `bilstm`: a single network, trained by gradient descent."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import override

from loadahead.algorithms import networks
from loadahead.algorithms.training import Examples, TrainedNetwork, train
from loadahead.arrays import Ints, NetworkWeights
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.hyperparameters import declare_range
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.encoded_training_set import EncodedTrainingSet
from loadahead.models.networks.protocol import Forecaster
from loadahead.models.networks.recursive_model import RecursiveModel
from loadahead.models.networks.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class GradientModel(RecursiveModel):
    """The base of the models that are trained with Adam."""

    units: int = declare_range(32, 1, 512)
    """The number of hidden units per layer and direction."""
    learning_rate: float = declare_range(0.01, 1e-6, 100.0)
    steps: int = declare_range(450, 0, 100_000)
    """The maximum number of gradient steps. With 0, the forecast is damped persistence."""
    weather_inputs: bool = False
    """Whether the inputs include the daily weather factors."""

    @abstractmethod
    def build_network(self) -> networks.Network:
        """Return the architecture that the hyperparameters describe."""

    def fit_weather_inputs(self, deseasonalized: DeseasonalizedLoad) -> DailyWeather | None:
        """Select and scale the daily weather factors, or return None without `weather_inputs`."""
        return DailyWeather.from_series(deseasonalized.series) if self.weather_inputs else None

    def train_network(
        self,
        examples: tuple[Examples, Examples],
        seed: int,
        initial_weights: NetworkWeights | None = None,
    ) -> TrainedNetwork:
        """Train on the (training, validation) `examples`, from `initial_weights` if passed."""
        return train(
            self.build_network(),
            *examples,
            learning_rate=self.learning_rate,
            steps=self.steps,
            start=initial_weights,
            seed=seed,
        )

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        training_set = TrainingSet(deseasonalized, horizon_steps, seed)
        weather, holdout_days = self.fit_weather_inputs(deseasonalized), training_set.holdout_days
        encoded = EncodedTrainingSet.from_training_set(training_set, weather)
        network = self.train_network(encoded.split_examples(holdout_days), seed)
        return encoded.build_forecaster(network), holdout_days


@dataclass(frozen=True, kw_only=True)
class Bp(GradientModel):
    """The papers' backpropagation (BP) network: an MLP with one hidden layer."""

    units: int = declare_range(96, 1, 512)
    learning_rate: float = declare_range(0.003, 1e-6, 100.0)

    @override
    def build_network(self) -> networks.Network:
        return networks.Mlp(units=self.units)


@dataclass(frozen=True, kw_only=True)
class Lstm(GradientModel):
    """A unidirectional LSTM."""

    layers: int = declare_range(1, 1, 8)

    @override
    def build_network(self) -> networks.Network:
        return networks.Lstm(units=self.units, layers=self.layers)


@dataclass(frozen=True, kw_only=True)
class Bilstm(Lstm):
    """A bidirectional LSTM."""

    @override
    def build_network(self) -> networks.Network:
        return networks.Lstm(units=self.units, layers=self.layers, bidirectional=True)
