"""The other models, and what follows a fit, each against the ML fit of the same data."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.measure import best_time, print_table
from benchmarks.responses import Case, has_real_data, qmatrix_case, random_case

SIZES = [(5, 10, 200), (12, 60, 2000), (20, 500, 20_000), (40, 100, 20_000)]


def run(quick: bool) -> None:
    sizes = SIZES[:1] if quick else SIZES
    cases = [random_case(*size, seed=200 + i, omit=0.2) for i, size in enumerate(sizes)]
    if has_real_data(quick):
        cases.append(qmatrix_case("probability_omissions", "probability_qmatrix"))
        cases.append(qmatrix_case("timss07_g4_aut", "timss07_qmatrix_7skills"))
    header = [
        "Data",
        "ML fit, ms",
        "MissBLIM",
        "MDML",
        "SLM",
        "summary",
        "smoothing",
        "predict",
        "pairs",
        "IITA",
    ]
    print_table("Time as a multiple of the ML fit", header, map(relative_times, cases))


def relative_times(case: Case) -> list[object]:
    fit, table, structure = case.fit(), case.table, case.structure
    fit.predict(table)  # The first prediction smooths the fit, which has its own column.
    calls: list[Callable[[], object] | None] = [
        lambda: case.fit(missing="model", presented=True),
        lambda: case.fit(method="MDML"),
        (lambda: table.ks.fit_slm(structure)) if structure.is_learning_space else None,
        lambda: replace(fit).summary(),  # A fresh copy, since a fit keeps its standard errors.
        lambda: replace(fit).model,
        lambda: fit.predict(table).mastery,
        fit.pair_residuals,
        lambda: table.ks.iita(structure.items),
    ]
    unit = best_time(case.fit, budget=1)
    ratios = [best_time(call, budget=1) / unit if call else "" for call in calls]
    return [case.name, 1e3 * unit, *ratios]
