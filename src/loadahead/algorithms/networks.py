"""Architectures trained by gradient descent: a stacked or bidirectional LSTM, and an MLP.

Both map inputs of shape (rows, steps, features) to outputs of shape (rows, outputs). A network
object holds only hyperparameters; its weights are a separate tree of arrays. The output layer is
initialized to zero, so an untrained network outputs zero.
"""

from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from loadahead.arrays import Float32s, NetworkWeights

type Layer = tuple[Array, Array]
"""A weight matrix, (inputs, outputs), and a bias, (outputs,)."""

type LstmState = tuple[Array, Array]
"""The hidden state h and the cell state c, each (rows, units)."""

# An LSTM's unit count is padded to one of these, so that a search over sizes compiles few shapes.
# A padded unit has zero input and output weights, so its gradient is zero and they stay zero.
PADDED_UNIT_COUNTS = (16, 32, 48, 64, 96, 128)


class Network(Protocol):
    """An architecture that `training.train` can fit."""

    def initialize_weights(
        self, step_count: int, feature_count: int, output_count: int, rng: Generator
    ) -> NetworkWeights:
        """Draw initial weights for inputs of shape (rows, `step_count`, `feature_count`)."""

    @staticmethod
    def compute_outputs(weights: NetworkWeights, inputs: Array) -> Array:
        """Map `inputs`, (rows, steps, features), to (rows, outputs).

        It is static because the shapes of `weights` determine the network's size.
        """


@dataclass(frozen=True, kw_only=True)
class Lstm:
    """An LSTM of `layers` layers, with `units` hidden units in each direction.

    With z = [x, h] and the gates in the order f, i, o, g:

        f, i, o = sigmoid(z W + b);  g = tanh(z W + b);  c = f c + i g;  h = o tanh(c)

    If `bidirectional`, each layer reads both directions of the layer below. The output is linear in
    the top layer's final state in each direction, which depends on the whole window.
    """

    units: int = 32
    layers: int = 1
    bidirectional: bool = False

    def initialize_weights(
        self, step_count: int, feature_count: int, output_count: int, rng: Generator
    ) -> NetworkWeights:
        """Draw Glorot-uniform weights, with zeros for the padded units."""
        padded_count = next((size for size in PADDED_UNIT_COUNTS if size >= self.units), self.units)
        unit_mask = np.arange(padded_count) < self.units
        direction_count = 2 if self.bidirectional else 1
        input_mask, layers = np.ones(feature_count, bool), []
        for _ in range(self.layers):
            weight_mask = np.outer(np.append(input_mask, unit_mask), np.tile(unit_mask, 4))
            # The forget gate's bias starts at 1, so that gradients propagate to the first step.
            bias = np.append(unit_mask, np.zeros(3 * padded_count)).astype(np.float32)
            fan_sum = int(input_mask.sum()) + 2 * self.units
            matrices = _sample_glorot_uniform((direction_count, *weight_mask.shape), fan_sum, rng)
            layers.append([(matrix * weight_mask, bias) for matrix in matrices])
            input_mask = np.tile(unit_mask, direction_count)
        return {"layers": layers, "output": _build_zero_layer(len(input_mask), output_count)}

    @staticmethod
    def compute_outputs(weights: NetworkWeights, inputs: Array) -> Array:
        """Map `inputs`, (rows, steps, features), to (rows, outputs)."""
        sequence = inputs.swapaxes(0, 1)
        for layer in weights["layers"]:
            passes = [
                _run_lstm_pass(gate_weights, sequence, reverse=direction == 1)
                for direction, gate_weights in enumerate(layer)
            ]
            sequence = jnp.concatenate([states for _, states in passes], axis=-1)
        final_states = jnp.concatenate([final_state for final_state, _ in passes], axis=-1)
        return _apply_affine(weights["output"], final_states)


@dataclass(frozen=True, kw_only=True)
class Mlp:
    """One hidden layer of `units` tanh units on the flattened window: the papers' BP network."""

    units: int = 32

    def initialize_weights(
        self, step_count: int, feature_count: int, output_count: int, rng: Generator
    ) -> NetworkWeights:
        """Draw Glorot-uniform hidden weights, with zero biases."""
        input_count = step_count * feature_count
        matrix = _sample_glorot_uniform((input_count, self.units), input_count + self.units, rng)
        hidden = (matrix, np.zeros(self.units, np.float32))
        return {"hidden": hidden, "output": _build_zero_layer(self.units, output_count)}

    @staticmethod
    def compute_outputs(weights: NetworkWeights, inputs: Array) -> Array:
        """Map `inputs`, (rows, steps, features), to (rows, outputs)."""
        hidden = jnp.tanh(_apply_affine(weights["hidden"], inputs.reshape(len(inputs), -1)))
        return _apply_affine(weights["output"], hidden)


def _run_lstm_pass(gate_weights: Layer, sequence: Array, *, reverse: bool) -> tuple[Array, Array]:
    """Run one direction of one layer over `sequence`, (steps, rows, features).

    Returns the final hidden state, (rows, units), and all hidden states, (steps, rows, units).
    """

    def update_state(state: LstmState, inputs: Array) -> tuple[LstmState, Array]:
        hidden, cell = state
        gates = _apply_affine(gate_weights, jnp.concatenate([inputs, hidden], axis=-1))
        forget_gate, input_gate, output_gate, candidate = jnp.split(gates, 4, axis=-1)
        cell = _apply_sigmoid(forget_gate) * cell + _apply_sigmoid(input_gate) * jnp.tanh(candidate)
        hidden = _apply_sigmoid(output_gate) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((sequence.shape[1], len(gate_weights[1]) // 4), sequence.dtype)
    (final_state, _), states = jax.lax.scan(update_state, (zeros, zeros), sequence, reverse=reverse)
    return final_state, states


def _apply_sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)  # faster than 1 / (1 + exp(-x))


def _apply_affine(layer: Layer, inputs: Array) -> Array:
    matrix, bias = layer
    return inputs @ matrix + bias


def _sample_glorot_uniform(shape: tuple[int, ...], fan_sum: int, rng: Generator) -> Float32s:
    """Draw weights uniformly within +-sqrt(6 / `fan_sum`), where `fan_sum` = fan-in + fan-out."""
    return (rng.uniform(-1, 1, shape) * np.sqrt(6 / fan_sum)).astype(np.float32)


def _build_zero_layer(input_count: int, output_count: int) -> tuple[Float32s, Float32s]:
    return np.zeros((input_count, output_count), np.float32), np.zeros(output_count, np.float32)
