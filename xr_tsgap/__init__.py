"""Missing data on labelled objects. Importing the package registers `.tsgap` and `.ks`."""

from xr_tsgap import accessors  # noqa: F401  (The import registers them.)

# Both halves need numba, so they load on first use.
lazy import xr_tsgap.ks as ks
lazy from xr_tsgap.gaps.api import (
    Comparison,
    Diagnosis,
    Simulation,
    benchmark,
    describe,
    diagnose,
    folds,
    list_gaps,
    load_comparison,
    remove,
    replay,
    simulate,
    simulate_missingness,
)

__version__ = "0.2.0"

__all__ = [
    "Comparison",
    "Diagnosis",
    "Simulation",
    "benchmark",
    "describe",
    "diagnose",
    "folds",
    "ks",
    "list_gaps",
    "load_comparison",
    "remove",
    "replay",
    "simulate",
    "simulate_missingness",
]
