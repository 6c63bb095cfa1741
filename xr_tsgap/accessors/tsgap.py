"""The `.tsgap` accessor of DataArrays, Datasets, DataTrees, Series and DataFrames."""

import pandas as pd
import xarray as xr

from xr_tsgap.accessors.forwarding import Accessor, Forwarded
lazy from xr_tsgap.gaps import api


@xr.register_dataarray_accessor("tsgap")
@xr.register_dataset_accessor("tsgap")
@xr.register_datatree_accessor("tsgap")
@pd.api.extensions.register_series_accessor("tsgap")
@pd.api.extensions.register_dataframe_accessor("tsgap")
class TsgapAccessor(Accessor):
    """Simulate and describe gaps in time series, and compare the methods that fill them."""

    simulate = Forwarded(lambda: api.simulate)
    folds = Forwarded(lambda: api.folds)
    remove = Forwarded(lambda: api.remove)
    replay = Forwarded(lambda: api.replay)
    gaps = Forwarded(lambda: api.list_gaps)
    describe = Forwarded(lambda: api.describe)
    diagnose = Forwarded(lambda: api.diagnose)
    benchmark = Forwarded(lambda: api.benchmark)
