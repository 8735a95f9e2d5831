import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from loadahead.algorithms.numpy_mlp import (
    ADAM_BETA2,
    HUBER_DELTA,
    WARMUP_FRACTION,
    NumpyMlp,
    sample_weighted_rows,
    train_networks,
)


def predict_with_jax(parameters, inputs):
    first_matrix, first_bias, second_matrix, second_bias, output_weights, skip_weights = parameters
    hidden = jax.nn.silu(inputs @ first_matrix + first_bias)
    hidden = jax.nn.silu(hidden @ second_matrix + second_bias)
    return (hidden @ output_weights + inputs @ skip_weights)[..., 0]


def compute_loss_with_jax(parameters, inputs, targets):
    residuals = predict_with_jax(parameters, inputs) - targets
    if residuals.shape[1] == 2:
        residuals = residuals[:, 0] - residuals[:, 1]
    return optax.huber_loss(residuals / HUBER_DELTA).mean()


def test_network_initially_predicts_zero_and_matches_jax_with_random_weights():
    rng = np.random.default_rng(0)
    network = NumpyMlp.initialize_weights(5, 7, rng)
    inputs = rng.normal(size=(700, 2, 5)).astype("f4")
    assert not network.predict(inputs).any()
    network.weights[:] = rng.normal(size=network.weights.shape) / 2
    expected = predict_with_jax(network.split_weights(), inputs)
    np.testing.assert_allclose(network.predict(inputs), expected, atol=1e-4)


@pytest.mark.parametrize("rows_per_sample", [1, 2], ids=["rows", "pairs"])
def test_training_matches_optax_adam(rows_per_sample):
    rng, step_count, learning_rate = np.random.default_rng(0), 12, 0.02
    features, targets = rng.normal(size=(50, 5)).astype("f4"), rng.normal(size=50).astype("f4")
    networks = [NumpyMlp.initialize_weights(5, 7, rng) for _ in range(3)]
    batch_indices = rng.integers(50, size=(3, step_count, 16, rows_per_sample))

    def compute_learning_rate(step):
        progress = (step + 0.5) / step_count
        return learning_rate * jnp.minimum(progress / WARMUP_FRACTION, 1) * (1 - progress)

    optimizer = optax.chain(
        optax.clip_by_global_norm(1), optax.adam(compute_learning_rate, b2=ADAM_BETA2)
    )

    @jax.jit
    def apply_step(parameters, state, batch_features, batch_targets):
        gradients = jax.grad(compute_loss_with_jax)(parameters, batch_features, batch_targets)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(parameters, updates), state

    parameters = networks[1].split_weights()
    state = optimizer.init(parameters)
    for batch in batch_indices[1]:
        parameters, state = apply_step(parameters, state, features[batch], targets[batch])
    network = train_networks(networks, features, targets, batch_indices, learning_rate)[1]
    expected = predict_with_jax(parameters, features)
    np.testing.assert_allclose(network.predict(features), expected, atol=1e-3)


def test_training_on_pairs_learns_a_parabola_up_to_a_constant():
    rng = np.random.default_rng(0)
    points = np.linspace(-2, 2, 200, dtype="f4")
    pairs = rng.integers(200, size=(1, 600, 96, 2))
    (network,) = train_networks(
        [NumpyMlp.initialize_weights(1, 48, rng)], points[:, None], points**2, pairs, 0.01
    )
    assert np.ptp((network.predict(points[:, None]) - points**2)[10:-10]) < 0.15


def test_rows_are_sampled_in_proportion_to_their_weights():
    rows = sample_weighted_rows(np.array([0, 1, 0, 3, 0.0]), np.random.default_rng(0), (5, 8))
    assert list(np.bincount(rows.ravel(), minlength=5)) == [0, 10, 0, 30, 0]
