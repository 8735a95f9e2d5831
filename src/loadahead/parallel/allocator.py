"""Settings of the memory allocators, for the CPU and for JAX on a GPU."""

import os
import platform
import sys
from functools import cache
lazy import ctypes

# The `mallopt` parameters M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, with their values in bytes.
MALLOC_THRESHOLDS = frozendict({-1: 2**27, -3: 2**25})


@cache
def configure_allocator() -> None:
    """Make glibc reuse the memory of freed arrays.

    By default it returns each large array to the system, so that the next one causes page faults.
    This is for the command line and the workers, never for a caller's process. `docs/speed.md` has
    the measured gain.
    """
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        for parameter, size_bytes in MALLOC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(parameter, size_bytes)


def disable_gpu_preallocation() -> None:
    """Make JAX allocate GPU memory on demand, unless the user has chosen or JAX has started.

    By default each process reserves 75% of the GPU, so that a second one runs out of memory.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
