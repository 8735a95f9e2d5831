"""The memory that this process and its workers may still use, also inside a container."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

lazy import psutil

# By a hierarchy's controller in /proc/self/cgroup ("" for cgroup v2): its mount point, its files of
# limits, its file of usage, and the key in memory.stat of the page cache that can be reclaimed.
CGROUP_LAYOUTS = frozendict(
    {
        "": ("sys/fs/cgroup", ("memory.max", "memory.high"), "memory.current", "inactive_file"),
        "memory": (
            "sys/fs/cgroup/memory",
            ("memory.limit_in_bytes",),
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    }
)


def get_available_bytes(root: Path = Path("/")) -> int:
    """Return the machine's available memory, or less if a cgroup's limit leaves less.

    psutil reports the host's memory inside a container. `root` contains `proc` and `sys`.
    """
    return max(min([psutil.virtual_memory().available, *_iterate_cgroup_free_bytes(root)]), 0)


def _iterate_cgroup_free_bytes(root: Path) -> Iterator[int]:
    """Yield limit minus usage, for each limit of this process's cgroups and their ancestors."""
    for line in _read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        for controller in CGROUP_LAYOUTS.keys() & controllers.split(","):
            mount_point, limit_files, usage_file, cache_key = CGROUP_LAYOUTS[controller]
            # A container may have its own group at the mount point, under the host's `path`.
            group = PurePosixPath(path.lstrip("/"))
            for directory in (root / mount_point / name for name in (group, *group.parents)):
                statistics = _read_text(directory / "memory.stat")
                cache_bytes = sum(map(int, re.findall(rf"(?m)^{cache_key} (\d+)", statistics)))
                used_bytes = int(_read_text(directory / usage_file) or 0) - cache_bytes
                limits = (_read_text(directory / name) for name in limit_files)
                yield from (int(limit) - used_bytes for limit in limits if limit.isdecimal())


def _read_text(path: Path) -> str:
    """Return the stripped contents of `path`, or "" if it cannot be read."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).strip()
    return ""
