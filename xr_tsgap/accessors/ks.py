"""The `.ks` accessor of DataFrames."""

import pandas as pd

from xr_tsgap.accessors.forwarding import Accessor, Forwarded, ForwardedSecond
lazy from xr_tsgap import ks


@pd.api.extensions.register_dataframe_accessor("ks")
class KSAccessor(Accessor):
    """Knowledge-space models for a table of responses: 1 correct, 0 wrong, blank missing."""

    fit_blim = ForwardedSecond(lambda: ks.fit_blim)
    fit_slm = ForwardedSecond(lambda: ks.fit_slm)
    compare_treatments = ForwardedSecond(lambda: ks.compare_treatments)
    fit_change = ForwardedSecond(lambda: ks.fit_change, "pre")
    choose_structure = ForwardedSecond(lambda: ks.choose_structure)
    iita = Forwarded(lambda: ks.iita, "data")
    from_long = Forwarded(lambda: ks.from_long, "log")
