"""Whole courses: against pyAgrum, as they grow, and whether their probabilities are true."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import best_time, peak_bytes, print_table
from xr_tsgap import ks


def generated(n_items: int) -> ks.Course:
    """Each item builds on one or two of the dozen before it."""
    rng = np.random.default_rng(0)
    needs = {
        item: {max(item - int(back), 0) for back in rng.integers(1, 13, 1 + (rng.random() < 0.2))}
        for item in range(1, n_items)
    }
    return ks.Course(range(n_items), needs)


def junyi(folder: Path) -> ks.Course:
    table = pd.read_csv(folder / "responses" / "junyi_prerequisites.csv")
    return ks.Course(table["item"].unique(), table)


def model_of(course: ks.Course) -> ks.SLM:
    rng = np.random.default_rng(0)
    ranges = (0.88, 0.99), (0.05, 0.15), (0.05, 0.2)
    return ks.SLM(course, *(rng.uniform(*own, course.n_items) for own in ranges))


def sample_of(model: ks.SLM, n: int, n_answers: int):
    """A log, and what its people have truly mastered."""
    rng = np.random.default_rng(1)
    truth = ks.SLM(model.structure, model.g, 0, 0).simulate(n, rng).to_numpy(bool)
    people, items = (
        np.arange(n).repeat(n_answers),
        rng.random(truth.shape).argsort()[:, :n_answers].ravel(),
    )
    chances = np.where(
        truth[people, items], 1 - model.beta.to_numpy()[items], model.eta.to_numpy()[items]
    )
    log = {
        "person": people,
        "item": np.take(model.items, items),
        "response": rng.random(len(items)) < chances,
    }
    return ks.from_long(pd.DataFrame(log)), truth


def miscalibration(model, responses, truth: np.ndarray) -> float:
    """The largest gap between stated and true mastery, in ten bins."""
    stated = model.predict(responses).mastery.to_numpy().ravel()
    bins = (stated * 10).astype(int).clip(0, 9)
    return float(np.max(abs(np.bincount(bins, stated - truth.ravel())) / np.bincount(bins).clip(1)))


def pyagrum_seconds(model: ks.SLM, answers: dict) -> float:
    """For all the marginals of one person, with the network and its tree made beforehand."""
    import pyagrum

    units, network = model.structure.units, pyagrum.BayesNet()
    for unit in range(len(units)):
        network.add(f"u{unit}", 2)
        for parent in units.parents(unit):
            network.addArc(parent, unit)
        g = model.g.iloc[np.argmax(units.unit_of == unit)]
        network.cpt(unit).fillWith([1, 0] * (2 ** len(units.parents(unit)) - 1) + [1 - g, g])
    evidence, unit_of = {}, dict(zip(model.items, units.unit_of.tolist(), strict=True))
    for item, right in answers.items():
        chances = np.array([model.eta[item], 1 - model.beta[item]])
        evidence[unit_of[item]] = evidence.get(unit_of[item], 1) * (
            chances if right else 1 - chances
        )
    engine = pyagrum.LazyPropagation(network)

    def marginals() -> list[float]:
        engine.setEvidence({unit: own.tolist() for unit, own in evidence.items()})
        engine.makeInference()
        return [engine.posterior(unit)[1] for unit in range(len(units))]

    np.testing.assert_allclose(
        np.take(marginals(), units.unit_of), model.predict(answers).mastery.iloc[0], atol=1e-9
    )
    return best_time(marginals)


def against_pyagrum(name: str, model: ks.SLM, n: int) -> list[object]:
    responses, truth = sample_of(model, n, 40)
    answers = responses.to_frame().iloc[0].dropna().astype(int).to_dict()
    theirs = pyagrum_seconds(model, answers)
    batch = best_time(lambda: model.predict(responses).mastery) / n
    alone = best_time(lambda: model.predict(answers).mastery, 50)
    start = time.perf_counter()
    fit = ks.fit_slm(model.structure, responses)
    seconds = time.perf_counter() - start
    ratios = theirs / batch, theirs / alone, seconds / theirs
    return [
        name,
        1e3 * theirs,
        *ratios,
        fit.converged,
        f"{miscalibration(fit, responses, truth):.3f}",
    ]


def growth(model: ks.SLM, n: int, n_answers: int) -> list[object]:
    log = model.simulate_log(n, n_answers, seed=0)

    def read_and_fit() -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ks.fit_slm(model.structure, ks.from_long(log), max_iter=5)

    held = log.memory_usage().sum()
    return [
        f"{n:,}",
        n_answers,
        best_time(read_and_fit, 2),
        (held + peak_bytes(read_and_fit)) / 1e6,
    ]


def run(quick: bool) -> None:
    courses = {"generated": generated(60 if quick else 300)}
    if os.environ.get("XR_TSGAP_DATA") and not quick:
        courses["Junyi"] = junyi(Path(os.environ["XR_TSGAP_DATA"]))
    models = {f"{name}, {own.n_items} items": model_of(own) for name, own in courses.items()}
    header = [
        "Course",
        "pyAgrum, ms a person",
        "Times faster in a batch",
        "Alone",
        "The fit, in pyAgrum's people",
        "Converged",
        "Miscalibration",
    ]
    rows = (against_pyagrum(name, own, 200 if quick else 20_000) for name, own in models.items())
    print_table("20,000 people with 40 answers each", header, rows)
    sizes = [(100, 40)] if quick else [(10_000, 40), (10_000, 400), (100_000, 40), (1_000_000, 40)]
    model = list(models.values())[-1]
    rows = (growth(model, n, min(k, len(model.items))) for n, k in sizes)
    print_table(
        "Reading a log, and five iterations",
        ["People", "Answers each", "s", "Peak MB, with the log"],
        rows,
    )
