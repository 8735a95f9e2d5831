"""Small multilayer perceptrons for tabular data: two SiLU layers and a linear skip connection.

Several networks are stacked in one array and trained in NumPy. At this size, training finishes in
less time than JAX needs to import and compile.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.random import Generator

from loadahead.arrays import Float32s, Floats, Ints, iterate_padded_batches
from loadahead.parallel.threads import get_cpu_count, map_in_threads

# The Huber loss is quadratic up to this residual. Targets have a scale of about 1.
HUBER_DELTA = 0.25
# The fraction of the steps over which the learning rate rises linearly.
WARMUP_FRACTION = 0.05
# Adam's decay rates for the first and second moments of the gradient.
ADAM_BETA1, ADAM_BETA2 = 0.9, 0.99
# A stack of more networks than this does not fit in the CPU cache.
MAX_STACK_SIZE = 4
PREDICTION_BATCH_SIZE = 1024

type LayerOutput = tuple[Float32s, Float32s]
"""The SiLU activations x sigmoid(x), and sigmoid(x)."""


@dataclass(frozen=True, eq=False)
class NumpyMlp:
    """One network, or a stack of networks with the same shape.

    Attributes:
        weights: All parameters, flattened: (parameters,), or (networks, parameters) for a stack.
        feature_count: The number of input columns.
        unit_count: The width of each hidden layer.
    """

    weights: Float32s
    feature_count: int
    unit_count: int

    @classmethod
    def initialize_weights(cls, feature_count: int, unit_count: int, rng: Generator) -> Self:
        """Create a network with random hidden layers and zero output weights, so it predicts 0."""
        parameter_count = (feature_count + unit_count + 3) * unit_count + feature_count
        network = cls(np.zeros(parameter_count, "f4"), feature_count, unit_count)
        first_matrix, _, second_matrix, *_ = network.split_weights()
        first_matrix[:] = rng.normal(size=first_matrix.shape) / np.sqrt(4 * feature_count)
        second_matrix[:] = rng.normal(size=second_matrix.shape) / np.sqrt(unit_count)
        return network

    def split_weights(self) -> list[Float32s]:
        """Return views of each hidden layer's matrix and bias, then the output and skip weights."""
        feature_count, unit_count = self.feature_count, self.unit_count
        shapes = [
            (feature_count, unit_count),
            (1, unit_count),
            (unit_count, unit_count),
            (1, unit_count),
            (unit_count, 1),
            (feature_count, 1),
        ]
        flat_views = np.split(self.weights, np.cumsum(np.prod(shapes, axis=1))[:-1], axis=-1)
        return [
            view.reshape(*view.shape[:-1], *shape)
            for view, shape in zip(flat_views, shapes, strict=True)
        ]

    def predict(self, features: Float32s) -> Floats:
        """Map `features` of shape (..., feature_count) to outputs of shape (...).

        Batches are padded to one size, so a row's rounding does not depend on the number of rows.
        """
        parameters, rows = self.split_weights(), features.reshape(-1, self.feature_count)
        outputs = [
            _run_forward_pass(parameters, batch)[0]
            for batch in iterate_padded_batches(rows, PREDICTION_BATCH_SIZE)
        ]
        return np.concatenate(outputs, dtype=float)[: len(rows)].reshape(features.shape[:-1])


def sample_weighted_rows(sample_weight: Floats, rng: Generator, shape: tuple[int, ...]) -> Ints:
    """Draw an array of row indices in proportion to `sample_weight`, by systematic sampling."""
    cumulative_weight, count = np.cumsum(sample_weight), int(np.prod(shape))
    positions = cumulative_weight[-1] * (np.arange(count) + rng.random()) / count
    indices = np.searchsorted(cumulative_weight, positions, side="right")
    return rng.permutation(indices).reshape(shape)


def train_networks(
    initial_networks: Sequence[NumpyMlp],
    features: Float32s,
    targets: Float32s,
    batch_indices: Ints,
    learning_rate: float,
) -> list[NumpyMlp]:
    """Train each network with Adam on the Huber loss, and return the trained copies.

    There is no validation set or early stopping, so callers should average the networks' outputs.

    Args:
        initial_networks: Networks of one shape.
        features: Shape (rows, feature_count).
        targets: Shape (rows,).
        batch_indices: The rows of each batch, shape (networks, steps, batch size, 1). If the last
            axis has length 2 it holds pairs of rows, and only the difference in a pair is fitted.
        learning_rate: The rate before the warmup and the linear decay to zero are applied.
    """
    feature_count, unit_count = initial_networks[0].feature_count, initial_networks[0].unit_count
    network_count = len(initial_networks)

    def train_stack(network_indices: Ints) -> Float32s:
        weights = np.stack([initial_networks[index].weights for index in network_indices])
        stack = NumpyMlp(weights, feature_count, unit_count)
        _run_adam(stack, features, targets, batch_indices[network_indices], learning_rate)
        return stack.weights

    stack_count = min(max(get_cpu_count(), -(-network_count // MAX_STACK_SIZE)), network_count)
    stacks = map_in_threads(train_stack, np.array_split(np.arange(network_count), stack_count))
    return [NumpyMlp(weights, feature_count, unit_count) for weights in chain(*stacks)]


def _run_adam(
    stack: NumpyMlp,
    features: Float32s,
    targets: Float32s,
    batch_indices: Ints,
    learning_rate: float,
) -> None:
    """Update `stack.weights` in place. Each network's gradient norm is clipped to 1."""
    weights, step_count = stack.weights, batch_indices.shape[1]
    gradient, first_moment, second_moment = np.zeros((3, *weights.shape), "f4")
    parameters = stack.split_weights()
    gradient_views = NumpyMlp(gradient, stack.feature_count, stack.unit_count).split_weights()
    step_numbers = np.arange(1, step_count + 1)
    progress = (step_numbers - 0.5) / step_count
    rates = learning_rate * np.minimum(progress / WARMUP_FRACTION, 1) * (1 - progress)
    # The moments are unnormalized sums. Folding their normalization and bias correction into the
    # rates saves two passes over the weights in each step.
    rates *= (
        (1 - ADAM_BETA1)
        / (1 - ADAM_BETA1**step_numbers)
        * np.sqrt((1 - ADAM_BETA2**step_numbers) / (1 - ADAM_BETA2))
    )
    for batch, rate in zip(batch_indices.swapaxes(0, 1), rates.tolist(), strict=True):
        inputs = features.take(batch.reshape(len(batch), -1), axis=0)
        _compute_gradients(parameters, inputs, targets[batch], out=gradient_views)
        gradient *= 1 / np.sqrt(np.maximum(np.vecdot(gradient, gradient), 1))[:, None]
        first_moment *= ADAM_BETA1
        first_moment += gradient
        second_moment *= ADAM_BETA2
        second_moment += np.square(gradient, out=gradient)
        update = np.sqrt(second_moment, out=gradient)
        update += 1e-7
        np.divide(first_moment, update, out=update)
        update *= rate
        weights -= update


def _compute_gradients(
    parameters: list[Float32s], inputs: Float32s, targets: Float32s, out: list[Float32s]
) -> None:
    """Backpropagate the loss, and write its gradients into `out`, which is like `parameters`.

    `inputs` is (networks, rows, feature_count), and `targets` is (networks, batch size, 1 or 2).
    """
    outputs, (first_hidden, first_sigmoid), (second_hidden, second_sigmoid) = _run_forward_pass(
        parameters, inputs
    )
    _, _, second_matrix, _, output_weights, _ = parameters
    residuals = outputs.reshape(targets.shape) - targets
    if targets.shape[2] == 2:
        residuals = residuals - residuals[..., ::-1]
    # A delta is the gradient of the loss with respect to a layer's pre-activations.
    clipped_residuals = np.clip(residuals, -HUBER_DELTA, HUBER_DELTA).reshape(outputs.shape)
    output_delta = clipped_residuals / (HUBER_DELTA**2 * targets.shape[1])
    second_delta = _compute_silu_derivative(second_hidden, second_sigmoid)
    second_delta *= output_delta * output_weights.mT
    first_delta = _compute_silu_derivative(first_hidden, first_sigmoid)
    first_delta *= second_delta @ second_matrix.mT
    ones = np.ones_like(output_delta)
    factors = (
        (inputs, first_delta),
        (ones, first_delta),
        (first_hidden, second_delta),
        (ones, second_delta),
        (second_hidden, output_delta),
        (inputs, output_delta),
    )
    for gradient, (layer_inputs, delta) in zip(out, factors, strict=True):
        np.matmul(layer_inputs.mT, delta, out=gradient)


def _run_forward_pass(
    parameters: list[Float32s], inputs: Float32s
) -> tuple[Float32s, LayerOutput, LayerOutput]:
    """Return the outputs, shape (..., rows, 1), and those of the two hidden layers."""
    first_matrix, first_bias, second_matrix, second_bias, output_weights, skip_weights = parameters
    first_layer = _apply_silu(inputs @ first_matrix, first_bias)
    second_layer = _apply_silu(first_layer[0] @ second_matrix, second_bias)
    return second_layer[0] @ output_weights + inputs @ skip_weights, first_layer, second_layer


def _apply_silu(values: Float32s, bias: Float32s) -> LayerOutput:
    """Apply SiLU to `values + bias`, overwriting `values`."""
    values += bias
    sigmoid = np.tanh(0.5 * values)
    sigmoid += 1
    sigmoid *= 0.5
    values *= sigmoid
    return values, sigmoid


def _compute_silu_derivative(activations: Float32s, sigmoid: Float32s) -> Float32s:
    derivative = 1 - sigmoid
    derivative *= activations
    derivative += sigmoid
    return derivative
