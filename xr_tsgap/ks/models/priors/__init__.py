"""The families of priors over the states, one file each."""

from xr_tsgap._plugins import import_all

import_all(__name__, __path__)
