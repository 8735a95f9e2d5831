"""The problem definition, main loop and result type of all optimizers, and random search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import override

import numpy as np
from numpy.random import Generator

from loadahead.arrays import Floats

type Objective = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Problem:
    """A minimization problem.

    Attributes:
        objective: Maps (points, dimensions) to (points,). NaN counts as infinity.
        low: The lower bounds, (dimensions,).
        high: The upper bounds, (dimensions,).
        start: The first members of the initial population, (points, dimensions). The others are
            drawn uniformly within the bounds.
        confined: Whether the bounds also apply after the initial population.
    """

    objective: Objective
    low: Floats
    high: Floats
    start: Floats | None = None
    confined: bool = True

    def sample_points(self, count: int, rng: Generator) -> Floats:
        """Draw `count` points uniformly within the bounds, (count, dimensions)."""
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def enforce_bounds(self, points: Floats, rng: Generator) -> Floats:
        """Resample the coordinates of `points` that are out of bounds, if `confined`.

        Clipping them would accumulate points on the boundary.
        """
        if not self.confined:
            return points
        is_outside = (points < self.low) | (points > self.high)
        return np.where(is_outside, self.sample_points(len(points), rng), points)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The result of `Optimizer.minimise`.

    Attributes:
        point: The best point evaluated, (dimensions,).
        value: The objective at `point`.
        trace: The best value initially and after each round.
        evaluations: The number of points evaluated.
    """

    point: Floats
    value: float
    trace: Floats
    evaluations: int


@dataclass(frozen=True, kw_only=True)
class Optimizer(ABC):
    """A population-based minimizer.

    Attributes:
        size: The population size, at least 3.
        rounds: The maximum number of rounds (iterations).
        tolerance: A round has stalled if it lowers the best value by less than this. Zero disables
            early stopping.
        patience: Stop after this many consecutive stalled rounds.
    """

    size: int = 50
    rounds: int = 100
    tolerance: float = 0.0
    patience: int = 5

    def __post_init__(self) -> None:
        if self.size < 3:
            raise ValueError(f"The population `size` must be at least 3, not {self.size}.")

    @abstractmethod
    def iterate_rounds(
        self, problem: Problem, points: Floats, values: Floats, rng: Generator
    ) -> Iterator[None]:
        """Search without end, yielding after each round.

        `points`, (size, dimensions), is the initial population, and `values`, (size,), its
        objective. Both may be modified in place.
        """

    def minimise(self, problem: Problem, seed: int = 0) -> SearchResult:
        """Search for the minimum of `problem`, with random numbers from `seed`."""
        rng, tracker = np.random.default_rng(seed), _ObjectiveTracker(problem.objective)
        points = problem.sample_points(self.size, rng)
        if problem.start is not None:
            points[: len(problem.start)] = problem.start
        values = tracker(points)
        trace, stalled_count = [tracker.best_value], 0
        tracked_problem = Problem(tracker, problem.low, problem.high, confined=problem.confined)
        for _ in islice(self.iterate_rounds(tracked_problem, points, values, rng), self.rounds):
            has_stalled = trace[-1] - tracker.best_value < self.tolerance
            stalled_count = stalled_count + 1 if has_stalled else 0
            trace.append(tracker.best_value)
            if stalled_count == self.patience:
                break
        return SearchResult(
            tracker.best_point, tracker.best_value, np.array(trace), tracker.evaluation_count
        )


@dataclass(frozen=True, kw_only=True)
class RandomSearch(Optimizer):
    """The baseline: each round evaluates a new, uniformly drawn population."""

    @override
    def iterate_rounds(
        self, problem: Problem, points: Floats, values: Floats, rng: Generator
    ) -> Iterator[None]:
        while True:
            problem.objective(problem.sample_points(self.size, rng))
            yield


class _ObjectiveTracker:
    """Wraps an objective to map NaN to infinity, count evaluations and store the best point."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.evaluation_count = objective, 0
        self.best_point, self.best_value = np.empty(0), np.inf

    def __call__(self, points: Floats) -> Floats:
        values = np.asarray(self.objective(points), float)
        values = np.where(np.isnan(values), np.inf, values)
        best_index = values.argmin()
        if values[best_index] < self.best_value or not self.evaluation_count:
            self.best_point, self.best_value = points[best_index].copy(), float(values[best_index])
        self.evaluation_count += len(points)
        return values
