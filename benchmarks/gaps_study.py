"""What `benchmark` adds to the time of the imputers themselves."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.measure import print_table
from benchmarks.series import autoregressive, warm_time

SCENARIOS = {
    "points": {"mechanism": "mcar", "missing_rate": 0.2},
    "blocks": {"mechanism": "mcar", "missing_rate": 0.2, "pattern": "block"},
}
REPEATS = 5
FOR_ARRAYS = {
    "zero": lambda x: x.fillna(0),
    "mean": lambda x: x.fillna(x.mean()),
    "series mean": lambda x: x.fillna(x.mean("time")),
    "previous": lambda x: x.fillna(x.shift(time=1)),
}
FOR_TABLES = {
    "zero": lambda x: x.fillna(0),
    "mean": lambda x: x.fillna(x.mean()),
    "last": lambda x: x.ffill(),
    "next": lambda x: x.bfill(),
}


def _alone(imputers: dict[str, Any], gappy: list[Any]) -> None:
    for data in gappy * REPEATS:
        for imputer in imputers.values():
            imputer(data)


def _rows(n_steps: int) -> Iterator[list[object]]:
    da = autoregressive(sample=20, time=n_steps, feature=5)
    wide = autoregressive(time=20 * n_steps, feature=5).to_pandas()
    for data, imputers in (
        (da, FOR_ARRAYS),
        (da.to_dataset("feature"), FOR_ARRAYS),
        (wide, FOR_TABLES),
    ):
        gappy = [data.tsgap.simulate(**scenario).data for scenario in SCENARIOS.values()]
        study = partial(data.tsgap.benchmark, imputers, SCENARIOS, repeats=REPEATS, progress=False)
        ours, alone = warm_time(study), warm_time(partial(_alone, imputers, gappy))
        yield [type(data).__name__, ours * 1e3, alone * 1e3, ours / alone]


def run(quick: bool) -> None:
    header = ["200,000 cells", "benchmark, ms", "imputers alone, ms", "ratio"]
    print_table("A study of four trivial imputers", header, _rows(50 if quick else 2000))
