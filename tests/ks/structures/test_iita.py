import numpy as np
import pandas as pd
import pytest

from xr_tsgap import ks

TRUTH = ks.space_from_prerequisites(
    list("abcdef"), map(tuple, ["ab", "ac", "bd", "ce", "df", "ef"])
)


@pytest.mark.parametrize("variant", ["minimized", "corrected"])
@pytest.mark.parametrize("shown", [1, 0.6])
def test_a_known_structure_is_recovered(variant, shown):
    mask = np.random.default_rng(0).random((5000, 6)) < shown
    data = ks.simulate_blim_incomplete(TRUTH, mask, beta=0.03, eta=0.03, seed=1)
    assert data.to_frame().ks.iita(variant=variant).structure == TRUTH


@pytest.mark.parametrize("variant", ["minimized", "corrected", "original"])
def test_the_misfit_follows_the_formulas(variant):
    rows = ks.simulate_blim(TRUTH, 300, seed=2)
    result, solved = rows.ks.iita(variant=variant), rows.sum()
    pairs = [(i, j) for i in rows for j in rows if i != j]
    b = np.array([((rows[i] == 0) & (rows[j] == 1)).sum() for i, j in pairs])

    def expected(i, j, gamma):
        if (i, j) in result.relation:
            return gamma * solved[j]
        if variant != "original" and (j, i) in result.relation:
            return solved[j] - solved[i] + gamma * solved[i]
        return (1 - solved[i] / 300) * solved[j] * (1 - gamma if variant == "original" else 1)

    def diff(gamma):
        return np.mean((b - [expected(i, j, gamma) for i, j in pairs]) ** 2)

    gamma = result.error_rate
    assert result.diff == pytest.approx(diff(gamma)) == result.candidates["diff"].min()
    if variant == "minimized":
        assert diff(gamma) < min(diff(gamma - 1e-4), diff(gamma + 1e-4))
    else:
        shares = [b[pairs.index((i, j))] / solved[j] for i, j in result.relation]
        assert gamma == pytest.approx(np.mean(shares))


def test_counts_equal_repeated_rows_and_constant_items_do_no_harm():
    rows = ks.simulate_blim(TRUTH, 300, seed=3).assign(nobody=0.0, everybody=1.0)
    for variant in "minimized", "corrected", "original":
        counted = rows.value_counts().reset_index().ks.iita(counts="count", variant=variant)
        assert counted.relation == rows.ks.iita(variant=variant).relation
        assert np.isfinite(counted.candidates.drop(columns="relation")).all(axis=None)


@pytest.mark.parametrize("seed", range(8))
def test_the_structure_implies_no_pair_that_the_booklets_rejected(seed):
    rng = np.random.default_rng(seed)
    mask = (np.arange(6) - rng.integers(6, size=(400, 1))) % 6 < 2  # Only neighbours meet.
    result = ks.iita(ks.simulate_blim_incomplete(TRUTH, mask, seed=rng))
    assert len(result.unobserved_pairs) == 9
    states = result.structure.to_frame()
    implied = {(i, j) for i in states for j in states if i != j and (states[i] >= states[j]).all()}
    met = {pair for pair in implied if tuple(sorted(pair)) not in result.unobserved_pairs}
    assert met == set(result.relation)


def test_bad_input():
    with pytest.raises(ValueError, match="nobody answered two"):
        pd.DataFrame({"a": [1, None], "b": [None, 0]}).ks.iita()
    with pytest.raises(ValueError, match="up to 200 items"):
        pd.DataFrame(np.eye(201)).ks.iita()


def test_each_candidate_gives_its_relation():
    result = ks.simulate_blim(TRUTH, 300, seed=0).ks.iita()
    relations = result.candidates["relation"]
    assert relations[0] == [] and relations[result.candidates["diff"].idxmin()] == result.relation
    assert relations.map(len).tolist() == result.candidates["n_pairs"].tolist()
    assert ks.space_from_prerequisites(result.items, relations.iloc[-1]).is_knowledge_space


def test_a_stop_rule_is_refused_and_skipping_is_not():
    chain = ks.space_from_prerequisites(list("abcde"), zip("abcd", "bcde", strict=True))
    df = ks.simulate_blim(chain, 2000, beta=0.05, eta=0.05, seed=0)
    stopped = df.where((df == 0).cumsum(axis=1).shift(axis=1, fill_value=0) < 2)
    for own in stopped, stopped.mask(np.random.default_rng(0).random(df.shape) < 0.005):
        with pytest.raises(ValueError, match="false prerequisites"):
            own.ks.iita()
    with pytest.raises(ValueError, match="X2 would reject"):
        stopped.ks.fit_blim(chain).pearson()
    assert stopped.ks.iita(["a", "b"]).relation == [("a", "b")]
    skipped = df.mask(np.random.default_rng(0).random(df.shape) < np.where(df == 0, 0.4, 0.05))
    assert skipped.ks.iita().structure == chain
