"""Missing data on labelled objects. Importing the package registers `.tsgap` and `.ks`."""

from importlib import import_module
from typing import TYPE_CHECKING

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

# Both halves need numba, so they load on first use. A checker sees only the imports, which lets it
# report a misspelled name.
if TYPE_CHECKING:
    from xr_tsgap import ks
    from xr_tsgap.gaps.api import (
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
else:
    from xr_tsgap import accessors  # noqa: F401  (The import registers them.)

    def __getattr__(name):
        if name == "ks":
            return import_module("xr_tsgap.ks")
        if name not in __all__:
            raise AttributeError(f"module 'xr_tsgap' has no attribute {name!r}")
        globals()[name] = getattr(import_module("xr_tsgap.gaps.api"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
