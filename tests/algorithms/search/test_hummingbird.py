import numpy as np
import pytest

from loadahead.algorithms.search import Hummingbirds, Problem
from loadahead.algorithms.search.hummingbird import Population, sample_flight_masks

DIAGONAL = -np.inf


def test_visit_table_matches_hand_calculation():
    population, point = Population(np.zeros((3, 1)), np.array([5.0, 3.0, 4.0])), np.ones(1)
    assert population.select_target(0) == 1  # The lower value breaks the tie.

    population.record_flight(0, point, 9, target=1)  # guided, with no improvement
    assert population.visit_table.tolist() == [[DIAGONAL, 0, 1], [0, DIAGONAL, 0], [0, 0, DIAGONAL]]
    assert (population.select_target(0), population.values[0]) == (2, 5)

    population.record_flight(1, point, 2)  # territorial, with an improvement
    assert population.visit_table.tolist() == [[DIAGONAL, 2, 1], [1, DIAGONAL, 1], [0, 1, DIAGONAL]]

    population.record_flight(2, point, 1, target=1)  # guided, with an improvement
    assert population.visit_table.tolist() == [[DIAGONAL, 2, 3], [1, DIAGONAL, 2], [1, 0, DIAGONAL]]

    population.migrate_worst(point, 99)  # The worst bird moves even to a higher value.
    assert population.visit_table.tolist() == [[DIAGONAL, 3, 4], [3, DIAGONAL, 2], [2, 0, DIAGONAL]]
    assert population.values.tolist() == [99, 2, 1]


def test_three_flight_types_are_equally_probable():
    masks = sample_flight_masks(30_000, 5, np.random.default_rng(0))
    frequencies = np.bincount(masks.sum(axis=1)) / len(masks)
    np.testing.assert_allclose(frequencies, [0, 1 / 3, 1 / 9, 1 / 9, 1 / 9, 1 / 3], atol=0.01)
    np.testing.assert_allclose(masks.mean(axis=0), 0.6, atol=0.01)
    assert set(sample_flight_masks(99, 2, np.random.default_rng(0)).sum(axis=1)) == {1, 2}


@pytest.mark.parametrize(("rounds", "expected_evaluations"), [(9, 50), (10, 56), (25, 132)])
def test_migration_period_is_twice_the_population_size(rounds, expected_evaluations):
    problem = Problem(lambda points: points.sum(axis=1), np.zeros(2), np.ones(2))
    assert Hummingbirds(size=5, rounds=rounds).minimise(problem).evaluations == expected_evaluations


def test_batched_flights_match_sequential_evaluation():
    def compute_objective(points):
        return np.square(points - 0.3).sum(axis=1)

    problem = Problem(compute_objective, -np.ones(4), np.ones(4), confined=False)
    rng = np.random.default_rng(1)
    points = problem.sample_points(6, rng)
    population = Population(points, compute_objective(points))
    for _ in range(11):
        steps = rng.normal(size=(6, 1)) * sample_flight_masks(6, 4, rng)
        is_guided = rng.random(6) < 0.5
        for bird, (point, step) in enumerate(zip(points, steps, strict=True)):
            if is_guided[bird]:
                target = population.select_target(bird)
                candidate = points[target] + step * (point - points[target])
            else:
                target, candidate = None, point + step * point
            population.record_flight(bird, candidate, compute_objective(candidate[None])[0], target)
    result = Hummingbirds(size=6, rounds=11).minimise(problem, seed=1)
    np.testing.assert_allclose(result.point, points[population.values.argmin()])
