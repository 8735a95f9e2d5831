import numpy as np
import pytest
from helpers import FAST_SETTINGS, compute_nmae, fit_forecaster, make_load_table, mask_load_from

import loadahead as la
from loadahead.models.features.weather_regimes import CLUSTERING_METHODS, NO_REGIME
from loadahead.models.registry import create_builtin_model

ISSUE_TIME = "2024-02-18"
IS_HOT_DAY = np.random.default_rng(2).random(42) < 0.5


def create_model(**settings):
    return create_builtin_model("mkfc-bilstm", FAST_SETTINGS | settings)


def make_two_regime_table(is_hot_day=IS_HOT_DAY):
    """Hot, dry days have a third more load. The wind speed is independent of the load."""
    table, rng = make_load_table(), np.random.default_rng(0)
    return table.assign(
        load=table["load"] * np.repeat(1 + is_hot_day / 3, 24),
        temperature=np.repeat(10 + 20 * is_hot_day + rng.normal(size=42), 24),
        humidity=np.repeat(70 - 30 * is_hot_day + 2 * rng.normal(size=42), 24),
        wind_speed=np.repeat(rng.random(42), 24),
    )


def read_without_cleaning(table):
    """Cleaning would flag the level shifts at midnight as faults."""
    return la.read(table, clean=False)


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_fit_selects_correlated_factors_and_recovers_regimes(method):
    history = read_without_cleaning(make_two_regime_table())
    regimes = fit_forecaster(create_model(clusters=0, clustering=method), history).regimes
    assert {str(factor) for factor in regimes.weather.factors} == {"temperature", "humidity"}
    labels = regimes.clusters.labels(regimes.weather.samples)
    pairs = set(zip(labels[labels >= 0], IS_HOT_DAY[labels >= 0], strict=True))
    assert len(pairs) == len({label for label, _ in pairs}) >= 2


@pytest.mark.parametrize("regime_start", ["pooled", "fresh"])
def test_forecast_day_uses_network_of_its_regime(regime_start):
    model = create_model(clusters=2, steps=300, regime_start=regime_start)

    def compute_mean_forecast(is_hot):
        table = make_two_regime_table(np.append(IS_HOT_DAY[:-1], is_hot))
        return la.forecast(mask_load_from(table, ISSUE_TIME), model=model).table["forecast"].mean()

    ratio = compute_mean_forecast(is_hot=True) / compute_mean_forecast(is_hot=False)
    assert ratio == pytest.approx(4 / 3, abs=0.12)


def test_small_regime_falls_back_to_pooled_network():
    actual = make_two_regime_table(np.isin(np.arange(42), [9, 20, 41])).drop(columns="wind_speed")
    history = read_without_cleaning(mask_load_from(actual, ISSUE_TIME))
    result = la.forecast(history, model=create_model(clusters=2))
    assert "fewer than 5 days" in " ".join(result.notes)
    assert compute_nmae(result.table, actual) < 0.3
    assert len(fit_forecaster(create_model(clusters=2), history).networks) == 2


def test_missing_weather_raises_error_that_names_option_and_alternative():
    with pytest.raises(la.InputError, match=r"read\(weather=") as raised:
        la.forecast(make_load_table().drop(columns="temperature"), model=create_model())
    assert " bilstm" in str(raised.value)


def test_three_days_of_weather_are_rejected():
    table = make_load_table()
    with pytest.raises(la.InputError, match="have both load and weather"):
        la.forecast(table.assign(temperature=table["temperature"][-72:]), model=create_model())


def test_constant_weather_gives_only_pooled_network_and_a_message():
    forecaster = fit_forecaster(create_model(), make_load_table().assign(temperature=20))
    assert list(forecaster.networks) == [NO_REGIME]
    assert [message.code for message in forecaster.messages] == ["features.constant_weather"]


def test_forecast_day_without_weather_is_degraded():
    actual = make_load_table()
    forecast = la.forecast(actual[actual["time"] < ISSUE_TIME], model=create_model()).table
    assert compute_nmae(forecast, actual) < 0.06
    assert forecast["degraded"].str.contains("temperature").any()


@pytest.mark.parametrize("sigma", ["floor", "width", "rate"])
def test_degenerate_kernel_is_reported_unless_sigma_is_floor(sigma):
    messages = fit_forecaster(create_model(sigma=sigma, steps=0), make_load_table()).messages
    assert any(message.code == "features.degenerate_kernel" for message in messages) == (
        sigma != "floor"
    )
