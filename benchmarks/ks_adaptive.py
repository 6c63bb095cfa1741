"""One step of an adaptive test, against predicting the same person from a table of one row."""

import timeit

import pandas as pd

from benchmarks.measure import print_table
from benchmarks.responses import random_case


def run(quick: bool) -> None:
    header = ["Items", "States", "Table, µs", "next_item", "predict().state", "predict().mastery"]
    sizes = [(25, 58), (12, 20), (40, 2000)]
    print_table("Times faster than a table of one row", header, (row(*s, quick) for s in sizes))


def row(n_items: int, n_states: int, quick: bool) -> list[object]:
    model = random_case(n_items, n_states, 300, seed=1, omit=0.2).fit().model
    answers = {item: i % 2 for i, item in enumerate(model.items[: n_items // 2])}
    table = pd.DataFrame([answers], columns=model.items, dtype=float)
    calls = [
        lambda: model.predict(table).state,
        lambda: model.next_item(answers, confidence=0.99),
        lambda: model.predict(answers).state,
        lambda: model.predict(answers).mastery,
    ]
    number = 1 if quick else 100
    unit, *others = (min(timeit.repeat(call, number=number)) / number for call in calls)
    return [n_items, n_states, 1e6 * unit, *(unit / own for own in others)]
