"""Worker counts under a container's limits."""

import os
from types import SimpleNamespace

import pytest

from loadahead.parallel import processes
from loadahead.parallel.memory import get_available_bytes

GB = 10**9
V2_GROUP = {
    "memory.max": 4 * GB,
    "memory.high": "max",
    "memory.current": 3 * GB,
    "memory.stat": f"active_file 5\ninactive_file {2 * GB}",
}
V1_GROUP = {
    "memory.limit_in_bytes": 4 * GB,
    "memory.usage_in_bytes": 3 * GB,
    "memory.stat": f"inactive_file 5\ntotal_inactive_file {2 * GB}",
}


@pytest.mark.parametrize(
    ("membership", "directory", "files", "expected_bytes"),
    [
        ("0::/", "", V2_GROUP, 3 * GB),
        ("0::/jobs.slice/job", "jobs.slice", V2_GROUP, 3 * GB),
        ("0::/job", "job", V2_GROUP | {"memory.high": 2 * GB}, GB),
        ("0::/job", "other", V2_GROUP, 64 * GB),
        ("0::/", "", V2_GROUP | {"memory.max": "max"}, 64 * GB),
        ("4:memory:/docker/abc\n1:cpu,cpuacct:/", "memory", V1_GROUP, 3 * GB),
        ("4:memory:/job", "memory/job", V1_GROUP, 3 * GB),
        ("4:memory:/", "memory", V1_GROUP | {"memory.limit_in_bytes": 2**63 - 4096}, 64 * GB),
        ("", "", {}, 64 * GB),
    ],
)
def test_available_memory_follows_cgroup_limit(
    monkeypatch, tmp_path, membership, directory, files, expected_bytes
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    contents = {f"sys/fs/cgroup/{directory}/{name}": value for name, value in files.items()}
    for name, value in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n".lstrip())
    assert get_available_bytes(tmp_path) == expected_bytes


def test_worker_count_follows_cgroup_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda core_count: 1)
    assert processes.get_max_worker_count() == 1


@pytest.mark.parametrize(
    ("core_count", "available_bytes", "min_core_count", "expected_count"),
    [(64, 4 * GB, 1, 3), (2, 64 * GB, 1, 2), (1, 64 * GB, 2, 2), (8, GB, 2, 1)],
)
def test_worker_count_is_limited_by_cores_and_memory(
    monkeypatch, core_count, available_bytes, min_core_count, expected_count
):
    monkeypatch.setattr(processes, "_get_core_quota", lambda: core_count)
    monkeypatch.setattr(processes, "get_available_bytes", lambda: available_bytes)
    assert processes.get_max_worker_count(min_core_count) == expected_count


@pytest.mark.parametrize(("user_value", "expected_value"), [(None, "false"), ("true", "true")])
def test_worker_preallocates_gpu_only_on_request(monkeypatch, user_value, expected_value):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.delenv(name, raising=False)
    if user_value:
        monkeypatch.setenv(name, user_value)
    with processes.ProcessPool(1) as pool:
        assert pool.submit(os.getenv, name).result() == expected_value
