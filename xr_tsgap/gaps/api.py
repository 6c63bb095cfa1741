"""The public names of the gaps half, which the package offers at its top level."""

from xr_tsgap.gaps.arrays import simulate_missingness
from xr_tsgap.gaps.diagnosing import Diagnosis, diagnose
from xr_tsgap.gaps.diagnostics.describing import describe, list_gaps
from xr_tsgap.gaps.evaluation.comparison import Comparison, load_comparison
from xr_tsgap.gaps.hiding import folds, remove
from xr_tsgap.gaps.replaying import replay
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.simulation import simulate
from xr_tsgap.gaps.studies.benchmarking import benchmark

__all__ = [
    "Comparison",
    "Diagnosis",
    "Simulation",
    "benchmark",
    "describe",
    "diagnose",
    "folds",
    "list_gaps",
    "load_comparison",
    "remove",
    "replay",
    "simulate",
    "simulate_missingness",
]
