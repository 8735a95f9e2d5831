"""Prepare the corpus, train the network and export its weights.

python -m training WORK_DIRECTORY --data DATA_DIRECTORY

WORK_DIRECTORY receives corpus.npz, checkpoint.safetensors and weights.safetensors. The same command
resumes a run that was interrupted.
"""

import argparse
import math
from pathlib import Path

DEFAULT_SHAPES = "14x40x6,4x160x4,14x40x6,2x768x3"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument(
        "--data", type=Path, help="the source tables; needed until corpus.npz exists"
    )
    parser.add_argument("--steps", type=int, default=5600)
    parser.add_argument("--timeout", type=float, default=math.inf, help="in seconds")
    parser.add_argument(
        "--shapes", default=DEFAULT_SHAPES, help="EXAMPLESxROWSxBLOCKS of each batch"
    )
    parser.add_argument("--buffer-size", type=int, default=192, help="the series held in memory")
    parser.add_argument("--group-size", type=int, default=1, help="the new series of each step")
    parser.add_argument("--learning-rate", type=float, default=2.5e-3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    directory: Path = arguments.work_directory
    corpus_path = directory / "corpus.npz"
    if not corpus_path.exists():
        if not arguments.data:
            parser.error(f"{corpus_path} does not exist, so --data is required")
        # Only preparation needs the product's Python version.
        from training.prepare import prepare_corpus

        directory.mkdir(parents=True, exist_ok=True)
        prepare_corpus(arguments.data).save(corpus_path)

    # The simulator's worker processes import this module, and must not initialize JAX.
    from training.checkpoint import export_weights
    from training.examples import ExampleShape
    from training.loop import Recipe, train_network

    shapes = tuple(ExampleShape(*map(int, text.split("x"))) for text in arguments.shapes.split(","))
    recipe = Recipe(
        arguments.steps,
        shapes,
        arguments.buffer_size,
        arguments.group_size,
        arguments.learning_rate,
        arguments.seed,
    )
    state = train_network(
        recipe, corpus_path, directory / "checkpoint.safetensors", arguments.timeout
    )
    export_weights(state, directory / "weights.safetensors")
    print(f"Exported the weights after {int(state.step)} of {recipe.step_count} steps.")


if __name__ == "__main__":
    main()
