"""`mkfc-bilstm` (Sun et al.): a stacked bidirectional LSTM for each weather regime."""

from dataclasses import dataclass
from typing import override

import numpy as np

from loadahead.algorithms.training import TrainedNetwork
from loadahead.arrays import Floats, Ints
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.weather_regimes import CLUSTERING_METHODS, NO_REGIME, WeatherRegimes
from loadahead.models.hyperparameters import declare_choice, declare_range
from loadahead.models.networks.baselines import Bilstm
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.encoded_training_set import EncodedTrainingSet
from loadahead.models.networks.protocol import Forecaster, WindowBatch
from loadahead.models.networks.training_set import TrainingSet, select_holdout_days
from loadahead.models.networks.window_encoder import NetworkForecaster
from loadahead.parallel.threads import map_in_threads

MIN_REGIME_DAYS = 5


@dataclass(frozen=True, eq=False)
class RegimeForecaster:
    """A `Forecaster` that predicts each day with the network of its weather regime.

    Attributes:
        regimes: The clustering that assigns a regime label to a day.
        networks: The networks by label. The pooled network, trained on all days, is under
            `NO_REGIME`, and is the fallback for a label with no network.
        has_small_regime: Whether a regime had fewer than `MIN_REGIME_DAYS`, and so has no network.
    """

    regimes: WeatherRegimes
    networks: dict[int, NetworkForecaster]
    has_small_regime: bool

    @property
    def window_length(self) -> int:
        """The number of slots read before an origin."""
        return self.networks[NO_REGIME].window_length

    @property
    def messages(self) -> tuple[Message, ...]:
        """The fallbacks of the clustering, of the networks and for small regimes."""
        messages = list(self.regimes.messages)
        for network in self.networks.values():
            messages.extend(network.messages)
        if self.has_small_regime:
            messages.append(Message("networks.small_regime", min_days=MIN_REGIME_DAYS))
        return tuple(messages)

    def predict_deviations(self, batch: WindowBatch) -> Floats:
        """Predict the deviations from each origin of `batch`, (rows, horizon_steps)."""
        today_labels, tomorrow_labels = (
            self.regimes.assign_regimes(batch.series, batch.issue_times, batch.origin_days + offset)
            for offset in (0, 1)
        )
        labels = np.where(batch.is_next_day, tomorrow_labels[:, None], today_labels[:, None])
        labels[~np.isin(labels, list(self.networks))] = NO_REGIME
        deviations = np.empty(labels.shape)
        for label in np.unique(labels).tolist():
            lead_mask = labels == label
            row_mask = lead_mask.any(axis=1)
            predictions = self.networks[label].predict_deviations(batch.select_rows(row_mask))
            deviations[lead_mask] = predictions[lead_mask[row_mask]]
        return deviations


@dataclass(frozen=True, kw_only=True)
class MkfcBilstm(Bilstm):
    """Multi-kernel fuzzy c-means (MKFC) on the daily weather, and a `Bilstm` for each cluster."""

    layers: int = declare_range(3, 1, 8)
    clusters: int = declare_range(3, 0, 12)
    """The number of regimes. With 0, it is selected from 2 to 6."""
    clustering: str = declare_choice(*CLUSTERING_METHODS)
    sigma: str = declare_choice("floor", "width", "rate")
    """The interpretation of the paper's sigma. See `Kernel.gaussian`."""
    regime_start: str = declare_choice("pooled", "fresh")
    """Whether a regime's network starts from the pooled network's weights or from random ones."""

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clusters == 1:
            raise InputError(Message("networks.single_cluster"))

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        training_set = TrainingSet(deseasonalized, horizon_steps, seed)
        series, days = deseasonalized.series, training_set.full_days
        weather = DailyWeather.from_series(series)
        regimes = WeatherRegimes.from_weather(
            weather, self.clustering, self.clusters or None, self.sigma, seed
        )
        labels = regimes.assign_regimes(series, np.full(len(days), series.fitted_at), days)
        regime_labels = [int(label) for label in np.unique(labels) if label != NO_REGIME]
        days_by_regime = {
            label: regime_days
            for label in regime_labels
            if len(regime_days := days[labels == label]) >= MIN_REGIME_DAYS
        }
        # The holdout is stratified by regime, so that every network has validation days.
        strata = [*days_by_regime.values(), days[~np.isin(labels, list(days_by_regime))]]
        holdout_days = np.concatenate([select_holdout_days(stratum) for stratum in strata])

        encoded = EncodedTrainingSet.from_training_set(
            training_set, weather if self.weather_inputs else None
        )
        pooled = self.train_network(encoded.split_examples(holdout_days), seed)
        regime_networks = self.train_regime_networks(pooled, encoded, holdout_days, days_by_regime)
        networks = {
            label: encoded.build_forecaster(network)
            for label, network in ({NO_REGIME: pooled} | regime_networks).items()
        }
        has_small_regime = len(days_by_regime) < len(regime_labels)
        return RegimeForecaster(regimes, networks, has_small_regime), holdout_days

    def train_regime_networks(
        self,
        pooled: TrainedNetwork,
        encoded: EncodedTrainingSet,
        holdout_days: Ints,
        days_by_regime: dict[int, Ints],
    ) -> dict[int, TrainedNetwork]:
        """Train a network on the targets of each entry of `days_by_regime`, under the same label.

        `pooled` provides the initial weights if `regime_start` is "pooled".
        """
        initial_weights = pooled.weights if self.regime_start == "pooled" else None

        def train_regime(days: Ints) -> TrainedNetwork:
            examples = encoded.split_examples(holdout_days, days)
            return self.train_network(examples, encoded.training_set.seed, initial_weights)

        networks = map_in_threads(train_regime, days_by_regime.values())
        return dict(zip(days_by_regime, networks, strict=True))
