import numpy as np
import pytest

from loadahead.algorithms.search import (
    DifferentialEvolution,
    Hummingbirds,
    ParticleSwarm,
    Problem,
    RandomSearch,
)

parametrize_optimizers = pytest.mark.parametrize(
    "optimizer_class", [DifferentialEvolution, Hummingbirds, ParticleSwarm]
)


def compute_sphere(points):
    return np.square(points).sum(axis=1)


def compute_rastrigin(points):
    return (points**2 + 10 * (1 - np.cos(2 * np.pi * points))).sum(axis=1)


def compute_rosenbrock(points):
    current, following = points[:, :-1], points[:, 1:]
    return (100 * (following - current**2) ** 2 + (current - 1) ** 2).sum(axis=1)


def build_problem(function, bound, dimension_count, is_shifted=True, **options):
    """Minimize `function` on [-bound, bound]. `is_shifted` moves its optimum off the origin."""
    shift = np.linspace(-bound / 2, bound / 2, dimension_count) if is_shifted else 0
    high = np.full(dimension_count, float(bound))
    return Problem(lambda points: function(points - shift), -high, high, **options)


@parametrize_optimizers
@pytest.mark.parametrize(
    ("function", "bound"),
    [(compute_sphere, 100), (compute_rastrigin, 5.12), (compute_rosenbrock, 30)],
)
def test_optimizer_outperforms_random_search_on_shifted_optimum(optimizer_class, function, bound):
    problem = build_problem(function, bound, 6)

    def compute_median_value(optimizer):
        return np.median([optimizer.minimise(problem, seed).value for seed in range(9)])

    baseline = compute_median_value(RandomSearch(rounds=60))
    assert compute_median_value(optimizer_class(rounds=60)) < 0.7 * baseline


@pytest.mark.parametrize(
    ("function", "bound", "is_shifted", "max_value"),
    [
        (compute_sphere, 100, False, 1e-200),
        (compute_sphere, 100, True, 0.5),
        (compute_rastrigin, 5.12, True, 70),
    ],
)
def test_aha_attains_reference_values_in_30_dimensions(function, bound, is_shifted, max_value):
    problem = build_problem(function, bound, 30, is_shifted)
    assert Hummingbirds(rounds=1000).minimise(problem).value < max_value


@parametrize_optimizers
def test_optimizer_returns_best_evaluated_point_and_stays_within_bounds(optimizer_class):
    batches = []

    def evaluate_with_nan_region(points):
        batches.append(points.copy())
        return np.where(points[:, 0] > 0.5, np.nan, compute_sphere(points + 2))

    problem = Problem(evaluate_with_nan_region, -np.ones(3), np.ones(3))
    result = optimizer_class(size=6, rounds=30).minimise(problem)
    points = np.vstack(batches)
    assert result.evaluations == len(points)
    assert np.abs(points).max() <= 1
    assert result.value == np.nanmin(evaluate_with_nan_region(points))
    assert result.value == evaluate_with_nan_region(result.point[None])[0]
    assert (np.diff(result.trace) <= 0).all()


@parametrize_optimizers
def test_unconfined_search_keeps_start_outside_bounds_and_stops_when_stalled(optimizer_class):
    start, high = np.array([[7.0, 7.0]]), np.ones(2)
    problem = Problem(lambda points: compute_sphere(points - 7), -high, high, start, confined=False)
    result = optimizer_class(tolerance=4e-7).minimise(problem)
    assert (result.value, len(result.trace)) == (0, 1 + 5)


def test_differential_evolution_with_zero_crossover_mutates_one_coordinate():
    batches = []

    def record_points(points):
        batches.append(points)
        return compute_sphere(points)

    problem = build_problem(record_points, 1, 5, confined=False)
    DifferentialEvolution(rounds=1, crossover=0).minimise(problem)
    assert ((batches[0] != batches[1]).sum(axis=1) == 1).all()
