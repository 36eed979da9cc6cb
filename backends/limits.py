"""How many cores and how much memory this process has been allowed, which may be far less than the machine has."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

if sys.platform != "win32":
    import resource

MEMBERSHIP = Path("/proc/self/cgroup")  # lines of "number:controllers:group"
CGROUPS = Path("/sys/fs/cgroup")
USAGE = Path("/proc/self/statm")  # in pages: all that is mapped, resident, resident from files, code, 0, data, 0


def cores() -> int:
    """The fewest threads that the process's affinity, a container's quota and `OMP_NUM_THREADS` allow."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # a list gives nested levels
    if outermost.isdecimal() and int(outermost) > 0:
        allowed = min(allowed, int(outermost))
    return max(int(min(allowed, container_cores())), 1)


def spare_memory() -> tuple[float, str]:
    """The bytes that this process may still take, and the name of the limit that says so."""
    if sys.platform == "win32":  # Windows never overcommits, so an allocation itself fails at once
        return math.inf, "nothing"
    pages = read_numbers(USAGE) or [0] * 7
    mapped, resident, from_files, _, _, data, _ = (count * resource.getpagesize() for count in pages)
    held = resident - from_files  # the system can take back what files hold
    spare = {
        "this machine's memory": os.sysconf("SC_PHYS_PAGES") * resource.getpagesize() - held,
        "the container's memory limit": container_memory() - held,
    }
    for name, kind, used in [("ulimit -v", resource.RLIMIT_AS, mapped), ("ulimit -d", resource.RLIMIT_DATA, data)]:
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            spare[name] = limit - used
    tightest = min(spare, key=spare.__getitem__)
    return max(spare[tightest], 0), tightest


def require_for_numba(size: float) -> None:
    """Raise MemoryError unless `size` bytes are spare. When LLVM runs out, it ends the process."""
    spare, limit = spare_memory()
    if spare < size:
        raise MemoryError(
            f"numba needs about {size / 1e6:.0f} MB, and {limit} leaves {spare / 1e6:.0f} MB; "
            "raise the limit, or pass backend='numpy'"
        )


@cache
def container_cores() -> float:
    """The processor time that the control groups allow, in cores."""
    quotas = [math.inf]
    for group in control_groups("cpu"):
        numbers = read_numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(numbers) == 2:  # with no quota there is only a period
            quota, period = numbers
            quotas.append(quota / period)
    return min(quotas)


@cache
def container_memory() -> float:
    """The bytes that the control groups allow."""
    limits = [math.inf]
    for group in control_groups("memory"):
        limits += read_numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return min(limits)


def control_groups(controller: str) -> list[Path]:
    """The folders of this process's control group and of all those above it, in cgroup versions 1 and 2."""
    folders = []
    with suppress(OSError):  # only Linux has them
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root = CGROUPS / controller if controllers else CGROUPS
                group = Path(name.lstrip("/"))
                folders += [root / level for level in (group, *group.parents)]
    return folders


def read_numbers(*files: Path) -> list[int]:
    """The numbers in whichever of the files exist. "max" and "-1", which mean no limit, are left out."""
    words = []
    for file in files:
        with suppress(OSError):
            words += file.read_text().split()
    return [int(word) for word in words if word.isdecimal()]
