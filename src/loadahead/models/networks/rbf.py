"""`rbf`: a radial basis function network."""

from dataclasses import dataclass
from typing import override

from loadahead.algorithms.radial_basis import radial_basis
from loadahead.arrays import Ints
from loadahead.models.hyperparameters import declare_range
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.encoded_training_set import EncodedTrainingSet
from loadahead.models.networks.protocol import Forecaster
from loadahead.models.networks.recursive_model import RecursiveModel
from loadahead.models.networks.training_set import TrainingSet
from loadahead.models.networks.window_encoder import NetworkForecaster


@dataclass(frozen=True, kw_only=True)
class Rbf(RecursiveModel):
    """An RBF network on the same inputs and targets as `bp` and the LSTMs."""

    max_centers: int = declare_range(256, 1, 1024)
    """The largest number of centers that is tried on the held-out days."""

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        training_set = TrainingSet(deseasonalized, horizon_steps, seed)
        encoded = EncodedTrainingSet.from_training_set(training_set, weather=None)
        training, validation = encoded.split_examples(training_set.holdout_days)
        network = radial_basis(
            (training.inputs, training.targets),
            (validation.inputs, validation.targets),
            seed,
            max_centers=self.max_centers,
        )
        return NetworkForecaster(encoded.encoder, network), training_set.holdout_days
