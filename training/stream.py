"""An endless, reproducible stream of training series, simulated by worker processes."""

import multiprocessing
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from training.corpus import Corpus
from training.simulator.series import TrainingSeries, simulate_series

PENDING_GROUPS_PER_WORKER = 3

_load_corpus = cache(Corpus.load)


def stream_series(
    corpus_path: Path, day_count: int, group_size: int, seed: int, first_group: int
) -> Generator[TrainingSeries]:
    """Yield the groups from number `first_group` on. Each has `group_size` series along axis 0."""
    worker_count = max((os.cpu_count() or 1) - 2, 1)
    # JAX's threads make a fork unsafe.
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn")) as pool:
        pending: deque[Future[TrainingSeries]] = deque()
        for group in count(first_group):
            seeds = [(seed, group, index) for index in range(group_size)]
            pending.append(pool.submit(_simulate_group, corpus_path, day_count, seeds))
            if len(pending) > PENDING_GROUPS_PER_WORKER * worker_count:
                yield pending.popleft().result()


def _simulate_group(
    corpus_path: Path, day_count: int, seeds: list[tuple[int, int, int]]
) -> TrainingSeries:
    corpus = _load_corpus(corpus_path)
    series = [simulate_series(corpus, day_count, seed) for seed in seeds]
    return TrainingSeries(*map(np.stack, zip(*series, strict=True)))
