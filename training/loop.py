"""The training loop."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loadahead.models.pretrained.network.features import Features, build_features
from loadahead.models.pretrained.network.inputs import NetworkInputs
from loadahead.models.pretrained.network.layers import Weights
from training.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from training.examples import MARGIN_DAYS, ExampleShape, sample_example
from training.initialization import initialize_weights
from training.objective import compute_batch_loss, create_optimizer
from training.simulator.series import TrainingSeries
from training.stream import stream_series

WARMUP_STEPS = 150
# The learning rate falls linearly over this last fraction of the steps.
DECAY_FRACTION = 0.6
AVERAGING_STEPS = 300
CHECKPOINT_INTERVAL_SECONDS = 30


@dataclass(frozen=True)
class Recipe:
    """The settings of a run.

    Attributes:
        step_count: The number of optimizer steps.
        shapes: The steps cycle through these batch shapes.
        buffer_size: The number of series that examples are cut from.
        group_size: The number of them that each step replaces.
        learning_rate: The maximum learning rate.
        seed: The seed of the weights, the series and the examples.
    """

    step_count: int
    shapes: tuple[ExampleShape, ...]
    buffer_size: int
    group_size: int
    learning_rate: float
    seed: int

    def compute_learning_rate(self, step: int) -> float:
        decay = (1 - step / self.step_count) / DECAY_FRACTION + 0.01
        return self.learning_rate * min((step + 1) / WARMUP_STEPS, 1, decay)


def train_network(
    recipe: Recipe, corpus_path: Path, checkpoint_path: Path, timeout_seconds: float
) -> TrainingState:
    """Train until `recipe.step_count` or the timeout, resuming from `checkpoint_path` if it exists.

    The data of each step depend only on its number, so a resumed run continues exactly.
    """
    deadline = time.monotonic() + timeout_seconds
    day_count = max(shape.row_count for shape in recipe.shapes) + MARGIN_DAYS
    with closing(
        stream_series(corpus_path, day_count, recipe.group_size, recipe.seed, 0)
    ) as groups:
        buffer = jax.tree.map(
            lambda values: jnp.zeros((recipe.buffer_size, *values.shape[1:]), values.dtype),
            next(groups),
        )
    key = jax.random.key(recipe.seed)
    batches = {
        shape: jax.eval_shape(partial(_sample_batch, shape), key, 0, buffer)
        for shape in recipe.shapes
    }
    weights = initialize_weights(batches[recipe.shapes[0]][1], recipe.seed)
    state = TrainingState(np.int32(0), weights, weights, create_optimizer().init(weights))
    if checkpoint_path.exists():
        state = load_checkpoint(state, checkpoint_path)
    first_step, group_count = int(state.step), recipe.buffer_size // recipe.group_size

    with (
        ThreadPoolExecutor(2 * len(batches) + 1) as compiler,
        closing(
            stream_series(corpus_path, day_count, recipe.group_size, recipe.seed, first_step)
        ) as groups,
    ):
        samplers, differentiators = {}, {}
        for shape, batch in batches.items():
            samplers[shape] = compiler.submit(
                jax.jit(partial(_sample_batch, shape)).lower(key, 0, buffer).compile
            )
            lowered = jax.jit(jax.value_and_grad(compute_batch_loss)).lower(weights, *batch)
            differentiators[shape] = compiler.submit(lowered.compile)
        updater = compiler.submit(jax.jit(_apply_gradients).lower(state, weights, 0.0).compile)
        for group in range(first_step, first_step + group_count - 1):
            buffer = _insert_group(buffer, next(groups), group % group_count)

        losses: list[Array] = []
        reported_at = time.monotonic()
        for step in range(first_step, recipe.step_count):
            buffer = _insert_group(buffer, next(groups), (step - 1) % group_count)
            shape = recipe.shapes[step % len(recipe.shapes)]
            batch = samplers[shape].result()(key, step, buffer)
            loss, gradients = differentiators[shape].result()(state.weights, *batch)
            state = updater.result()(state, gradients, recipe.compute_learning_rate(step))
            losses.append(loss)
            # The device runs at most two steps behind, which bounds its memory.
            losses[max(len(losses) - 3, 0)].block_until_ready()
            if (now := time.monotonic()) > deadline:
                break
            if now > reported_at + CHECKPOINT_INTERVAL_SECONDS:
                values = np.array(jax.device_get(losses))
                skipped_count = int(state.optimizer_state.total_notfinite)
                print(
                    f"step {step + 1}: loss {np.nanmean(values):.4f}, {skipped_count} skipped",
                    flush=True,
                )
                save_checkpoint(state, checkpoint_path)
                losses, reported_at = [], now
    save_checkpoint(state, checkpoint_path)
    return state


def _sample_batch(
    shape: ExampleShape, key: Array, step: int, buffer: TrainingSeries
) -> tuple[NetworkInputs, Features]:
    keys = jax.random.split(jax.random.fold_in(key, step), shape.example_count)
    inputs = jax.vmap(lambda key: sample_example(key, buffer, shape.row_count, shape.block_count))(
        keys
    )
    with jax.default_matmul_precision("highest"):
        return inputs, jax.vmap(partial(build_features, jnp))(inputs)


@partial(jax.jit, donate_argnums=0)
def _insert_group(buffer: TrainingSeries, group: TrainingSeries, index: int) -> TrainingSeries:
    def insert_values(all_values: Array, values: Array) -> Array:
        return jax.lax.dynamic_update_slice_in_dim(all_values, values, index * len(values), 0)

    return jax.tree.map(insert_values, buffer, group)


def _apply_gradients(
    state: TrainingState, gradients: Weights, learning_rate: float
) -> TrainingState:
    updates, optimizer_state = create_optimizer().update(
        gradients, state.optimizer_state, state.weights
    )
    weights = jax.tree.map(
        lambda value, update: value + learning_rate * update, state.weights, updates
    )
    share = 1 / jnp.minimum(1 + state.step / 8, AVERAGING_STEPS)
    averaged_weights = optax.incremental_update(weights, state.averaged_weights, share)
    return TrainingState(state.step + 1, weights, averaged_weights, optimizer_state)
