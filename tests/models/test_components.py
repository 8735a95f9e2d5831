"""Unit tests of the components that the models share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadahead.models.ensemble.combination import (
    EnsembleForecast,
    add_weighted_member,
    combine_predictions,
)
from loadahead.models.ensemble.temporal_disaggregation import build_interpolation_matrix
from loadahead.models.features.feature_groups import FeatureGroups
from loadahead.models.features.target_transform import TargetTransform


@given(st.lists(st.integers(1, 12), min_size=1, max_size=20))
def test_interpolation_preserves_block_means(widths):
    edges, means = np.cumsum([3, *widths]), np.random.default_rng(0).normal(size=len(widths))
    blocks = np.split(means @ build_interpolation_matrix(edges), edges[1:-1] - 3)
    np.testing.assert_allclose([block.mean() for block in blocks], means, atol=1e-9)


def test_combination_starts_with_equal_weights_and_follows_the_more_accurate_member():
    targets = np.zeros((200, 3))
    accurate_at_first = np.where(np.arange(200) < 60, 0.1, 1)[:, None] + targets
    accurate_later = accurate_at_first - 1.1
    combined = combine_predictions([accurate_at_first, accurate_later], targets, lag_days=2)[:, 0]
    np.testing.assert_allclose(combined[[0, 1, 59, 199]], [-0.45, -0.45, 0.1, -0.1], atol=0.01)


@given(st.floats(-1e6, 1e6), st.sampled_from([None, 50.0]))
def test_target_transform_round_trips_any_load(load, log_range):
    transform = TargetTransform(40.0, log_range)
    np.testing.assert_allclose(
        transform.inverse_transform(transform.transform(np.array([load]))), load, atol=1e-9
    )


def test_target_transform_is_logarithmic_in_the_training_range_and_linear_above_it():
    transform = TargetTransform.from_load(np.linspace(100, 400))
    np.testing.assert_allclose(np.diff(transform.transform(np.array([100.0, 200, 400]))), np.log(2))
    np.testing.assert_allclose(np.diff(transform.inverse_transform(np.array([20.0, 21, 22]))), 800)


def test_added_member_with_independent_errors_reduces_mae():
    ensemble, noise = np.random.default_rng(0).normal(size=(2, 400, 24))
    targets = np.zeros_like(ensemble)

    def compute_combined_mae(predictions):
        forecast = add_weighted_member(
            EnsembleForecast(ensemble, {}),
            "member",
            predictions,
            targets,
            lag_days=1,
            prior_weight=0.15,
        )
        return np.abs(forecast.targets)[200:].mean()

    ensemble_mae = np.abs(ensemble[200:]).mean()
    optimal_mae = ensemble_mae * 1.3 / np.hypot(1, 1.3)
    assert compute_combined_mae(1.3 * noise) == pytest.approx(optimal_mae, rel=0.03)
    assert compute_combined_mae(ensemble + 3 * noise) == pytest.approx(ensemble_mae, rel=0.01)
    assert compute_combined_mae(np.nan * noise) == ensemble_mae


def test_compressed_feature_group_has_fewer_columns_and_the_same_gram_matrix():
    first, second = np.random.default_rng(0).integers(2, size=(2, 30, 1)).astype(float)
    with_gaps = np.where(second, np.nan, first)
    groups = FeatureGroups({"days": [first, second, first, 0 * first, first + second, with_gaps]})
    original = groups.stack_columns(1)[:, 0]
    compressed = groups.compress_group("days").stack_columns(1)[:, 0]
    assert compressed.shape == (30, 3)
    np.testing.assert_allclose(compressed @ compressed.T, original @ original.T, atol=1e-12)
