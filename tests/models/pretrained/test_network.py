"""The array code of the pretrained network, against plain loops and against JAX."""

from functools import partial

import jax
import numpy as np
import pytest
from helpers import make_load_table
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import loadahead as la
from loadahead.models.features.covariate_statistics import fit_covariate_statistics
from loadahead.models.features.lead_segments import LeadSegment
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.pretrained.inference import WEIGHTS_PATH, load_weights
from loadahead.models.pretrained.matrix_inputs import build_network_inputs
from loadahead.models.pretrained.network import layers
from loadahead.models.pretrained.network.anomalies import (
    DAY_TYPE_SIMILARITY,
    RIDGE_PENALTY,
    SLOW_REGRESSION_DAYS,
    compute_profile,
    fit_weather_responses,
)
from loadahead.models.pretrained.network.backend import NUMPY_BACKEND, accumulate_rows
from loadahead.models.pretrained.network.features import build_features
from loadahead.models.pretrained.network.forward import run_network
from loadahead.models.pretrained.network.gaussian_process import predict_rows
from loadahead.models.pretrained.weather_channels import assign_channels
from training.jax_backend import JAX_BACKEND


def make_inputs(days=60, start_lead=0, stop_lead=8):
    """Make the inputs of half-hourly load with gaps, over Christmas, from origins at 10:00."""
    table = make_load_table("2023-11-20", days, "30min", country="DE")
    table.loc[[*range(700, 790), 1203], "load"] = np.nan
    history = la.read(table, country="DE")
    series = ScaledSeries.from_history(history.slice_as_of(history.as_of), 1000)
    segment = LeadSegment(20, start_lead, stop_lead, 0, frozenset())
    matrix = OriginLeadMatrix(series, segment, series.fitted_slot // series.slots - 1)
    return build_network_inputs(matrix, assign_channels(series, fit_covariate_statistics(series)))


def predict_quantiles(backend, inputs):
    features = build_features(backend.xp, inputs)
    targets = run_network(backend, load_weights(), inputs, features).quantiles
    return features.baseline[..., None] + features.scale[..., None] * targets


@given(row_count=st.integers(1, 40), lag=st.integers(1, 9), seed=st.integers(0, 99))
def test_gaussian_process_equals_one_regression_for_each_row(row_count, lag, seed):
    rng = np.random.default_rng(seed)
    points, targets = rng.normal(size=(row_count, 3)), rng.normal(size=row_count)
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(-1)) + points @ points.T
    noise = rng.uniform(0.05, 2, row_count)
    is_known = np.tril(np.ones_like(kernel), -lag)
    expected = []
    for row in range(row_count):
        known = slice(max(row - lag + 1, 0))
        gains = np.linalg.solve(kernel[known, known] + np.diag(noise[known]), kernel[known, row])
        expected.append([gains @ targets[known], kernel[row, row] - gains @ kernel[known, row]])
    actual = predict_rows(NUMPY_BACKEND, kernel, noise, targets, is_known)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@given(row_count=st.integers(1, 150), time_constant=st.floats(0.5, 300))
def test_accumulated_rows_equal_the_recurrence(row_count, time_constant):
    values = np.random.default_rng(row_count).normal(size=(row_count, 2, 3))
    expected = values.copy()
    for row in range(1, row_count):
        expected[row] += np.exp(-1 / time_constant) * expected[row - 1]
    np.testing.assert_allclose(accumulate_rows(np, values, time_constant), expected, atol=1e-4)


def test_profile_is_the_weighted_mean_of_known_days():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(50, 1, 1)), rng.random((50, 1))
    day_types = rng.integers(4, size=50)
    profile = compute_profile(np, values, weights, day_types[:, None], 9, lag=3)
    assert profile.exists[:, 0].tolist() == [0] * 3 + [1] * 47
    classes = np.minimum(day_types, 2)
    for row in range(3, 50):
        known = np.arange(row - 2)
        similarity = DAY_TYPE_SIMILARITY[classes[row], classes[known]] * np.exp(known / 9)
        expected = np.average(values[known, 0, 0], weights=similarity * weights[known, 0])
        assert profile.values[row, 0, 0] == pytest.approx(expected, abs=1e-5)


def test_slow_weather_response_is_a_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    terms, loads, weights = (
        rng.normal(size=(40, 24, 3)),
        rng.normal(size=(40, 24)),
        rng.random((40, 24)),
    )
    decayed = weights[:35] * np.exp((np.arange(35)[:, None] - 34) / SLOW_REGRESSION_DAYS)
    ridge = Ridge(RIDGE_PENALTY, fit_intercept=False)
    ridge.fit(terms[:35].reshape(-1, 3), loads[:35].ravel(), decayed.ravel())
    actual = fit_weather_responses(np, terms, loads, weights)[34, :, 0]
    np.testing.assert_allclose(actual, ridge.coef_, atol=1e-6)


def test_numpy_and_jax_give_the_same_quantiles():
    inputs = make_inputs()
    expected = predict_quantiles(NUMPY_BACKEND, inputs)
    assert expected.dtype == np.float32
    actual = jax.jit(partial(predict_quantiles, JAX_BACKEND))(inputs)
    np.testing.assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize(("start_lead", "stop_lead"), [(0, 8), (48, 60), (316, 336)])
def test_row_is_independent_of_later_rows_and_of_targets_that_it_cannot_know(start_lead, stop_lead):
    inputs, row = make_inputs(60, start_lead, stop_lead), 45
    rng = np.random.default_rng(0)

    def corrupt_from(values, first_row, axis=0):
        corrupted = np.moveaxis(values.copy(), axis, 0)
        corrupted[first_row:] += rng.normal(0, 5, corrupted[first_row:].shape)
        return np.moveaxis(corrupted, 0, axis)

    first_unknown_row = row - int(inputs.lag_days) + 1
    corrupted = inputs._replace(
        block_loads=corrupt_from(inputs.block_loads, first_unknown_row),
        past_loads=corrupt_from(inputs.past_loads, row + 1),
        latest_loads=corrupt_from(inputs.latest_loads, row + 1),
        past_weather=corrupt_from(inputs.past_weather, row + 1, axis=1),
        target_weather=corrupt_from(inputs.target_weather, row + 1, axis=1),
    )
    corrupted.block_loads[row] = np.nan
    expected, actual = (predict_quantiles(NUMPY_BACKEND, item) for item in (inputs, corrupted))
    np.testing.assert_array_equal(actual[: row + 1], expected[: row + 1])
    assert (actual[row + 1] != expected[row + 1]).all()


def test_attention_is_independent_of_the_chunk_size(monkeypatch):
    inputs = make_inputs()
    expected = predict_quantiles(NUMPY_BACKEND, inputs)
    monkeypatch.setattr(layers, "ATTENTION_CHUNK_SIZE", 7)
    np.testing.assert_allclose(predict_quantiles(NUMPY_BACKEND, inputs), expected, atol=1e-5)


def test_packaged_weights_take_at_most_five_megabytes():
    assert WEIGHTS_PATH.stat().st_size <= 5_000_000
