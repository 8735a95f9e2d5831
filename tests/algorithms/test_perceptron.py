import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares

from loadahead.algorithms.perceptron import NormalEquations, Perceptron, levenberg_marquardt


def make_random_problem(output_count, row_count=30):
    """Return a network of 4 inputs and 3 units, uniform inputs, and standard normal targets."""
    rng = np.random.default_rng(output_count)
    network = Perceptron(rng.normal(size=(3, 5)), rng.normal(size=(output_count, 4)))
    return network, rng.uniform(-1, 1, (row_count, 4)), rng.normal(size=(row_count, output_count))


def compute_autodiff_jacobian(network, inputs):
    def compute_outputs(weights):
        hidden, output = weights[:15].reshape(3, 5), weights[15:].reshape(-1, 4)
        return jnp.tanh(inputs @ hidden[:, :4].T + hidden[:, 4]) @ output[:, :3].T + output[:, 3]

    with jax.enable_x64(True):
        return np.asarray(jax.jacfwd(compute_outputs)(network.weights))


def test_jacobian_factors_match_autodiff():
    network, inputs, _ = make_random_problem(1)
    hidden_factor, output_factor = network.compute_jacobian_factors(inputs)
    hidden_jacobian = (network.output[0, :-1, None] * hidden_factor).reshape(len(inputs), -1)
    expected = compute_autodiff_jacobian(network, inputs)[:, 0]
    np.testing.assert_allclose(np.hstack([hidden_jacobian, output_factor]), expected, atol=1e-12)


@pytest.mark.parametrize(("output_count", "decay"), [(1, 0), (6, 0), (6, 0.7)])
def test_step_solves_dense_normal_equations(output_count, decay):
    network, inputs, targets = make_random_problem(output_count)
    jacobian = compute_autodiff_jacobian(network, inputs).reshape(targets.size, -1)
    gradient = jacobian.T @ (targets - network(inputs)).ravel() - decay * network.weights
    matrix = jacobian.T @ jacobian + (0.01 + decay) * np.eye(len(gradient))
    step = NormalEquations(network, inputs, targets, decay).solve_step(0.01)
    np.testing.assert_allclose(step, np.linalg.solve(matrix, gradient), rtol=1e-6, atol=1e-9)


def test_levenberg_marquardt_converges_to_scipy_optimum():
    true_network, inputs, noise = make_random_problem(2, row_count=200)
    examples = inputs, true_network(inputs) + 0.01 * noise
    untrained = Perceptron.initial(4, 3, 2, np.random.default_rng(0))
    trained, trace = levenberg_marquardt(untrained, examples, examples)
    optimum = least_squares(
        lambda weights: true_network.replace_weights(weights).compute_residuals(*examples).ravel(),
        true_network.weights,
    )
    assert trained.compute_mse(*examples) == pytest.approx(np.mean(optimum.fun**2), rel=1e-4)
    assert (np.diff(trace) < 0).all()


def test_levenberg_marquardt_returns_weights_with_lowest_validation_mse():
    _, inputs, noise = make_random_problem(1, row_count=80)
    targets = inputs[:, :1] + 0.3 * noise
    validation = inputs[40:], targets[40:]
    untrained = Perceptron.initial(4, 10, 1, np.random.default_rng(0))
    trained, trace = levenberg_marquardt(untrained, (inputs[:40], targets[:40]), validation)
    assert trained.compute_mse(*validation) == trace.min()
    assert trace.argmin() == len(trace) - 1 - 6


def test_levenberg_marquardt_ignores_nan_targets():
    true_network, inputs, noise = make_random_problem(3, row_count=200)
    targets = true_network(inputs)
    examples = inputs, np.where(noise > 0.8, np.nan, targets)
    perturbed = true_network.replace_weights(1.1 * true_network.weights)
    trained, _ = levenberg_marquardt(perturbed, examples, examples)
    np.testing.assert_allclose(trained(inputs), targets, atol=1e-4)
