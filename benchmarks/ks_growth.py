"""What ten times the input costs, and how soon an input past a limit is refused."""

import contextlib
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import best_time, peak_bytes, print_table
from xr_tsgap import ks

Call = Callable[[], object]


class Job(NamedTuple):
    """`prepare(size)` builds the input off the clock. `order` is the factor the method needs."""

    name: str
    size: int
    prepare: Callable[[int], Call]
    order: int = 10


def chains(length: int, n_chains: int = 1) -> ks.KnowledgeStructure:
    items = range(length * n_chains)
    return ks.space_from_prerequisites(items, [p for p in pairwise(items) if p[1] % length])


def qmatrix(n_items: int, n_skills: int) -> pd.DataFrame:
    return pd.DataFrame(np.eye(n_skills, dtype=np.int8)[np.arange(n_items) % n_skills])


def sample(n_people: int, n_items: int = 24, n_skills: int = 4) -> tuple[Any, pd.DataFrame]:
    structure = ks.KnowledgeStructure.from_qmatrix(qmatrix(n_items, n_skills))
    return structure, ks.simulate_blim(structure, n_people, seed=0)


def fitted(n_people: int, n_items: int = 24, n_groups: int = 0) -> ks.BLIMFit:
    structure, table = sample(n_people, n_items)
    return ks.fit_blim(
        structure, table, groups=np.arange(n_people) % n_groups if n_groups else None
    )


def anew(fit: ks.BLIMFit, use: Callable[[ks.BLIMFit], object]) -> Call:
    """A fit keeps what it has worked out, so each call gets a copy without that."""
    fields = {name: getattr(fit, name) for name in fit.__dataclass_fields__}
    return lambda: use(type(fit)(**fields))


def iita(n_items: int, shown: float = 1.0) -> Call:
    table = ks.simulate_blim(chains(n_items), 1000, seed=0)
    return partial(ks.iita, table.where(np.random.default_rng(0).random(table.shape) < shown))


def some_states(n_states: int, copies: int = 1) -> ks.KnowledgeStructure:
    """The smallest sets of 12 items. With `copies` of each item it has no single steps."""
    table = chains(1, 12).table[:n_states].repeat(copies, axis=1)
    return ks.KnowledgeStructure.from_table(table, range(12 * copies))


def by_states(use: Callable[[ks.BLIMFit, pd.DataFrame], object], n_states: int) -> Call:
    structure = some_states(n_states, 2)
    table = ks.simulate_blim(structure, 50, seed=0)
    fit = ks.fit_blim(structure, table, smoothing=False)
    return anew(fit, lambda fit: use(fit, table))


def is_space(n_states: int) -> Call:
    structure = chains(round(n_states**0.5) - 1, 2)
    return lambda: structure.from_array(structure.items, structure.table).is_knowledge_space


def grouped(n_groups: int) -> Call:
    structure, table = sample(200 * n_groups)
    return partial(ks.fit_blim, structure, table, groups=np.arange(len(table)) % n_groups)


def prevalence_by_group(n_groups: int) -> Call:
    fit = fitted(200 * n_groups, n_groups=n_groups)
    return anew(fit, lambda fit: fit.skill_prevalence_by_group)


def change(n_people: int) -> Call:
    structure, table = sample(2 * n_people, n_skills=3)
    before, after = table[:n_people], table[n_people:].reset_index(drop=True)
    return partial(ks.fit_change, structure, before, after)


def gain_by_groups(n_groups: int) -> Call:
    structure, table = sample(400 * n_groups, 12, 3)
    before, after = table[::2].reset_index(drop=True), table[1::2].reset_index(drop=True)
    change = ks.fit_change(structure, before, after, groups=np.arange(len(before)) % n_groups)
    return partial(change.gain_interval, group=0)


def change_by_states(n_states: int) -> Call:
    structure = some_states(n_states, 2)
    before, after = (ks.simulate_blim(structure, 500, seed=seed) for seed in range(2))
    return partial(ks.fit_change, structure, before, after)


def tangled(n_items: int, n_ways: int = 1) -> Call:
    """A course with three random prerequisites an item. Several ways may also form cycles."""
    rng = np.random.default_rng(0)
    needs = {
        item: [
            {*rng.integers(item if n_ways == 1 else n_items, size=3).tolist()} - {item}
            for _ in range(n_ways)
        ]
        for item in range(1, n_items)
    }
    return partial(ks.Course, range(n_items), needs)


def choice(n_people: int) -> Call:
    structure, table = sample(n_people)
    return partial(ks.choose_structure, {"skills": structure, "fewer": sample(1, 24, 2)[0]}, table)


def readiness(n_people: int, n_items: int = 24) -> Call:
    structure, table = sample(n_people, n_items)
    model = ks.BLIM(structure)
    return lambda: model.predict(table).readiness


def report(use: Callable[[ks.BLIMFit], object], **fixed: int) -> Callable[[int], Call]:
    return lambda size: anew(fitted(*fixed.values(), size) if fixed else fitted(size), use)


def groups_compared(n_people: int, n_groups: int = 2) -> Call:
    return anew(fitted(n_people, n_groups=n_groups), ks.BLIMFit.compare_groups)


JOBS = [
    Job("`iita`, items", 15, iita, 100),
    Job("`iita` with 20% blanks, items", 15, partial(iita, shown=0.8), 10_000),
    Job("`repr(fit)`, states", 410, partial(by_states, lambda fit, _: repr(fit))),
    Job(
        "A chain and `is_learning_space`, items",
        300,
        lambda n: lambda: chains(n).is_learning_space,
        100,
    ),
    Job("`is_knowledge_space` of two chains, states", 6300, is_space, 32),
    Job(
        "`from_qmatrix`, items",
        1000,
        lambda n: partial(ks.KnowledgeStructure.from_qmatrix, qmatrix(n, 8)),
    ),
    Job("`simulate_blim`, people", 50_000, lambda n: partial(ks.simulate_blim, chains(20), n)),
    Job("`fit_blim`, groups of 200", 5, grouped),
    Job("`fit_blim`, groups of 200", 100, grouped),
    Job("`compare_groups`, people", 2000, groups_compared),
    Job("`compare_groups`, groups of 200", 2, lambda n: groups_compared(200 * n, n), 100),
    Job("`item_fit`, people", 5000, report(ks.BLIMFit.item_fit)),
    Job("`item_fit`, items", 20, report(ks.BLIMFit.item_fit, n_people=2000)),
    Job("`item_fit`, items", 200, report(ks.BLIMFit.item_fit, n_people=2000)),
    Job("`skill_prevalence`, people", 5000, report(lambda fit: fit.skill_prevalence)),
    Job("`skill_prevalence_by_group`, groups of 200", 5, prevalence_by_group),
    Job("`skill_prevalence_by_group`, groups of 200", 100, prevalence_by_group),
    Job(
        "`summary`, groups of 300",
        10,
        lambda n: anew(fitted(300 * n, 24, n), ks.BLIMFit.summary),
    ),
    Job(
        "The first prediction, groups of 20",
        30,
        lambda n: anew(fitted(20 * n, 24, n), lambda fit: fit.model),
    ),
    Job("`summary`, items", 30, report(ks.BLIMFit.summary, n_people=1000), 1000),
    Job("`fit_change`, people", 2000, change),
    Job("`fit_change`, states", 6, change_by_states, 100),
    Job("One group's `gain_interval`, groups of 200", 4, gain_by_groups),
    Job("`choose_structure`, people", 2000, choice),
    Job(
        "`simulate_tests`, people",
        1000,
        lambda n: partial(ks.BLIM(sample(1)[0]).simulate_tests, n, seed=0),
    ),
    Job(
        "`simulate_tests`, items",
        20,
        lambda n: partial(ks.BLIM(sample(1, n)[0]).simulate_tests, seed=0),
    ),
    Job("`readiness`, people", 10_000, readiness),
    Job("`readiness`, items", 20, partial(readiness, 5000)),
    Job(
        "`readiness`, states",
        410,
        partial(by_states, lambda fit, df: fit.predict(df).readiness),
    ),
    Job("`item_fit`, states", 410, partial(by_states, lambda fit, _: fit.item_fit())),
    Job(
        "`simulate_tests`, states",
        410,
        partial(by_states, lambda fit, _: fit.model.simulate_tests(100, seed=0)),
    ),
]
REFUSALS: dict[str, Callable[[], Call]] = {
    "A Q-matrix of 5,000 skills": lambda: partial(
        ks.KnowledgeStructure.from_qmatrix, qmatrix(5000, 5000)
    ),
    "A Q-matrix of 100,000 rows": lambda: partial(
        ks.KnowledgeStructure.from_qmatrix, qmatrix(100_000, 8)
    ),
    "A Q-matrix of 2,000 separate skills": lambda: partial(
        ks.KnowledgeStructure.from_qmatrix, qmatrix(2000, 2000)
    ),
    "A course of 10,000 items that is too wide": lambda: tangled(10_000),
    "A course of 10,000 items with cyclic alternatives": lambda: tangled(10_000, 5),
    "A chain of 10,000": lambda: partial(chains, 10_000),
    "`simulate_blim` of 10^8 people and 20 items": lambda: partial(
        ks.simulate_blim, chains(20), 10**8
    ),
    "`fit_change` on 4,096 states": lambda: partial(
        ks.fit_change, *sample(50, 12, 12), sample(50, 12, 12)[1]
    ),
    "`simulate_tests` of 10^9 people": lambda: partial(ks.BLIM(chains(20)).simulate_tests, 10**9),
}


def run(quick: bool) -> None:
    header = ["Work, and what grows", "From", "ms after", "Time", "Memory", "The method's order"]
    print_table("Ten times the input", header, map(growth, JOBS[:1] if quick else JOBS))
    refusals = list(REFUSALS.items())[: 1 if quick else None]
    print_table("Refusals", ["Input", "ms", "Peak MB"], (refusal(*case) for case in refusals))


def growth(job: Job) -> list[object]:
    costs = []
    for call in map(job.prepare, [job.size, 10 * job.size]):
        call()
        costs.append((best_time(call, 3, budget=0.5), peak_bytes(call)))
    (seconds, memory), (more_seconds, more_memory) = costs
    ratios = more_seconds / seconds, more_memory / memory
    return [job.name, f"{job.size:,}", 1e3 * more_seconds, *ratios, f"{job.order:,}"]


def refusal(name: str, prepare: Callable[[], Call]) -> list[object]:
    call = prepare()

    def refused() -> None:
        with contextlib.suppress(ValueError, MemoryError):
            call()
            raise AssertionError(f"{name} was not refused.")

    return [name, 1e3 * best_time(refused, 1), peak_bytes(refused) / 1e6]
