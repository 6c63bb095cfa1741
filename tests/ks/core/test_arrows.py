"""The algebra that works group by group, against that of the full matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from xr_tsgap import ks
from xr_tsgap.ks.core import arrows
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.factors import Factor
from xr_tsgap.ks.core.quadratics import box_step

SIZES = [3, 4, 0, 2, 5]


@pytest.fixture
def by_groups(monkeypatch):
    monkeypatch.setattr(arrows, "FEW_COLUMNS", 0)


def products(rng, n_rows):
    scores = [rng.normal(size=(n_rows, SIZES[0] + size)) for size in SIZES[1:]]
    for own in scores:
        own[:, 2] = own[:, 0] * (n_rows < 5) + own[:, 2] * (n_rows >= 5)
    return Arrow.summed(enumerate(own.T @ own for own in scores), SIZES)


@pytest.mark.parametrize("n_rows", [1, 3, 4, 20])
def test_a_factor_has_the_rank_null_space_and_inverse_of_the_full_matrix(by_groups, n_rows):
    matrix = products(np.random.default_rng(n_rows), n_rows)
    whole, factor = matrix.whole(), Factor(matrix, matrix.diagonal())
    assert factor.rank == np.linalg.matrix_rank(whole)
    assert (factor.entangled == (abs(null_space(whole)) > 1e-7).any(axis=1)).all()
    everything = slice(0, len(whole))
    assert factor.determines(whole, everything).all()
    assert (factor.determines(np.eye(len(whole)), everything) == ~factor.entangled).all()
    inverse = factor.root().times_transpose(np.eye(len(whole)))
    assert_allclose(whole @ inverse @ whole, whole, atol=1e-7)


def test_a_step_within_wide_bounds_solves_the_full_equations(by_groups):
    rng = np.random.default_rng(0)
    matrix, slope = products(rng, 20), rng.normal(size=sum(SIZES))
    far = np.full(len(slope), 1e6)
    step = box_step(matrix, matrix.diagonal(), 0.1, slope, -far, far)
    assert_allclose((matrix.whole() + np.diag(0.1 * matrix.diagonal())) @ step, slope)


def skills(n_items, n_skills):
    qmatrix = pd.DataFrame(np.eye(n_skills, dtype=int)[np.arange(n_items) % n_skills])
    return ks.KnowledgeStructure.from_qmatrix(qmatrix)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("structure", [skills(12, 3), skills(5, 3)], ids=["identified", "weak"])
@pytest.mark.parametrize(
    "design",
    [
        {},
        {"weights": np.linspace(0.3, 3, 1200)},
        {"clusters": np.arange(1200) % 24},
        {"clusters": np.arange(1200) % 25},
    ],
    ids=["plain", "weights", "clusters within groups", "clusters across groups"],
)
def test_standard_errors_are_those_of_the_full_matrix(monkeypatch, structure, design):
    table = ks.simulate_blim(structure, 1200, seed=1)

    def results():
        fit = ks.fit_blim(structure, table, groups=np.arange(1200) % 4, **design)
        tables = pd.concat([fit.summary(), fit.skill_prevalence_by_group])
        return fit.log_likelihood, fit.design_effect, tables.std_error, fit.skill_prevalence.upper

    full = results()
    monkeypatch.setattr(arrows, "FEW_COLUMNS", 0)
    for found, expected in zip(results(), full, strict=True):
        assert_allclose(found, expected, rtol=2e-3)


def test_hundreds_of_schools_get_intervals_that_cover():
    structure, n_groups = skills(20, 4), 400
    table = ks.simulate_blim(structure, 60 * n_groups, seed=0)
    fit = ks.fit_blim(structure, table, groups=np.arange(len(table)) % n_groups)
    assert fit.npar > 6000
    found = fit.skill_prevalence_by_group
    assert 0.93 < ((found.lower < 0.5) & (found.upper > 0.5)).mean() < 0.99


def test_the_gain_of_many_alike_groups_has_the_interval_of_their_pool():
    structure = skills(8, 2)
    before, after = (ks.simulate_blim(structure, 8000, seed=seed) for seed in range(2))
    grouped = ks.fit_change(structure, before, after, groups=np.arange(8000) % 40)
    pooled = ks.fit_change(structure, before, after)
    assert_allclose(grouped.gain_interval(), pooled.gain_interval(), atol=0.005)
