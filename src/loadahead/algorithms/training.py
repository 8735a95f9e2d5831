"""Network training: Adam on the Huber loss, with weight averaging and early stopping.

A *round* is `STEPS_PER_ROUND` gradient steps followed by a validation. Its steps are one compiled
call on batches of a fixed shape, so one compilation serves any number of rows and any learning
rate. It runs on a GPU if JAX has one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from loadahead.algorithms.networks import Network
from loadahead.arrays import Float32s, Floats, NetworkWeights, iterate_padded_batches

BATCH_SIZE = 64
STEPS_PER_ROUND = 15
PREDICTION_BATCH_SIZE = 128
# The step size of the exponential moving average of the weights, which is validated and returned.
AVERAGING_RATE = 0.1
# A newly initialized network often does not improve at first, so early stopping waits this long.
MIN_ROUNDS = 8
# Lowering the validation loss by less than this fraction does not count as an improvement.
MIN_RELATIVE_IMPROVEMENT = 0.01
# Training has diverged, and does not recover, once the validation loss exceeds DIVERGENCE_FACTOR
# times its initial value. An initial value below MIN_REFERENCE_LOSS counts as that.
DIVERGENCE_FACTOR, MIN_REFERENCE_LOSS = 10, 0.1

_OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_initialize_optimizer = jax.jit(_OPTIMIZER.init)

type ForwardFunction = Callable[[NetworkWeights, Array], Array]


class _TrainingState(NamedTuple):
    weights: NetworkWeights
    averaged_weights: NetworkWeights
    optimizer_state: Any


@dataclass(frozen=True, eq=False)
class Examples:
    """A data set for `train`.

    Attributes:
        inputs: (rows, steps, features).
        targets: (rows, outputs), scaled to a magnitude of about 1. NaN targets are ignored.
    """

    inputs: Float32s
    targets: Float32s


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A trained network.

    Attributes:
        network: The architecture.
        weights: The weights with the lowest validation loss, which may be the initial ones.
        trace: The validation loss initially and after each round.
        diverged: Whether training was stopped because the loss diverged.
    """

    network: Network
    weights: NetworkWeights
    trace: Floats
    diverged: bool

    @property
    def loss(self) -> float:
        """The validation loss of `weights`."""
        return float(np.nanmin(self.trace))

    def __call__(self, inputs: Float32s) -> Floats:
        """Map `inputs`, (rows, steps, features), to (rows, outputs), for any number of rows."""
        return _predict_in_batches(self.network, self.weights, inputs)


def train(
    network: Network,
    training: Examples,
    validation: Examples,
    *,
    learning_rate: float = 0.003,
    steps: int = 450,
    patience: int = 3,
    start: NetworkWeights | None = None,
    seed: int = 0,
) -> TrainedNetwork:
    """Train `network` on `training`, with early stopping on `validation`.

    Args:
        network: The architecture, such as an `Lstm` or an `Mlp`.
        training: The examples for the gradient steps.
        validation: The examples that select the weights to return.
        learning_rate: Adam's step size.
        steps: The maximum number of gradient steps, rounded up to whole rounds.
        patience: Stop when this many consecutive rounds together bring no improvement.
        start: Weights to continue training from. By default they are drawn at random.
        seed: The seed of the initial weights and of the order of the rows.
    """
    rng = np.random.default_rng(seed)
    row_count, step_count, feature_count = training.inputs.shape
    output_count = training.targets.shape[1]
    best_weights = start or network.initialize_weights(step_count, feature_count, output_count, rng)

    def compute_validation_loss(weights: NetworkWeights) -> float:
        outputs = _predict_in_batches(network, weights, validation.inputs)
        return float(_compute_huber_loss(outputs, validation.targets))

    round_count = -(-steps // STEPS_PER_ROUND)
    epoch_count = round_count * STEPS_PER_ROUND * BATCH_SIZE // row_count + 1
    shuffled_rows = np.concatenate([rng.permutation(row_count) for _ in range(epoch_count)])
    state = _TrainingState(best_weights, best_weights, _initialize_optimizer(best_weights))
    trace = [compute_validation_loss(best_weights)]
    for rows in np.resize(shuffled_rows, (round_count, STEPS_PER_ROUND, BATCH_SIZE)):
        batches = training.inputs[rows], training.targets[rows]
        state = _run_round(network.compute_outputs, state, learning_rate, *batches)
        trace.append(compute_validation_loss(state.averaged_weights))
        # The negated comparison is also true for a NaN loss.
        if not trace[-1] <= DIVERGENCE_FACTOR * max(trace[0], MIN_REFERENCE_LOSS):
            return TrainedNetwork(
                network, jax.device_get(best_weights), np.array(trace), diverged=True
            )
        if trace[-1] < min(trace[:-1]):
            best_weights = state.averaged_weights
        earlier_loss = min(trace[:-patience], default=np.inf)
        has_stalled = min(trace[-patience:]) >= (1 - MIN_RELATIVE_IMPROVEMENT) * earlier_loss
        if has_stalled and (start or len(trace) > MIN_ROUNDS):
            break
    return TrainedNetwork(network, jax.device_get(best_weights), np.array(trace), diverged=False)


def _predict_in_batches(network: Network, weights: NetworkWeights, inputs: Float32s) -> Floats:
    batches = iterate_padded_batches(inputs, PREDICTION_BATCH_SIZE)
    outputs = [_predict_batch(network.compute_outputs, weights, batch) for batch in batches]
    return np.concatenate(outputs, dtype=float)[: len(inputs)]


def _compute_huber_loss(outputs: Any, targets: Any) -> Any:
    """Return the mean Huber loss, with delta = 1, over the finite `targets`.

    It accepts NumPy arrays as well as JAX arrays, so that validation needs no compilation.
    """
    xp = outputs.__array_namespace__()
    has_target = xp.isfinite(targets)
    errors = xp.abs(xp.where(has_target, outputs - xp.nan_to_num(targets), 0))
    clipped = xp.minimum(errors, 1)
    return (clipped * (errors - clipped / 2)).sum() / xp.maximum(has_target.sum(), 1)


@partial(jax.jit, static_argnums=0)
def _predict_batch(forward: ForwardFunction, weights: NetworkWeights, inputs: Array) -> Array:
    return forward(weights, inputs)


@partial(jax.jit, static_argnums=0)
def _run_round(
    forward: ForwardFunction,
    state: _TrainingState,
    learning_rate: float,
    inputs: Array,
    targets: Array,
) -> _TrainingState:
    """Take a gradient step on each batch along the first axis of `inputs` and `targets`."""

    def take_step(state: _TrainingState, batch: tuple[Array, Array]) -> tuple[_TrainingState, None]:
        batch_inputs, batch_targets = batch

        def compute_batch_loss(weights: NetworkWeights) -> Array:
            return _compute_huber_loss(forward(weights, batch_inputs), batch_targets)

        gradient = jax.grad(compute_batch_loss)(state.weights)
        updates, optimizer_state = _OPTIMIZER.update(gradient, state.optimizer_state)
        weights = jax.tree.map(
            lambda weight, update: weight - learning_rate * update, state.weights, updates
        )
        averaged = optax.incremental_update(weights, state.averaged_weights, AVERAGING_RATE)
        return _TrainingState(weights, averaged, optimizer_state), None

    return jax.lax.scan(take_step, state, (inputs, targets))[0]
