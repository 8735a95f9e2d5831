"""A perceptron with one hidden tanh layer, trained by Levenberg-Marquardt in double precision.

Inputs are (rows, inputs) and targets are (rows, outputs). NaN targets are ignored.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from loadahead.arrays import Floats

# The damping schedule and the stopping rules are those of MATLAB's trainlm.
INITIAL_DAMPING, MIN_DAMPING, MAX_DAMPING = 1e-3, 1e-20, 1e10
DAMPING_FACTOR = 10
MIN_GRADIENT_NORM = 1e-7
# With weight decay the validation error can decrease slowly without end, so training also stops
# when an epoch lowers the cost by less than this fraction.
MIN_RELATIVE_IMPROVEMENT = 1e-3


@dataclass(frozen=True, eq=False)
class Perceptron:
    """The weights `hidden`, (units, inputs + 1), and `output`, (outputs, units + 1).

    The last column of each holds the biases.
    """

    hidden: Floats
    output: Floats

    @classmethod
    def initial(cls, inputs: int, units: int, outputs: int, random: Generator) -> Self:
        """Initialize a network with these layer sizes by Nguyen and Widrow's method.

        The method assumes inputs in [-1, 1]. The output weights are zero.
        """
        scale = 0.7 * units ** (1 / inputs)
        directions = random.uniform(-1, 1, (units, inputs))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        biases = np.linspace(-1, 1, units) * np.sign(directions[:, 0]) if units > 1 else np.zeros(1)
        return cls(scale * np.column_stack([directions, biases]), np.zeros((outputs, units + 1)))

    @property
    def weights(self) -> Floats:
        """`hidden` and `output`, flattened and concatenated."""
        return np.append(self.hidden, self.output)

    def replace_weights(self, weights: Floats) -> Perceptron:
        """Return a network of the same size with the flat vector `weights`."""
        hidden, output = np.split(weights, [self.hidden.size])
        return Perceptron(hidden.reshape(self.hidden.shape), output.reshape(self.output.shape))

    def __call__(self, inputs: Floats) -> Floats:
        """Map `inputs`, (rows, inputs), to (rows, outputs)."""
        return self.compute_activations(inputs) @ self.output[:, :-1].T + self.output[:, -1]

    def compute_activations(self, inputs: Floats) -> Floats:
        """Return the hidden layer's activations for `inputs`, (rows, units)."""
        return np.tanh(inputs @ self.hidden[:, :-1].T + self.hidden[:, -1])

    def compute_residuals(self, inputs: Floats, targets: Floats) -> Floats:
        """Return `targets` minus the outputs for `inputs`, with zero where a target is NaN."""
        return np.where(np.isnan(targets), 0, targets - self(inputs))

    def compute_mse(self, inputs: Floats, targets: Floats) -> float:
        """Return the mean squared error over the `targets` that are not NaN."""
        squared_errors = np.square(self.compute_residuals(inputs, targets))
        return float(squared_errors.sum() / np.isfinite(targets).sum())

    def compute_jacobian_factors(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the two factors that the Jacobians of all outputs have in common.

        They are `hidden_factor`, (rows, units, inputs + 1), and `output_factor`, (rows, units + 1):

            d y[:, o] / d hidden[j, k] = output[o, j] * hidden_factor[:, j, k]
            d y[:, o] / d output[o, j] = output_factor[:, j]
        """
        activations, ones = self.compute_activations(inputs), np.ones((len(inputs), 1))
        hidden_factor = (1 - activations**2)[:, :, None] * np.hstack([inputs, ones])[:, None]
        return hidden_factor, np.hstack([activations, ones])


class NormalEquations:
    """The system (Z'Z + damping I) step = Z'e, for the Jacobian Z and residuals e of all outputs.

    Z is never formed. All outputs have the same two Jacobian factors, and the output weights are
    eliminated by a Schur complement, so a day of outputs costs about as much as one. The cost is
    the sum of squared residuals plus `decay` times the sum of squared weights.
    """

    def __init__(
        self, network: Perceptron, inputs: Floats, targets: Floats, decay: float = 0
    ) -> None:
        hidden_factor, output_factor = network.compute_jacobian_factors(inputs)
        residuals = network.compute_residuals(inputs, targets)
        output_weights = network.output[:, :-1]
        backpropagated = np.einsum("rj,rjk->jk", residuals @ output_weights, hidden_factor)
        self.decay = decay
        self.hidden_gradient = (backpropagated - decay * network.hidden).ravel()
        self.output_gradient = residuals.T @ output_factor - decay * network.output
        # (outputs, hidden weights): the output weight of the unit that each hidden weight feeds.
        self.output_weights = np.repeat(output_weights, hidden_factor.shape[2], axis=1)
        self.output_weight_gram = self.output_weights.T @ self.output_weights
        hidden_factor = hidden_factor.reshape(len(inputs), -1)
        self.hidden_gram = hidden_factor.T @ hidden_factor
        self.output_gram = output_factor.T @ output_factor
        self.cross_gram = hidden_factor.T @ output_factor

    @property
    def gradient(self) -> Floats:
        """The right-hand side, which is -1/2 times the gradient of the cost."""
        return np.append(self.hidden_gradient, self.output_gradient)

    def solve_step(self, damping: float) -> Floats:
        """Return the change of `Perceptron.weights` at `damping`.

        Raises:
            LinAlgError: The damped system is not numerically positive definite.
        """
        damping += self.decay
        output_inverse = _solve_damped(self.output_gram, damping, np.eye(len(self.output_gram)))
        multiplier = self.cross_gram @ output_inverse
        complement = (self.hidden_gram - multiplier @ self.cross_gram.T) * self.output_weight_gram
        eliminated = (self.output_weights * (self.output_gradient @ multiplier.T)).sum(axis=0)
        hidden_step = _solve_damped(complement, damping, self.hidden_gradient - eliminated)
        output_step = (
            self.output_gradient @ output_inverse - (self.output_weights * hidden_step) @ multiplier
        )
        return np.append(hidden_step, output_step)


def levenberg_marquardt(
    network: Perceptron,
    training: tuple[Floats, Floats],
    validation: tuple[Floats, Floats],
    *,
    decay: float = 0,
    epochs: int = 1000,
    patience: int = 6,
) -> tuple[Perceptron, Floats]:
    """Train `network` by Levenberg-Marquardt, with early stopping.

    Args:
        network: The initial weights.
        training: Inputs, (rows, inputs), and targets, (rows, outputs). NaN targets are ignored.
        validation: Inputs and targets for early stopping.
        decay: The coefficient of the sum of squared weights in the cost.
        epochs: The maximum number of epochs.
        patience: Stop after this many consecutive epochs with no new minimum validation MSE.

    Returns:
        The network with the lowest validation MSE, and that MSE initially and after each epoch.
    """

    def compute_cost(candidate: Perceptron) -> float:
        squared_error = np.square(candidate.compute_residuals(*training)).sum()
        return squared_error + decay * np.square(candidate.weights).sum()

    damping, cost = INITIAL_DAMPING, compute_cost(network)
    best_network, trace = network, [network.compute_mse(*validation)]
    while len(trace) <= epochs and len(trace) - 1 - np.argmin(trace) < patience:
        equations = NormalEquations(network, *training, decay)
        if np.linalg.norm(equations.gradient) < MIN_GRADIENT_NORM:
            break
        while damping <= MAX_DAMPING:
            try:
                candidate = network.replace_weights(network.weights + equations.solve_step(damping))
            except LinAlgError:
                candidate = network
            if (candidate_cost := compute_cost(candidate)) < cost:
                break
            damping *= DAMPING_FACTOR
        else:  # No damping lowers the cost.
            break
        has_converged = decay > 0 and candidate_cost > (1 - MIN_RELATIVE_IMPROVEMENT) * cost
        network, cost = candidate, candidate_cost
        damping = max(damping / DAMPING_FACTOR, MIN_DAMPING)
        trace.append(network.compute_mse(*validation))
        if trace[-1] < min(trace[:-1]):
            best_network = network
        if has_converged:
            break
    return best_network, np.array(trace)


def _solve_damped(matrix: Floats, damping: float, right_side: Floats) -> Floats:
    """Solve (`matrix` + `damping` I) x = `right_side` by Cholesky factorization."""
    damped = matrix + damping * np.eye(len(matrix))
    return cho_solve(cho_factor(damped, check_finite=False), right_side, check_finite=False)
