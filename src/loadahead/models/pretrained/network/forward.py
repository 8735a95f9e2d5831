"""The forward pass: an encoder, a Gaussian process for each block, and a decoder.

The encoder computes the process's prior mean, kernel and noise. The decoder reads its residuals on
earlier rows and outputs quantiles. Every row is predicted out of sample, so one pass is a backtest.
"""

from typing import Any, NamedTuple

import numpy as np

from loadahead.models.pretrained.network.backend import (
    Array,
    Backend,
    average_rows,
    compute_ages,
    compute_decay,
    delay_rows,
    stack_channels,
    to_float,
)
from loadahead.models.pretrained.network.calendar_terms import (
    DayRelations,
    compute_festival_proximity,
    relate_days,
)
from loadahead.models.pretrained.network.features import Features
from loadahead.models.pretrained.network.gaussian_process import predict_rows
from loadahead.models.pretrained.network.inputs import NetworkInputs
from loadahead.models.pretrained.network.layers import (
    Hidden,
    LayerContext,
    Weights,
    apply_dense,
    apply_layer,
    normalize_rms,
)

QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
MEDIAN_INDEX = QUANTILE_LEVELS.index(0.5)
ENCODER_LAYERS, DECODER_LAYERS = ("encoder0", "encoder1"), ("decoder0", "decoder1")
# The size and the initial scale of the feature vector of each term of the kernel: a linear term,
# linear terms whose coefficients drift slowly and fast, those that recur with a holiday and with
# the season, and a radial basis function.
KERNEL_SIZES = (64, 16, 4, 3, 3, 16)
KERNEL_SCALES = (0.04, 0.04, 0.08, 0.3, 0.05, 0.1)
# The number of estimates of the process's error that the decoder reads.
CORRECTION_COUNT = 6
# The noise variance of a row without a target, which removes its effect.
UNLABELED_NOISE = 1e7


class NetworkOutputs(NamedTuple):
    """Predictions of `Features.targets`.

    Attributes:
        quantiles: At `QUANTILE_LEVELS`, (rows, blocks, levels).
        process_means: The means of the Gaussian processes, (rows, blocks).
    """

    quantiles: Array
    process_means: Array


def run_network(
    backend: Backend, weights: Weights, inputs: NetworkInputs, features: Features
) -> NetworkOutputs:
    """Predict every row of `features`, which were built from `inputs`."""
    xp, lag, is_labeled = backend.xp, inputs.lag_days, features.is_labeled
    relations = relate_days(xp, inputs.target_days)
    context = _build_layer_context(xp, inputs, relations, is_labeled)
    rows = features.row_terms @ weights["row_embedding"]
    blocks = apply_dense(xp.arcsinh(2 * features.load_terms), weights["load_embedding"])
    blocks += apply_dense(features.block_terms, weights["block_embedding"])
    blocks += (features.row_terms @ weights["shared_embedding"])[:, None]
    hidden = _apply_layers(
        xp, weights, ENCODER_LAYERS, Hidden(blocks, rows), features.targets, context
    )

    encoded = normalize_rms(xp, hidden.blocks)
    prior_means = _combine_terms(
        xp, apply_dense(encoded, weights["prior_head"]), features.load_terms
    )
    posterior = _apply_processes(
        backend, weights, inputs, features, relations, encoded, prior_means
    )
    means = prior_means + posterior[..., 0]

    errors = backend.stop_gradient((features.targets - means) * is_labeled)
    usual_error = average_rows(xp, xp.abs(errors), is_labeled, 40, lag)
    # The prior of 0.5 counts as one row.
    prior_weight = 1 / (1 + delay_rows(xp, xp.cumsum(is_labeled.mean(1)), lag))[:, None]
    error_scale = (usual_error + usual_error.mean(1, keepdims=True)) / 2
    error_scale += (0.5 - error_scale) * prior_weight + 0.01
    corrections = [delay_rows(xp, errors, lag), backend.stop_gradient(posterior[..., 0])]
    corrections += [average_rows(xp, errors, is_labeled, days, lag) for days in (4, 20)]
    corrections += [corrections[0].mean(1, keepdims=True), backend.stop_gradient(means)]
    summary = [*corrections, average_rows(xp, xp.abs(errors), is_labeled, 5, lag)]
    summary = [xp.arcsinh(values / error_scale) for values in summary]
    summary += [xp.log(xp.maximum(posterior[..., 1], 1e-3)) / 2, xp.log(error_scale)]
    blocks = hidden.blocks + apply_dense(stack_channels(xp, summary), weights["error_embedding"])
    hidden = _apply_layers(
        xp, weights, DECODER_LAYERS, Hidden(blocks, hidden.rows), errors / error_scale, context
    )

    decoded = normalize_rms(xp, hidden.blocks)
    terms = xp.concatenate([stack_channels(xp, corrections), features.load_terms], -1)
    coefficients = apply_dense(decoded, weights["median_head"])
    medians = means + _combine_terms(xp, coefficients, terms, error_scale)
    gaps = xp.exp(4 * xp.tanh(apply_dense(decoded, weights["quantile_head"]) / 4)) / 2
    offsets = xp.cumsum(xp.pad(gaps, ((0, 0), (0, 0), (1, 0))), -1)
    offsets -= offsets[..., MEDIAN_INDEX, None]
    return NetworkOutputs(medians[..., None] + error_scale[..., None] * offsets, means)


def _build_layer_context(
    xp: Any, inputs: NetworkInputs, relations: DayRelations, is_labeled: Array
) -> LayerContext:
    ages = compute_ages(xp, len(is_labeled)) - to_float(inputs.lag_days)
    known_ages = xp.maximum(ages, 0)
    pair_features = [
        -xp.log1p(known_ages),
        -xp.minimum(known_ages / 20, 4),
        4 * relations.same_holiday,
        4 * compute_decay(xp, relations.festival_distance, 3),
        to_float(ages < 0),
    ]
    return LayerContext(xp.stack(pair_features), inputs.lead_hours, is_labeled)


def _apply_layers(
    xp: Any,
    weights: Weights,
    names: tuple[str, ...],
    hidden: Hidden,
    targets: Array,
    context: LayerContext,
) -> Hidden:
    for name in names:
        prefix = f"{name}."
        layer_weights = {key.removeprefix(prefix): value for key, value in weights.items()}
        hidden = apply_layer(xp, layer_weights, hidden, targets, context)
    return hidden


def _combine_terms(xp: Any, coefficients: Array, terms: Array, unit: Array | float = 1) -> Array:
    """Return an intercept in `unit` plus a linear combination of `terms`.

    The hidden state is normalized, so a deviation as large as a festival's must be passed this way.
    """
    return coefficients[..., 0] * unit + xp.vecdot(coefficients[..., 1:], terms) / 4


def _apply_processes(
    backend: Backend,
    weights: Weights,
    inputs: NetworkInputs,
    features: Features,
    relations: DayRelations,
    encoded: Array,
    prior_means: Array,
) -> Array:
    """Return the posterior mean, less `prior_means`, and the variance; (rows, blocks, 2)."""
    xp, is_labeled = backend.xp, features.is_labeled
    vectors = apply_dense(encoded, weights["kernel_hidden"])
    vectors += apply_dense(features.load_terms, weights["kernel_load"])
    vectors += apply_dense(features.block_terms, weights["kernel_block"])
    vectors += (features.row_terms @ weights["kernel_row"])[:, None]
    vectors *= 1 + xp.tanh(apply_dense(encoded, weights["kernel_gate"]))
    vectors *= np.repeat(np.array(KERNEL_SCALES, np.float32), KERNEL_SIZES)
    log_gains = 4 * xp.tanh(apply_dense(encoded, weights["noise_head"]) / 4)

    # Noise that grows with the residual makes the process robust to outliers.
    residuals = (features.targets - prior_means) * is_labeled
    magnitudes = (residuals * residuals + 1e-6) ** 0.75
    gains = xp.exp(log_gains)
    noise = 0.1 * gains[..., 0] + 0.02 * gains[..., 1] * magnitudes
    noise += 0.02 * gains[..., 2] * magnitudes.mean(1, keepdims=True)
    noise += UNLABELED_NOISE * (1 - is_labeled)

    ages = compute_ages(xp, len(residuals))
    slow_days, fast_days, festival_days, season_days = xp.exp(weights["log_kernel_days"])
    near_festival = compute_festival_proximity(xp, inputs.target_days)
    same_festival = compute_decay(xp, relations.festival_distance, festival_days)
    correlations = (
        compute_decay(xp, ages, slow_days),
        compute_decay(xp, ages, fast_days),
        relations.same_holiday + same_festival * near_festival * near_festival[:, None],
        compute_decay(xp, relations.season_distance, season_days),
    )
    is_known = to_float(ages >= to_float(inputs.lag_days))

    def predict_block(vectors: Array, log_gain: Array, noise: Array, residuals: Array) -> Array:
        linear, *drifting, points = xp.split(vectors, np.cumsum(KERNEL_SIZES[:-1]), -1)
        # exp(g_i + g_j - |x_i - x_j|² / 2) is the exponential of one matrix product.
        points = 4 * xp.tanh(points / 4)
        offsets = (log_gain / 2 - 1 - xp.vecdot(points, points) / 2)[:, None]
        ones = xp.ones_like(offsets)
        kernel = xp.exp(xp.hstack([points, offsets, ones]) @ xp.hstack([points, ones, offsets]).T)
        kernel += linear @ linear.T.copy()
        for term, correlation in zip(drifting, correlations, strict=True):
            kernel += (term @ term.T.copy()) * correlation
        # The share of the diagonal keeps the matrix positive definite in float32.
        jitter = 1e-3 * xp.diagonal(kernel)
        return predict_rows(backend, kernel, noise + jitter, residuals, is_known)

    with backend.require_float32():
        return backend.map_blocks(predict_block)(vectors, log_gains[..., 3], noise, residuals)
