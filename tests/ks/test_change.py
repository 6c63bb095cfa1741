import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import binom, chi2

from benchmarks import ks_reports
from tests.ks import oracles
from xr_tsgap import ks

CHAIN = ks.KnowledgeStructure(list("abcdef"), [[], list("abc"), list("abcdef")])
MOVES = np.array([[0.2, 0.4, 0.4], [0, 0.7, 0.3], [0, 0, 1]])


def pre_and_post(n, seed=0):
    """Those who did badly drop out. The true gain is 1.5 items."""
    rng = np.random.default_rng(seed)
    before = rng.choice(3, n)
    after = (MOVES[before].cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    ids = [f"s{i}" for i in range(n)]
    pre, post = (
        ks_reports.answers_of(CHAIN, own, rng).set_axis(ids).set_axis(CHAIN.items, axis=1)
        for own in (before, after)
    )
    return pre, post[rng.random(n) < 0.2 + 0.8 * pre.mean(axis=1)]


@pytest.mark.parametrize("forgetting", [True, False])
@pytest.mark.parametrize("missing", ["ignore", "wrong"])
def test_the_gain_is_unbiased_under_dropout(forgetting, missing):
    pre, post = pre_and_post(20_000)
    change = pre.ks.fit_change(CHAIN, post, forgetting=forgetting, missing=missing)
    assert_allclose(change.gain, 1.5, atol=0.06)
    assert_allclose(change.transition, MOVES, atol=0.03)
    assert_allclose(change.pi_before @ change.transition.to_numpy(), change.pi_after)
    assert forgetting or not np.tril(change.transition, -1).any()
    assert ks.fit_change(CHAIN, pre.loc[post.index], post).gain < 1.2


def test_the_likelihood_is_that_of_both_tests_in_any_row_order(tmp_path):
    pre, post = pre_and_post(300)
    pre = pre[5:].assign(school=np.arange(295) % 2)
    shared = ks.BLIMConstraints(beta_fixed={"a": 0.2}, eta_equal=[["a", "b"]])
    ks.fit_change(CHAIN, pre, post[::-1], constraints=shared).save(tmp_path / "change.json")
    change = ks.load(tmp_path / "change.json")
    first, second = (
        oracles.conditionals(own, CHAIN.table, change.beta, change.eta)
        for own in pre[list(CHAIN.items)].astype(float).align(post.astype(float))
    )
    joint = change.transition.to_numpy() * change.pi_before.to_numpy()[:, None]
    assert_allclose(change.log_likelihood, np.log(((first @ joint) * second).sum(axis=1)).sum())
    assert change.beta["a"] == 0.2
    assert change.eta["a"] == change.eta["b"]


def test_without_errors_the_interval_is_that_of_a_mean():
    rng = np.random.default_rng(0)
    pre, post = (ks.simulate_blim(CHAIN, 3000, beta=0, eta=0, seed=rng) for _ in range(2))
    gains, exact = (post - pre).sum(axis=1), ks.BLIMConstraints(0, 0)
    half = 1.96 * gains.sem() * np.array([-1, 1])
    interval = ks.fit_change(CHAIN, pre, post, constraints=exact).gain_interval()
    assert_allclose(interval, gains.mean() + half, atol=0.002)

    # Four copies of a person in one cluster tell no more than the person.
    rows = np.arange(3000).repeat(4)
    copies = [own.iloc[rows].reset_index(drop=True) for own in (pre, post)]
    change = ks.fit_change(CHAIN, *copies, constraints=exact, clusters=rows, weights=rows * 0 + 7)
    assert_allclose(change.gain_interval(), interval, atol=0.002)

    change = ks.fit_change(
        CHAIN, pre.assign(odd=pre.index % 2), post, constraints=exact, groups="odd"
    )
    assert_allclose(change.gain_by_group, gains.groupby(gains.index % 2).mean(), atol=1e-6)
    assert_allclose(np.ptp(change.gain_interval(group=1)), 2 * 1.96 * gains[1::2].sem(), 0.02)


@pytest.mark.parametrize("name", [name for name in ks_reports.STUDIES if "Gain" in name])
def test_the_interval_covers(name):
    assert ks_reports.share_of(name, 30) >= 0.86


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda pre, post: (pre.reset_index(drop=True), post.reset_index(drop=True)),
            "only numbered",
        ),
        (lambda pre, post: (pre.reset_index(), pre[::-1].reset_index()), "set_index\\('index'\\)"),
        (lambda pre, post: (pre, post.rename(index=str.upper)), "differ only in case"),
        (lambda pre, post: (pre, post.rename(index="x{}".format)), "Nobody has answers in both"),
        (lambda pre, post: (pre, pd.concat([post, post])), "repeated or blank"),
    ],
)
def test_rows_that_cannot_be_paired_raise(spoil, message):
    with pytest.raises(ValueError, match=message):
        ks.fit_change(CHAIN, *spoil(*pre_and_post(60)))


def test_the_probability_study(real_data):
    study = ks.datasets.load_probability(real_data / "responses/probability.rda")
    structure = ks.KnowledgeStructure.from_qmatrix(study.qmatrix)
    stayed = study.posttest.dropna()
    completers = ks.fit_change(structure, study.pretest.loc[stayed.index], stayed)
    assert_allclose(completers.gain, 0.51, atol=0.02)
    everyone = ks.fit_change(structure, study.pretest, study.posttest)
    lower, upper = everyone.gain_interval()
    assert 0 < lower < everyone.gain < upper


def test_an_id_column_is_heeded_whatever_the_row_numbers():
    pre, post = (own.rename_axis("id").reset_index() for own in pre_and_post(60))
    with pytest.raises(ValueError, match="pairs the rows otherwise"):
        ks.fit_change(CHAIN, pre, post.drop(5).rename(columns={"id": "ID"}))


def test_counts_that_differ_are_not_the_same_people():
    pre, _ = pre_and_post(60)
    with pytest.raises(ValueError, match="different counts"):
        ks.fit_change(CHAIN, pre.assign(n=1), pre.assign(n=2), counts="n")


def test_a_skill_that_a_state_leaves_open_is_not_lost():
    q = pd.DataFrame({"add": [1] * 6, "carry": [0, 0, 0, 1, 1, 1]}, CHAIN.items)
    pre, post = (
        CHAIN.to_frame().iloc[own].reset_index(drop=True) for own in ([0, 0, 2, 2], [0, 1, 2, 2])
    )
    change = ks.fit_change(
        ks.KnowledgeStructure.from_qmatrix(q),
        pre,
        post,
        forgetting=False,
        constraints=ks.BLIMConstraints(0, 0),
    )

    def beyond(p):  # One of four learned, so the limits are those of that binomial.
        return 2 * (binom.logpmf(1, 4, 0.25) - binom.logpmf(1, 4, p)) - chi2.ppf(0.95, 1)

    lower, upper = brentq(beyond, 1e-9, 0.25), brentq(beyond, 0.25, 1 - 1e-9)
    assert_allclose(change.gain_by_skill["gain"], [0.25, 0], atol=1e-9)
    assert_allclose(
        change.gain_by_skill[["lower", "upper"]], [[lower, upper], [0, upper]], atol=0.005
    )
    assert_allclose(change.gain_by_item.loc["a"], change.gain_by_skill.loc["add"])


def test_a_skill_that_the_pretest_lacks_has_no_known_gain():
    structure, rng = ks_reports.structure_of(3), np.random.default_rng(0)
    holds = structure.table[:, 2]
    pre, post = (
        ks_reports.answers_of(structure, rng.choice(8, 2000, p=pi / pi.sum()), rng)
        for pi in (np.where(holds, 0.05, 0.95), np.where(holds, 0.45, 0.55))
    )
    pre = pre.astype(float).mask(np.tile(structure.table[~holds].sum(axis=0) == 0, (2000, 1)))
    with pytest.warns(UserWarning, match="Nobody answered"):
        table = ks.fit_change(structure, pre, post).gain_by_skill
    assert table.loc[2, "lower"] < -0.4 < 0.4 < table.loc[2, "upper"]
    assert table.loc[0, "lower"] < 0 < table.loc[0, "upper"] < 0.06


def test_blank_tests_that_were_presented_count_as_omissions():
    chain = ks.space_from_prerequisites(list("abc"), [("a", "b"), ("b", "c")])
    omissions = {"omit_if_mastered": 0.05, "omit_if_not_mastered": 0.6}
    pre = ks.simulate_blim(chain, 50_000, **omissions, seed=0)
    post = ks.simulate_blim(chain, 50_000, pi=[0.05, 0.15, 0.3, 0.5], **omissions, seed=1)
    known = ks.BLIMConstraints(beta_fixed=0.1, eta_fixed=0.1)
    change = ks.fit_change(chain, pre, post, missing="model", presented=True, constraints=known)
    assert change.gain == pytest.approx(2.25 - 1.5, abs=0.025)


@pytest.mark.parametrize("seed", [46, 53])
@pytest.mark.parametrize("forgetting", [True, False])
def test_intervals_are_nested_where_nobody_changes(seed, forgetting):
    structure, rng = ks_reports.structure_of(2), np.random.default_rng(seed)
    states = rng.choice(16, 300, p=np.eye(4).ravel() / 4) // 4
    pre, post = (ks_reports.answers_of(structure, states, rng) for _ in range(2))
    change = ks.fit_change(structure, pre, post, forgetting=forgetting)
    lower, upper = np.transpose([change.gain_interval(level) for level in (0.5, 0.95, 0.99)])
    assert (np.diff(lower) <= 0).all()
    assert (np.diff(upper) >= 0).all()
    assert upper[1] < 0.2


def test_empty_text_is_a_blank_id_or_group():
    pre, post = pre_and_post(60)
    with pytest.raises(ValueError, match="blank labels"):
        ks.fit_change(CHAIN, *(own.rename({post.index[0]: ""}) for own in (pre, post)))
    sex = pd.Series(["f", "m"] * 30, pre.index)
    later = pre.assign(sex=sex.mask(sex.index.isin(post.index), ""))
    found, expected = (
        ks.fit_change(CHAIN, own, post.assign(sex=sex), groups="sex").gain_by_group
        for own in (later, pre.assign(sex=sex))
    )
    pd.testing.assert_series_equal(found, expected)


def test_shares_of_a_sample_give_gains_without_intervals():
    change = ks.fit_change(CHAIN, *pre_and_post(60), counts=np.full(60, 1 / 60))
    assert change.gain_by_item["gain"].sum() == pytest.approx(change.gain)
    assert change.gain_by_item["lower"].isna().all()


def two_arms(n_skills, n, seed, learning=(0.2, 0.5), n_classes=None):
    """Three items for each skill, of which a share 0.4 is known before."""
    rng, arm = np.random.default_rng(seed), np.arange(n) % 2
    needs = np.eye(n_skills, dtype=int).repeat(3, axis=0)
    chance = np.array(learning)[arm]
    if n_classes:
        chance = chance + rng.uniform(-0.2, 0.2, n_classes)[np.arange(n) % n_classes]
    before = rng.random((n, n_skills)) < 0.4
    after = before | (rng.random(before.shape) < chance[:, None])
    tests = (own.repeat(3, axis=1) ^ (rng.random((n, len(needs))) < 0.1) for own in (before, after))
    structure = ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(needs))
    return structure, *(pd.DataFrame(own, dtype=float) for own in tests), arm


@pytest.mark.parametrize("missing", ["ignore", "model"])
@pytest.mark.parametrize("forgetting", [True, False])
def test_many_pairs_take_the_steps_of_a_plain_fit(missing, forgetting):
    structure, pre, post, _ = two_arms(6, 80, 0)
    pre = pre.mask(np.random.default_rng(0).random(pre.shape) < 0.2)
    options = {"missing": missing, "max_iter": 5}
    with pytest.warns(ks.ConvergenceWarning):
        joint = ks.fit_change(structure, pre, post, forgetting=forgetting, **options).joint
    items, answers = joint.structure.items, np.hstack([pre, post])
    equal = list(zip(items[:18], items[18:], strict=True))
    with pytest.warns(ks.ConvergenceWarning):
        plain = ks.fit_blim(
            ks.KnowledgeStructure.from_table(joint.structure.to_frame().to_numpy(), items),
            pd.DataFrame(answers, columns=pd.Index(items, tupleize_cols=False)),
            constraints=ks.BLIMConstraints(beta_equal=equal, eta_equal=equal),
            **options,
        )
    assert joint.log_likelihood == pytest.approx(plain.log_likelihood, rel=1e-10)
    np.testing.assert_allclose(joint.vector, plain.vector, atol=1e-9)


def test_the_interval_of_a_difference_is_like_that_of_the_scores():
    structure, pre, post, arm = two_arms(2, 2000, 0)
    change = ks.fit_change(structure, pre, post, groups=arm)
    lower, upper = change.gain_interval(group=1, versus=0)
    scores = ((post - pre).sum(axis=1) / 0.8).groupby(arm)
    assert lower < 6 * 0.6 * 0.3 < upper
    assert upper - lower == pytest.approx(2 * 1.96 * np.hypot(*scores.sem()), rel=0.25)
    assert change.gain_interval(group=0, versus=1) == pytest.approx((-upper, -lower), abs=0.01)
    with pytest.raises(ValueError, match="another group"):
        change.gain_interval(versus=0)


def test_an_item_that_one_test_lacks_is_not_scored_wrong():
    structure, pre, post, _ = two_arms(2, 200, 0)
    pre[0] = np.nan
    with pytest.raises(ValueError, match="Nobody answered 0"):
        ks.fit_change(structure, pre, post, missing="wrong")
    with pytest.raises(ValueError, match="Nobody answered 0"):
        pre.ks.fit_blim(structure, missing="wrong")
    with pytest.warns(ks.ReversedItemWarning):
        assert pre.ks.fit_blim(structure, missing="wrong", presented=True).eta[0] < 0.01
