"""The training command, its examples and its simulator, on a small invented corpus."""

import ast
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table
from safetensors.numpy import load_file

from loadahead.models.pretrained.inference import load_weights
from training import prepare
from training.corpus import Corpus
from training.examples import MARGIN_DAYS, sample_example
from training.jax_backend import factorize
from training.simulator.series import TrainingSeries, simulate_series
from training.sources import SOURCES

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    town = make_load_table("2018-01-01", 400)
    for name in SOURCES:
        table = pd.concat([town.assign(series=series) for series in ("north", "nyiso_rto")])
        table.to_parquet(directory / f"{name}.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prepare, "CALENDAR_DATES", pd.date_range("2018-01-01", "2019-12-31"))
        prepare.prepare_corpus(directory).save(directory / "corpus.npz")
    return directory / "corpus.npz"


def test_load_that_overlaps_a_benchmark_is_left_out(corpus_path):
    has_load = {name: [] for name in SOURCES}
    for series in Corpus.load(corpus_path).series:
        has_load[series.source].append(series.has_load)
    assert has_load.pop("nyiso_zones") == [False, False]
    assert has_load.pop("us_emda") == [True, False]
    assert np.all(list(has_load.values()))


def test_simulated_series_are_reproducible_and_have_whole_or_absent_channels(corpus_path):
    corpus = Corpus.load(corpus_path)
    for seed in range(60):
        series = simulate_series(corpus, 90, (seed,))
        assert not np.isinf(series.load).any()
        is_finite = np.isfinite(series.weather)
        assert (is_finite.all(axis=(0, 2)) | np.isnan(series.weather).all(axis=(0, 2))).all()
    np.testing.assert_equal(simulate_series(corpus, 90, (59,)), series)


def test_examples_align_loads_weather_and_calendar_in_time():
    """The load and each weather channel count the hours, and the calendar counts the days."""
    day_count = 20 + MARGIN_DAYS
    hours = np.arange(24 * day_count, dtype=np.float32)
    series = TrainingSeries(
        load=-1 - hours,  # Negative, so that its transform is linear.
        weather=np.broadcast_to(np.array([hours, hours + 0.25])[:, None], (2, 8, len(hours))),
        has_weather=np.ones(day_count),
        is_daily_weather=np.array(False),
        calendar=np.broadcast_to(np.arange(day_count), (19, day_count)),
    )
    buffer = jax.tree.map(lambda values: jnp.asarray(values)[None], series)
    sample = jax.vmap(partial(sample_example, buffer=buffer, row_count=20, block_count=6))
    examples = jax.device_get(jax.jit(sample)(jax.random.split(jax.random.key(0), 200)))
    assert {1, 2, 7} < set(examples.lag_days)
    for index in range(200):
        inputs = jax.tree.map(lambda values, index=index: values[index], examples)
        origin = inputs.past_weather[0, -1, -1] + 1
        unit = -inputs.past_loads[-1, -1] / origin
        midpoints = origin + inputs.lead_hours
        np.testing.assert_allclose(-inputs.block_loads[-1] / unit - 0.5, midpoints, atol=0.3)
        assert origin == 24 * inputs.origin_days.weekday[-1] + inputs.origin_hour
        assert (midpoints // 24 == inputs.target_days.weekday[-1]).all()
        # The last hour of the target day is a forecast.
        assert inputs.target_weather[0, -1, -1] == 24 * inputs.target_days.weekday[-1] + 23.25
        ends = inputs.lead_hours + inputs.block_hours / 2
        assert (np.ceil(ends / 24 - 1e-4) == inputs.lag_days).all()


def test_derivative_of_the_factorization_equals_that_of_jax():
    rng = np.random.default_rng(0)
    vectors, coefficients = rng.normal(size=(2, 200, 200)).astype(np.float32) / 10

    def compute_gradient(function):
        def compute_sum(vectors):
            return (function(vectors @ vectors.T + jnp.eye(200)) * coefficients).sum()

        return jax.jit(jax.grad(compute_sum))(vectors)

    expected = compute_gradient(jnp.linalg.cholesky)
    np.testing.assert_allclose(compute_gradient(factorize), expected, atol=1e-5)


def test_interrupted_command_resumes_to_the_same_weights(corpus_path, tmp_path):
    def run_training(name, *options):
        directory = tmp_path / name
        directory.mkdir(exist_ok=True)
        corpus_path.copy_into(directory)
        command = [sys.executable, "-m", "training", directory, "--steps", "3", *options]
        command += ["--shapes", "2x16x2", "--buffer-size", "4", "--group-size", "2"]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        return load_file(directory / "weights.safetensors")

    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    interrupted = run_training("resumed", "--timeout", "0")
    resumed, expected = run_training("resumed"), run_training("whole")
    np.testing.assert_equal(resumed, expected)
    assert (interrupted["median_head"] != expected["median_head"]).any()
    assert {name: values.shape for name, values in expected.items()} == {
        name: values.shape for name, values in load_weights().items()
    }


def test_training_code_and_its_imports_have_the_syntax_of_python_3_12():
    script = "import sys, training.loop, training.__main__\n"
    script += "for name, module in list(sys.modules.items()):\n"
    script += "    if name.split('.')[0] in ('loadahead', 'training'): print(module.__file__)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    paths = [Path(line) for line in output.splitlines()]
    assert any(path.name == "forward.py" for path in paths)
    for path in paths:
        tree = ast.parse(path.read_text("utf-8"), feature_version=(3, 12))
        assert "frozendict" not in {getattr(node, "id", "") for node in ast.walk(tree)}, path
