"""The public names of the gaps half, which the package offers at its top level."""

from xr_tsgap.gaps.arrays import simulate_missingness
from xr_tsgap.gaps.benchmarking import benchmark
from xr_tsgap.gaps.diagnostics.describing import describe, list_gaps
from xr_tsgap.gaps.evaluation.comparison import Comparison
from xr_tsgap.gaps.replaying import replay
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.simulation import simulate

__all__ = [
    "Comparison",
    "Simulation",
    "benchmark",
    "describe",
    "list_gaps",
    "replay",
    "simulate",
    "simulate_missingness",
]
