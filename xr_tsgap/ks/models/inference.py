"""The choice between the two ways to weigh the states."""

from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.models.beliefs import Beliefs
from xr_tsgap.ks.models.course_beliefs import CourseBeliefs
from xr_tsgap.ks.models.parameters import Parameters


def beliefs_of(model: Parameters, patterns: Patterns) -> Beliefs:
    return (Beliefs if model.spec.prior.is_listed else CourseBeliefs)(model, patterns)
