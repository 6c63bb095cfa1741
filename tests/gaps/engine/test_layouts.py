"""Interleaved series are read and written in bands, which must give what single series give."""

import numpy as np
import pytest
import xarray as xr

from xr_tsgap.gaps.engine.memory import GridBackend
from xr_tsgap.gaps.kernels.moments import N_FINITE, N_NAN, SHIFT, SQUARES, SUM

SIZES = [(n_steps, width) for n_steps in (5, 8, 61, 2100) for width in (2, 7, 8, 9, 35, 100, 330)]


def interleaved(n_steps, width, dtype):
    """With a lone NaN late in the first sample, and many in the last."""
    rng = np.random.default_rng([n_steps, width])
    values = rng.normal(size=(3, n_steps, width)).astype(dtype)
    values[0, -2, -1] = np.nan
    values[2][rng.random((n_steps, width)) < 0.1] = np.nan
    return xr.DataArray(values, dims=["sample", "time", "feature"])


@pytest.mark.parametrize(("n_steps", "width"), SIZES)
def test_bands_give_the_masks_of_rows(n_steps, width):
    da = interleaved(n_steps, width, "float32" if width % 2 else "float64")
    rows = da.transpose(..., "time")
    rows = rows.copy(data=np.ascontiguousarray(rows))
    for mechanism, driver in ("mcar", None), ("mnar", None), ("mar", 0), ("mar", da[::-1]):
        one, other = (
            own.tsgap.simulate(mechanism, 0.3, driver=driver, where=da > -1, seed=0)
            for own in (da, rows)
        )
        assert one.injected.equals(other.injected.transpose(*da.dims))
        assert not (one.injected & ~(da > -1)).any()


@pytest.mark.parametrize(("n_steps", "width"), SIZES)
def test_moments_of_bands_are_numpys(n_steps, width):
    cells = interleaved(n_steps, width, "float64").values.swapaxes(1, 2)
    cells[1, 0, n_steps // 2] = np.inf
    sums = GridBackend(cells).fold(cells)
    deviations = np.where(np.isfinite(cells), cells - sums[..., SHIFT, None], 0)
    assert np.array_equal(sums[..., N_FINITE], np.isfinite(cells).sum(-1))
    assert np.array_equal(sums[..., N_NAN], np.isnan(cells).sum(-1))
    assert np.array_equal(sums[..., SUM], deviations.cumsum(-1)[..., -1])
    assert np.array_equal(sums[..., SQUARES], (deviations**2).cumsum(-1)[..., -1])


def test_values_whose_sums_overflow_stay_eligible():
    da = xr.DataArray(np.tile([1e308, -1e308, 0.0, 1e308], 50), dims="time")
    sim = da.tsgap.simulate("mnar", 0.3, na_values=[], seed=0)
    assert sim.counts.eligible.item() == 200
