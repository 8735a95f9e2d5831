import numpy as np
import pytest
from helpers import FAST_SETTINGS, fit_forecaster, make_load_table

import loadahead as la
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.networks.causal_vmd import CausalVmd
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.training_set import TrainingSet
from loadahead.models.registry import create_builtin_model

# All unit counts up to 16 are padded to the same shape, so they are compiled once.
SEARCH_SETTINGS = {"birds": 3, "rounds": 2, "trial_steps": 15, "min_units": 2, "max_units": 16}


def fit_with_search(name, **settings):
    model = create_builtin_model(name, FAST_SETTINGS | SEARCH_SETTINGS | settings)
    return fit_forecaster(model, make_load_table())


def build_series(table):
    return ScaledSeries.from_history(la.read(table), 120)


def test_causal_components_sum_to_window_and_match_between_inputs_and_targets():
    deseasonalized = DeseasonalizedLoad(build_series(make_load_table(days=14)), has_profile=True)
    decomposition = CausalVmd.from_load(deseasonalized, 3, 2000)
    batch = TrainingSet(deseasonalized, 1, 0).build_batch(decomposition.window_length)
    tails = decomposition.compute_tails(batch, 25)
    last_values = decomposition.compute_values(deseasonalized, batch.origins - 1)
    np.testing.assert_allclose(tails.sum(axis=0), batch.windows[:, -25:], atol=1e-12)
    np.testing.assert_allclose(tails[..., -1], last_values, atol=1e-12)
    assert len(tails) == 3 + 1


def test_causal_components_do_not_depend_on_later_readings():
    table = make_load_table(days=14)
    altered_table = table.assign(load=table["load"].mask(table.index >= 300, 999))
    series = build_series(table[:240])
    original, altered = (
        DeseasonalizedLoad(series.update_history(la.read(readings)), has_profile=True)
        for readings in (table, altered_table)
    )
    decomposition = CausalVmd.from_load(original, 3, 2000)
    slots = series.first_slot + np.arange(250, 301)
    expected = decomposition.compute_values(original, slots)
    is_unchanged = (decomposition.compute_values(altered, slots) == expected).all(axis=0)
    assert list(is_unchanged) == [True] * 50 + [False]


def test_final_network_uses_candidate_with_lowest_loss():
    forecaster = fit_with_search("aha-lstm")
    result = forecaster.search_result
    assert (result.units, result.learning_rate) == min(result.losses, key=result.losses.get)
    assert (FAST_SETTINGS["units"], 0.01) in result.losses
    assert forecaster.network.network.units == result.units


def test_diverged_candidate_has_infinite_loss_and_is_not_selected():
    result = fit_with_search("aha-lstm", learning_rate=100, max_learning_rate=100).search_result
    assert result.losses[FAST_SETTINGS["units"], 100] == np.inf
    assert np.isfinite(result.losses[result.units, result.learning_rate])


@pytest.mark.parametrize(("search", "expected_search_count"), [("shared", 1), ("per-mode", 3)])
def test_search_setting_gives_one_search_or_one_per_component(search, expected_search_count):
    networks = fit_with_search("vmd-aha-lstm", search=search).networks
    assert len(networks) == FAST_SETTINGS["modes"] + 1
    best_losses = {min(network.search_result.losses.values()) for network in networks}
    assert len(best_losses) == expected_search_count
