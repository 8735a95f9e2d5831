"""Batched VMD against vmdpy, on sliding one-week windows of 15-minute load.

python benchmarks/vmd_speed.py DATA_DIRECTORY
"""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from vmdpy import VMD

import loadahead as la
from loadahead.algorithms.vmd import vmd

WINDOW_STEPS, MODE_COUNT, ALPHA, TOLERANCE = 672, 5, 2000, 1e-7
# vmdpy is timed on one window in this many.
VMDPY_STRIDE = 20
REPEAT_COUNT = 7


def main(data_directory: Path) -> None:
    history = la.read(data_directory / "china_area1.parquet")
    assert isinstance(history, la.History)
    for month in ("2014-07", "2014-12"):
        windows = sliding_window_view(history.load[month].interpolate().to_numpy(), WINDOW_STEPS)
        # vmdpy's stopping criterion depends on the scale, so both receive unit-variance windows.
        windows = windows / windows.std(axis=1, keepdims=True)
        batched_seconds, vmdpy_seconds = [], []  # Per window.
        for _ in range(REPEAT_COUNT):
            start_time = perf_counter()
            decomposition = vmd(windows, MODE_COUNT, alpha=ALPHA, tolerance=TOLERANCE)
            batched_seconds.append((perf_counter() - start_time) / len(windows))
            start_time = perf_counter()
            vmdpy_results = [
                VMD(window, ALPHA, 0, MODE_COUNT, 0, 1, TOLERANCE)
                for window in windows[::VMDPY_STRIDE]
            ]
            vmdpy_seconds.append((perf_counter() - start_time) / len(vmdpy_results))
        vmdpy_modes = np.array(
            [modes[frequencies[-1].argsort()] for modes, _, frequencies in vmdpy_results]
        )
        differences = np.abs(decomposition.modes[::VMDPY_STRIDE] - vmdpy_modes).max(axis=(1, 2))
        batched_ms, vmdpy_ms = 1000 * np.median(batched_seconds), 1000 * np.median(vmdpy_seconds)
        print(
            f"{month}: {len(windows)} windows at {batched_ms:.3f} ms each "
            f"({1000 * batched_seconds[0]:.3f} on the first call); vmdpy, {len(vmdpy_results)} at "
            f"{vmdpy_ms:.1f} ms: {vmdpy_ms / batched_ms:.0f} times. Modes differ by "
            f"{np.median(differences):.0e} (median) to {differences.max():.0e} standard deviations."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
