"""The contracts hold for any shape, dtype, layout of old gaps and options."""

import numpy as np
import pandas as pd
import xarray as xr
from hypothesis import assume, event, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

DIMS = ("site", "time", "feature")
SHARES = st.floats(0, 1)
LENGTHS = st.integers(1, 40)
CHAIN = {"persist": st.floats(0, 0.999)}
PLACED = {"placement": st.sampled_from(["weighted", "uniform"])}
SPREAD = PLACED | {"spread": st.sampled_from(["random", "even"])}
WINDOWED = SPREAD | {"edges": st.sampled_from(["cross", "inside"])}
LOGISTIC = {
    "strength": st.floats(0, 1000),
    "standardize": st.sampled_from(["auto", "series", "pooled"]),
}
MECHANISMS = {
    "mcar": ({}, {}),
    "mar": ({"driver": st.just(0), "target": st.just("all")}, LOGISTIC | {"base_rate": SHARES}),
    "mnar": ({}, LOGISTIC | {"mnar_mode": st.sampled_from(["high", "low", "extreme"])}),
}
BLOCK_LENGTHS = st.one_of(
    LENGTHS,
    st.tuples(LENGTHS, LENGTHS).map(sorted),
    st.sampled_from(["1s", "90min", "5h", "100D", ("10min", "9h")]),
)
PATTERNS = {
    "pointwise": ({}, {}),
    "block": ({}, WINDOWED | {"block_len": BLOCK_LENGTHS, "block_density": SHARES}),
    "monotone": ({}, SPREAD),
    "decay": ({}, PLACED | {"decay_rate": st.floats(0, 1e6), "decay_center": SHARES}),
    "markov": ({}, PLACED | CHAIN),
    "gilbert_elliott": (
        {},
        CHAIN | {"bad_loss": st.floats(0.5, 1), "good_loss": st.floats(0, 0.1)},
    ),
    "attrition": ({}, {}),
    "empirical": ({"like": st.lists(LENGTHS, min_size=1, max_size=5)}, WINDOWED),
}


@st.composite
def data_arrays(draw):
    shape = draw(st.tuples(st.integers(1, 4), st.integers(1, 30), st.integers(1, 3)))
    values = draw(arrays.arrays(st.sampled_from(["f8", "f4", "f2", "i4", "u1"]), shape))
    if values.dtype.kind == "f":
        values[draw(arrays.arrays(bool, shape))] = np.nan
    minutes = draw(arrays.arrays(int, shape[1], elements=st.sampled_from([60, 60, 7, 180, 10**5])))
    times = pd.Timestamp("2020") + pd.to_timedelta(minutes.cumsum(), "min")
    return xr.DataArray(values, {"time": times, "feature": range(shape[2])}, DIMS, name="x")


@st.composite
def calls(draw):
    call = {"missing_rate": draw(SHARES), "seed": draw(st.integers(0, 2**70))}
    for kind, choices in (("mechanism", MECHANISMS), ("pattern", PATTERNS)):
        call[kind] = draw(st.sampled_from(list(choices)))
        needed, optional = choices[call[kind]]
        call |= draw(st.fixed_dictionaries(needed, optional=optional))
    return call | {"shared": draw(st.sampled_from([None, None, "site", "feature"]))}


def simulate_or_refuse(obj, call):
    try:
        return obj.tsgap.simulate(**call, na_values=[])
    except ValueError as error:
        if not any(
            reason in str(error) for reason in ("out of reach", "would be MCAR", "far shorter")
        ):
            raise
        event("refused")
        return assume(False)


@given(data_arrays(), calls(), st.data())
def test_contracts_on_arrays(da, call, data):
    where = da.copy(data=~data.draw(arrays.arrays(bool, da.shape)))
    before = da.copy(deep=True)
    sim = simulate_or_refuse(da, call | {"where": where})
    eligible = da.notnull() & where
    assert da.identical(before)
    assert sim.mask.equals(da.notnull() & ~sim.injected)
    assert not (sim.injected & ~eligible).any()
    np.testing.assert_array_equal(sim.data, np.where(sim.mask, da, np.nan))

    chance, wanted = sim.mechanism_probability, call["missing_rate"] * int(eligible.sum())
    assert ((chance >= 0) & (chance <= eligible)).all()
    group = da.sizes.get(call["shared"], 0)
    tossed = call["pattern"] == "pointwise" and call["mechanism"] != "mcar"
    if not tossed and call["pattern"] not in ("markov", "gilbert_elliott"):
        exact = call["mechanism"] == "mcar"
        miss = abs(int(sim.injected.sum()) - (round(wanted) if exact else wanted))
        assert miss <= group / 2 + (0 if exact else 1)

    order = data.draw(st.permutations(range(da.sizes["time"])))
    turned = [x.isel(time=order).transpose(*data.draw(st.permutations(DIMS))) for x in (da, where)]
    if data.draw(st.integers(0, 4)) == 0:
        turned[0] = turned[0].chunk(time=data.draw(st.integers(10, 30)), site=2)
    again = turned[0].tsgap.replay(sim.recipe, where=turned[1])
    assert again.mask.compute().sortby("time").transpose(*DIMS).equals(sim.mask)


@given(data_arrays(), calls(), st.floats(0.1, 1))
def test_contracts_on_ragged_tables(da, call, kept):
    frame = da.to_dataset("feature").to_dataframe().sample(frac=kept, random_state=0)
    sim = simulate_or_refuse(frame, call)
    assert sim.data.index.equals(frame.index)
    assert sim.mask.equals(frame.notna() & ~sim.injected)
    assert not (sim.injected & frame.isna()).any(axis=None)
    assert frame.sort_index().tsgap.replay(sim.recipe).mask.equals(sim.mask.sort_index())

    gaps, summary = sim.data.tsgap.gaps(na_values=[]), sim.data.tsgap.describe(na_values=[])
    with_data = sim.mask.groupby(np.array(frame.index.get_level_values("site"))).transform("any")
    assert gaps.length.sum() == summary.n_missing.sum() >= (~sim.mask & with_data).values.sum()
    assert (gaps.start <= gaps.end).all()
