"""Size limits, checked before anything is allocated."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MOST_STEPS = 2**31 - 1
MOST_RUNS = 100_000
MOST_LAZY_RUNS = 5_000
MOST_LAZY_DRAWS = 1_000_000
"""Of runs times chunks."""
MOST_GROUPS = 20_000_000
MOST_DESCRIBED = 2_000
MOST_DIAGNOSED_PAIRS = 1_000_000

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    # By controller, of which version 2 names none: the limit, the use, and the prefix of totals.
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def memory_limit() -> float:
    """The bytes still to be had from the machine, under the process's caps and in its container."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped = resident = data = 0
    with suppress(OSError, ValueError):  # Only Linux has this file.
        pages = (_PROCESS / "statm").read_text().split()
        mapped, resident, _, _, _, data = (int(count) * page for count in pages[:6])
    left = [os.sysconf("SC_PHYS_PAGES") * page - resident, *_left_in_cgroups()]
    for kind, held in (resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            left.append(cap - held)
    return max(min(left), 0)


def _left_in_cgroups() -> Iterator[int]:
    """For the process's control group and each above it, its limit less what it holds.

    A container may see the host's name for its group, and have that group at the top.
    """
    with suppress(OSError, ValueError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for controller in _CGROUP_FILES.keys() & controllers.split(","):
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # It has no such file, or it says "max".
                        yield _left_in(_CGROUPS / controllers / folder, *_CGROUP_FILES[controller])


def _left_in(folder: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit, held = int((folder / limit_file).read_text()), 0
    with suppress(OSError, ValueError, KeyError):
        stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        # Cached files count as used, but give way when the memory is needed.
        cached = sum(int(stats[f"{prefix}{state}_file"]) for state in ("active", "inactive"))
        held = int((folder / usage_file).read_text()) - cached
    return limit - held


def check_memory(n_bytes: float, remedy: str) -> None:
    # Reading the limits takes a millisecond, and the imported libraries need this much anyway.
    if n_bytes > 2**28 and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"This needs about {n_bytes / 1e9:,.1f} GB, and only {limit / 1e9:,.1f} GB of memory "
            f"can be had. {remedy}"
        )


def check_at_most(what: str, count: int, most: int, remedy: str) -> None:
    if count > most:
        raise ValueError(f"{count:,} {what} are above the limit of {most:,}. {remedy}")


def check_steps(n_steps: int) -> None:
    check_at_most("time steps", n_steps, MOST_STEPS, "Split the series.")


def result_bytes(n_cells: int, itemsize: int) -> int:
    """The gappy copy, the two masks and the working levels."""
    return n_cells * (max(itemsize, 4) + 4)
