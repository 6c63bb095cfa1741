"""Size limits, checked before anything is allocated."""

import os
import sys

MOST_STEPS = 2**31 - 1
MOST_RUNS = 100_000
MOST_GROUPS = 20_000_000
MOST_FEATURE_PAIRS = 2_000**2


def memory_limit() -> float:
    """The machine's memory, or the process's cap if that is lower."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return installed if cap == resource.RLIM_INFINITY else min(installed, cap)


def check_memory(n_bytes: float, remedy: str) -> None:
    if n_bytes > 2**26 and n_bytes > (limit := memory_limit()):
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
