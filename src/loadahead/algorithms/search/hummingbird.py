"""The Artificial Hummingbird Algorithm (AHA; Zhao, Wang and Mirjalili, 2022).

The paper's terms are used: a *bird* is a member of the population, and its *food source* is its
current point.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import override

import numpy as np
from numpy.random import Generator

from loadahead.algorithms.search.problem import Optimizer, Problem
from loadahead.arrays import Bools, Floats

GUIDED_FLIGHT_PROBABILITY = 0.5


class Population:
    """The mutable state of a search.

    Attributes:
        points: Each bird's food source, (birds, dimensions).
        values: The objective at each source, (birds,).
        visit_table: Entry (i, j) is the priority of source j for bird i, which grows with each
            flight that does not visit it. The diagonal is -inf.
    """

    def __init__(self, points: Floats, values: Floats) -> None:
        self.points, self.values = points, values
        self.visit_table = np.where(np.eye(len(points)), -np.inf, 0)

    def select_target(self, bird: int) -> int:
        """Return the source of highest priority for `bird`. The lowest value breaks a tie."""
        candidates = np.flatnonzero(self.visit_table[bird] == self.visit_table[bird].max())
        return int(candidates[self.values[candidates].argmin()])

    def record_flight(
        self, bird: int, point: Floats, value: float, target: int | None = None
    ) -> None:
        """Update the visit table, and move `bird` to `point` if `value` is an improvement.

        `target` is the source of a guided flight, or None for a territorial flight.
        """
        self.visit_table[bird] += 1
        if target is not None:
            self.visit_table[bird, target] = 0
        if value < self.values[bird]:
            self._replace_source(bird, point, value)

    def migrate_worst(self, point: Floats, value: float) -> None:
        """Move the bird with the highest value to `point`, even if `value` is higher."""
        bird = int(self.values.argmax())
        self.visit_table[bird] += 1
        self._replace_source(bird, point, value)

    def _replace_source(self, bird: int, point: Floats, value: float) -> None:
        """Move `bird` to `point`, and give that source top priority for every other bird."""
        self.points[bird], self.values[bird] = point, value
        self.visit_table[:, bird] = self.visit_table.max(axis=1) + 1
        self.visit_table[bird, bird] = -np.inf


def sample_flight_masks(bird_count: int, dimension_count: int, rng: Generator) -> Bools:
    """Draw the coordinates along which each bird moves, (birds, dimensions).

    With equal probability a flight is axial (one coordinate), diagonal (several) or omnidirectional
    (all).
    """
    diagonal_counts = (
        rng.integers(2, dimension_count, bird_count) if dimension_count > 2 else dimension_count
    )
    counts = np.choose(rng.integers(3, size=bird_count), [1, diagonal_counts, dimension_count])
    return rng.random((bird_count, dimension_count)).argsort(axis=1) < counts[:, None]


@dataclass(frozen=True, kw_only=True)
class Hummingbirds(Optimizer):
    """In each round every bird, in sequence, makes a guided or a territorial flight.

    For a normal step `a` on the flight's coordinates, a bird at `x` tries `target + a (x - target)`
    if guided, and otherwise `x (1 + a)`. Every `2 * size` rounds the worst bird migrates to a
    random point.

    The territorial step is proportional to `x`, which biases the search toward the origin. Evaluate
    the algorithm on problems whose optimum is elsewhere.
    """

    @override
    def iterate_rounds(
        self, problem: Problem, points: Floats, values: Floats, rng: Generator
    ) -> Iterator[None]:
        population = Population(points, values)
        for round_number in count(1):
            step_sizes = rng.normal(size=(self.size, 1))
            steps = step_sizes * sample_flight_masks(self.size, len(problem.low), rng)
            is_guided = rng.random(self.size) < GUIDED_FLIGHT_PROBABILITY
            # A territorial flight does not depend on the other birds, so it is evaluated in one
            # batch with the flight before it. The result equals that of sequential evaluation.
            for birds in np.split(np.arange(self.size), 1 + np.flatnonzero(is_guided[1:])):
                candidates, first = points[birds] * (1 + steps[birds]), int(birds[0])
                target = population.select_target(first) if is_guided[first] else None
                if target is not None:
                    candidates[0] = points[target] + steps[first] * (points[first] - points[target])
                candidates = problem.enforce_bounds(candidates, rng)
                candidate_values = problem.objective(candidates)
                for bird, point, value in zip(
                    birds.tolist(), candidates, candidate_values, strict=True
                ):
                    population.record_flight(bird, point, value, target if bird == first else None)
            if round_number % (2 * self.size) == 0:
                destination = problem.sample_points(1, rng)
                population.migrate_worst(destination[0], problem.objective(destination)[0])
            yield
