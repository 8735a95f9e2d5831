import jax
import numpy as np
import pytest
from helpers import make_load_table
from hypothesis import given
from hypothesis import strategies as st
from vmdpy import VMD

from loadahead.algorithms.vmd import vmd


def make_tones(length):
    """Return the three cosines of Dragomiretskiy and Zosso's example, (3, length)."""
    time = np.arange(1, length + 1) / 1000
    tones = [(2, 1), (24, 1 / 4), (288, 1 / 16)]
    return np.array([amplitude * np.cos(2 * np.pi * hertz * time) for hertz, amplitude in tones])


def make_standardized_week():
    load = make_load_table(days=7, step="15min")["load"].to_numpy()
    return load / load.std()


def test_vmd_of_three_tones_matches_published_values():
    tones = make_tones(1000)
    result = vmd(tones.sum(axis=0), 3, standardise=False)
    np.testing.assert_allclose(1000 * result.centres, [2.0000, 23.9994, 287.9864], atol=2e-4)
    assert result.sweeps == 17
    np.testing.assert_allclose(result.modes[:, 100:900], tones[:, 100:900], atol=1e-4)
    expected_modes = VMD(tones.sum(axis=0), 2000, 0, 3, 0, 1, 1e-7)[0]
    np.testing.assert_allclose(result.modes, expected_modes, atol=2e-5)


@pytest.mark.parametrize("pin_first", [False, True])
def test_vmd_of_load_matches_vmdpy(pin_first):
    load = make_standardized_week()
    expected_modes, _, center_trace = VMD(load, 2000, 0, 5, pin_first, 1, 1e-7)
    order = center_trace[-1].argsort()
    result = vmd(load, 5, pin_first=pin_first)
    np.testing.assert_allclose(result.centres, center_trace[-1][order], atol=1e-5)
    np.testing.assert_allclose(result.modes, expected_modes[order], atol=1e-3)


def test_positive_tau_matches_vmdpy_centers_and_reduces_residual():
    # On noisy load it does not converge and rounding errors grow, so an early sweep is compared.
    load, signal = make_standardized_week(), make_tones(1000).sum(axis=0)
    center_trace = VMD(load, 2000, 0.3, 5, False, 1, 1e-7)[2]
    result = vmd(load, 5, tau=0.3, most_sweeps=60)
    np.testing.assert_allclose(result.centres, np.sort(center_trace[60]), atol=1e-6)
    unconstrained, constrained = (vmd(signal, 3, tau=tau).residual for tau in (0, 1))
    assert constrained.std() < unconstrained.std() / 3


@pytest.mark.parametrize("length", [999, 1001])
def test_vmd_of_odd_length_preserves_length_and_phase(length):
    tones = make_tones(length)
    result = vmd(tones.sum(axis=0), 3, standardise=False)
    assert result.modes.shape == (3, length)
    np.testing.assert_allclose(result.modes[:, 100:900], tones[:, 100:900], atol=1e-3)


@given(length=st.sampled_from([2, 3, 50, 51]), seed=st.integers(0, 99))
def test_vmd_of_reversed_signal_gives_reversed_modes(length, seed):
    signal = np.random.default_rng(seed).normal(size=length).cumsum()
    forward, backward = vmd(signal, 3), vmd(signal[::-1], 3)
    np.testing.assert_allclose(backward.modes[:, ::-1], forward.modes, atol=1e-5)
    np.testing.assert_allclose(forward.modes.sum(axis=0) + forward.residual, signal)


@pytest.mark.parametrize("scale", [1e-30, 1e3, 1e30])
def test_vmd_is_scale_equivariant(scale):
    load = make_load_table(days=7)["load"].to_numpy()
    np.testing.assert_allclose(vmd(scale * load).modes / scale, vmd(load).modes, atol=1e-3)


def test_signals_in_batch_are_decomposed_independently():
    signals = np.random.default_rng(0).normal(size=(2, 19, 51)).cumsum(axis=-1)
    batched = vmd(signals, 3)
    assert len(set(batched.sweeps.ravel())) > 5
    for index in [(0, 0), (1, 18)]:
        np.testing.assert_allclose(batched.modes[index], vmd(signals[index], 3).modes, atol=1e-3)


@pytest.mark.parametrize("value", [0, -7])
def test_constant_signal_is_entirely_in_first_mode(value):
    result = vmd(np.full(50, value), 3)
    np.testing.assert_allclose(result.modes, np.tile([[value], [0], [0]], 50), atol=1e-5)
    assert np.isfinite(result.centres).all()


@pytest.mark.parametrize("signal", [[], [1.0], [1, np.nan, 2]])
def test_vmd_rejects_short_or_incomplete_signal(signal):
    with pytest.raises(ValueError, match="at least two samples, with none missing"):
        vmd(signal)


def test_vectorized_gpu_path_matches_sequential_cpu_path(monkeypatch):
    signals = np.random.default_rng(0).normal(size=(5, 52)).cumsum(axis=-1)
    sequential = vmd(signals, 3)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    jax.clear_caches()
    np.testing.assert_allclose(vmd(signals, 3).modes, sequential.modes, atol=1e-3)
