"""Conclusions under stop rules and clusters, which the masks and the counts alone do not show."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from benchmarks import ks_reports
from xr_tsgap import ks

ITEMS = list("abcde")
CHAIN = ks.space_from_prerequisites(ITEMS, list(pairwise(ITEMS)))
SHARED = ks.BLIMConstraints(beta_equal=[ITEMS], eta_equal=[ITEMS])


@pytest.mark.parametrize("n", [60, 2000])
def test_a_stop_at_the_first_error_leaves_six_rows_and_a_rank_of_five(n):
    df = ks.simulate_blim(CHAIN, n, seed=0)
    df = df.where((df == 0).cumsum(axis=1).shift(axis=1, fill_value=0) < 1)
    fits = [df.ks.fit_blim(CHAIN), df.ks.fit_blim(CHAIN, constraints=SHARED)]
    assert [fit.identifiability().rank for fit in fits] == [5, 5]
    assert ks.compare(fits)["delta_bic"].max() < 0.01


@pytest.mark.parametrize("n", [8, 30, 2000])
def test_random_blanks_keep_the_rank_of_the_design(n):
    for seed in range(10):
        df = ks.simulate_blim(CHAIN, n, seed=seed).astype(float)
        df.iloc[: n // 2, 3:] = np.nan
        assert df.ks.fit_blim(CHAIN, constraints=SHARED).identifiability().rank == 7


def test_aic_charges_for_groups_that_are_whole_clusters():
    structure, rng = ks_reports.structure_of(3), np.random.default_rng(0)
    school = np.arange(6000) // 30
    df = ks_reports.answers_of(structure, rng.choice(8, 200)[school], rng)
    fits = [df.ks.fit_blim(structure, clusters=school, groups=own) for own in (None, school % 2)]
    table = ks.compare(fits)
    penalty = np.diff(table["aic"] / 2 + table["log_likelihood"]).item()
    # Each of the 7 further masses varies as 200 schools do, not as 6,000 pupils.
    assert 0.6 * 7 * 30 < penalty < 7 * 30


@pytest.mark.parametrize("name", ["prereq", "Pre-requisite", "depends_on", "Requires", "needs"])
def test_the_header_says_which_column_holds_the_prerequisites(name):
    table = pd.DataFrame({"exercise": ["b"], name: ["a"]})
    for own in table, table.iloc[:, ::-1]:
        assert ks.space_from_prerequisites(["a", "b"], own).labels.tolist() == [
            "{}",
            "{a}",
            "{a, b}",
        ]


@pytest.mark.parametrize("n_items", [3, 4])
def test_the_sizes_of_a_groupby_are_not_forgotten(n_items):
    items = ITEMS[:n_items]
    table = ks.simulate_blim(CHAIN, 3000, seed=0).groupby(items).size().reset_index()
    with pytest.raises(ValueError, match="counts=0"):
        table.ks.fit_blim(ks.space_from_prerequisites(items, [("a", "b")]))


@pytest.mark.parametrize("blank", ["", " "])
def test_empty_text_names_no_person_or_group(blank):
    log = pd.DataFrame({"person": ["x", blank, blank], "item": list("aab"), "response": [1, 0, 1]})
    with pytest.raises(ValueError, match="'person' is blank in row 1"):
        ks.from_long(log)
    df = ks.simulate_blim(CHAIN, 300, seed=0).astype(float).assign(sex=["f", "m", blank] * 100)
    with pytest.raises(ValueError, match="row 2 has no group"):
        df.ks.fit_blim(CHAIN, groups="sex")
    df.loc[df["sex"] == blank, ITEMS] = np.nan
    assert df.ks.fit_blim(CHAIN, groups="sex").pi_by_group.columns.tolist() == ["f", "m"]
