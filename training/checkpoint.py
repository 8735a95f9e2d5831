"""The state of a training run, its checkpoint file, and the export of its weights."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from safetensors.numpy import load_file, save_file

from loadahead.models.pretrained.network.layers import Weights


class TrainingState(NamedTuple):
    """Everything that a run needs to resume. `averaged_weights` are the ones to export."""

    step: Any
    weights: Weights
    averaged_weights: Weights
    optimizer_state: Any


def save_checkpoint(state: TrainingState, path: Path) -> None:
    """Replace the file at `path` atomically."""
    arrays = {str(index): np.asarray(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
    temporary_path = path.with_suffix(".partial")
    save_file(arrays, temporary_path)
    temporary_path.replace(path)


def load_checkpoint(initial_state: TrainingState, path: Path) -> TrainingState:
    """Return the state in `path`, which has the structure of `initial_state`."""
    arrays = load_file(path)
    leaves, structure = jax.tree.flatten(initial_state)
    return jax.tree.unflatten(
        structure, [arrays[str(index)].reshape(np.shape(leaf)) for index, leaf in enumerate(leaves)]
    )


def export_weights(state: TrainingState, path: Path) -> None:
    """Write the averaged weights in float16, as the package holds them."""
    arrays = {
        name: np.asarray(values, np.float16) for name, values in state.averaged_weights.items()
    }
    save_file(arrays, path, metadata={"steps": str(int(state.step))})
