"""Why cells go (`mechanisms.py`), and how the gaps lie in time (one file for each pattern)."""

from xr_tsgap._plugins import import_all

import_all(__name__, __path__)
