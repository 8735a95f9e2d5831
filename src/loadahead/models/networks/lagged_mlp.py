"""A perceptron on selected lags, with its training and evaluation data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loadahead.algorithms.perceptron import Perceptron, levenberg_marquardt
from loadahead.arrays import Bools, Floats, Ints
from loadahead.models.features.scaled_series import MIN_ERROR_SCALE
from loadahead.models.networks.persistence import fit_persistence
from loadahead.models.networks.training_set import TrainingSet

# The limit on origins * leads in an evaluation. More is slower and hardly changes the MAE.
MAX_EVALUATED_TARGETS = 8192
# Inputs and targets are divided by this quantile of their magnitude, so that all but outliers are
# in [-1, 1].
SCALE_QUANTILE = 0.995


@dataclass(frozen=True, eq=False)
class LaggedNetwork:
    """A nonlinear autoregression on the deviations x:

        x[t + lead] = persistence[lead] x[t - 1] + output_scale f(x[t - lags] / input_scale)[lead]

    Attributes:
        lags: The input lags in slots, (inputs,).
        perceptron: The function f.
        persistence: The coefficients of the damped persistence forecast, (outputs,).
        input_scale: The divisor of the inputs.
        output_scale: The multiplier of the outputs.
    """

    lags: Ints
    perceptron: Perceptron
    persistence: Floats
    input_scale: float
    output_scale: float

    def predict_recursively(self, windows: Floats, horizon_steps: int) -> Floats:
        """Predict the deviations after `windows`, as (rows, horizon_steps).

        With fewer outputs than `horizon_steps`, predictions become inputs for the later leads.
        """
        max_lag, output_count = self.lags.max(), len(self.perceptron.output)
        values = np.hstack([windows[:, -max_lag:], np.empty((len(windows), horizon_steps))])
        for origin in range(max_lag, max_lag + horizon_steps, output_count):
            inputs = values[:, origin - self.lags] / self.input_scale
            corrections = self.output_scale * self.perceptron(inputs)
            persisted = self.persistence * values[:, origin - 1 : origin]
            values[:, origin : origin + output_count] = persisted + corrections
        return values[:, max_lag:]


@dataclass(frozen=True, eq=False)
class LagTrainingSet:
    """A `TrainingSet` from which a `LaggedNetwork` can be trained for any selection of lags.

    Attributes:
        training_set: The origins and targets.
        max_lag: The longest candidate lag, in slots.
        output_count: The number of leads that a network predicts at once.
        validation_days: Held-out days for early stopping and the search.
        guard_days: Further held-out days, which decide whether a refinement is accepted.
    """

    training_set: TrainingSet
    max_lag: int
    output_count: int
    validation_days: Ints
    guard_days: Ints

    @cached_property
    def windows(self) -> Floats:
        """The deviations before each origin, (origins, max_lag)."""
        return self.training_set.build_batch(self.max_lag).windows

    @property
    def holdout_days(self) -> Ints:
        """All days that are excluded from training."""
        return np.append(self.validation_days, self.guard_days)

    @cached_property
    def training_mask(self) -> Bools:
        """The targets that are not held out, (origins, horizon_steps)."""
        return ~self.training_set.is_target_on(self.holdout_days)

    @cached_property
    def validation_mask(self) -> Bools:
        """The targets on `validation_days`, (origins, horizon_steps)."""
        return self.training_set.is_target_on(self.validation_days)

    def build_examples(
        self, network: LaggedNetwork, target_mask: Bools, max_rows: int | None = None
    ) -> tuple[Floats, Floats]:
        """Return the scaled inputs and targets of `network`, for at most `max_rows` origins.

        Targets outside `target_mask`, (origins, horizon_steps), are NaN.
        """
        residuals = self._persistence_residuals
        target_mask = target_mask[:, : self.output_count] & np.isfinite(residuals)
        rows = _subsample_rows(np.flatnonzero(target_mask.any(axis=1)), max_rows)
        targets = np.where(target_mask[rows], residuals[rows] / network.output_scale, np.nan)
        return self.windows[rows[:, None], -network.lags] / network.input_scale, targets

    def train_network(
        self, lags: Ints, unit_count: int, decay: float, max_rows: int | None = None
    ) -> tuple[LaggedNetwork, Floats]:
        """Train a network by Levenberg-Marquardt.

        Args:
            lags: The input lags in slots, at most `max_lag`.
            unit_count: The number of hidden units.
            decay: The weight decay per output, as a multiple of the targets' mean square.
            max_rows: The maximum number of origins, in training and in validation.

        Returns:
            The network, and its validation MSE initially and after each epoch.
        """
        rng = np.random.default_rng(self.training_set.seed)
        untrained = Perceptron.initial(len(lags), unit_count, self.output_count, rng)
        network = LaggedNetwork(lags, untrained, self._persistence, *self._scales)
        inputs, targets = self.build_examples(network, self.training_mask, max_rows)
        validation = self.build_examples(network, self.validation_mask, max_rows)
        decay *= self.output_count * float(np.nanmean(np.square(targets)))
        trained, trace = levenberg_marquardt(untrained, (inputs, targets), validation, decay=decay)
        return replace(network, perceptron=trained), trace

    def compute_mae(self, network: LaggedNetwork, days: Ints) -> float:
        """Return the MAE over all leads from the origins on `days`, in percent of the load."""
        training_set, horizon_steps = self.training_set, self.training_set.horizon_steps
        origin_days = training_set.origins // training_set.deseasonalized.series.slots
        rows = np.flatnonzero(np.isin(origin_days, days))
        rows = _subsample_rows(rows, MAX_EVALUATED_TARGETS // horizon_steps)
        predictions = network.predict_recursively(self.windows[rows], horizon_steps)
        return 100 * float(np.nanmean(np.abs(predictions - training_set.targets[rows])))

    @property
    def _targets(self) -> Floats:
        return self.training_set.targets[:, : self.output_count]

    @cached_property
    def _persistence(self) -> Floats:
        return fit_persistence(self.windows[:, -1:], self._targets)

    @cached_property
    def _persistence_residuals(self) -> Floats:
        return self._targets - self._persistence * self.windows[:, -1:]

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """The input scale and the output scale."""
        return _compute_scale(self.windows[:, -1]), _compute_scale(self._persistence_residuals)


def _compute_scale(values: Floats) -> float:
    return float(max(np.nanquantile(np.abs(values), SCALE_QUANTILE), MIN_ERROR_SCALE))


def _subsample_rows(rows: Ints, max_count: int | None) -> Ints:
    """Draw at most `max_count` of `rows` at random. A fixed stride could alias with the day."""
    return np.random.default_rng(0).permutation(rows)[:max_count]
