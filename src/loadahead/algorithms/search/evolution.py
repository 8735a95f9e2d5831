"""Differential evolution as in Yuan et al.: DE/best/1 with a random scale factor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.random import Generator

from loadahead.algorithms.search.problem import Optimizer, Problem
from loadahead.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class DifferentialEvolution(Optimizer):
    """Each member is crossed with the mutant `best + R (a - b)`, and replaced unless it is better.

    `a` and `b` are two other members, and R is uniform on (0, 1).

    Attributes:
        crossover: The probability that a coordinate comes from the mutant. One always does.
    """

    crossover: float = 1.0

    @override
    def iterate_rounds(
        self, problem: Problem, points: Floats, values: Floats, rng: Generator
    ) -> Iterator[None]:
        members = np.arange(self.size)
        while True:
            # Two distinct nonzero index offsets for each member.
            offsets = 1 + rng.random((self.size, self.size - 1)).argsort(axis=1)[:, :2]
            donor_a, donor_b = points[(members + offsets.T) % self.size]
            mutants = points[values.argmin()] + rng.random((self.size, 1)) * (donor_a - donor_b)
            crossover_mask = rng.random(points.shape) < self.crossover
            crossover_mask[members, rng.integers(points.shape[1], size=self.size)] = True
            candidates = problem.enforce_bounds(np.where(crossover_mask, mutants, points), rng)
            candidate_values = problem.objective(candidates)
            is_accepted = candidate_values <= values
            points[is_accepted] = candidates[is_accepted]
            values[is_accepted] = candidate_values[is_accepted]
            yield
