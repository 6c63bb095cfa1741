"""DINA fits against `din` of the R package CDM, where `Rscript` has it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import best_time, print_table
from xr_tsgap import ks

TOL = 1e-7
# Both stop once no parameter moves by more than the tolerance, and start from rates of 0.1.
SCRIPT = f"""
data <- read.csv("data.csv"); q <- as.matrix(read.csv("q.csv")); start <- rep(0.1, nrow(q))
seconds <- system.time(fit <- CDM::din(data, q, conv.crit = {TOL}, dev.crit = 1, maxit = 10000,
  guess.init = start, slip.init = start, progress = FALSE))[["elapsed"]]
cat(seconds, format(fit$loglike, digits = 12))
"""


def run(quick: bool) -> None:
    check = ["Rscript", "-e", "library(CDM)"]
    if (
        quick
        or not shutil.which("Rscript")
        or subprocess.run(check, capture_output=True).returncode
    ):
        print("\nSkipped R CDM: it needs Rscript with that package, and no --quick.")
        return
    header = ["Skills", "Items", "People", "ms", "Times faster", "Log likelihood above CDM's"]
    sizes = [(3, 28, 3000), (5, 30, 1000), (8, 40, 5000)]
    print_table("DINA against R CDM", header, (row(*size) for size in sizes))


def row(n_skills: int, n_items: int, n_people: int) -> list[object]:
    rng = np.random.default_rng(n_skills)
    single = np.eye(n_skills, dtype=int)[np.arange(n_items) % n_skills]
    single[2 * n_skills :] |= rng.random((n_items - 2 * n_skills, n_skills)) < 1 / n_skills
    qmatrix = pd.DataFrame(single).add_prefix("skill")
    structure = ks.KnowledgeStructure.from_qmatrix(qmatrix)
    table = ks.simulate_blim(structure, n_people, beta=0.15, eta=0.2, seed=rng)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "data.csv"), index=False)
        qmatrix.to_csv(Path(folder, "q.csv"), index=False)
        Path(folder, "fit.R").write_text("invisible(loadNamespace('CDM'))" + SCRIPT)
        printed = subprocess.run(["Rscript", "fit.R"], cwd=folder, capture_output=True, check=True)
    theirs, likelihood = map(float, printed.stdout.split()[-2:])
    fit = table.ks.fit_blim(structure, tol=TOL)
    ours = best_time(lambda: table.ks.fit_blim(structure, tol=TOL))
    return [n_skills, n_items, n_people, 1e3 * ours, theirs / ours, fit.log_likelihood - likelihood]
