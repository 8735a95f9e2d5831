"""The loss, and the optimizer that minimizes it."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from loadahead.models.pretrained.network.features import Features
from loadahead.models.pretrained.network.forward import MEDIAN_INDEX, QUANTILE_LEVELS, run_network
from loadahead.models.pretrained.network.inputs import NetworkInputs
from loadahead.models.pretrained.network.layers import Weights
from training.jax_backend import JAX_BACKEND

# A row counts once this many days before its origin have readings, as a forecast requires.
MIN_HISTORY_DAYS = 6
# Matrices with a shorter side than this are updated by Adam instead of Muon.
MIN_MUON_SIZE = 24
WEIGHT_DECAY = 0.03


def compute_example_loss(weights: Weights, inputs: NetworkInputs, features: Features) -> Array:
    """Return the logarithm of the pinball loss, so that each series counts by its relative error.

    Smaller terms are the errors of the median, by which forecasts are scored, and of the Gaussian
    process, which would otherwise leave its work to the decoder.
    """
    outputs = run_network(JAX_BACKEND, weights, inputs, features)
    history_days = jnp.cumsum(jnp.isfinite(inputs.past_loads).mean(1))
    sample_weights = features.is_labeled * (history_days > MIN_HISTORY_DAYS)[:, None]
    # Scores are in the load's unit, so hours with larger changes count for more.
    sample_weights *= jnp.sqrt(features.scale / features.scale.mean(1, keepdims=True))

    def compute_log_mean(losses: Array) -> Array:
        return jnp.log(((losses * sample_weights).sum() + 1) / (sample_weights.sum() + 5) + 0.005)

    errors, levels = features.targets[..., None] - outputs.quantiles, jnp.array(QUANTILE_LEVELS)
    pinball = jnp.maximum(levels * errors, (levels - 1) * errors).mean(-1)
    return (
        0.5 * compute_log_mean(2.5 * pinball)
        + 0.35 * compute_log_mean(jnp.abs(errors[..., MEDIAN_INDEX]))
        + 0.15 * compute_log_mean(jnp.abs(features.targets - outputs.process_means))
    )


def compute_batch_loss(weights: Weights, inputs: NetworkInputs, features: Features) -> Array:
    """Average `compute_example_loss` over axis 0 of `inputs` and `features`."""
    return jax.vmap(compute_example_loss, (None, 0, 0))(weights, inputs, features).mean()


def create_optimizer() -> optax.GradientTransformation:
    """Return Muon with a learning rate of 1. It skips a gradient that is not finite."""

    def select_muon_weights(weights: Weights) -> dict[str, object]:
        return {
            name: optax.contrib.MuonDimensionNumbers()
            if len(shape := getattr(values, "shape", ())) == 2 and min(shape) >= MIN_MUON_SIZE
            else None
            for name, values in weights.items()
        }

    muon = optax.contrib.muon(
        1.0,
        weight_decay=WEIGHT_DECAY,
        adam_b2=0.99,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=select_muon_weights,
    )
    return optax.apply_if_finite(optax.chain(optax.clip_by_global_norm(0.5), muon), 1000)
