"""The layer that the network repeats: attention over earlier days, and mixing across blocks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from loadahead.models.pretrained.network.backend import Array, stack_channels

HEAD_SIZE = 16
# Attention handles this many rows at a time, which skips most of the masked half of its matrix.
ATTENTION_CHUNK_SIZE = 384
# The logit of a row that is not yet known. Its exponential is exactly 0.
MASKED_LOGIT = -1e4

type Weights = Mapping[str, Array]


class Hidden(NamedTuple):
    """The hidden state of each block, (rows, blocks, width), and of each row, (rows, width)."""

    blocks: Array
    rows: Array


class LayerContext(NamedTuple):
    """What every layer reads.

    Attributes:
        relations: Features of each pair of rows, (relations, rows, rows). The last is 1 where the
            column's targets are not known to the row.
        lead_hours: The lead time of each block.
        is_labeled: 1 where a target is known, (rows, blocks).
    """

    relations: Array
    lead_hours: Array
    is_labeled: Array


def apply_dense(values: Array, weights: Array) -> Array:
    """Multiply the last axis of `values` by `weights`, as one matrix product."""
    return (values.reshape(-1, values.shape[-1]) @ weights).reshape(*values.shape[:-1], -1)


def normalize_rms(xp: Any, values: Array) -> Array:
    """Scale the last axis of `values` to a root mean square of 1."""
    return values * ((xp.vecdot(values, values) / values.shape[-1] + 1e-6) ** -0.5)[..., None]


def apply_layer(
    xp: Any, weights: Weights, hidden: Hidden, targets: Array, context: LayerContext
) -> Hidden:
    """Update `hidden` from the `targets` of earlier rows, (rows, blocks), and from other blocks.

    A target enters only the keys and values of its row, which later rows alone can attend to. All
    blocks share the attention weights, so a row selects similar days as a whole.
    """
    blocks = normalize_rms(xp, hidden.blocks)
    rows = hidden.rows + blocks.mean(1) @ weights["pooling"]
    rows += _apply_mlp(xp, weights, "row", rows)
    normalized_rows = normalize_rms(xp, rows)

    estimates = apply_dense(blocks, weights["probe"])[..., 0]
    residuals = xp.arcsinh(targets - estimates) * context.is_labeled
    labels = stack_channels(xp, [residuals, xp.abs(residuals), 1 - context.is_labeled])
    values = apply_dense(blocks, weights["value"]) + apply_dense(labels, weights["label_value"])
    values += apply_dense(blocks, weights["slope"]) * residuals[..., None]
    queries = normalized_rows @ weights["query"]
    keys = normalized_rows @ weights["key"] + labels.mean(1) @ weights["label_key"]
    earlier = _attend(xp, weights["relation_logits"], queries, keys, values, context.relations)

    earlier = _mix_blocks(xp, weights["attention_mixing"], earlier, context.lead_hours)
    neighbors = _split_heads(xp, apply_dense(blocks, weights["neighbor"]))
    update = _mix_blocks(xp, weights["neighbor_mixing"], neighbors, context.lead_hours)
    update += earlier * (1 + apply_dense(blocks, weights["gate"]))
    blocks = hidden.blocks + apply_dense(update, weights["output"])
    blocks += (normalized_rows @ weights["broadcast"])[:, None]
    return Hidden(blocks + _apply_mlp(xp, weights, "block", blocks), rows)


def _apply_mlp(xp: Any, weights: Weights, prefix: str, values: Array) -> Array:
    """Apply a gated linear unit with a ReLU gate."""
    normalized = normalize_rms(xp, values)
    units = xp.maximum(apply_dense(normalized, weights[f"{prefix}_mlp_gate"]), 0)
    units *= apply_dense(normalized, weights[f"{prefix}_mlp_input"])
    return apply_dense(units, weights[f"{prefix}_mlp_output"])


def _split_heads(xp: Any, values: Array) -> Array:
    """Reshape (..., width) to (heads, ..., `HEAD_SIZE`)."""
    return xp.moveaxis(values.reshape(*values.shape[:-1], -1, HEAD_SIZE), -2, 0)


def _attend(
    xp: Any, relation_logits: Array, queries: Array, keys: Array, values: Array, relations: Array
) -> Array:
    """Average `values`, (rows, blocks, width), over known rows, to (heads, rows, blocks, size)."""
    queries, keys = (normalize_rms(xp, _split_heads(xp, array)) for array in (queries, keys))
    head_values = _split_heads(xp, values)
    head_count, row_count = head_values.shape[:2]
    flat_values = head_values.reshape(head_count, row_count, -1)
    relation_logits = xp.pad(relation_logits, ((0, 0), (0, 1)), constant_values=MASKED_LOGIT)
    chunks = []
    for start in range(0, row_count, ATTENTION_CHUNK_SIZE):
        stop = min(start + ATTENTION_CHUNK_SIZE, row_count)
        logits = (queries[:, start:stop] / 2) @ keys[:, :stop].mT
        logits += xp.tensordot(relation_logits, relations[:, start:stop, :stop], 1)
        # Normalization bounds the logits. The 1 in the denominator is a key with a value of zero,
        # so the result also shows how many similar rows there are.
        scores = xp.exp(logits)
        chunks.append(scores @ flat_values[:, :stop] / (scores.sum(-1, keepdims=True) + 1))
    return xp.concatenate(chunks, 1).reshape(head_values.shape)


def _mix_blocks(xp: Any, mixing: Array, heads: Array, lead_hours: Array) -> Array:
    """Average `heads`, (heads, rows, blocks, size), over nearby blocks, to (rows, blocks, width).

    `mixing` has the logarithm of each head's bandwidth and its offset in hours, (2, heads). A
    weighted mean applies to any number and spacing of blocks.
    """
    log_bandwidths, offsets = mixing[..., None, None]
    distances = xp.abs(lead_hours - lead_hours[:, None] - offsets)
    logits = -distances * xp.exp(-log_bandwidths)
    scores = xp.exp(xp.maximum(logits - logits.max(-1, keepdims=True), -30))
    mixed = (scores / scores.sum(-1, keepdims=True))[:, None] @ heads
    return xp.moveaxis(mixed, 0, -2).reshape(*heads.shape[1:3], -1)
