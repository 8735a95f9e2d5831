"""The sizes and the initial values of the network's weights."""

import numpy as np

from loadahead.models.pretrained.network.backend import Array
from loadahead.models.pretrained.network.features import Features
from loadahead.models.pretrained.network.forward import (
    CORRECTION_COUNT,
    DECODER_LAYERS,
    ENCODER_LAYERS,
    KERNEL_SIZES,
    QUANTILE_LEVELS,
)
from loadahead.models.pretrained.network.layers import HEAD_SIZE

# A forecast's time is mostly proportional to BLOCK_WIDTH squared. A row has many blocks, so its own
# state is cheap.
BLOCK_WIDTH, ROW_WIDTH = 80, 96


def initialize_weights(features: Features, seed: int) -> dict[str, Array]:
    """Draw weights for a network that reads arrays with the last axes of `features`."""
    rng, width, head_count = np.random.default_rng(seed), BLOCK_WIDTH, BLOCK_WIDTH // HEAD_SIZE
    load_size, block_size, row_size = (terms.shape[-1] for terms in features[:3])
    kernel_size = sum(KERNEL_SIZES)

    def draw_dense(input_size: int, output_size: int, gain: float = 1) -> Array:
        return rng.normal(0, gain / np.sqrt(input_size), (input_size, output_size))

    weights = {
        "load_embedding": draw_dense(load_size, width),
        "block_embedding": draw_dense(block_size, width, 1.5),
        "shared_embedding": draw_dense(row_size, width),
        "row_embedding": draw_dense(row_size, ROW_WIDTH, 2),
        "prior_head": draw_dense(width, 1 + load_size, 0.01),
        "kernel_hidden": draw_dense(width, kernel_size, 0.3),
        "kernel_load": draw_dense(load_size, kernel_size, 0.7),
        "kernel_block": draw_dense(block_size, kernel_size),
        "kernel_row": draw_dense(row_size, kernel_size),
        "kernel_gate": draw_dense(width, kernel_size, 0.05),
        "noise_head": draw_dense(width, 4, 0.05),
        "log_kernel_days": np.log([60, 6, 4, 8]),
        "error_embedding": draw_dense(CORRECTION_COUNT + 3, width),
        "median_head": draw_dense(width, 1 + CORRECTION_COUNT + load_size, 0.01),
        "quantile_head": draw_dense(width, len(QUANTILE_LEVELS) - 1, 0.02),
    }
    for name in (*ENCODER_LAYERS, *DECODER_LAYERS):
        log_bandwidths = np.linspace(-0.5, 3, head_count)
        layer = {
            "pooling": draw_dense(width, ROW_WIDTH),
            "probe": draw_dense(width, 1, 0.1),
            "label_value": draw_dense(3, width),
            "label_key": draw_dense(3, width, 0.2),
            "query": draw_dense(ROW_WIDTH, width),
            "key": draw_dense(ROW_WIDTH, width),
            "broadcast": draw_dense(ROW_WIDTH, width, 0.2),
            "relation_logits": np.linspace([1.5, 0.5, 0, 0], [0, 0, 0.5, 0.2], head_count),
            "attention_mixing": np.array(
                [log_bandwidths[rng.permutation(head_count)], np.zeros(head_count)]
            ),
            "neighbor_mixing": np.array([log_bandwidths, np.resize([-1.5, 1.5, 0], head_count)]),
            "output": draw_dense(width, width, 0.2),
        }
        layer |= {
            key: draw_dense(width, width, 0.5) for key in ("value", "slope", "neighbor", "gate")
        }
        for prefix, size in (("block", width), ("row", ROW_WIDTH)):
            layer[f"{prefix}_mlp_gate"] = draw_dense(size, 2 * size)
            layer[f"{prefix}_mlp_input"] = draw_dense(size, 2 * size)
            layer[f"{prefix}_mlp_output"] = draw_dense(2 * size, size, 0.2)
        weights |= {f"{name}.{key}": values for key, values in layer.items()}
    return {name: values.astype(np.float32) for name, values in weights.items()}
