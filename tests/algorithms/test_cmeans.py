from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_iris, make_blobs
from sklearn.preprocessing import minmax_scale

from loadahead.algorithms.agreement import agreement
from loadahead.algorithms.cmeans import cmeans
from loadahead.algorithms.kernels import Kernel

IRIS, SPECIES = load_iris(return_X_y=True)
SCALED_IRIS = minmax_scale(IRIS)


@pytest.mark.parametrize(
    ("fuzziness", "expected_objective", "expected_indices"),
    [
        (2, 60.5057, {"ACC": 134 / 150, "RI": 0.8797, "ARI": 0.7294, "NMI": 0.7496}),
        (1.08, 78.7577, {"ARI": 0.7302, "NMI": 0.7582}),
    ],
)
def test_fcm_on_iris_matches_reference_values(fuzziness, expected_objective, expected_indices):
    clustering = cmeans(IRIS, 3, [Kernel()], fuzziness=fuzziness)
    assert clustering.objective == pytest.approx(expected_objective, abs=1e-3)
    indices = agreement(SPECIES, clustering.labels(IRIS))
    actual = {name: indices[name] for name in expected_indices}
    assert actual == pytest.approx(expected_indices, abs=1e-4)


def test_memberships_of_new_points_match_fcm_formula():
    clustering = cmeans(IRIS, 3, [Kernel()], fuzziness=2)
    points, centers = IRIS[::10] + 0.3, clustering.shares.T @ IRIS
    inverse_distances = 1 / np.square(points[:, None] - centers).sum(axis=2)
    expected = inverse_distances / inverse_distances.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(clustering.memberships(points), expected)


def test_kernel_weights_minimize_objective():
    clustering = cmeans(SCALED_IRIS, tolerance=1e-9)
    powers = clustering.memberships(SCALED_IRIS) ** clustering.fuzziness

    def compute_objective(first_weight):
        pairs = zip((first_weight, 1 - first_weight), clustering.kernels, strict=True)
        gram = sum(weight**2 * kernel(SCALED_IRIS, SCALED_IRIS) for weight, kernel in pairs)
        offsets = np.eye(len(SCALED_IRIS))[:, None] - clustering.shares.T
        return (powers * np.einsum("icj,jl,icl->ic", offsets, gram, offsets, optimize=True)).sum()

    optimum = minimize_scalar(compute_objective, bounds=(0, 1))
    assert clustering.weights == pytest.approx([optimum.x, 1 - optimum.x], abs=1e-4)
    assert clustering.objective == pytest.approx(optimum.fun)
    assert clustering.mixture.sum() == pytest.approx(1)
    assert 0.1 < clustering.mixture[1] < 0.9


@given(seed=st.integers(0, 999), cluster_count=st.integers(2, 6), copy_count=st.integers(1, 3))
def test_objective_never_increases_with_duplicate_samples(seed, cluster_count, copy_count):
    samples = np.repeat(np.random.default_rng(seed).random((7, 2)), copy_count, axis=0)
    clustering = cmeans(samples, cluster_count, starts=1, seed=seed)
    assert (np.diff(clustering.trace) < 1e-9).all()
    np.testing.assert_allclose(clustering.memberships(samples).sum(axis=1), 1)


@pytest.mark.parametrize("cluster_count", [2, 3, 5])
def test_automatic_count_recovers_separated_clusters(cluster_count):
    centers = 10 * np.eye(5)[:cluster_count]
    samples, true_labels = make_blobs(60, centers=centers, cluster_std=0.5, random_state=0)
    assert agreement(true_labels, cmeans(samples, None).labels(samples))["ARI"] == 1


def test_gaussian_kernel_is_degenerate_unless_sigma_is_its_floor():
    kernels = [Kernel.gaussian(SCALED_IRIS, reading=name) for name in ("floor", "width", "rate")]
    floor_kernel = kernels[0]
    assert floor_kernel(SCALED_IRIS, SCALED_IRIS).min() == pytest.approx(0.005)
    assert [kernel.is_degenerate(SCALED_IRIS) for kernel in kernels] == [False, True, True]
    assert floor_kernel.normalised(SCALED_IRIS).compute_variance(SCALED_IRIS) == pytest.approx(1)


def test_cmeans_drops_kernel_with_zero_variance():
    constant_kernel = replace(Kernel.gaussian(IRIS), width=np.inf)
    assert cmeans(IRIS, 3, [constant_kernel, Kernel()]).kernels == (Kernel(),)


def test_cmeans_rejects_fewer_distinct_samples_than_clusters():
    with pytest.raises(ValueError, match="2 distinct samples cannot form 3 clusters"):
        cmeans(np.repeat([[0.0], [1.0]], 9, axis=0))
