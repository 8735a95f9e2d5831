"""Elapsed time and peak memory of a process, including the worker processes that it starts."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import Self, override

import psutil

LOADAHEAD_COMMAND = (sys.executable, "-m", "loadahead")
SAMPLE_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ResourceUsage:
    """Elapsed time, and peak resident memory."""

    seconds: float
    megabytes: float

    @override
    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


class ResourceMonitor:
    """A context manager that samples the total memory of `process` and its descendants.

    `usage` is set when the `with` block exits.
    """

    usage: ResourceUsage

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._peak_bytes = 0
        self._stop_event = Event()

    def __enter__(self) -> Self:
        self._start_time = time.perf_counter()
        Thread(target=self._sample_memory, daemon=True).start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.usage = ResourceUsage(time.perf_counter() - self._start_time, self._peak_bytes / 1e6)
        self._stop_event.set()

    def _sample_memory(self) -> None:
        while not self._stop_event.wait(SAMPLE_INTERVAL_SECONDS):
            with suppress(psutil.Error):
                processes = (self._process, *self._process.children(recursive=True))
                total_bytes = sum(process.memory_info().rss for process in processes)
                self._peak_bytes = max(self._peak_bytes, total_bytes)


def measure_command(*command: object) -> ResourceUsage:
    """Run `command`, and return its time and peak memory.

    Raises:
        RuntimeError: The exit status is not 0.
    """
    with TemporaryFile() as stderr:
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=stderr)
        with ResourceMonitor(psutil.Process(process.pid)) as monitor:
            status = process.wait()
        if status:
            stderr.seek(0)
            stderr_tail = stderr.read().decode()[-2000:]
            raise RuntimeError(f"{command} exited with status {status}:\n{stderr_tail}")
    return monitor.usage
