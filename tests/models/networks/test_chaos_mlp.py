import numpy as np
import pytest
from helpers import FAST_SETTINGS, compute_nmae, fit_forecaster, make_load_table, mask_load_from

import loadahead as la
from loadahead.models.registry import create_builtin_model

PAPER_SETTINGS = {"split": "last-day", "decay": False, "guard": False}


def create_model(**settings):
    """Create a small network with a refinement of the default length."""
    return create_builtin_model("chaos-mlp", FAST_SETTINGS | {"generations": 100} | settings)


def test_each_search_stage_includes_best_candidate_of_previous_stage():
    search = fit_forecaster(create_builtin_model("chaos-mlp", {}), make_load_table(), "1h").search
    best_shapes = [min(stage, key=stage.get) for stage in search.stages]
    assert [len(stage) for stage in search.stages] == [7 * 8, 8, 4, 5]
    assert all(shape in stage for shape, stage in zip(best_shapes, search.stages[1:], strict=False))
    assert search.shape == best_shapes[-1]
    assert len(search.lags) == search.shape.lags


def test_search_selects_lag_of_autoregressive_noise():
    table, noise = make_load_table(), np.random.default_rng(1).normal(size=42 * 24)
    for hour in range(31, len(noise)):
        noise[hour] += 0.95 * noise[hour - 31]
    table["load"] *= np.exp(0.03 * noise)
    assert 31 in fit_forecaster(create_model(dimension=49), table, "1h").search.lags


def test_spaced_lags_are_one_more_than_a_multiple_of_delay():
    forecaster = fit_forecaster(create_model(candidates="spaced", delay=5), make_load_table(), "1h")
    assert set(forecaster.search.lags % 5) == {1}


@pytest.mark.parametrize("refine", ["de", "pso"])
def test_unguarded_refinement_is_used_and_lowers_validation_mse(refine):
    model = create_model(refine=refine, population="nearby", **PAPER_SETTINGS)
    forecaster = fit_forecaster(model, make_load_table(), "1h")
    refinement = forecaster.refinement
    assert forecaster.is_refinement_used
    assert refinement.value < forecaster.trace.min()
    np.testing.assert_array_equal(forecaster.network.perceptron.weights, refinement.point)


def test_generations_limits_refinement_iterations():
    forecaster = fit_forecaster(create_model(generations=2), make_load_table(), "1h")
    assert len(forecaster.refinement.trace) == 1 + 2


def test_guard_keeps_lm_weights_unless_refinement_is_accepted():
    decisions = set()
    for seed in range(8):
        table = make_load_table(seed=seed)
        guarded = fit_forecaster(create_model(refine="de"), table, "1h")
        unrefined = fit_forecaster(create_model(refine="none"), table, "1h")
        is_accepted = guarded.is_refinement_used
        expected = guarded.refinement.point if is_accepted else unrefined.network.perceptron.weights
        np.testing.assert_array_equal(guarded.network.perceptron.weights, expected)
        decisions.add(is_accepted)
    assert decisions == {False, True}


@pytest.mark.parametrize(
    "settings",
    [{"strategy": "direct"}, {"split": "80/10/10"}, {"split": "last-day"}, {"refine": "pso"}],
    ids=str,
)
def test_each_variant_has_low_nmae_over_three_days(settings):
    table = mask_load_from(make_load_table(), "2024-02-14 10:00")
    forecast = la.forecast(table, horizon="3d", model=create_model(**settings)).table
    assert compute_nmae(forecast, make_load_table()) < 0.06
