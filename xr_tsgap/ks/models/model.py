"""Models: parameters without data, which predict and simulate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.draws import draw_codes
from xr_tsgap.ks.data.labels import PerItem, check_table_size, item_index, per_item
from xr_tsgap.ks.data.reading import Reading
from xr_tsgap.ks.models.constraints import specify
from xr_tsgap.ks.models.parameters import Parameters
from xr_tsgap.ks.models.prediction import Prediction
from xr_tsgap.ks.structures.states import PerState, Structure, as_structure, per_state


@dataclass(frozen=True, eq=False, repr=False)
class Model(Parameters):
    reading: Reading

    def predict(self, data: Any, *, na_values: Any = None, presented: Any = None) -> Prediction:
        responses = self.reading.read(data, self.items, None, na_values, presented)
        return Prediction(self, self.spec.treatment.answers(responses.codes), responses.index)

    def simulate(self, n: int, seed: checks.Seed = None) -> pd.DataFrame:
        n = checks.whole("n", n, 0)
        check_table_size(n, len(self.items))
        codes = draw_codes(self.spec, self.vector, n, checks.generator(seed))
        cells = np.where(codes < 0, np.nan, codes)
        return pd.DataFrame(cells, columns=item_index(self.items), copy=False)


def from_values(
    structure: Structure,
    beta: PerItem,
    eta: PerItem,
    pi: "PerState | None",
    omit_if_mastered: PerItem = 0.0,
    omit_if_not_mastered: PerItem = 0.0,
) -> Model:
    structure = as_structure(structure)
    given = {"beta": beta, "eta": eta}
    given |= {"omit_if_mastered": omit_if_mastered, "omit_if_not_mastered": omit_if_not_mastered}
    values = {name: per_item(rates, structure.items, name) for name, rates in given.items()}
    omits = values["omit_if_mastered"].any() or values["omit_if_not_mastered"].any()
    spec = specify(structure, None, "model" if omits else "ignore")
    vector = spec.pack(values | {"pi": per_state(pi, structure, "pi")})
    return Model(structure, spec, vector, Reading())
