import jax
import numpy as np
import pytest
from scipy.special import expit

from loadahead.algorithms.networks import Lstm, Mlp
from loadahead.algorithms.radial_basis import radial_basis
from loadahead.algorithms.training import MIN_ROUNDS, Examples, train


def run_reference_pass(gate_weights, sequence):
    """Evaluate the LSTM equations one gate and one step at a time."""
    matrices, biases = np.split(gate_weights[0], 4, axis=1), np.split(gate_weights[1], 4)
    hidden = cell = np.zeros(len(biases[0]))
    states = []
    for inputs in sequence:
        joined = np.append(inputs, hidden)
        forget_gate, input_gate, output_gate = (
            expit(joined @ matrices[gate] + biases[gate]) for gate in range(3)
        )
        cell = forget_gate * cell + input_gate * np.tanh(joined @ matrices[3] + biases[3])
        hidden = output_gate * np.tanh(cell)
        states.append(hidden)
    return np.array(states)


def run_reference_lstm(weights, sequence):
    for forward_weights, *backward_weights in weights["layers"]:
        forward = run_reference_pass(forward_weights, sequence)
        backward = [run_reference_pass(gates, sequence[::-1])[::-1] for gates in backward_weights]
        sequence = np.hstack([forward, *backward])
    matrix, bias = weights["output"]
    return np.concatenate([forward[-1], *(states[0] for states in backward)]) @ matrix + bias


def make_examples(seed, row_count=1000):
    """The targets depend on the first and last steps, and nonlinearly on the second."""
    inputs = np.random.default_rng(seed).normal(size=(row_count, 4, 1)).astype(np.float32)
    return Examples(inputs, np.column_stack([inputs[:, 0] - inputs[:, -1], np.abs(inputs[:, 1])]))


@pytest.mark.parametrize(("layers", "bidirectional"), [(1, False), (2, False), (3, True)])
def test_lstm_matches_reference_equations(layers, bidirectional):
    rng = np.random.default_rng(0)
    network = Lstm(units=16, layers=layers, bidirectional=bidirectional)
    template = network.initialize_weights(7, 3, 2, rng)
    weights = jax.tree.map(lambda array: rng.normal(0, 0.4, array.shape), template)
    inputs = rng.normal(size=(4, 7, 3))
    expected = [run_reference_lstm(weights, sequence) for sequence in inputs]
    actual = network.compute_outputs(weights, jax.numpy.array(inputs))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    "network", [Mlp(), Lstm(units=13), Lstm(units=13, layers=2, bidirectional=True)]
)
def test_training_with_missing_targets_generalizes(network):
    training, test_set = make_examples(0), make_examples(2)
    training.targets[::3, 0] = np.nan
    trained = train(network, training, make_examples(1, 200), learning_rate=0.02)
    assert np.abs(trained(test_set.inputs) - test_set.targets).mean() < 0.1
    assert trained.loss < 0.05 * trained.trace[0]


def test_padded_lstm_units_keep_zero_output_weights():
    network = Lstm(units=13, layers=2, bidirectional=True)
    trained = train(network, make_examples(0), make_examples(1, 200), steps=30)
    is_nonzero = np.abs(trained.weights["output"][0]).sum(axis=1) > 0
    assert list(is_nonzero) == 2 * ([True] * 13 + [False] * 3)


def test_training_on_noise_stops_early_and_returns_best_weights():
    noise = [
        Examples(make_examples(seed, 200).inputs, make_examples(seed + 5, 200).targets)
        for seed in (0, 1)
    ]
    trained = train(Mlp(), *noise, learning_rate=0.02, steps=9000)
    assert MIN_ROUNDS < len(trained.trace) <= max(trained.trace.argmin() + 3, MIN_ROUNDS) + 1
    reevaluated = train(Mlp(), *noise, steps=0, start=trained.weights)
    assert reevaluated.loss == trained.loss


@pytest.mark.parametrize("learning_rate", [1e3, 1e38])
def test_diverged_training_sets_flag_and_has_finite_outputs(learning_rate):
    trained = train(Mlp(), make_examples(0), make_examples(1, 200), learning_rate=learning_rate)
    assert trained.diverged
    assert np.isfinite(trained(make_examples(2).inputs)).all()


def test_rbf_network_with_missing_targets_generalizes():
    training, validation, test_set = make_examples(0), make_examples(1, 200), make_examples(2)
    training.targets[::5, 0] = np.nan
    network = radial_basis(*((split.inputs, split.targets) for split in (training, validation)))
    assert np.abs(network(test_set.inputs) - test_set.targets).mean() < 0.1


@pytest.mark.parametrize("max_centers", [4, 16])
def test_rbf_center_count_is_limited_by_max_centers(max_centers):
    splits = [(split.inputs, split.targets) for split in (make_examples(0), make_examples(1, 200))]
    assert len(radial_basis(*splits, max_centers=max_centers).centres) == max_centers
