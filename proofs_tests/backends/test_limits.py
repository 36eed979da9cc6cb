"""The process keeps within the cores and the memory that it has been allowed."""

import math
import os
import subprocess
import sys

import pytest

from magnet_ref import memory
from magnet_ref.backends import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups and /proc are Linux's")


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A machine of 64 cores, and a function that lays out its control groups."""

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    for name in ("container_cores", "container_memory"):
        monkeypatch.setattr(limits, name, getattr(limits, name).__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return lay_out


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("2:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_container_s_quota_limits_the_threads(container, membership, files, cores):
    container(membership, files)
    assert limits.cores() == cores


@pytest.mark.parametrize(("setting", "cores"), [("3", 3), ("4,2", 4), ("100", 64), ("", 64), ("0", 64), ("many", 64)])
def test_omp_num_threads_limits_the_threads(container, monkeypatch, setting, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert limits.cores() == cores
    assert limits.container_memory() == math.inf


@pytest.mark.parametrize(
    ("membership", "file"), [("0::/job", "job/memory.max"), ("4:memory:/docker/1f", "memory/memory.limit_in_bytes")]
)
def test_a_job_beyond_a_container_s_memory_is_refused(container, monkeypatch, tmp_path, membership, file):
    pages = 10**8 // os.sysconf("SC_PAGE_SIZE")
    container(membership, {file: "500000000", "usage": f"{9 * pages} {3 * pages} {pages} 0 0 0 0"})
    monkeypatch.setattr(limits, "USAGE", tmp_path / "usage")
    memory.require(2.9e8, "training", "lower hidden")
    with pytest.raises(
        MemoryError, match="training needs about 400 MB, and the container's memory limit leaves 300 MB"
    ):
        memory.require(4e8, "training", "lower hidden")


def test_a_ulimit_that_leaves_no_room_for_numba_is_named():
    code = (
        "import resource, sys; from magnet_ref.cli import main;"
        "mapped = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize();"
        "resource.setrlimit(resource.RLIMIT_AS, (mapped + 10**8,) * 2); sys.exit(main(['demo']))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert "numba needs about 300 MB, and ulimit -v leaves" in result.stderr
