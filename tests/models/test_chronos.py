"""Chronos on tiny checkpoints with random weights, so that nothing is downloaded."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    QUANTILE_COLUMNS,
    UnbatchedModel,
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
)
from scipy.special import ndtri
lazy import torch
lazy from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
lazy from chronos.chronos_bolt import ChronosBoltModelForForecasting
lazy from transformers import T5Config, T5ForConditionalGeneration

import loadahead as la
from loadahead.models.auto import Auto
from loadahead.models.pretrained.chronos import Chronos, load_pipeline

# On Python 3.15, `kernels`, which `transformers` imports, emits this warning on import.
pytestmark = pytest.mark.filterwarnings("ignore:type .* has multiple Py_tp_repr:DeprecationWarning")

ISSUE_TIME = pd.Timestamp("2024-02-14 10:00")
LEVELS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
SIZES = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
PATCHES = {
    "context_length": 512,
    "input_patch_size": 16,
    "input_patch_stride": 16,
    "use_reg_token": True,
}


def build_tiny_chronos_2():
    outputs = {"quantiles": LEVELS, "output_patch_size": 16, "max_output_patches": 8}
    config = Chronos2CoreConfig(**SIZES, initializer_factor=0.5, chronos_config=PATCHES | outputs)
    config.chronos_pipeline_class = "Chronos2Pipeline"
    return Chronos2Model(config)


def build_tiny_bolt():
    outputs = {"quantiles": LEVELS[1:-1], "prediction_length": 32}
    config = T5Config(**SIZES, decoder_start_token_id=0, chronos_config=PATCHES | outputs)
    config.chronos_pipeline_class = "ChronosBoltPipeline"
    return ChronosBoltModelForForecasting(config)


def build_tiny_sampler():
    settings = {
        "n_tokens": 64,
        "n_special_tokens": 2,
        "pad_token_id": 0,
        "eos_token_id": 1,
        "num_samples": 8,
        "temperature": 1.0,
        "top_k": 50,
        "top_p": 1.0,
        "tokenizer_class": "MeanScaleUniformBins",
        "tokenizer_kwargs": {"low_limit": -3.0, "high_limit": 3.0},
        "use_eos_token": True,
        "model_type": "seq2seq",
        "context_length": 64,
        "prediction_length": 16,
    }
    config = T5Config(**SIZES, vocab_size=64, decoder_start_token_id=0, chronos_config=settings)
    return T5ForConditionalGeneration(config)


@pytest.fixture(scope="module")
def save_checkpoint(tmp_path_factory):
    """A function that saves the result of `build_network`, and returns its directory."""
    if find_spec("chronos") is None:
        pytest.skip("the chronos extra is not installed")

    def save_network(build_network):
        directory = tmp_path_factory.mktemp(build_network.__name__)
        torch.manual_seed(0)
        build_network().save_pretrained(directory)
        return str(directory)

    return save_network


@pytest.fixture(scope="module")
def model(save_checkpoint):
    return Chronos(checkpoint=save_checkpoint(build_tiny_chronos_2))


@pytest.fixture
def pipeline_calls(model, monkeypatch):
    """The inputs and the `step_count` of each call of the library's pipeline."""
    pipeline, calls = load_pipeline(model.checkpoint), []
    predict_quantiles = pipeline.predict_quantiles

    def record_call(inputs, step_count, levels):
        calls.append(inputs[0] | {"step_count": step_count})
        return predict_quantiles(inputs, step_count, levels)

    monkeypatch.setattr(pipeline, "predict_quantiles", record_call)
    return calls


@pytest.fixture
def seasonal_naive_model(model, monkeypatch):
    """`model` with a pipeline that repeats the last 168 steps, to test the alignment of times."""

    def repeat_last_week(inputs, step_count, levels):
        medians = np.resize(inputs[0]["target"][-168:], step_count)
        return [torch.tensor(np.repeat(medians[:, None], len(levels), axis=1))], None

    monkeypatch.setattr(load_pipeline(model.checkpoint), "predict_quantiles", repeat_last_week)
    return model


def run_forecast(history, model, **options):
    return la.forecast(history, model=model, **{"as_of": ISSUE_TIME} | options).table


def standardize_values(values):
    return (values - np.mean(values)) / np.std(values)


def test_forecast_matches_a_direct_call_of_the_library(model):
    table = make_load_table()
    table["weekend"] = (table["time"].dt.day_of_week >= 5).astype(float)
    past, future = table[table["time"] < ISSUE_TIME], table[table["time"] >= ISSUE_TIME].head(38)
    names = ("temperature", "weekend")
    inputs = {
        "target": past["load"].to_numpy(copy=True),
        "past_covariates": {name: past[name].to_numpy(copy=True) for name in names},
        "future_covariates": {name: future[name].to_numpy(copy=True) for name in names},
    }
    quantiles, _ = load_pipeline(model.checkpoint).predict_quantiles([inputs], 38, [0.1, 0.5, 0.9])
    history = la.read(table.drop(columns="weekend"), clean=False)
    actual = run_forecast(history, "chronos", settings={"checkpoint": model.checkpoint})
    expected = np.sort(quantiles[0][0].numpy()).clip(0)
    np.testing.assert_allclose(actual[QUANTILE_COLUMNS], expected, rtol=1e-4)


def test_corrupting_future_data_does_not_change_a_forecast(model):
    table = make_load_table(step="30min").eval("humidity = 60 - temperature")
    vintages = make_weather_vintages(table)
    expected = run_forecast(la.read(table, weather=vintages), model)
    table.loc[table["time"] >= ISSUE_TIME, ["load", "temperature", "humidity"]] = [1e6, 45, 1]
    vintages.loc[vintages["issued_at"] > ISSUE_TIME, "temperature"] -= 30
    actual = run_forecast(la.read(table, weather=vintages), model)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)

    # Weather forecasts that were issued in time do affect the result.
    vintages.loc[vintages["time"] > ISSUE_TIME, "temperature"] += 5
    warmer = run_forecast(la.read(table, weather=vintages), model)
    assert not np.allclose(warmer[QUANTILE_COLUMNS], expected[QUANTILE_COLUMNS])


def test_last_backtest_forecast_equals_the_forecast_at_that_time(model):
    table = make_load_table()
    rows = la.backtest(
        table, start="2024-02-12", end="2024-02-15", issue="10:00", model=model
    ).table
    assert_same_quantiles(rows.tail(24), run_forecast(table, model).tail(24))


@pytest.mark.parametrize("offset", [0, -100], ids=["load", "net load"])
def test_forecast_is_invariant_to_units(model, offset):
    table = make_load_table()
    table["load"] += offset
    converted = table.assign(load=1e6 * table["load"], temperature=1.8 * table["temperature"] + 32)
    actual, expected = (run_forecast(rows, model)[QUANTILE_COLUMNS] for rows in (converted, table))
    np.testing.assert_allclose(actual / 1e6, expected, atol=1e-4)


@pytest.mark.parametrize("level", [0, 5, -5])
def test_constant_load_is_forecast_as_that_constant(model, level):
    forecast = run_forecast(make_load_table().assign(load=level), model)
    np.testing.assert_allclose(forecast[QUANTILE_COLUMNS], level)


def test_forecast_is_negative_only_if_the_history_has_negative_load(model):
    net_load = make_load_table().eval("load = load - 100")
    assert run_forecast(net_load, model)["p10"].min() < 0
    clipped = net_load.assign(load=net_load["load"].clip(lower=0))
    assert run_forecast(clipped, model)["p10"].min() == 0


def test_covariate_without_a_forecast_is_past_only(model, pipeline_calls):
    table = make_load_table().assign(humidity=lambda rows: 50 + rows.index % 7)
    run_forecast(table.assign(temperature_forecast=table["temperature"]), model)
    inputs = pipeline_calls[0]
    assert (len(inputs["past_covariates"]), len(inputs["future_covariates"])) == (3, 2)


@pytest.mark.parametrize(
    ("archive_start", "expected_source"), [("2024-01-08", "forecast"), ("2024-02-14", "observed")]
)
def test_archived_forecasts_replace_observed_weather_only_if_nearly_complete(
    model, pipeline_calls, archive_start, expected_source
):
    table = make_load_table()
    forecasts = table["temperature"] + np.random.default_rng(0).normal(size=len(table))
    table["temperature_forecast"] = forecasts.where(table["time"] >= archive_start)
    run_forecast(la.read(table, clean=False), model)
    source = forecasts if expected_source == "forecast" else table["temperature"]
    expected = source[table["time"] < ISSUE_TIME].tail(512)
    actual = pipeline_calls[0]["past_covariates"]["covariate 0"]
    np.testing.assert_allclose(standardize_values(actual), standardize_values(expected), atol=1e-9)


def test_settings_limit_the_context_and_keep_the_most_correlated_covariate(model, pipeline_calls):
    rng, table = np.random.default_rng(0), make_load_table().drop(columns="temperature")
    table["humidity"], table["wind_speed"] = rng.uniform(20, 30, (2, len(table)))
    table["load"] -= 2 * table["wind_speed"]
    limited_model = Chronos(checkpoint=model.checkpoint, context=400, weather_columns=1)
    run_forecast(la.read(table, clean=False), limited_model)
    actual, _ = pipeline_calls[0]["past_covariates"].values()
    expected = table["wind_speed"][table["time"] < ISSUE_TIME].tail(400)
    np.testing.assert_allclose(standardize_values(actual), standardize_values(expected))


def test_holiday_is_passed_as_a_non_workday(model, pipeline_calls):
    history = la.read(make_load_table("2024-04-08", 28), country="DE")
    run_forecast(history, model, as_of="2024-04-30", horizon="3d")
    *_, non_workday = pipeline_calls[0]["future_covariates"].values()
    assert list(non_workday > 0) == [False] * 24 + [True] * 24 + [False] * 24


@pytest.mark.parametrize(
    ("start", "data_end", "issue_time"),
    [
        ("2024-03-10", "2024-03-30 10:00", "2024-03-30 10:00"),
        ("2024-03-10", "2024-04-08 00:00", "2024-04-08 00:00"),
        ("2024-10-01", "2024-10-27 02:00+01:00", "2024-10-27 02:00+01:00"),
        ("2024-10-01", "2024-10-29 00:00", "2024-10-29 00:00"),
        ("2024-01-01", "2024-01-20 07:00", "2024-01-20 12:00"),
        ("2024-01-01", "2024-01-20 07:00", "2024-07-01 10:00"),
    ],
    ids=["spring", "after spring", "repeated hour", "after fall", "latency", "long outage"],
)
def test_steps_are_aligned_to_local_time(seasonal_naive_model, start, data_end, issue_time):
    def compute_weekly_load(times):
        return 1000.0 + 24 * times.dt.day_of_week + 7 * times.dt.hour % 24

    timezone = "Europe/Berlin"
    times = pd.date_range(start, "2024-11-01", freq="1h", tz=timezone)
    table = pd.DataFrame({"time": times[times < pd.Timestamp(data_end, tz=timezone)]})
    history = la.read(table.assign(load=compute_weekly_load(table["time"])), clean=False)
    forecast = run_forecast(history, seasonal_naive_model, as_of=issue_time, horizon="2d")
    np.testing.assert_allclose(forecast["forecast"], compute_weekly_load(forecast["time"]))


def test_horizon_longer_than_one_pass_is_forecast_in_wider_steps(seasonal_naive_model):
    times = pd.Series(pd.date_range("2024-01-24", "2024-02-29", freq="5min"))
    truth = pd.DataFrame({"time": times, "load": 100 + 10 * np.sin(2 * np.pi * times.index / 288)})
    table = mask_load_from(truth, ISSUE_TIME)
    rows = run_forecast(table, seasonal_naive_model, horizon="14d").merge(truth)
    # The interpolation is constant over the half step at each end.
    np.testing.assert_allclose(rows["forecast"][6:-6], rows["load"][6:-6], atol=0.15)


@pytest.mark.parametrize(
    ("step", "horizon", "step_count"),
    [("15min", "15min", 1), ("15min", "1d", 76), ("45min", "5h", 7), ("1min", "14d", 350)],
)
def test_forecast_with_gaps_is_finite_for_any_step_and_horizon(
    model, pipeline_calls, step, horizon, step_count
):
    table, rng = make_load_table("2024-02-01", 15, step), np.random.default_rng(0)
    table.loc[(rng.random(len(table)) < 0.2) & (table["time"] < "2024-02-14"), "load"] = np.nan
    table.loc[table["time"].dt.day == 10, ["load", "temperature"]] = np.nan
    quantiles = run_forecast(table, model, horizon=horizon)[QUANTILE_COLUMNS].to_numpy()
    assert pipeline_calls[0]["step_count"] == step_count
    assert np.isnan(pipeline_calls[0]["target"]).any()
    assert np.isfinite(quantiles).all()


def test_quantile_beyond_the_trained_levels_is_extrapolated_as_normal(model):
    table = make_load_table().eval("load = load - 100")
    trained, extrapolated = (
        run_forecast(table, model, quantiles=[level]) for level in (0.95, 0.999)
    )
    trained_offsets = trained["p95"] - trained["forecast"]
    assert trained_offsets.max() > 1
    np.testing.assert_allclose(
        extrapolated["p99.9"] - extrapolated["forecast"],
        trained_offsets * ndtri(0.999) / ndtri(0.95),
    )


def test_bfloat16_forecast_is_close_to_float32(model):
    bfloat16_model = Chronos(checkpoint=model.checkpoint, precision="bfloat16")
    actual = run_forecast(make_load_table(), bfloat16_model)[QUANTILE_COLUMNS]
    expected = run_forecast(make_load_table(), model)[QUANTILE_COLUMNS]
    assert 0 < (actual - expected).abs().mean(axis=None) < 0.1 * expected.mean(axis=None)


@pytest.mark.parametrize("build_network", [build_tiny_bolt, build_tiny_sampler])
def test_univariate_pipeline_ignores_weather_and_is_reproducible(save_checkpoint, build_network):
    univariate_model, table = Chronos(checkpoint=save_checkpoint(build_network)), make_load_table()
    forecast = run_forecast(table, univariate_model)
    assert forecast["forecast"].std() > 0
    without_weather = run_forecast(table.drop(columns="temperature"), univariate_model)
    assert_same_quantiles(forecast, without_weather)


def test_forecast_preserves_the_global_torch_rng_state(model):
    run_forecast(make_load_table(), model)
    expected = torch.get_rng_state()
    run_forecast(make_load_table(), model, seed=5)
    assert torch.equal(torch.get_rng_state(), expected)


def test_checkpoint_is_loaded_once(model):
    load_pipeline.cache_clear()
    for context in (100, 200):
        run_forecast(make_load_table(), Chronos(checkpoint=model.checkpoint, context=context))
    assert load_pipeline.cache_info().misses == 1


@pytest.mark.parametrize("file_name", ["config.json", "model.safetensors"])
def test_corrupt_checkpoint_error_names_the_setting(save_checkpoint, file_name):
    directory = save_checkpoint(build_tiny_chronos_2)
    Path(directory, file_name).write_text("truncated")
    with pytest.raises(la.InputError, match=r'could not be loaded .* settings=\{"checkpoint": '):
        run_forecast(make_load_table(), Chronos(checkpoint=directory))


def test_missing_directory_is_rejected_without_a_hub_lookup(model, tmp_path):
    with pytest.raises(la.InputError, match="no such directory"):
        run_forecast(make_load_table(), Chronos(checkpoint=str(tmp_path / "absent")))


@pytest.mark.parametrize(("name", "settings"), [("chronos", {}), ("auto", {"chronos": "on"})])
def test_missing_extra_error_gives_the_install_command(monkeypatch, tmp_path, name, settings):
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(la.InputError, match='pip install "chronos-forecasting'):
        run_forecast(make_load_table(), name, settings=settings | {"checkpoint": tmp_path})


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"context": 3}, "from 32 to"), ({"precision": "int8"}, "choose from float32, bfloat16")],
)
def test_invalid_setting_is_rejected(settings, message):
    with pytest.raises(la.InputError, match=message):
        run_forecast(make_load_table(), "chronos", settings=settings)


def test_chronos_member_has_a_small_effect_and_no_look_ahead(model):
    table, settings = make_load_table(), {"chronos": "on", "checkpoint": model.checkpoint}
    corrupted_table = table.assign(load=table["load"].where(table["time"] < ISSUE_TIME, 1e4))
    period = {"start": "2024-02-14", "end": "2024-02-17", "issue": "10:00"}
    with_chronos, corrupted = (
        la.backtest(rows, settings=settings, **period).table for rows in (table, corrupted_table)
    )
    is_before_change = with_chronos["issued_at"] <= ISSUE_TIME
    assert_same_quantiles(with_chronos[is_before_change], corrupted[is_before_change])
    # A network with random weights has no skill, so the ensemble must give it little weight.
    without_chronos = la.backtest(table, **period).table
    assert 0 < (with_chronos["forecast"] / without_chronos["forecast"] - 1).abs().mean() < 0.01


def test_batched_backtest_with_chronos_member_equals_unbatched_under_data_latency(model):
    table = make_load_table(days=30)
    for day in ("2024-01-29", "2024-02-01"):
        table.loc[table["time"].between(f"{day} 07:00", f"{day} 09:00"), "load"] = np.nan
    period = {"start": "2024-01-30", "end": "2024-02-02", "issue": "10:00"}
    auto = Auto(chronos=True, checkpoint=model.checkpoint)
    batched, unbatched = (
        la.backtest(table, model=variant, **period).table
        for variant in (auto, UnbatchedModel(auto))
    )
    assert_same_quantiles(batched, unbatched)
