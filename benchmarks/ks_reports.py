"""Whether the tests and intervals of a report hold their level, on simulated classes."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.measure import print_table
from xr_tsgap import ks


def structure_of(n_skills: int) -> ks.KnowledgeStructure:
    single = np.eye(n_skills, dtype=int)
    return ks.KnowledgeStructure.from_qmatrix(
        pd.DataFrame(np.vstack([single, single, single | np.roll(single, 1, axis=0)]))
    )


def answers_of(structure, states, rng) -> pd.DataFrame:
    return pd.DataFrame(
        rng.random((len(states), structure.n_items)) < 0.15 + 0.75 * structure.table[states]
    )


def groups_differ(n_skills: int, n: int, share: float, design: str, rng) -> bool:
    """The groups are alike, unless the design is "different"."""
    structure, options = structure_of(n_skills), {}
    groups, pi = rng.random(n) < share, rng.dirichlet(np.full(len(structure), 0.5))
    states = rng.choice(len(pi), n, p=pi)
    if design == "schools":
        school = np.arange(n) // 15
        states = np.where(rng.random(n) < 0.5, states[school * 15], states)
        groups, options = (
            groups[school * 15],
            {"clusters": school, "weights": rng.lognormal(0, 0.5, n)},
        )
    if design == "different":
        states[groups & (rng.random(n) < 0.25)] = len(pi) - 1
    table = answers_of(structure, states, rng).astype(float)
    if design == "booklets":
        table.loc[groups, :n_skills] = np.nan
    return (
        table.ks.fit_blim(structure, groups=groups, **options).compare_groups(199, rng).p_value
        <= 0.05
    )


def with_blanks(table: pd.DataFrame, blanks: str, rng) -> pd.DataFrame:
    right = table.to_numpy(bool)
    places = np.arange(right.shape[1])
    shown = {
        "none": np.ones_like(right),
        "random": rng.random(right.shape) > 0.2,
        "stop": (~right).cumsum(axis=1) - ~right < 3,
        "routing": (places < 3) | ((places % 2 == 0) == (right[:, :3].sum(1, keepdims=True) < 2)),
    }
    return table.astype(float).where(shown[blanks])


def item_misfits(n_skills: int, n: int, blanks: str, rng) -> bool:
    structure = structure_of(n_skills)
    table = answers_of(structure, rng.choice(len(structure), n), rng)
    fit = with_blanks(table, blanks, rng).ks.fit_blim(structure)
    return fit.item_fit()["p_adjusted"].min() <= 0.05


def bootstrap_rejects(n_skills: int, n: int, is_true: bool, rng) -> bool:
    """The wrong structure makes the first skill a prerequisite of the second."""
    structure = structure_of(n_skills)
    table = answers_of(structure, rng.choice(len(structure), n), rng)
    if not is_true:
        kept = structure.table[:, 0] | ~structure.table[:, 1]
        structure = ks.KnowledgeStructure(
            structure.items, map(np.flatnonzero, structure.table[kept])
        )
    return table.ks.fit_blim(structure).bootstrap(19, mask_model="fixed", seed=rng).p_value <= 0.05


def prevalence_is_covered(n_skills: int, n: int, rng) -> float:
    structure = structure_of(n_skills)
    found = (
        answers_of(structure, rng.choice(len(structure), n), rng)
        .ks.fit_blim(structure)
        .skill_prevalence
    )
    return ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean()


def gain_is_covered(structure, n: int, forgetting: bool, rng) -> bool:
    """The weakest drop out the most."""
    table = structure.table
    reach = ~(table @ ~table.T) + np.eye(len(table)) * 3 + 0.1 * forgetting
    moves, sizes = reach / reach.sum(axis=1, keepdims=True), table.sum(axis=1)
    before = rng.choice(len(table), n)
    after = (moves[before].cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    pre, post = (answers_of(structure, own, rng) for own in (before, after))
    post = post[rng.random(n) < 0.3 + 0.7 * pre.mean(axis=1)].astype(float).reindex(pre.index)
    lower, upper = ks.fit_change(structure, pre, post, forgetting=forgetting).gain_interval()
    return lower <= (moves @ sizes - sizes).mean() <= upper


def growth_is_covered(structure, n: int, learners: float, forgetting: bool, rng) -> bool:
    """Nobody forgets, so most pairs of states are empty. A learner adds a random state."""
    table = structure.table
    before, added = table[rng.choice(len(table), (2, n))]
    after = before | added & (rng.random((n, 1)) < learners)
    pre, post = (pd.DataFrame(own ^ (rng.random(own.shape) < 0.1)) for own in (before, after))
    lower, upper = ks.fit_change(structure, pre, post, forgetting=forgetting).gain_interval()
    return lower <= learners * (~table[:, None] & table).sum(axis=2).mean() <= upper


SPACE = ks.space_from_prerequisites(range(5), [(0, 2), (1, 2), (1, 3), (2, 4)])
CHAIN = ks.space_from_prerequisites(range(6), [(i, i + 1) for i in range(5)])
STUDIES = {
    "Alike groups differ: 8 states, 300 people": (groups_differ, 3, 300, 0.5, "plain"),
    "The same: 64 states, one group a tenth": (groups_differ, 6, 300, 0.1, "plain"),
    "The same: a booklet for each group": (groups_differ, 3, 300, 0.5, "booklets"),
    "The same: weights, 30 schools": (groups_differ, 3, 450, 0.5, "schools"),
    "A quarter of one group knows all": (groups_differ, 3, 300, 0.5, "different"),
    "Some sound item misfits: 8 states, 300 people": (item_misfits, 3, 300, "random"),
    "The same: 60 people": (item_misfits, 3, 60, "random"),
    "The same: 1,000 people stop at their third error": (item_misfits, 3, 1000, "stop"),
    "The same: three answers decide the other items": (item_misfits, 3, 1000, "routing"),
    "The bootstrap rejects 16 true states of 40 people": (bootstrap_rejects, 4, 40, True),
    "It rejects them with 600 people": (bootstrap_rejects, 4, 600, True),
    "It rejects a false prerequisite with 150 people": (bootstrap_rejects, 4, 150, False),
    "It rejects that with 600 people": (bootstrap_rejects, 4, 600, False),
    "Prevalence covered, with 8 states and 25 people": (prevalence_is_covered, 3, 25),
    "Gain covered: 8 states, 400 people": (gain_is_covered, structure_of(3), 400, True),
    "The same without forgetting": (gain_is_covered, structure_of(3), 400, False),
    "The same on a chain, not identified": (gain_is_covered, CHAIN, 400, True),
    "Gain covered where nobody forgets: 300 people": (
        growth_is_covered,
        SPACE,
        300,
        1,
        True,
    ),
    "Gain covered: the same, 5,000 people": (growth_is_covered, SPACE, 5000, 1, True),
    "Gain of zero covered, without forgetting": (growth_is_covered, structure_of(4), 500, 0, False),
}


def share_of(name: str, n_samples: int) -> float:
    study, *arguments = STUDIES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(
            np.mean([study(*arguments, np.random.default_rng(i)) for i in range(n_samples)])
        )


def run(quick: bool) -> None:
    rows = ([name, 100 * share_of(name, 1 if quick else 400)] for name in STUDIES)
    print_table("At the 5% level, over 400 samples", ["Outcome", "%"], rows)
