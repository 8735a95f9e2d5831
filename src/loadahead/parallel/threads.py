"""Running small jobs on threads, each with one BLAS thread."""

import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before threadpoolctl lists libraries)
from threadpoolctl import ThreadpoolController

# More threads than this only contend for the GIL, and use more memory.
MAX_THREAD_COUNT = 8


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context in which BLAS uses one thread.

    NumPy and SciPy each bundle a BLAS. When calls on small matrices alternate between them, their
    thread pools compete for the cores and run several times slower than one thread.
    """
    return _get_controller().limit(limits=1, user_api="blas")


def get_cpu_count() -> int:
    """Return the number of usable cores, at most `OMP_NUM_THREADS`."""
    core_count, limit = os.process_cpu_count() or 1, os.environ.get("OMP_NUM_THREADS", "")
    return min(core_count, int(limit)) if limit.isdecimal() and int(limit) else core_count


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Return `function` of each of `items`, in order, for a function that releases the GIL."""
    items = list(items)
    if (thread_count := min(get_cpu_count(), MAX_THREAD_COUNT, len(items))) < 2:
        return list(map(function, items))
    pool = ThreadPoolExecutor(thread_count)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def call_in_threads[First, Second](
    first: Callable[[], First], second: Callable[[], Second]
) -> tuple[First, Second]:
    """Return the results of two functions, which run at the same time if there are two cores."""
    functions: list[Callable[[], Any]] = [first, second]
    first_result, second_result = map_in_threads(operator.call, functions)
    return first_result, second_result


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()
