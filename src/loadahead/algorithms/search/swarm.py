"""Particle swarm optimization (PSO)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.random import Generator

from loadahead.algorithms.search.problem import Optimizer, Problem
from loadahead.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class ParticleSwarm(Optimizer):
    """Particles start at zero velocity, and accelerate toward their personal and the global best.

        v = inertia v + pull r1 (personal_best - x) + pull r2 (global_best - x);  x = x + v

    r1 and r2 are uniform on (0, 1) in each coordinate. The defaults are the standard constriction
    coefficients, under which the swarm converges.
    """

    inertia: float = 0.7298
    pull: float = 1.49618

    @override
    def iterate_rounds(
        self, problem: Problem, points: Floats, values: Floats, rng: Generator
    ) -> Iterator[None]:
        # `values` holds the objective at `personal_bests`.
        personal_bests, velocities = points.copy(), np.zeros(points.shape)
        while True:
            cognitive, social = self.pull * rng.random((2, *points.shape))
            global_best = personal_bests[values.argmin()]
            velocities *= self.inertia
            velocities += cognitive * (personal_bests - points) + social * (global_best - points)
            points = problem.enforce_bounds(points + velocities, rng)
            current_values = problem.objective(points)
            is_improved = current_values < values
            personal_bests[is_improved] = points[is_improved]
            values[is_improved] = current_values[is_improved]
            yield
