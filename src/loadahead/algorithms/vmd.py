"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014), for batches of signals.

The spectrum of a mirrored signal is its discrete cosine transform, for odd and even lengths alike.
So the iteration needs neither the mirrored signal nor complex numbers. A *sweep* is one iteration,
which updates every mode once.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import dct, idct

from loadahead.arrays import Floats, Ints, iterate_padded_batches
from loadahead.parallel.threads import map_in_threads

# Signals per compiled call.
BATCH_SIZE = 32


class _SweepState(NamedTuple):
    mode_spectra: Array  # (modes, length)
    centers: Array  # (modes,), in cycles per sample
    multiplier: Array  # the Lagrange multiplier, (length,)
    sweep_count: Array
    change: Array  # the sum of squared changes of `mode_spectra` in the last sweep


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The decomposition of signals of shape (..., length).

    Attributes:
        modes: (..., modes, length).
        residual: Each signal minus the sum of its modes, (..., length).
        centres: The center frequencies in cycles per sample, (..., modes).
        sweeps: The number of iterations for each signal, (...).
    """

    modes: Floats
    residual: Floats
    centres: Floats
    sweeps: Ints


def vmd(
    signals: Floats,
    modes: int = 5,
    *,
    alpha: float = 2000,
    tau: float = 0,
    pin_first: bool = False,
    start: Floats | None = None,
    tolerance: float = 1e-7,
    most_sweeps: int = 499,
    standardise: bool = True,
) -> Decomposition:
    """Decompose each signal into modes of minimum bandwidth, lowest frequency first.

    Each mode is a two-sided filter of its signal, so it depends on later samples. To forecast,
    decompose a separate window for every origin.

    Args:
        signals: (..., length), all finite. Each signal iterates and stops independently.
        modes: The number of modes.
        alpha: The bandwidth penalty, in the filter `1 / (1 + alpha (frequency - center)^2)`.
        tau: The step size of the Lagrange multiplier that makes the modes sum to the signal.
        pin_first: Hold the first mode's center at zero frequency.
        start: The initial centers in cycles per sample, (modes,), evenly spaced by default. If it
            is passed, the modes keep its order and are not sorted.
        tolerance: Stop when the sum of squared changes of the modes in a sweep is at most this.
        most_sweeps: The maximum number of iterations.
        standardise: Measure that change in standard deviations of the signal, not in its unit.
    """
    signals = np.asarray(signals, float)
    if not signals.size or signals.shape[-1] < 2 or not np.isfinite(signals).all():
        raise ValueError("VMD needs `signals` of at least two samples, with none missing.")
    if modes < 1 or (start is not None and len(start) != modes):
        raise ValueError("VMD needs `modes` of at least 1, and one center in `start` for each.")
    *batch_shape, length = signals.shape
    initial_centers = np.array(
        np.arange(modes) / (2 * modes) if start is None else start, np.float32
    )
    if pin_first:
        initial_centers[0] = 0
    flat_signals = signals.reshape(-1, length)
    signal_count = len(flat_signals)
    # Each thread writes its rows of these arrays, which avoids a large single-threaded copy.
    mode_signals, residual = np.empty((signal_count, modes, length)), np.empty(flat_signals.shape)
    centers, sweep_counts = np.empty((signal_count, modes)), np.empty(signal_count, int)

    def decompose_rows(rows: slice) -> None:
        batch = next(iterate_padded_batches(flat_signals[rows], BATCH_SIZE if batch_shape else 1))
        amplitude = np.abs(batch).max(axis=1)
        amplitude[amplitude == 0] = 1
        unit = np.maximum(batch.std(axis=1), 1e-9 * amplitude) if standardise else 1
        # Dividing by the amplitude prevents overflow and underflow in single precision.
        scale = np.sqrt(2 * length) * amplitude[:, None]
        spectra = (dct(batch) / scale).astype(np.float32)
        tolerances = np.minimum(tolerance * (unit / amplitude) ** 2, 1e30).astype(np.float32)
        results = _decompose_spectra(
            spectra, tolerances, initial_centers, alpha, most_sweeps, float(tau), pin_first
        )
        row_count = len(flat_signals[rows])
        mode_spectra, batch_centers, sweep_counts[rows] = (
            np.asarray(result)[:row_count] for result in results
        )
        mode_order = batch_centers.argsort() if start is None else np.arange(modes)
        order = np.arange(row_count)[:, None], mode_order
        mode_signals[rows] = idct(mode_spectra[order]) * scale[:row_count, None]
        centers[rows] = batch_centers[order]
        residual[rows] = flat_signals[rows] - mode_signals[rows].sum(axis=1)

    batches = (slice(row, row + BATCH_SIZE) for row in range(0, signal_count, BATCH_SIZE))
    map_in_threads(decompose_rows, batches)
    return Decomposition(
        mode_signals.reshape((*batch_shape, modes, length)),
        residual.reshape(signals.shape),
        centers.reshape((*batch_shape, modes)),
        sweep_counts.reshape(batch_shape),
    )


# By default XLA uses only half the width of a CPU's 512-bit vector registers.
@partial(
    jax.jit,
    static_argnames=("tau", "pin_first"),
    compiler_options={"xla_cpu_prefer_vector_width": 512},
)
def _decompose_spectra(
    spectra: Array,
    tolerances: Array,
    initial_centers: Array,
    alpha: float,
    max_sweeps: int,
    tau: float,
    pin_first: bool,
) -> tuple[Array, Array, Array]:
    """Iterate each row of `spectra`, (signals, length), to its entry in `tolerances`.

    Returns the mode spectra, (signals, modes, length), the centers, (signals, modes), and the sweep
    counts, (signals,).
    """
    length = spectra.shape[1]
    frequency = jnp.arange(length, dtype=spectra.dtype) / (2 * length)
    # On a CPU a dot product with ones is faster than `sum`. A GPU would lower its precision.
    dot, ones = partial(jnp.dot, precision="highest"), jnp.ones_like(frequency)

    def decompose_spectrum(arguments: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        spectrum, tolerance = arguments

        def run_sweep(state: _SweepState) -> _SweepState:
            previous, centers, multiplier, sweep_count, _ = state
            filters = 1 / (1 + alpha * (frequency - centers[:, None]) ** 2)
            remainder = (spectrum + multiplier / 2 if tau else spectrum) - sum(previous)
            filtered = []
            for mode_spectrum, wiener_filter in zip(previous, filters, strict=True):
                remainder += mode_spectrum
                filtered.append(remainder * wiener_filter)
                remainder -= filtered[-1]
            if tau:
                multiplier += tau * (remainder - multiplier / 2)
            updated = jnp.stack(filtered)
            # Each center moves to the centroid of its mode's power spectrum.
            energy, weighted_energy = dot(updated**2, ones), dot(updated**2, frequency)
            centers = jnp.where(energy > 0, weighted_energy / energy, centers)
            if pin_first:
                centers = centers.at[0].set(0)
            return _SweepState(
                updated,
                centers,
                multiplier,
                sweep_count + 1,
                dot(sum((updated - previous) ** 2), ones),
            )

        def should_continue(state: _SweepState) -> Array:
            return (state.change > tolerance) & (state.sweep_count < max_sweeps)

        zeros = jnp.zeros((len(initial_centers), length), spectra.dtype)
        initial_state = _SweepState(
            zeros, initial_centers, zeros[0], jnp.array(0), jnp.array(jnp.inf, spectra.dtype)
        )
        state = jax.lax.while_loop(should_continue, run_sweep, initial_state)
        return state.mode_spectra, state.centers, state.sweep_count

    # A CPU runs the signals sequentially: one fits its L1 cache, and none waits for a slower one.
    batch_size = None if jax.default_backend() == "cpu" else len(spectra)
    return jax.lax.map(decompose_spectrum, (spectra, tolerances), batch_size=batch_size)
