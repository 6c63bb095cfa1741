"""The measures of a fill's error. Each file here registers its own."""

from xr_tsgap._plugins import import_all

import_all(__name__, __path__)
