"""Knowledge-space models for response tables with missing cells."""

from xr_tsgap.ks import datasets
from xr_tsgap.ks.change import Change, fit_change
from xr_tsgap.ks.core.exceptions import (
    ConvergenceWarning,
    ReversedItemWarning,
    UnobservedItemWarning,
)
from xr_tsgap.ks.data.logs import from_long
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix, ResponseMatrix
from xr_tsgap.ks.diagnostics.accuracy import ClassificationAccuracy
from xr_tsgap.ks.diagnostics.bootstrap import Bootstrap
from xr_tsgap.ks.diagnostics.comparison import compare
from xr_tsgap.ks.diagnostics.goodness import (
    GoodnessOfFit,
    SaturatedFit,
    incomplete_gof,
    independent_mask_pearson,
    saturated_incomplete,
)
from xr_tsgap.ks.diagnostics.groups import GroupTest
from xr_tsgap.ks.diagnostics.identification import Identifiability, identifiability
from xr_tsgap.ks.estimation.estimator import Estimate
from xr_tsgap.ks.files import load, save
from xr_tsgap.ks.fitting import (
    bootstrap_blim_incomplete,
    estimate_blim_incomplete,
    fit_blim,
    fit_slm,
)
from xr_tsgap.ks.masks import mechanism_mask
from xr_tsgap.ks.models.constraints import BLIMConstraints
from xr_tsgap.ks.models.model import BLIM, SLM
from xr_tsgap.ks.models.prediction import Prediction
from xr_tsgap.ks.models.simulation import (
    sample_observation_masks,
    simulate_blim,
    simulate_blim_incomplete,
)
from xr_tsgap.ks.result import BLIMFit, predict_blim_incomplete
from xr_tsgap.ks.selection import StructureChoice, choose_structure
from xr_tsgap.ks.structures.course import Course
from xr_tsgap.ks.structures.iita import IITAResult, iita
from xr_tsgap.ks.structures.reading import read_structure
from xr_tsgap.ks.structures.states import KnowledgeStructure, space_from_prerequisites
from xr_tsgap.ks.treatment_comparison import TreatmentComparison, compare_treatments

__all__ = [
    "BLIM",
    "SLM",
    "BLIMConstraints",
    "BLIMFit",
    "Bootstrap",
    "Change",
    "ClassificationAccuracy",
    "ConvergenceWarning",
    "Course",
    "Estimate",
    "GoodnessOfFit",
    "GroupTest",
    "IITAResult",
    "Identifiability",
    "IncompleteResponseMatrix",
    "KnowledgeStructure",
    "Prediction",
    "ResponseMatrix",
    "ReversedItemWarning",
    "SaturatedFit",
    "StructureChoice",
    "TreatmentComparison",
    "UnobservedItemWarning",
    "bootstrap_blim_incomplete",
    "choose_structure",
    "compare",
    "compare_treatments",
    "datasets",
    "estimate_blim_incomplete",
    "fit_blim",
    "fit_change",
    "fit_slm",
    "from_long",
    "identifiability",
    "iita",
    "incomplete_gof",
    "independent_mask_pearson",
    "load",
    "mechanism_mask",
    "predict_blim_incomplete",
    "read_structure",
    "sample_observation_masks",
    "saturated_incomplete",
    "save",
    "simulate_blim",
    "simulate_blim_incomplete",
    "space_from_prerequisites",
]
