"""Interleaved series are read and written in bands, which must give what single series give."""

from itertools import product

import numba
import numpy as np
import pytest
import xarray as xr

from xr_tsgap.gaps.engine.backend import Signal
from xr_tsgap.gaps.engine.memory import GridBackend
from xr_tsgap.gaps.kernels.moments import N_FINITE, N_NAN, SHIFT, SQUARES, SUM, Standard
from xr_tsgap.gaps.kernels.transposing import transpose
from xr_tsgap.gaps.patterns.base import PATTERNS, Pattern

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


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32])
def test_transposing_writes_its_cells_and_no_others(dtype):
    compiled = numba.njit(lambda *arguments: transpose(*arguments))
    source = np.random.default_rng(0).integers(1, 256, (30, 31)).astype(dtype)
    for n_rows, n_columns in product([1, 3, 8, 9, 23], repeat=2):
        out, wanted = np.zeros((2, 28, 29), dtype)
        wanted[2 : 2 + n_columns, 3 : 3 + n_rows] = source[1 : 1 + n_rows, 4 : 4 + n_columns].T
        compiled(source.ravel(), 31 + 4, 31, out.ravel(), 2 * 29 + 3, 29, n_rows, n_columns)
        assert np.array_equal(out, wanted)


@pytest.mark.parametrize(("n_steps", "width"), SIZES)
def test_levels_of_bands_rise_with_the_values(n_steps, width):
    cells = interleaved(n_steps, width, "float64").values.swapaxes(1, 2)
    signal = Signal(cells, Standard(np.zeros(()), np.ones(())), False)
    levels = np.concatenate(GridBackend(cells).tiles(cells, None, signal).each(lambda t: t.levels))
    flat = cells.ravel()
    assert np.array_equal(levels == 0, np.isnan(flat))
    assert (np.diff(levels[flat.argsort()][: np.isfinite(flat).sum()].astype(int)) >= 0).all()


def test_a_pattern_may_mark_its_cells_with_any_truth_values():
    class Alternate(Pattern):
        name = "alternate"

        def draw(self, tiles, run):
            return tiles.map(lambda tile: tile._replace(taken=(tile.steps().repeat(2) % 2)[::2]))

    try:
        da = xr.DataArray(np.ones((20, 9)), dims=["time", "feature"])
        assert (
            np.arange(20) % 2 == da.tsgap.simulate("mcar", 0.5, pattern="alternate").injected.T
        ).all()
    finally:
        del PATTERNS["alternate"]
