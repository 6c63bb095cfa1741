"""Whether the confidence that `.ks` states is true: of predictions, intervals and tests."""

import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.ks_reports import with_blanks
from benchmarks.measure import print_table
from benchmarks.responses import has_real_data, random_space, real_table
from xr_tsgap import ks

Truth = Callable[[np.random.Generator], ks.BLIM]
FOUR_CHAINS = ks.space_from_prerequisites(range(16), [(i, i + 1) for i in range(16) if i % 4 < 3])
DF7 = ks.KnowledgeStructure(
    list("abcde"), map(list, ["", "a", "b", "ab", "abc", "abd", "abcd", "abce", "abcde"])
)
UNEVEN = ks.BLIM(DF7, [0.05, 0.25, 0.1, 0.1, 0.1], [0.1, 0.1, 0.05, 0.2, 0.2])
_NEEDS = ["100", "100", "010", "010", "001", "001", "110", "101", "011"]
THREE_SKILLS = ks.KnowledgeStructure.from_qmatrix(
    pd.DataFrame(map(list, _NEEDS), list("abcdefghi"))
)


def people(truth: ks.BLIM, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What each person masters, and their responses."""
    mastered = truth.states.to_numpy(bool)[rng.choice(len(truth.pi), n, p=truth.pi)]
    return mastered, rng.random(mastered.shape) < np.where(mastered, 1 - truth.beta, truth.eta)


def mastery_calls(truth: Truth, n: int, n_samples: int, **options: bool) -> tuple[float, float]:
    """The log loss on new people over the true model's, and the share of sure calls that fail."""
    ratios, n_wrong, n_sure = [], 0, 0
    for rng in np.random.default_rng(0).spawn(n_samples):
        model = truth(rng)
        fit = ks.fit_blim(model.structure, people(model, n, rng)[1], **options)
        mastered, responses = people(model, 2000, rng)
        ours, best = (
            np.where(mastered, chance, 1 - chance).clip(1e-12)
            for chance in (fit.predict(responses).mastery, model.predict(responses).mastery)
        )
        ratios.append(np.log(ours).mean() / np.log(best).mean())
        n_wrong, n_sure = n_wrong + (ours < 0.001).sum(), n_sure + (abs(ours - 0.5) > 0.499).sum()
    return float(np.mean(ratios)), n_wrong / max(n_sure, 1)


def coverage(truth: ks.BLIMFit, n: int, n_samples: int) -> pd.Series:
    """For each identified parameter above 0.01, the share of its intervals that hold the truth."""
    true, hits = truth.summary(), []
    true = true["estimate"][(true["estimate"] > 0.01) & (true["status"] != "unidentified")]
    for seed in range(n_samples):
        found = ks.fit_blim(truth.structure, truth.simulate(n, seed)).summary().loc[true.index]
        hits.append(true.between(found["lower"], found["upper"]).where(found["lower"].notna()))
    hits = pd.concat(hits, axis=1).astype(float)
    return hits.mean(axis=1)[hits.count(axis=1) >= n_samples / 5]


def treatment_rejections(
    truth: ks.BLIM, masks: Callable[[np.random.Generator], np.ndarray], n_samples: int
) -> float:
    p_values = []
    for rng in np.random.default_rng(0).spawn(n_samples):
        shown = masks(rng)
        rows = truth.simulate(len(shown), rng).where(shown)
        options = {"presented": True, "seed": rng, "n_replicates": 99}
        p_values.append(rows.ks.compare_treatments(truth.structure, **options).p_value)
    return float(np.mean(np.array(p_values) <= 0.05))


def stopping_early(n: int, n_items: int, rng: np.random.Generator) -> np.ndarray:
    """Masks in which a tenth of the people stop at a random item."""
    stops = np.where(rng.random(n) < 0.1, rng.integers(1, n_items, n), n_items)
    return np.arange(n_items) < stops[:, None]


def bic_picks_free_rates(truth: ks.BLIM, n: int, n_samples: int) -> float:
    shared = ks.BLIMConstraints(beta_equal=[truth.items], eta_equal=[truth.items])
    picks = []
    for seed in range(n_samples):
        rows = truth.simulate(n, seed)
        fits = [rows.ks.fit_blim(truth.structure, constraints=own) for own in (None, shared)]
        picks.append(ks.compare(fits)["bic"].argmin() == 0)
    return float(np.mean(picks))


def iita_finds_pairs(n_items: int, n: int, n_samples: int) -> float:
    found = []
    for rng in np.random.default_rng(0).spawn(n_samples):
        independent = rng.random((n, n_items)) < rng.uniform(0.02, 0.98, n_items)
        found.append(len(pd.DataFrame(independent).ks.iita().relation) > 0)
    return float(np.mean(found))


def pairs_reject(truth: ks.BLIM, structure, blanks: str, n_samples: int) -> float:
    found = []
    for rng in np.random.default_rng(0).spawn(n_samples):
        fit = with_blanks(truth.simulate(500, rng), blanks, rng).ks.fit_blim(structure)
        found.append(fit.pair_residuals()["p_adjusted"].min() <= 0.05)
    return float(np.mean(found))


def rejections(n_items: int, n_samples: int) -> Iterator[float]:
    """How often X2 and the pair residuals reject a chain, and the latter the true, wider space."""
    truth = ks.BLIM(random_space(n_items, 3 * n_items, seed=0))
    chain = ks.space_from_prerequisites(truth.items, pairwise(truth.items))
    by_x2 = []
    for seed in range(n_samples):
        fit = truth.simulate(500, seed).ks.fit_blim(chain)
        test = fit.bootstrap(39, mask_model="fixed", statistic="X2", seed=seed, progress=False)
        by_x2.append(test.p_value <= 0.05)
    yield float(np.mean(by_x2))
    yield pairs_reject(truth, chain, "none", 5 * n_samples)
    for blanks in "none", "stop", "routing":
        yield pairs_reject(truth, truth.structure, blanks, 5 * n_samples)


def _real_fit(states: str, responses: str) -> ks.BLIMFit:
    structure = ks.KnowledgeStructure.from_table(real_table(f"{states}_states"))
    return real_table(f"{responses}_responses").ks.fit_blim(structure, counts="count")


def pretest_fit() -> ks.BLIMFit:
    structure = ks.KnowledgeStructure.from_qmatrix(real_table("probability_qmatrix"))
    return real_table("probability_scored").ks.fit_blim(structure)


def _truths(real: bool) -> Iterator[tuple[str, Truth, int]]:
    sparse = np.full(len(FOUR_CHAINS), 0.05)
    yield "625 states, uniform", lambda _: ks.BLIM(FOUR_CHAINS), 300
    yield "625 states, sparse", lambda rng: ks.BLIM(FOUR_CHAINS, pi=rng.dirichlet(sparse)), 300
    if real:
        fits = _real_fit("chess1", "chess"), _real_fit("matter", "matter"), pretest_fit()
        for name, fit, n in zip(
            ["chess1", "matter", "pretest"], fits, [100, 200, 504], strict=True
        ):
            yield f"{name}, uniform", lambda _, fit=fit: ks.BLIM(fit.structure), n
            yield f"{name}, own prior", lambda _, fit=fit: ks.BLIM(fit.structure, pi=fit.pi), n


def _predictions(real: bool, n_samples: int) -> Iterator[list[object]]:
    for name, truth, n in _truths(real):
        found = [mastery_calls(truth, n, n_samples, smoothing=own) for own in (True, False)]
        yield [name, n, *(cell for ratio, wrong in found for cell in (ratio, f"{wrong:.2%}"))]


def _intervals(n_samples: int) -> Iterator[list[object]]:
    fits = {name: _real_fit(name, name) for name in ("matter", "density")}
    for name, fit in ({"pretest": pretest_fit()} | fits).items():
        shares = coverage(fit, round(fit.n_respondents), n_samples)
        yield [name, len(shares), f"{shares.mean():.1%}", f"{shares.min():.1%}"]


def _tests(real: bool, n_samples: int) -> Iterator[tuple[str, float]]:
    honest = ks.BLIM(THREE_SKILLS)
    skipping = ks.BLIM(THREE_SKILLS, omit_if_mastered=0.05, omit_if_not_mastered=0.1)
    yield (
        "`compare_treatments` rejects, where a tenth of 500 people stop at random",
        treatment_rejections(honest, lambda rng: stopping_early(500, 9, rng), n_samples),
    )
    yield (
        "The same, where masters omit 5% and others 10%",
        treatment_rejections(skipping, lambda _: np.ones((500, 9), bool), n_samples),
    )
    yield "IITA orders any of six independent items", iita_finds_pairs(6, 5000, 5 * n_samples)
    yield "BIC prefers free rates, which are true", bic_picks_free_rates(UNEVEN, 300, n_samples)
    yield "The same where they are shared", bic_picks_free_rates(ks.BLIM(DF7), 300, n_samples)
    if real:
        pretest = pretest_fit()
        masks = real_table("probability_omissions")[list(pretest.items)].notna().to_numpy()
        truth = ks.BLIM(pretest.structure, pretest.beta, pretest.eta, pretest.pi)
        yield (
            "`compare_treatments` rejects, under the pretest's real masks dealt at random",
            treatment_rejections(truth, lambda rng: rng.permutation(masks), n_samples),
        )


def _print(real: bool, n_samples: int) -> None:
    header = ["Truth", "People", "Log loss", "Wrong", "Log loss unsmoothed", "Wrong unsmoothed"]
    print_table("Mastery calls", header, _predictions(real, max(n_samples // 5, 1)))
    if real:
        header = ["Truth", "Parameters", "Mean coverage", "Lowest"]
        print_table("Intervals", header, _intervals(3 * n_samples))
    rows = ((name, f"{share:.1%}") for name, share in _tests(real, n_samples))
    print_table("Tests", ["Event", "Samples"], rows)
    lengths = (8, 12, 16, 24, 40) if n_samples > 1 else (8,)
    rows = ([n, *map("{:.0%}".format, rejections(n, -(-n_samples // 5)))] for n in lengths)
    header = ["Items", "X2, chain", "Pairs, chain", "Pairs, truth", "With a stop", "With routing"]
    print_table("Long tests", header, rows)


def run(quick: bool) -> None:
    with warnings.catch_warnings(action="ignore"):
        _print(has_real_data(quick), 1 if quick else 200)
